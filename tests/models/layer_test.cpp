// What holds of every kind of layer, and the dispatcher seam, tried with a dispatcher that exists only here.

#include <gtest/gtest.h>

#include "layers/dispatchers/dispatcher.h"
#include "layers/kinds.h"
#include "model/model_file.h"
#include "model/totals.h"

namespace weft {
namespace {
using namespace layers;
using namespace model;

/// Counts a second for each FLOP of a GEMM, and nothing for other kernels.
class FlopCounter final : public KernelCosts {
 public:
  [[nodiscard]] KernelCost gemm(const Gemm& shape) const override { return {Seconds(shape.flops().value())}; }
};

class DirectDispatcher final : public Dispatcher {
 public:
  DirectDispatcher() : Dispatcher({}) {}
  void dispatch(OperatorList& ops, const RoutedTokens& tokens) const override {
    ops.collective({Peers::Expert, Op::SendRecv, Bytes(tokens.rows * tokens.width)}, Op::SendRecv);
  }
  void combine(OperatorList& /*ops*/, const RoutedTokens& /*tokens*/) const override {}
};

TEST(Layers, TheGemmsThatAreTimedAreTheWeightsThatAreCounted) {
  for (const std::string& name : model_preset_names()) {
    const Model model = load_model(name);
    const LayerContext context{.seq = 512};
    const FlopCounter counter;
    OperatorList ops(model.spec(), context, counter);
    for (const Block block : model.layer_blocks()) {
      model.describe(ops, block);
      double forward = 0, backward = 0, weights = 0;
      for (const Operator& op : ops.operators()) {
        if (op.mixing_flops > Flops()) continue;  // A scan is priced in part as a GEMM, but has no matrix.
        for (const Piece& piece : ops.forward_of(op)) forward += piece.kernels.clocked.value();
        for (const Piece& piece : ops.backward_of(op)) backward += piece.kernels.clocked.value();
        weights += op.parameters.split + op.parameters.replicated + op.parameters.experts * op.active_share;
      }
      EXPECT_NEAR(forward / (2 * weights * context.seq), 1, 0.002) << name;  // Norms and biases are no GEMMs.
      EXPECT_NEAR(backward / forward, 2, 1e-9) << name;
    }
  }
}

/// The sums over one layer's operators.
struct LayerSums {
  double parameters = 0;  ///< Of all TP ranks, without the routed experts.
  Flops mixing;
  Bytes saved;
  std::vector<Collective> forward;
};

LayerSums sum_layer(const Model& model, int layer, const LayerContext& context) {
  const KernelCosts free;
  OperatorList ops(model.spec(), context, free);
  model.describe(ops, model.block_of(layer));
  LayerSums sums;
  for (const Operator& op : ops.operators()) {
    sums.parameters += op.parameters.split * context.split.tp + op.parameters.replicated;
    sums.mixing += op.mixing_flops;
    sums.saved += op.saved;
    for (const Piece& piece : ops.forward_of(op)) {
      if (piece.collective) sums.forward.push_back(*piece.collective);
    }
  }
  return sums;
}

TEST(Layers, KeepTheirParametersAndSaveLessWhateverTheSplit) {
  for (const std::string& name : model_preset_names()) {
    const Model model = load_model(name);
    for (const LayerSplit split : {LayerSplit{.tp = 2, .sp = true}, {.cp = 4}, {.tp = 8, .cp = 2, .sp = true}}) {
      if (!model.can_split(split, {}, {})) continue;
      for (int layer = 0; layer < 6; ++layer) {
        const LayerSums whole = sum_layer(model, layer, {.seq = 8192});
        const LayerSums part = sum_layer(model, layer, {.split = split, .seq = 8192});
        EXPECT_DOUBLE_EQ(part.parameters, whole.parameters) << name;
        EXPECT_LT(part.saved, whole.saved) << name;
        EXPECT_GE(part.saved * split.tp * split.cp, whole.saved * 0.999) << name;
      }
    }
  }
}

TEST(SparseAttention, AttendsToAllKeysOfAShortSequenceAndTheChosenOnesOfALongOne) {
  const Model dense = load_model("deepseek-v3"), sparse = load_model("deepseek-v3.2");
  const auto per_token = [](const Model& model, int seq) {
    return sum_layer(model, 0, {.seq = seq}).mixing.value() / seq;
  };
  constexpr double kPerKey = 2 * 128 * (192 + 128), kPerIndexKey = 2 * 64 * 128;
  EXPECT_DOUBLE_EQ(per_token(sparse, 2048), per_token(dense, 2048) + kPerIndexKey * 1024);
  constexpr double kChosen = 2048 - 2048.0 * 2048 / (2 * 131072);
  EXPECT_DOUBLE_EQ(per_token(sparse, 131072), kPerKey * kChosen + kPerIndexKey * (65536 + 2 * kChosen) / 3);
}

TEST(SparseAttention, GathersItsCompressedKeysWhateverTheFrameworksExchange) {
  const LayerContext context{.split = {.cp = 4}, .seq = 8192, .context_exchange = ContextExchange::Ring};
  const Collective gather{Peers::Context, Op::AllGather, Bytes(2 * 8192 * (512 + 64 + 128))};
  EXPECT_EQ(sum_layer(load_model("deepseek-v3.2"), 0, context).forward, std::vector{gather});
}

TEST(CompressedAttention, AddsOneKeyForEachEarlierBlockToItsWindow) {
  const Model model = load_model("deepseek-v4-flash");
  constexpr int kSeq = 65536;
  const auto keys = [&](int layer) {
    return sum_layer(model, layer, {.seq = kSeq}).mixing.value() / (4.0 * kSeq * 64 * 512);
  };
  EXPECT_NEAR(keys(0), 128, 0.2);
  EXPECT_NEAR(keys(3), 128 + kSeq / 128.0 / 2, 0.2);
  EXPECT_FALSE(model.can_split({.tp = 2}, {}, {}));
  EXPECT_TRUE(model.can_split({.cp = 8, .ep = 64}, {}, {}));
}

TEST(ChunkedAttention, DoesHalfTheWorkOfAWindowOfTheSameSize) {
  const Model model = load_model("llama-4-maverick");
  const auto keys = [&](int layer, int seq) {
    return sum_layer(model, layer, {.seq = seq}).mixing.value() / (4.0 * seq * 40 * 128);
  };
  EXPECT_DOUBLE_EQ(keys(0, 1024), 512);
  EXPECT_DOUBLE_EQ(keys(0, 65536), 4096);
  EXPECT_DOUBLE_EQ(keys(0, 8192 + 4096), (2 * 4096 + 2048) / 3.0);
  EXPECT_DOUBLE_EQ(keys(3, 65536), 32768);
}

TEST(GatedDelta, CostsTheSameForEachTokenAndSplitsItsKeyHeads) {
  const Model model = load_model("qwen3.5-27b");
  EXPECT_EQ(sum_layer(model, 0, {.seq = 65536}).mixing, sum_layer(model, 0, {.seq = 1024}).mixing * 64);
  EXPECT_TRUE(model.can_split({.tp = 4, .cp = 4}, {}, {}));
  EXPECT_FALSE(model.can_split({.tp = 4, .cp = 8}, {}, {}));
}

TEST(Layers, WindowedOnesWithTheirOwnHeadsDifferInSize) {
  EXPECT_EQ(load_model("gemma-3-27b").same_size_from(), 0);
  EXPECT_EQ(load_model("gemma-4-26b-a4b").same_size_from(), 29);
}

TEST(Layers, NameWhatNoMeasuredRunHas) {
  using Words = std::vector<std::string>;
  EXPECT_EQ(load_model("kimi-k2").unmeasured_parts(), Words{});
  EXPECT_EQ(load_model("qwen3.5-27b").unmeasured_parts(), Words{"Gated DeltaNet layers"});
  EXPECT_EQ(load_model("gemma-4-26b-a4b").unmeasured_parts(), Words{"attention heads wider than 256"});
  EXPECT_EQ(load_model("deepseek-v4-flash").unmeasured_parts().back(), "hyper-connections");
}

/// Nemotron-H 8B's Mamba layer.
Model mamba_model() {
  return Model({.layers = 1, .hidden = 4096, .vocab = 128, .pattern = {"mamba2"}, .mamba2 = StateSpace{.heads = 128}});
}

TEST(Mamba, HasTheParametersOfItsPartsWhateverTheSplit) {
  const Model model = mamba_model();
  const double in_projection = 4096.0 * (2 * 8192 + 2 * 8 * 128 + 128), convolution = (8192 + 2 * 8 * 128) * (4 + 1);
  for (const LayerSplit split : {LayerSplit{}, {.tp = 4}, {.tp = 8, .cp = 4, .sp = true}}) {
    const LayerContext context{.split = split, .seq = 4096};
    const KernelCosts free;
    OperatorList ops(model.spec(), context, free);
    mamba2().describe(ops, 0);
    double parameters = 0;
    for (const Operator& op : ops.operators()) parameters += op.parameters.split * split.tp + op.parameters.replicated;
    EXPECT_EQ(parameters, in_projection + convolution + 3 * 128 + 8192 + 8192.0 * 4096);
  }
}

TEST(Mamba, CostsTheSameForEachTokenOfAnySequence) {
  const Model model = mamba_model();
  EXPECT_DOUBLE_EQ(flops_per_token(model, 1 << 17).value(), flops_per_token(model, 1024).value());
}

TEST(Mamba, SplitsAsMegatronAllows) {
  const Model model = mamba_model();
  EXPECT_TRUE(model.can_split({.tp = 8, .cp = 16}, {}, {}));
  EXPECT_FALSE(model.can_split({.tp = 16}, {}, {}));
  EXPECT_FALSE(model.can_split({.tp = 8, .cp = 32}, {}, {}));
}

TEST(Layers, ExpertsSendWhatTheirDispatcherSays) {
  const Model model = load_model("mixtral-8x7b");
  const DirectDispatcher direct;
  const auto collectives = [&](const Dispatcher* dispatcher) {
    const LayerContext context{.split = {.ep = 8}, .seq = 512, .dispatcher = dispatcher};
    const KernelCosts free;
    OperatorList ops(model.spec(), context, free);
    moe().describe(ops, 0);
    std::vector<Collective> sent;
    for (const Operator& op : ops.operators()) {
      for (const Piece& piece : ops.forward_of(op)) {
        if (piece.collective) sent.push_back(*piece.collective);
      }
    }
    return sent;
  };
  const Bytes values(2 * 512 * 4096);
  EXPECT_EQ(collectives(nullptr), std::vector<Collective>(2, {Peers::Expert, Op::AllToAll, values * 2}));
  EXPECT_EQ(collectives(&direct), std::vector<Collective>(1, {Peers::Expert, Op::SendRecv, values}));
}

}  // namespace
}  // namespace weft
