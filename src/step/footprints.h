#pragma once

// What each block of a model keeps in one GPU's memory: sums over its operators.

#include "parallel/job.h"
#include "parallel/stages.h"

namespace weft::step {

/// Parameters on one GPU after TP and EP, before ZeRO. Those that are trained are counted, and frozen ones weighed.
struct GpuParameters {
  double dense = 0;    ///< Reduced over `Layout::replicas`.
  double experts = 0;  ///< Reduced over `Layout::expert_replicas`.
  Bytes frozen_dense, frozen_experts;

  [[nodiscard]] double total() const { return dense + experts; }
  [[nodiscard]] Bytes frozen() const { return frozen_dense + frozen_experts; }
  /// The trained ones that this GPU updates.
  [[nodiscard]] double owned(const parallel::Layout& layout) const {
    return dense / layout.shards() + (experts > 0 ? experts / layout.expert_shards() : 0);
  }
  GpuParameters& operator+=(const GpuParameters& more) {
    return *this = {dense + more.dense, experts + more.experts, frozen_dense + more.frozen_dense,
                    frozen_experts + more.frozen_experts};
  }
  GpuParameters operator*(double times) const {
    return {dense * times, experts * times, frozen_dense * times, frozen_experts * times};
  }
};

/// Whether a rank keeps only a shard of the weights between steps, and gathers the rest when it needs them.
inline bool shards_weights(const parallel::Job& job, const parallel::Layout& layout) {
  return layout.zero == 3 || (layout.zero == 2 && job.framework.stores.gathers_from_master);
}

/// The bytes are for one sequence, and grow in proportion to the micro-batch.
struct Footprint {
  GpuParameters parameters;
  Bytes saved;      ///< From the forward pass to the backward pass.
  Bytes working;    ///< On top of that during its backward pass: what is recomputed, and gradients in flight.
  Bytes buffers;    ///< For communication, and shared by all layers.
  Bytes offloaded;  ///< What offloading by module has taken out of `saved`.
};

struct FootprintKey {
  layers::LayerSplit split;
  layers::Recomputation recomputation;
  bool module_offload = false;
  layers::DispatcherKind dispatcher = layers::DispatcherKind::AllToAll;

  bool operator==(const FootprintKey&) const = default;
  static FootprintKey of(const parallel::Job& job, const parallel::Layout& layout) {
    return {layout.layer_split(), job.framework.recomputation(layout), layout.module_offload, layout.dispatcher};
  }
};

struct Footprints {
  /// The embedding and the head have only parameters here, since their activations depend on the pipeline.
  model::ByBlock<Footprint> blocks;
  double vocab_parameters = 0;  ///< Of the token embedding, and as many of the output projection.
  GpuParameters vocab_matrix;   ///< The same, as trained or as frozen ones.
  bool head_embeds = false;     ///< Multi-token prediction looks tokens up beside the head.
  Bytes hidden_state;           ///< What passes between two layers, for one sequence.
  double logits = 0;            ///< For one sequence.

  Footprints(const parallel::Job& job, const FootprintKey& key);

  [[nodiscard]] GpuParameters parameters(const model::BlockCounts& counts, bool head_shares_embedding) const;
};

/// What one micro-batch's forward pass over these blocks sends to the host, and its backward pass fetches.
Bytes offloaded_bytes(const parallel::Layout& layout, const Footprints& footprints, const model::BlockCounts& counts);

}  // namespace weft::step
