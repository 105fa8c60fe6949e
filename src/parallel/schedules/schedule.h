#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "layers/split.h"

namespace weft::parallel {

/// Under a schedule that splits the backward pass, `Backward` computes only the input's gradient.
enum class Pass : std::uint8_t { Forward, Backward, WeightGradient };

struct PipelineWork {
  Pass pass = Pass::Forward;
  int micro_batch = 0;
  int chunk = 0;            ///< Among this rank's own chunks, from 0 to vpp - 1.
  bool joins_next = false;  ///< It runs as one with the next pass, so its result is sent only after that.

  bool operator==(const PipelineWork&) const = default;
};

/// The model is cut into pp x vpp chunks, which are numbered from the embedding on.
struct Pipeline {
  int pp = 1, vpp = 1, micro_batches = 1;
};

/// The forward passes whose activations a rank holds at its peak.
struct PassesHeld {
  int of_each_chunk = 0;
  int further = 0;         ///< Further passes of one of its chunks, or fewer if this is negative.
  int further_chunk = 0;   ///< Which of its own chunks that is.
  int further_layers = 0;  ///< What a rank with unequal chunks gains later, as it starts long ones and ends short ones.
  int at_head = 1;         ///< The passes that have been through the head, if the rank has it.
};

/// Which rank holds each chunk of the model, in what order the ranks work, and which pipelines are legal.
class PipelineSchedule {
 public:
  struct Traits {
    std::string_view torchtitan_name;
    std::optional<int> vpp = 1;    ///< The chunks that a rank must have; empty for any number above 1.
    bool splits_backward = false;  ///< Weight gradients are passes of their own.
    /// Chunks are dealt to the ranks in turn, micro-batches go through them in groups of pp, and no rank holds more
    /// passes than the one before it. Such a schedule has closed forms for its bound and its fullest rank, and lets
    /// the end stages' layers be set. Any other gets general ones, which are looser or slower.
    bool round_robin = true;
    bool pairs_passes = false;  ///< It runs two passes side by side, so that each can hide the other's all-to-alls.
  };

  constexpr explicit PipelineSchedule(const Traits& its_traits) : traits(its_traits) {}
  const Traits traits;

  /// Consecutive chunks must be on the same rank or on neighbours; the first and the last rank are neighbours.
  [[nodiscard]] virtual int rank_of(int chunk, int pp) const { return chunk % pp; }
  /// The inverse: a rank's nth chunk, in the model's order.
  [[nodiscard]] virtual int chunk_at(int rank, int nth, int pp) const { return nth * pp + rank; }

  /// Its own rules, for a pipeline of several ranks with the right vpp.
  [[nodiscard]] virtual bool is_legal(const Pipeline& /*pipeline*/, layers::Broken /*broken*/) const { return true; }

  /// A forward pass needs that of the chunk before it, and a backward pass that of the chunk after it. The ranks'
  /// orders must never deadlock, provided that a send does not hold up a receive.
  [[nodiscard]] virtual std::vector<PipelineWork> order(const Pipeline& pipeline, int rank) const = 0;
  /// A closed form of the most that `order` holds, for a rank with so many layers.
  [[nodiscard]] virtual PassesHeld held(const Pipeline& pipeline, int rank, int layers) const = 0;

 protected:
  ~PipelineSchedule() = default;
};

/// The order of round-robin schedules: `warmup` forward passes, then a backward and a forward pass in turn. With a
/// `weight_delay`, each weight gradient is a pass of its own, that many backward passes late.
std::vector<PipelineWork> alternating_order(const Pipeline& pipeline, int warmup, std::optional<int> weight_delay = {});

}  // namespace weft::parallel
