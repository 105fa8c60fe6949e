// `weft rehearse` on this machine: on the mpi back end, and on the real NCCL with several ranks on one GPU.

#include <set>

#include "rehearse/rehearsals.h"
#include "support/browser.h"

namespace weft::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class Rehearse : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { SKIP_WITHOUT_BACKEND(GetParam()); }

  [[nodiscard]] std::string job(int gpus = 4) const { return tiny_job(folder, gpus, "100Gbps") + " --seq 256"; }
  static std::string start(int ranks) { return fmt::format("--np {} --backend {} ", ranks, GetParam()); }

  TempDir folder;
};

TEST_P(Rehearse, RunsEveryKindOfTrafficWithCheckedData) {
  const std::vector<std::pair<std::string, std::set<std::string>>> cases{
      {"--tp 2 --pp 2 --vpp 2 --ep 2 --expert-tp 1",
       {"tp all-gather", "ep all-to-all", "pp activations", "pp gradients"}},
      {"--cp 2 --zero 3 --framework torchtitan", {"dp all-gather", "dp reduce-scatter"}}};
  for (const auto& [layout, kinds] : cases) {
    const std::string flags = job() + " --global-batch 4 --json " + layout;
    const Json plan = json_of(run_shell(rehearse(start(4) + flags + " --steps 2")))["plans"].at(0);
    const Json simulated = json_of(run_shell(weft_command({"simulate"}) + " " + flags));
    EXPECT_EQ(plan["layout"], simulated["layout"]);
    EXPECT_EQ(plan["step_time_s"], simulated["step_time_s"]);
    EXPECT_EQ(plan["steps"].at(0)["times_s"].size(), 2);
    EXPECT_GT(plan["checks"], 0);
    EXPECT_EQ(plan["wrong"], 0);
    std::set<std::string> measured;
    for (const Json& traffic : plan["traffic"]) {
      if (traffic["measured_s"] > 0) measured.insert(traffic["name"]);
    }
    EXPECT_THAT(measured, testing::IsSupersetOf(kinds));
  }
}

TEST_P(Rehearse, RanksThePlannersPlansAndSavesThemForReportAndCompare) {
  const std::string flags = job(2) + " --global-batch 4 --top 3 --json";
  const std::string files = out_flag(folder) + " --trace " + shell_word(folder.path("trace.json"));
  const Json rehearsed = json_of(run_shell(rehearse(start(2) + flags + " --steps 1" + files)));
  const Json planned = json_of(run_shell(weft_command({"plan"}) + " " + flags));
  ASSERT_EQ(rehearsed["plans"].size(), 3);
  const Json report = json_of(run_weft({"report", "--json", folder.path("out.json")}));
  double last = 0;
  for (std::size_t place = 0; const Json& plan : rehearsed["plans"]) {
    EXPECT_EQ(plan["layout"], planned["plans"].at(plan["planned_place"].get<std::size_t>() - 1)["layout"]);
    EXPECT_GE(plan["measured_step_time_s"], std::exchange(last, plan["measured_step_time_s"].get<double>()));
    EXPECT_NEAR(report["rehearsals"].at(place++)["measured_step_time_s"].get<double>(), last, 1e-8);
  }
  // Neither ranks on one host nor ranks on one GPU are the cluster that the file describes.
  EXPECT_EQ(rehearsed["verdict"], "unknown");
  EXPECT_EQ(report["summary"], rehearsed["summary"]);
  EXPECT_EQ(json_of(run_weft({"compare", "--json", folder.path("out.json"), folder.path("out.json")}))["steps"].size(),
            3);

  double end = 0;
  std::set<int> ranks;
  const Json trace = parse_json(folder.read("trace.json"), "the trace");
  for (const Json& event : trace["traceEvents"]) {
    if (event["ph"] != "X") continue;
    ranks.insert(event["pid"].get<int>());
    end = std::max(end, event["ts"].get<double>() + event["dur"].get<double>());
  }
  EXPECT_EQ(ranks.size(), 2);
  EXPECT_NEAR(end / 1e6, rehearsed["plans"][0]["measured_step_time_s"].get<double>(), 1e-4);
}

TEST_P(Rehearse, ALongStepIsShortenedAndSaysSo) {
  const Outcome outcome = run_shell(rehearse(start(2) + job(2) + " --global-batch 4096 --pp 2 --steps 1"));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out,
              AllOf(HasSubstr("extrapolated"), HasSubstr("has 4,096 micro-batches, and was run with 2 (")));
}

TEST_P(Rehearse, AKilledRankEndsItInTimeAndTheStepsAreKept) {
  const std::string command = rehearse(start(4) + job() + " --global-batch 4 --tp 2 --pp 2 --steps 10000 --timeout 5s");
  expect_ended_in_time(
      run_shell(kill_a_rank(command, folder, GetParam() == "mpi" ? "OMPI_COMM_WORLD_RANK=2" : "RANK=2")), folder);
}

TEST_P(Rehearse, BuffersThatDoNotFitAreRefusedAndAnEarlierResultStays) {
  folder.write("out.json", "earlier");
  // One micro-batch's activations are 8 TiB.
  const Outcome outcome = run_shell(rehearse(start(2) +
                                             "--model llama-3.1-405b --cluster dgx-h100 --gpus 2 --pp 2 --seq 262144 "
                                             "--micro-batch 1024 --global-batch 2048" +
                                             out_flag(folder)));
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("the buffers do not fit"), HasSubstr("8 TiB")));
  EXPECT_EQ(folder.read("out.json"), "earlier");
}

TEST_P(Rehearse, RanksThatDoNotMatchTheLayoutAreRefused) {
  for (const std::string& launch : {start(2), "--backend " + GetParam() + " "}) {
    const Outcome outcome = run_shell(rehearse(launch + job() + " --global-batch 4 --tp 2"));
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("the job has 4 GPUs, and "), HasSubstr("start one rank for each GPU")));
    EXPECT_EQ(outcome.out, "");
  }
}

INSTANTIATE_TEST_SUITE_P(Backends, Rehearse, testing::Values("mpi", "nccl"),
                         [](const auto& each) { return each.param; });

TEST(RehearsalPage, RanksThePlansAndNamesTheSlowHost) {
  SKIP_WITHOUT_BROWSER();
  const TempDir folder;
  const Outcome outcome =
      run_weft({"report", source_path("tests/golden/inputs/rehearsed"), "--html", folder.path("page.html")});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const LoadedPage page = load_page(folder.path("page.html"));
  EXPECT_EQ(page.charts(), 1);
  EXPECT_THAT(page.dom, AllOf(HasSubstr("Plan 1 measured fastest"), HasSubstr("tb3 has a slow link"),
                              HasSubstr("dp reduce-scatter")));
}

TEST(RehearseOnOfi, IsRefusedWithWhatToUse) {
  SKIP_WITHOUT_BACKEND("ofi");
  const TempDir folder;
  const Outcome outcome = run_shell(rehearse("--backend ofi --global-batch 1 " + tiny_job(folder, 1, "100Gbps")));
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("the ofi back end cannot rehearse a step; use --backend nccl"));
}

}  // namespace
}  // namespace weft::test
