// A mixture of experts. An expert group waits for its busiest rank at each exchange, so that is the rank described.

#include <algorithm>

#include "core/unit_text.h"
#include "layers/dispatchers/dispatcher.h"
#include "layers/kinds.h"
#include "layers/mlp.h"

namespace weft::layers {
namespace {

constexpr int kMaxExpertGroups = 512;

/// The rows that the busiest rank's experts get, for each token of one rank.
double rows_per_token(const OperatorList& ops, const Experts& experts) {
  const ExpertLoad& load = ops.context.load;
  if (load.capacity_factor) return experts.top_k * *load.capacity_factor;
  // At worst every token of the group picks as many of one rank's experts as it can.
  return std::min<double>(experts.top_k * load.imbalance, std::min(experts.count, experts.top_k * ops.split.ep));
}

/// A grouped GEMM leaves the biases' gradients to a sum over its result's. The second bias must be weighted by each
/// token's FP32 score, so unless the experts are fused it is added expert by expert in FP32: multiply, add, join and
/// convert (Megatron-Core's moe/experts.py, and likewise NeMo Automodel).
void add_expert_biases(OperatorList& ops, double up_values, double down_values, double local_experts) {
  // Eagerly, each half is clamped and the two are joined; backward, each half's mask is made and applied.
  const bool clamps = ops.model.gated_mlp && !ops.context.kernels.fused_clamp && !ops.context.fused_experts;
  ops.elementwise(up_values, clamps ? 8 : 0, clamps ? 18 : 2, clamps ? 4 : 1);
  if (ops.context.fused_experts) {
    ops.elementwise(down_values, 4, 4);
  } else {
    ops.add();
    ops.forward(ops.costs.stream(Bytes(28 * down_values), 2 + 2 * local_experts));
    ops.backward(ops.costs.stream(Bytes(56 * down_values), 2 + 2 * local_experts));
  }
}

void add_routed_experts(OperatorList& ops, const Experts& experts, const RoutedTokens& routed) {
  const ModelSpec& model = ops.model;
  const double expert_tp = ops.split.expert_tp;
  const std::optional<Scaling> scaling = ops.scaling();
  const double padding = scaling ? routed.local_experts * traits_of(*scaling).padding / 2 : 0;
  const double rows = routed.rows * expert_tp + padding, width = experts.ffn / expert_tp;
  const double active_share = static_cast<double>(experts.top_k) / experts.count;
  // Memory is counted as if TP ranks always divide the tokens among them, as they do with sequence parallelism.
  const double saved_rows = ops.tokens / ops.split.tp * rows_per_token(ops, experts) * expert_tp;

  Linear linear{rows / routed.local_experts, routed.width, up_width(model, width), model.mlp_bias};
  linear.experts = routed.local_experts;
  linear.parts = model.gated_mlp ? 2 : 1;
  Operator& up = ops.local_linear(linear);
  up.active_share = active_share;
  up.saved = ops.gemm_input(saved_rows * routed.width);
  up.gradients = Bytes(4 * saved_rows * routed.width);
  up.offloads = true;
  up.awaits_counts = !ops.context.load.capacity_factor && !ops.context.fused_experts;
  add_activation(ops, rows * width, saved_rows * width);
  ops.last().offloads = true;
  Operator& down = ops.local_linear({linear.tokens, width, routed.width, false, true, routed.local_experts});
  down.active_share = active_share;
  if (!model.mlp_bias) return;
  down.parameters.experts += routed.local_experts * routed.width / expert_tp;
  add_expert_biases(ops, rows * up_width(model, width), rows * routed.width, routed.local_experts);
}

class Moe final : public Sublayer {
 public:
  constexpr Moe() : Sublayer({.name = "moe", .title = "Experts", .parameter_group = "MLP", .role = Role::Mlp}) {}

  [[nodiscard]] std::vector<cluster::Field<ModelSpec>> fields() const override {
    constexpr auto kSection = &ModelSpec::experts;
    return {section_field("experts.count", kSection, &Experts::count, kMaxHeads),
            section_field("experts.top_k", kSection, &Experts::top_k, kMaxHeads),
            section_field("experts.ffn", kSection, &Experts::ffn, kMaxWidth),
            section_field("experts.shared_ffn", kSection, &Experts::shared_ffn, kMaxWidth),
            section_field("experts.dense_layers", kSection, &Experts::dense_layers, kMaxLayers),
            section_field("experts.latent", kSection, &Experts::latent, kMaxWidth),
            rare_field(section_field("experts.groups", kSection, &Experts::groups, kMaxExpertGroups), "0"),
            rare_field(section_field("experts.top_groups", kSection, &Experts::top_groups, kMaxExpertGroups), "0")};
  }

  void validate(const ModelSpec& model) const override {
    const Experts experts = model.experts.value_or(Experts{});
    require_size("experts.count", experts.count, 1, kMaxHeads);
    require_size("experts.top_k", experts.top_k, 1, experts.count);
    require_size("experts.ffn", experts.ffn, 1, kMaxWidth);
    require_size("experts.shared_ffn", experts.shared_ffn, 0, kMaxWidth);
    require_size("experts.latent", experts.latent, 0, kMaxWidth);
    if (experts.groups == 0 && experts.top_groups == 0) return;
    require_size("experts.groups", experts.groups, 1, kMaxExpertGroups);
    require_size("experts.top_groups", experts.top_groups, 1, experts.groups);
    if (experts.count % experts.groups == 0 && experts.count / experts.groups * experts.top_groups >= experts.top_k)
      return;
    throw InputError(
        "'experts.groups' must divide 'experts.count', and 'top_groups' of them must hold 'top_k' experts");
  }

  [[nodiscard]] std::string summary(const ModelSpec& model) const override {
    const Experts& experts = *model.experts;
    std::string words = fmt::format("{} of {} per token, {}, {} wide", experts.top_k, experts.count,
                                    model.gated_mlp ? "gated" : "plain", format_integer(experts.ffn));
    if (experts.groups > 0) words += fmt::format(", from {} of {} groups", experts.top_groups, experts.groups);
    if (experts.latent > 0) words += fmt::format(", in a latent space of {}", format_integer(experts.latent));
    if (experts.shared_ffn > 0)
      words += fmt::format("; shared ones {} wide in all", format_integer(experts.shared_ffn));
    return words;
  }

  [[nodiscard]] bool can_split(const ModelSpec& model, const LayerSplit& split, const SplitAbilities& /*framework*/,
                               Broken broken) const override {
    const Experts& experts = *model.experts;
    if (experts.count % split.ep != 0) {
      return broken("the experts ({}) must be divisible by ep ({})", experts.count, split.ep);
    }
    return experts.ffn % split.expert_tp == 0 ||
           broken("an expert's width ({}) must be divisible by expert tp ({})", experts.ffn, split.expert_tp);
  }

  void describe(OperatorList& ops, int /*window*/) const override {
    const Experts& experts = *ops.model.experts;
    const Dispatcher& dispatcher =
        ops.context.dispatcher != nullptr ? *ops.context.dispatcher : all_to_all_dispatcher();
    const double hidden = ops.model.hidden, count = experts.count, latent = experts.latent;
    const RoutedTokens routed{ops.own_tokens * rows_per_token(ops, experts), latent > 0 ? latent : hidden,
                              count / ops.split.ep};

    ops.region = Module::Moe;
    ops.local_linear({.tokens = ops.own_tokens, .in = hidden, .out = count, .low_precision = false});
    // The router finds scores, the top k, counts and the balancing loss. It saves FP32 scores before and after top-k.
    ops.elementwise(ops.own_tokens * count, 40, 24, 12).saved = Bytes(8 * ops.own_tokens * count);
    if (latent > 0) ops.local_linear({ops.own_tokens, hidden, latent, ops.model.mlp_bias});
    ops.is_routed = true;
    dispatcher.dispatch(ops, routed);
    add_routed_experts(ops, experts, routed);
    dispatcher.combine(ops, routed);
    ops.is_routed = false;
    if (latent > 0) {
      ops.local_linear({ops.own_tokens, latent, hidden, ops.model.mlp_bias}).saved =
          ops.gemm_input(ops.own_tokens * latent);
    }
    ops.region = Module::SharedExperts;
    if (experts.shared_ffn > 0) add_mlp(ops, experts.shared_ffn, false);
  }
};

constexpr Moe kMoe;

}  // namespace

const Sublayer& moe() { return kMoe; }

}  // namespace weft::layers
