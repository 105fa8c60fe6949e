#pragma once

// The search's lower bounds, from that of a whole layout class to that of one layout. All are made from the costs
// that the simulation itself reads. With m micro-batches, a stage is busy for at least m times its blocks.

#include "plan/space.h"
#include "step/costs/kernels.h"
#include "step/step_model.h"

namespace weft::plan {

/// The least that one micro-batch, forward and backward, costs in one block.
struct BlockFloor {
  Seconds kernels;     ///< On any stage.
  Seconds middle;      ///< On the middle stage, with the collectives inside the block.
  Seconds host, sync;  ///< As in `step::PassWork`.
  Seconds copies;      ///< To the host's memory, and back.
};

/// They hold under any pipelining and sharding of a tuned layout class. They also hold with less overlap, less graph
/// capture or more memory savers, none of which takes any work away.
struct Floors {
  model::ByBlock<BlockFloor> blocks{};
  Joules energy;   ///< Of all the model's blocks on one GPU, above idle.
  Seconds update;  ///< Once a step.
};

class Bounds {
 public:
  /// Refers to `model`. Without `congestion`, the bounds are on simulations that ignore it.
  Bounds(const step::StepModel& model, bool congestion);

  [[nodiscard]] Floors floors(const parallel::Layout& example) const;

  /// Holds for all of the `pipelinings`: the busiest stage has at least the mean of the work.
  [[nodiscard]] step::StepBounds of_class(const parallel::Layout& example, const Pipelinings& pipelinings,
                                          const Floors& floors) const;
  /// Holds for any sharding. A stage also waits while the first micro-batch passes through the chunks before its own,
  /// and while the last one passes back through them.
  [[nodiscard]] step::StepBounds of_pipeline(const parallel::Layout& example, const StageBlocks& blocks,
                                             const Floors& floors) const;
  /// The same for one tuning, with each stage on its own links, and with sends. It tightens one of the above.
  [[nodiscard]] step::StepBounds of_placed_pipeline(const parallel::Layout& example, step::StepBounds looser) const;
  /// With exposed data-parallel traffic and the update.
  [[nodiscard]] step::StepBounds of_layout(const parallel::Layout& layout) const;
  /// The timeline in which no two transfers meet.
  [[nodiscard]] step::StepBounds of_timeline(const parallel::Layout& layout) const;

 private:
  void add_copies(const parallel::Layout& example, Floors& floors) const;
  [[nodiscard]] Seconds least_update(const parallel::Layout& example) const;
  /// Of one micro-batch through these blocks, with the waits for the host.
  [[nodiscard]] Seconds pass_time(const model::BlockCounts& counts, const Floors& floors,
                                  Seconds BlockFloor::* device) const;
  [[nodiscard]] step::StepBounds with_energy(const parallel::Layout& layout, const Floors& floors, Seconds time) const;

  const step::CostModel& costs_;
  const parallel::Job& job_;
  step::Contention contention_;
  step::KernelModel kernels_;
  Watts standing_power_;
  model::BlockCounts whole_model_;
};

}  // namespace weft::plan
