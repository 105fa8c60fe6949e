#pragma once

#include <optional>

#include "results/rehearsal.h"

namespace weft::diagnose {

/// The whole step, as a rehearsal measured it.
struct MeasuredStep {
  Seconds time;       ///< From the median steps.
  Seconds low, high;  ///< From the steps that give the least and the most.
  int steps = 0;      ///< Of each length.
  bool is_extrapolated = false;
};

/// Empty until a step of each length has ended.
std::optional<MeasuredStep> measured_step(const results::Rehearsal& rehearsal);

/// Whether the two differ by more than their steps scatter, and by more than runs of one layout do.
bool clearly_differ(const MeasuredStep& a, const MeasuredStep& b);

/// How much longer than predicted a step may take.
double step_allowance(const results::Rehearsal& rehearsal, double tolerance);
/// Whether any step was slow, or a transfer by itself was so slow that it would make one so. The first of several steps
/// does not count, since it warms up.
bool has_slow_moment(const results::Rehearsal& rehearsal, double tolerance);

/// The group that took longest. The traffic must have one.
const results::RehearsedGroup& slowest_group(const results::RehearsedTraffic& traffic);

}  // namespace weft::diagnose
