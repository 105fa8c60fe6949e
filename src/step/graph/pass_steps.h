#pragma once

// One pass over a run of blocks, as the sequence of tasks that stands for it.

#include <span>
#include <vector>

#include "step/costs/step_costs.h"

namespace weft::step {

/// Kernels, and `repeats` of a collective that start with them.
struct PassStep {
  Seconds compute;
  int collective = kNoCollective;
  int repeats = 1;
};

/// It begins with kernels alone, and never ends with both, so the compute stream has its first and its last task.
struct PassSteps {
  std::vector<PassStep> steps;
  StepBreakdown parts;  ///< Its time when no other traffic slows it.
};

struct PassDetail {
  bool every_transfer = false;
  /// By collective: whether other traffic may slow it. One that nothing slows needs no task of its own.
  std::vector<bool> contended;
};

/// Without `every_transfer`, the repeats of each collective are one transfer. That changes nothing where links are not
/// shared, and keeps the bytes and the time on each link where they are. `stall` is the wait for the host.
PassSteps pass_steps(const BlockWork& work, const StageTimes& times, std::span<const model::Block> blocks,
                     parallel::Pass pass, Seconds stall, const PassDetail& detail);

}  // namespace weft::step
