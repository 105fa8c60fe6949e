// DualPipeV (deepseek-ai/DualPipe): the model runs down the ranks and back up in a V, so the first rank has both the
// embedding and the head. In the steady state a rank pairs one chunk's forward pass with the other's backward pass.
// At the start and the end it puts weight gradients off, so that input gradients reach their neighbours sooner.

#include <array>
#include <deque>

#include "parallel/schedules/list.h"

namespace weft::parallel {
namespace {

// A rank's chunk on the way down, and its chunk on the way back up.
constexpr int kDown = 0, kUp = 1;

/// Writes one rank's order. Each chunk takes the micro-batches in turn.
class VOrder {
 public:
  void forward(int chunk, bool joins_next = false) {
    passes.push_back({Pass::Forward, forwards_.at(chunk)++, chunk, joins_next});
  }

  void backward(int chunk, bool defers_weights = false) {
    const int micro_batch = backwards_.at(chunk)++;
    passes.push_back({Pass::Backward, micro_batch, chunk, !defers_weights});
    const PipelineWork weights{Pass::WeightGradient, micro_batch, chunk};
    if (defers_weights) {
      deferred_.push_back(weights);
    } else {
      passes.push_back(weights);
    }
  }

  void oldest_weight_gradient() {
    passes.push_back(deferred_.front());
    deferred_.pop_front();
  }

  std::vector<PipelineWork> passes;

 private:
  std::array<int, 2> forwards_{}, backwards_{};
  std::deque<PipelineWork> deferred_;
};

class DualPipeV final : public PipelineSchedule {
 public:
  constexpr DualPipeV()
      : PipelineSchedule({.torchtitan_name = "DualPipeV",
                          .vpp = 2,
                          .splits_backward = true,
                          .round_robin = false,
                          .pairs_passes = true}) {}

  [[nodiscard]] int rank_of(int chunk, int pp) const override { return chunk < pp ? chunk : 2 * pp - 1 - chunk; }
  [[nodiscard]] int chunk_at(int rank, int nth, int pp) const override {
    return nth == kDown ? rank : 2 * pp - 1 - rank;
  }

  [[nodiscard]] bool is_legal(const Pipeline& pipeline, layers::Broken broken) const override {
    return pipeline.micro_batches >= 2 * pipeline.pp ||
           broken("the dualpipev schedule needs at least 2 x pp ({}) micro-batches per step, and there are {}",
                  2 * pipeline.pp, pipeline.micro_batches);
  }

  [[nodiscard]] std::vector<PipelineWork> order(const Pipeline& pipeline, int rank) const override {
    const int below = pipeline.pp - 1 - rank;  // The ranks between this one and the turn of the V.
    VOrder order;
    for (int n = 0; n < 2 * below; ++n) order.forward(kDown);
    for (int n = 0; n <= rank; ++n) {
      order.forward(kDown);
      order.forward(kUp);
    }
    for (int n = 0; n < below; ++n) {
      order.backward(kUp, true);
      order.oldest_weight_gradient();
      order.forward(kUp);
    }
    // The pairs go on until the chunk on the way down has no forward pass left.
    const int full_rounds = pipeline.micro_batches - 2 * below - rank - 1;
    for (int n = 0; n < full_rounds + below; ++n) {
      // The rank at the turn does not join its first pair, which would only keep the others waiting.
      if (n < full_rounds) order.forward(kDown, n > 0 || below > 0);
      order.backward(kUp);
      order.forward(kUp, true);
      order.backward(kDown);
    }
    // The later half of these backward passes put their weight gradients off.
    for (int n = 0; n < 2 * (rank + 1); ++n) order.backward(n % 2 == 0 ? kUp : kDown, n > rank);
    for (int n = 0; n < below; ++n) {
      order.oldest_weight_gradient();
      order.backward(kDown, true);
    }
    for (int n = 0; n <= rank; ++n) order.oldest_weight_gradient();
    return std::move(order.passes);
  }

  /// Every rank holds 2 x pp + 1 passes. The nearer it is to the embedding, the more are of its chunk on the way down.
  [[nodiscard]] PassesHeld held(const Pipeline& pipeline, int rank, int /*layers*/) const override {
    return {.of_each_chunk = rank + 1, .further = 2 * (pipeline.pp - rank) - 1, .further_chunk = kDown};
  }
};

constexpr DualPipeV kDualPipeV;

}  // namespace

const PipelineSchedule& dualpipe_v() { return kDualPipeV; }

}  // namespace weft::parallel
