// `weft tune` on the back end in tunable/, whose source says what wins where.

#include <filesystem>

#include "bench/wire/sockets.h"
#include "results/tuning.h"
#include "support/browser.h"
#include "tune_runs.h"

namespace weft::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kSweep = "--backend tunable --np 2 -n 1 -b 16K -e 16M -f 4";

std::string name_of(const Json& variant) {
  return fmt::format("{} {} {}", variant["algorithm"].get<std::string>(), variant["protocol"].get<std::string>(),
                     variant["channels"].dump());
}

/// "tree LL128 null +25%" for each size.
std::vector<std::string> winners(const Json& report) {
  std::vector<std::string> names;
  for (const Json& size : report["tuning"][0]["sizes"])
    names.push_back(fmt::format("{} {:+.0f}%", name_of(size["winner"]), 100 * size["gain"].get<double>()));
  return names;
}

std::string reason_for(const Json& report, const std::string& variant) {
  for (const Json& skipped : report["tuning"][0]["skipped"]) {
    if (name_of(skipped) == variant + " null") return skipped["reason"];
  }
  return "(not skipped)";
}

/// One rank of a job on loopback, as a host of its own.
std::string as_rank(int rank, int port) {
  return fmt::format("RANK={0} WORLD_SIZE=2 MASTER_ADDR=127.0.0.1 MASTER_PORT={1} WEFT_HOST=h{0}", rank, port);
}

TEST_F(TuneCommand, FindsEachSizesWinnerAndItsGain) {
  const Json report = tuned(kSweep);
  EXPECT_THAT(winners(report), ElementsAre("ring LL 1 +0%", "ring LL 2 +0%", "tree LL128 null +25%",
                                           "tree LL128 null +25%", "ring Simple 4 +10%", "ring Simple 4 +10%"));
  EXPECT_THAT(reason_for(report, "nvls Simple"), HasSubstr("not offered by NCCL"));
  const std::vector<results::Run> runs = saved();
  EXPECT_FALSE(runs.at(0).algorithm);
  for (const results::Run& run : std::span(runs).subspan(1)) {
    EXPECT_TRUE(run.rows.size() == 6 || run.channels) << "only a forced channel count may skip sizes";
    for (const results::Row& row : run.rows) {
      EXPECT_EQ(row.algorithm, run.algorithm);
      EXPECT_EQ(row.protocol, run.protocol);
      EXPECT_LE(row.channels, run.channels.value_or(8));
      EXPECT_EQ(row.out_of_place.wrong, 0);
    }
  }
  EXPECT_EQ(parse_json(in_folder(weft_command({"report", "out.json", "--json"})).out, "report")["tuning"],
            report["tuning"]);
}

TEST_F(TuneCommand, TheFileHasTheWinnersAndElsewhereNcclsChoice) {
  const Outcome outcome = in_folder(command(kSweep));
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("+25.0%"), HasSubstr("beaten at 4 of 6 sizes"),
                                 HasSubstr("NCCL_TUNER_CONFIG_FILE=tuner.conf")));
  EXPECT_THAT(rules("allreduce"),
              ElementsAre("allreduce,0,98303,ring,ll,0,1,2", "allreduce,98304,185363,ring,simple,0,1,2",
                          "allreduce,185364,1482910,tree,ll128,0,1,2", "allreduce,1482911,2965820,ring,simple,0,1,2",
                          "allreduce,2965821,23726566,ring,simple,4,1,2",
                          "allreduce,23726567,18446744073709551615,ring,simple,0,1,2",
                          "allreduce,65537,18446744073709551615,ring,simple,0,-1,-1"));
  // The plugin is given the gathered size, and not one rank's part.
  EXPECT_THAT(rules("allgather").at(0), "allgather,0,98303,ring,ll,0,1,2");
}

TEST_F(TuneCommand, ThePageOverlaysTheVariants) {
  SKIP_WITHOUT_BROWSER();
  ASSERT_EQ(in_folder(command(kSweep) + " && " + weft_command({"report", "out.json", "--html", "out.html"})).status, 0);
  const LoadedPage page = load_page(folder.path("out.html"));
  EXPECT_EQ(page.charts(), 4) << "bandwidth and latency, of all variants and of NCCL's own choice";
  EXPECT_THAT(page.dom, AllOf(HasSubstr("ring Simple 4ch"), HasSubstr("+25.0%")));
}

TEST_F(TuneCommand, NeverRunsOrAdvisesAProtocolThatIsTurnedOff) {
  for (const auto& [variable, reason] : {std::pair("TUNABLE_EFA=1", "turned off by the network plugin"),
                                         std::pair("NCCL_PROTO=Simple", "with NCCL_PROTO=Simple"),
                                         std::pair("TUNABLE_NO_LL128=1", "safe only over some paths")}) {
    const Json report = tuned(std::string(kSweep) + " --proto LL128,Simple", variable);
    EXPECT_THAT(reason_for(report, "tree LL128"), HasSubstr(reason));
    EXPECT_THAT(rules(""), Each(Not(HasSubstr("ll128"))));
    for (const results::Run& run : saved()) EXPECT_NE(run.protocol, "LL128") << variable;
  }
}

TEST_F(TuneCommand, RefusesToOverrideTheNetworkPlugin) {
  const Outcome outcome = in_folder(command(kSweep, "TUNABLE_EFA=1 NCCL_PROTO=LL128,Simple"));
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("can corrupt data"), HasSubstr("Need to force simple protocol")));
  EXPECT_FALSE(std::filesystem::exists(folder.path("tuner.conf")));
}

TEST_F(TuneCommand, GainsAreOverThePlatformsTunerAndRespectWhatItTurnsOff) {
  const std::string plugin = "NCCL_TUNER_PLUGIN=" + shell_word(build_path("tests/modules/platform_tuner.so"));
  const Json report = tuned("--backend tunable --np 2 -n 1 -b 1M -e 1M", plugin);
  EXPECT_EQ(report["tuning"][0]["tuner"], "platform 4");
  EXPECT_EQ(name_of(report["tuning"][0]["sizes"][0]["default"]), "ring Simple 2");
  EXPECT_THAT(winners(report), ElementsAre("ring Simple null +300%"));
  EXPECT_EQ(rules("allreduce").at(0), "allreduce,0,741455,ring,simple,2,1,2");
  const Json older = tuned("--backend tunable --np 2 -n 1 -b 1M -e 1M", plugin + " TUNABLE_INTERFACE=3");
  EXPECT_EQ(older["tuning"][0]["tuner"], "platform 2");
  EXPECT_THAT(winners(older), ElementsAre("tree LL128 null +400%"));
}

TEST_F(TuneCommand, DropsAVariantInWhosePlaceNcclRanAnother) {
  const Json report = tuned(kSweep, "TUNABLE_IGNORED=tree");
  EXPECT_EQ(reason_for(report, "tree LL"), "at 16 KiB, NCCL ran ring LL instead");
  for (const results::Run& run : saved()) EXPECT_NE(run.algorithm, Algorithm::Tree);
}

TEST_F(TuneCommand, LeavesAVeryLongAndSlowVariantOutOfLargerSizes) {
  const Json report = tuned(kSweep, "TUNABLE_CRAWLING=tree");
  EXPECT_THAT(reason_for(report, "tree LL"), HasSubstr("left out above 1 MiB, where it took 1,500 times as long"));
  for (const results::Run& run : saved()) {
    EXPECT_TRUE(run.algorithm != Algorithm::Tree || run.protocol != "LL" || run.rows.size() == 4);
  }
}

TEST_F(TuneCommand, NeedsNoLogOfTheChoices) {
  EXPECT_THAT(winners(tuned("--backend tunable --np 2 -n 1 -b 1M -e 4M -f 4", "TUNABLE_SILENT=1")),
              ElementsAre("tree LL128 null +25%", "ring Simple 4 +10%"));
}

TEST_F(TuneCommand, FlagsNarrowTheSweep) {
  const Outcome outcome = in_folder(command(std::string(kSweep) + " --algo ring --proto simple --channels 2,16"));
  EXPECT_THAT(outcome.err, HasSubstr("set NCCL_MIN_CTAS=16"));
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("A tuner would gain nothing"), Not(HasSubstr("Skipped"))));
  std::vector<std::string> forced;
  for (const results::Run& run : saved()) forced.push_back(run.tune->forced ? variant_name(*run.tune->forced) : "");
  EXPECT_THAT(forced, ElementsAre("", "ring Simple", "ring Simple 2ch"));
  EXPECT_THAT(in_folder(command(std::string(kSweep) + " --algo pat")).out, HasSubstr("No variant was tried"));
}

TEST_F(TuneCommand, TunesEveryCollectiveInSplitGroupsAndThreads) {
  const Json report =
      tuned("--backend tunable --np 2 -t 2 -n 1 -b 8 -e 1M -f 512 --ops all", "NCCL_TESTS_SPLIT='MOD 2'");
  ASSERT_EQ(report["tuning"].size(), 5);
  EXPECT_EQ(report["runs"][0]["groups"], 2);
  EXPECT_EQ(report["tuning"][0]["sizes"][0]["size_bytes"], 8);
  EXPECT_EQ(report["tuning"][1]["sizes"][0]["size_bytes"], 4096) << "8 bytes leave an all-gather no data";
  EXPECT_THAT(rules("reducescatter").at(0), testing::EndsWith(",1,2"));
}

TEST_F(TuneCommand, WrongDataFailsTheJobAndLeavesNoAdvice) {
  const Outcome outcome = in_folder(command(kSweep, "TUNABLE_CORRUPT=tree"));
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.err, HasSubstr("all_reduce as tree LL128 received wrong data at 16 KiB"));
  EXPECT_FALSE(std::filesystem::exists(folder.path("tuner.conf")));
  const Json report = parse_json(in_folder(weft_command({"report", "out.json", "--json"})).out, "report");
  EXPECT_EQ(report["verdict"], "failed");
  EXPECT_THAT(winners(report), Each(HasSubstr("+0%")));
}

TEST_F(TuneCommand, AKilledRankEndsItAndFinishedSizesAreKept) {
  const int port = bench::port_of(bench::listen_on(0, true));
  const std::string flags = "--backend tunable -n 1 -b 1K -e 32M -i 1K --timeout 5s";
  const Outcome outcome = in_folder(
      fmt::format("{} >/dev/null 2>&1 & victim=$!\n{} & first=$!\n"
                  "while [ ! -s out.json ] && kill -0 $first; do sleep 0.02; done\nkill -KILL $victim; wait $first",
                  command(flags, as_rank(1, port)), command(flags, as_rank(0, port))));
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("rank 1 on h1"), HasSubstr("'tuner.conf' is not written")));
  const std::vector<results::Run> runs = saved();
  EXPECT_FALSE(runs.back().complete);
  EXPECT_THAT(runs.back().silent_hosts, ElementsAre("h1"));
  EXPECT_FALSE(runs.back().rows.empty());
  EXPECT_EQ(runs.front().rows.size(), runs.back().rows.size());
  EXPECT_THAT(in_folder(weft_command({"report", "out.json"})).out,
              AllOf(HasSubstr("Verdict: failed"), HasSubstr("Tuning of all_reduce")));
}

TEST_F(TuneCommand, RanksMustAgreeOnFlagsAndOnWhatNcclAllows) {
  for (const auto& [flag, variable, message] :
       {std::tuple(" --algo ring", "", "flags"), std::tuple("", " NCCL_PROTO=simple", "for rank 1 on h1 than for")}) {
    const int port = bench::port_of(bench::listen_on(0, true));
    const std::string flags = "--backend tunable -n 1 -e 1K --timeout 1s";
    const Outcome outcome =
        in_folder(fmt::format("{} &\n{}\nstatus=$?; wait; exit $status",
                              command(flags + flag, as_rank(1, port) + variable), command(flags, as_rank(0, port))));
    EXPECT_NE(outcome.status, 0);
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
}

TEST_F(TuneCommand, BadInputIsRefusedWithItsCause) {
  for (const auto& [flags, cause] : {std::pair("--backend mpi", "none of NCCL's algorithms"),
                                     {"--ops alltoall", "no algorithms to choose among for alltoall"},
                                     {"-d all", "cannot tell data types"},
                                     {"-R 2", "symmetric windows"},
                                     {"-c 0", "leave -c 0 out"},
                                     {"--channels 65", "limit of 64"},
                                     {"--algo rung", "did you mean 'ring'"},
                                     {"--pattern pairs", "unknown flag"},
                                     {"--out ./tuner.conf", "name one file"},
                                     {"--np 1", "at least two"},
                                     {"--np 2 --ops all_gather -b 1 -e 16", "without data"},
                                     {"--np 2 --tuner-config missing/tuner.conf", "missing/tuner.conf"}}) {
    const Outcome outcome = in_folder(command(std::string("--backend tunable ") + flags));
    EXPECT_EQ(outcome.status, 2) << flags;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace weft::test
