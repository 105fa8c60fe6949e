#include <cmath>

#include "render/json/parts.h"

namespace weft::render {
namespace {

Json predicted_run_json(const cluster::Cluster& cluster, const api::PredictedRun& run) {
  Json rows = Json::array();
  for (const api::PredictedRow& row : run.rows) {
    rows.push_back({{"size_bytes", std::llround(row.size.value())},
                    {"time_s", row.time},
                    {"time_range_s", Json::array({row.range.low, row.range.high})},
                    {"correction", row.correction},
                    {"algbw_bytes_per_s", or_null(row.algbw)},
                    {"busbw_bytes_per_s", or_null(row.busbw)},
                    {"wrong", nullptr},
                    {"latency_s", row.latency},
                    {"wire_bytes", row.wire_bytes},
                    {"algorithm", kAlgorithmNames.name(row.algorithm)},
                    {"protocol", text_or_null(row.protocol)},
                    {"limit", network::kLimitNames.name(row.limit)},
                    {"limiting_link", text_or_null(row.limiting_link)}});
  }
  const api::PredictedRow& largest = run.rows.back();
  const std::optional<int> reached = cluster.calibration.nodes;
  return {{"source", cluster.name},
          {"op", kOpNames.name(run.benchmark.op)},
          {"ranks", run.benchmark.ranks},
          {"nodes", run.benchmark.nodes},
          {"hosts", run.hosts},
          {"complete", true},
          {"algorithm", kAlgorithmNames.name(largest.algorithm)},
          {"limiting_link", text_or_null(largest.limiting_link)},
          {"wire_utilization", or_null(largest.wire_utilization)},
          {"calibrated_nodes", or_null(reached)},
          {"extrapolation", reached ? Json(1.0 * run.benchmark.nodes / *reached) : Json()},
          {"rows", std::move(rows)}};
}

}  // namespace

Json json_view(const api::PredictRecord& record) {
  const auto run_json = [&](const api::PredictedRun& run) { return predicted_run_json(record.cluster, run); };
  return {{"runs", json_array(record.runs, run_json)},
          {"findings", record.findings},
          {"notes", record.list_remarks},
          {"verdict", kVerdictNames.name(Verdict::Unknown)}};
}

}  // namespace weft::render
