// What `report` and `compare` make of sweeps, and the rules that follow from them.

#include <gmock/gmock.h>

#include <limits>
#include <random>

#include "cluster/cluster_file.h"
#include "diagnose/comparison.h"
#include "diagnose/report.h"
#include "diagnose/tune_sweeps.h"
#include "results/tuning.h"

namespace weft {
namespace {
using namespace diagnose;
using namespace results;

constexpr TuneVariant kSlowVariant{NcclAlgorithm::Ring, NcclProtocol::LL};

/// An all-reduce on two nodes of eight H100s, at the speed that is expected of them.
results::Run healthy_run(const std::vector<std::string>& hosts = {"a", "b"}) {
  results::Run run{
      .source = "tune.json", .tool = "weft", .backend = "nccl", .op = Op::AllReduce, .ranks = 16, .nodes = 2};
  run.hosts = hosts;
  for (Bytes size = mebibytes(1); size <= gibibytes(4); size *= 2)
    run.rows.push_back({.size = size, .out_of_place = {.time = Seconds(1)}});
  const cluster::Cluster cluster = cluster::cluster_preset("dgx-h100");
  const Report report = diagnose::diagnose({&run, 1}, &cluster);
  for (Row& row : run.rows) row.out_of_place.time = report.assessments[0].expected_for(row).time;
  run.tune = std::make_shared<TuneDetails>();
  return run;
}

/// Its bandwidth is that of TCP, and collapses at the largest size.
results::Run forced_like(results::Run run, double slowdown, const TuneVariant& variant = kSlowVariant) {
  run.algorithm = algorithm_kind(variant.algorithm);
  run.tune = std::make_shared<TuneDetails>(TuneDetails{.forced = variant});
  for (Row& row : run.rows) row.out_of_place.time *= slowdown;
  run.rows.back().out_of_place.time *= 5;
  return run;
}

TEST(TuneReport, ASlowForcedVariantIsNoFaultButNcclsOwnChoiceIsJudged) {
  const cluster::Cluster cluster = cluster::cluster_preset("dgx-h100");
  std::vector runs{healthy_run(), forced_like(healthy_run(), 200)};
  const Report report = diagnose::diagnose(runs, &cluster);
  EXPECT_EQ(report.verdict, Verdict::Healthy) << report.summary;
  EXPECT_THAT(report.findings, testing::IsEmpty());
  runs[1] = forced_like(runs[0], 0.2);
  for (Row& row : runs[0].rows) row.out_of_place.time *= 4;
  EXPECT_EQ(diagnose::diagnose(runs, &cluster).verdict, Verdict::Degraded);
}

TEST(TuneReport, ForcedVariantsBlameNoHostAmongPeers) {
  std::vector<results::Run> runs;
  for (const auto& [first, second] :
       {std::pair("a", "b"), {"a", "c"}, {"a", "d"}, {"b", "c"}, {"b", "d"}, {"c", "d"}}) {
    runs.push_back(healthy_run({first, second}));
    runs.push_back(forced_like(runs.back(), runs.back().hosts[0] == "a" ? 10 : 1));
  }
  EXPECT_THAT(hosts_to_exclude(diagnose::diagnose(runs)), testing::IsEmpty());
}

TEST(TuneCompare, OnlyNcclsOwnChoiceCanRegress) {
  const results::Run own = healthy_run();
  const std::vector base{own, forced_like(own, 2), forced_like(own, 2, {NcclAlgorithm::Tree})};
  const std::vector slower_variant{own, forced_like(own, 8)};
  const Comparison comparison = compare_runs(base, slower_variant, 0.05);
  EXPECT_FALSE(comparison.has_regression());
  ASSERT_EQ(comparison.runs.size(), 2);
  EXPECT_EQ(comparison.runs[0].base_repeats, 1);
  EXPECT_THAT(comparison.runs[1].title, testing::EndsWith("forced to ring LL"));
  EXPECT_EQ(comparison.runs[1].rows[0].verdict, Change::Regression);
  std::vector slower_own = base;
  for (Row& row : slower_own[0].rows) row.out_of_place.time *= 2;
  EXPECT_TRUE(compare_runs(base, slower_own, 0.05).has_regression());
}

TEST(TuneReport, OverlaysRunsThatWereLaunchedWithOtherSettings) {
  std::vector runs{healthy_run(), healthy_run(), healthy_run({"c", "d"})};
  for (results::Run& run : runs) run.tune = nullptr;
  EXPECT_THAT(overlays_by_environment(runs), testing::IsEmpty());
  runs[1].environment["NCCL_ALGO"] = runs[2].environment["NCCL_ALGO"] = "Tree";
  const std::vector<Overlay> overlays = overlays_by_environment(runs);
  ASSERT_EQ(overlays.size(), 1);
  EXPECT_EQ(overlays[0].curves.size(), 2);
  EXPECT_EQ(overlays[0].curves.back().name, "NCCL_ALGO=Tree");
}

TEST(TunerRules, CoverEverySizeOnceAndGiveEachMeasuredSizeItsWinner) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const auto any_variant = [&] {
      return TuneVariant{static_cast<NcclAlgorithm>(random() % 2), static_cast<NcclProtocol>(random() % 2)};
    };
    TuneDetails details;
    for (std::size_t least = 0; least < 10'000'000; least = least * 3 + 1 + random() % 5000)
      details.own_choices.push_back({Op::Reduce, Bytes(least), any_variant()});
    results::Run run{.op = Op::Reduce};
    for (std::size_t size = 1; size < 10'000'000; size = random() % 3 == 0 ? size + 1 : size * (2 + random() % 7)) {
      run.rows.push_back({.size = Bytes(size), .out_of_place = {.time = Seconds(1)}});
      details.confirmations.push_back({Bytes(size), any_variant(), std::vector(kConfirmationRounds, Seconds(2)),
                                       std::vector(kConfirmationRounds, Seconds(1.0 + random() % 2))});
    }
    run.tune = std::make_shared<TuneDetails>(details);
    const std::vector<TuneSweep> sweeps = tune_sweeps({&run, 1});
    const std::vector<TunerRule> rules = tuner_rules(sweeps);
    std::uint64_t next = 0;
    for (const TunerRule& rule : rules) {
      ASSERT_EQ(rule.least_bytes, next) << seed;
      ASSERT_GE(rule.most_bytes, rule.least_bytes) << seed;
      next = rule.most_bytes + 1;
    }
    EXPECT_EQ(rules.back().most_bytes, std::numeric_limits<std::uint64_t>::max());
    for (const TunedSize& size : sweeps.at(0).sizes) {
      const auto rule =
          std::ranges::find_if(rules, [&](const TunerRule& each) { return Bytes(each.most_bytes) >= size.row->size; });
      ASSERT_EQ(rule->variant, size.winner()) << seed << " at " << size.row->size.value();
      ASSERT_EQ(rule->is_gain, size.gain.counts) << seed;
    }
  }
}

}  // namespace
}  // namespace weft
