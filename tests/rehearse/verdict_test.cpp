// The link survey on made-up fabrics, and the findings on made-up rehearsals.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <map>
#include <random>
#include <set>

#include "calibrate/rehearsed_runs.h"
#include "diagnose/comparison.h"
#include "diagnose/rehearsal/step_time.h"
#include "diagnose/report.h"
#include "rehearse/link_survey.h"
#include "rehearse/placement.h"
#include "results/nccl_facts.h"
#include "results/result_file.h"
#include "step/jobs.h"
#include "support/paths.h"

namespace weft::rehearse {
namespace {

using namespace results;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr BytesPerSecond kNicRate = gigabytes_per_second(50);

std::string host_name(int host) { return fmt::format("gpu{:02}", host); }

/// Hosts on leaves of four. Each direction of a NIC has a rate of its own, and noise only slows a probe.
struct MadeUpFabric {
  int hosts = 8, rails = 1;
  double uplink = 1;  ///< The share of a NIC's rate that a hop between leaves gets.
  bool knows_uplink = true;
  std::map<std::pair<int, bool>, double> slow;  ///< By rank, and whether it sends.
  double noise = 0;
  unsigned seed = 1;

  [[nodiscard]] double path(ProbeHop hop) const { return hop.from / rails / 4 == hop.to / rails / 4 ? 1 : uplink; }

  [[nodiscard]] std::vector<LinkProbe> survey() const {
    std::mt19937 random(seed);
    SurveyFabric fabric{std::vector<std::vector<int>>(hosts)};
    for (int rank = 0; rank < hosts * rails; ++rank) fabric.islands[rank / rails].push_back(rank);
    const auto end = [&](int rank, bool sends) { return slow.contains({rank, sends}) ? slow.at({rank, sends}) : 1; };
    fabric.measure = [&](const std::vector<ProbeHop>& hops, Bytes bytes) {
      std::vector<Seconds> times;
      std::set<int> busy;
      for (const ProbeHop hop : hops) {
        EXPECT_TRUE(busy.insert(hop.from).second && busy.insert(hop.to).second);
        const double share = std::min({path(hop), end(hop.from, true), end(hop.to, false)});
        times.push_back(microseconds(50) +
                        bytes / (kNicRate * share) * (1 + noise * static_cast<double>(random() % 100) / 100));
      }
      return times;
    };
    fabric.expect = [&](ProbeHop hop, Bytes) { return kNicRate * (knows_uplink ? path(hop) : 1); };
    return survey_links(fabric);
  }
};

/// A step of 1 s, as predicted, in which each host has a tp group and each rail a dp group.
struct MadeUpRun {
  explicit MadeUpRun(const MadeUpFabric& fabric = {.rails = 2}) {
    const int ranks = fabric.hosts * fabric.rails;
    run.ranks = ranks;
    run.nodes = fabric.hosts;
    for (int rank = 0; rank < ranks; ++rank) run.rank_info.push_back({rank, host_name(rank / fabric.rails), "H100"});
    for (int host = 0; host < fabric.hosts; ++host) run.hosts.push_back(host_name(host));
    rehearsal.links = fabric.survey();
    rehearsal.compute.assign(ranks, {0, Seconds(0.6), Seconds(0.6)});
    RehearsedTraffic tp{"tp all-gather", Op::AllGather, 0, 100, gibibytes(25), mebibytes(256), Seconds(0.1)};
    RehearsedTraffic dp{"dp all-reduce", Op::AllReduce, 0, 10, gibibytes(10), gibibytes(1), Seconds(0.3)};
    tp.groups.assign(fabric.hosts, {{}, tp.predicted, SoloTransfer{milliseconds(1), milliseconds(1)}});
    dp.groups.assign(fabric.rails, {{}, dp.predicted, SoloTransfer{milliseconds(30), milliseconds(30), true}});
    for (int rank = 0; rank < ranks; ++rank) {
      tp.groups[rank / fabric.rails].ranks.push_back(rank);
      dp.groups[rank % fabric.rails].ranks.push_back(rank);
    }
    rehearsal.traffic = {tp, dp};
  }

  void set_steps(std::initializer_list<double> times) {
    rehearsal.steps[0].times.clear();
    for (const double time : times) rehearsal.steps[0].times.emplace_back(time);
  }

  /// Makes a group twice as slow in the step, and `alone` times as slow by itself.
  void slow_down(std::size_t kind, std::size_t group, double alone) {
    rehearsal.traffic[kind].groups[group].measured *= 2;
    rehearsal.traffic[kind].groups[group].solo->measured *= alone;
    set_steps({1.3, 1.31, 1.32});
  }

  /// As it is read from a file.
  [[nodiscard]] std::vector<Run> saved() const {
    Run copy = run;
    copy.rehearsal = std::make_shared<Rehearsal>(rehearsal);
    return parse_result_file(result_file_text({&copy, 1}), "step.json");
  }

  /// The verdict, then "code host host" for each finding.
  [[nodiscard]] std::vector<std::string> judged() const {
    const std::vector<Run> runs = saved();
    const diagnose::Report report = diagnose::diagnose(runs);
    std::vector<std::string> lines{std::string(kVerdictNames.name(report.verdict))};
    for (const Finding& finding : report.findings)
      lines.push_back(fmt::format("{} {}", finding.code->name, join(finding.nodes, " ")));
    return lines;
  }

  Run run{.tool = "weft", .backend = "nccl", .test = kRehearsalTest};
  Rehearsal rehearsal{"a job (mine)",
                      "--dp 8",
                      "mine",
                      true,
                      kNicRate,
                      "",
                      8,
                      Seconds(1),
                      {{8, Seconds(1), {Seconds(1), Seconds(1.01)}}}};
};

TEST(LinkSurvey, NamesOnlyTheSlowHostsOfAnyFabric) {
  std::mt19937 random(15);
  for (unsigned seed = 0; seed < 150; ++seed) {
    MadeUpFabric fabric{.hosts = static_cast<int>(3 + random() % 30),
                        .rails = 1 << random() % 3,
                        .uplink = seed % 3 == 0 ? 0.5 : 1,
                        .noise = 0.15,
                        .seed = seed};
    std::set<std::string> slow;
    for (unsigned count = seed % 2 + (fabric.hosts > 12 ? random() % 2 : 0); count > 0; --count) {
      // A host that is alone on its leaf has only slow paths, beside which it is not slow enough to tell.
      const int rank =
          static_cast<int>(random() % (std::max(3, fabric.hosts / 4 * 4) * static_cast<std::size_t>(fabric.rails)));
      const auto direction = random() % 3;
      if (direction != 0) fabric.slow[{rank, true}] = 0.25;
      if (direction != 1) fabric.slow[{rank, false}] = 0.25;
      slow.insert(host_name(rank / fabric.rails));
    }
    const std::vector<results::Run> runs = MadeUpRun(fabric).saved();
    const diagnose::Report report = diagnose::diagnose(runs);
    EXPECT_THAT(hosts_to_exclude(report), testing::ElementsAreArray(slow)) << "seed " << seed;
    EXPECT_EQ(report.findings.size(), slow.size()) << "seed " << seed;
    EXPECT_EQ(report.verdict, slow.empty() ? Verdict::Healthy : Verdict::Degraded) << "seed " << seed;
  }
}

TEST(LinkSurvey, AnUplinkThatTheClusterFileLacksIsASlowPathAndNoHostsFault) {
  const MadeUpRun made({.uplink = 0.25, .knows_uplink = false});
  EXPECT_THAT(made.judged(),
              testing::UnorderedElementsAre("degraded", "slow_link gpu03 gpu04", "slow_link gpu00 gpu07"));
}

MadeUpFabric with_slow_hosts(int hosts, std::initializer_list<int> slow) {
  MadeUpFabric fabric{.hosts = hosts, .noise = 0.1};
  for (const int host : slow) fabric.slow[{host, true}] = fabric.slow[{host, false}] = 0.25;
  return fabric;
}

TEST(LinkSurvey, FindsSlowHostsThatAlternate) {
  EXPECT_THAT(MadeUpRun(with_slow_hosts(4, {0, 2})).judged(),
              ElementsAre("degraded", "slow_node gpu00", "slow_node gpu02"));
  EXPECT_THAT(MadeUpRun(with_slow_hosts(8, {1, 3, 5, 7})).judged(),
              ElementsAre("degraded", "slow_node gpu01", "slow_node gpu03", "slow_node gpu05", "slow_node gpu07"));
}

TEST(LinkSurvey, LinksThatAreAllSlowAreNeitherHealthyNorCongested) {
  for (const MadeUpFabric& fabric : {with_slow_hosts(4, {0, 1, 2, 3}), with_slow_hosts(2, {1})}) {
    MadeUpRun made(fabric);
    EXPECT_THAT(made.judged(), ElementsAre("degraded", "below_expected "));
    made.slow_down(1, 0, 1);
    EXPECT_THAT(made.judged(), ElementsAre("degraded", "below_expected "));
  }
}

TEST(LinkSurvey, ADefaultRateIsNoEvidenceAgainstLinksAtHalfOfIt) {
  MadeUpRun made;
  for (LinkProbe& probe : made.rehearsal.links)
    probe = {probe.from, probe.to, probe.rate / 2, probe.expected, true, true};
  EXPECT_THAT(made.judged(), ElementsAre("degraded", "below_expected "));
  for (LinkProbe& probe : made.rehearsal.links) probe.rests_on_default = true;
  EXPECT_THAT(made.judged(), ElementsAre("healthy"));
}

TEST(LinkSurvey, AHostThatMayBeAloneBehindAnUplinkIsNotExcluded) {
  MadeUpRun made({.hosts = 5, .uplink = 0.5, .knows_uplink = false});
  made.rehearsal.lone_host_rate = kNicRate * 0.5;
  EXPECT_THAT(made.judged(), ElementsAre("degraded", "slow_link gpu04"));
  made.rehearsal.lone_host_rate = kNicRate * 0.25;
  EXPECT_THAT(made.judged(), ElementsAre("degraded", "slow_node gpu04"));
}

TEST(LinkSurvey, OfTwoHostsNeitherIsBlamed) {
  const MadeUpRun made({.hosts = 2, .rails = 4, .slow = {{{1, true}, 0.25}, {{1, false}, 0.25}}});
  EXPECT_THAT(made.judged(), ElementsAre("degraded", "slow_link gpu00 gpu01"));
  const std::vector<results::Run> runs = made.saved();
  EXPECT_THAT(hosts_to_exclude(diagnose::diagnose(runs)), IsEmpty());
}

TEST(RehearsalVerdict, TellsCongestionFromASlowLinkAndFromASlowGpu) {
  EXPECT_THAT(MadeUpRun().judged(), ElementsAre("healthy"));
  const auto with = [](const auto& change) {
    MadeUpRun made;
    change(made);
    return made.judged();
  };
  EXPECT_THAT(with([](MadeUpRun& made) { made.slow_down(1, 0, 1); }), ElementsAre("degraded", "congestion "));
  EXPECT_THAT(with([](MadeUpRun& made) { made.slow_down(0, 5, 2); }), ElementsAre("degraded", "slow_node gpu05"));
  EXPECT_THAT(with([](MadeUpRun& made) { made.slow_down(1, 0, 2); }),
              ElementsAre("degraded", testing::StartsWith("slow_group gpu00 gpu01")));
  const auto all_slow = [](MadeUpRun& made) {
    for (const std::size_t group : {0, 1}) made.slow_down(1, group, 2);
  };
  EXPECT_THAT(with(all_slow), ElementsAre("degraded", "below_expected "));
  const auto late_rank = [](MadeUpRun& made) {
    made.rehearsal.compute[6].measured = Seconds(0.9);
    made.set_steps({1.3});
  };
  EXPECT_THAT(with(late_rank), ElementsAre("degraded", "straggler gpu03"));
  const auto late_stage = [&](MadeUpRun& made) {
    late_rank(made);
    for (int stage = 0; RehearsedCompute & compute : made.rehearsal.compute) compute.stage = stage++;
  };
  EXPECT_THAT(with(late_stage), ElementsAre("degraded", "straggler gpu03"));
  const auto crowded_gemms = [&](MadeUpRun& made) {
    made.rehearsal.compute[6].measured = Seconds(0.8);
    made.slow_down(1, 0, 1);
  };
  EXPECT_THAT(with(crowded_gemms), ElementsAre("degraded", "congestion "));
  const auto slow_gpu = [&](MadeUpRun& made) {
    late_rank(made);
    for (RankInfo& rank : made.run.rank_info) rank.gemm_rate = teraflops(rank.rank == 6 ? 440 : 660);
  };
  EXPECT_THAT(with(slow_gpu), ElementsAre("degraded", "throttled_gpu gpu03"));
}

TEST(RehearsalVerdict, ASlowHostExplainsItsGroupsAndTheirStep) {
  MadeUpRun made({.rails = 2, .slow = {{{6, true}, 0.25}, {{6, false}, 0.25}}});
  made.slow_down(1, 0, 2);
  EXPECT_THAT(made.judged(), ElementsAre("degraded", "slow_node gpu03"));
  const std::vector<results::Run> runs = made.saved();
  EXPECT_THAT(diagnose::diagnose(runs).findings[0].evidence,
              testing::Contains(HasSubstr("dp all-reduce of ranks 0, 2, 4, 6,")));
}

TEST(RehearsalVerdict, IsHealthyOnlyWithEvidence) {
  const auto verdict_with = [](const auto& change) {
    MadeUpRun made;
    change(made);
    return join(made.judged(), ", ");
  };
  EXPECT_EQ(verdict_with([](MadeUpRun& made) { made.set_steps({}); }), "unknown");
  EXPECT_EQ(verdict_with([](MadeUpRun& made) { made.set_steps({1, 1.4, 1.5}); }), "unknown");
  EXPECT_EQ(verdict_with([](MadeUpRun& made) { made.set_steps({1, 1, 3}); }), "unknown");
  EXPECT_EQ(verdict_with([](MadeUpRun& made) { made.set_steps({1.3, 1, 1}); }), "healthy");
  EXPECT_EQ(verdict_with([](MadeUpRun& made) { made.rehearsal.traffic[1].groups[0].solo->measured *= 4; }), "unknown");
  EXPECT_EQ(verdict_with([](MadeUpRun& made) { made.set_steps({0.4}); }), "unknown");
  EXPECT_EQ(verdict_with([](MadeUpRun& made) { made.rehearsal.mismatch = "its ranks share a GPU"; }), "unknown");
  EXPECT_EQ(verdict_with([](MadeUpRun& made) { made.run.complete = false; }), "failed, incomplete_run ");
  EXPECT_EQ(verdict_with([](MadeUpRun& made) { made.rehearsal.wrong = {{"dp all-reduce", 3, 1}}; }),
            "failed, wrong_results ");
}

TEST(RehearsalVerdict, SocketsAreAFaultUnlessTheRanksShareAGpu) {
  MadeUpRun made;
  NcclFacts facts;
  facts.hosts["gpu00"].signs[NcclSign::SocketNetwork] = "INFO Using network Socket";
  made.run.nccl = std::make_shared<NcclFacts>(facts);
  EXPECT_THAT(made.judged(), ElementsAre("degraded", "socket_fallback gpu00"));
  made.run.settings["shared_gpu"] = "true";
  made.rehearsal.mismatch = "its ranks share a GPU";
  EXPECT_THAT(made.judged(), ElementsAre("unknown"));
}

TEST(RehearsalVerdict, LongerStepsNeverImproveIt) {
  std::mt19937 random(18);
  const std::map<std::string, int> badness{{"healthy", 0}, {"unknown", 1}, {"degraded", 2}};
  for (int i = 0; i < 30; ++i) {
    MadeUpRun made({.hosts = 3});
    made.set_steps({1, 1, 1});
    for (int last = 0, step = 0; step < 6; ++step) {
      made.rehearsal.steps[0].times[random() % 3] *= 1 + static_cast<double>(random() % 20) / 100;
      const int now = badness.at(made.judged()[0]);
      EXPECT_GE(now, std::exchange(last, now));
    }
  }
}

TEST(RehearsalPlacement, ThePredictionIsForTheNamedHostsThatTheJobRunsOn) {
  const test::TempDir folder;
  Notes notes;
  parallel::Job job = test::make_job("llama-3.1-8b", 2, 2);
  job.cluster = cluster::load_cluster(
      folder.write("cluster.yaml",
                   "gpu: h100-sxm\ngpus_per_node: 1\nnics_per_node: 1\nnic_rate: 400Gbps\nnodes: 4\nhosts: gpu[1-4]\n"
                   "fabric: {kind: fat-tree, nodes_per_leaf: 2, oversubscription: 8}\n"),
      notes);
  job.cluster = with_nodes(job.cluster, 2, notes);
  const auto roster = [](const std::vector<std::string>& hosts) { return bench::Roster::of(hosts, hosts); };
  const auto slowdown = [&](const std::vector<std::string>& hosts) {
    const auto time = [](const parallel::Job& each) {
      return network::Network(each.cluster).send(0, 1, gibibytes(1)).uncontended_time();
    };
    return time(placed_job(job, roster(hosts))) / time(job);
  };
  EXPECT_NEAR(slowdown({"gpu3.example", "GPU4"}), 1, 0.01);
  EXPECT_GT(slowdown({"gpu2", "gpu4"}), 1.5);
  EXPECT_FALSE(lone_host_rate(job.cluster, roster({"gpu2", "gpu4"})));
  EXPECT_FALSE(lone_host_rate(job.cluster, roster({"a", "b", "c", "d"})));
  EXPECT_NEAR(*lone_host_rate(job.cluster, roster({"a", "b", "c"})) / gigabits_per_second(100), 1, 0.15);
  const auto mismatch = [&](const std::vector<std::string>& hosts) {
    return cluster_mismatch(job, roster(hosts), {.on_gpus = true});
  };
  EXPECT_EQ(mismatch({"gpu2", "gpu4"}), "");
  EXPECT_THAT(mismatch({"gpu4", "gpu2"}), HasSubstr("not in the order of the cluster file"));
  EXPECT_THAT(mismatch({"gpu1", "cpu1"}), HasSubstr("does not name all of its hosts"));
  EXPECT_THAT(mismatch({"gpu1", "gpu1"}), HasSubstr("2 ranks are on 1 host"));
}

TEST(ShortenedSteps, ASlowPartCountsAsOftenAsItRuns) {
  // A step has 2 s of fixed work, and 0.1 s for each of its 100 micro-batches.
  const auto whole = [](double fixed, double each) {
    const Rehearsal rehearsal{
        .micro_batches = 100,
        .predicted = Seconds(12),
        .steps = {{4, Seconds(2.4), {Seconds(fixed + 4 * each)}}, {8, Seconds(2.8), {Seconds(fixed + 8 * each)}}}};
    return diagnose::measured_step(rehearsal)->time.value();
  };
  EXPECT_NEAR(whole(2, 0.1), 12, 1e-9);
  EXPECT_NEAR(whole(6, 0.1), 16, 1e-9);
  EXPECT_NEAR(whole(2, 0.2), 22, 1e-9);
}

TEST(SavedRehearsals, CompareFindsASlowerStepAndNotNoise) {
  const std::vector<results::Run> base = MadeUpRun().saved();
  const auto regresses = [&](std::initializer_list<double> times) {
    MadeUpRun made;
    made.set_steps(times);
    made.rehearsal.cluster = "calibrated";
    made.rehearsal.job = "a job (calibrated)";
    const std::vector<results::Run> next = made.saved();
    return diagnose::compare_runs(base, next, 0.05).has_regression();
  };
  EXPECT_TRUE(regresses({1.1, 1.11}));
  EXPECT_FALSE(regresses({1.03, 1.04}));
  EXPECT_FALSE(regresses({1, 1.1, 1.3}));
  MadeUpRun other;
  other.rehearsal.layout = "--tp 8";
  const std::vector<results::Run> next = other.saved();
  EXPECT_THROW(diagnose::compare_runs(base, next, 0.05), InputError);
}

TEST(SavedRehearsals, CalibrateTakesTheTransfersThatRanAloneUnlessAHostIsSlow) {
  Notes notes;
  const std::vector<results::Run> runs = calibrate::with_rehearsed_transfers(MadeUpRun().saved(), nullptr, notes);
  ASSERT_EQ(runs.size(), 2);
  EXPECT_EQ(runs[0].op, Op::AllReduce);
  EXPECT_EQ(runs[0].nodes, 8);
  EXPECT_EQ(runs[0].rows.at(0).out_of_place.time, milliseconds(30));
  const MadeUpRun slow({.rails = 2, .slow = {{{6, true}, 0.25}}});
  EXPECT_THROW(calibrate::with_rehearsed_transfers(slow.saved(), nullptr, notes), InputError);
  EXPECT_THAT(notes.all().at(0).text, HasSubstr("slow_node"));
}

TEST(SavedRehearsals, ADamagedOneIsRefused) {
  const std::vector<std::function<void(Rehearsal&)>> damages{
      [](Rehearsal& r) { r.links[0].to = 16; },      [](Rehearsal& r) { r.traffic[0].groups[0].ranks = {99}; },
      [](Rehearsal& r) { r.compute.pop_back(); },    [](Rehearsal& r) { r.steps.clear(); },
      [](Rehearsal& r) { r.predicted = Seconds(); }, [](Rehearsal& r) { r.traffic[0].groups.clear(); }};
  for (const auto& damage : damages) {
    MadeUpRun made;
    damage(made.rehearsal);
    EXPECT_THROW(static_cast<void>(made.saved()), InputError);
  }
}

}  // namespace
}  // namespace weft::rehearse
