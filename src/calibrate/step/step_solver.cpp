#include "calibrate/step/step_solver.h"

#include <cmath>
#include <limits>

namespace weft::calibrate {
namespace {
using namespace step;

constexpr double kRunNoise = 0.024;  ///< How far two runs of one set-up on similar machines differ.
constexpr double kSlopeStep = 0.04;
constexpr int kGapMeasurements = 3, kIterationsPerGap = 5, kIterationsWithoutSome = 3;

}  // namespace

StepSolver::StepSolver(std::vector<WeightedRun> runs, std::vector<StepUnknown> unknowns)
    : runs_(std::move(runs)), unknowns_(std::move(unknowns)) {
  for (const WeightedRun& each : runs_) {
    weights_.push_back(each.weight);
    const parallel::Job& job = *each.run->job;
    if (!models_.contains(&job)) models_.emplace(&job, CostModel(job, step_constants(job)));
  }
  for (std::size_t i = 0; i < unknowns_.size(); ++i) free_.push_back(i);
}

StepSolver::Vector StepSolver::values_at(const Vector& point) const {
  Vector values;
  for (const std::size_t i : free_) values.push_back(unknowns_[i].prior * std::exp(point[i]));
  return values;
}

StepModel StepSolver::model_of(const MeasuredRun& run, std::span<const double> values) const {
  const parallel::Job& job = *run.job;
  StepConstants constants = step_constants(job);
  for (const std::size_t i : free_) {
    if (constant_owner(job, unknowns_[i].spec) == unknowns_[i].owner) constants[unknowns_[i].spec.id] = values[i];
  }
  const auto known = models_.find(&job);
  return StepModel(known == models_.end() ? CostModel(job, constants) : known->second.with_constants(constants));
}

StepResult StepSolver::predict(const MeasuredRun& run, std::span<const double> values) const {
  return model_of(run, values).simulate(run.layout, {.breakdown = false});
}

LeastSquares StepSolver::problem(const Solution& solution, const Vector& weights) const {
  LeastSquares fit{.loss = Loss::Cauchy,
                   .weights = weights,
                   .most_iterations = kIterationsPerGap,
                   .least_relative_gain = 0.002,
                   .step_lengths = {1, 0.4, 0.1},
                   .longest_step = 0.7,  // The slopes do not hold further than this.
                   .reweightings = 8};
  fit.residuals = [this, &solution, weights](const Vector& point) {
    const Vector values = values_at(point);
    Vector result(runs_.size());
    for (std::size_t i = 0; i < runs_.size(); ++i) {
      const MeasuredRun& run = *runs_[i].run;
      if (weights[i] <= 0 || !run.step_time) continue;
      const Seconds bound = model_of(run, values).quick_bounds(run.layout).time;
      result[i] = (std::log(bound / *run.step_time) + solution.gaps[i]) / kRunNoise;
    }
    return result;
  };
  fit.slopes = [&solution](const Vector&, const Vector&) { return solution.slopes; };
  for (const StepUnknown& unknown : unknowns_) {
    fit.lower.push_back(std::numeric_limits<double>::lowest());
    fit.upper.push_back(std::log(unknown.spec.most / unknown.prior));
    fit.prior_spreads.push_back(unknown.spread);
  }
  return fit;
}

// A run depends on one owner's value of each constant, so all owners' values can be moved in one trial.
LeastSquares::Slopes StepSolver::measure_slopes(const LeastSquares& fit, const Vector& point,
                                                const Vector& residuals) const {
  LeastSquares::Slopes slopes(unknowns_.size(), Vector(runs_.size()));
  for (const ConstantSpec& spec : constant_specs()) {
    Vector moved = point;
    for (const std::size_t i : free_) moved[i] += unknowns_[i].spec.id == spec.id ? kSlopeStep : 0;
    if (moved == point) continue;
    const Vector after = fit.residuals(moved);
    for (std::size_t run = 0; run < runs_.size(); ++run) {
      const std::string owner = constant_owner(*runs_[run].run->job, spec);
      for (const std::size_t i : free_) {
        if (unknowns_[i].spec.id != spec.id || unknowns_[i].owner != owner) continue;
        slopes[i][run] = (after[run] - residuals[run]) / kSlopeStep;
      }
    }
  }
  return slopes;
}

StepSolver::Solution StepSolver::descend(Vector point) const {
  Solution solution{std::move(point)};
  LeastSquares fit = problem(solution, weights_);
  fit.slopes = [&](const Vector& at, const Vector& residuals) {
    return solution.slopes = measure_slopes(fit, at, residuals);
  };
  for (int phase = 0; phase < kGapMeasurements; ++phase) {
    solution.gaps.clear();
    for (const WeightedRun& each : runs_) {
      const StepModel model = model_of(*each.run, values_at(solution.point));
      const parallel::Layout& layout = each.run->layout;
      solution.gaps.push_back(
          std::log(model.simulate(layout, {.breakdown = false}).time / model.quick_bounds(layout).time));
    }
    solution.residuals = fit.descend(solution.point, free_);
  }
  return solution;
}

std::vector<double> StepSolver::solve(std::span<const std::vector<double>> other_starts) {
  best_ = descend(Vector(unknowns_.size()));
  const LeastSquares fit = problem(best_, weights_);
  for (Vector start : other_starts) {
    for (const std::size_t i : free_) start[i] = std::log(start[i] / unknowns_[i].prior);
    Solution other = descend(std::move(start));
    if (fit.objective(other.point, other.residuals) < fit.objective(best_.point, best_.residuals))
      best_ = std::move(other);
  }
  return values_at(best_.point);
}

// The optimum moves only a little, so the slopes that were measured there still serve.
std::vector<double> StepSolver::solve_without(const std::vector<bool>& left_out) const {
  Vector weights = weights_, point = best_.point;
  for (std::size_t run = 0; run < runs_.size(); ++run) {
    if (left_out[run]) weights[run] = 0;
  }
  LeastSquares fit = problem(best_, weights);
  fit.most_iterations = kIterationsWithoutSome;
  fit.descend(point, free_, best_.residuals);
  return values_at(point);
}

std::vector<double> StepSolver::remaining_spreads() const {
  Vector shares = problem(best_, weights_).standard_errors(best_.point, free_, best_.residuals);
  for (const std::size_t i : free_) shares[i] /= unknowns_[i].spread;
  return shares;
}

}  // namespace weft::calibrate
