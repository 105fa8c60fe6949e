#include "calibrate/runs/score.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "core/workers.h"

namespace weft::calibrate {
namespace {

/// Predicts the runs of one job with one model, so that they share its cached costs.
void predict_job_runs(std::span<const MeasuredRun> runs, const std::vector<std::size_t>& indices,
                      std::span<RunPrediction> predictions) {
  std::optional<step::StepModel> model;
  for (const std::size_t index : indices) {
    try {
      if (!model) model.emplace(*runs[index].job);
      predictions[index] = prediction_of(model->simulate(runs[index].layout, {.breakdown = false}));
      predictions[index].error = model->error(runs[index].layout);
    } catch (const InputError& error) {
      predictions[index].problem = error.what();
    }
  }
}

/// The repeated measurements of one layout in a sweep.
struct SweepLayout {
  std::size_t run = 0;
  Seconds predicted, measured_sum;
  int repeats = 0;

  [[nodiscard]] Seconds measured() const { return measured_sum / repeats; }
};

std::vector<SweepScore> score_sweeps(std::span<const MeasuredRun> runs, std::span<const RunPrediction> predictions) {
  // Rows with equal layouts may still differ in flags or attention kernel, so the predicted time is part of the key.
  std::map<std::string, std::map<std::pair<parallel::Layout, Seconds>, SweepLayout>> sweeps;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const MeasuredRun& run = runs[i];
    const std::optional<Seconds> predicted = predictions[i].step_time;
    if (run.sweep.empty() || run.use == RunUse::Reference || !run.step_time || !predicted) continue;
    SweepLayout& layout =
        sweeps[run.sweep].try_emplace({run.layout, *predicted}, SweepLayout{i, *predicted}).first->second;
    layout.measured_sum += *run.step_time;
    ++layout.repeats;
  }
  std::vector<SweepScore> scores;
  for (const auto& [name, layouts] : sweeps) {
    if (layouts.size() < kLeastSweepLayouts) continue;
    // Among layouts with equal predictions, take the slowest, so that a tie cannot flatter the model.
    const auto by_prediction = [](const auto& each) {
      return std::pair(each.second.predicted, -each.second.measured().value());
    };
    const auto by_measurement = [](const auto& each) { return each.second.measured(); };
    const SweepLayout& chosen = std::ranges::min_element(layouts, {}, by_prediction)->second;
    const SweepLayout& best = std::ranges::min_element(layouts, {}, by_measurement)->second;
    scores.push_back(
        {name, static_cast<int>(layouts.size()), chosen.run, best.run, chosen.measured() / best.measured() - 1});
  }
  return scores;
}

void score_step_times(std::span<const MeasuredRun> runs, std::span<const RunPrediction> predictions, Score& score) {
  std::map<std::tuple<RunUse, bool, std::string>, ErrorSummary> groups;
  std::vector<std::pair<double, std::size_t>> trusted;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const MeasuredRun& run = runs[i];
    const std::optional<double> error = step_time_error(run, predictions[i]);
    if (!error) continue;
    const bool apart = run.use == RunUse::Reference && run.job->model.has_experts();
    groups[{run.use, apart, run.source}].add(*error, i);
    if (run.use == RunUse::Reference) (apart ? score.expert_reference : score.dense_reference).add(*error, i);
    if (run.use == RunUse::Time) trusted.emplace_back(-std::abs(*error), i);
  }
  for (const auto& [key, errors] : groups) {
    const auto& [use, experts, source] = key;
    if (use == RunUse::Time) score.time.push_back({source, experts, errors});
    if (use == RunUse::Ranking) score.ranking.push_back({source, experts, errors});
    if (use == RunUse::Reference) score.reference.push_back({source, experts, errors});
  }
  std::ranges::sort(trusted);
  for (const auto& [error, run] : trusted) score.worst_runs.push_back(run);
}

ClassScore score_class(std::span<const MeasuredRun> runs, std::span<const RunPrediction> predictions,
                       step::RunClass kind) {
  constexpr int kLeastSourceRows = 3;
  ClassScore score{kind};
  std::map<std::string, std::vector<double>> sources;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const MeasuredRun& run = runs[i];
    const RunPrediction& predicted = predictions[i];
    const std::optional<double> error = step_time_error(run, predicted);
    if (!error || run.use != RunUse::Time || step::run_class(*run.job) != kind) continue;
    score.time.add(*error, i);
    if (run.peak_memory && run.memory_is_allocated) score.memory.add(predicted.peak_memory / *run.peak_memory - 1, i);
    sources[run.source].push_back(*error);
    const double factor = 1 / (1 + *error);
    score.in_range += factor >= predicted.error.low && factor <= predicted.error.high ? 1 : 0;
    score.range_ratio += (predicted.error.high / predicted.error.low - score.range_ratio) / score.time.rows;
  }
  ErrorSummary pooled, over_sources;
  for (const auto& [source, errors] : sources) {
    ErrorSummary own;
    for (const double error : errors) (errors.size() < kLeastSourceRows ? pooled : own).add(error, 0);
    if (own.rows > 0) over_sources.add(own.mean, 0);
  }
  if (pooled.rows > 0) over_sources.add(pooled.mean, 0);
  score.mean_error = over_sources.mean;
  return score;
}

}  // namespace

RunPrediction prediction_of(const step::StepResult& step) {
  return {step.time, step.memory.allocated(), step.memory.needed(), step.fits, step.gpu_power};
}

std::vector<RunPrediction> predict_runs(std::span<const MeasuredRun> runs) {
  std::vector<RunPrediction> predictions(runs.size());
  std::vector<std::vector<std::size_t>> groups;
  std::map<const parallel::Job*, std::size_t> group_of_job;
  for (std::size_t index = 0; index < runs.size(); ++index) {
    predictions[index].problem = runs[index].problem;
    if (!runs[index].job) continue;
    const auto [group, is_new] = group_of_job.try_emplace(runs[index].job.get(), groups.size());
    if (is_new) groups.emplace_back();
    groups[group->second].push_back(index);
  }
  Workers(usable_cores()).for_each(groups.size(), [&](std::size_t i) {
    predict_job_runs(runs, groups[i], predictions);
  });
  return predictions;
}

void ErrorSummary::add(double error, std::size_t run) {
  ++rows;
  mean += (std::abs(error) - mean) / rows;
  bias += (error - bias) / rows;
  if (rows > 1 && std::abs(error) <= std::abs(worst)) return;
  worst = error;
  worst_run = run;
}

std::optional<double> step_time_error(const MeasuredRun& run, const RunPrediction& prediction) {
  if (!run.step_time || !prediction.step_time) return std::nullopt;
  return *prediction.step_time / *run.step_time - 1;
}

Score score_runs(std::span<const MeasuredRun> runs, std::span<const RunPrediction> predictions) {
  Score score;
  score_step_times(runs, predictions, score);
  for (std::size_t kind = 0; kind < step::kRunClassNames.names.size(); ++kind) {
    const ClassScore each = score_class(runs, predictions, static_cast<step::RunClass>(kind));
    if (each.time.rows > 0) score.classes.push_back(each);
  }
  score.sweeps = score_sweeps(runs, predictions);
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const MeasuredRun& run = runs[i];
    const RunPrediction& predicted = predictions[i];
    if (!predicted.step_time) {
      ++score.unmodelled;
      continue;
    }
    if (run.peak_memory && run.memory_is_allocated) score.memory.add(predicted.peak_memory / *run.peak_memory - 1, i);
    if (run.gpu_power) score.power.add(predicted.gpu_power / *run.gpu_power - 1, i);
    if (!run.ran) continue;
    ++(*run.ran ? score.fit.ran : score.fit.out_of_memory);
    if (*run.ran != predicted.fits) (*run.ran ? score.fit.wrongly_refused : score.fit.wrongly_accepted).push_back(i);
  }
  for (const SourceScore& source : score.time) {
    score.mean_time_error =
        score.mean_time_error.value_or(0) + source.time.mean / static_cast<double>(score.time.size());
    score.worst_source_error = std::max(score.worst_source_error.value_or(0), source.time.mean);
  }
  for (const SweepScore& sweep : score.sweeps) {
    score.mean_regret = score.mean_regret.value_or(0) + sweep.regret / static_cast<double>(score.sweeps.size());
    score.worst_regret = std::max(score.worst_regret.value_or(0), sweep.regret);
  }
  return score;
}

}  // namespace weft::calibrate
