#pragma once

// The fit that makes the constants which ship with weft.

#include <span>
#include <string>
#include <vector>

#include "calibrate/runs/score.h"
#include "calibrate/step/step_solver.h"

namespace weft::calibrate {

struct FittedConstant {
  std::string owner;
  step::ConstantSpec spec;
  double start = 0, value = 0;
  double remaining_spread = 1;  ///< As a share of the spread before the fit.
};

/// The constants that the runs moved or pinned down; the others keep their starting values.
std::vector<FittedConstant> informed_constants(std::span<const StepUnknown> unknowns, std::span<const double> values,
                                               std::span<const double> remaining_spreads);

struct Refit {
  std::vector<FittedConstant> constants;
  std::vector<RunPrediction> predictions;
  /// The same with each run's model left out of the fit. Runs that are not trusted keep the prediction above.
  std::vector<RunPrediction> held_out;
  step::ConstantTable errors;  ///< The sections that a prediction's range is made from.
  int fitted_runs = 0, folds = 0;
};

/// Fits every constant of every architecture, GPU and framework that the runs have, from its prior. Throws InputError
/// if no run has a step time.
Refit refit_constants(std::span<const MeasuredRun> runs);

/// The text of data/fitted/constants.yaml.
std::string fitted_file(const Refit& refit);

}  // namespace weft::calibrate
