// Compares the rehearsals of one job and layout between two results.

#include <algorithm>
#include <map>

#include "core/statistics.h"
#include "core/unit_text.h"
#include "diagnose/rehearsal/rehearsals.h"
#include "diagnose/rehearsal/step_time.h"

namespace weft::diagnose {
namespace {
using namespace results;
using RehearsalsByTitle = std::map<std::string, std::vector<const Rehearsal*>>;

/// The title has all that decides the step's work, but not the cluster's name, which a calibration changes.
RehearsalsByTitle measured_rehearsals(std::span<const Run> runs) {
  RehearsalsByTitle all;
  for (const Run& run : runs) {
    if (!run.rehearsal || !measured_step(*run.rehearsal)) continue;
    std::string job = run.rehearsal->job;
    const std::string cluster = " (" + run.rehearsal->cluster + ")";
    if (const std::size_t at = job.find(cluster); at != std::string::npos) job.erase(at, cluster.size());
    all[fmt::format("the step of {}, with {}", job, run.rehearsal->layout)].push_back(run.rehearsal.get());
  }
  return all;
}

MeasuredStep pooled_step(const std::vector<const Rehearsal*>& repeats) {
  MeasuredStep pooled = *measured_step(*repeats.front());
  std::vector<double> times;
  pooled.steps = 0;
  for (const Rehearsal* rehearsal : repeats) {
    const MeasuredStep step = *measured_step(*rehearsal);
    times.push_back(step.time.value());
    pooled = {{}, std::min(pooled.low, step.low), std::max(pooled.high, step.high), pooled.steps + step.steps};
  }
  pooled.time = Seconds(median(times));
  return pooled;
}

/// The kind of traffic whose slowest group lost most, if both sides ran the same number of micro-batches.
std::string slower_traffic(const Rehearsal& base, const Rehearsal& next) {
  if (base.steps.back().micro_batches != next.steps.back().micro_batches || base.traffic.size() != next.traffic.size())
    return "";
  std::string evidence;
  Seconds most;
  for (std::size_t i = 0; i < base.traffic.size(); ++i) {
    const Seconds before = slowest_group(base.traffic[i]).measured, after = slowest_group(next.traffic[i]).measured;
    if (after - before <= most) continue;
    most = after - before;
    evidence = fmt::format("{} lost most: from {} to {} in a step", next.traffic[i].name, format_duration(before),
                           format_duration(after));
  }
  return evidence;
}

}  // namespace

void report_missing_steps(std::span<const std::string> titles, Severity severity, Comparison& comparison,
                          FindingList& findings) {
  for (const std::string& title : titles) {
    comparison.only_in_base.push_back(title);
    findings.add("runs_missing", severity, "rehearsals")
        .says("The new results lack a rehearsed step, so a regression there would go unseen.")
        .evidence(title)
        .next_step(
            "Run `weft rehearse` with that job and layout. If it was left out on purpose, give --allow-missing.");
  }
}

std::vector<std::string> compare_rehearsals(std::span<const Run> base, std::span<const Run> next,
                                            Comparison& comparison, FindingList& findings) {
  std::vector<std::string> missing;
  const RehearsalsByTitle before = measured_rehearsals(base), after = measured_rehearsals(next);
  for (const auto& [title, repeats] : after) {
    if (!before.contains(title)) comparison.only_in_new.push_back(title);
  }
  for (const auto& [title, repeats] : before) {
    const auto found = after.find(title);
    if (found == after.end()) {
      missing.push_back(title);
      continue;
    }
    const MeasuredStep old = pooled_step(repeats), now = pooled_step(found->second);
    ComparedStep step{title, old.time, now.time, old.time / now.time - 1,
                      std::max((old.high - old.low) / old.time, (now.high - now.low) / now.time)};
    const bool has_changed = clearly_differ(old, now) &&
                             1 - std::min(old.time, now.time) / std::max(old.time, now.time) > comparison.tolerance;
    if (has_changed) step.verdict = now.time > old.time ? Change::Regression : Change::Improvement;
    comparison.steps.push_back(step);
    if (step.verdict != Change::Regression) continue;
    findings.add("regression", Severity::Error, "rehearsals")
        .says("A rehearsed step got slower.")
        .evidence("{}: from {} to {}", title, format_duration(old.time), format_duration(now.time))
        .evidence(slower_traffic(*repeats.front(), *found->second.front()))
        .next_step("Look at what else differs, and at `weft report` of the new results.");
  }
  return missing;
}

}  // namespace weft::diagnose
