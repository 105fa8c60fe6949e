#include "network/forecast.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "cluster/corrections.h"
#include "core/unit_text.h"
#include "network/fabric/topology.h"
#include "network/likely_range.h"

namespace weft::network {
namespace {
using namespace cluster;

/// A parameter matters if making it a fifth smaller moves some time by a tenth.
constexpr double kTrialScale = 0.8, kMattersAbove = 0.1;

std::vector<std::string> unfitted_parameters(const Cluster& cluster, const BenchmarkModel& model,
                                             const Forecast& forecast) {
  const FittedParameters parameters(cluster);
  Cluster trial = cluster;
  const Algorithm last = forecast.rows.back().algorithm;
  const bool multicasts = last == Algorithm::Nvls || last == Algorithm::NvlsTree;
  std::vector<std::string> keys;
  for (const ParameterInfo& info : all_fitted_parameters()) {
    if (cluster.achieved.contains(info.parameter) || !parameter_applies(info.parameter, cluster)) continue;
    // NVLS's rate is the product of the two, so fitting one settles it.
    if (info.parameter == FittedParameter::ScaleUpEfficiency && multicasts &&
        cluster.achieved.contains(FittedParameter::NvlsEfficiency))
      continue;
    trial.achieved = cluster.achieved;
    trial.achieved[info.parameter] = parameters[info.parameter] * kTrialScale;
    const BenchmarkModel changed = model.retuned(trial);
    const auto moves = [&](const Prediction& row) {
      return std::abs(changed.predict(row.size).time / row.time - 1) > kMattersAbove;
    };
    if (std::ranges::any_of(forecast.rows, moves)) keys.emplace_back(info.key);
  }
  return keys;
}

std::vector<Finding> calibration_caveats(const Cluster& cluster, const BenchmarkModel& model,
                                         const Forecast& forecast) {
  const CalibrationRange& reach = cluster.calibration;
  if (!reach.nodes) {
    return {{"not_calibrated",
             Severity::Info,
             {},
             "The network was not calibrated: these figures rest on line rates and on what other clusters achieve.",
             {},
             "Run 'weft bench' on 2 and 8 nodes, then 'weft calibrate'."}};
  }
  std::vector<Finding> caveats;
  const int nodes = forecast.benchmark.nodes;
  if (nodes > *reach.nodes) {
    caveats.push_back(
        {"beyond_calibration",
         Severity::Warning,
         {},
         fmt::format("{} are {:.3g} times the {} that the calibration reached. Limits of a larger fabric, "
                     "and other jobs' traffic, did not show there and would make it slower.",
                     counted(nodes, "node"), 1.0 * nodes / *reach.nodes, format_integer(*reach.nodes)),
         {},
         "Add one run nearer this scale to the calibration."});
  }
  if (reach.corrections && !reach.corrections->changed_since.empty()) {
    caveats.push_back(
        {"not_measured",
         Severity::Warning,
         {},
         fmt::format("'{}' was changed after the calibration, whose other parameters may not hold for this hardware.",
                     reach.corrections->changed_since),
         {},
         "Calibrate again, from a preset or a file that was never calibrated."});
  }
  std::vector<std::string> gaps;
  if (reach.corrections && usable_corrections(cluster) == nullptr) {
    gaps.emplace_back(cluster.gpu ? "the runs used MPI, so their corrections are not applied to NCCL"
                                  : "the runs used NCCL, so their corrections are not applied to MPI");
  }
  if (std::ranges::count(reach.operations, forecast.benchmark.op) == 0) {
    gaps.push_back(fmt::format("no {} was measured", kOpNames.name(forecast.benchmark.op)));
  }
  if (reach.size && forecast.rows.back().size > *reach.size * 1.01) {
    gaps.push_back(fmt::format("no size above {} was measured", format_size(*reach.size)));
  }
  if (forecast.rows.back().wire_bytes > Bytes() && !cluster.achieved.contains(FittedParameter::NicEfficiency)) {
    gaps.emplace_back("no run filled the NICs, so the rate between nodes is assumed");
  }
  if (const auto keys = unfitted_parameters(cluster, model, forecast); !keys.empty()) {
    gaps.push_back(fmt::format("the times depend on {}, which the runs did not determine", join_words(keys, "and")));
  }
  if (!gaps.empty()) {
    caveats.push_back({"not_measured", Severity::Info, {}, fmt::format("In the calibration, {}.", join(gaps, "; "))});
  }
  return caveats;
}

Finding unproven_nics_caveat(const Forecast& forecast, double slowdown) {
  return {"not_measured",
          Severity::Warning,
          {},
          fmt::format("{} on {} needs more of the NICs than any calibration run did. If they give no more than those "
                      "runs showed, {} takes {:.2g} times as long; the range allows for that.",
                      kOpNames.name(forecast.benchmark.op), counted(forecast.benchmark.nodes, "node"),
                      format_size(forecast.rows.back().size), slowdown),
          {},
          "To settle it, add a large all_reduce on four nodes or NVLink domains to the calibration."};
}

}  // namespace

Forecast forecast(const Cluster& cluster, const Benchmark& benchmark, std::span<const Bytes> requested) {
  const BenchmarkModel model(cluster, benchmark);
  Forecast result{benchmark};
  for (const Bytes size : requested) {
    const auto bytes = static_cast<std::size_t>(size.value());
    const Bytes rounded(
        static_cast<double>(element_counts(benchmark.op, bytes, sizeof(float), benchmark.ranks).size_bytes));
    if (rounded > (result.rows.empty() ? Bytes() : result.rows.back().size))
      result.rows.push_back(model.predict(rounded));
  }
  if (result.rows.empty()) {
    throw InputError(fmt::format("every size is too small for {} on {}; raise -e", kOpNames.name(benchmark.op),
                                 counted(benchmark.ranks, "rank")));
  }
  const LikelyRanges ranges(cluster, model);
  for (const Prediction& row : result.rows) result.ranges.push_back(ranges.of(row));
  result.caveats = calibration_caveats(cluster, model, result);
  if (const double slowdown = ranges.slowdown_on_unproven_nics(result.rows.back().size); slowdown > 1 + kMattersAbove)
    result.caveats.push_back(unproven_nics_caveat(result, slowdown));

  const Topology topology(cluster);
  const int per_node = cluster.gpus_per_node;
  int node = 0;
  for (int i = 0; i < benchmark.nodes; ++i) {
    node = benchmark.placement.empty() ? topology.machine_gpu(i * per_node) / per_node : benchmark.placement[i];
    result.hosts.push_back(topology.wiring().node_name(node));
  }
  if (benchmark.placement.empty() && node >= benchmark.nodes) {
    result.caveats.push_back({"nodes_down",
                              Severity::Info,
                              {},
                              fmt::format("The placement skips {} that the cluster file lists as down.",
                                          counted(node + 1 - benchmark.nodes, "node"))});
  }
  const Op op = benchmark.op;
  if (!cluster.gpu && op != Op::Ring && op != Op::SendRecv && op != Op::AllToAll && benchmark.ranks > 2) {
    result.caveats.push_back({"mpi_algorithm",
                              Severity::Info,
                              {},
                              "An MPI library may choose another algorithm than the one shown, and load other links."});
  }
  return result;
}

}  // namespace weft::network
