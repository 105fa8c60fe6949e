// What must hold of every layout, on seeded samples of them.

#include <gtest/gtest.h>

#include <functional>

#include "step/jobs.h"

namespace weft::test {
namespace {
using namespace parallel;
using namespace step;

const ClusterChanges kNarrowTree{
    {"fabric.kind", "fat-tree"}, {"fabric.nodes_per_leaf", "2"}, {"fabric.oversubscription", "4"}};

void for_sampled_layouts(const ClusterChanges& changes,
                         const std::function<void(const StepModel&, const Layout&)>& check) {
  std::mt19937 random(7);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the sample must repeat.
  for (const char* name : {"llama-3.2-1b", "gpt-oss-20b"}) {
    for (const char* framework :
         {"megatron-core", "torchtitan", "megatron-deepspeed", "nanotron", "fsdp", "automodel"}) {
      const StepModel model(make_job(name, 32, 64, framework, changes));
      if (model.job().model.has_experts() && !model.job().framework.runs.expert_parallel) continue;
      for (int sample = 0; sample < 10; ++sample) {
        const Layout layout = random_layout(model.job(), random);
        SCOPED_TRACE(describe(model.job(), layout));
        check(model, layout);
      }
    }
  }
}

TEST(StepProperties, FoldedAndUnfoldedAgreeUnderAdaptiveRouting) {
  for (const ClusterChanges& changes : {ClusterChanges{}, kNarrowTree}) {
    for_sampled_layouts(changes, [](const StepModel& model, const Layout& layout) {
      const Seconds folded = model.simulate(layout, {.breakdown = false}).time;
      EXPECT_NEAR(model.simulate(layout, {.fold = false, .breakdown = false}).time / folded, 1, 1e-6);
    });
  }
}

TEST(StepProperties, FoldedIsCloseToTheMeanOverHashesUnderEcmp) {
  constexpr int kSeeds = 24;
  for (const Layout& layout : {Layout{.dp = 64, .zero = 1, .overlap = false},
                               Layout{.dp = 8, .tp = 8, .sp = true, .zero = 1, .overlap = false},
                               Layout{.dp = 4, .tp = 4, .pp = 4, .sp = true, .zero = 1}}) {
    ClusterChanges changes = kNarrowTree;
    changes.insert(changes.end(), {{"fabric.routing", "ecmp"}, {"fabric.seed", "1"}});
    Job job = make_job("llama-3.1-8b", 64, 64, "megatron-core", changes);
    const Seconds folded = StepModel(job).simulate(layout).time;
    Seconds sum;
    for (job.cluster.fabric.seed = 1; job.cluster.fabric.seed <= kSeeds; ++job.cluster.fabric.seed) {
      sum += StepModel(job).simulate(layout, {.fold = false, .breakdown = false}).time;
    }
    EXPECT_NEAR(folded / (sum / kSeeds), 1, 0.05) << describe(job, layout);
  }
}

TEST(StepProperties, MergingTransfersIntoTasksChangesNothing) {
  for_sampled_layouts(kNarrowTree, [](const StepModel& model, const Layout& layout) {
    const auto ratio = [&](const StepOptions& finer, const StepOptions& plain) {
      return model.simulate(layout, finer).time / model.simulate(layout, plain).time;
    };
    EXPECT_NEAR(ratio({.keep_trace = true}, {}), 1, 1e-6);
    EXPECT_NEAR(ratio({.congestion = false, .every_transfer = true}, {.congestion = false}), 1, 1e-9);
  });
}

TEST(StepProperties, BreakdownSumsToTheStepAndCongestionIsWhatSharingCosts) {
  for_sampled_layouts(kNarrowTree, [](const StepModel& model, const Layout& layout) {
    const StepResult step = model.simulate(layout);
    const StepResult alone = model.simulate(layout, {.congestion = false});
    EXPECT_NEAR(step.breakdown.total() / step.time, 1, 1e-9);
    for (const Seconds part : step.breakdown.parts) EXPECT_GE(part.value(), 0);
    EXPECT_NEAR((alone.time + step.breakdown[StepPart::Congestion]) / step.time, 1, 1e-8);
    EXPECT_EQ(alone.breakdown[StepPart::Congestion], Seconds());
  });
}

TEST(StepProperties, RememberedCostsAreThoseOfTheLayoutAtHand) {
  for_sampled_layouts({}, [](const StepModel& warm, const Layout& layout) {
    // Each neighbour differs in one field, so a cache key that lacks the field would give the first layout's costs.
    std::mt19937 random(static_cast<unsigned>(layout.dp + layout.zero));
    static_cast<void>(warm.tight_bounds(layout));
    for (const LayoutField& field : layout_fields()) {
      Layout neighbour = layout;
      field.copy(random_layout(warm.job(), random), neighbour);
      if (neighbour == layout || !is_legal(warm.job(), neighbour)) continue;
      EXPECT_EQ(warm.tight_bounds(neighbour).time, StepModel(warm.job()).tight_bounds(neighbour).time) << field.key;
    }
  });
}

TEST(StepProperties, BoundsHoldAndResultsRepeat) {
  for_sampled_layouts(kNarrowTree, [](const StepModel& model, const Layout& layout) {
    const StepResult step = model.simulate(layout);
    const StepBounds tight = model.tight_bounds(layout);
    EXPECT_LE(model.quick_bounds(layout).time / tight.time, 1 + 1e-12);
    EXPECT_LE(tight.time, step.time);
    EXPECT_LE(tight.energy, step.energy.total());
    EXPECT_LE(step.gpu_power / model.job().gpu().power_cap, 1 + 1e-9);
    EXPECT_EQ(StepModel(model.job()).simulate(layout).time, step.time);
  });
}

}  // namespace
}  // namespace weft::test
