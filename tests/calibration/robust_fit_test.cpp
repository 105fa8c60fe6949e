// Calibrations on runs that the physical model does not explain.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "calibrate/network_fit.h"
#include "cluster/cluster_file.h"
#include "cluster/corrections.h"
#include "cluster/loading.h"
#include "core/statistics.h"
#include "diagnose/report.h"
#include "network/forecast.h"
#include "results/readers/read_paths.h"
#include "support/paths.h"

namespace weft::test {
namespace {
using namespace calibrate;
using namespace cluster;
using namespace network;
using ::testing::Contains, ::testing::HasSubstr;

Benchmark on_full_nodes(Op op, int nodes) { return {op, 8 * nodes, nodes}; }

Seconds time_on(const Cluster& cluster, const Benchmark& benchmark, Bytes size) {
  return BenchmarkModel(cluster, benchmark).predict(size).time;
}

/// A sweep from 1 KiB to 2 GiB, which takes `flaw(size)` times as long as on `truth`.
results::Run sweep_of(const Cluster& truth, const Benchmark& benchmark, const std::function<double(Bytes)>& flaw = {}) {
  const BenchmarkModel model(truth, benchmark);
  results::Run run{.source = "made.log",
                   .backend = "nccl",
                   .op = benchmark.op,
                   .algorithm = benchmark.algorithm,
                   .ranks = benchmark.ranks,
                   .nodes = benchmark.nodes};
  if (benchmark.protocol) run.protocol = kProtocolNames.name(*benchmark.protocol);
  for (Bytes size = kibibytes(1); size <= gibibytes(2); size *= 2)
    run.rows.push_back({.size = size, .out_of_place = {model.predict(size).time * (flaw ? flaw(size) : 1)}});
  return run;
}

bool is_middle(Bytes size) { return size >= kibibytes(256) && size <= mebibytes(16); }

TEST(RobustFit, KeepsSlowMiddleSizesOutOfTheLatenciesAndCarriesThem) {
  Cluster start = cluster_preset("dgx-a100");
  start.nccl.protocols = {Protocol::Ll, Protocol::Simple};
  const auto flaw = [](Bytes size) { return is_middle(size) ? 4.0 : 1.0; };
  const Cluster fitted = fit_network(start, {sweep_of(start, on_full_nodes(Op::AllReduce, 2), flaw),
                                             sweep_of(start, on_full_nodes(Op::AllReduce, 4), flaw)})
                             .cluster;
  for (const FittedParameter latency : {FittedParameter::NicLatency, FittedParameter::NicBulkLatency})
    EXPECT_LT(FittedParameters(fitted)[latency] / FittedParameters(start)[latency], 2.6);
  for (Bytes size = kibibytes(1); size <= gibibytes(2); size *= 2) {
    const auto ratio = [&](Op op, int nodes) {
      return time_on(fitted, on_full_nodes(op, nodes), size) / time_on(start, on_full_nodes(op, nodes), size);
    };
    EXPECT_NEAR(ratio(Op::AllReduce, 4) / flaw(size), 1, 0.02) << size.value();
    EXPECT_LT(ratio(Op::AllToAll, 4), size <= mebibytes(16) ? 2.5 : 1.1) << size.value();
  }
}

TEST(RobustFit, LeavesAMistunedChoiceAtItsOwnScale) {
  const Cluster start = cluster_preset("p5.48xlarge");
  std::vector<results::Run> runs;
  for (const int nodes : {2, 4}) {
    const Benchmark usual = on_full_nodes(Op::AllReduce, nodes);
    const Benchmark ring{usual.op, usual.ranks, nodes, {}, Algorithm::Ring, Protocol::Ll128};
    runs.push_back(sweep_of(start, usual, [&](Bytes size) {
      return is_middle(size) ? time_on(start, ring, size) / time_on(start, usual, size) : 1;
    }));
  }
  const Cluster fitted = fit_network(start, runs).cluster;
  const auto ratio = [&](int nodes) {
    const Benchmark benchmark = on_full_nodes(Op::AllReduce, nodes);
    return time_on(fitted, benchmark, mebibytes(2)) / time_on(start, benchmark, mebibytes(2));
  };
  EXPECT_GT(ratio(4), 1.5);
  EXPECT_NEAR(ratio(64), 1, 0.1);
}

TEST(RobustFit, FindsWhetherSlowSizesRecurBySizeOrBySizePerRank) {
  const Cluster start = cluster_preset("dgx-a100");
  for (const bool per_rank : {false, true}) {
    const auto run_on = [&](int nodes) {
      const auto flaw = [&](Bytes size) { return is_middle(per_rank ? size / nodes : size) ? 2.0 : 1.0; };
      return sweep_of(start, on_full_nodes(Op::AllToAll, nodes), flaw);
    };
    const Cluster fitted = fit_network(start, {run_on(2), run_on(4)}).cluster;
    for (const results::Row& row : run_on(32).rows) {
      EXPECT_NEAR(time_on(fitted, on_full_nodes(Op::AllToAll, 32), row.size) / row.out_of_place.time, 1, 0.15)
          << per_rank << " " << row.size.value();
    }
  }
}

TEST(RobustFit, PredictsNoisyRunsWithinTheRange) {
  Cluster truth = cluster_preset("dgx-a100");
  truth.achieved = {{FittedParameter::NicEfficiency, 0.7}, {FittedParameter::NicLatency, 11e-6}};
  std::mt19937 random(1);
  const auto noise = [&](Bytes size) {
    return std::exp((static_cast<double>(random() % 1001) / 500 - 1) * (size < mebibytes(128) ? 0.4 : 0.02));
  };
  std::vector<results::Run> runs;
  for (const int nodes : {1, 2, 4}) runs.push_back(sweep_of(truth, on_full_nodes(Op::AllReduce, nodes), noise));
  const NetworkFit fit = fit_network(cluster_preset("dgx-a100"), runs);
  EXPECT_EQ(fit.held_out.value_or(HeldOutScale()).nodes, 4);
  std::vector<double> errors, held;
  for (const int nodes : {8, 32}) {
    const Benchmark benchmark = on_full_nodes(Op::AllReduce, nodes);
    for (const results::Row& row : sweep_of(truth, benchmark, noise).rows) {
      const Forecast predicted = forecast(fit.cluster, benchmark, std::vector{row.size});
      errors.push_back(std::abs(predicted.rows[0].time / time_on(truth, benchmark, row.size) - 1));
      held.push_back(
          row.out_of_place.time >= predicted.ranges[0].low && row.out_of_place.time <= predicted.ranges[0].high ? 1
                                                                                                                : 0);
    }
  }
  EXPECT_LT(median(errors), 0.15);
  EXPECT_GT(mean(held), 0.85);
}

TEST(RobustFit, FindsALatencyFarFromItsDefaultInAShortSweep) {
  const Cluster start = cluster_preset("dgx-a100");
  Cluster truth = start;
  truth.achieved[FittedParameter::NicLatency] = 300e-6;
  results::Run run = sweep_of(truth, on_full_nodes(Op::SendRecv, 2));
  run.rows.resize(3);
  EXPECT_NEAR(FittedParameters(fit_network(start, {run}).cluster)[FittedParameter::NicLatency], 300e-6, 15e-6);
}

TEST(RobustFit, IgnoresASizeThatWasDisturbedOnlyOutOfPlace) {
  const Cluster start = cluster_preset("dgx-a100");
  const Benchmark benchmark = on_full_nodes(Op::AllGather, 4);
  results::Run run = sweep_of(start, benchmark);
  for (results::Row& row : run.rows) row.in_place = row.out_of_place;
  run.rows[15].out_of_place.time *= 20;
  const Bytes size = run.rows[15].size;
  EXPECT_NEAR(time_on(fit_network(start, {run}).cluster, benchmark, size) / time_on(start, benchmark, size), 1, 0.02);
}

TEST(RobustFit, KeepsEarlierCorrectionsWhenItMovesTheParameters) {
  const Cluster start = cluster_preset("dgx-a100");
  const Benchmark sends = on_full_nodes(Op::AllToAll, 4);
  const Cluster first =
      fit_network(start, {sweep_of(start, sends, [](Bytes size) { return is_middle(size) ? 3.0 : 1.0; })}).cluster;
  const Cluster second =
      fit_network(first, {sweep_of(start, on_full_nodes(Op::AllGather, 4), [](Bytes) { return 1.3; })}).cluster;
  EXPECT_LT(FittedParameters(second)[FittedParameter::NicEfficiency], 0.75);
  EXPECT_NEAR(time_on(second, sends, mebibytes(1)) / time_on(start, sends, mebibytes(1)), 3, 0.05);
}

TEST(RobustFit, ForgetsAnEarlierCalibrationAfterARepair) {
  const Cluster start = cluster_preset("dgx-a100");
  const Benchmark two = on_full_nodes(Op::AllGather, 2), eight = on_full_nodes(Op::AllGather, 8);
  Cluster broken = start;
  broken.achieved[FittedParameter::NicEfficiency] = 0.1;
  const Cluster first = fit_network(start, {sweep_of(broken, two), sweep_of(broken, eight)}).cluster;
  const NetworkFit second = fit_network(first, {sweep_of(start, two)});
  EXPECT_THAT(second.warnings, Contains(HasSubstr("its corrections are dropped")));
  EXPECT_EQ(second.cluster.calibration.nodes, 2);
  EXPECT_NEAR(time_on(second.cluster, eight, gibibytes(2)) / time_on(start, eight, gibibytes(2)), 1, 0.1);
}

TEST(RobustFit, WarnsOfASlowAllToAllAndKeepsASlowNetworkOutOfTheLaunch) {
  const Cluster start = cluster_preset("dgx-h100");
  const auto slow = sweep_of(start, on_full_nodes(Op::AllToAll, 2), [](Bytes) { return 4.0; });
  EXPECT_THAT(fit_network(start, {slow}).warnings, Contains(HasSubstr("alltoall_efficiency is only")));
  const auto late =
      sweep_of(start, on_full_nodes(Op::AllReduce, 4), [](Bytes size) { return size < mebibytes(1) ? 6.0 : 1.0; });
  const Benchmark local = on_full_nodes(Op::AllReduce, 1);
  EXPECT_LT(time_on(fit_network(start, {late}).cluster, local, kibibytes(1)) / time_on(start, local, kibibytes(1)), 2);
}

TEST(RobustFit, DoesNotLetACorrectionExcuseASlowRunInAReport) {
  const Cluster start = cluster_preset("dgx-a100");
  const results::Run slow = sweep_of(start, on_full_nodes(Op::ReduceScatter, 2), [](Bytes) { return 2.0; });
  const NetworkFit fit = fit_network(start, {sweep_of(start, on_full_nodes(Op::AllGather, 2)),
                                             sweep_of(start, on_full_nodes(Op::AllGather, 4)), slow});
  EXPECT_THAT(fit.warnings, Contains(HasSubstr("misses 1 run")));
  EXPECT_NEAR(
      time_on(fit.cluster, on_full_nodes(Op::ReduceScatter, 2), gibibytes(2)) / slow.rows.back().out_of_place.time, 1,
      0.02);
  EXPECT_EQ(diagnose::diagnose(std::vector{slow}, &fit.cluster).verdict, Verdict::Degraded);
}

TEST(RobustFit, FitsEachAlgorithmFromForcedSweeps) {
  const Cluster start = cluster_preset("dgx-a100");
  Cluster truth = start;
  truth.achieved = {{FittedParameter::NicEfficiency, 0.6},
                    {FittedParameter::TreeEfficiency, 0.7},
                    {FittedParameter::NicBulkLatency, 70e-6},
                    {FittedParameter::BulkMessageOverhead, 20e-6}};
  const auto forced = [](Algorithm algorithm, Protocol protocol, int nodes = 4) {
    return Benchmark{Op::AllReduce, 8 * nodes, nodes, {}, algorithm, protocol};
  };
  std::vector<results::Run> runs{sweep_of(truth, on_full_nodes(Op::AllReduce, 4))};
  for (const Algorithm algorithm : {Algorithm::Ring, Algorithm::Tree}) {
    runs.push_back(sweep_of(truth, forced(algorithm, Protocol::Simple)));
    runs.push_back(sweep_of(truth, forced(algorithm, Protocol::Simple), [](Bytes) { return 1.4; }));
    runs.back().channels = 2;
    // LL reaches a third of the rate in NCCL's tables.
    runs.push_back(
        sweep_of(truth, forced(algorithm, Protocol::Ll), [](Bytes size) { return size > mebibytes(64) ? 3 : 1; }));
    runs.back().channels = 16;
  }
  const NetworkFit fit = fit_network(start, runs);
  EXPECT_THAT(fit.set_aside, ::testing::IsEmpty());
  EXPECT_THAT(fit.notes, Contains(HasSubstr("leaves out 2 runs")));
  for (const auto& [parameter, value] : truth.achieved)
    EXPECT_NEAR(FittedParameters(fit.cluster)[parameter] / value, 1, 0.05) << fitted_parameter_info(parameter).key;
  const Benchmark larger = forced(Algorithm::Tree, Protocol::Ll, 16);
  EXPECT_NEAR(time_on(fit.cluster, larger, gibibytes(1)) / time_on(truth, larger, gibibytes(1)), 3, 0.1);
}

TEST(RobustFit, TwoRacksLeaveTheLinksBetweenTwentyOpenAndSaySo) {
  SKIP_WITHOUT_SHARED();
  const auto runs_on = [](const std::string& racks) {
    return results::read_paths(std::vector{shared_path("logs/scaling_gb200/allreduce_" + racks + "rack.log")})
        .runs.at(0);
  };
  const Cluster fitted = fit_network(cluster_preset("gb200-nvl72"), {runs_on("01"), runs_on("02")}).cluster;
  EXPECT_LT(FittedParameters(fitted).time(FittedParameter::NicBulkLatency), microseconds(31));
  for (const results::Row& row : runs_on("20").rows) {
    const Forecast predicted = forecast(fitted, {Op::AllReduce, 1440, 360}, std::vector{row.size});
    EXPECT_LT(row.out_of_place.time, predicted.ranges[0].high) << row.size.value();
    EXPECT_THAT(predicted.caveats.back().message, HasSubstr("more of the NICs"));
  }
}

}  // namespace
}  // namespace weft::test
