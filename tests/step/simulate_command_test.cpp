#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "core/io/json.h"
#include "support/paths.h"
#include "support/process.h"

namespace weft::test {
namespace {

using ::testing::HasSubstr;

Outcome simulate_small_job(std::vector<std::string> more) {
  more.insert(more.begin(), {"simulate", "--model", "llama-3.2-1b", "--cluster", "dgx-h100", "--gpus", "16", "--seq",
                             "8192", "--global-batch", "16", "--tp", "2", "--pp", "2"});
  return run_weft(more);
}

Json simulated_json(std::vector<std::string> more) {
  more.emplace_back("--json");
  const Outcome outcome = simulate_small_job(more);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return parse_json(outcome.out, "output");
}

TEST(SimulateCommand, PrintsFiguresThatAgreeWithEachOther) {
  const Json step = simulated_json({"--tokens", "1B"});
  const double time = step.at("step_time_s");
  double sum = 0;
  for (const Json& part : step.at("breakdown_s")) sum += part.get<double>();
  EXPECT_NEAR(sum / time, 1, 1e-9);
  EXPECT_NEAR(step.at("tokens_per_s").get<double>() * time, 16 * 8192, 1e-3);
  EXPECT_NEAR(step.at("gpu_watts").get<double>() * 16 * time / step.at("energy_j").at("gpu").get<double>(), 1, 1e-9);
  EXPECT_EQ(step.at("run").at("steps"), 7630);
  EXPECT_EQ(step.at("layout").at("dp"), 4);
  EXPECT_TRUE(step.at("confidence").at("checked_against_runs"));
  EXPECT_FALSE(step.at("confidence").at("energy_measured").at("host"));
  EXPECT_THAT(simulate_small_job({}).out, ::testing::AllOf(HasSubstr("pipeline bubble"), HasSubstr("not measured")));
}

TEST(SimulateCommand, SaysWhereASchedulesRealRunDiffers) {
  const auto errors = [](const char* schedule, const char* framework = "torchtitan", const char* pp = "2") {
    return run_weft({"simulate", "--model", "deepseek-v2", "--cluster", "dgx-h100", "--gpus", "16", "--global-batch",
                     "64", "--pp", pp, "--framework", framework, "--schedule", schedule})
        .err;
  };
  EXPECT_THAT(errors("dualpipev"), ::testing::AllOf(HasSubstr("uncompiled"), HasSubstr("expert-parallel traffic")));
  EXPECT_THAT(errors("gpipe"), ::testing::Not(HasSubstr("warning")));
  EXPECT_THAT(errors("dualpipev", "torchtitan", "1"), HasSubstr("needs pp above 1"));
  EXPECT_THAT(errors("dualpipev", "megatron-core", "1"), HasSubstr("has no dualpipev schedule"));
}

TEST(SimulateCommand, AnExportedStepReadsBackInTheSameTime) {
  for (const char* context : {"1", "2"}) {
    const TempDir folder;
    const std::string prefix = folder.path("step");
    const Json step = simulated_json({"--cp", context, "--export-chakra", prefix, "--trace", folder.path("t.json")});
    const Outcome replay = run_weft(
        {"simulate", "--chakra", prefix, "--comm-groups", prefix + ".json", "--cluster", "dgx-h100", "--json"});
    ASSERT_EQ(replay.status, 0) << replay.err;
    const double time = parse_json(replay.out, "replay").at("step_time_s");
    EXPECT_NEAR(time / step.at("step_time_s").get<double>(), 1, 0.01);
    EXPECT_THAT(folder.read("t.json"), HasSubstr("tp all-gather"));
  }
}

TEST(SimulateCommand, AnExportLeavesOtherFilesOfItsNameAlone) {
  const TempDir folder;
  folder.write("step.json", R"({"hidden_size": 4096})");
  const Outcome refused = simulate_small_job({"--export-chakra", folder.path("step")});
  EXPECT_EQ(refused.status, 2);
  EXPECT_EQ(folder.read("step.json"), R"({"hidden_size": 4096})");
  folder.write("step.json", R"({"1": [0, 1]})");
  EXPECT_EQ(simulate_small_job({"--export-chakra", folder.path("step")}).status, 0);
}

TEST(SimulateCommand, AGroupThatStraddlesNodesIsSlowWithoutCongestionToo) {
  const auto time = [](const std::vector<std::string>& more) {
    std::vector<std::string> words{
        "simulate", "--model", "llama-3.1-8b", "--cluster", "dgx-h100",       "--gpus", "48",    "--cp", "3",
        "--pp",     "2",       "--seq",        "6144",      "--global-batch", "16",     "--json"};
    words.insert(words.end(), more.begin(), more.end());
    return parse_json(run_weft(words).out, "output").at("step_time_s").get<double>();
  };
  const double alone = time({"--no-congestion"});
  EXPECT_NEAR(alone / time({"--no-congestion", "--unfold"}), 1, 0.05);
  EXPECT_LE(alone, time({}));
}

TEST(SimulateCommand, NodesThatAreDownAreNotTrainedOn) {
  const TempDir folder;
  const std::vector<std::string> job{"simulate",
                                     "--model",
                                     "llama-3.2-1b",
                                     "--global-batch",
                                     "448",
                                     "--cluster",
                                     folder.write("c.yaml", "base: dgx-h100\nhosts: gpu[01-08]\ndown: [gpu03]\n")};
  EXPECT_THAT(run_weft(job).err, HasSubstr("--gpus 56"));
  std::vector<std::string> whole = job;
  whole.insert(whole.end(), {"--gpus", "64"});
  EXPECT_THAT(run_weft(whole).err, HasSubstr("has 7 nodes up; taking it as 8"));
}

TEST(SimulateCommand, AStragglerSetsThePaceFoldedOrNot) {
  const double healthy = simulated_json({}).at("step_time_s");
  const double slow = simulated_json({"--straggler", "1=50%"}).at("step_time_s");
  EXPECT_GT(slow, 1.6 * healthy);
  EXPECT_LT(slow, 2 * healthy);
  EXPECT_NEAR(simulated_json({"--straggler", "1=50%", "--unfold"}).at("step_time_s").get<double>() / slow, 1, 1e-6);
  const Outcome outside = simulate_small_job({"--straggler", "2=0.5"});
  EXPECT_EQ(outside.status, 2);
  EXPECT_THAT(outside.err, HasSubstr("0 to 1"));
}

}  // namespace
}  // namespace weft::test
