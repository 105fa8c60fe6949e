#include "plan/bounds.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "step/bounds/step_bounds.h"
#include "step/costs/stalls.h"
#include "step/costs/update.h"
#include "step/energy.h"

namespace weft::plan {
namespace {
using namespace model;
using namespace step;

/// See `host_stall`.
constexpr double kStallAllowance = 1e-5;

/// `passes` have their exchanges in the open, but a share `paired` of them may hide those under any of their kernels.
BlockFloor block_floor(const BlockWork& work, const ByPass<PassWork>& passes, std::span<const Seconds> collectives,
                       std::optional<double> paired) {
  BlockFloor floor;
  Seconds exchanges;
  double hidden_share = 0;
  for (const PassWork& pass : passes) {
    floor.host += pass.host;
    floor.sync += pass.sync;
    for (const Segment& segment : pass.segments) {
      floor.kernels += segment.compute;
      if (segment.collective == kNoCollective) {
        floor.middle += segment.compute;
        continue;
      }
      const Seconds traffic = collectives[segment.collective];
      const Seconds in_turn = segment.compute + traffic * segment.stretch;
      if (paired && work.collectives[segment.collective].group == layers::Peers::Expert) {
        floor.middle += in_turn;
        exchanges += traffic * segment.stretch;
        hidden_share = 1 - segment.overlap_cost;
      } else {
        floor.middle += std::min(segment.time(traffic), in_turn + segment.wait);
      }
    }
  }
  floor.middle -= std::min(exchanges, floor.kernels) * hidden_share * paired.value_or(0);
  return floor;
}

}  // namespace

Bounds::Bounds(const StepModel& model, bool congestion)
    : costs_(model.costs()),
      job_(model.job()),
      contention_(congestion ? Contention::GroupSet : Contention::Uncontended),
      kernels_(job_, costs_.constants()),
      standing_power_(standing_power(job_)),
      whole_model_(job_.model.all_layers()) {
  for (const Block block : {Block::Embedding, Block::Head, Block::Loss}) whole_model_[slot(block)] = 1;
}

Floors Bounds::floors(const parallel::Layout& example) const {
  // Weight gradients hide the most traffic when they are not split off.
  BlockKey key = BlockKey::of(job_, example);
  key.splits_backward = false;
  const bool hides_exchange = std::exchange(key.hides_exchange, false);
  const auto work = costs_.work(key);
  std::vector<Seconds> collectives;
  collectives.reserve(work->collectives.size());
  for (const layers::Collective& collective : work->collectives) {
    collectives.push_back(costs_.collective_time(example.unsharded_grid(), collective, example.pp / 2, contention_));
  }
  // Without a pipeline, one micro-batch's worth of passes has no partner.
  std::optional<double> paired;
  if (hides_exchange) paired = example.pp == 1 ? 1 - 1.0 / job_.micro_batches(example) : 1;
  Floors floors;
  for (std::size_t block = 0; block < kBlocks; ++block) {
    if (whole_model_[block] == 0) continue;
    floors.blocks[block] = block_floor(*work, work->passes[block], collectives, paired);
    floors.energy += work->energy[block] * whole_model_[block];
  }
  if (example.offload_layers > 0 || example.module_offload) add_copies(example, floors);
  floors.update = least_update(example);
  return floors;
}

void Bounds::add_copies(const parallel::Layout& example, Floors& floors) const {
  const auto sizes = costs_.footprints(FootprintKey::of(job_, example));
  for (const Block block : job_.model.layer_blocks()) {
    BlockCounts one{};
    one[slot(block)] = 1;
    // Whole layers are offloaded only without a pipeline, so each of the model's has an equal chance.
    const int among = example.offload_layers > 0 ? job_.model.layers() + job_.model.spec().mtp_layers : 1;
    floors.blocks[slot(block)].copies = 2 * offloaded_bytes(example, *sizes, one) / among / job_.gpu().host_rate;
  }
}

// Some stage has at least the mean of the parameters, and ZeRO-3 leaves it the least to do for each. Muon's GEMMs are
// not in proportion to the parameters, so with it only the fixed overhead counts.
Seconds Bounds::least_update(const parallel::Layout& example) const {
  GpuParameters mean;
  if (job_.recipe.optimizer != parallel::Optimizer::Muon) {
    mean = costs_.footprints({example.layer_split()})->parameters(job_.model.all_layers(), false) * (1.0 / example.pp);
  }
  return update_cost(job_, Sharding{.zero = 3}.applied_to(example), kernels_, costs_.constants(), mean).update;
}

Seconds Bounds::pass_time(const BlockCounts& counts, const Floors& floors, Seconds BlockFloor::* device) const {
  Seconds time, host, sync, copies;
  for (std::size_t block = 0; block < kBlocks; ++block) {
    if (counts[block] == 0) continue;
    const BlockFloor& floor = floors.blocks[block];
    time += floor.*device * counts[block];
    host += floor.host * counts[block];
    sync += floor.sync * counts[block];
    copies += floor.copies * counts[block];
  }
  time += std::max(host_stall(time, host) - time * kStallAllowance, Seconds()) + sync;
  return std::max(copies, time + copies * std::min(1.0, costs_.constants()[Constant::OffloadCost]));
}

StepBounds Bounds::with_energy(const parallel::Layout& layout, const Floors& floors, Seconds time) const {
  const double passes = static_cast<double>(job_.micro_batches(layout)) * layout.replicas() * layout.tp;
  time += floors.update;
  return {time, standing_power_ * time + floors.energy * passes * job_.cluster.power.facility_pue};
}

StepBounds Bounds::of_class(const parallel::Layout& example, const Pipelinings& pipelinings,
                            const Floors& floors) const {
  // With fewer micro-batches than stages, one of them passing through the whole model takes longer.
  const double passes = static_cast<double>(job_.micro_batches(example)) / example.pp;
  const StepBounds mean = with_energy(example, floors,
                                      pass_time(whole_model_, floors, &BlockFloor::kernels) *
                                          (pipelinings.any_splits_backward ? passes : std::max(passes, 1.0)));
  return std::max(mean, of_pipeline(example, pipelinings.least, floors),
                  [](const StepBounds& a, const StepBounds& b) { return a.time < b.time; });
}

StepBounds Bounds::of_pipeline(const parallel::Layout& example, const StageBlocks& blocks, const Floors& floors) const {
  const auto through = [&](const BlockCounts& own, Seconds BlockFloor::* device, const BlockCounts& before) {
    return pass_time(own, floors, device) * job_.micro_batches(example) +
           pass_time(before, floors, &BlockFloor::kernels);
  };
  return with_energy(example, floors,
                     std::max(through(blocks.middle, &BlockFloor::middle, blocks.before_middle),
                              through(blocks.last, &BlockFloor::kernels, blocks.before_last)));
}

StepBounds Bounds::of_placed_pipeline(const parallel::Layout& example, StepBounds looser) const {
  StepCosts costs = costs_.pass_costs(example, contention_);
  costs.stages.back().update += least_update(example);
  const Seconds time = std::max(looser.time, least_step_time(costs_, costs));
  return {time, looser.energy + standing_power_ * (time - looser.time)};
}

StepBounds Bounds::of_layout(const parallel::Layout& layout) const {
  const StepCosts costs = costs_.costs(layout, contention_);
  const Seconds time = least_step_time(costs_, costs);
  return {time, step_energy(job_, costs, time).total()};
}

StepBounds Bounds::of_timeline(const parallel::Layout& layout) const {
  const StepCosts costs = costs_.costs(layout, contention_);
  const Seconds time = timeline_step_time(costs_, costs);
  return {time, step_energy(job_, costs, time).total()};
}

}  // namespace weft::plan
