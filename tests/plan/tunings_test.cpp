// The search over dispatchers, graphs and memory savers, and the rules that choose the recommendation among them.

#include <gmock/gmock.h>

#include <algorithm>
#include <bit>
#include <set>

#include "plan/shortlist.h"
#include "plan/spare_nodes.h"
#include "random_jobs.h"

namespace weft::test {
namespace {
using layers::DispatcherKind;
using testing::ElementsAre;
using testing::IsEmpty;

TEST(Tunings, PrunedAndExhaustiveSearchesAgree) {
  RandomJobs random(6);
  Extras seen;
  int skipped_winner = 0;
  for (int trial = 0; trial < 60; ++trial) {
    const StepModel model(random.tuned_job({4, 4, 8, 12}));
    SearchOptions options{.choices = {.micro_batch = {1}},
                          .objective = trial % 5 == 0 ? Objective::Energy : Objective::Time,
                          .top = random.pick<int>({1, 5, 20}),
                          .variants = trial % 4 == 1,
                          .prefers_measured = trial % 3 != 0};
    if (model.job().gpus > 4) {
      options.choices.cp = {1};
      options.choices.tp = {random.pick<int>({1, 2})};
    }
    if (trial % 7 == 0) options.choices.cuda_graphs = {CudaGraphs::None, CudaGraphs::Partial};
    if (trial % 11 == 0) options.choices.recompute = {Recompute::Selective};
    const SearchResult pruned = search(model, options);
    options.exhaustive = true;
    const SearchResult exhaustive = search(model, options);

    SCOPED_TRACE(describe(model.job()));
    EXPECT_EQ(layouts_of(pruned.plans), layouts_of(exhaustive.plans));
    EXPECT_EQ(layouts_of(pruned.frontier), layouts_of(exhaustive.frontier));
    ASSERT_EQ(pruned.skipped_winner.has_value(), exhaustive.skipped_winner.has_value());
    if (pruned.skipped_winner) {
      EXPECT_EQ(pruned.skipped_winner->layout, exhaustive.skipped_winner->layout);
      ++skipped_winner;
    }
    for (const StepResult& plan : pruned.plans) seen.bits |= extras_of(plan.layout).bits;
  }
  EXPECT_GE(std::popcount(seen.bits), 7);
  EXPECT_GT(skipped_winner, 0);
}

// The reference here knows nothing of ladders: it simulates every layout that fits, with any savers at all.
TEST(Tunings, TheRecommendationFollowsItsRulesOverAllSavers) {
  RandomJobs random(7);
  int planned = 0;
  for (int trial = 0; trial < 30; ++trial) {
    const StepModel model(random.tuned_job({2, 4}));
    const SearchOptions options{.choices = {.cp = {1}, .micro_batch = {1}, .overlap = {true}}, .top = 1};
    const auto score = [&](const StepResult& step) { return step.time * handicap(extras_of(step.layout), options); };
    std::optional<StepResult> leader, measured;
    const LayoutSpace space(model.job(), options.choices);
    for (const LayoutClass& layout_class : space.classes()) {
      for (const Layout& layout : layouts_of(layout_class)) {
        if (!options.has_room(model.job(), peak_memory(model.job(), layout))) continue;
        const StepResult step = model.simulate(layout, {.breakdown = false});
        if (!leader || score(step) < score(*leader)) leader = step;
        if ((!measured || score(step) < score(*measured)) && unmeasured_modes(model.job(), layout).empty())
          measured = step;
      }
    }
    const SearchResult result = search(model, options);
    ASSERT_EQ(result.plans.empty(), !leader) << describe(model.job());
    if (!leader) continue;
    ++planned;
    const bool is_safer = measured && score(*measured) < score(*leader) * model.error(leader->layout).high;
    EXPECT_NEAR(score(result.plans[0]) / score(is_safer ? *measured : *leader), 1, 1e-9)
        << describe(model.job(), result.plans[0].layout);
  }
  EXPECT_GT(planned, 15);
}

TEST(Tunings, AnExtraMustEarnItsPlace) {
  SearchOptions options{.choices = {.tp = {8}, .pp = {4}, .cp = {1}, .micro_batch = {1}}, .prefers_measured = false};
  const StepModel large(preset_job("llama-3.1-70b", 64, 32768, 64));
  const StepResult plain = search(large, options).plans.at(0);
  EXPECT_EQ(plain.layout.cuda_graphs, CudaGraphs::None);
  options.free_extras = Extras::of(Extra::CudaGraphs);
  const StepResult captured = search(large, options).plans.at(0);
  EXPECT_EQ(captured.layout.cuda_graphs, CudaGraphs::Full);
  EXPECT_LT(captured.time, plain.time);
  EXPECT_GT(captured.time * (1 + kLeastGain), plain.time);

  // The host cannot launch such short kernels fast enough.
  const StepModel small(preset_job("gpt2", 8, 512, 8));
  EXPECT_EQ(search(small, {.prefers_measured = false}).plans.at(0).layout.cuda_graphs, CudaGraphs::Full);
}

TEST(Tunings, KeepToPinnedAndListedValues) {
  SearchOptions options{.choices = {.tp = {1}, .pp = {4}, .cp = {1}, .ep = {8}, .micro_batch = {1}}, .top = 100};
  options.choices.dispatcher = {DispatcherKind::AllToAll, DispatcherKind::DeepEp};
  options.choices.ep_overlap = options.choices.module_offload = {true};
  options.choices.cuda_graphs = {CudaGraphs::None};
  options.choices.recompute_modules = {layers::Modules::of(layers::Module::MoeActivation)};
  std::vector<DispatcherKind> dispatchers;
  for (const StepResult& plan : search(StepModel(preset_job("mixtral-8x7b", 64, 4096, 256)), options).plans) {
    EXPECT_TRUE(plan.layout.ep_overlap && plan.layout.module_offload);
    EXPECT_EQ(plan.layout.cuda_graphs, CudaGraphs::None);
    EXPECT_EQ(plan.layout.recompute_modules, options.choices.recompute_modules.front());
    dispatchers.push_back(plan.layout.dispatcher);
  }
  EXPECT_THAT(dispatchers, testing::UnorderedElementsAreArray(options.choices.dispatcher));
}

TEST(Tunings, ALayoutStringFixesTheChunksAndMtpLightensTheLastStage) {
  Job job = preset_job("deepseek-v3", 256, 4096, 2048);
  const auto pipelinings = [&] {
    std::set<std::pair<int, std::optional<int>>> found;
    const LayoutSpace space(job, {.tp = {1}, .pp = {4}, .cp = {1}, .ep = {64}, .micro_batch = {1}});
    for (const Pipelining& each : space.classes().front().pipelinings->list)
      found.emplace(each.vpp, each.last_stage_layers);
    return found;
  };
  const std::pair<int, std::optional<int>> light_end(1, 12);
  EXPECT_FALSE(pipelinings().contains(light_end));
  job.recipe.mtp_layers = 1;
  apply_recipe(job);
  EXPECT_TRUE(pipelinings().contains(light_end));
  job.recipe.pipeline_layout = parse_stage_string("Et*4|(t*4|)*14tmL");
  apply_recipe(job);
  EXPECT_THAT(pipelinings(), ElementsAre(testing::Pair(4, std::nullopt)));
}

TEST(Recommendation, PrefersMeasuredModesOnAnUnmeasuredGpuToo) {
  Job job = preset_job("llama-3.1-8b", 16, 4096, 64);
  job.cluster.gpu->bf16_rate *= 1.1;
  const StepModel model(job);
  SearchOptions options{.choices = {.tp = {1}, .pp = {1}, .cp = {1}, .micro_batch = {1}, .zero = {1}}};
  options.choices.optimizer_offload = {true};
  const SearchResult only = search(model, options);
  EXPECT_FALSE(only.skipped_winner);
  EXPECT_THAT(unmeasured_modes(job, only.plans.at(0).layout), testing::Not(IsEmpty()));

  // Results can come in any order, and a measured plan gives way only to one that is ahead by its whole range.
  options.choices.optimizer_offload = {true, false};
  StepResult unmeasured = only.plans.at(0), measured = unmeasured;
  measured.layout.optimizer_offload = false;
  ASSERT_FALSE(model.error(measured.layout).measured);
  for (const double share_of_range : {0.99, 1.01}) {
    measured.time = unmeasured.time * model.error(unmeasured.layout).high * share_of_range;
    Shortlist shortlist(model, options);
    shortlist.add(measured);
    shortlist.add(unmeasured);
    EXPECT_EQ(shortlist.result().plans.at(0).layout.optimizer_offload, share_of_range > 1);
    EXPECT_EQ(shortlist.result().skipped_winner.has_value(), share_of_range < 1);
  }
}

TEST(SpareNodes, OnlyRounderCountsAreTried) {
  const auto counts = [](int gpus, int batch) { return rounder_counts(preset_job("gpt2", gpus, 1024, batch)); };
  EXPECT_THAT(counts(136, 512), ElementsAre(128));
  EXPECT_THAT(counts(136, 480), ElementsAre(128, 120));
  EXPECT_THAT(counts(19, 64), ElementsAre(16));
  for (const int gpus : {1, 7, 8, 16, 48, 128, 3072}) EXPECT_THAT(counts(gpus, 6144), IsEmpty()) << gpus;
}

}  // namespace
}  // namespace weft::test
