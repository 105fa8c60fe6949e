#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/io/json.h"
#include "support/paths.h"
#include "support/process.h"

namespace weft::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

Json predicted(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"predict", "--json"});
  const Outcome outcome = run_weft(arguments);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return parse_json(outcome.out, "output");
}

/// nccl-tests' rows under `srun -l`, with no banner: 32 ranks, 100 us and a bus bandwidth of 250 GB/s.
std::string bare_all_reduce_log() {
  std::string log;
  for (long long size = 8; size <= 1LL << 34; size *= 2) {
    const double bytes = static_cast<double>(size), factor = 2 * 31.0 / 32, time = 100 + bytes * factor / 250e3;
    const std::string columns =
        fmt::format("{:.1f} {:.2f} {:.2f} 0", time, bytes / time / 1e3, bytes * factor / time / 1e3);
    log += fmt::format("0: {} {} float sum -1 {} {}\n", size, size / 4, columns, columns);
  }
  return log;
}

TEST(PredictCommand, GivesTheKeysOfAReport) {
  const Json json =
      predicted({"--cluster", "dgx-h100", "--op", "AllGather", "--nodes", "10", "-b", "1G", "-e", "16G", "-f", "4"});
  const Json& run = json["runs"][0];
  EXPECT_EQ(run["op"], "all_gather");
  EXPECT_EQ(run["ranks"], 80);
  ASSERT_EQ(run["rows"].size(), 3U);
  const Json& row = run["rows"][2];
  EXPECT_EQ(row["size_bytes"], 17179868160);
  EXPECT_NEAR(row["busbw_bytes_per_s"].get<double>() * row["time_s"].get<double>() / 17179868160, 79.0 / 80, 1e-9);
  EXPECT_NEAR(run["wire_utilization"].get<double>(), row["busbw_bytes_per_s"].get<double>() / 400e9, 1e-9);
  EXPECT_EQ(json["findings"][0]["code"], "not_calibrated");
}

TEST(PredictCommand, FindingsHaveEvidenceAndANextStep) {
  const Json finding = predicted({"--cluster", "dgx-h100", "--nodes", "2", "-e", "1K"}).at("findings").at(0);
  EXPECT_TRUE(finding.at("evidence").is_array());
  EXPECT_THAT(finding.at("next_step").get<std::string>(), HasSubstr("weft calibrate"));
}

TEST(PredictCommand, TakesAPlacementByIndexOrByName) {
  const TempDir folder;
  const std::string cluster = folder.write("c.yaml",
                                           "gpus_per_node: 1\nhosts: tb[1-8]\nnics_per_node: 1\nnic_rate: 400Mbps\n"
                                           "fabric: {nodes_per_leaf: 4, oversubscription: 4}");
  const auto seconds = [&](const std::string& placement) {
    return predicted({"--cluster", cluster, "--op", "ring", "-b", "4M", "-e", "4M", "--placement",
                      placement})["runs"][0]["rows"][0]["time_s"]
        .get<double>();
  };
  EXPECT_NEAR(seconds("0,4,1,5,2,6,3,7") / seconds("0-7"), 4, 0.01);
  EXPECT_EQ(seconds("tb1,tb5,tb2,tb6"), seconds("0,4,1,5"));
  for (const char* placement : {"1,2,8", "0,0", "0,tb9", "0,-1"}) {
    EXPECT_EQ(run_weft({"predict", "--cluster", cluster, "--placement", placement}).status, 2) << placement;
  }
}

TEST(PredictCommand, RefusesWhatItCannotRun) {
  const std::map<std::vector<std::string>, std::string> causes{
      {{"--nodes", "999999"}, "limit"},
      {{"-b", "2G", "-e", "1G"}, "above"},
      {{"-b", "1", "-i", "1"}, "limit"},
      {{"--op", "alltoall", "--algo", "tree"}, "direct"},
      {{"--algo", "nvls-tree", "--protocol", "LL"}, "only the protocol Simple"},
      {{"--op", "sendrecv", "--protocol", "LL"}, "cannot be chosen"},
      {{"--gpus", "32", "--nodes", "2"}, "32 ranks"},
      {{"--op", "alltoall", "-e", "1K"}, "raise -e"}};
  for (auto [arguments, cause] :
       std::vector<std::pair<std::vector<std::string>, std::string>>(causes.begin(), causes.end())) {
    arguments.insert(arguments.begin(), {"predict", "--cluster", "dgx-h100"});
    const Outcome outcome = run_weft(arguments);
    EXPECT_EQ(outcome.status, 2) << cause;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
}

TEST(CalibrateCommand, WritesAFileThatPredictsItsLogAndKnowsItsReach) {
  const TempDir folder;
  const std::string log = folder.write("job.out", bare_all_reduce_log()), out = folder.path("mine.yaml");
  const Outcome outcome = run_weft({"calibrate", log, "--cluster", "dgx-h100", "--op", "all_reduce", "--out", out});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(folder.read("mine.yaml"),
              AllOf(HasSubstr("# fitted"), HasSubstr("not determined"), HasSubstr("median error")));
  const Json json = predicted({"--cluster", out, "--nodes", "4,32", "-b", "16G", "-e", "16G"});
  EXPECT_NEAR(json["runs"][0]["rows"][0]["busbw_bytes_per_s"].get<double>(), 250e9, 5e9);
  const Json &measured = json["runs"][0]["rows"][0]["time_range_s"],
             &larger = json["runs"][1]["rows"][0]["time_range_s"];
  EXPECT_GT(larger[1].get<double>() / larger[0].get<double>(), measured[1].get<double>() / measured[0].get<double>());
  EXPECT_EQ(json["runs"][1]["extrapolation"], 8);
  EXPECT_THAT(dump_json(json["findings"]), HasSubstr("beyond_calibration"));
}

TEST(CalibrateCommand, TakesMeasuredStepsThatSimulateThenReproduces) {
  const TempDir folder;
  const auto step_time = [](const std::string& cluster, int batch, int tp) {
    const Outcome outcome =
        run_weft({"simulate", "--json", "--model", "llama-3.1-8b", "--cluster", cluster, "--gpus", "16", "--seq",
                  "4096", "--global-batch", std::to_string(batch), "--tp", std::to_string(tp)});
    return parse_json(outcome.out, "output")["step_time_s"].get<double>();
  };
  const std::string site = folder.write("site.yaml", "base: dgx-h100\nframeworks: {megatron-core: {kernel_time: 1.4}}");
  std::string csv = "gpus,layers,hidden,heads,kv_heads,ffn,gated_mlp,vocab,seq,global_batch,dp,tp,pp,step_time_s\n";
  for (const auto& [batch, tp] : {std::pair{32, 2}, {128, 2}, {64, 4}, {256, 1}}) {
    csv += fmt::format("16,32,4096,32,8,14336,1,128256,4096,{},{},{},1,{}\n", batch, 16 / tp, tp,
                       step_time(site, batch, tp));
  }
  const std::string tuned = folder.path("tuned.yaml");
  const Outcome outcome =
      run_weft({"calibrate", folder.write("steps.csv", csv), "--cluster", "dgx-h100", "--out", tuned});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_LT(step_time("dgx-h100", 512, 2) / step_time(site, 512, 2), 0.8);
  EXPECT_NEAR(step_time(tuned, 512, 2) / step_time(site, 512, 2), 1, 0.03);
}

TEST(CalibrateCommand, CorrectionsReachStepsAndLeaveTheSearchExact) {
  const TempDir folder;
  const std::string curves = "{ring: [1MiB 0.5, 32MiB 6, 128MiB 0.6, 1GiB+ 0.8]}";
  const std::string corrected = folder.write(
      "c.yaml",
      fmt::format("base: dgx-a100\ncorrections: {{all_gather: {{1x4: {0}, 2x4: {0}}}, all_reduce: {{2x4: {0}}}}}",
                  curves));
  const auto best_times = [](const std::string& cluster, std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(),
                     {"plan", "--json", "--model",     "llama-3.2-1b",   "--cluster", cluster, "--gpus",
                      "16",   "--seq",  "4096",        "--global-batch", "16",        "--pp",  "1",
                      "--cp", "1",      "--recompute", "none",           "--top",     "3"});
    const Json found = parse_json(run_weft(arguments).out, "output");
    std::vector<double> times;
    for (const Json& plan : found.at("plans")) times.push_back(plan["step_time_s"].get<double>());
    return times;
  };
  const std::vector<double> pruned = best_times(corrected, {});
  EXPECT_EQ(pruned, best_times(corrected, {"--exhaustive"}));
  EXPECT_NE(pruned, best_times("dgx-a100", {}));
}

TEST(PredictCommand, ChangedHardwareLosesTheConfidenceOfItsCalibration) {
  const TempDir folder;
  folder.write(
      "fitted.yaml",
      "base: dgx-h100\nachieved: {nic_efficiency: 0.5}\ncalibration: {most_nodes: 4, operations: [all_gather]}\n"
      "corrections: {all_gather: {4x8: {ring: [1MiB 0.3, 8GiB+ 0.3]}}}\n");
  const auto predicted = [&](const std::string& change, const char* ranks = "8") {
    const std::string file = folder.write("changed.yaml", "base: fitted.yaml\n" + change);
    return parse_json(run_weft({"predict", "--cluster", file, "--op", "all_gather", "--nodes", "4", "--ranks-per-node",
                                ranks, "-b", "8G", "-e", "8G", "--json"})
                          .out,
                      "predict");
  };
  const auto row = [](const Json& json) { return json["runs"][0]["rows"][0]; };
  const auto width = [&](const Json& json) {
    return row(json)["time_range_s"][1].get<double>() / row(json)["time_range_s"][0].get<double>();
  };
  const Json same = predicted("nodes: 64");
  EXPECT_LE(same["runs"][0]["wire_utilization"], 1);
  for (const char* change : {"nic_kind: ethernet", "gpu: b200", "achieved: {nic_efficiency: 0.9}"}) {
    const Json changed = predicted(change);
    EXPECT_THAT(changed["findings"].dump(), HasSubstr("was changed after the calibration")) << change;
    EXPECT_GT(width(changed), width(same) * 1.1) << change;
  }
  const Json one_rank = row(predicted("nodes: 64", "1"));
  EXPECT_LT(one_rank["time_range_s"][0].get<double>(), one_rank["time_s"].get<double>() * 0.55);
}

TEST(CalibrateCommand, FailureLeavesEarlierFilesAlone) {
  const TempDir folder;
  const std::string log = folder.write("job.out", bare_all_reduce_log()), out = folder.write("mine.yaml", "earlier");
  const Outcome wrong_cluster =
      run_weft({"calibrate", log, "--cluster", "p4d.24xlarge", "--op", "all_reduce", "--out", out});
  EXPECT_EQ(wrong_cluster.status, 2);
  EXPECT_THAT(wrong_cluster.err, HasSubstr("nic_rate"));
  EXPECT_THAT(run_weft({"calibrate", log, "--op", "all_reduce", "--out", out}).err, HasSubstr("--cluster"));
  EXPECT_EQ(run_weft({"calibrate", log, "--cluster", "dgx-h100", "--out", log}).status, 2);
  EXPECT_EQ(folder.read("mine.yaml"), "earlier");
  EXPECT_EQ(folder.read("job.out"), bare_all_reduce_log());
}

}  // namespace
}  // namespace weft::test
