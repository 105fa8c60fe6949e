#pragma once

// Searches side by side: of one job on several numbers of GPUs, or on several variations of the hardware.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "plan/search.h"

namespace weft::plan {

struct PlannedJob {
  parallel::Job job;
  SearchResult result;
  step::StepError error;  ///< How far to trust the best plan's step time.
  double headroom = 0;    ///< What was asked for. The plans leave less only if no layout leaves that much.
  /// Of `SearchResult::skipped_winner`, if there is one: its error, and its modes that no measured run has.
  step::StepError skipped_winner_error;
  std::vector<std::string> skipped_winner_modes;

  /// Null if no layout fits.
  [[nodiscard]] const step::StepResult* best() const { return result.plans.empty() ? nullptr : &result.plans.front(); }
};

/// The job with the best plan once failures count; null if none has a plan. Plans that leave the headroom come first.
const PlannedJob* best_job(std::span<const PlannedJob> jobs, Objective objective);

struct JobStep {
  std::size_t job = 0;  ///< An index into the jobs.
  step::StepResult step;
};

/// The plans that no other beats in all of time, energy and GPU-hours for each token, the fastest first.
/// Failures count.
std::vector<JobStep> joint_frontier(std::span<const PlannedJob> jobs);

/// Adding GPUs pays off while their marginal efficiency is at least this.
inline constexpr double kPayingEfficiency = 0.5;

struct ScalingPoint {
  /// Relative to the smallest job that has a plan; empty if this one has none, or if that one makes no progress.
  std::optional<double> speedup, efficiency;
  /// The marginal efficiency: the throughput per added GPU, relative to that per GPU of the last size that paid off.
  std::optional<double> added_efficiency;
};

struct Scaling {
  std::vector<ScalingPoint> points;  ///< One for each job.
  std::optional<int> pays_up_to;     ///< A number of GPUs; empty if no job has a plan.
};

/// `jobs` differ in their GPUs, the fewest first.
Scaling scaling_of(std::span<const PlannedJob> jobs, bool with_failures = true);

}  // namespace weft::plan
