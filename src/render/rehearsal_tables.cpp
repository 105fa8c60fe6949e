#include <map>

#include "core/rank_list.h"
#include "core/unit_text.h"
#include "diagnose/rehearsal/rehearsals.h"
#include "diagnose/rehearsal/step_time.h"
#include "diagnose/rehearsal/thresholds.h"
#include "render/rehearsal_views.h"

namespace weft::render {
namespace {
using namespace results;
using diagnose::measured_step;
using diagnose::MeasuredStep;

constexpr std::size_t kMostGroupsListed = 16;

/// Blank where the prediction does not apply, and for a sliver of the step, whose ratio would only distract.
std::string excess_cell(const Rehearsal& rehearsal, Seconds measured, Seconds predicted) {
  const bool matters =
      std::max(measured, predicted) >= rehearsal.steps.back().predicted * diagnose::kLeastTrafficShare / 2;
  return rehearsal.mismatch.empty() && matters && predicted > Seconds() ? signed_percent(measured / predicted - 1) : "";
}

Tone excess_tone(const Rehearsal& rehearsal, Seconds measured, Seconds predicted) {
  const bool matters = measured - predicted > rehearsal.steps.back().predicted * diagnose::kLeastTrafficShare;
  const bool is_late = rehearsal.mismatch.empty() && matters && measured > predicted * (1 + diagnose::kSlowerStep);
  return is_late ? Tone::Warning : Tone::Plain;
}

std::string step_range_text(const MeasuredStep& step) {
  return step.steps > 1 ? format_duration(step.low) + " to " + format_duration(step.high) : "";
}

std::string step_fact(const Rehearsal& rehearsal) {
  const std::optional<MeasuredStep> step = measured_step(rehearsal);
  const std::string predicted = format_duration(rehearsal.predicted) + " predicted";
  if (!step) return "none ended; " + predicted;
  const std::string excess = excess_cell(rehearsal, step->time, rehearsal.predicted);
  return fmt::format("{} {} ({}), {}{}", format_duration(step->time),
                     step->is_extrapolated ? "extrapolated" : "measured",
                     step->steps > 1 ? step_range_text(*step) + " over " + counted(step->steps, "step") : "one step",
                     predicted, excess.empty() ? " for other hardware" : ": " + excess);
}

std::string shortening_fact(const Rehearsal& rehearsal) {
  std::vector<std::string> lengths;
  for (const RehearsedSteps& steps : rehearsal.steps) {
    const Rehearsal alone{.steps = {steps}};
    lengths.push_back(fmt::format(
        "{} ({})", format_integer(steps.micro_batches),
        cell_of(measured_step(alone), [](const MeasuredStep& step) { return format_duration(step.time); }, "not run")));
  }
  return fmt::format("the step has {} micro-batches, and was run with {}", format_integer(rehearsal.micro_batches),
                     join_words(lengths, "and"));
}

std::string links_fact(const Rehearsal& rehearsal) {
  std::vector<BytesPerSecond> rates;
  for (const LinkProbe& probe : rehearsal.links) {
    if (probe.in_survey) rates.push_back(probe.rate);
  }
  if (rates.empty()) return "";
  const auto [least, most] = std::ranges::minmax(rates);
  return fmt::format("{} from a host to the next, at {} to {}", counted(std::ssize(rates), "hop"), format_rate(least),
                     format_rate(most));
}

std::string counters_fact(const Run& run) {
  const std::vector<HostTraffic> hosts = rehearsal_host_traffic(run);
  if (hosts.empty()) return "";
  const auto busier = [](const HostTraffic& host) { return std::max(host.sent, host.received); };
  const auto text = [&](const HostTraffic& host) {
    return host.utilization ? fmt::format("{} of the line rate ({})", format_percent(*host.utilization), host.host)
                            : fmt::format("{} ({})", format_rate(busier(host)), host.host);
  };
  const auto [least, most] = std::ranges::minmax(hosts, {}, busier);
  if (busier(least) > busier(most) * 0.99)
    return "over a step, by their counters, " + text(most) + ", and alike on the other hosts";
  return fmt::format("over a step, by their counters, from {} to {}", text(least), text(most));
}

/// "tp" for "tp all-gather".
std::string group_kind(const RehearsedTraffic& traffic) {
  const std::string first = traffic.name.substr(0, traffic.name.find(' '));
  return first.size() == 2 ? first : traffic.name;
}

}  // namespace

std::vector<HostTraffic> rehearsal_host_traffic(const Run& run) {
  std::vector<HostTraffic> hosts;
  for (const NicTraffic& nic : run.traffic) {
    if (!nic.send_rate || !nic.receive_rate) continue;
    if (hosts.empty() || hosts.back().host != nic.host) hosts.push_back({nic.host});
    hosts.back().sent += *nic.send_rate;
    hosts.back().received += *nic.receive_rate;
  }
  const Rehearsal& rehearsal = *run.rehearsal;
  for (HostTraffic& host : hosts) {
    if (rehearsal.mismatch.empty() && rehearsal.line_rate > BytesPerSecond())
      host.utilization = std::max(host.sent, host.received) / rehearsal.line_rate;
  }
  return hosts;
}

std::vector<Ranking> rehearsal_rankings(const diagnose::Report& report) {
  std::vector<Ranking> rankings;
  const Run* last = nullptr;
  for (const Run& run : report.runs) {
    if (!run.rehearsal) continue;
    if (last == nullptr || last->source != run.source || last->rehearsal->job != run.rehearsal->job)
      rankings.emplace_back();
    rankings.back().places.push_back({&run, rankings.back().places.size()});
    last = &run;
  }
  for (Ranking& ranking : rankings) {
    std::ranges::stable_sort(ranking.places, {}, [](const Ranking::Place& place) {
      const std::optional<MeasuredStep> step = measured_step(*place.run->rehearsal);
      return std::pair(!step, step ? step->time : Seconds());
    });
  }
  return rankings;
}

Table ranking_table(const Ranking& ranking) {
  Table table({"place", "planned", "measured", "<range", "predicted", "difference", "<layout"});
  for (const auto& [run, planned] : ranking.places) {
    const Rehearsal& rehearsal = *run->rehearsal;
    const std::optional<MeasuredStep> step = measured_step(rehearsal);
    table.add_row({step ? std::to_string(table.rows().size() + 1) : "", std::to_string(planned + 1),
                   step ? format_duration(step->time) : "none", step ? step_range_text(*step) : "",
                   format_duration(rehearsal.predicted),
                   step ? excess_cell(rehearsal, step->time, rehearsal.predicted) : "", rehearsal.layout_summary});
  }
  return table.without_blank_columns();
}

std::string ranking_remark(const Ranking& ranking) {
  const std::optional<MeasuredStep> best = measured_step(*ranking.places.front().run->rehearsal);
  if (!best) return "No plan finished a step.";
  std::vector<std::string> tied;
  for (const auto& [run, planned] : ranking.places) {
    const std::optional<MeasuredStep> step = measured_step(*run->rehearsal);
    if (step && !diagnose::clearly_differ(*best, *step)) tied.push_back(std::to_string(planned + 1));
  }
  const Run& first = *ranking.places.front().run;
  const std::string lead =
      tied.size() > 1 ? fmt::format("Plans {} measured fastest, too close to tell apart.", join_words(tied, "and"))
                      : fmt::format("Plan {} measured fastest.", tied.front());
  if (!first.rehearsal->mismatch.empty())
    return lead + " That says nothing of the cluster, since " + first.rehearsal->mismatch + ".";
  return lead + " Compute takes its predicted time in each, so this ranks their traffic and not their kernels.";
}

Table rehearsal_facts_table(const Run& run) {
  const Rehearsal& rehearsal = *run.rehearsal;
  Table table = label_table();
  const auto add = [&](const char* label, const std::string& text) {
    if (!text.empty()) table.add_row({label, text});
  };
  add("Layout", rehearsal.layout);
  add("Ran on", fmt::format("{} on {}, with the {} back end; compute is {}", counted(run.ranks.value_or(0), "rank"),
                            diagnose::hosts_text(run.hosts), run.backend, run.on_gpus ? "GEMMs" : "a timed wait"));
  add("Step", step_fact(rehearsal));
  if (rehearsal.steps.size() > 1) add("Shortened", shortening_fact(rehearsal));
  add("Links", links_fact(rehearsal));
  add("NICs", counters_fact(run));
  if (rehearsal.checked_transfers > 0) {
    add("Data",
        fmt::format("{} over all ranks, {}", counted(rehearsal.checked_transfers, "check"),
                    rehearsal.wrong.empty() ? "all right" : format_integer(std::ssize(rehearsal.wrong)) + " WRONG"));
  }
  if (!run.complete) add("Stopped", run.failure);
  return table;
}

std::string rehearsal_work_caption(const Run& run) {
  return fmt::format(
      "Time in a step of {}, hidden or not. 'alone' is one transfer of that size while nothing else runs.",
      run.rehearsal->steps.back().micro_batches == 1
          ? "one micro-batch"
          : format_integer(run.rehearsal->steps.back().micro_batches) + " micro-batches");
}

Table rehearsal_work_table(const Run& run) {
  const Rehearsal& rehearsal = *run.rehearsal;
  Table table({"<work", "calls", "size", "measured", "predicted", "difference", "alone", "predicted alone"});
  if (rehearsal.compute.empty()) return table;
  const RehearsedCompute busiest = std::ranges::max(rehearsal.compute, {}, &RehearsedCompute::measured);
  table.add_row({"compute", "", "", format_duration(busiest.measured), format_duration(busiest.predicted),
                 excess_cell(rehearsal, busiest.measured, busiest.predicted)},
                excess_tone(rehearsal, busiest.measured, busiest.predicted));
  const auto longest = [](const RehearsedTraffic* traffic) { return diagnose::slowest_group(*traffic).measured; };
  std::map<std::string, std::vector<const RehearsedTraffic*>> by_name;
  for (const RehearsedTraffic& traffic : rehearsal.traffic) by_name[traffic.name].push_back(&traffic);
  for (const auto& [name, all] : by_name) {
    const RehearsedTraffic* traffic = std::ranges::max(all, {}, longest);
    const Seconds measured = longest(traffic);
    const SoloTransfer* solo = nullptr;
    for (const RehearsedTraffic* each : all) {
      for (const RehearsedGroup& group : each->groups) {
        const bool is_alike = group.solo && each->solo_size == traffic->solo_size;
        if (is_alike && (solo == nullptr || group.solo->measured > solo->measured)) solo = &*group.solo;
      }
    }
    table.add_row({name, format_integer(traffic->calls), format_size(traffic->solo_size), format_duration(measured),
                   format_duration(traffic->predicted), excess_cell(rehearsal, measured, traffic->predicted),
                   solo != nullptr ? format_duration(solo->measured) : "",
                   solo != nullptr ? format_duration(solo->predicted) : ""},
                  excess_tone(rehearsal, measured, traffic->predicted));
  }
  return table.without_blank_columns();
}

Table rehearsal_groups_table(const Run& run, bool all_rows) {
  struct Sum {
    std::string kind;
    std::vector<int> ranks;
    Seconds measured, predicted;
  };
  const Rehearsal& rehearsal = *run.rehearsal;
  std::map<std::pair<std::string, std::vector<int>>, Sum> by_group;
  for (const RehearsedTraffic& traffic : rehearsal.traffic) {
    for (const RehearsedGroup& group : traffic.groups) {
      std::vector<int> ranks = group.ranks;
      std::ranges::sort(ranks);
      Sum& sum = by_group[{group_kind(traffic), ranks}];
      sum = {group_kind(traffic), ranks, sum.measured + group.measured, sum.predicted + traffic.predicted};
    }
  }
  std::vector<Sum> sums;
  for (auto& [key, sum] : by_group) {
    if (all_rows ||
        std::max(sum.measured, sum.predicted) >= rehearsal.steps.back().predicted * diagnose::kLeastTrafficShare)
      sums.push_back(std::move(sum));
  }
  const std::size_t count = sums.size();
  if (!all_rows) keep_lowest(sums, kMostGroupsListed, [](const Sum& sum) { return sum.predicted - sum.measured; });
  Table table({sums.size() < count
                   ? fmt::format("<slowest of {} groups", format_integer(static_cast<std::int64_t>(count)))
                   : "<group",
               "<ranks", "<hosts", "measured", "predicted", "difference"});
  for (const auto& [kind, ranks, measured, predicted] : sums) {
    const std::string list = rank_list_text(ranks);
    table.add_row({kind, list.substr(list.find(' ') + 1), diagnose::hosts_text(diagnose::hosts_of_ranks(run, ranks)),
                   format_duration(measured), format_duration(predicted), excess_cell(rehearsal, measured, predicted)},
                  excess_tone(rehearsal, measured, predicted));
  }
  return table.without_blank_columns();
}

}  // namespace weft::render
