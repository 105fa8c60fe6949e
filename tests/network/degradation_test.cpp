// Worse hardware must never be predicted faster.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

#include "cluster/corrections.h"
#include "clusters.h"
#include "network/benchmark.h"

namespace weft::test {
namespace {
using namespace cluster;
using namespace network;

constexpr double kRounding = 1 - 1e-9;

/// Makes one more part worse, and says which. No part is chosen twice, since a slow NIC that goes down stops holding
/// back its neighbours.
std::string degrade(Cluster& cluster, Dice& dice) {
  const auto fault = [&](const std::string& part, double share) {
    cluster.faults.try_emplace(part, share);
    return fmt::format("{} at {}", part, cluster.faults.at(part));
  };
  const std::string node = fmt::format("node{}", dice.below(cluster.nodes));
  const double share = dice.pick({0.1, 0.5, 0.9});
  switch (dice.below(7)) {
    case 0:
    case 1:
      // The last NIC stays up, or the node would be cut off.
      if (cluster.nics_per_node > 1)
        return fault(fmt::format("{}/nic{}", node, dice.below(cluster.nics_per_node - 1)), 0);
      return fault(node, share);
    case 2: return fault(dice.below(2) == 0 ? node : fmt::format("{}/nic{}", node, cluster.nics_per_node - 1), share);
    case 3: return fault(fmt::format("{}/gpu{}", node, dice.below(cluster.gpus_per_node)), share);
    case 4: return fault("leaf0", share);
    case 5: cluster.fabric.oversubscription /= share; return "thinner uplinks";
    default: break;
  }
  // A tuner that was fitted to the machine knows its parameters.
  if (cluster.nccl.tuner == Tuner::Fastest) return fault(node, share);
  const ParameterInfo& info = all_fitted_parameters()[dice.below(kFittedParameterCount)];
  const double value = FittedParameters(cluster)[info.parameter];
  cluster.achieved[info.parameter] = info.unit == ParameterInfo::Unit::Duration ? value / share : value * share;
  return std::string(info.key);
}

/// Rough corrections for every method, which must not upset the order either.
std::shared_ptr<const Corrections> random_corrections(Op op, int ranks_per_island, Dice& dice) {
  auto corrections = std::make_shared<Corrections>();
  for (const Algorithm algorithm : {Algorithm::Ring, Algorithm::Tree, Algorithm::NvlsTree, Algorithm::Direct}) {
    for (const Protocol protocol : {Protocol::Ll, Protocol::Ll128, Protocol::Simple}) {
      CorrectionCurve curve{op, 4, ranks_per_island, algorithm, protocol};
      for (Bytes size = kibibytes(1); size <= gibibytes(1); size *= 32)
        curve.points.push_back({size, dice.pick({0.5, 1.0, 2.0}), dice.pick({0.5, 1.0, 3.0})});
      corrections->add(curve);
    }
  }
  return corrections;
}

Cluster random_preset(Dice& dice) {
  static const std::vector<Cluster> presets = [] {
    std::vector<Cluster> all;
    for (const std::string& name : original_cluster_preset_names()) all.push_back(cluster_preset(name));
    return all;
  }();
  Cluster cluster = presets[dice.below(static_cast<int>(presets.size()))];
  cluster.nodes = dice.pick({2, 3, 4, 8}) * cluster.domain_size() / cluster.gpus_per_node;
  cluster.fabric.nodes_per_leaf = dice.pick({1, 2, 4});
  return cluster;
}

/// As `predict`, a Chakra trace and a folded training step see it.
std::vector<Seconds> times_on(const Cluster& cluster, Op op, const std::vector<Bytes>& sizes) {
  const int ranks = cluster.nodes * cluster.gpus_per_node;
  const BenchmarkModel model(cluster, {op, ranks, cluster.nodes});
  const Network links(cluster);
  const GroupSet pairs_on_each_node{.members = {{1, 2}, {cluster.gpus_per_node, cluster.nodes}},
                                    .copies = {{2, cluster.gpus_per_node / 2}}};
  std::vector<Seconds> times;
  for (const Bytes size : sizes) {
    times.push_back(model.predict(size).time);
    times.push_back(links.collective(op, first_gpus(ranks), size).uncontended_time());
    times.push_back(links.folded_collective(op, pairs_on_each_node, size).uncontended_time());
  }
  return times;
}

TEST(WorseHardware, IsNeverFaster) {
  int slowed = 0;
  for (unsigned seed = 0; seed < 250; ++seed) {
    Dice dice(seed);
    Cluster cluster = random_preset(dice);
    const Op op = dice.below(3) == 0 ? Op::AllReduce : kAllOps.at(dice.below(kAllOps.size()));
    if (dice.below(3) == 0) cluster.calibration.corrections = random_corrections(op, cluster.domain_size(), dice);
    std::vector<Bytes> sizes;
    for (Bytes size = kibibytes(1 << dice.below(3)); size <= gibibytes(8); size *= 8) sizes.push_back(size);
    std::vector<Seconds> before = times_on(cluster, op, sizes);
    std::string changes;
    for (int step = 0; step < 3; ++step) {
      changes += degrade(cluster, dice) + "; ";
      const std::vector<Seconds> after = times_on(cluster, op, sizes);
      for (std::size_t i = 0; i < after.size(); ++i) {
        ASSERT_GE(after[i] / before[i], kRounding)
            << "seed " << seed << ", " << cluster.name << ", " << kOpNames.name(op) << ", " << changes << "time " << i;
      }
      slowed += after != before ? 1 : 0;
      before = after;
    }
  }
  EXPECT_GT(slowed, 300) << "most of the changes must matter";
}

// With these settings, NCCL's estimate for three NICs prefers a ring that takes half the time of its tree for four.
TEST(WorseHardware, ANicThatIsDownDoesNotBringABetterAlgorithm) {
  const auto time = [](const std::string& fault) {
    const std::string p4d =
        "base: p4d.24xlarge\nnccl: {protocols: [LL, Simple]}\nachieved: {nic_latency: 70us, nic_bulk_latency: 90us}\n";
    return BenchmarkModel(cluster_from(p4d + fault), {Op::AllReduce, 32, 4}).predict(mebibytes(4)).time;
  };
  EXPECT_GE(time("down: [node0/nic0]"), time(""));
}

// NCCL reads these rates and counts, and chooses its method and its channels by them.
TEST(WorseHardware, ThatNcclSeesIsFasterOnlyWhereNcclChoosesOtherwise) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    Dice dice(seed);
    const Cluster cluster = random_preset(dice);
    Cluster worse = cluster;
    const int kind = dice.below(3);
    if (kind == 0) worse.nic_rate *= dice.pick({0.25, 0.5, 0.9});
    if (kind == 1) worse.nics_per_node = (cluster.nics_per_node + 1) / 2;
    if (kind == 2 && worse.gpu) worse.gpu->nvlink_rate *= dice.pick({0.25, 0.5, 0.9});
    const Benchmark benchmark{dice.below(3) == 0 ? Op::AllReduce : kAllOps.at(dice.below(kAllOps.size())),
                              cluster.nodes * cluster.gpus_per_node, cluster.nodes};
    const BenchmarkModel before(cluster, benchmark), after(worse, benchmark);
    for (Bytes size = kibibytes(1); size <= gibibytes(8); size *= 2) {
      const Prediction healthy = before.predict(size), degraded = after.predict(size);
      // Fewer channels take less time to fill, which cannot make up for their bandwidth.
      const bool has_other_channels = kind == 1 && healthy.limit == Limit::Latency;
      if (healthy.algorithm != degraded.algorithm || healthy.protocol != degraded.protocol || has_other_channels)
        continue;
      ASSERT_GE(degraded.time / healthy.time, kRounding) << "seed " << seed << ", " << cluster.name << ", kind " << kind
                                                         << ", " << kOpNames.name(benchmark.op) << ", " << size.value();
    }
  }
}

TEST(WorseHardware, ChangesNcclsChoiceOnlyIfNcclSeesIt) {
  const auto choices = [](const std::string& change) {
    const BenchmarkModel model(cluster_from("base: p4d.24xlarge\n" + change), {Op::AllReduce, 32, 4});
    std::vector<Algorithm> chosen;
    for (Bytes size = mebibytes(1); size <= gibibytes(4); size *= 2) chosen.push_back(model.predict(size).algorithm);
    return chosen;
  };
  for (const char* unseen : {"slow: {node1: 10%}", "fabric: {nodes_per_leaf: 1, oversubscription: 8}",
                             "achieved: {nic_efficiency: 0.1, nic_bulk_latency: 1ms}"}) {
    EXPECT_EQ(choices(unseen), choices("")) << unseen;
  }
  EXPECT_NE(choices("nic_rate: 10Gbps"), choices(""));
}

}  // namespace
}  // namespace weft::test
