#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "calibrate/network_fit.h"
#include "cluster/cluster_file.h"
#include "cluster/loading.h"
#include "core/statistics.h"
#include "diagnose/measures.h"
#include "results/readers/read_paths.h"
#include "support/errors.h"
#include "support/paths.h"

namespace weft::test {
namespace {

using namespace calibrate;
using namespace cluster;
using namespace network;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;

/// What `truth` would measure, with 1% of noise.
results::Run measured_on(const Cluster& truth, Op op, int nodes, double slowdown = 1) {
  const Benchmark benchmark{op, nodes * truth.gpus_per_node, nodes};
  const BenchmarkModel model(truth, benchmark);
  std::mt19937 random(nodes);
  results::Run run{
      .source = "made.log", .backend = truth.gpu ? "nccl" : "mpi", .op = op, .ranks = benchmark.ranks, .nodes = nodes};
  for (Bytes size = kibibytes(1); size <= gibibytes(8); size *= 2) {
    const double noise = 0.99 + static_cast<double>(random() % 21) / 1000;
    run.rows.push_back({.size = size, .out_of_place = {model.predict(size).time * noise * slowdown}});
  }
  return run;
}

Cluster slower_network() {
  Cluster truth = cluster_preset("dgx-h100");
  truth.achieved = {{FittedParameter::NicEfficiency, 0.62},
                    {FittedParameter::NicLatency, 14e-6},
                    {FittedParameter::AllToAllEfficiency, 0.7}};
  return truth;
}

bool is_determined(const NetworkFit& fit, FittedParameter parameter) {
  return std::ranges::find(fit.parameters, parameter, &ParameterEstimate::parameter)->determined;
}

TEST(Calibration, RecoversTheParametersThatMadeTheRuns) {
  const Cluster truth = slower_network();
  const NetworkFit fit = fit_network(cluster_preset("dgx-h100"),
                                     {measured_on(truth, Op::AllReduce, 2), measured_on(truth, Op::AllReduce, 8),
                                      measured_on(truth, Op::AllToAll, 4)});
  const FittedParameters fitted(fit.cluster);
  for (const auto& [parameter, value] : truth.achieved)
    EXPECT_NEAR(fitted[parameter] / value, 1, 0.03) << fitted_parameter_info(parameter).key;
  EXPECT_LT(fit.median_error, 0.015);
  EXPECT_EQ(fit.cluster.calibration.nodes, 8);
  const Benchmark large{Op::AllGather, 4096, 512};
  EXPECT_NEAR(BenchmarkModel(fit.cluster, large).predict(gibibytes(8)).time /
                  BenchmarkModel(truth, large).predict(gibibytes(8)).time,
              1, 0.05);
}

TEST(Calibration, KeepsWhatTheRunsCannotTell) {
  Cluster truth = slower_network();
  truth.achieved[FittedParameter::ScaleUpEfficiency] = 0.7;
  const Cluster start = cluster_preset("dgx-h100");
  const NetworkFit fit = fit_network(start, {measured_on(truth, Op::AllGather, 1)});
  EXPECT_NEAR(FittedParameters(fit.cluster)[FittedParameter::ScaleUpEfficiency], 0.7, 0.01);
  for (const FittedParameter parameter : {FittedParameter::NicEfficiency, FittedParameter::NicLatency,
                                          FittedParameter::PeerRate, FittedParameter::FabricEfficiency}) {
    EXPECT_FALSE(is_determined(fit, parameter)) << fitted_parameter_info(parameter).key;
    EXPECT_EQ(FittedParameters(fit.cluster)[parameter], FittedParameters(start)[parameter]);
  }
}

TEST(Calibration, BlamesTheNetworkAndNotNvlinkForASlowRunBetweenNodes) {
  Cluster truth = cluster_preset("p5.48xlarge");
  truth.achieved[FittedParameter::NicEfficiency] = 0.3;
  const NetworkFit fit = fit_network(cluster_preset("p5.48xlarge"), {measured_on(truth, Op::AllReduce, 2)});
  EXPECT_NEAR(FittedParameters(fit.cluster)[FittedParameter::NicEfficiency], 0.3, 0.01);
  EXPECT_FALSE(is_determined(fit, FittedParameter::ScaleUpEfficiency));
  EXPECT_THAT(fit.warnings, Contains(HasSubstr("nic_efficiency is only")));
}

TEST(Calibration, KeepsTheLossesOfAllToAllOutOfRings) {
  Cluster truth = cluster_preset("dgx-h100");
  truth.achieved = {{FittedParameter::AllToAllEfficiency, 0.4}};
  const NetworkFit fit = fit_network(cluster_preset("dgx-h100"),
                                     {measured_on(truth, Op::AllToAll, 2), measured_on(truth, Op::AllToAll, 8)});
  EXPECT_FALSE(is_determined(fit, FittedParameter::NicEfficiency));
  EXPECT_NEAR(FittedParameters(fit.cluster)[FittedParameter::AllToAllEfficiency], 0.4, 0.02);
}

TEST(Calibration, TakesARunThatFitsARingAsOne) {
  const Cluster start = cluster_preset("p4d.24xlarge");
  Cluster truth = start;
  truth.nccl.algorithms = {Algorithm::Ring};
  const NetworkFit fit = fit_network(start, {measured_on(truth, Op::AllReduce, 2)});
  EXPECT_NEAR(FittedParameters(fit.cluster)[FittedParameter::NicEfficiency],
              FittedParameters(start)[FittedParameter::NicEfficiency], 0.03);
  EXPECT_THAT(fit.notes, Contains(HasSubstr("fits a ring")));
}

TEST(Calibration, FindsThatAProtocolIsOff) {
  Cluster truth = slower_network();
  truth.nccl.protocols = {Protocol::Simple};
  EXPECT_THAT(fit_network(cluster_preset("dgx-h100"), {measured_on(truth, Op::AllReduce, 4)}).cluster.nccl.protocols,
              ElementsAre(Protocol::Simple));
}

TEST(Calibration, SkipsBrokenRuns) {
  const Cluster truth = slower_network();
  const results::Run good = measured_on(truth, Op::AllReduce, 4);
  std::vector<results::Run> runs(5, good);
  runs[0].complete = false;
  runs[1].rows.back().out_of_place.wrong = 3;
  runs[2].on_gpus = false;
  runs[3].rank_info = {{.device = "NVIDIA A100-SXM4-80GB"}};
  runs.push_back(measured_on(truth, Op::AllReduce, 4, 3));
  runs.push_back(measured_on(truth, Op::AllReduce, 8));
  runs.push_back(measured_on(truth, Op::AllReduce, 16, 9));
  runs.push_back(measured_on(truth, Op::AllGather, 4, 0.2));
  const NetworkFit fit = fit_network(cluster_preset("dgx-h100"), runs);
  EXPECT_EQ(fit.runs.size(), 2U);
  for (const char* reason :
       {"did not finish", "data check", "NCCL", "A100", "another run", "other runs imply", "as fast as"}) {
    EXPECT_THAT(fit.set_aside, Contains(Field(&SkippedRun::reason, HasSubstr(reason))));
  }
  EXPECT_NEAR(FittedParameters(fit.cluster)[FittedParameter::NicEfficiency], 0.62, 0.01);
  EXPECT_THAT(refusal([&] { return fit_network(truth, {runs[0]}); }), HasSubstr("made.log: it did not finish"));
}

TEST(Calibration, LearnsTheUplinksOfHostsFromARunThatCrossesThem) {
  const TempDir folder;
  const Cluster start = load_quietly(folder.write("hosts.yaml",
                                                  "gpus_per_node: 1\nnodes: 8\nnics_per_node: 1\nnic_rate: 400Mbps\n"
                                                  "fabric: {nodes_per_leaf: 4, oversubscription: 4}"));
  Cluster truth = start;
  truth.achieved = {{FittedParameter::NicEfficiency, 0.9}, {FittedParameter::FabricEfficiency, 0.5}};
  const NetworkFit one_leaf = fit_network(start, {measured_on(truth, Op::Ring, 4)});
  EXPECT_NEAR(FittedParameters(one_leaf.cluster)[FittedParameter::FabricEfficiency], 0.9, 0.01);
  const NetworkFit both = fit_network(start, {measured_on(truth, Op::Ring, 4), measured_on(truth, Op::Ring, 8)});
  EXPECT_NEAR(FittedParameters(both.cluster)[FittedParameter::FabricEfficiency], 0.5, 0.01);
  EXPECT_NEAR(FittedParameters(both.cluster)[FittedParameter::NicEfficiency], 0.9, 0.01);
}

std::vector<results::Run> polaris_runs(std::initializer_list<const char*> nodes) {
  std::vector<std::string> paths;
  for (const char* count : nodes) {
    for (const std::string op : {"all_reduce", "all_gather", "alltoall"}) {
      paths.push_back(shared_path("logs/scaling_polaris/" + op + "_N" + count + "_setup5.log"));
    }
  }
  return results::read_paths(paths).runs;
}

TEST(Calibration, SmallPolarisRunsPredictTheLargeOnes) {
  SKIP_WITHOUT_SHARED();
  const Cluster cluster =
      fit_network(load_quietly(source_path("benchmarks/polaris.yaml")), polaris_runs({"002", "008"})).cluster;
  for (const results::Run& run : polaris_runs({"256", "540"})) {
    const BenchmarkModel model(cluster, {run.op.value_or(Op::Ring), run.ranks.value_or(0), run.nodes.value_or(0)});
    std::vector<double> errors;
    for (const results::Row& row : run.rows) {
      if (row.size == Bytes()) continue;
      errors.push_back(std::abs(model.predict(row.size).time / row.out_of_place.time - 1));
      EXPECT_TRUE(run.op != Op::AllReduce || row.size < mebibytes(256) || errors.back() < 0.12)
          << run.source << " " << errors.back();
    }
    EXPECT_LT(median(errors), 0.15) << run.source;
  }
}

TEST(Presets, PredictHealthyPublicLogsAtTheirLargestSize) {
  SKIP_WITHOUT_SHARED();
  const std::map<std::string, std::string> presets{{"aws/p4de_2n_allreduce.log", "p4de.24xlarge"},
                                                   {"aws/p5_2n_allreduce_srun.log", "p5.48xlarge"},
                                                   {"h100_cluster/nccl_N1_G8_cnode3-009.log", "dgx-h100"},
                                                   {"h100_cluster/nccl_N10_G1.log", "dgx-h100"},
                                                   {"old_format/a100_1n_allreduce.log", "dgx-a100"}};
  for (const auto& [log, preset] : presets) {
    for (results::Run& run : results::read_paths(std::vector{shared_path("logs/" + log)}).runs) {
      if (!run.nodes) run.nodes = diagnose::nodes_if_full(run, 8);
      const BenchmarkModel model(load_quietly(preset),
                                 {run.op.value_or(Op::Ring), run.ranks.value_or(0), run.nodes.value_or(0)});
      EXPECT_NEAR(model.predict(run.rows.back().size).time / run.rows.back().out_of_place.time, 1, 0.06) << log;
    }
  }
}

}  // namespace
}  // namespace weft::test
