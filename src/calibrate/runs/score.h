#pragma once

// Predictions compared with measured runs.

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "calibrate/runs/runs_file.h"
#include "step/coverage.h"
#include "step/step_model.h"

namespace weft::calibrate {

struct RunPrediction {
  std::optional<Seconds> step_time;  ///< Empty if the row cannot be modelled.
  Bytes peak_memory;                 ///< Tensors on the fullest GPU.
  Bytes needed_memory;               ///< With the reserve.
  bool fits = false;
  Watts gpu_power;
  std::string problem;  ///< Why there is no step time.
  step::StepError error;
};

/// Without its error.
RunPrediction prediction_of(const step::StepResult& step);

/// Predicts each run, using all cores.
std::vector<RunPrediction> predict_runs(std::span<const MeasuredRun> runs);

/// Statistics of relative errors, each of which is predicted / measured - 1.
struct ErrorSummary {
  int rows = 0;
  double mean = 0;            ///< The mean absolute error.
  double bias = 0;            ///< The mean signed error.
  double worst = 0;           ///< The largest error, with its sign.
  std::size_t worst_run = 0;  ///< An index into the runs.

  void add(double error, std::size_t run);
};

struct SourceScore {
  std::string source;
  bool experts = false;  ///< Among reference rows, a source's MoE models are scored separately.
  ErrorSummary time;
};

/// The trusted runs of one class.
struct ClassScore {
  step::RunClass kind = step::RunClass::Dense;
  double mean_error = 0;  ///< Over sources. Those with under three rows count together as one.
  ErrorSummary time, memory;
  int in_range = 0;
  double range_ratio = 0;  ///< The mean of each range's upper end over its lower.
};

struct SweepScore {
  std::string sweep;
  int layouts = 0;
  std::size_t chosen_run = 0, best_run = 0;  ///< The fastest by prediction, and by measurement.
  double regret = 0;                         ///< How much slower the first really is than the second.
};

/// How many runs fitted in memory or ran out of it, and the indices of those that weft gets wrong.
struct FitScore {
  int ran = 0, out_of_memory = 0;
  std::vector<std::size_t> wrongly_refused, wrongly_accepted;
};

struct Score {
  std::vector<SourceScore> time, ranking, reference;  ///< By the rows' `use`.
  std::optional<double> mean_time_error;              ///< Over the sources of `time`.
  std::optional<double> worst_source_error;
  std::vector<ClassScore> classes;  ///< Those that have runs.
  ErrorSummary dense_reference, expert_reference;
  std::vector<SweepScore> sweeps;  ///< Those with at least `kLeastSweepLayouts`; reference rows take no part.
  std::optional<double> mean_regret, worst_regret;
  ErrorSummary memory, power;
  FitScore fit;
  std::vector<std::size_t> worst_runs;  ///< Indices of all `time` rows, the largest error first.
  int unmodelled = 0;
};

inline constexpr int kLeastSweepLayouts = 5;

/// predicted / measured - 1, or empty if either is missing.
std::optional<double> step_time_error(const MeasuredRun& run, const RunPrediction& prediction);

Score score_runs(std::span<const MeasuredRun> runs, std::span<const RunPrediction> predictions);

}  // namespace weft::calibrate
