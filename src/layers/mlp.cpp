#include "layers/mlp.h"

#include "core/unit_text.h"
#include "layers/kinds.h"

namespace weft::layers {
namespace {

class Mlp final : public Sublayer {
 public:
  constexpr Mlp() : Sublayer({.name = "mlp", .title = "MLP", .parameter_group = "MLP", .role = Role::Mlp}) {}

  void validate(const ModelSpec& model) const override { require_size("ffn", model.ffn, 1, kMaxWidth); }

  [[nodiscard]] std::string summary(const ModelSpec& model) const override {
    return fmt::format("{}, {} wide", model.gated_mlp ? "gated" : "plain", format_integer(model.ffn));
  }

  [[nodiscard]] bool can_split(const ModelSpec& model, const LayerSplit& split, const SplitAbilities& /*framework*/,
                               Broken broken) const override {
    return model.ffn % split.tp == 0 ||
           broken("the MLP's width ({}) must be divisible by tp ({})", model.ffn, split.tp);
  }

  void describe(OperatorList& ops, int /*window*/) const override {
    ops.region = Module::Mlp;
    add_mlp(ops, ops.model.ffn, ops.model.mlp_bias);
  }
};

constexpr Mlp kMlp;

}  // namespace

const Sublayer& mlp() { return kMlp; }

void add_activation(OperatorList& ops, double elements, double saved_elements) {
  const bool fused = ops.context.kernels.fused_activation;
  const bool gated = ops.model.gated_mlp;
  // Fused experts activate a tile before it leaves the GEMM, so only their backward pass reads the input again.
  Operator& op = ops.is_routed && ops.context.fused_experts ? ops.elementwise(elements, 2, 6, 0)
                 : gated ? ops.elementwise(elements, fused ? 6 : 10, fused ? 10 : 22, fused ? 1 : 3)
                         : ops.elementwise(elements, 4, ops.model.mlp_bias ? 8 : 6);
  // It saves its input, and the second GEMM saves its output. An unfused gate also saves the activated half.
  const Bytes input(2 * up_width(ops.model, saved_elements));
  op.saved = input + Bytes(gated && !fused ? 2 * saved_elements : 0);
  op.gradients = input;
  ops.save_output(ops.is_routed ? std::optional(Module::MoeActivation) : std::nullopt, saved_elements);
}

void add_mlp(OperatorList& ops, double width, bool output_bias) {
  const double own = width / ops.split.tp, hidden = ops.model.hidden;
  ops.column_linear(
      {ops.tokens, hidden, up_width(ops.model, own), ops.model.mlp_bias, true, 0, ops.model.gated_mlp ? 2 : 1});
  add_activation(ops, ops.tokens * own, ops.tokens * own);
  ops.row_linear({ops.tokens, own, hidden, output_bias});
}

}  // namespace weft::layers
