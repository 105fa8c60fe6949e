#pragma once

#include <vector>

#include "core/units.h"
#include "parallel/job.h"
#include "step/footprints.h"

namespace weft::step {

/// What one GPU of a pipeline rank holds at its peak.
struct MemoryUse {
  int rank = 0;
  Bytes weights, gradients, optimizer;
  Bytes activations;  ///< Saved for the backward pass, and the working set of the layer that is running.
  Bytes logits;
  Bytes buffers;  ///< Gathered weights, communication buckets, pipeline messages and workspaces.
  Bytes reserve;  ///< What PyTorch does not count: the CUDA context, NCCL's buffers and the allocator's waste.
  Bytes host;     ///< What this GPU has offloaded to the host's memory.

  /// What `torch.cuda.max_memory_allocated` reports.
  [[nodiscard]] Bytes allocated() const { return weights + gradients + optimizer + activations + logits + buffers; }
  /// What the GPU must have.
  [[nodiscard]] Bytes needed() const { return allocated() + reserve; }
};

// The layout must be legal. These are closed forms: their cost does not grow with the batch or the GPUs.

/// Of the rank that needs most. It allocates nothing. The footprints must be those of the layout.
MemoryUse peak_memory(const parallel::Job& job, const parallel::Layout& layout, const Footprints& footprints);
inline MemoryUse peak_memory(const parallel::Job& job, const parallel::Layout& layout) {
  return peak_memory(job, layout, Footprints(job, FootprintKey::of(job, layout)));
}
std::vector<MemoryUse> memory_by_rank(const parallel::Job& job, const parallel::Layout& layout);

/// An assumption: a node of eight GPUs usually has 2 TB, and a Grace CPU has 480 GB for its two.
inline constexpr Bytes kHostMemoryPerGpu = gibibytes(200);

/// With this share of the GPU's memory left free.
inline bool fits(const parallel::Job& job, const MemoryUse& peak, double headroom = 0) {
  return peak.needed() <= job.gpu().memory * (1 - headroom) && peak.host <= kHostMemoryPerGpu;
}

}  // namespace weft::step
