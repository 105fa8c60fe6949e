#include "plan/search.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <set>

#include "parallel/layout_rules.h"
#include "parallel/tuning_rules.h"
#include "plan/bounds.h"
#include "plan/fitting.h"
#include "plan/recommend.h"
#include "plan/shortfall.h"
#include "plan/study.h"
#include "random_jobs.h"

namespace weft::test {
namespace {

/// Checks each bound on a random path from a class to one of its layouts. Returns false if the path is not legal.
bool check_bounds(RandomJobs& random, const StepModel& model, const LayoutClass& layout_class, bool congestion) {
  const Tuning experts = random.pick(layout_class.tunings->experts);
  const Tuning saver = random.pick(experts.children), leaf = random.pick(saver.children);
  const Pipelining pipelining = random.pick(layout_class.pipelinings->list);
  const Layout pipeline = leaf.applied_to(pipelining.applied_to(layout_class.example));
  const Layout layout =
      random.pick<Sharding>({layout_class.shardings.begin(), layout_class.shardings.end()}).applied_to(pipeline);
  if (!leaf.suits(layout)) return false;

  const Bounds bounds(model, congestion);
  std::vector<StepBounds> levels;
  for (const Tuning* tuning : {&experts, &saver, &leaf}) {
    const Layout example = tuning->applied_to(layout_class.example);
    levels.push_back(bounds.of_class(example, *layout_class.pipelinings, bounds.floors(example)));
    levels.push_back(bounds.of_pipeline(example, pipelining.blocks, bounds.floors(example)));
  }
  levels.push_back(bounds.of_placed_pipeline(pipeline, levels.back()));
  levels.insert(levels.end(), {bounds.of_layout(layout), bounds.of_timeline(layout)});
  const StepResult step = model.simulate(layout, {.congestion = congestion, .breakdown = false});
  for (std::size_t level = 0; level < levels.size(); ++level) {
    EXPECT_LE(levels[level].time / step.time, 1 + 1e-9) << "level " << level << ", " << describe(model.job(), layout);
    EXPECT_LE(levels[level].energy / step.energy.total(), 1 + 1e-9)
        << "level " << level << ", " << describe(model.job(), layout);
  }
  const double all_it_leaves = 1 - step.memory.needed() / model.job().gpu().memory;
  EXPECT_TRUE(may_fit(model, {.headroom = all_it_leaves - 1e-9}, layout_class)) << describe(model.job(), layout);
  return true;
}

TEST(Bounds, NoneExceedsTheSimulatedValue) {
  RandomJobs random(1);
  int checked = 0;
  for (int trial = 0; trial < 200 && !HasFailure(); ++trial) {
    const std::vector gpus{2, 6, 8, 16, 24, 64};
    Job job = trial % 2 == 0 ? random.job(gpus) : random.tuned_job(gpus);
    if (trial % 20 == 0) job.global_batch *= 256;  // Long enough to be simulated in part and extended.
    const StepModel model(job);
    const LayoutSpace space(job, {});
    const std::vector<LayoutClass> classes(space.classes().begin(), space.classes().end());
    for (int sample = 0; sample < (trial % 20 == 0 ? 4 : 40) && !classes.empty(); ++sample) {
      checked += check_bounds(random, model, random.pick(classes), sample % 4 != 0) ? 1 : 0;
    }
  }
  EXPECT_GT(checked, 3000);
}

TEST(LayoutSpace, CountsItsLayoutsAndListsEachLegalOneOnce) {
  RandomJobs random(2);
  for (int trial = 0; trial < 40; ++trial) {
    const Job job = trial % 2 == 0 ? random.job({1, 4, 6, 8}) : random.tuned_job({1, 4, 6});
    const LayoutSpace space(job, {});
    std::uint64_t count = 0;
    for (const LayoutClass& layout_class : space.classes()) {
      std::vector<Layout> all = layouts_of(layout_class);
      for (const Layout& layout : all) ASSERT_TRUE(is_legal(job, layout)) << describe(job, layout);
      std::sort(all.begin(), all.end());
      ASSERT_EQ(std::adjacent_find(all.begin(), all.end()), all.end()) << describe(job);
      count += all.size();
    }
    EXPECT_EQ(count, space.size()) << describe(job);
  }
}

TEST(LayoutSpace, HoldsEveryLegalLayoutWithTheFrameworksOwnSplit) {
  RandomJobs random(3);
  int legal = 0;
  for (int trial = 0; trial < 20; ++trial) {
    const Job job = random.job({8}, {8});
    LayoutChoices choices{.micro_batch = {1, 2}, .overlap = {true}, .offload_layers = {0}, .module_offload = {false}};
    choices.cuda_graphs = {CudaGraphs::None};
    choices.recompute_modules = {{}};
    const LayoutSpace space(job, choices);
    std::set<Layout> listed;
    for (const LayoutClass& layout_class : space.classes()) {
      for (const Layout& layout : layouts_of(layout_class)) listed.insert(layout);
    }
    for (int sample = 0; sample < 6000; ++sample) {
      Layout layout{
          .dp = random.pick<int>({2, 4, 8}), .tp = random.pick<int>({1, 2}), .pp = random.pick<int>({1, 2, 4})};
      layout.cp = std::max(1, job.gpus / layout.gpus());
      layout.vpp = random.pick<int>({1, 1, 2});
      layout.ep = random.pick<int>({1, 1, 2});
      layout.sp = random.pick<int>({0, 1}) == 1;
      layout.micro_batch = random.pick<int>({1, 2});
      layout.zero = random.pick<int>({0, 1, 2, 3});
      layout.recompute = static_cast<Recompute>(random.pick<int>({0, 1, 2}));
      layout.schedule = random.pick<Schedule>({default_schedule(1), random.schedule(), random.schedule()});
      layout.dispatcher = static_cast<layers::DispatcherKind>(random.pick<int>({0, 0, 0, 0, 1, 2}));
      layout.ep_overlap = random.pick<int>({0, 0, 0, 1}) == 1;
      if (!is_legal(job, layout)) continue;
      if (layout.dispatcher == layers::DispatcherKind::DeepEp && !deep_ep_suits_nodes(job)) continue;
      ++legal;
      ASSERT_TRUE(listed.contains(layout)) << describe(job, layout);
    }
  }
  EXPECT_GT(legal, 500);
}

TEST(LayoutSpace, LosesLittleByTheMicroBatchSizesThatItLeavesOut) {
  RandomJobs random(8);
  for (int trial = 0; trial < 20; ++trial) {
    const StepModel model(random.job({4, 8, 16}));
    SearchOptions options{.top = 1, .frontier = false, .prefers_measured = false};
    const SearchResult usual = search(model, options);
    options.choices.micro_batch = {1, 2, 4, 8, 16, 32, 64};
    const SearchResult wider = search(model, options);
    ASSERT_EQ(usual.plans.empty(), wider.plans.empty()) << describe(model.job());
    if (usual.plans.empty()) continue;
    EXPECT_LE(usual.plans[0].time / wider.plans[0].time, 1.02) << describe(model.job(), wider.plans[0].layout);
  }
}

TEST(Search, AgreesWithExhaustiveSearchUnderEachSchedule) {
  RandomJobs random(5);
  for (std::size_t index = 0; index < kSchedules.size(); ++index) {
    int planned = 0;
    for (int trial = 0; trial < 6; ++trial) {
      Job job = random.job({4, 8});
      job.framework = load_framework("torchtitan");
      job.global_batch *= 2;
      SearchOptions options{.choices = {.pp = {2, 4}, .micro_batch = {1}, .schedule = {static_cast<Schedule>(index)}},
                            .variants = trial % 2 == 0};
      const StepModel model(job);
      const SearchResult pruned = search(model, options);
      options.exhaustive = true;
      const SearchResult exhaustive = search(model, options);
      EXPECT_EQ(layouts_of(pruned.plans), layouts_of(exhaustive.plans)) << describe(job);
      EXPECT_EQ(layouts_of(pruned.frontier), layouts_of(exhaustive.frontier)) << describe(job);
      planned += pruned.plans.empty() ? 0 : 1;
    }
    EXPECT_GT(planned, 1) << kScheduleNames.names.at(index);
  }
}

TEST(Search, AgreesWithExhaustiveSearchOnLayersOfUnequalSize) {
  for (const char* name : {"gemma-4-26b-a4b", "qwen3.5-27b", "llama-4-maverick", "glm-5", "deepseek-v4-flash"}) {
    Job job = preset_job(name, 8, 2048, 16);
    layers::ModelSpec spec = job.model.spec();
    spec.layers = 8;
    if (spec.pattern.size() > 8) spec.pattern.resize(8);
    if (spec.experts) spec.experts->count = 8;
    job.model = model::Model(spec);
    const StepModel model(job);
    SearchOptions options{.choices = {.pp = {4}, .micro_batch = {1}}};
    options.choices.tp = options.choices.cp = options.choices.ep = options.choices.zero = {1};
    const SearchResult pruned = search(model, options);
    options.exhaustive = true;
    EXPECT_FALSE(pruned.plans.empty()) << name;
    EXPECT_EQ(layouts_of(pruned.plans), layouts_of(search(model, options).plans)) << name;
  }
}

TEST(Search, AgreesWithExhaustiveSearchOnAnyNumberOfThreads) {
  RandomJobs random(4);
  std::uint64_t pruned_work = 0;
  std::uint64_t exhaustive_work = 0;
  for (int trial = 0; trial < 24; ++trial) {
    const StepModel model(random.job({2, 4, 6, 8}));
    SearchOptions options{.objective = trial % 3 == 0 ? Objective::Energy : Objective::Time,
                          .top = random.pick<int>({1, 5, 20}),
                          .variants = trial % 4 == 1,
                          .congestion = trial % 8 != 2};
    if (model.job().gpus > 4) options.choices.micro_batch = {1};
    if (trial % 5 == 0) options.choices.zero = {1, 2};
    const SearchResult pruned = search(model, options);
    options.threads = 3;
    const SearchResult threaded = search(model, options);
    options.exhaustive = true;
    const SearchResult exhaustive = search(model, options);

    SCOPED_TRACE(describe(model.job()));
    EXPECT_EQ(layouts_of(pruned.plans), layouts_of(exhaustive.plans));
    EXPECT_EQ(layouts_of(pruned.frontier), layouts_of(exhaustive.frontier));
    EXPECT_EQ(layouts_of(pruned.plans), layouts_of(threaded.plans));
    EXPECT_EQ(pruned.simulated, threaded.simulated);
    for (const StepResult& plan : pruned.plans) {
      EXPECT_TRUE(plan.fits);
      EXPECT_EQ(StepModel(model.job()).simulate(plan.layout, {.congestion = options.congestion}).time, plan.time);
    }
    EXPECT_EQ(pruned.plans.empty(), exhaustive.simulated == 0);
    pruned_work += pruned.simulated;
    exhaustive_work += exhaustive.simulated;
  }
  EXPECT_LT(pruned_work * 4, exhaustive_work);
}

TEST(Search, WhenStoppedStillHasAPlan) {
  const StepModel model(preset_job("llama-3.1-8b", 64, 4096, 256));
  for (const bool exhaustive : {false, true}) {
    const SearchResult result = search(model, {.exhaustive = exhaustive}, {.should_stop = [] { return true; }});
    EXPECT_FALSE(result.complete);
    EXPECT_FALSE(result.plans.empty());
    EXPECT_LE(result.simulated, 64U);
  }
}

TEST(Search, KeepsToPinnedAndListedValues) {
  SearchOptions options{.top = 100};
  options.choices = {.tp = {2}, .pp = {2}, .cp = {1}, .micro_batch = {1}, .zero = {0, 1}};
  std::set<int> stages;
  for (const StepResult& plan : search(StepModel(preset_job("llama-3.1-8b", 16, 2048, 64)), options).plans) {
    EXPECT_EQ(plan.layout.dp, 4);
    EXPECT_TRUE(stages.insert(plan.layout.zero).second);
  }
  EXPECT_EQ(stages, (std::set{0, 1}));
}

TEST(Shortfall, NamesTheLeastMemoryAndAChangeThatFits) {
  const Job job = preset_job("llama-3.1-405b", 8, 8192, 64);
  const Shortfall shortfall = find_shortfall(job, {});
  ASSERT_TRUE(shortfall.smallest);
  EXPECT_GT(shortfall.memory.needed(), job.gpu().memory);
  const auto more =
      std::ranges::find_if(shortfall.remedies, [](const auto& text) { return text.starts_with("--gpus"); });
  ASSERT_NE(more, shortfall.remedies.end());
  const int gpus = std::stoi(more->substr(more->find(' ')));
  EXPECT_NE(plan_job(StepModel(preset_job("llama-3.1-405b", gpus, 8192, 64)), {.top = 1}).best(), nullptr);
  EXPECT_EQ(plan_job(StepModel(preset_job("llama-3.1-405b", gpus - 8, 8192, 64)), {.top = 1}).best(), nullptr);
}

TEST(Shortfall, NamesTheSettingsThatShrinkTheState) {
  Job job = preset_job("llama-3.1-8b", 64, 8192, 64);
  LayoutChoices choices{.tp = {1}, .pp = {1}, .cp = {1}, .zero = {1}, .optimizer_offload = {false}};
  job.cluster.gpu->memory = gibibytes(1);
  job.cluster.gpu->memory = find_shortfall(job, choices).memory.needed() - mebibytes(100);
  choices.optimizer_offload.clear();
  EXPECT_THAT(find_shortfall(job, choices).remedies,
              testing::IsSupersetOf({"--optimizer-offload on", "--grad-dtype bf16", "--bf16-adam-moments"}));
}

TEST(Scaling, StopsPayingWhereAddedGpusDoLessThanHalf) {
  std::vector<PlannedJob> jobs;
  for (const auto& [gpus, speed] : {std::pair{8, 0.0}, {16, 100.0}, {32, 180.0}, {64, 250.0}}) {
    jobs.push_back({preset_job("gpt2", gpus, 1024, 64)});
    if (speed > 0) jobs.back().result.plans.push_back({.tokens_per_second = speed});
  }
  const Scaling scaling = scaling_of(jobs, false);
  EXPECT_FALSE(scaling.points[0].speedup);
  EXPECT_DOUBLE_EQ(scaling.points[2].efficiency.value(), 0.9);
  EXPECT_DOUBLE_EQ(scaling.points[3].added_efficiency.value(), 70.0 / 180);
  EXPECT_EQ(scaling.pays_up_to, 32);
}

}  // namespace
}  // namespace weft::test
