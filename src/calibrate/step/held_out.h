#pragma once

// Predictions of runs that were left out of the fit, and the errors that a prediction's range is made from.

#include <span>
#include <vector>

#include "calibrate/runs/score.h"
#include "calibrate/step/step_solver.h"

namespace weft::calibrate {

/// The same for runs that repeat one job's layout, as releases and submitters do. The run must have a job.
std::string layout_key(const MeasuredRun& run);

struct HeldOut {
  /// With each run's model left out; or its layout, where that model is all that its GPU or its framework has.
  /// Reference runs have none.
  std::vector<RunPrediction> predictions;
  int folds = 0;
  step::ConstantTable errors;  ///< The sections that `step_error` reads.
};

/// `solver` has solved for `fitted`, which are among `runs`.
HeldOut hold_out_runs(const StepSolver& solver, std::span<const MeasuredRun> runs, std::span<const WeightedRun> fitted);

}  // namespace weft::calibrate
