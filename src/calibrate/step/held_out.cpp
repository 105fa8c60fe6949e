#include "calibrate/step/held_out.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>
#include <map>
#include <set>

#include "core/workers.h"
#include "parallel/layout_fields.h"
#include "parallel/recipe_fields.h"
#include "step/step_error.h"

namespace weft::calibrate {
namespace {

constexpr double kUsualShare = 0.97;  ///< Of the runs, whose largest job is the largest usual one.
/// A range is to hold nine new runs in ten. The formulas were chosen with these runs in view, so it holds more of them.
constexpr double kCoveredShare = 0.94;
/// Runs of one set-up differ by about this much between two sites, however well one site's runs agree.
constexpr double kLeastReach = 0.1;

using RunKey = std::function<std::string(const MeasuredRun&)>;

bool is_trusted(const MeasuredRun& run) { return run.job && run.step_time && run.use == RunUse::Time; }

/// Sources name one model in several ways, and cut it to fewer layers, so it is known by its widths.
std::string model_key(const MeasuredRun& run) {
  const layers::ModelSpec& model = run.job->model.spec();
  return fmt::format("{} {} {}", model.hidden, model.heads, model.experts ? model.experts->ffn : model.ffn);
}

std::string gpu_key(const MeasuredRun& run) { return run.job->gpu().name; }
std::string framework_key(const MeasuredRun& run) { return run.job->framework.preset; }
std::string source_key(const MeasuredRun& run) { return run.source; }

/// The value that this share of the weight is at or below.
double weighted_quantile(std::vector<std::pair<double, double>> weighted_values, double share) {
  std::ranges::sort(weighted_values);
  double total = 0, below = 0;
  for (const auto& [value, weight] : weighted_values) total += weight;
  for (const auto& [value, weight] : weighted_values) {
    below += weight;
    if (below >= share * total) return value;
  }
  return 0;
}

/// ln(measured / predicted) of some runs, each with its weight.
using Misses = std::vector<std::pair<double, double>>;

/// Records the shortest interval that holds `kCoveredShare` of the weight.
void record_reach(step::ConstantTable& table, const std::string& name, Misses misses) {
  std::ranges::sort(misses);
  double total = 0, inside = 0;
  for (const auto& [miss, weight] : misses) total += weight;
  std::optional<std::pair<double, double>> best;
  for (std::size_t first = 0, last = 0; last < misses.size(); ++last) {
    inside += misses[last].second;
    while (inside >= kCoveredShare * total) {
      const std::pair reach(std::max(kLeastReach, -misses[first].first), std::max(kLeastReach, misses[last].first));
      if (!best || reach.first + reach.second < best->first + best->second) best = reach;
      inside -= misses[first++].second;
    }
  }
  if (!best) return;
  table[step::kFasterKey][name] = best->first;
  table[step::kSlowerKey][name] = best->second;
}

class Folds {
 public:
  Folds(const StepSolver& solver, std::span<const MeasuredRun> runs, std::span<const WeightedRun> fitted)
      : solver_(solver), runs_(runs), fitted_(fitted) {}

  /// Whether leaving out the runs with this one's `key` would leave its GPU or its framework with no run.
  [[nodiscard]] bool is_sole_data(const MeasuredRun& run, const RunKey& key) const {
    const std::string own = key(run);
    const auto has_other = [&](const RunKey& owner) {
      return std::ranges::any_of(fitted_, [&](const WeightedRun& each) {
        return each.run->use != RunUse::Reference && owner(*each.run) == owner(run) && key(*each.run) != own;
      });
    };
    return !has_other(gpu_key) || !has_other(framework_key);
  }

  /// Predicts each wanted run from a fit without the runs that share its key. Returns the number of fits.
  int predict(const RunKey& key, const std::function<bool(const MeasuredRun&)>& is_wanted,
              std::vector<RunPrediction>& predictions) const {
    std::map<std::string, std::vector<std::size_t>> by_key;
    for (std::size_t i = 0; i < runs_.size(); ++i) {
      if (runs_[i].job && runs_[i].step_time && is_wanted(runs_[i])) by_key[key(runs_[i])].push_back(i);
    }
    const std::vector<std::pair<std::string, std::vector<std::size_t>>> folds(by_key.begin(), by_key.end());
    predictions.resize(runs_.size());
    Workers(usable_cores()).for_each(folds.size(), [&](std::size_t fold) {
      std::vector<bool> left_out;
      for (const WeightedRun& each : fitted_) left_out.push_back(key(*each.run) == folds[fold].first);
      const std::vector<double> values = solver_.solve_without(left_out);
      for (const std::size_t i : folds[fold].second) predictions[i] = prediction_of(solver_.predict(runs_[i], values));
    });
    return static_cast<int>(folds.size());
  }

  /// Of the trusted runs that have a prediction, with the weights that they have in the fit.
  [[nodiscard]] Misses misses(std::span<const RunPrediction> predictions,
                              std::optional<step::RunClass> only = {}) const {
    Misses all;
    for (const auto& [run, weight] : fitted_) {
      const auto error = step_time_error(*run, predictions[static_cast<std::size_t>(run - runs_.data())]);
      if (error && is_trusted(*run) && (!only || step::run_class(*run->job) == only))
        all.emplace_back(-std::log1p(*error), weight);
    }
    return all;
  }

  [[nodiscard]] Misses misses_without(const RunKey& key) const {
    std::vector<RunPrediction> predictions;
    predict(key, is_trusted, predictions);
    return misses(predictions);
  }

 private:
  const StepSolver& solver_;
  std::span<const MeasuredRun> runs_;
  std::span<const WeightedRun> fitted_;
};

void record_coverage(step::ConstantTable& table, std::span<const MeasuredRun> runs) {
  std::map<step::RunClass, std::vector<std::pair<double, double>>> sizes;
  for (const MeasuredRun& run : runs) {
    if (!is_trusted(run)) continue;
    sizes[step::run_class(*run.job)].emplace_back(run.job->gpus, 1);
    for (const step::RunTrait& trait : step::run_traits(*run.job, run.layout)) {
      if (!trait.key.empty()) ++table[step::kTrustedRunsKey][trait.key];
    }
  }
  for (auto& [kind, gpus] : sizes) {
    table[step::kUsualGpusKey][std::string(step::kRunClassNames.name(kind))] =
        weighted_quantile(std::move(gpus), kUsualShare);
  }
}

}  // namespace

std::string layout_key(const MeasuredRun& run) {
  const parallel::Job& job = *run.job;
  return fmt::format("{} {} {} {} {} {} {} {} {}", model_key(run), job.gpu().name, job.framework.preset, job.seq,
                     job.global_batch, job.model.layers(), parallel::kPrecisionNames.name(job.precision),
                     layout_as_flags(run.layout), join(recipe_as_flags(job.recipe), " "));
}

HeldOut hold_out_runs(const StepSolver& solver, std::span<const MeasuredRun> runs,
                      std::span<const WeightedRun> fitted) {
  const Folds folds(solver, runs, fitted);
  HeldOut held;
  std::set<const MeasuredRun*> sole;
  for (const MeasuredRun& run : runs) {
    if (is_trusted(run) && folds.is_sole_data(run, model_key)) sole.insert(&run);
  }
  held.folds = folds.predict(
      model_key, [&](const MeasuredRun& run) { return run.use != RunUse::Reference && !sole.contains(&run); },
      held.predictions);
  held.folds +=
      folds.predict(layout_key, [&](const MeasuredRun& run) { return sole.contains(&run); }, held.predictions);

  // A user's job has both another model and another site, so its range is made from both kinds of miss.
  std::vector<RunPrediction> elsewhere = held.predictions;
  folds.predict(
      source_key, [&](const MeasuredRun& run) { return is_trusted(run) && !folds.is_sole_data(run, source_key); },
      elsewhere);
  for (const ClassScore& each : score_runs(runs, held.predictions).classes) {
    const std::string name(step::kRunClassNames.name(each.kind));
    held.errors[step::kErrorsKey][name] = each.mean_error;
    Misses misses = folds.misses(held.predictions, each.kind);
    std::ranges::copy(folds.misses(elsewhere, each.kind), std::back_inserter(misses));
    record_reach(held.errors, name, std::move(misses));
  }
  record_reach(held.errors, step::kNewGpuKey, folds.misses_without(gpu_key));
  record_reach(held.errors, step::kNewFrameworkKey, folds.misses_without(framework_key));
  record_coverage(held.errors, runs);
  return held;
}

}  // namespace weft::calibrate
