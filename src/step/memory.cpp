// A GPU's peak is its training state, plus the activations of the micro-batches in flight, plus the largest of the
// things that live for a moment: the loss, the backward pass of the head, a layer or the embedding, or the update.

#include "step/memory.h"

#include <algorithm>

#include "layers/ends.h"
#include "parallel/layout_rules.h"

namespace weft::step {
namespace {
using namespace parallel;

/// What is live at one moment of a step, beside the state and the lasting buffers.
struct Moment {
  Bytes activations, logits, gradients;

  [[nodiscard]] Bytes total() const { return activations + logits + gradients; }
};

class MemoryModel {
 public:
  MemoryModel(const Job& job, const Layout& layout, const Footprints& footprints)
      : job_(job),
        layout_(layout),
        footprints_(footprints),
        stages_(job, layout),
        pipeline_(pipeline_between_drains(job, layout)),
        hidden_state_(footprints.hidden_state * layout.micro_batch) {}

  [[nodiscard]] const Stages& stages() const { return stages_; }

  [[nodiscard]] MemoryUse rank(int rank) const {
    const Held held = held_by(rank);
    MemoryUse use = state(held.parameters);
    use.rank = rank;
    const Moment peak = peak_moment(held, job_.framework.kernels.loss);
    use.activations = peak.activations;
    use.host += held.offloaded;
    use.logits = peak.logits;
    use.gradients += peak.gradients;
    use.buffers = sharding_buffers(held) + traffic_buffers(held) + workspaces(held);
    use.reserve = reserve(peak.total() + use.buffers);
    if (held.head && job_.framework.reserve.unfused_loss) {
      use.reserve += std::max(Bytes(), peak_moment(held, layers::LossKernel::InPlace).total() - peak.total());
    }
    return use;
  }

 private:
  /// What one rank has.
  struct Held {
    bool embedding = false, head = false;
    GpuParameters parameters;
    Bytes saved;        ///< By all the passes in flight.
    Bytes first_chunk;  ///< By one pass of its first chunk, whose backward pass is the last.
    Bytes offloaded;
    int at_head = 0;
    // Each of these is the largest among its layers.
    Bytes working, buffers, layer_weights;
    double layer_parameters = 0, dense_layer_parameters = 0;
  };

  [[nodiscard]] Bytes saved_by(const Chunk& chunk) const {
    Bytes saved;
    for (const model::Block block : job_.model.layer_blocks()) {
      saved += chunk.blocks[slot(block)] * footprints_.blocks[slot(block)].saved;
    }
    return saved * layout_.micro_batch;
  }

  [[nodiscard]] Held held_by(int rank) const {
    const Chunk all = stages_.rank(rank);
    Held held{all.has(model::Block::Embedding), all.has(model::Block::Head),
              footprints_.parameters(all.blocks, stages_.head_shares_embedding())};
    Bytes largest_saved;
    for (const model::Block block : job_.model.layer_blocks()) {
      if (!all.has(block)) continue;
      const auto& [parameters, saved, working, buffers, offloaded] = footprints_.blocks[slot(block)];
      largest_saved = std::max(largest_saved, saved * layout_.micro_batch);
      held.working = std::max(held.working, working * layout_.micro_batch);
      held.buffers = std::max(held.buffers, buffers * layout_.micro_batch);
      held.layer_weights = std::max(held.layer_weights, Bytes(2 * parameters.total()) + parameters.frozen());
      held.layer_parameters = std::max(held.layer_parameters, parameters.total());
      if (parameters.experts == 0)
        held.dense_layer_parameters = std::max(held.dense_layer_parameters, parameters.dense);
    }
    PassesHeld passes = schedule_of(layout_.schedule).held(pipeline_, rank, all.layers);
    // To have a partner for each backward pass, a pipeline warms up with one more forward pass.
    if (layout_.ep_overlap && layout_.pp > 1 && pipeline_.micro_batches > layout_.pp) ++passes.further;
    const Bytes one_pass = saved_by(all);
    held.at_head = passes.at_head;
    held.first_chunk = layout_.vpp == 1 ? one_pass : saved_by(stages_.chunk(rank, 0));
    held.saved = passes.of_each_chunk * one_pass + passes.further_layers * largest_saved;
    held.saved += passes.further *
                  (passes.further_chunk == 0 ? held.first_chunk : saved_by(stages_.chunk(rank, passes.further_chunk)));
    if (layout_.pp > 1 && job_.framework.stores.keeps_stage_outputs) {
      held.saved += (passes.of_each_chunk * layout_.vpp + passes.further) * hidden_state_;
    }
    held.offloaded = offloaded_bytes(layout_, footprints_, all.blocks);
    if (layout_.offload_layers > 0) {
      // One layer is always on its way.
      held.saved = held.saved * (1 - held.offloaded / std::max(one_pass, Bytes(1))) + largest_saved;
      held.first_chunk = std::min(held.first_chunk, held.saved);
    }
    held.offloaded *= passes.of_each_chunk + static_cast<double>(passes.further) / layout_.vpp;
    return held;
  }

  [[nodiscard]] MemoryUse state(const GpuParameters& parameters) const {
    const StateBytes& bytes = job_.state_bytes();
    const FrameworkStorage& stores = job_.framework.stores;
    const double whole = parameters.total();
    const double shard = parameters.owned(layout_);
    MemoryUse use;
    (layout_.optimizer_offload ? use.host : use.optimizer) = Bytes(bytes.optimizer * shard);
    const bool keeps_whole = layout_.pp > 1 && stores.pipeline_keeps_gathered;
    use.gradients = Bytes(bytes.gradients * (layout_.zero >= 2 && !keeps_whole ? shard : whole));
    if (layout_.zero < 3 || keeps_whole) {
      use.weights = Bytes(bytes.weights * whole) + parameters.frozen();
    } else {
      use.weights = Bytes(stores.gathers_from_master ? 0 : bytes.weights * shard) +
                    parameters.frozen_dense / layout_.shards() + parameters.frozen_experts / layout_.expert_shards();
    }
    const std::optional<layers::Scaling> scaling = job_.scaling();
    if (!scaling || shards_weights(job_, layout_)) return use;
    // Quantized weights are kept once for each axis, unless they have one scale and the GEMMs can transpose them.
    const layers::ScalingTraits traits = traits_of(*scaling);
    const bool is_kept_once =
        traits.format == layers::GemmFormat::Fp8 && !job_.gpu().architecture->fp8_needs_transposes;
    const Bytes quantized = (Bytes(whole) + parameters.frozen() / 2) * traits.bytes * (is_kept_once ? 1 : 2);
    use.weights = job_.gathers_fp8(layout_) ? quantized : use.weights + quantized;
    return use;
  }

  [[nodiscard]] Moment peak_moment(const Held& held, layers::LossKernel loss) const {
    const layers::LogitBytes per_logit = logit_bytes(loss, pipeline_.micro_batches);
    const Bytes logits(held.head ? footprints_.logits * layout_.micro_batch : 0);
    // Other micro-batches have been through the head, and wait for their backward pass or its weight gradient.
    const bool splits_backward = schedule_of(layout_.schedule).traits.splits_backward;
    const int other_losses = held.at_head * (1 + job_.model.spec().mtp_layers) - 1;
    const Bytes other_logits = logits * other_losses * (splits_backward ? per_logit.backward : per_logit.saved);
    const Bytes at_head = held.saved + 2 * hidden_state_;  // The final norm's input and output.
    // Autograd hands over each weight gradient as a 16-bit tensor; a layer's largest matrix is about a third of it.
    const Bytes vocab_gradient(2 * footprints_.vocab_matrix.total());
    const Bytes matrix_gradient(job_.framework.kernels.fused_gradient_accumulation ? 0 : 2 * held.layer_parameters / 3);

    Moment peak{held.saved + held.working, other_logits, matrix_gradient};
    const auto consider = [&peak](const Moment& moment) {
      if (moment.total() > peak.total()) peak = moment;
    };
    if (held.head) consider({at_head, other_logits + logits * per_logit.peak, {}});
    if (held.head) consider({at_head + hidden_state_, other_logits + logits * per_logit.backward, vocab_gradient});
    // At the end of a backward pass its activations are gone, and all its gradients are there.
    const Bytes pass_gradients(job_.state_bytes().pass_gradients * held.parameters.total());
    if (held.embedding || pass_gradients > Bytes()) {
      consider({held.saved - held.first_chunk, other_logits,
                std::max(pass_gradients, held.embedding ? vocab_gradient : Bytes())});
    }
    if (!layout_.optimizer_offload)
      consider({{}, {}, Bytes(job_.state_bytes().master_gradients * held.parameters.owned(layout_))});
    return peak;
  }

  /// Weights that are gathered and gradients that wait to be reduced. A unit is one layer; the embedding and the head
  /// form another, which stays gathered.
  [[nodiscard]] Bytes sharding_buffers(const Held& held) const {
    const GpuParameters& parameters = held.parameters;
    const FrameworkStorage& stores = job_.framework.stores;
    if (layout_.replicas() == 1) return {};
    if (layout_.zero == 0) return Bytes(layout_.pp == 1 ? stores.ddp_bucket_bytes * parameters.total() : 0);
    const double sent = job_.sent_gradient_bytes();
    Bytes buffers(stores.staging_buckets * sent * std::min(job_.framework.sends.bucket_elements, parameters.total()));
    if (layout_.zero == 1) return buffers;
    const double unit = held.layer_parameters;
    buffers += Bytes((2 + sent) * unit);
    if (layout_.zero == 3 && !(layout_.pp > 1 && stores.pipeline_keeps_gathered)) {
      const int vocab_matrices = (held.embedding ? 1 : 0) + (held.head && !job_.model.spec().tied_embeddings ? 1 : 0);
      buffers += 2 * held.layer_weights + Bytes(2 * vocab_matrices * footprints_.vocab_parameters);
    }
    return buffers;
  }

  [[nodiscard]] double pipeline_messages(const Held& held) const {
    if (!job_.framework.stores.keeps_receive_buffers) return 2;  // One from each side.
    return pipeline_.micro_batches * (2.0 * layout_.vpp - (held.embedding ? 1 : 0) - (held.head ? 1 : 0));
  }

  [[nodiscard]] Bytes traffic_buffers(const Held& held) const {
    Bytes buffers = held.buffers;
    if (layout_.pp > 1) buffers += pipeline_messages(held) * hidden_state_;
    // A GEMM's gathered input, and the gradient that is about to be scattered.
    if (layout_.sp) buffers += 2 * layout_.tp * hidden_state_;
    return buffers;
  }

  /// Transformer Engine accumulates weight gradients in place, and keeps a 16-bit stand-in of each shape for autograd.
  [[nodiscard]] Bytes workspaces(const Held& held) const {
    const bool has_stand_ins = job_.framework.kernels.fused_gradient_accumulation;
    const Bytes of_gemms = 2 * job_.gpu().architecture->gemm.workspace;  // For the forward and the backward thread.
    return of_gemms + Bytes(has_stand_ins ? 2 * held.dense_layer_parameters : 0);
  }

  /// The state is allocated once, at the start; only what comes and goes leaves holes.
  [[nodiscard]] Bytes reserve(Bytes transient) const {
    const FrameworkReserve& reserve = job_.framework.reserve;
    int communicators = job_.gpus > 1 ? reserve.idle_communicators : 0;
    for (const int degree : {layout_.replicas(), layout_.tp, layout_.pp, layout_.cp, layout_.ep}) {
      if (degree > 1) ++communicators;
    }
    return reserve.context + communicators * reserve.per_communicator + reserve.fragmentation * transient;
  }

  const Job& job_;
  const Layout& layout_;
  const Footprints& footprints_;
  Stages stages_;
  Pipeline pipeline_;
  Bytes hidden_state_;
};

}  // namespace

MemoryUse peak_memory(const Job& job, const Layout& layout, const Footprints& footprints) {
  const MemoryModel model(job, layout, footprints);
  MemoryUse peak;
  // The second rank receives from both sides, so it can need more than the first with no more layers.
  const auto next = [&](int rank) {
    return rank == 0 && job.framework.stores.keeps_receive_buffers ? 1 : model.stages().next_heavier_rank(rank);
  };
  for (int rank = 0; rank < layout.pp; rank = next(rank)) {
    const MemoryUse use = model.rank(rank);
    if (use.needed() > peak.needed()) peak = use;
  }
  return peak;
}

std::vector<MemoryUse> memory_by_rank(const Job& job, const Layout& layout) {
  const Footprints footprints(job, FootprintKey::of(job, layout));
  const MemoryModel model(job, layout, footprints);
  std::vector<MemoryUse> ranks;
  ranks.reserve(static_cast<std::size_t>(layout.pp));
  for (int rank = 0; rank < layout.pp; ++rank) ranks.push_back(model.rank(rank));
  return ranks;
}

}  // namespace weft::step
