#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>
#include <tuple>

#include "jobs.h"
#include "model/importers/hugging_face.h"
#include "model/totals.h"
#include "parallel/layout_fields.h"
#include "parallel/layout_rules.h"
#include "parallel/schedules/schedule.h"
#include "parallel/stages.h"
#include "step/memory.h"
#include "support/errors.h"

namespace weft {
namespace {

using namespace model;
using namespace parallel;
using namespace step;
using test::job_of;
using testing::ElementsAre;
using testing::HasSubstr;

std::string rule_broken_by(const Job& job, const LayoutChoices& choices) {
  const Layout layout = complete_layout(job, choices);
  const std::optional<std::string> rule = broken_rule(job, layout);
  EXPECT_EQ(is_legal(job, layout), !rule);
  return rule.value_or("legal");
}

std::vector<int> chunk_layers(const Job& job, const LayoutChoices& choices) {
  const Layout layout = complete_layout(job, choices);
  require_legal(job, layout);
  std::vector<int> layers;
  layers.reserve(static_cast<std::size_t>(layout.chunks()));
  for (int index = 0; index < layout.chunks(); ++index) layers.push_back(Stages(job, layout).chunk(index).layers);
  return layers;
}

MemoryUse memory_of(const Job& job, const LayoutChoices& choices) {
  const Layout layout = complete_layout(job, choices);
  require_legal(job, layout);
  return peak_memory(job, layout);
}

/// Calls `check` on legal layouts of every framework, for dense and sparse models.
template <typename Check>
void for_random_layouts(int wanted, Check check) {
  std::vector<Job> jobs;
  for (const std::string& framework : framework_names()) {
    for (const char* model : {"llama-3.2-1b", "llama-3.1-405b", "gpt3-175b", "deepseek-v3", "gpt-oss-20b"}) {
      jobs.push_back(job_of(model, framework, 1, 1));
    }
    Job hybrid = job_of("qwen3-30b-a3b", framework, 1, 1);
    layers::ModelSpec spec = hybrid.model.spec();
    spec.ffn = 4096;
    spec.mamba2 = layers::StateSpace{.heads = 64};
    spec.pattern = {"attention", "moe", "mamba2", "mlp", "attention+moe", "mamba2+mlp"};
    hybrid.model = Model(spec);
    jobs.push_back(hybrid);
  }
  std::mt19937 random(7);
  const auto up_to = [&](int most) { return 1 + static_cast<int>(random() % static_cast<unsigned>(most)); };
  for (int found = 0; found < wanted;) {
    Job& job = jobs[random() % jobs.size()];
    Layout layout{.dp = up_to(4), .tp = 1 << (up_to(3) - 1), .pp = up_to(12), .cp = up_to(2), .ep = up_to(2)};
    layout.sp = up_to(2) == 1;
    layout.zero = up_to(4) - 1;
    layout.recompute = static_cast<Recompute>(up_to(3) - 1);
    layout.schedule = static_cast<Schedule>(up_to(kSchedules.size()) - 1);
    layout.vpp = schedule_of(layout.schedule).traits.vpp.value_or(1 + up_to(4));
    if (up_to(2) == 1) layout.first_stage_layers = up_to(12) - 1;
    if (up_to(2) == 1) layout.last_stage_layers = up_to(12) - 1;
    job.gpus = layout.gpus();
    job.global_batch = layout.dp * (up_to(2) == 1 ? layout.pp * up_to(3) : up_to(20));
    if (!is_legal(job, layout)) continue;
    check(job, layout);
    ++found;
  }
}

TEST(LayoutRules, NameWhatIsBroken) {
  const Job job = job_of("llama-3.1-70b", "megatron-core", 96, 96);
  EXPECT_EQ(rule_broken_by(job, {.tp = {8}, .pp = {4}, .vpp = {5}}), "legal");
  EXPECT_EQ(rule_broken_by(job, {.tp = {16}}), "legal");
  EXPECT_THAT(rule_broken_by(job, {.dp = {2}, .tp = {8}}), HasSubstr("2 x 8 x 1 x 1 is 16, and the job has 96"));
  EXPECT_THAT(rule_broken_by(job, {.tp = {3}}), HasSubstr("heads (64) must be divisible by tp (3)"));
  EXPECT_THAT(rule_broken_by(job, {.tp = {8}, .micro_batch = {5}}), HasSubstr("global batch (96) must be divisible"));
  EXPECT_THAT(rule_broken_by(job, {.cp = {3}}), HasSubstr("divisible by 2 x cp (6)"));
  EXPECT_THAT(rule_broken_by(job, {.ep = {2}}), HasSubstr("has no experts"));
  EXPECT_THAT(rule_broken_by(job, {.pp = {96}}), HasSubstr("more chunks than 80 layers"));
  EXPECT_THAT(rule_broken_by(job, {.vpp = {2}}), HasSubstr("needs a pipeline"));
  EXPECT_THAT(rule_broken_by(job, {.pp = {4}, .vpp = {2}, .micro_batch = {2}}),
              HasSubstr("(2) must be divisible by pp"));
  EXPECT_THAT(rule_broken_by(job, {.pp = {4}, .zero = {3}}), HasSubstr("ZeRO stage 3 with a pipeline"));
  EXPECT_THAT(rule_broken_by(job, {.shard_size = {5}}), HasSubstr("divisible by the shard size (5)"));
  EXPECT_THAT(rule_broken_by(job, {.pp = {4}, .first_stage_layers = {19}}), HasSubstr("(61) must be divisible"));
  EXPECT_THAT(rule_broken_by(job, {.pp = {4}, .schedule = {Schedule::GPipe}}), HasSubstr("no gpipe schedule"));
}

TEST(LayoutRules, FollowTheFramework) {
  const auto rule = [](const char* framework, const LayoutChoices& choices) {
    return rule_broken_by(job_of("llama-3.1-70b", framework, 96, 96), choices);
  };
  EXPECT_THAT(rule("fsdp", {.tp = {2}}), HasSubstr("fsdp has no tensor parallelism"));
  EXPECT_THAT(rule("megatron-lm", {.pp = {3}}), HasSubstr("layers (80) must be divisible by pp x vpp (3)"));
  EXPECT_THAT(rule("megatron-deepspeed", {.tp = {2}, .sp = {true}}), HasSubstr("no sequence parallelism"));
  EXPECT_THAT(rule("torchtitan", {.zero = {1}}), HasSubstr("no ZeRO stage 1"));
  EXPECT_THAT(rule("nanotron", {.pp = {8}, .micro_batch = {2}}), HasSubstr("at least pp - 1 (7) micro-batches"));
  for (const std::string& framework : framework_names()) EXPECT_EQ(rule(framework.c_str(), {}), "legal") << framework;
}

TEST(LayoutRules, RefuseWhatAFrameworkWouldNotLaunch) {
  const auto rule = [](const char* model, const char* framework, const LayoutChoices& choices) {
    return rule_broken_by(job_of(model, framework, 16, 8), choices);
  };
  EXPECT_THAT(rule("llama-3.1-8b", "torchtitan", {.tp = {8}, .pp = {2}}), HasSubstr("trains in FP32"));
  EXPECT_EQ(rule("llama-3.1-8b", "torchtitan", {.tp = {4}, .pp = {2}, .cp = {2}}), "legal");
  EXPECT_THAT(rule("llama-3.1-8b", "torchtitan", {.pp = {4}}), HasSubstr("at least pp (4) micro-batches"));
  EXPECT_THAT(rule("qwen3-30b-a3b", "torchtitan", {.tp = {4}, .pp = {2}}), HasSubstr("no pipeline for Qwen3"));
  EXPECT_THAT(rule("gpt-oss-20b", "torchtitan", {.cp = {2}}), HasSubstr("for gpt-oss"));
  EXPECT_THAT(rule("gpt-oss-20b", "megatron-core", {.tp = {2}}), HasSubstr("--expert-tp 1"));
  EXPECT_EQ(rule("gpt-oss-20b", "megatron-core", {.tp = {2}, .expert_tp = {1}}), "legal");
  LayoutChoices inner{.pp = {2}, .rank_order = {RankOrder::TpCpPpDp}};
  EXPECT_EQ(rule("llama-3.1-8b", "megatron-core", inner), "legal");
  inner.cp = {2};
  EXPECT_THAT(rule("llama-3.1-8b", "megatron-core", inner), HasSubstr("needs tp x cp (2)"));
}

TEST(LayoutRules, CutExpertGroupsFromAStage) {
  const Job job = job_of("deepseek-v3", "megatron-core", 256, 1024);
  EXPECT_EQ(rule_broken_by(job, {.tp = {2}, .pp = {8}, .ep = {32}, .expert_tp = {1}}), "legal");
  EXPECT_THAT(rule_broken_by(job, {.tp = {2}, .pp = {8}, .ep = {32}}), HasSubstr("ep x expert tp (32 x 2)"));
  EXPECT_THAT(rule_broken_by(job, {.ep = {3}}), HasSubstr("experts (256) must be divisible by ep (3)"));
  EXPECT_THAT(rule_broken_by(job, {.tp = {2}, .sp = {false}}), HasSubstr("needs sequence parallelism"));
}

TEST(LayoutFields, CarryEveryMemberOfALayout) {
  for_random_layouts(300, [](const Job& job, Layout layout) {
    layout.overlap = layout.dp % 2 == 0;
    layout.micro_batch = layout.cp;
    Layout copy;
    LayoutChoices choices;
    const std::string flags = layout_as_flags(layout) + " ";
    for (const LayoutField& field : layout_fields()) {
      field.copy(layout, copy);
      const std::size_t at = flags.find(field.flag() + " ");
      if (field.type == LayoutField::Type::Switch) {
        field.allow(choices, at != std::string::npos ? "on" : "off");
      } else if (at != std::string::npos) {
        field.allow(choices, std::string(split(std::string_view(flags).substr(at), ' ')[1]));
      }
    }
    ASSERT_EQ(copy, layout);
    ASSERT_EQ(complete_layout(job, choices), layout) << flags;
  });
}

TEST(Job, RefusesAPrecisionThatTheGpuLacks) {
  Job job = job_of("gpt2", "megatron-core", 8, 8);
  job.precision = Precision::Fp8;
  job.cluster = cluster::cluster_preset("dgx-a100");
  EXPECT_THAT(test::refusal([&] { require_runnable(job); }), HasSubstr("no FP8"));
}

TEST(Stages, SplitAsEachFrameworkDoes) {
  const auto job = [](const char* framework) { return job_of("llama-3.2-1b", framework, 24, 48); };
  EXPECT_THAT(chunk_layers(job("megatron-core"), {.pp = {6}}), ElementsAre(2, 3, 3, 3, 3, 2));
  EXPECT_THAT(chunk_layers(job("megatron-deepspeed"), {.pp = {6}}), ElementsAre(3, 3, 3, 3, 2, 2));
  // The head weighs 3.9 layers, so a stage's share is 4.98.
  EXPECT_THAT(chunk_layers(job("nanotron"), {.pp = {4}}), ElementsAre(5, 5, 5, 1));
  EXPECT_THAT(
      chunk_layers(job("megatron-core"), {.pp = {3}, .vpp = {2}, .first_stage_layers = {5}, .last_stage_layers = {3}}),
      ElementsAre(2, 4, 2, 3, 4, 1));
}

TEST(LayoutRules, OfOneModelFamilyDoNotFollowItsShape) {
  Job job = job_of("llama-3.1-8b", "torchtitan", 8, 16);
  const auto with_pipeline = [&](const std::string& type) {
    job.model = parse_hugging_face_config(R"({"model_type": ")" + type + R"(", "num_hidden_layers": 32,
        "hidden_size": 4096, "num_attention_heads": 32, "intermediate_size": 11008, "vocab_size": 100352})",
                                          "test");
    EXPECT_TRUE(job.model.spec().qk_norm);
    return rule_broken_by(job, {.pp = {2}});
  };
  EXPECT_EQ(with_pipeline("olmo2"), "legal");
  EXPECT_THAT(with_pipeline("qwen3"), HasSubstr("no pipeline for Qwen3"));
}

TEST(Stages, NanotronCanLeaveTheLastStageOnlyTheLoss) {
  const Job job = job_of("llama-3.2-1b", "nanotron", 8, 48);
  const Layout layout = complete_layout(job, {.pp = {8}});
  const Stages stages(job, layout);
  EXPECT_TRUE(stages.chunk(6).has(Block::Head));
  EXPECT_FALSE(stages.chunk(7).has(Block::Head));
  EXPECT_EQ(stages.chunk(7).layers, 0);
}

TEST(Stages, HoldEveryLayerOnce) {
  for_random_layouts(1500, [](const Job& job, const Layout& layout) {
    const Stages stages(job, layout);
    std::vector<Chunk> ranks(static_cast<std::size_t>(layout.pp));
    int next_layer = 0;
    for (int index = 0; index < layout.chunks(); ++index) {
      const Chunk chunk = stages.chunk(index);
      ASSERT_TRUE(chunk.first_layer == next_layer && chunk.layers >= 0);
      next_layer += chunk.layers;
      Chunk& rank = ranks[static_cast<std::size_t>(schedule_of(layout.schedule).rank_of(index, layout.pp))];
      rank.layers += chunk.layers;
      for (int layer = chunk.first_layer; layer < next_layer; ++layer) ++rank.blocks[slot(job.model.block_of(layer))];
      for (const Block end : {Block::Embedding, Block::Head, Block::Loss})
        rank.blocks[slot(end)] += chunk.blocks[slot(end)];
    }
    ASSERT_EQ(next_layer, job.model.layers());
    for (int rank = 0; rank < layout.pp; ++rank) {
      ASSERT_EQ(stages.rank(rank).layers, ranks[static_cast<std::size_t>(rank)].layers);
      ASSERT_EQ(stages.rank(rank).blocks, ranks[static_cast<std::size_t>(rank)].blocks);
    }
  });
}

std::vector<PipelineWork> order_of(const Layout& layout, int micro_batches, int rank) {
  return schedule_of(layout.schedule).order({layout.pp, layout.vpp, micro_batches}, rank);
}

/// For one sequence, by a model's first layer.
Bytes saved_by_a_layer(const Job& job, const Layout& layout) {
  return Footprints(job, FootprintKey::of(job, layout)).blocks[slot(Block::FirstLayer)].saved;
}

/// Runs the ranks' orders with passes of one time unit and instant sends. Returns the step's length, or -1 on deadlock.
int schedule_length(const Layout& layout, int micro_batches) {
  std::vector<std::vector<PipelineWork>> orders;
  std::size_t total = 0;
  for (int rank = 0; rank < layout.pp; ++rank) {
    orders.push_back(order_of(layout, micro_batches, rank));
    total += orders.back().size();
    std::ranges::reverse(orders.back());
  }
  std::set<std::tuple<Pass, int, int>> done;
  int time = 0;
  for (; done.size() < total; ++time) {
    std::vector<std::tuple<Pass, int, int>> now;
    for (int rank = 0; rank < layout.pp; ++rank) {
      std::vector<PipelineWork>& order = orders[static_cast<std::size_t>(rank)];
      if (order.empty()) continue;
      const auto [pass, batch, own_chunk, joins_next] = order.back();
      const int chunk = schedule_of(layout.schedule).chunk_at(rank, own_chunk, layout.pp);
      std::tuple needs{Pass::Backward, batch, pass == Pass::Backward ? chunk + 1 : chunk};
      if (pass == Pass::Forward) needs = {Pass::Forward, batch, chunk - 1};
      if (pass == Pass::Backward && chunk == layout.chunks() - 1) needs = {Pass::Forward, batch, chunk};
      if (std::get<2>(needs) >= 0 && !done.contains(needs)) continue;
      now.emplace_back(pass, batch, chunk);
      order.pop_back();
    }
    if (now.empty()) return -1;
    done.insert(now.begin(), now.end());
  }
  return time;
}

TEST(Schedule, HasThePublishedBubble) {
  EXPECT_EQ(schedule_length({.pp = 4}, 8), 2 * (8 + 3));
  EXPECT_EQ(schedule_length({.pp = 4, .schedule = Schedule::GPipe}, 8), 2 * (8 + 3));
  EXPECT_EQ(schedule_length({.pp = 4, .vpp = 3, .schedule = Schedule::Interleaved}, 8), 2 * (8 * 3 + 3));
  EXPECT_EQ(schedule_length({.pp = 4, .schedule = Schedule::ZeroBubble}, 8), 3 * 8 + 3);  // A third of 1F1B's 3 x 3.
}

TEST(Schedule, NeverDeadlocksAndHoldsWhatItSays) {
  for_random_layouts(200, [](const Job& job, const Layout& layout) {
    const int micro_batches = job.micro_batches(layout);
    ASSERT_GT(schedule_length(layout, micro_batches), 0);
    const PipelineSchedule& schedule = schedule_of(layout.schedule);
    const Pass frees = schedule.traits.splits_backward ? Pass::WeightGradient : Pass::Backward;
    for (int rank = 0; rank < layout.pp; ++rank) {
      int held = 0;
      int most = 0;
      for (const PipelineWork& work : order_of(layout, micro_batches, rank)) {
        held += static_cast<int>(work.pass == Pass::Forward) - static_cast<int>(work.pass == frees);
        most = std::max(most, held);
      }
      ASSERT_EQ(held, 0);
      const PassesHeld passes = schedule.held(job.pipeline(layout), rank, 0);
      ASSERT_EQ(most, passes.of_each_chunk * layout.vpp + passes.further);
      for (int nth = 0; nth < layout.vpp; ++nth) {
        ASSERT_EQ(schedule.rank_of(schedule.chunk_at(rank, nth, layout.pp), layout.pp), rank);
      }
    }
  });
}

TEST(Memory, SavesWhatKorthikantiCounts) {
  Job job = job_of("gpt3-175b", "megatron-lm", 8, 8);
  job.seq = 2048;
  constexpr double kSbh = 2048.0 * 12288;
  constexpr double kScores = 5.0 * 96 * 2048 / 12288;
  const auto saved = [&](bool sp, Recompute recompute) {
    return saved_by_a_layer(job, {.tp = 8, .sp = sp, .recompute = recompute}).value();
  };
  EXPECT_DOUBLE_EQ(saved(false, Recompute::None), kSbh * (10 + (24 + kScores) / 8));
  EXPECT_DOUBLE_EQ(saved(true, Recompute::None), kSbh * (34 + kScores) / 8);
  EXPECT_DOUBLE_EQ(saved(false, Recompute::Selective), kSbh * (10 + 24.0 / 8));
  EXPECT_DOUBLE_EQ(saved(true, Recompute::Selective), kSbh * 34 / 8);
  EXPECT_DOUBLE_EQ(saved(false, Recompute::Full), kSbh * 2);
}

TEST(Memory, ShardsWhatEachZeroStageShards) {
  const Job job = job_of("llama-3.1-8b", "megatron-core", 16, 64);
  const double parameters = count_parameters(job.model).total;
  const auto per_parameter = [&](Bytes bytes) { return bytes.value() / parameters; };
  EXPECT_DOUBLE_EQ(per_parameter(memory_of(job, {.zero = {0}}).optimizer), 12);
  EXPECT_DOUBLE_EQ(per_parameter(memory_of(job, {.zero = {1}}).optimizer), 12.0 / 16);
  EXPECT_DOUBLE_EQ(per_parameter(memory_of(job, {.zero = {1}, .shard_size = {8}}).optimizer), 12.0 / 8);
  EXPECT_NEAR(per_parameter(memory_of(job, {.zero = {1}}).gradients), 4, 0.14);  // The head's passes through too.
  EXPECT_NEAR(per_parameter(memory_of(job, {.zero = {2}}).gradients), 4.0 / 16, 0.14);
  EXPECT_DOUBLE_EQ(per_parameter(memory_of(job, {.zero = {2}}).weights), 2);
  EXPECT_DOUBLE_EQ(per_parameter(memory_of(job, {.zero = {3}}).weights), 2.0 / 16);
}

TEST(Memory, OfTorchtitansPipelineHasWholeGradientsAndEveryReceiveBuffer) {
  const Job job = job_of("llama-3.1-8b", "torchtitan", 16, 256);
  const Layout layout = complete_layout(job, {.pp = {4}, .vpp = {2}});
  const MemoryUse middle = memory_by_rank(job, layout).at(1);
  EXPECT_NEAR(middle.gradients / middle.weights, 2, 0.1);
  const Bytes one_message = Footprints(job, FootprintKey::of(job, layout)).hidden_state;
  EXPECT_GT(middle.buffers, one_message * 64 * 2 * 2);
  EXPECT_LT(middle.buffers, one_message * 64 * 2 * 2 + gibibytes(2));
}

TEST(Memory, OfDualPipeVsFirstRankHasATiedMatrixTwice) {
  Job job = job_of("gemma-2-9b", "torchtitan", 8, 16);
  const LayoutChoices choices{.pp = {4}, .schedule = {Schedule::DualPipeV}};
  const MemoryUse tied = memory_of(job, choices);
  layers::ModelSpec spec = job.model.spec();
  spec.tied_embeddings = false;
  job.model = Model(spec);
  EXPECT_EQ(tied.needed(), memory_of(job, choices).needed());
}

TEST(Memory, ShardsExpertsOverTheirOwnReplicas) {
  const Job job = job_of("mixtral-8x7b", "megatron-core", 16, 64);
  const ParameterCount count = count_parameters(job.model);
  const MemoryUse use = memory_of(job, {.ep = {8}});
  EXPECT_DOUBLE_EQ(use.weights.value(), 2 * (count.total - count.experts + count.experts / 8));
  EXPECT_DOUBLE_EQ(use.optimizer.value(), 12 * count.total / 16);
}

TEST(Memory, PeakIsThatOfTheFullestRank) {
  for_random_layouts(3000, [](const Job& job, const Layout& layout) {
    const std::vector<MemoryUse> ranks = memory_by_rank(job, layout);
    ASSERT_EQ(peak_memory(job, layout).needed().value(),
              std::ranges::max(ranks, {}, &MemoryUse::needed).needed().value());
    for (const MemoryUse& use : ranks) {
      ASSERT_GE(std::min({use.weights, use.gradients, use.activations, use.logits, use.buffers}).value(), 0);
    }
  });
}

int most_layers_in_flight(const Job& job, const Layout& layout, int rank) {
  const Stages stages(job, layout);
  int layers = 0;
  int most = 0;
  for (const PipelineWork& work : order_of(layout, job.micro_batches(layout), rank)) {
    layers += (work.pass == Pass::Forward ? 1 : -1) * stages.chunk(rank, work.chunk).layers;
    most = std::max(most, layers);
  }
  return most;
}

TEST(Memory, ClosedFormNeverHoldsLessThanAWalkThroughTheSchedule) {
  Job job = job_of("llama-3.1-405b", "megatron-core", 8, 1);
  job.seq = 1 << 17;  // So that activations outweigh any gradient.
  for (int shape = 0; shape < 15 * 8; ++shape) {
    const int pp = 2 + shape / 8;
    job.gpus = 8 * pp;
    job.global_batch = 3 * pp;
    const Layout layout = complete_layout(job, {.tp = {8}, .pp = {pp}, .vpp = {1 + shape % 8}});
    const Bytes layer = saved_by_a_layer(job, layout);
    for (const MemoryUse& use : memory_by_rank(job, layout)) {
      const double surplus = use.activations / layer - most_layers_in_flight(job, layout, use.rank);
      ASSERT_GE(surplus, 0) << pp << " x " << layout.vpp << ", rank " << use.rank;
      ASSERT_LT(surplus, use.rank == pp - 1 && layout.vpp > 1 ? pp * layout.vpp / 2 + 1 : 1)
          << pp << " x " << layout.vpp;
    }
  }
}

}  // namespace
}  // namespace weft
