#include <gmock/gmock.h>

#include <algorithm>
#include <iterator>
#include <random>

#include "diagnose/verdicts.h"

namespace weft::test {
namespace {

using namespace cluster;
using namespace diagnose;
using namespace results;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Run pair_run(int a, int b, double rate, bool alone = false) {
  Run run{.backend = "nccl",
          .op = Op::AllToAll,
          .pattern = Pattern::Pairs,
          .alone = alone,
          .ranks = 2,
          .nodes = 2,
          .hosts = {fmt::format("n{}", a), fmt::format("n{}", b)},
          .complete = rate > 0};
  if (rate > 0) run.rows = {{.size = gibibytes(1), .out_of_place = {.time = Seconds(0.1 / rate)}}};
  return run;
}

/// Every pair, each within `width` of what `rate` gives. A negative rate leaves the pair out, and zero fails it.
Runs all_pairs(int hosts, unsigned seed, const std::function<double(int, int)>& rate, double width) {
  std::mt19937 random(seed);
  Runs runs;
  for (int a = 0; a < hosts; ++a) {
    for (int b = a + 1; b < hosts; ++b) {
      const double noise = 1 - width + 2 * width * static_cast<double>(random() % 1000) / 1000;
      if (rate(a, b) >= 0) runs.push_back(pair_run(a, b, rate(a, b) * noise));
    }
  }
  return runs;
}

/// A few hosts have too few pairs to tell wide noise from a fault every time.
Runs all_pairs(int hosts, unsigned seed, const std::function<double(int, int)>& rate) {
  return all_pairs(hosts, seed, rate, hosts < 16 ? 0.04 : 0.1);
}

TEST(Pairs, WideNoiseAmongAFewHostsRarelyBlamesOneAndIsAdmitted) {
  const auto alike = [](int, int) { return 1; };
  int blamed = 0;
  for (unsigned seed = 0; seed < 600; ++seed) {
    const Runs runs = all_pairs(4 + static_cast<int>(seed % 3), seed, alike, 0.1);
    blamed += hosts_to_exclude(diagnose::diagnose(runs)).empty() ? 0 : 1;
  }
  EXPECT_LE(blamed, 15);
  EXPECT_THAT(diagnose::diagnose(all_pairs(6, 1, alike, 0.1)).summary, HasSubstr("could lose"));
  EXPECT_THAT(diagnose::diagnose(all_pairs(6, 1, alike, 0.01)).summary, testing::Not(HasSubstr("could lose")));
}

TEST(Pairs, OrdinarySpreadRaisesNoAlarm) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    const Runs runs = all_pairs(3 + static_cast<int>(seed % 30), seed, [](int, int) { return 1; });
    const Report report = diagnose::diagnose(runs);
    EXPECT_THAT(problems(report), IsEmpty()) << seed;
    EXPECT_EQ(report.verdict, Verdict::Healthy);
  }
}

TEST(Pairs, ASlowNodeIsTheOnlyOneNamed) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    const auto third_at = [](double share) { return [share](int a, int b) { return a == 2 || b == 2 ? share : 1; }; };
    EXPECT_THAT(problems(all_pairs(12 + static_cast<int>(seed % 20), seed, third_at(0.75))),
                ElementsAre("slow_node n2"))
        << seed;
    EXPECT_THAT(problems(all_pairs(3 + static_cast<int>(seed % 8), seed, third_at(0.5))), ElementsAre("slow_node n2"))
        << seed;
  }
  EXPECT_THAT(problems(all_pairs(8, 1, [](int a, int) { return a < 2 ? 0.5 : 1; })),
              ElementsAre("slow_node n0", "slow_node n1"));
}

TEST(Pairs, ASlowLinkBlamesBothEndsAndExcludesNeither) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    const Runs runs =
        all_pairs(4 + static_cast<int>(seed % 20), seed, [](int a, int b) { return a == 1 && b == 3 ? 0.45 : 1; });
    EXPECT_THAT(problems(runs), ElementsAre("slow_link n1 n3")) << seed;
    EXPECT_THAT(hosts_to_exclude(diagnose::diagnose(runs)), IsEmpty());
  }
}

TEST(Pairs, GroupsBlameNoNodeAndHideNone) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    const int groups = 2 + static_cast<int>(seed % 5);
    const auto rate = [&](int a, int b) { return a % groups == b % groups ? 1 : 0.3 + 0.1 * (seed % 4); };
    const Runs runs = all_pairs(4 * groups, seed, rate);
    EXPECT_THAT(problems(runs), ElementsAre("node_groups")) << seed;
    EXPECT_EQ(diagnose::diagnose(runs).pair_sets[0].group_sizes, std::vector<int>(groups, 4)) << seed;
  }
  const auto with_slow_node = [](int a, int b) { return a / 8 != b / 8 ? 0.25 : a == 3 || b == 3 ? 0.6 : 1; };
  EXPECT_THAT(problems(all_pairs(16, 1, with_slow_node)), ElementsAre("slow_node n3", "node_groups"));
}

TEST(Pairs, ThatRecoverAloneWereOnlySlowedByContention) {
  Runs runs = all_pairs(8, 1, [](int a, int b) { return a / 4 == b / 4 ? 1 : 0.4; });
  runs.push_back(pair_run(0, 5, 1, true));
  const Report report = diagnose::diagnose(runs);
  ASSERT_THAT(problems(report), ElementsAre("node_groups"));
  EXPECT_THAT(report.findings[0].evidence, Contains(HasSubstr("uplinks are healthy")));
  Runs disturbed = all_pairs(8, 1, [](int a, int b) { return b == 7 - a ? 0.4 : 1; });
  disturbed.push_back(pair_run(0, 7, 1, true));
  EXPECT_THAT(problems(disturbed), IsEmpty());
}

TEST(Pairs, ThatAreSlowAtRandomBlameNoHost) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    const auto rate = [&](int a, int b) { return std::mt19937(seed * 1000 + a * 30 + b)() % 5 < 2 ? 0.55 : 1; };
    const Runs runs = all_pairs(16, seed, rate);
    EXPECT_THAT(hosts_to_exclude(diagnose::diagnose(runs)), IsEmpty()) << seed;
    EXPECT_THAT(problems(runs), testing::Not(Contains("node_groups"))) << seed;
  }
  const auto every_fourth = [](int a, int b) { return (a + b) % 4 == 0 ? 0.4 : 1; };
  EXPECT_THAT(problems(all_pairs(16, 1, every_fourth)), ElementsAre("uneven_pairs"));
}

Runs at_latency_size(Runs runs, bool on_gpus) {
  for (results::Run& run : runs) {
    run.on_gpus = on_gpus;
    run.rows[0].size = kibibytes(4);
    run.rows[0].out_of_place.time = run.rows[0].out_of_place.time * 1e-4;
  }
  return runs;
}

TEST(Pairs, AtLatencySizesExcludeAHostOnlyOnEnoughTimings) {
  const auto survey = [](int hosts, bool on_gpus) {
    return at_latency_size(all_pairs(hosts, 1, [](int a, int) { return a == 0 ? 0.4 : 1; }), on_gpus);
  };
  for (const auto& [least_hosts, on_gpus] : {std::pair(4, true), std::pair(7, false)}) {
    const Report unproven = diagnose::diagnose(survey(least_hosts - 1, on_gpus));
    EXPECT_THAT(hosts_to_exclude(unproven), IsEmpty()) << on_gpus;
    EXPECT_THAT(problems(unproven), ElementsAre("uneven_pairs")) << on_gpus;
    EXPECT_THAT(hosts_to_exclude(diagnose::diagnose(survey(least_hosts, on_gpus))), ElementsAre("n0")) << on_gpus;
  }
  Runs repeated;
  for (int pass = 0; pass < 3; ++pass) std::ranges::copy(survey(3, true), std::back_inserter(repeated));
  EXPECT_THAT(hosts_to_exclude(diagnose::diagnose(repeated)), ElementsAre("n0"));
}

TEST(Pairs, OnBusyCpusExcludeNoHostAtLatencySizes) {
  for (unsigned seed = 0; seed < 400; ++seed) {
    std::mt19937 random(seed);
    const auto any_rate = [&](int, int) { return 1.0 / static_cast<double>(1 + random() % 4); };
    Runs runs = at_latency_size(all_pairs(3 + static_cast<int>(seed % 4), seed, any_rate), false);
    runs.resize(3 + random() % (runs.size() - 2));  // The survey may have been cut short.
    EXPECT_THAT(hosts_to_exclude(diagnose::diagnose(runs)), IsEmpty()) << seed;
  }
}

TEST(Pairs, NeedNotAllBeThere) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    const auto neighbours = [](double share) {
      return [share](int a, int b) { return b - a > 2 ? -1 : a == 20 || b == 20 ? share : 1; };
    };
    EXPECT_THAT(problems(all_pairs(64, seed, neighbours(1))), IsEmpty()) << seed;
    EXPECT_THAT(problems(all_pairs(64, seed, neighbours(0.5))), ElementsAre("slow_node n20")) << seed;
  }
  const Runs dead = all_pairs(6, 1, [](int a, int b) { return a == 4 || b == 4 ? 0 : 1; });
  EXPECT_THAT(hosts_to_exclude(diagnose::diagnose(dead)), ElementsAre("n4"));
}

/// A log for each pair of six hosts. `change` gets those of n3.
Runs pair_logs(double busbw, const std::function<void(MadeUpLog&)>& change) {
  std::string text;
  for (int a = 0; a < 6; ++a) {
    for (int b = a + 1; b < 6; ++b) {
      MadeUpLog log{.hosts = {fmt::format("n{}", a), fmt::format("n{}", b)}, .most_bytes = 1LL << 33, .busbw = busbw};
      if (a == 3 || b == 3) change(log);
      text += log.text();
    }
  }
  return runs_of(text);
}

TEST(Pairs, HideNoHostWhoseSweepsAreShorterOrCollapse) {
  const auto slow_up_to = [](double bytes) {
    return pair_logs(470, [=](MadeUpLog& log) {
      log.most_bytes = bytes;
      log.busbw = 50;
    });
  };
  EXPECT_THAT(problems(slow_up_to(1 << 30)), ElementsAre("slow_node n3"));
  EXPECT_THAT(problems(slow_up_to(1 << 27), "dgx-h100"), ElementsAre("slow_node n3", "below_expected"));
  const Runs collapsing = pair_logs(470, [](MadeUpLog& log) {
    log.slowdown = [](double size) { return size >= 1 << 25 && size < 1 << 29 ? 20 : 1; };
  });
  EXPECT_THAT(problems(collapsing), ElementsAre("slow_node n3", "bandwidth_collapse n3"));
}

TEST(Pairs, HideNoHostThatIsSlowOnlyAtOtherSizesOrInPlace) {
  EXPECT_THAT(problems(pair_logs(470, [](MadeUpLog& log) { log.latency_us = 600; })), ElementsAre("slow_node n3"));
  const Runs short_and_slow = pair_logs(470, [](MadeUpLog& log) {
    log.most_bytes = 1 << 27;
    log.busbw = 50;
  });
  EXPECT_THAT(problems(short_and_slow), ElementsAre("slow_node n3"));
  Runs few_in_common = short_and_slow;
  for (results::Run& run : few_in_common) {
    if (std::ranges::count(run.hosts, "n3") == 0)
      std::erase_if(run.rows, [](const Row& row) { return row.size < mebibytes(64); });
  }
  EXPECT_THAT(problems(few_in_common), ElementsAre("slow_node n3"));
  Runs in_place = pair_logs(470, [](MadeUpLog&) {});
  for (results::Run& run : in_place) {
    if (std::ranges::count(run.hosts, "n0") == 0) continue;
    for (Row& row : run.rows) row.in_place = Timing{.time = row.out_of_place.time * 2};
  }
  EXPECT_THAT(problems(in_place, "dgx-h100"), ElementsAre("slow_node n0"));
}

TEST(Pairs, WithWrongDataBlameOnlyAHostThatTheyShare) {
  const auto blamed = [](const std::function<bool(int, int)>& is_wrong) {
    Runs runs;
    for (int a = 0; a < 8; ++a) {
      for (int b = a + 1; b < 8; ++b) {
        runs.push_back(pair_run(a, b, 1));
        runs.back().rows[0].out_of_place.wrong = is_wrong(a, b) ? 5 : 0;
      }
    }
    const Report report = diagnose::diagnose(runs);
    EXPECT_EQ(report.verdict, Verdict::Failed);
    return hosts_to_exclude(report);
  };
  EXPECT_THAT(blamed([](int a, int b) { return a == 3 || b == 3; }), ElementsAre("n3"));
  EXPECT_THAT(blamed([](int a, int b) { return a == 3 && b > 4; }), ElementsAre("n3"));
  EXPECT_THAT(blamed([](int a, int b) { return a == 3 && b == 4; }), IsEmpty());
  EXPECT_THAT(blamed([](int, int) { return true; }), IsEmpty());
}

TEST(Pairs, CancelledUnderWayBlameNoHost) {
  Runs runs = pair_logs(470, [](MadeUpLog& log) { log.most_bytes = 1 << 28; });
  for (results::Run& run : runs) {
    run.complete = std::ranges::count(run.hosts, "n3") == 0;
    if (!run.complete) run.failure = "slurmstepd: error: *** STEP 1.0 ON n0 CANCELLED DUE TO TIME LIMIT ***";
  }
  const Report report = diagnose::diagnose(runs);
  EXPECT_THAT(hosts_to_exclude(report), IsEmpty());
  EXPECT_THAT(report.summary, HasSubstr("n3 accounts for all 5"));
}

TEST(Pairs, DoNotVouchForAHostThatRanOnFewerGpus) {
  Runs runs = pair_logs(470, [](MadeUpLog&) {});
  for (results::Run& run : runs) {
    const auto lost = std::ranges::find(run.rank_info, "n3", &RankInfo::host);
    if (lost != run.rank_info.end()) run.rank_info.erase(lost);
    run.ranks = run.rank_info.size();
  }
  const Report report = diagnose::diagnose(runs);
  EXPECT_EQ(report.verdict, Verdict::Unknown);
  EXPECT_THAT(report.summary, HasSubstr("n3 ran on fewer GPUs"));
}

TEST(Patterns, AreNotHealthyWhenAllButOnePartAreSlow) {
  const auto one_fast_pair = [](int, int b) { return b == 1 ? 1 : 0.82; };
  EXPECT_THAT(problems(all_pairs(8, 1, one_fast_pair, 0.005)), ElementsAre("faster_peer"));
  Runs rails, nodes;
  for (int i = 0; i < 8; ++i) {
    rails.push_back(pair_run(0, 1, i == 2 ? 1 : 0.5, true));
    rails.back().pattern = Pattern::Rails;
    rails.back().rail = i;
    nodes.push_back(pair_run(i, i, i == 1 ? 1 : 0.75));
    nodes.back().pattern = Pattern::Nodes;
    nodes.back().nodes = 1;
    nodes.back().hosts.pop_back();
  }
  EXPECT_EQ(problems(rails), std::vector<std::string>(7, "slow_rail"));
  EXPECT_THAT(problems(nodes), ElementsAre("faster_peer"));
}

TEST(Pairs, ThatAllHaveTheRateOfTcpAreNotHealthy) {
  EXPECT_EQ(diagnose::diagnose(pair_logs(470, [](MadeUpLog&) {})).verdict, Verdict::Healthy);
  EXPECT_EQ(diagnose::diagnose(pair_logs(3, [](MadeUpLog&) {})).verdict, Verdict::Unknown);
}

TEST(Patterns, NameTheSlowHopRailAndGpu) {
  results::Run ring = pair_run(0, 1, 1);
  ring.pattern = Pattern::All;
  ring.op = Op::Ring;
  ring.hosts = {"a", "b", "c", "d"};
  for (int rank = 0; rank < 4; ++rank) {
    ring.rank_info.push_back({.rank = rank, .host = ring.hosts[rank], .gemm_rate = teraflops(600)});
    ring.hops.push_back({rank, (rank + 1) % 4, microseconds(9), gigabytes_per_second(10)});
  }
  EXPECT_THAT(problems(Runs{ring}), IsEmpty());
  ring.hops[1].bandwidth /= 2;
  EXPECT_THAT(problems(Runs{ring}), ElementsAre("slow_link b c"));
  ring.hops[2].bandwidth /= 2;
  ring.rank_info[0].gemm_rate = teraflops(400);
  EXPECT_THAT(problems(Runs{ring}), ElementsAre("throttled_gpu a", "slow_node c"));

  Runs rails, nodes;
  for (int i = 0; i < 4; ++i) {
    rails.push_back(pair_run(0, 1, i == 2 ? 0.5 : 1, true));
    rails.back().pattern = Pattern::Rails;
    rails.back().rail = i;
    nodes.push_back(pair_run(i, i, i == 1 ? 0.7 : 1));
    nodes.back().pattern = Pattern::Nodes;
    nodes.back().nodes = 1;
    nodes.back().hosts.pop_back();
  }
  ASSERT_THAT(problems(rails), ElementsAre("slow_rail"));
  EXPECT_THAT(diagnose::diagnose(rails).findings[0].message, HasSubstr("Rail 2"));
  EXPECT_THAT(problems(nodes), ElementsAre("slow_node n1"));
  for (int i = 0; i < 4; ++i) {
    rails.push_back(rails[i]);
    rails.back().alone = false;
  }
  EXPECT_THAT(notes_of(rails), IsEmpty());
  for (results::Run& together : std::span(rails).last(4)) together.rows[0].out_of_place.time *= 2;
  EXPECT_THAT(notes_of(rails), ElementsAre("rails_interfere"));
}

}  // namespace
}  // namespace weft::test
