#pragma once

// The work of one micro-batch on one GPU, block by block: kernels, and the collectives among them. It depends on the
// shapes that a layout gives a layer, but not on where the layout puts it.

#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

#include "step/constants.h"
#include "step/step.h"

namespace weft::step {

class KernelModel;

inline constexpr std::size_t kPasses = 3;

template <typename Value>
using ByPass = std::array<Value, kPasses>;
constexpr std::size_t slot(parallel::Pass pass) { return static_cast<std::size_t>(pass); }

inline constexpr int kNoCollective = -1;

/// Kernels, and a collective that starts with them. The next segment waits for both. Either may be missing.
struct Segment {
  Seconds compute;
  int collective = kNoCollective;  ///< Its place in `BlockWork::collectives`.
  double stretch = 1;              ///< The collective's time, over what the network alone would take.
  double overlap_cost = 0;         ///< Compute time lost per second that the two run together.
  Seconds wait;                    ///< For the last rank to join the collective.

  /// If the network takes `traffic` for its collective.
  [[nodiscard]] Seconds time(Seconds traffic) const {
    return std::max(compute, traffic * stretch) + std::min(compute, traffic * stretch) * overlap_cost + wait;
  }
  /// What it takes beyond the longer of its kernels and `traffic`.
  [[nodiscard]] Seconds interference(Seconds traffic) const { return time(traffic) - std::max(compute, traffic); }
};

struct PassWork {
  std::vector<Segment> segments;
  Seconds recompute;  ///< The part of the segments' compute that repeats the forward pass.
  Seconds handoff;    ///< Idle time at a boundary between stages.
  Seconds host;       ///< To dispatch all of it.
  Seconds sync;       ///< Idle time while the host waits for the GPU, and so loses its lead.
};

struct BlockWork {
  model::ByBlock<ByPass<PassWork>> passes;
  model::ByBlock<Joules> energy{};              ///< Of all three passes, above the idle board's.
  std::vector<layers::Collective> collectives;  ///< Each once.
  Bytes boundary;                               ///< What one GPU sends to the next stage, and gets back.
};

/// All of a layout that its blocks' work depends on.
struct BlockKey {
  layers::LayerSplit split;
  int micro_batch = 1;
  layers::Recomputation recomputation;
  bool overlap = false, splits_backward = false, pipelined = false;
  layers::DispatcherKind dispatcher = layers::DispatcherKind::AllToAll;
  int expert_domains = 1;  ///< Only a two-level dispatcher depends on it, so with another it is 1.
  bool hides_exchange = false, fused_experts = false;
  parallel::CudaGraphs cuda_graphs = parallel::CudaGraphs::None;

  bool operator==(const BlockKey&) const = default;
  static BlockKey of(const parallel::Job& job, const parallel::Layout& layout);
};

/// The share of the idle times between kernels and between steps that remains with such graphs.
inline double graph_residue(const StepConstants& constants, parallel::CudaGraphs graphs) {
  return graphs == parallel::CudaGraphs::Full ? constants[Constant::GraphResidue] : 1;
}

BlockWork block_work(const parallel::Job& job, const BlockKey& key, const StepConstants& constants,
                     const KernelModel& kernels);

}  // namespace weft::step
