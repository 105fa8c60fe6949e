#pragma once

// Fits the step model's constants to measured steps.
//
// The unknowns are ln(constant / prior), and the residuals ln(predicted / measured) under Cauchy's loss, so a run that
// something unmodelled slowed has little say. Simulating every trial would be slow, so trials use the closed-form bound
// on a step, times its gap to the simulation, which is measured again every few iterations.

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "calibrate/least_squares.h"
#include "calibrate/runs/runs_file.h"
#include "step/step_model.h"

namespace weft::calibrate {

/// One owner's value of one constant.
struct StepUnknown {
  std::string owner;
  step::ConstantSpec spec;
  double prior = 1;
  double spread = 1;
};

struct WeightedRun {
  const MeasuredRun* run = nullptr;  ///< With a job and a step time.
  double weight = 1;
};

class StepSolver {
 public:
  /// Constants that are not among the unknowns keep the values that each run's job has.
  StepSolver(std::vector<WeightedRun> runs, std::vector<StepUnknown> unknowns);

  /// The best values, in the order of the unknowns. It descends from the priors and from each of `other_starts`.
  std::vector<double> solve(std::span<const std::vector<double>> other_starts = {});
  /// After `solve`: the best values for all but the runs marked in `left_out`.
  [[nodiscard]] std::vector<double> solve_without(const std::vector<bool>& left_out) const;
  /// After `solve`: each unknown's remaining spread, over its prior one. Near 1, the runs say nothing of it.
  [[nodiscard]] std::vector<double> remaining_spreads() const;

  /// Any run's step under these values.
  [[nodiscard]] step::StepResult predict(const MeasuredRun& run, std::span<const double> values) const;

 private:
  using Vector = LeastSquares::Vector;

  /// Where a descent ended.
  struct Solution {
    Vector point, residuals;
    Vector gaps;                  ///< ln(simulated / closed form) of each run, at a recent point.
    LeastSquares::Slopes slopes;  ///< At the point before the last step.
  };

  [[nodiscard]] Vector values_at(const Vector& point) const;
  [[nodiscard]] step::StepModel model_of(const MeasuredRun& run, std::span<const double> values) const;
  /// The problem with the solution's gaps and slopes, to which it refers. Runs of weight 0 are not evaluated.
  [[nodiscard]] LeastSquares problem(const Solution& solution, const Vector& weights) const;
  [[nodiscard]] LeastSquares::Slopes measure_slopes(const LeastSquares& fit, const Vector& point,
                                                    const Vector& residuals) const;
  [[nodiscard]] Solution descend(Vector point) const;

  std::vector<WeightedRun> runs_;
  std::vector<StepUnknown> unknowns_;
  std::map<const parallel::Job*, step::CostModel> models_;
  std::vector<std::size_t> free_;
  Vector weights_;
  Solution best_;
};

}  // namespace weft::calibrate
