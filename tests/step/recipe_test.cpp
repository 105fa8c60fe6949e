// What each setting of a recipe, and each tuning field of a layout, does to a step's traffic, memory and time.

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "model/totals.h"
#include "parallel/recipe_fields.h"
#include "step/jobs.h"
#include "support/errors.h"

namespace weft::test {
namespace {
using namespace parallel;
using namespace step;
using layers::DispatcherKind;
using layers::Module;
using layers::Modules;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

Job with_recipe(Job job, const Recipe& recipe, Precision precision = Precision::Bf16) {
  job.precision = precision;
  job.recipe = recipe;
  apply_recipe(job);
  require_runnable(job);
  return job;
}

StepResult step_of(const Job& job, const Layout& layout) {
  require_legal(job, layout);
  return StepModel(job).simulate(layout);
}

Bytes exchanged(const Job& job, const Layout& layout) {
  const auto work = StepModel(job).costs().work(BlockKey::of(job, layout));
  return std::ranges::find(work->collectives, layers::Peers::Expert, &layers::Collective::group)->size;
}

TEST(TwoLevelDispatch, CountsTheDestinationsThatRandomRoutingReaches) {
  std::mt19937 random(3);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the sample must repeat.
  constexpr int kTokens = 4000;
  for (const layers::Experts experts : {layers::Experts{.count = 64, .top_k = 8, .groups = 8, .top_groups = 4},
                                        {.count = 32, .top_k = 4},
                                        {.count = 8, .top_k = 8}}) {
    const int groups = std::max(1, experts.groups), size = experts.count / groups;
    for (const int destinations : {1, 2, 8, experts.count}) {
      double reached = 0;
      for (int token = 0; token < kTokens; ++token) {
        std::vector<int> order(groups), pool;
        std::iota(order.begin(), order.end(), 0);
        std::ranges::shuffle(order, random);
        for (int i = 0; i < std::max(1, experts.top_groups) * size; ++i)
          pool.push_back(order[i / size] * size + i % size);
        std::ranges::shuffle(pool, random);
        std::set<int> distinct;
        for (int i = 0; i < experts.top_k; ++i) distinct.insert(pool[i] * destinations / experts.count);
        reached += static_cast<double>(distinct.size());
      }
      EXPECT_NEAR(destinations_per_token(experts, destinations), reached / kTokens, 0.05) << destinations;
    }
  }
}

TEST(TwoLevelDispatch, SendsATokenOnceToEachNodeThatItsGroupsAllow) {
  const Job job = make_job("deepseek-v3", 64, 64);
  const Bytes one_copy(2.0 * 4096 * 7168);
  Layout layout{.dp = 64, .ep = 64};
  EXPECT_EQ(exchanged(job, layout), one_copy * 8);
  layout.dispatcher = DispatcherKind::DeepEp;
  EXPECT_NEAR(exchanged(job, layout) / one_copy, 3.63, 0.01);  // Of the four nodes that it may visit.
}

TEST(ExchangeOverlap, HidesMostOfTheExchangeButNotThatOfALonePass) {
  const auto gain = [](int micro_batches) {
    const Job job = make_job("mixtral-8x7b", 8, 32 * micro_batches);
    Layout layout{.dp = 8, .ep = 8, .micro_batch = 4, .zero = 1};
    const StepResult plain = step_of(job, layout);
    layout.ep_overlap = true;
    return (plain.time - step_of(job, layout).time) / plain.breakdown[StepPart::Expert];
  };
  EXPECT_GT(gain(16), 0.5);
  EXPECT_LT(gain(16), 0.9);  // Its kernels take multiprocessors.
  EXPECT_NEAR(gain(1), 0, 0.1);
}

TEST(CudaGraphs, TakeAwayTheHostsTimeAndLeaveTheKernels) {
  const Job job = with_recipe(make_job("qwen3-30b-a3b", 8, 64), {.capacity_factor = 1});
  std::vector<StepResult> steps;
  for (const CudaGraphs graphs : {CudaGraphs::None, CudaGraphs::Partial, CudaGraphs::Full}) {
    steps.push_back(step_of(job, {.dp = 8, .ep = 8, .zero = 1, .cuda_graphs = graphs}));
    EXPECT_NEAR(steps.back().breakdown[StepPart::Compute] / steps[0].breakdown[StepPart::Compute], 1, 1e-6);
  }
  EXPECT_GT(steps[0].breakdown[StepPart::Host], steps[1].breakdown[StepPart::Host]);
  EXPECT_GT(steps[1].breakdown[StepPart::Host], steps[2].breakdown[StepPart::Host]);
  EXPECT_LT(steps[2].breakdown[StepPart::Host], steps[2].time * 0.001);
}

TEST(Routing, LoadsTheBusiestRankUnlessTheExpertsAreAllLocalOrCapped) {
  const Job job = make_job("mixtral-8x7b", 8, 64);
  const Job learned = with_recipe(job, {.routing = ExpertRouting::Learned});
  const Layout spread{.dp = 8, .ep = 8, .zero = 1}, local{.dp = 8, .zero = 3};
  EXPECT_EQ(exchanged(learned, spread), exchanged(job, spread) * kLearnedImbalance);
  EXPECT_GT(step_of(learned, spread).time, step_of(job, spread).time * 1.2);
  EXPECT_GT(peak_memory(learned, spread).activations, peak_memory(job, spread).activations);
  EXPECT_EQ(step_of(learned, local).time, step_of(job, local).time);
  EXPECT_EQ(exchanged(with_recipe(job, {.imbalance = 3, .capacity_factor = 1}), spread), exchanged(job, spread));
  // With two of eight experts a token, no rank gets more than every token.
  EXPECT_EQ(exchanged(with_recipe(job, {.imbalance = 64}), spread), exchanged(job, spread) * 4);
}

TEST(MultiTokenPrediction, AddsTheOperationsThatMegatronCounts) {
  const Job job = make_job("deepseek-v3", 256, 4096);
  EXPECT_NEAR(job.flops_per_token().value(), 250e9, 1e9);
  EXPECT_NEAR(with_recipe(job, {.mtp_layers = 1}).flops_per_token().value(), 260e9, 1.5e9);
}

TEST(PipelineLayout, PutsEachLayerWhereTheStringSays) {
  const Job job =
      with_recipe(make_job("deepseek-v3", 256, 4096), {.pipeline_layout = parse_stage_string("Et*4|(t*4|)*14tmL")});
  const Layout layout = complete_layout(job, {.pp = {4}});
  ASSERT_EQ(layout.vpp, 4);
  const Stages stages(job, layout);
  EXPECT_EQ(stages.rank(0).layers, 16);
  EXPECT_EQ(stages.rank(3).layers, 13);
  EXPECT_EQ(stages.chunk(15).blocks[slot(job.model.block_of(60))], 2);
  EXPECT_THAT(broken_rule(job, {.dp = 64, .pp = 4}).value_or(""), HasSubstr("16 stages"));
}

TEST(PipelineLayout, ReadsEverySpellingAlike) {
  for (const char* text : {"Ett|ttt|ttt|tL", "E,t*2|(t*3|)*2,t,L", " E t t | (ttt|)*2 t*1 m*0 L"}) {
    EXPECT_THAT(parse_stage_string(text).layers_before, ElementsAre(0, 2, 5, 8, 9)) << text;
  }
  for (const auto& [text, reason] : {std::pair{"tt|tL", "start with"},
                                     {"Et|(t", "never closed"},
                                     {"Et*|tL", "count"},
                                     {"E((t)*2)*2L", "out of place"},
                                     {"Emt|tL", "before the first m"},
                                     {"Etm|mL", "one stage"},
                                     {"E(t*4096)*4096L", "limit"}}) {
    EXPECT_THAT(refusal([given = text] { return parse_stage_string(given); }), HasSubstr(reason)) << text;
  }
}

TEST(PipelineLayout, DrainingAddsABubbleEachTime) {
  const Job job = make_job("llama-3.1-8b", 4, 32);
  const Layout layout{.pp = 4};
  const Seconds four_steps = step_of(make_job("llama-3.1-8b", 4, 8), layout).time * 4;
  EXPECT_NEAR(step_of(with_recipe(job, {.drain_every = 8}), layout).time / four_steps, 0.97, 0.05);
}

TEST(PipelineLayout, HoldsOnlyTheMicroBatchesBetweenTwoDrains) {
  const Layout layout{.dp = 2, .pp = 4, .zero = 3, .schedule = Schedule::GPipe};
  const Job drained = with_recipe(make_job("llama-3.1-8b", 8, 128, "torchtitan"), {.drain_every = 6});
  EXPECT_EQ(peak_memory(drained, layout).needed(),
            peak_memory(make_job("llama-3.1-8b", 8, 12, "torchtitan"), layout).needed());
  EXPECT_THAT(broken_rule(drained, complete_layout(drained, {.pp = {4}, .vpp = {2}})).value_or(""),
              HasSubstr("cannot drain every 6"));
}

TEST(TwoLevelDispatch, NeedsRdmaBetweenDomainsAndIsMeasuredOnlyOnInfiniBand) {
  const auto on = [](const char* nic) {
    return make_job("qwen3-30b-a3b", 16, 64, "megatron-core", {{"nic_kind", nic}});
  };
  const Layout across{.dp = 16, .ep = 16, .zero = 1, .dispatcher = DispatcherKind::DeepEp};
  EXPECT_THAT(broken_rule(on("ethernet"), across).value_or(""), HasSubstr("needs RDMA"));
  EXPECT_TRUE(is_legal(on("ethernet"), {.dp = 16, .ep = 8, .dispatcher = DispatcherKind::DeepEp}));
  EXPECT_THAT(StepModel(on("efa")).error(across).basis, HasSubstr("over efa"));
  EXPECT_TRUE(StepModel(on("infiniband")).error(across).measured);
}

TEST(TrainingState, TakesTheBytesOfEachRecipe) {
  const Job job = make_job("llama-3.1-8b", 8, 8, "megatron-core", {{"gpu", "b200"}});
  const double parameters = count_parameters(job.model).total;
  const auto bytes = [&](const Recipe& recipe, Precision precision, bool offload = false) {
    const MemoryUse use =
        peak_memory(with_recipe(job, recipe, precision), {.dp = 8, .zero = 1, .optimizer_offload = offload});
    const auto each = [&](Bytes all) { return std::round(all.value() / parameters * 8) / 8; };
    return std::vector{each(use.weights), each(use.optimizer * 8), each(use.host * 8)};
  };
  EXPECT_THAT(bytes({}, Precision::Bf16), ElementsAre(2, 12, 0));
  EXPECT_THAT(bytes({}, Precision::Bf16, true), ElementsAre(2, 0, 12));
  EXPECT_THAT(bytes({.bf16_adam_moments = true}, Precision::Bf16), ElementsAre(2, 6, 0));
  EXPECT_THAT(bytes({.bf16_adam_moments = true}, Precision::Fp8), ElementsAre(1, 8, 0));
  EXPECT_THAT(bytes({.fp8_param_gather = false}, Precision::Fp8), ElementsAre(3, 12, 0));
  EXPECT_THAT(bytes({.optimizer = Optimizer::Muon}, Precision::Nvfp4), ElementsAre(3.125, 8, 0));
  EXPECT_EQ(with_recipe(job, {.grad_dtype = GradientType::Bf16}).sent_gradient_bytes(), 2);
}

TEST(Precision, EachHalvingOfTheBitsGainsLessThanTwice) {
  const Job job = make_job("llama-3.1-70b", 8, 32, "megatron-core", {{"gpu", "b200"}});
  const auto time = [&](Precision precision) {
    return step_of(with_recipe(job, {}, precision), {.dp = 8, .zero = 1}).time;
  };
  for (const double gain :
       {time(Precision::Bf16) / time(Precision::Mxfp8), time(Precision::Mxfp8) / time(Precision::Nvfp4)}) {
    EXPECT_GT(gain, 1.2);
    EXPECT_LT(gain, 1.9);
  }
  EXPECT_THAT(refusal([] { return with_recipe(make_job("gpt2", 8, 8), {}, Precision::Nvfp4); }),
              HasSubstr("no units for nvfp4"));
}

TEST(Recomputation, EachModuleTradesTimeForMemoryShortOfFullRecomputation) {
  for (const char* framework : {"megatron-core", "torchtitan"}) {
    const Job job = make_job("deepseek-v3", 64, 64, framework);
    Layout layout{.dp = 64, .ep = 64, .zero = 3, .recompute = Recompute::Full};
    const StepResult full = step_of(job, layout);
    layout.recompute = Recompute::None;
    const StepResult none = step_of(job, layout);
    for (std::size_t i = 0; i < layers::kModuleNames.names.size(); ++i) {
      layout.recompute_modules = Modules::of(static_cast<Module>(i));
      if (!job.framework.runs.recompute_modules.contains(layout.recompute_modules)) continue;
      SCOPED_TRACE(describe(job, layout));
      const StepResult some = step_of(job, layout);
      EXPECT_LT(some.memory.activations, none.memory.activations);
      EXPECT_GT(some.memory.activations, full.memory.activations);
      EXPECT_GT(some.breakdown[StepPart::Recompute], Seconds());
      EXPECT_LT(some.breakdown[StepPart::Recompute], full.breakdown[StepPart::Recompute]);
    }
  }
}

TEST(Offload, MovesActivationsToTheHostNoFasterThanItsLink) {
  const Job job = make_job("llama-3.1-8b", 8, 8, "megatron-core", {{"gpu.host_rate", "5GB/s"}});
  const StepResult plain = step_of(job, {.dp = 8, .zero = 1});
  const StepResult half = step_of(job, {.dp = 8, .zero = 1, .offload_layers = 16});
  EXPECT_NEAR((plain.memory.activations - half.memory.activations) / half.memory.host, 15.0 / 16, 1e-9);
  EXPECT_GT(half.time, 2 * half.memory.host / job.gpu().host_rate);
  EXPECT_FALSE(fits(job, {.host = kHostMemoryPerGpu * 1.01}));
}

TEST(Lora, TrainsWhatPeftTrainsAndShardsTheFrozenWeights) {
  const Job job = make_job("llama-3.1-8b", 8, 8, "transformers");
  const auto memory = [&](const Recipe& recipe, int zero) {
    return peak_memory(with_recipe(job, recipe), {.dp = 8, .zero = zero});
  };
  // Rank x (in + out) over the seven matrices of 32 layers, and over attention's four.
  EXPECT_EQ(memory({.lora_rank = 16}, 0).optimizer, Bytes(12.0 * 41'943'040));
  EXPECT_EQ(memory({.lora_rank = 16, .lora_targets = layers::LoraTargets::Attention}, 0).optimizer,
            Bytes(12.0 * 13'631'488));
  EXPECT_NEAR(memory({.lora_rank = 16}, 3).weights.value(), 2 * 8.03e9 / 8, 1e7);
  EXPECT_NEAR(memory({.lora_rank = 16, .qlora = true}, 0).weights.value(), 5.8e9, 1e8);
  const Layout layout{.dp = 8};
  EXPECT_GT(step_of(with_recipe(job, {.lora_rank = 16, .qlora = true}), layout).time,
            step_of(with_recipe(job, {.lora_rank = 16}), layout).time);
}

TEST(Lora, SkipsTheWeightGradientsInMegatron) {
  const Job job = make_job("llama-3.1-70b", 8, 64);
  const Layout layout{.dp = 2, .tp = 4, .sp = true, .zero = 1};
  const Job tuned = with_recipe(job, {.lora_rank = 16, .lora_targets = layers::LoraTargets::Attention});
  EXPECT_NEAR(step_of(tuned, layout).time / step_of(job, layout).time, 0.72, 0.08);
  EXPECT_TRUE(step_of(tuned, layout).fits);
}

TEST(PackedSequences, CostWhatTheirDocumentsWouldInABatch) {
  Job packed = with_recipe(make_job("llama-3.1-8b", 1, 4), {.document_length = 4096});
  packed.seq = 4 * 4096;
  EXPECT_NEAR(step_of(packed, {}).time / step_of(make_job("llama-3.1-8b", 1, 16), {.micro_batch = 4}).time, 1, 1e-6);
}

TEST(Recipe, RefusesWhatContradictsTheJob) {
  const Job job = make_job("llama-3.1-8b", 8, 8);
  const auto reason = [&](const Recipe& recipe) { return refusal([&] { return with_recipe(job, recipe); }); };
  EXPECT_THAT(reason({.fp8_attention = true}), HasSubstr("need --precision"));
  EXPECT_THAT(reason({.imbalance = 2}), HasSubstr("with experts"));
  EXPECT_THAT(reason({.qlora = true}), HasSubstr("need --lora-rank"));
  EXPECT_THAT(reason({.lora_rank = 8, .qlora = true}), HasSubstr("megatron-core has no QLoRA"));
  EXPECT_THAT(reason({.pipeline_layout = parse_stage_string("Et|tL")}), HasSubstr("has 2 layers"));
  EXPECT_THAT(reason({.mtp_layers = 1, .pipeline_layout = parse_stage_string("Et*16|t*16L")}), HasSubstr("needs an m"));
}

TEST(Recipe, PrintsAsTheFlagsThatGiveIt) {
  EXPECT_THAT(
      recipe_as_flags({.fp8_param_gather = false, .imbalance = 1.25, .pipeline_layout = parse_stage_string("Et|tL")}),
      ElementsAre("--no-fp8-param-gather", "--imbalance 1.25", "--pipeline-layout 'Et|tL'"));
}

}  // namespace
}  // namespace weft::test
