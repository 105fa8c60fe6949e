#include <gtest/gtest.h>

#include <cmath>
#include <string>
#include <vector>

#include "clusters.h"
#include "network/forecast.h"

namespace weft::test {
namespace {
using namespace cluster;
using namespace network;

Cluster corrected_dgx(const std::string& corrections) {
  return cluster_from("base: dgx-a100\nnccl: {protocols: [Simple]}\ncorrections: " + corrections);
}

double factor_on(const Cluster& cluster, const Benchmark& benchmark, Bytes size) {
  Cluster physical = cluster;
  physical.calibration.corrections.reset();
  return BenchmarkModel(cluster, benchmark).predict(size).time / BenchmarkModel(physical, benchmark).predict(size).time;
}

TEST(Correction, OfARingFollowsTheSizePerRankAndOfATreeTheSize) {
  const std::string peak = "[256KiB 1, 1MiB 2, 4MiB 1]";
  const Cluster cluster =
      corrected_dgx("{all_gather: {4x8: {ring: " + peak + "}}, all_reduce: {4x8: {tree: " + peak + "}}}");
  EXPECT_NEAR(factor_on(cluster, {Op::AllGather, 32, 4}, mebibytes(1)), 2, 1e-6);
  EXPECT_NEAR(factor_on(cluster, {Op::AllGather, 32, 4}, mebibytes(2)), std::sqrt(2), 1e-6);
  EXPECT_NEAR(factor_on(cluster, {Op::AllGather, 512, 64}, mebibytes(16)), 2, 1e-6);
  EXPECT_NEAR(factor_on(cluster, {Op::AllGather, 512, 64}, mebibytes(1)), 1, 1e-6);
  EXPECT_NEAR(factor_on(cluster, {Op::AllReduce, 512, 64}, mebibytes(1)), 2, 1e-6);
}

TEST(Correction, ReachesOnlyWhatIsLikeTheMeasurement) {
  const Cluster cluster = corrected_dgx("{all_gather: {4x8: {ring: [1KiB 2, 1MiB 2]}}}");
  EXPECT_NEAR(factor_on(cluster, {Op::ReduceScatter, 32, 4}, mebibytes(1)), 2, 1e-6);
  EXPECT_NEAR(factor_on(cluster, {Op::AllGather, 8, 4}, kibibytes(64)), std::pow(2, 0.25), 1e-6);
  EXPECT_EQ(factor_on(cluster, {Op::AllToAll, 32, 4}, mebibytes(1)), 1);
  EXPECT_EQ(factor_on(cluster, {Op::AllGather, 8, 1}, kibibytes(64)), 1);
  EXPECT_EQ(factor_on(cluster, {Op::AllGather, 32, 4}, gibibytes(1)), 1);
  EXPECT_NEAR(
      factor_on(corrected_dgx("{all_gather: {4x8: {ring: [1GiB+ 1.2]}}}"), {Op::AllGather, 32, 4}, gibibytes(64)), 1.2,
      1e-6);
}

TEST(Correction, ForAMistunedSizeFadesWithTheScale) {
  const Cluster cluster = corrected_dgx("{all_reduce: {4x8: {tree: [1MiB 1 4]}}}");
  EXPECT_NEAR(factor_on(cluster, {Op::AllReduce, 32, 4}, mebibytes(1)), 4, 1e-6);
  EXPECT_NEAR(factor_on(cluster, {Op::AllReduce, 256, 32}, mebibytes(1)), 1, 0.03);
  EXPECT_EQ(factor_on(cluster, {Op::AllReduce, 32, 4, {}, Algorithm::Tree}, mebibytes(1)), 1);
}

TEST(Correction, IsTheSameInABenchmarkAndInAStepAndDoesNotMultiplyCongestion) {
  for (const char* factor : {"0.5", "0.95", "1.5"}) {
    const Cluster cluster = corrected_dgx(std::string("{all_gather: {4x8: {ring: [1GiB+ ") + factor + "]}}}");
    const Seconds predicted = BenchmarkModel(cluster, {Op::AllGather, 32, 4}).predict(gibibytes(1)).time;
    const Transfer folded = Network(cluster).folded_collective(Op::AllGather, {.members = {{1, 32}}}, gibibytes(1));
    EXPECT_NEAR(folded.uncontended_time() / predicted, 1, 1e-9) << factor;
  }
  Cluster congested = corrected_dgx("{all_gather: {4x8: {ring: [1GiB+ 1.5]}}}");
  congested.faults["node0"] = 0.1;
  EXPECT_NEAR(factor_on(congested, {Op::AllGather, 32, 4}, gibibytes(1)), 1, 0.01);
}

double range_width(const Cluster& cluster, const Benchmark& benchmark, Bytes size) {
  const Forecast result = forecast(cluster, benchmark, std::vector{size});
  EXPECT_LT(result.ranges[0].low, result.rows[0].time);
  EXPECT_GT(result.ranges[0].high, result.rows[0].time);
  return result.ranges[0].high / result.ranges[0].low;
}

TEST(LikelyRange, WidensWithEveryFurtherNode) {
  const std::string curve = "{4x8: {ring: [1KiB 1, 1GiB+ 1]}, slower: [0.1, 0.6, 0.02]}";
  const std::vector<Cluster> clusters{
      cluster_preset("p5.48xlarge"),
      cluster_from("base: dgx-h100\ncalibration: {operations: [all_reduce], most_nodes: 4}"),
      cluster_from("base: dgx-h100\ncorrections: {nic_load: 0.5, all_reduce: " + curve + ", alltoall: " + curve + "}")};
  for (unsigned seed = 0; seed < 60; ++seed) {
    Dice dice(seed);
    const Cluster& cluster = clusters[seed % clusters.size()];
    const Op op = dice.pick({Op::AllReduce, Op::AllGather, Op::AllToAll});
    const Bytes size = kibibytes(960 << dice.below(14));  // No number of ranks below rounds it.
    double before = 1;
    for (const int nodes : {4, 5, 6, 8, 12, 16, 64}) {
      const double width = range_width(cluster, {op, 8 * nodes, nodes}, size);
      ASSERT_GT(width, before) << "seed " << seed << ", " << nodes << " nodes";
      before = width;
    }
  }
}

TEST(LikelyRange, WidensWithEveryOtherStepFromWhatWasMeasured) {
  const std::string curve = "4x8: {ring: [256MiB 1, 1GiB+ 1]}";
  const Cluster cluster = corrected_dgx("{all_gather: {" + curve + "}}");
  const Bytes size = gibibytes(1);
  const double measured = range_width(cluster, {Op::AllGather, 32, 4}, size);
  const double mirrored = range_width(cluster, {Op::ReduceScatter, 32, 4}, size);
  const double same_kind = range_width(cluster, {Op::Broadcast, 32, 4}, size);
  EXPECT_LT(measured, 1.15);
  EXPECT_GT(mirrored, measured);
  EXPECT_GT(same_kind, mirrored);
  EXPECT_GT(range_width(cluster, {Op::AllToAll, 32, 4}, size), same_kind);
  EXPECT_GT(range_width(cluster, {Op::AllGather, 16, 4}, size), measured);
  EXPECT_GT(range_width(cluster, {Op::AllGather, 32, 4}, size * 16), measured);
  EXPECT_GT(range_width(cluster_preset("dgx-a100"), {Op::AllGather, 32, 4}, size), mirrored);
  EXPECT_GT(
      range_width(corrected_dgx("{all_gather: {slower: [0, 0, 0.3], " + curve + "}}"), {Op::AllGather, 32, 4}, size),
      1.3);
}

}  // namespace
}  // namespace weft::test
