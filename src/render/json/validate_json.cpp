#include "render/json/parts.h"

namespace weft::render {
namespace {
using namespace calibrate;

Json error_summary_json(const ErrorSummary& errors, std::span<const MeasuredRun> runs) {
  if (errors.rows == 0) return nullptr;
  return {{"rows", errors.rows},
          {"mean_error", errors.mean},
          {"bias", errors.bias},
          {"worst_error", errors.worst},
          {"worst_id", runs[errors.worst_run].id}};
}

Json scored_run_json(const MeasuredRun& run, const RunPrediction& prediction) {
  const bool known = prediction.step_time.has_value();
  const auto if_known = [known](const Json& value) { return known ? value : Json(); };
  return {
      {"id", run.id},
      {"predicted_step_time_s", or_null(prediction.step_time)},
      {"predicted_step_time_range_s", if_known(range_json(prediction.step_time.value_or(Seconds()), prediction.error))},
      {"predicted_peak_mem_gib", if_known(prediction.peak_memory / gibibytes(1))},
      {"predicted_needed_mem_gib", if_known(prediction.needed_memory / gibibytes(1))},
      {"predicted_fits", if_known(prediction.fits)},
      {"predicted_gpu_watts", if_known(prediction.gpu_power)},
      {"step_time_error", or_null(step_time_error(run, prediction))},
      {"reason", known ? Json() : Json(prediction.problem)},
      {"layout", run.job ? layout_json(*run.job, run.layout) : Json()},
      {"notes", run.notes}};
}

Json source_scores_json(const Score& score, std::span<const MeasuredRun> runs) {
  Json sources = Json::array();
  const auto add = [&](RunUse use, const std::vector<SourceScore>& scores) {
    for (const SourceScore& source : scores) {
      Json entry = {{"source", source.source}, {"use", kRunUseNames.name(use)}};
      if (use == RunUse::Reference) entry["mixture_of_experts"] = source.experts;
      entry.update(error_summary_json(source.time, runs));
      sources.push_back(std::move(entry));
    }
  };
  add(RunUse::Time, score.time);
  add(RunUse::Ranking, score.ranking);
  add(RunUse::Reference, score.reference);
  return sources;
}

}  // namespace

Json class_scores_json(const Score& score) {
  Json classes = Json::object();
  for (const ClassScore& each : score.classes) {
    classes[std::string(step::kRunClassNames.name(each.kind))] = {{"rows", each.time.rows},
                                                                  {"mean_error", each.mean_error},
                                                                  {"worst_error", each.time.worst},
                                                                  {"rows_in_range", each.in_range},
                                                                  {"range_ratio", each.range_ratio}};
  }
  return classes;
}

Json json_view(const api::ValidateRecord& record) {
  const Score& score = record.score;
  const std::span<const MeasuredRun> runs = record.runs;
  Json rows = Json::array();
  for (std::size_t i = 0; i < runs.size(); ++i) rows.push_back(scored_run_json(runs[i], record.predictions[i]));
  const auto id_of = [&](std::size_t run) { return runs[run].id; };
  Json sweeps = Json::array();
  for (const SweepScore& sweep : score.sweeps) {
    sweeps.push_back({{"sweep", sweep.sweep},
                      {"layouts", sweep.layouts},
                      {"regret", sweep.regret},
                      {"chosen_id", runs[sweep.chosen_run].id},
                      {"best_id", runs[sweep.best_run].id}});
  }
  return {{"runs", std::move(rows)},
          {"unmodelled", score.unmodelled},
          {"mean_step_time_error", or_null(score.mean_time_error)},
          {"worst_source_error", or_null(score.worst_source_error)},
          {"mean_regret", or_null(score.mean_regret)},
          {"worst_regret", or_null(score.worst_regret)},
          {"sources", source_scores_json(score, runs)},
          {"classes", class_scores_json(score)},
          {"dense_reference", error_summary_json(score.dense_reference, runs)},
          {"mixture_of_experts_reference", error_summary_json(score.expert_reference, runs)},
          {"sweeps", std::move(sweeps)},
          {"peak_memory", error_summary_json(score.memory, runs)},
          {"gpu_power", error_summary_json(score.power, runs)},
          {"fit",
           {{"ran", score.fit.ran},
            {"out_of_memory", score.fit.out_of_memory},
            {"wrongly_out_of_memory_ids", json_array(score.fit.wrongly_refused, id_of)},
            {"wrongly_fitting_ids", json_array(score.fit.wrongly_accepted, id_of)}}}};
}

Json json_view(std::span<const RunsColumn> columns) {
  const auto column_json = [](const RunsColumn& column) -> Json {
    return {
        {"name", column.name}, {"required", column.need == RunsColumn::Need::Required}, {"meaning", column.meaning}};
  };
  return {{"columns", json_array(columns, column_json)}};
}

}  // namespace weft::render
