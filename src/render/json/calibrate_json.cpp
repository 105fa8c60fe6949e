// The views of `calibrate` and `refit`, which both show fitted constants.

#include <cmath>

#include "render/json/parts.h"

namespace weft::render {
namespace {
using namespace calibrate;

Json constant_json(const FittedConstant& constant) {
  return {{"owner", constant.owner},
          {"name", constant.spec.name},
          {"start", constant.start},
          {"value", constant.value},
          {"remaining_spread", constant.remaining_spread},
          {"meaning", constant.spec.meaning}};
}

Json framework_fit_json(const FrameworkFit& fit) {
  const auto step_fit = [](const FrameworkFit::Step& step) -> Json {
    return {{"id", step.name}, {"measured_s", step.measured}, {"before_s", step.before}, {"after_s", step.after}};
  };
  const auto slow_step = [](const FrameworkFit::SlowStep& step) -> Json {
    return {{"id", step.name},
            {"measured_s", step.measured},
            {"expected_s", step.expected},
            {"longest_likely_s", step.longest_likely},
            {"fitted", step.is_fitted}};
  };
  return {{"framework", fit.framework},
          {"error_before", fit.error_before},
          {"error_after", fit.error_after},
          {"held_out_error", or_null(fit.held_out_error)},
          {"constants", json_array(fit.constants, constant_json)},
          {"steps", json_array(fit.steps, step_fit)},
          {"slow_steps", json_array(fit.slow_steps, slow_step)}};
}

Json network_fit_json(const NetworkFit& fit) {
  constexpr std::array kSuffixes{"", "_bytes_per_s", "_s"};
  Json parameters = Json::object(), runs = Json::array(), skipped = Json::array();
  for (const ParameterEstimate& each : fit.parameters) {
    const cluster::ParameterInfo& info = fitted_parameter_info(each.parameter);
    parameters[std::string(info.key) + kSuffixes.at(static_cast<std::size_t>(info.unit))] = {
        {"start", each.start}, {"value", each.value}, {"determined", each.determined}};
  }
  for (const FittedRun& run : fit.runs) {
    runs.push_back({{"source", run.source},
                    {"op", kOpNames.name(run.op)},
                    {"ranks", run.ranks},
                    {"nodes", run.nodes},
                    {"algorithm", kAlgorithmNames.name(run.algorithm)},
                    {"forced", text_or_null(run.forced)},
                    {"sizes", run.sizes},
                    {"median_error_before", run.median_error_before},
                    {"median_error", run.median_error},
                    {"worst_error", run.worst_error},
                    {"largest_size_bytes", std::llround(run.largest_size.value())},
                    {"error_at_largest", run.error_at_largest}});
  }
  for (const SkippedRun& run : fit.set_aside) skipped.push_back({{"source", run.source}, {"reason", run.reason}});
  Json held_out;
  if (const auto& scale = fit.held_out) {
    held_out = {{"nodes", scale->nodes},
                {"median_error", scale->median_error},
                {"bandwidth_error", or_null(scale->bandwidth_error)}};
  }
  return {{"median_error", fit.median_error}, {"held_out", std::move(held_out)}, {"figures", std::move(parameters)},
          {"runs", std::move(runs)},          {"set_aside", std::move(skipped)}, {"notes", fit.notes},
          {"warnings", fit.warnings}};
}

}  // namespace

Json json_view(const api::RefitRecord& record) {
  const auto errors = [](const Score& score) {
    Json sources = Json::object();
    for (const SourceScore& source : score.time) sources[source.source] = source.time.mean;
    return Json{{"mean_error", or_null(score.mean_time_error)},
                {"sources", sources},
                {"classes", class_scores_json(score)},
                {"mean_regret", or_null(score.mean_regret)},
                {"worst_regret", or_null(score.worst_regret)}};
  };
  Json rows = Json::array();
  for (std::size_t i = 0; i < record.runs.size(); ++i) {
    const MeasuredRun& run = record.runs[i];
    rows.push_back({{"id", run.id},
                    {"fitted_error", or_null(step_time_error(run, record.fit.predictions[i]))},
                    {"held_out_error", or_null(step_time_error(run, record.fit.held_out[i]))}});
  }
  return {{"runs", record.fit.fitted_runs},
          {"constants", json_array(record.fit.constants, constant_json)},
          {"fitted", errors(record.fitted)},
          {"held_out", errors(record.held_out)},
          {"rows", rows}};
}

Json json_view(const api::CalibrateRecord& record, const std::optional<std::string>& out) {
  Json json = record.network ? network_fit_json(*record.network) : Json::object();
  json["steps"] = record.steps ? json_array(record.steps->frameworks, framework_fit_json) : Json();
  json["out"] = or_null(out);
  json["cluster_file"] = calibrated_cluster_file(record);
  return json;
}

}  // namespace weft::render
