#include "diagnose/expectation.h"

#include <algorithm>

#include "cluster/fitted_parameters.h"
#include "core/error.h"
#include "core/wire_bytes.h"
#include "diagnose/hardware.h"
#include "diagnose/thresholds.h"
#include "network/benchmark.h"

namespace weft::diagnose {
namespace {
using namespace network;

bool is_calibrated_for(const cluster::Cluster& cluster, Op op, int nodes) {
  const cluster::CalibrationRange& reach = cluster.calibration;
  const int beyond =
      cluster.achieved.contains(cluster::FittedParameter::NicEfficiency) && reach.nodes > 1 ? kCalibrationReach : 1;
  return std::ranges::count(reach.operations, op) > 0 && nodes <= reach.nodes.value_or(0) * beyond;
}

Allowance allowance_for(const cluster::Cluster& cluster, Op op, int nodes, bool on_gpus) {
  if (is_calibrated_for(cluster, op, nodes)) return kCalibratedAllowance;
  if (!on_gpus)
    return op == Op::SendRecv || op == Op::Ring || op == Op::AllToAll ? kHostSendAllowance : kHostCollectiveAllowance;
  if (algorithms_of(op).front() == Algorithm::Direct) return nodes > 1 ? kSendAllowance : kOneNodeSendAllowance;
  return cluster.nvlink_domain > cluster.gpus_per_node && nodes > 1 ? kNvlinkRackAllowance : kCollectiveAllowance;
}

std::string limit_words(const Prediction& prediction) {
  switch (prediction.limit) {
    case Limit::Latency: return "latency";
    case Limit::Channels: return "NCCL's channels";
    case Limit::NodeLink: return "the links inside a node";
    case Limit::Nic: return "the NICs";
    case Limit::Fabric: break;
  }
  return "the links between switches";
}

cluster::Cluster cluster_for(const Shape& shape) {
  cluster::Cluster cluster = *shape.hardware->cluster;
  if (!cluster.gpu) cluster.gpus_per_node = std::max(cluster.gpus_per_node, shape.ranks / shape.nodes);
  // A part that the file marks as slow excuses only a run that is known to have used it.
  if (shape.placement.empty() && shape.nodes != cluster.nodes) cluster.faults.clear();
  if (shape.nvls_off) switch_nvls_off(cluster);
  if (shape.nvlink_ends_at_host) cluster.nvlink_domain.reset();
  cluster.fabric.sharp |= shape.algorithm == Algorithm::CollNet;
  return cluster;
}

bool is_beyond_model(const cluster::Cluster& cluster, const Shape& shape) {
  const int hosts_per_domain = cluster.domain_size() / cluster.gpus_per_node;
  const int most_nodes = hosts_per_domain > 1 ? kMostTrustedDomains * hosts_per_domain : kMostTrustedNodes;
  return shape.nodes > most_nodes && !is_calibrated_for(cluster, shape.op, shape.nodes);
}

class ExpectationBuilder {
 public:
  explicit ExpectationBuilder(const Shape& shape)
      : shape_(shape),
        cluster_(cluster_for(shape)),
        usual_(cluster_, benchmark(shape.algorithm)),
        allowance_(allowance_for(cluster_, shape.op, shape.nodes, shape.on_gpus)),
        possible_(shape.algorithm ? std::vector{*shape.algorithm} : usual_.algorithms()) {
    if (shape.nvls_off && !shape.algorithm) std::erase_if(possible_, uses_nvls);
    for (const Algorithm algorithm : possible_) {
      if (possible_.size() > 1) alternatives_.try_emplace(algorithm, cluster_, benchmark(algorithm));
    }
  }

  [[nodiscard]] Expectation build() const {
    Expectation expectation{.possible_algorithms = possible_,
                            .knows_latency = cluster_.is_preset || is_calibrated_for(cluster_, shape_.op, shape_.nodes),
                            .is_beyond_model = is_beyond_model(cluster_, shape_)};
    const double largest = std::ranges::max(shape_.sizes);
    for (std::size_t i = 0; i < shape_.sizes.size(); ++i) {
      const Bytes size(shape_.sizes[i]);
      const Prediction usual = predict(usual_, size), chosen = as_logged(usual, shape_.logged[i]);
      ExpectedRow row{chosen.time, edge(kFastestCollective, chosen),
                      std::max(edge(allowance_, chosen), edge(allowance_, usual)), chosen.algorithm};
      for (const auto& [algorithm, model] : alternatives_)
        row.fastest = std::min(row.fastest, edge(kFastestCollective, predict(model, size)));
      if (size.value() == largest) {
        if (was_fitted_to(chosen)) row.slowest = std::min(row.slowest, chosen.time / kLeastCalibratedShare);
        describe_largest(chosen, usual, expectation);
      }
      expectation.rows.push_back(row);
    }
    return expectation;
  }

 private:
  static Seconds edge(Allowance by, const Prediction& of) { return by.time(of.latency, of.time - of.latency); }

  [[nodiscard]] Benchmark benchmark(std::optional<Algorithm> algorithm) const {
    return {shape_.op, shape_.ranks, shape_.nodes, shape_.placement, algorithm};
  }

  [[nodiscard]] Prediction predict(const BenchmarkModel& model, Bytes size) const {
    Prediction prediction = model.predict(size);
    // A calibration run that fell far short of the others' bandwidth may have met a fault, so it excuses no other run.
    const double unexcused = prediction.correction * kLeastCalibratedShare;
    if (unexcused > 1 && prediction.time > prediction.latency * kBandwidthBoundFactor) {
      prediction.time /= unexcused;
      prediction.latency /= unexcused;
    }
    const Seconds on_shared_nics =
        prediction.wire_bytes * shape_.groups_per_node / (cluster_.line_rate() * kSharedNicEfficiency);
    if (shape_.groups_per_node > 1) prediction.time = std::max(prediction.time, prediction.latency + on_shared_nics);
    return prediction;
  }

  /// The model's own choice of algorithm stands unless the log names another or rules it out.
  [[nodiscard]] Prediction as_logged(const Prediction& usual, std::optional<Algorithm> logged) const {
    if (logged) return alternatives_.contains(*logged) ? predict(alternatives_.at(*logged), usual.size) : usual;
    const auto may_have_run = [&](Algorithm algorithm) {
      return std::ranges::count(shape_.never_used, algorithm) == 0;
    };
    if (may_have_run(usual.algorithm)) return usual;
    std::vector<Prediction> others;
    for (const auto& [algorithm, model] : alternatives_) {
      if (may_have_run(algorithm)) others.push_back(predict(model, usual.size));
    }
    return others.empty() ? usual : std::ranges::min(others, {}, &Prediction::time);
  }

  /// Whether a calibration measured transfers like this one, and so knows their time closely.
  [[nodiscard]] bool was_fitted_to(const Prediction& prediction) const {
    const cluster::CalibrationRange& reach = cluster_.calibration;
    return std::ranges::count(reach.operations, shape_.op) > 0 && shape_.nodes <= reach.nodes &&
           prediction.time > prediction.latency * kBandwidthBoundFactor;
  }

  void describe_largest(const Prediction& chosen, const Prediction& usual, Expectation& expectation) const {
    expectation.is_bandwidth_bound =
        chosen.time > chosen.latency * kBandwidthBoundFactor && chosen.size >= kLeastBandwidthSize;
    expectation.is_nic_bound = chosen.limit == Limit::Nic;
    expectation.limit = limit_words(chosen);
    if (usual.time < chosen.time * kHarmlessEfficiency) expectation.better = {usual.algorithm, usual.time};
    if (chosen.algorithm != Algorithm::Ring && alternatives_.contains(Algorithm::Ring))
      expectation.time_as_ring = predict(alternatives_.at(Algorithm::Ring), chosen.size).time;
  }

  const Shape& shape_;
  cluster::Cluster cluster_;
  BenchmarkModel usual_;
  Allowance allowance_;
  std::vector<Algorithm> possible_;
  std::map<Algorithm, BenchmarkModel> alternatives_;  ///< Empty where there is no choice.
};

}  // namespace

std::shared_ptr<const Expectation> Expectations::of(const Shape& shape) {
  const auto [entry, is_new] = known_.try_emplace(shape);
  try {
    if (is_new) entry->second = std::make_shared<Expectation>(ExpectationBuilder(shape).build());
  } catch (const InputError&) {
    entry->second = nullptr;
  }
  return entry->second;
}

}  // namespace weft::diagnose
