// What ends a job, and who is blamed for it.

#include <sys/socket.h>

#include <filesystem>
#include <random>
#include <thread>

#include "bench/wire/protocol.h"
#include "bench/wire/sockets.h"
#include "loopback_job.h"

namespace weft {
namespace {

using namespace bench;
using namespace test;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

TEST_F(LoopbackJob, ARankThatDiesIsNamed) {
  EXPECT_THAT(run(3, kEndlessSweep, "kill -KILL $p2", 2), ElementsAre(3, 3));
  EXPECT_THAT(folder.read("err0"), HasSubstr("rank 2 on h2 died"));
  expect_kept_and_blamed({"h2"});
}

TEST_F(LoopbackJob, ARankThatFreezesIsNamed) {
  EXPECT_THAT(run(3, kEndlessSweep, "kill -STOP $p1", 1), ElementsAre(3, 3));
  EXPECT_THAT(folder.read("err0"), HasSubstr("rank 1 on h1 went silent"));
  expect_kept_and_blamed({"h1"});
}

TEST_F(LoopbackJob, RankZeroMayDieOrFreezeToo) {
  for (const char* fault : {"kill -KILL $p0", "kill -STOP $p0"}) {
    std::filesystem::remove(folder.path("out.json"));
    port = port_of(listen_on(0, true));
    EXPECT_THAT(run(3, kEndlessSweep, fault, 0), ElementsAre(3, 3));
    EXPECT_THAT(folder.read("err1"), HasSubstr("rank 0 on h0"));
    expect_kept_and_blamed({"h0"});
  }
}

TEST_F(LoopbackJob, RankZeroThatWakesAfterTheOthersHaveLeftBlamesOnlyItself) {
  for (const std::string_view flags :
       {kEndlessSweep, std::string_view("--backend relay --pattern pairs -b 4K -n 2000 --timeout 2s")}) {
    std::filesystem::remove(folder.path("out.json"));
    port = port_of(listen_on(0, true));
    const char* freeze =
        "kill -STOP $p0; while kill -0 $p1 || kill -0 $p2 || kill -0 $p3; do sleep 0.05; done; kill -CONT $p0";
    EXPECT_THAT(run(4, flags, freeze, -1), ElementsAre(3, 3, 3, 3));
    EXPECT_THAT(folder.read("err0"), HasSubstr("rank 0 on h0 froze"));
    EXPECT_EQ(bad_nodes(), "h0\n");
  }
}

TEST_F(LoopbackJob, ASignalToAnyRankStopsAllAndBlamesNoHost) {
  for (const auto& [fault, message] : std::map<std::string, std::string>{
           {"kill -TERM $p1", "rank 1 on h1: stopped by SIGTERM"}, {"kill -INT $p0 $p1 $p2", "stopped by SIGINT"}}) {
    std::filesystem::remove(folder.path("out.json"));
    EXPECT_THAT(run(3, kEndlessSweep, fault, -1), ElementsAre(3, 3, 3));
    EXPECT_THAT(saved_runs(folder).back().failure, HasSubstr(message));
    expect_kept_and_blamed({});
  }
}

TEST_F(LoopbackJob, AnOperationThatHangsTimesOut) {
  EXPECT_THAT(run(3, kEndlessSweep, "", -1, 3, "RELAY_HOST=h2 RELAY_FAULT=hang"), ElementsAre(3, 3, 3));
  EXPECT_THAT(folder.read("err0"), HasSubstr("all_reduce of 5 KiB did not end within the time-out"));
  EXPECT_THAT(folder.read("err0"), HasSubstr("rank 2 on h2"));
  EXPECT_EQ(saved_runs(folder).back().rows.size(), 4);
}

TEST_F(LoopbackJob, ARankThatNeverArrivesIsNamedBySlurmsList) {
  const std::string slurm = "SLURM_PROCID=0 SLURM_STEP_ID=0 SLURM_STEP_NODELIST=h[0-2]";
  EXPECT_THAT(run(3, kEndlessSweep, "", -1, 2, slurm), ElementsAre(3, 3));
  EXPECT_THAT(folder.read("err0"), HasSubstr("rank 2 on h2 never arrived"));
  EXPECT_THAT(saved_runs(folder).back().silent_hosts, ElementsAre("h2"));
  const Outcome alone = run_shell(rank(1, 2, "--backend relay --timeout 0.2s"));
  EXPECT_EQ(alone.status, 3);
  EXPECT_THAT(alone.err, HasSubstr("rank 0 on 127.0.0.1 never answered"));
}

TEST_F(LoopbackJob, ADeadNodeCostsOnlyItsOwnPairs) {
  for (const char* fault : {"kill -KILL $p4", "kill -STOP $p4"}) {
    std::filesystem::remove(folder.path("out.json"));
    EXPECT_THAT(run(6, "--backend relay --pattern pairs -b 4K -n 200 --timeout 2s", fault, 4), Each(3));
    EXPECT_THAT(folder.read("err0"), HasSubstr("h4"));
    int healthy = 0, failed = 0;
    for (const results::Run& pair : saved_runs(folder)) {
      healthy += pair.complete && !pair.alone && std::ranges::count(pair.hosts, "h4") == 0;
      failed += !pair.complete;
      if (!pair.complete) {
        EXPECT_THAT(pair.silent_hosts, ElementsAre("h4"));
      }
    }
    EXPECT_EQ(healthy, 10);
    EXPECT_GT(failed, 0);
  }
}

TEST_F(LoopbackJob, PairsGiveUpOnANodeThatAnswersButCannotSend) {
  EXPECT_THAT(
      run(6, "--backend relay --pattern pairs -b 16K -n 1 --timeout 1s", "", -1, 6, "RELAY_HOST=h3 RELAY_FAULT=hang"),
      Each(3));
  EXPECT_THAT(folder.read("err0"), HasSubstr("h3 failed with 3 partners in a row"));
  EXPECT_EQ(std::ranges::count(saved_runs(folder), false, &results::Run::complete), 5);
}

TEST_F(LoopbackJob, AHostThatFailsByItselfIsNamed) {
  const auto blamed = [&](const std::string& flags, const std::string& variables, const char* fault = "") {
    std::filesystem::remove(folder.path("out.json"));
    EXPECT_THAT(run(4, "--backend relay --timeout 8s -b 4K " + flags, fault, -1, 4, variables), Each(3)) << variables;
    return bad_nodes();
  };
  for (const std::string pattern : {"all", "nodes", "pairs", "rails"}) {
    for (const std::string host : {"h0", "h2"}) {
      EXPECT_EQ(blamed("--pattern " + pattern, "RELAY_FAULT=refuse RELAY_HOST=" + host), host + "\n") << pattern;
    }
  }
  EXPECT_EQ(blamed("--pattern nodes", "RELAY_HOST=h1 RELAY_FAULT=fail"), "h1\n");
  EXPECT_EQ(blamed("--pattern rails --ops sendrecv", "RELAY_NICS=1 RELAY_HOST=h1 RELAY_FAULT=lack"), "h1\n");
  EXPECT_EQ(std::ranges::count(saved_runs(folder), true, &results::Run::complete), 3);
  EXPECT_EQ(blamed("--pattern pairs -n 20000", "", "kill -TERM $p3"), "h3\n");
}

TEST_F(LoopbackJob, ADeadRailIsNamedAndTheOthersAreMeasured) {
  EXPECT_THAT(run(3, "--backend relay --pattern rails --ops sendrecv -b 4K", "", -1, 3,
                  "RELAY_NICS=1 RELAY_HOST=h1 RELAY_FAULT=lose-rail-0"),
              Each(3));
  EXPECT_THAT(folder.read("err0"), HasSubstr("rail 0: the relay is stuck"));
  const std::vector<results::Run> runs = saved_runs(folder);
  EXPECT_FALSE(runs.at(0).complete);
  EXPECT_TRUE(runs.at(1).complete && runs.at(1).rail == 1);
}

TEST_F(LoopbackJob, PairsThatLoseRankZeroStillOpen) {
  EXPECT_THAT(run(6, "--backend relay --pattern pairs -b 4K -n 200 --timeout 2s", "kill -KILL $p0", 0), Each(3));
  EXPECT_TRUE(saved_runs(folder).front().complete);
  EXPECT_THAT(saved_runs(folder).back().silent_hosts, ElementsAre("h0"));
}

TEST_F(LoopbackJob, TheRendezvousOutlastsStraysAndRefusesOtherJobs) {
  const std::string flags = "--backend relay -e 2K --timeout 60s";
  Outcome first;
  std::thread rank_zero([&] { first = run_shell(rank(0, 2, flags, "WEFT_JOB_ID=ours")); });
  const Outcome other_job = run_shell(rank(1, 2, flags, "WEFT_JOB_ID=theirs"));
  const Outcome other_flags = run_shell(rank(1, 2, flags + " -n 7", "WEFT_JOB_ID=ours"));
  std::mt19937 random(3);
  std::vector<Descriptor> strays;
  for (int i = 0; i < 200; ++i) {
    std::string problem, junk = i % 3 == 0 ? "GET / HTTP/1.1\r\n\r\n" : std::string{char(i), 0, 0, 0, 0};
    for (int size = i % 2 * 300; size > 0; --size) junk += static_cast<char>(random());
    strays.push_back(connect_to("127.0.0.1", port, Seconds(5), problem));
    send(strays.back().get(), junk.data(), i % 5 == 0 ? 0 : junk.size(), MSG_NOSIGNAL);
  }
  const Outcome second = run_shell(rank(1, 2, flags, "WEFT_JOB_ID=ours"));
  rank_zero.join();
  EXPECT_EQ(other_job.status, 2);
  EXPECT_THAT(other_job.err, HasSubstr("belongs to another job"));
  EXPECT_THAT(other_flags.err, HasSubstr("other flags"));
  EXPECT_EQ(first.status, 0) << first.err;
  EXPECT_EQ(second.status, 0) << second.err;
}

TEST_F(LoopbackJob, NodesRailsAndQuickPairsCoverTheirGroups) {
  EXPECT_THAT(run(3, "--backend relay -g 2 --pattern nodes -b 4K", "", -1), Each(0));
  EXPECT_THAT(saved_runs(folder).at(2).hosts, ElementsAre("h2"));
  EXPECT_THAT(run(3, "--backend relay -g 2 --pattern rails --ops sendrecv --ops all_reduce -b 4K", "", -1), Each(0));
  std::vector<std::string> rails;
  for (const results::Run& rail : saved_runs(folder)) {
    rails.push_back(fmt::format("{} {} {}", rail.rail.value(), rail.alone, rail.rank_info.at(2).rank));
  }
  EXPECT_THAT(rails, ElementsAre("0 true 4", "1 true 5", "0 false 4", "1 false 5"));
  EXPECT_THAT(run(8, "--backend relay --pattern pairs --quick -b 4K", "", -1), Each(0));
  EXPECT_EQ(std::ranges::count(saved_runs(folder), false, &results::Run::alone), 16);
}

TEST(LocalJob, AFailureIsSavedWhileNobodyReadsTheOutput) {
  const TempDir folder;
  // The reader never reads, so the table fills the pipe; the file then stops growing.
  run_shell(fmt::format(
      "cd {}; mkfifo table; exec 3<>table; head -c 60K /dev/zero >table; {} >table & "
      "until [ -s out.json ] && size=$(stat -c %s out.json) && sleep 0.5 && [ $size = $(stat -c %s out.json) ]; do "
      "kill -0 $! || exit; sleep 0.05; done; kill -TERM $!; until grep -q SIGTERM out.json || ! kill -0 $!; do sleep "
      "0.05; done; cat <&3 >/dev/null & reader=$!; wait %1; kill $reader",
      shell_word(folder.path()), test::bench(fmt::format("{} --timeout 60s --out out.json", kEndlessSweep))));
  EXPECT_THAT(saved_runs(folder).back().failure, HasSubstr("stopped by SIGTERM"));
}

TEST(LocalJob, ASignalToTheLauncherKeepsTheFinishedSizes) {
  for (const std::string backend : {"relay", "mpi"}) {
    if (!has_backend(backend)) continue;
    const TempDir folder;
    const Outcome outcome = run_shell(fmt::format(
        "{} & while [ ! -s {} ] && kill -0 $!; do sleep 0.02; done; kill -TERM $!; wait $!",
        test::bench(fmt::format("{} --np 2 --backend {} --timeout 60s{}", kEndlessSweep, backend, out_flag(folder))),
        folder.path("out.json")));
    EXPECT_EQ(outcome.status, 3);
    const results::Run run = saved_runs(folder).back();
    EXPECT_FALSE(run.complete);
    EXPECT_FALSE(run.rows.empty());
    EXPECT_THAT(run.failure, HasSubstr("stopped by SIGTERM"));
    EXPECT_THAT(run.silent_hosts, testing::IsEmpty());
  }
}

}  // namespace
}  // namespace weft
