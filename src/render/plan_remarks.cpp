#include <cmath>

#include "render/plan_tables.h"

namespace weft::render {
namespace {
using namespace plan;

constexpr std::size_t kRivalsExplained = 2;

std::string best_plan_remark(const PlannedJob& planned) {
  const step::StepResult& best = *planned.best();
  std::string text = fmt::format(
      "{}. A step takes {} (likely {}): {} tokens/s, {}, {} MFU, {} a GPU.", layout_summary(best.layout),
      format_duration(best.time), range_words(best.time, planned.error), format_count(best.tokens_per_second),
      rates_per_gpu(planned.job, best), format_percent(best.mfu), format_power(best.gpu_power));
  if (const auto cost = step_cost(planned.job, best)) text += fmt::format(" It costs {}.", format_number(*cost));
  return text;
}

std::string rivals_remark(const api::PlanRecord& record) {
  const std::vector<step::StepResult>& plans = record.chosen().result.plans;
  std::vector<std::string> sentences;
  for (std::size_t i = 1; i < std::min(plans.size(), 1 + kRivalsExplained); ++i) {
    std::vector<std::string> losses, savings;
    for (const auto& [part, more] : step_difference(plans[0], plans[i])) {
      const bool loses = more > Seconds(0);
      std::vector<std::string>& words = loses ? losses : savings;
      if (words.size() < 2)
        words.push_back(fmt::format("{} on {}", format_duration(loses ? more : more * -1), step_part_words(part).name));
    }
    std::string text = fmt::format("Plan {} ", i + 1);
    if (record.objective == Objective::Energy) {
      text += fmt::format("draws {} a GPU against {}, and ", format_power(plans[i].gpu_power),
                          format_power(plans[0].gpu_power));
    }
    if (!losses.empty()) text += "loses " + join_words(losses, "and");
    if (!savings.empty()) text += (losses.empty() ? "saves " : ", and saves ") + join_words(savings, "and");
    if (losses.empty() && savings.empty()) text += "spends its time in the same way";
    sentences.push_back(text + ".");
  }
  return join(sentences, " ");
}

std::string ties_remark(const api::PlanRecord& record) {
  const PlannedJob& planned = record.chosen();
  const std::vector<step::StepResult>& plans = planned.result.plans;
  const std::vector<std::size_t>& ties = record.ties;
  const std::string error = format_percent(planned.error.ranking);
  if (plans.size() == 1) return "";
  if (ties.size() == 1)
    return fmt::format("None: the next plan is behind by more than the model's error in ranking, {}.", error);
  return fmt::format(
      "Plans 1 to {}{} are within the model's error in ranking, {}, so any of them may be the best in a real run.",
      ties.size(), ties.size() == plans.size() ? " (all that are listed)" : "", error);
}

std::string caution_remark(const PlannedJob& planned) {
  const std::optional<step::StepResult>& leader = planned.result.skipped_winner;
  if (!leader) return "";
  return fmt::format(
      "The model ranks another plan first, at {} a step ({}). But no measured run has {}, and it wins by less than its "
      "range of {}.",
      format_duration(leader->time), layout_summary(leader->layout), join_words(planned.skipped_winner_modes, "or"),
      range_words(leader->time, planned.skipped_winner_error));
}

/// The JSON has the command by itself, and the text has it on a line of its own.
std::string spare_nodes_remark(const api::PlanRecord& record) {
  if (!record.spare_nodes) return "";
  const PlannedJob& fewer = record.spare_nodes->planned;
  const step::StepResult& best = *fewer.best();
  return fmt::format("Leaving {} spare is faster: on {}, a step takes {} ({}), with {}.",
                     counted(record.chosen().job.gpus - fewer.job.gpus, "GPU"), counted(fewer.job.gpus, "GPU"),
                     format_duration(best.time), percent_change(best.time / record.chosen().best()->time - 1),
                     layout_summary(best.layout));
}

std::string bottleneck_remark(const step::StepResult& best) {
  const step::StepPart part = largest_overhead(best);
  const double share = best.breakdown[part] / best.time;
  const auto& [title, words, cure] = step_part_words(part);
  return fmt::format("Compute takes {} of the step. The largest part of the rest is {}, at {}. {}",
                     format_percent(best.breakdown[step::StepPart::Compute] / best.time), words, format_percent(share),
                     share < 0.03 ? "Only faster kernels or more GPUs would gain much." : cure);
}

std::string headroom_remark(const parallel::Job& job, const step::StepResult& best) {
  const double headroom = memory_headroom(job, best);
  return fmt::format(
      "The fullest GPU needs {} of its {} ({} allocated, {} in reserve), which leaves {} ({}).{}",
      format_size(best.memory.needed()), format_size(job.gpu().memory), format_size(best.memory.allocated()),
      format_size(best.memory.reserve), format_size(job.gpu().memory - best.memory.needed()), format_percent(headroom),
      headroom < kSafeHeadroom ? " That is within the error of the estimate: try a few steps first." : "");
}

std::string scaling_remark(const api::PlanRecord& record) {
  if (!record.scaling.pays_up_to) return "Failures leave no progress on any of these counts.";
  const int limit = *record.scaling.pays_up_to;
  const bool more = std::ranges::any_of(
      record.jobs, [&](const PlannedJob& each) { return each.job.gpus > limit && each.best() != nullptr; });
  if (!more) return fmt::format("More GPUs pay up to {}, the most that have a plan here.", format_integer(limit));
  const int ideal_limit = record.scaling_without_failures.pays_up_to.value();
  return fmt::format(
      "More GPUs stop paying after {}: each one added does less than {} of the work of each before it. {}",
      format_integer(limit), format_percent(kPayingEfficiency),
      ideal_limit > limit
          ? fmt::format("Without failures they would pay up to {}, so faster restarts would move that point up.",
                        format_integer(ideal_limit))
          : "A larger global batch would move that point up.");
}

/// How far to trust the figures, and whether the cluster was calibrated.
std::string plan_confidence(const PlannedJob& planned) {
  const parallel::Job& job = planned.job;
  std::string text = fmt::format("A real step likely takes {} of the predicted time: {}. ",
                                 range_percentages(planned.error), planned.error.basis);
  if (job.cluster.framework_constants.contains(job.framework.name)) {
    text +=
        "The framework's constants are the cluster file's, so the error that their fit printed is the better guide. ";
  }
  const std::vector<std::string>& sources = job.cluster.calibrated_from;
  if (sources.empty()) {
    return text + "The cluster's network is not calibrated: 'weft bench' and 'weft calibrate' would measure it.";
  }
  return text + fmt::format("The cluster was calibrated from {}.",
                            sources.size() == 1 ? sources.front() : counted(std::ssize(sources), "file"));
}

/// Lists the points whose gain is in a range: "a (+3.0%); b (+2.0%)".
std::string changes_gaining(const ExploredPoints& points, double least, double most) {
  std::vector<std::string> words;
  for (const api::ExploredPoint* point : points) {
    const std::optional<double>& gain = point->gain_with_failures;
    if (!gain || *gain < least || *gain >= most) continue;
    words.push_back(fmt::format("{} ({})", point->variation.description, percent_change(*gain)));
  }
  return words.empty() ? "Nothing" : join(words, "; ");
}

/// Another GPU, or another kind of layout, may be backed by fewer measured runs than the baseline.
std::string less_sure_points(const api::ExploreRecord& record) {
  const auto error_of = [](const PlannedJob& planned) { return planned.best() == nullptr ? 0 : planned.error.typical; };
  const auto worst = std::ranges::max_element(record.points, {},
                                              [&](const api::ExploredPoint& point) { return error_of(point.planned); });
  if (worst == record.points.end() || error_of(worst->planned) <= error_of(record.baseline.chosen())) return "";
  return fmt::format(" Other points are less sure: about {} with {}.", format_percent(error_of(worst->planned)),
                     worst->variation.description);
}

}  // namespace

std::string percent_change(double share) { return std::abs(share) < 0.0005 ? "0.0%" : signed_percent(share); }

std::vector<Remark> plan_remarks(const api::PlanRecord& record) {
  const PlannedJob& planned = record.chosen();
  const step::StepResult& best = *planned.best();
  std::vector<Remark> remarks{{record.complete ? "Best" : "Best so far", best_plan_remark(planned)},
                              {"Caution", caution_remark(planned)},
                              {"Spare nodes", spare_nodes_remark(record)},
                              {"Why", rivals_remark(record)},
                              {"Ties", ties_remark(record)},
                              {"Bottleneck", bottleneck_remark(best)},
                              {"Memory", headroom_remark(planned.job, best)}};
  if (const auto& tokens = record.tokens) {
    remarks.push_back({"Whole run", whole_run_remark(planned.job, run_totals(planned.job, best, *tokens))});
  }
  if (record.tokens || record.jobs.size() > 1 || !record.offers.empty() || states_reliability(planned.job)) {
    remarks.push_back({"Goodput", goodput_remark(planned.job, best, record.tokens)});
  }
  remarks.push_back({"Network", network_price_remark(planned.job.cluster)});
  remarks.push_back({"Offers", offers_remark(record)});
  if (record.jobs.size() > 1) remarks.push_back({"Scaling", scaling_remark(record)});
  remarks.push_back({"Confidence", plan_confidence(planned)});
  if (const auto& real = record.time_with_congestion) {
    remarks.push_back({"Congestion", fmt::format("It was ignored. With it, plan 1 takes {} a step ({}).",
                                                 format_duration(*real), percent_change(*real / best.time - 1))});
  }
  std::erase_if(remarks, [](const Remark& remark) { return remark.text.empty(); });
  return remarks;
}

std::string plan_search_line(const api::PlanRecord& record) {
  const SearchResult& result = record.chosen().result;
  const std::string candidates = format_integer(static_cast<std::int64_t>(result.candidates));
  const std::string simulated = format_integer(static_cast<std::int64_t>(result.simulated));
  if (!record.complete) {
    return fmt::format("INTERRUPTED: the best so far, after {} of {} layouts were simulated. Better ones may exist.",
                       simulated, candidates);
  }
  return fmt::format("The best by {} of {} legal layouts ({} simulated; the others do not fit or cannot rank).",
                     kObjectiveNames.name(record.objective), candidates, simulated);
}

std::string gain_definition(Objective objective) {
  constexpr std::array kPer{"a second", "a joule", "for the money"};
  return fmt::format(
      "The gain is in tokens {}, with failures, against the baseline. \"kept\" is how much worse the baseline's layout "
      "would be than the new best.",
      kPer.at(static_cast<std::size_t>(objective)));
}

std::vector<Remark> explore_remarks(const api::ExploreRecord& record) {
  std::vector<Remark> remarks;
  const parallel::Job& job = record.baseline.chosen().job;
  if (const step::StepResult* best = record.baseline.chosen().best()) {
    remarks.push_back({"Baseline", fmt::format("{}. A step takes {} and {}: {}, {} MFU.", layout_summary(best->layout),
                                               format_duration(best->time), format_energy(best->energy.total()),
                                               rates_per_gpu(job, *best), format_percent(best->mfu))});
    if (const auto& tokens = record.baseline.tokens) {
      remarks.push_back({"Whole run", whole_run_remark(job, run_totals(job, *best, *tokens))});
      remarks.push_back({"Goodput", goodput_remark(job, *best, tokens)});
    }
  } else {
    remarks.push_back({"Baseline", "No layout fits the cluster as it is."});
  }
  if (const ExploredPoints upgrades = points_of_kind(record, VariationKind::Upgrade); !upgrades.empty()) {
    ExploredPoints leading = upgrades;
    leading.resize(std::min<std::size_t>(leading.size(), 3));
    remarks.push_back({"Most gain", changes_gaining(leading, kNegligibleChange, INFINITY) + "."});
    remarks.push_back({"No gain", changes_gaining(upgrades, -1, kNegligibleChange) + "."});
  }
  if (const ExploredPoints cuts = points_of_kind(record, VariationKind::Cut); !cuts.empty()) {
    remarks.push_back({"Could cut", fmt::format("{}. A cut is free if it alone loses this job less than {}.",
                                                changes_gaining(cuts, -kNegligibleChange, INFINITY),
                                                format_percent(kNegligibleChange))});
  }
  if (record.varies_unused_fabric) {
    remarks.push_back(
        {"Fabric", "The job fits under one leaf, so the links between switches carry little or none of it."});
  }
  remarks.push_back({"Network", network_price_remark(job.cluster)});
  remarks.push_back({"Prices", unpriced_changes_remark(record)});
  remarks.push_back({"Confidence", plan_confidence(record.baseline.chosen()) + less_sure_points(record)});
  std::erase_if(remarks, [](const Remark& remark) { return remark.text.empty(); });
  return remarks;
}

}  // namespace weft::render
