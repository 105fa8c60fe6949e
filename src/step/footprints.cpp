#include "step/footprints.h"

#include <algorithm>

namespace weft::step {
namespace {

GpuParameters sum_parameters(const layers::OperatorList& ops) {
  const std::optional<layers::Lora>& lora = ops.context.lora;
  GpuParameters sum;
  for (const layers::Operator& op : ops.operators()) {
    const layers::Parameters& trained = lora ? op.adapters : op.parameters;
    sum += {trained.split + trained.replicated, trained.experts};
    if (!lora) continue;
    // QLoRA leaves the embedding, the head and the norms in 16 bits.
    const double bytes = lora->quantized_base && op.owner != nullptr ? layers::kQloraWeightBytes : 2;
    sum +=
        {0, 0, Bytes(bytes * (op.parameters.split + op.parameters.replicated)), Bytes(bytes * op.parameters.experts)};
  }
  return sum;
}

Footprint layer_footprint(const layers::OperatorList& ops, const FootprintKey& key, Bytes input) {
  Footprint sum{sum_parameters(ops)};
  const bool spans_layer = key.recomputation.spans_layer();
  const layers::Operator* last_gemm = ops.last_gemm();
  // The backward pass peaks in the MLP, or in the mixer, by when the MLP's tensors are freed.
  Bytes all, in_mlp = input, in_mixer = input;
  for (const layers::Operator& op : ops.operators()) {
    const Bytes saved = op.saved + op.adapter_saved, kept = replay_of(op, key.recomputation, &op == last_gemm).kept;
    const Bytes stays = key.module_offload && op.offloads ? Bytes() : kept;
    all += saved;
    sum.saved += stays;
    sum.offloaded += kept - stays;
    sum.buffers += op.buffers;
    const bool of_mlp = op.owner != nullptr && op.owner->traits.role == layers::Sublayer::Role::Mlp;
    (of_mlp ? in_mlp : in_mixer) += op.gradients + (spans_layer ? Bytes() : saved - kept);
    if (of_mlp) in_mixer -= spans_layer ? saved : kept;
  }
  // One layer's tensors are on their way back from the host while another's are in use.
  sum.working = std::max(in_mlp, in_mixer) + 2 * sum.offloaded;
  if (!spans_layer) return sum;
  sum.saved += input;
  sum.working += std::max(all - sum.saved, Bytes());
  return sum;
}

}  // namespace

Footprints::Footprints(const parallel::Job& job, const FootprintKey& key) {
  const model::Model& model = job.model;
  layers::LayerContext context = job.layer_context(key.split, 1);
  context.dispatcher = &dispatcher_of(key.dispatcher);
  const layers::KernelCosts free;
  layers::OperatorList ops(model.spec(), context, free);
  const double own_vocab = static_cast<double>(context.vocab) / key.split.tp;
  vocab_parameters = own_vocab * model.spec().hidden;
  vocab_matrix =
      context.lora ? GpuParameters{.frozen_dense = Bytes(2 * vocab_parameters)} : GpuParameters{vocab_parameters};
  head_embeds = model.spec().mtp_layers > 0 && !model.spec().tied_embeddings;
  hidden_state = Bytes(2 * ops.own_tokens * model.spec().residual_width());
  logits = ops.tokens * own_vocab;
  for (const model::Block block : {model::Block::Embedding, model::Block::Head}) {
    model.describe(ops, block);
    blocks[slot(block)].parameters = sum_parameters(ops);
  }
  for (const model::Block block : model.layer_blocks()) {
    model.describe(ops, block);
    blocks[slot(block)] = layer_footprint(ops, key, hidden_state);
  }
}

GpuParameters Footprints::parameters(const model::BlockCounts& counts, bool head_shares_embedding) const {
  GpuParameters sum;
  for (std::size_t block = slot(model::Block::Embedding); block <= slot(model::Block::Head); ++block) {
    if (counts[block] > 0) sum += blocks[block].parameters * counts[block];
  }
  if (counts[slot(model::Block::Head)] == 0) return sum;
  if (head_shares_embedding) sum += vocab_matrix * -1;
  if (head_embeds && counts[slot(model::Block::Embedding)] == 0) sum += vocab_matrix;
  return sum;
}

Bytes offloaded_bytes(const parallel::Layout& layout, const Footprints& footprints, const model::BlockCounts& counts) {
  if (layout.offload_layers == 0 && !layout.module_offload) return {};
  Bytes all;
  double layers = 0;
  for (std::size_t block = slot(model::Block::FirstLayer); block < slot(model::Block::Head); ++block) {
    const Footprint& each = footprints.blocks[block];
    all += (layout.module_offload ? each.offloaded : each.saved) * counts[block];
    layers += counts[block];
  }
  return all * layout.micro_batch *
         (layout.module_offload ? 1.0 : std::min(1.0, layout.offload_layers / std::max(1.0, layers)));
}

}  // namespace weft::step
