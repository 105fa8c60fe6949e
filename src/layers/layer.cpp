#include "layers/layer.h"

#include "core/unit_text.h"
#include "layers/hyper_connections.h"
#include "layers/kinds.h"

namespace weft::layers {
namespace {

const Sublayer& sublayer_named(std::string_view name) {
  std::vector<std::string> names;
  for (const auto kind : kSublayerKinds) {
    if (kind().traits.name == lower(name)) return kind();
    names.emplace_back(kind().traits.name);
  }
  throw InputError(unknown_name_message("kind of layer", name, names));
}

void add_residual(OperatorList& ops) {
  const double elements = ops.own_tokens * ops.model.hidden;
  ops.elementwise(elements, 6, 6);
  if (!ops.model.dropout) return;
  if (ops.context.kernels.fused_residual) {
    ops.backward(ops.costs.elementwise(Bytes(elements * 5), 1));
  } else {
    ops.elementwise(elements, 5, 5);
  }
  ops.last().saved = Bytes(elements);  // Dropout's mask takes a byte for each element.
}

/// With no norm of its own, a sublayer reads the input that the one before it has saved.
void add_sublayer(OperatorList& ops, const Sublayer& sublayer, int norms, int window) {
  read_residual_streams(ops);
  for (int norm = 0; norm < norms; ++norm) ops.norm(ops.own_tokens, ops.model.hidden);
  if (norms > 0) ops.save_output(Module::LayerNorm, ops.own_tokens * ops.model.hidden);
  ops.owner = &sublayer;
  sublayer.describe(ops, window);
  ops.owner = nullptr;
  ops.region.reset();
  add_residual(ops);
  write_residual_streams(ops);
}

}  // namespace

cluster::Field<ModelSpec> rare_field(const cluster::Field<ModelSpec>& field, const std::string& usual) {
  return cluster::only_if([write = field.write, usual](const ModelSpec& spec) { return write(spec) != usual; }, field);
}

void require_size(std::string_view key, int value, int least, int most) {
  if (value == 0 && least > 0) throw InputError(fmt::format("'{}' is missing or 0", key));
  if (value >= least && value <= most) return;
  throw InputError(fmt::format("'{}' is {}, and must be from {} to {}", key, value, least, format_integer(most)));
}

Layer parse_layer(std::string_view text) {
  Layer layer;
  for (const std::string_view name : split(text, '+')) {
    const Sublayer& kind = sublayer_named(trim(name));
    const bool mixes = kind.traits.role == Sublayer::Role::Mixer;
    if (layer.mlp != nullptr || (mixes && layer.mixer != nullptr)) {
      throw InputError(in_quotes(text) + " is not a layer; give a mixer, an MLP, or both as in 'attention+mlp'");
    }
    (mixes ? layer.mixer : layer.mlp) = &kind;
  }
  return layer;
}

void describe_layer(OperatorList& ops, const Layer& layer) {
  if (layer.mixer != nullptr) add_sublayer(ops, *layer.mixer, 1, layer.window);
  if (layer.mlp != nullptr)
    add_sublayer(ops, *layer.mlp, layer.mixer != nullptr ? ops.model.norms_per_layer - 1 : 1, 0);
}

}  // namespace weft::layers
