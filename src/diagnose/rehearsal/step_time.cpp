#include "diagnose/rehearsal/step_time.h"

#include <algorithm>

#include "core/statistics.h"
#include "diagnose/rehearsal/thresholds.h"

namespace weft::diagnose {
namespace {
using namespace results;

MeasuredStep spread_of_steps(const RehearsedSteps& steps) {
  std::vector<double> times;
  times.reserve(steps.times.size());
  for (const Seconds time : steps.times) times.push_back(time.value());
  const auto [low, high] = std::ranges::minmax(steps.times);
  return {Seconds(median(times)), low, high, static_cast<int>(times.size())};
}

}  // namespace

std::optional<MeasuredStep> measured_step(const Rehearsal& rehearsal) {
  const auto has_none = [](const RehearsedSteps& steps) { return steps.times.empty(); };
  if (rehearsal.steps.empty() || std::ranges::any_of(rehearsal.steps, has_none)) return std::nullopt;
  const RehearsedSteps &few = rehearsal.steps.front(), &more = rehearsal.steps.back();
  const MeasuredStep first = spread_of_steps(few), second = spread_of_steps(more);
  if (few.micro_batches >= more.micro_batches) return second;
  const double further =
      static_cast<double>(rehearsal.micro_batches - more.micro_batches) / (more.micro_batches - few.micro_batches);
  const auto line = [&](Seconds at_few, Seconds at_more) { return at_more + (at_more - at_few) * further; };
  // A pipeline takes some micro-batches to settle, so even the model's steps do not lie on one line.
  const Seconds on_line = line(few.predicted, more.predicted);
  const double bend = on_line > Seconds() ? rehearsal.predicted / on_line : 1;
  const auto whole = [&](Seconds at_few, Seconds at_more) { return std::max(line(at_few, at_more) * bend, at_more); };
  return MeasuredStep{whole(first.time, second.time), whole(first.high, second.low), whole(first.low, second.high),
                      std::min(first.steps, second.steps), true};
}

bool clearly_differ(const MeasuredStep& a, const MeasuredStep& b) {
  const auto is_below = [](const MeasuredStep& fast, const MeasuredStep& slow) {
    const bool shows_scatter = std::min(fast.steps, slow.steps) > 1;
    return fast.high < slow.low && fast.time * (1 + (shows_scatter ? kStepNoise : kSingleStepNoise)) < slow.time;
  };
  return is_below(a, b) || is_below(b, a);
}

double step_allowance(const Rehearsal& rehearsal, double tolerance) {
  return std::max(tolerance, rehearsal.is_calibrated ? kSlowerStep : kSlowerThanDataSheets);
}

bool has_slow_moment(const Rehearsal& rehearsal, double tolerance) {
  const double allowance = step_allowance(rehearsal, tolerance);
  for (const RehearsedSteps& steps : rehearsal.steps) {
    const auto is_slow = [&](Seconds time) { return time > steps.predicted * (1 + allowance); };
    if (std::any_of(steps.times.begin() + (steps.times.size() > 1 ? 1 : 0), steps.times.end(), is_slow)) return true;
  }
  return std::ranges::any_of(rehearsal.traffic, [&](const RehearsedTraffic& traffic) {
    return std::ranges::any_of(traffic.groups, [&](const RehearsedGroup& group) {
      if (!group.solo || group.solo->measured * (1 - kProbeDeficitToModel) <= group.solo->predicted) return false;
      const Seconds lost = (group.solo->measured - group.solo->predicted) * (traffic.bytes / traffic.solo_size);
      return lost > rehearsal.steps.back().predicted * allowance;
    });
  });
}

const RehearsedGroup& slowest_group(const RehearsedTraffic& traffic) {
  return *std::ranges::max_element(traffic.groups, {}, &RehearsedGroup::measured);
}

}  // namespace weft::diagnose
