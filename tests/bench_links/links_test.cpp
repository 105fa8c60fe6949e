// `weft bench` on rate-limited hosts.

#include "bench/bench_runs.h"
#include "core/io/json.h"
#include "support/testbed.h"

namespace weft {
namespace {

using namespace test;
using testing::AllOf;
using testing::ElementsAre;
using testing::Ge;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Le;

double mbit(BytesPerSecond rate) { return rate.value() * 8e-6; }

/// A rank on each host, without MPI; rank N's process is $pN.
std::string start_on_hosts(const Testbed& bed, int hosts, const std::string& flags, const TempDir& folder) {
  std::string script = fmt::format("cd {}\n", shell_word(folder.path()));
  for (int rank = 0; rank < hosts; ++rank) {
    const std::string command =
        fmt::format("env RANK={} WORLD_SIZE={} MASTER_ADDR={} MASTER_PORT=29500 {}", rank, hosts, bed.host(1),
                    test::bench("--backend ofi " + flags + out_flag(folder)));
    script += fmt::format("{0} 2>err{1} & p{1}=$!\n", bed.on_host(rank + 1, command), rank);
  }
  return script;
}

/// "code: host host" for each finding that is more than a note.
std::vector<std::string> findings_of_pairs(const Testbed& bed) {
  const TempDir folder;
  const Outcome outcome = run_shell(start_on_hosts(bed, 8, "--pattern pairs -b 1M -n 3", folder) + "wait $p0");
  EXPECT_EQ(outcome.status, 0) << folder.read("err0");
  std::vector<std::string> findings;
  const Json report = parse_json(run_weft({"report", "--json", folder.path("out.json")}).out, "the report");
  for (const Json& finding : report["findings"]) {
    if (finding["severity"] == "info") continue;
    findings.push_back(finding["code"].get<std::string>() + ": " +
                       join(finding["nodes"].get<std::vector<std::string>>(), " "));
  }
  return findings;
}

TEST(TimedLinks, TheRingMeasuresALinksGoodputAndTheNicsAgree) {
  SKIP_WITHOUT_TESTBED();
  const Testbed bed(2, 400);
  for (const std::string backend : {"mpi", "ofi"}) {
    if (!has_backend(backend)) continue;
    const TempDir folder;
    const Outcome outcome = run_shell(bed.under_mpirun(
        "1,2", test::bench("--backend " + backend + " --ops ring -b 4M -e 4M -n 9" + out_flag(folder))));
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    const results::Run run = saved_runs(folder).at(0);
    const results::Timing& timing = run.rows.at(0).out_of_place;
    EXPECT_THAT(mbit(run.rows[0].size / timing.percentiles->p50), AllOf(Ge(0.85 * 400), Le(400))) << backend;
    EXPECT_THAT(mbit(run.hops.at(1).bandwidth), AllOf(Ge(0.85 * 400), Le(400))) << backend;
    EXPECT_THAT(*run.traffic.at(0).send_rate / *timing.busbw, AllOf(Ge(0.9), Le(1.2))) << backend;
  }
}

TEST(TimedLinks, TheRingNamesItsSlowestHop) {
  SKIP_WITHOUT_TESTBED();
  SKIP_WITHOUT_BACKEND("mpi");
  const Testbed bed(4, 400, Testbed::Leaves{2, 100});
  const TempDir folder;
  const Outcome outcome = run_shell(
      bed.under_mpirun("1,2,3,4", test::bench("--backend mpi --ops ring -b 1M -e 1M -n 2" + out_flag(folder))));
  const std::vector<results::Hop> hops = saved_runs(folder).at(0).hops;
  EXPECT_LT(std::max(hops.at(1).bandwidth, hops.at(3).bandwidth), std::min(hops[0].bandwidth, hops[2].bandwidth) / 2);
  EXPECT_THAT(outcome.out, testing::ContainsRegex("The slowest hop is from rank [13] on"));
}

TEST(TimedLinks, PairsNameTheOneSlowHostAndNothingOnAnEvenCluster) {
  SKIP_WITHOUT_TESTBED();
  SKIP_WITHOUT_BACKEND("ofi");
  const Testbed bed(8, 100);
  EXPECT_THAT(findings_of_pairs(bed), IsEmpty());
  bed.set_rate(6, 50);
  EXPECT_THAT(findings_of_pairs(bed), ElementsAre("slow_node: " + bed.host(6)));
}

TEST(TimedLinks, PairsShowAThinUplinkAsGroups) {
  SKIP_WITHOUT_TESTBED();
  SKIP_WITHOUT_BACKEND("ofi");
  EXPECT_THAT(findings_of_pairs(Testbed(8, 100, Testbed::Leaves{4, 100})), ElementsAre("node_groups: "));
}

TEST(TimedLinks, ARingThatCrossesTheUplinksIsSlowerAsPredictedFromOneLeaf) {
  SKIP_WITHOUT_TESTBED();
  SKIP_WITHOUT_BACKEND("mpi");
  const Testbed bed(8, 100, Testbed::Leaves{4, 100});
  const TempDir folder;
  const auto last_time = [](const Outcome& outcome) {
    return parse_json(outcome.out, "the output")["runs"][0]["rows"].back()["time_s"].get<double>();
  };
  const auto measured = [&](const std::string& hosts, const std::string& least) {
    const std::string flags = "--backend mpi --ops sendrecv --json -e 4M -f 16 -n 2 -w 1 -c 0 -b " + least;
    return last_time(run_shell(bed.under_mpirun(hosts, test::bench(flags + out_flag(folder)))));
  };
  measured("1,2", "1K");
  const std::string start = folder.write("start.yaml",
                                         "gpus_per_node: 1\nnodes: 8\nnics_per_node: 1\nnic_rate: 100Mbps\n"
                                         "fabric: {nodes_per_leaf: 4, oversubscription: 4}");
  const std::string fitted = folder.path("fitted.yaml");
  ASSERT_EQ(run_weft({"calibrate", folder.path("out.json"), "--cluster", start, "--out", fitted}).status, 0);
  const auto predicted = [&](const std::string& placement) {
    return last_time(
        run_weft({"predict", "--json", "--cluster", fitted, "--op", "sendrecv", "-e", "4M", "--placement", placement}));
  };
  EXPECT_THAT(mbit(mebibytes(4) / Seconds(predicted("0-7"))), AllOf(Ge(85), Le(100)));
  EXPECT_NEAR(predicted("0,4,1,5,2,6,3,7") / predicted("0-7"), 4, 0.4);
  EXPECT_GT(measured("1,5,2,6,3,7,4,8", "4M"), 2 * measured("1,2,3,4,5,6,7,8", "4M"));
}

TEST(Links, AHostThatLosesItsLinkIsNamed) {
  SKIP_WITHOUT_TESTBED();
  SKIP_WITHOUT_BACKEND("ofi");
  for (const int victim : {3, 1}) {
    const Testbed bed(3, 400);
    const TempDir folder;
    const Outcome outcome = run_shell(
        fmt::format("{}while [ ! -s out.json ] && kill -0 $p0; do sleep 0.05; done\n{}\nstart=$(date +%s)\n"
                    "for p in $p0 $p1 $p2; do wait $p; echo status $?; done; [ $(($(date +%s) - start)) -le 12 ]",
                    start_on_hosts(bed, 3, "--ops sendrecv -b 1M -e 64M -i 1K -n 2 --timeout 2s", folder),
                    bed.on_host(victim, "ip link set eth0 down")));
    EXPECT_EQ(outcome.status, 0) << "it took too long";
    EXPECT_THAT(outcome.out, testing::EndsWith("status 3\nstatus 3\nstatus 3\n"));
    EXPECT_THAT(folder.read("err1"), HasSubstr(bed.host(victim)));
    EXPECT_THAT(saved_runs(folder).back().silent_hosts, ElementsAre(bed.host(victim)));
  }
}

TEST(Links, ARankThatFreezesUnderMpiIsNamed) {
  SKIP_WITHOUT_TESTBED();
  SKIP_WITHOUT_BACKEND("mpi");
  const Testbed bed(2, 400);
  const TempDir folder;
  const Outcome outcome = run_shell(fmt::format(
      "{0} & while [ ! -s {1} ] && kill -0 $!; do sleep 0.05; done\n"
      "kill -STOP $(grep -o '\"pid\":[0-9]*' {1} | tail -1 | cut -d: -f2); wait $!",
      bed.under_mpirun("1,2", test::bench("--backend mpi -b 1M -e 64M -i 1K -n 2 --timeout 2s" + out_flag(folder))),
      folder.path("out.json")));
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(saved_runs(folder).back().silent_hosts, ElementsAre(bed.host(2)));
}

}  // namespace
}  // namespace weft
