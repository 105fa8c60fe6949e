#include "render/run_views.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "cluster/prices.h"
#include "core/text.h"
#include "core/unit_text.h"

namespace weft::render {
namespace {
using namespace plan;

std::string failure_assumptions(const cluster::Reliability& given, const FailureModel& model) {
  std::vector<std::string> defaults;
  if (!given.mtbf) defaults.emplace_back("--mtbf");
  if (!given.checkpoint_time) defaults.emplace_back("--checkpoint-time");
  if (!given.restart_time) defaults.emplace_back("--restart-time");
  std::string text = fmt::format("This takes one failure in {} GPU-hours, {} a checkpoint and {} a restart.",
                                 format_number(model.gpu_mtbf / Seconds(3600)), format_duration(model.checkpoint),
                                 format_duration(model.restart));
  if (defaults.empty()) return text;
  return text + fmt::format(" Sites differ widely: give yours with {}.", join_words(defaults, "and"));
}

/// The leader among the offers, which must be at least two and have plans, and how far it is ahead.
std::string offer_lead(const api::PlanRecord& record, std::vector<const PlannedJob*> offers, Objective objective,
                       const char* title) {
  const auto score = [&](const PlannedJob* each) { return score_with_failures(objective, each->job, *each->best()); };
  const auto name = [&](const PlannedJob* each) {
    return fmt::format("offer {} ({})", each - record.offers.data() + 1, each->job.cluster.name);
  };
  std::ranges::stable_sort(offers, {}, score);
  const double gap = score(offers[1]) / score(offers[0]) - 1;
  const std::string text = fmt::format("The {} is {}", title, name(offers[0]));
  if (!(gap < 1 / kHopelessGoodput)) return text + ".";
  // The two predictions' errors are taken as independent. On one kind of GPU they cancel, but for the difference that
  // the networks make, half of which is taken as uncertain.
  double error = std::expm1(std::hypot(std::log(offers[0]->error.high), std::log(offers[1]->error.low)));
  if (offers[0]->job.gpu().name == offers[1]->job.gpu().name) {
    error = std::min(error, std::abs(offers[1]->best()->time / offers[0]->best()->time - 1) / 2);
  }
  return text + fmt::format("; {} is {} behind, {} the error of the comparison, {}{}.", name(offers[1]),
                            format_percent(gap), gap < error ? "which is within" : "which is beyond",
                            format_percent(error), gap < error ? ", so only a trial run on each would settle it" : "");
}

}  // namespace

std::string tokens_per_gpu_cell(const parallel::Job& job, const step::StepResult& step) {
  return format_number(step.tokens_per_second / job.gpus);
}

std::string teraflops_per_gpu_cell(const parallel::Job& job, const step::StepResult& step) {
  return format_number(flop_rate_per_gpu(job, step) / teraflops(1));
}

std::string range_words(Seconds time, const step::StepError& error) {
  return fmt::format("{} to {}", format_duration(time * error.low), format_duration(time * error.high));
}

std::string range_percentages(const step::StepError& error) {
  return fmt::format("{:.0f} to {:.0f}%", 100 * error.low, 100 * error.high);
}

std::string rates_per_gpu(const parallel::Job& job, const step::StepResult& step) {
  return fmt::format("{} tokens/s/GPU, {} TFLOP/s/GPU", tokens_per_gpu_cell(job, step),
                     teraflops_per_gpu_cell(job, step));
}

bool states_reliability(const parallel::Job& job) {
  const cluster::Reliability& given = job.cluster.reliability;
  return given.mtbf || given.checkpoint_time || given.restart_time;
}

std::string whole_run_remark(const parallel::Job& job, const RunTotals& run) {
  const std::string start = fmt::format("{} tokens take {} steps", format_count(run.tokens), format_number(run.steps));
  const std::string ideal =
      fmt::format("Without failures and checkpoints it would take {}{}.", format_duration(run.ideal.time),
                  run.ideal.cost ? " and cost " + format_number(*run.ideal.cost) : "");
  if (run.expected.goodput() < kHopelessGoodput) return start + ", and the run would never end. " + ideal;
  const RunBill& bill = run.with_failures;
  return fmt::format("{} and {}: {} GPU-hours, {} MWh{}. {}", start, format_duration(bill.time),
                     format_number(bill.gpu_hours), format_number(bill.energy / Joules(3.6e9)),
                     bill.cost ? fmt::format(", and a cost of {} at {:.4g} a GPU-hour", format_number(*bill.cost),
                                             cluster::total_price_per_gpu_hour(job.cluster).value())
                               : " (--price gives the cost)",
                     ideal);
}

std::string goodput_remark(const parallel::Job& job, const step::StepResult& step, std::optional<double> tokens) {
  const FailureModel model = failure_model(job.cluster.reliability, job.gpus);
  if (std::isinf(model.gpu_mtbf.value())) return "100%, since nothing is taken to fail.";
  const ExpectedRun run = tokens ? run_totals(job, step, *tokens).expected : best_expected_run(model, step.time);
  const std::string assumptions = failure_assumptions(job.cluster.reliability, model);
  const std::string failing = "The job fails every " + format_duration(model.job_mtbf());
  if (run.goodput() < kHopelessGoodput) {
    return fmt::format("None. {}, too often to get through a restart, a step and a checkpoint. {}", failing,
                       assumptions);
  }
  const auto share = [&](Seconds part) { return precise_percent(part / run.time()); };
  return fmt::format("{}. {} on average. {} Restarts take {} of the time, redone work {} and checkpoints {}. {}",
                     precise_percent(run.goodput()), failing,
                     run.checkpoints == 0
                         ? "The run is too short for a checkpoint to pay."
                         : fmt::format("Checkpoint every {} ({}).", counted(std::llround(run.interval_steps), "step"),
                                       format_duration(step.time * run.interval_steps)),
                     share(run.restarting), share(run.redone), share(run.checkpointing), assumptions);
}

std::string network_price_remark(const cluster::Cluster& cluster) {
  const std::optional<double> network = cluster::network_price_per_gpu_hour(cluster);
  if (!network) return "";
  const cluster::NetworkParts parts = cluster::network_parts_per_node(cluster);
  const std::string text = fmt::format(
      "A node's share is {}, {:.3g} switches and {:.3g} optics, which over {:.3g} years add {} to a GPU-hour.",
      counted(cluster.nics_per_node, "NIC"), parts.switches, parts.optics,
      cluster.prices.lifetime.value_or(cluster::kDefaultLifetime) / Seconds(365.0 * 86'400), format_number(*network));
  return text + (cluster.price_per_gpu_hour ? "" : " For costs, give the price of the rest with --price.");
}

std::string unpriced_changes_remark(const api::ExploreRecord& record) {
  const cluster::Cluster& baseline = record.baseline.chosen().job.cluster;
  const std::optional<double> price = cluster::total_price_per_gpu_hour(baseline);
  if (!price || (!record.baseline.tokens && record.baseline.objective != Objective::Cost)) return "";
  std::vector<std::string> keys;
  for (const api::ExploredPoint& point : record.points) {
    const cluster::Cluster& varied = point.planned.job.cluster;
    if (cluster::total_price_per_gpu_hour(varied) != price) continue;
    const auto note = [&](bool differs, const char* what) {
      if (differs && std::ranges::count(keys, what) == 0) keys.emplace_back(what);
    };
    note(varied.gpu->name != baseline.gpu->name, "another GPU");
    note(varied.nic_rate != baseline.nic_rate, "another NIC rate");
    note(varied.nics_per_node != baseline.nics_per_node, "another number of NICs");
    note(varied.fabric.oversubscription != baseline.fabric.oversubscription, "another oversubscription");
  }
  if (keys.empty()) return "";
  return fmt::format(
      "The price stays the baseline's with {}. 'prices' in the cluster file makes it follow the network, and "
      "--cluster a,b gives each cluster its own.",
      join_words(keys, "or"));
}

std::string offers_remark(const api::PlanRecord& record) {
  if (record.offers.empty()) return "";
  std::vector<const PlannedJob*> planned;
  std::vector<std::string> unpriced;
  for (const PlannedJob& offer : record.offers) {
    if (offer.best() == nullptr) continue;
    planned.push_back(&offer);
    if (!offer.job.cluster.price_per_gpu_hour) unpriced.push_back(offer.job.cluster.name);
  }
  if (planned.size() < 2) return fmt::format("Only {} has a plan.", record.chosen().job.cluster.name);
  std::vector<std::string> sentences{offer_lead(record, planned, Objective::Time, "fastest")};
  if (record.objective == Objective::Energy) {
    sentences.push_back(offer_lead(record, planned, Objective::Energy, "most frugal with energy"));
  }
  sentences.push_back(unpriced.empty() ? offer_lead(record, planned, Objective::Cost, "cheapest")
                                       : fmt::format("There is no price for {}; --price takes one for each cluster.",
                                                     join_words(unpriced, "or")));
  return join(sentences, " ");
}

}  // namespace weft::render
