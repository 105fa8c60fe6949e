#pragma once

// The time that a chunk's passes wait for the host: for it to launch their kernels, and for copies to its memory.

#include "step/costs/step_costs.h"

namespace weft::step {

struct HostCopies {
  Seconds time;             ///< Of one pass's offloaded activations, in one direction.
  double overlap_cost = 0;  ///< Compute time lost per second of that beside it.
};

/// Sets the chunk's `passes` and `stalls` from its `contents`.
void add_pass_times(ChunkCosts& chunk, const BlockWork& work, const StageTimes& times, const HostCopies& copies);

/// How long the GPU waits in work that takes it `device`, and the host `host` to dispatch. Cutting the work into parts
/// shortens the sum of the waits by no more than a few millionths of `device`, which the search's bounds rely on.
Seconds host_stall(Seconds device, Seconds host);

}  // namespace weft::step
