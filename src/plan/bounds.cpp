#include "plan/bounds.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "parallel/stages.h"
#include "step/bounds/step_bounds.h"
#include "step/energy.h"

namespace weft::plan {
namespace {
using namespace model;
using namespace step;

template <typename SegmentTime>
PassFloors pass_floors(const Model& model, const BlockWork& work, SegmentTime segment_time) {
  const auto time_of = [&](Block block) {
    Seconds time;
    for (const PassWork& pass : work.passes[slot(block)]) {
      for (const Segment& segment : pass.segments) time += segment_time(segment);
    }
    return time;
  };
  PassFloors floors{{}, time_of(Block::Embedding), time_of(Block::Head) + time_of(Block::Loss)};
  std::ranges::transform(model.layer_blocks(), floors.layers.begin(), time_of);
  return floors;
}

Joules pass_energy(const Model& model, const BlockWork& work) {
  Joules energy;
  const BlockCounts counts = model.all_layers();
  for (const Block block : model.layer_blocks()) energy += work.energy[slot(block)] * counts[slot(block)];
  for (const Block block : {Block::Embedding, Block::Head, Block::Loss}) energy += work.energy[slot(block)];
  return energy;
}

PassFloors lower_floors(PassFloors a, const PassFloors& b) {
  for (std::size_t type = 0; type < a.layers.size(); ++type) a.layers[type] = std::min(a.layers[type], b.layers[type]);
  return {a.layers, std::min(a.embedding, b.embedding), std::min(a.head, b.head)};
}

/// Works out floors, and remembers the collectives' times for as long as the groups stay where they are.
class FloorFinder {
 public:
  FloorFinder(const CostModel& costs, Contention contention) : costs_(costs), contention_(contention) {}

  ClassFloors find(const parallel::Layout& layout, bool splits_backward) {
    const auto groups = std::tuple(layout.dp, layout.tp, layout.cp, layout.ep, layout.expert_tp, layout.micro_batch,
                                   layout.gpus_per_domain);
    if (std::exchange(groups_, groups) != groups) known_.clear();
    BlockKey key = BlockKey::of(costs_.job(), layout);
    key.splits_backward = splits_backward;
    const auto work = costs_.work(key);
    std::vector<Seconds> times;
    for (const layers::Collective& collective : work->collectives) times.push_back(time_of(layout, collective));
    const auto with_traffic = [&](const Segment& segment) {
      const Seconds traffic = segment.collective == kNoCollective ? Seconds() : times[segment.collective];
      return segment.time(traffic);
    };
    const Model& model = costs_.job().model;
    return {pass_floors(model, *work, [](const Segment& segment) { return segment.compute; }),
            pass_floors(model, *work, with_traffic), pass_energy(model, *work)};
  }

 private:
  Seconds time_of(const parallel::Layout& layout, const layers::Collective& collective) {
    for (const auto& [order, known, time] : known_) {
      if (order == layout.rank_order && known == collective) return time;
    }
    const Seconds time =
        costs_.collective(layout.unsharded_grid(), collective, layout.pp / 2, contention_).uncontended_time();
    known_.emplace_back(layout.rank_order, collective, time);
    return time;
  }

  const CostModel& costs_;
  Contention contention_;
  std::tuple<int, int, int, int, std::optional<int>, int, std::optional<int>> groups_;
  std::vector<std::tuple<parallel::RankOrder, layers::Collective, Seconds>> known_;
};

Seconds blocks_floor(const BlockCounts& blocks, const PassFloors& floors) {
  Seconds time = floors.embedding * blocks[slot(Block::Embedding)] + floors.head * blocks[slot(Block::Head)];
  for (std::size_t type = 0; type < floors.layers.size(); ++type) {
    time += floors.layers[type] * blocks[slot(Block::FirstLayer) + type];
  }
  return time;
}

bool splits_backward(parallel::Schedule schedule) { return schedule_of(schedule).traits.splits_backward; }

}  // namespace

Bounds::Bounds(const StepModel& model, const LayoutSpace& space, bool congestion)
    : costs_(model.costs()),
      job_(model.job()),
      space_(space),
      contention_(congestion ? Contention::GroupSet : Contention::Uncontended),
      standing_power_(standing_power(job_)) {
  for (std::size_t index = 0; index < parallel::kSchedules.size(); ++index) {
    const auto schedule = static_cast<parallel::Schedule>(index);
    can_split_backward_ |= job_.framework.runs.schedules.contains(schedule) && splits_backward(schedule);
  }
}

std::vector<ClassFloors> Bounds::floors(std::span<const LayoutClass> classes) const {
  FloorFinder finder(costs_, contention_);
  std::vector<ClassFloors> list;
  for (const LayoutClass& layout_class : classes) {
    const parallel::Layout& layout = layout_class.example;
    ClassFloors& floors = list.emplace_back(finder.find(layout, false));
    // Splitting the backward pass changes what a block costs.
    if (layout.pp == 1 || !can_split_backward_) continue;
    if (std::ranges::none_of(space_.pipelinings(layout), splits_backward, &Pipelining::schedule)) continue;
    const ClassFloors split = finder.find(layout, true);
    floors = {lower_floors(floors.kernels, split.kernels), lower_floors(floors.middle, split.middle),
              std::min(floors.energy, split.energy)};
  }
  return list;
}

StepBounds Bounds::with_energy(const parallel::Layout& layout, const ClassFloors& floors, Seconds time) const {
  const double passes = static_cast<double>(job_.micro_batches(layout)) * layout.replicas() * layout.tp;
  return {time, standing_power_ * time + floors.energy * passes * job_.cluster.power.facility_pue};
}

StepBounds Bounds::of_class(const parallel::Layout& example, const ClassFloors& floors) const {
  const PassFloors& each = example.pp == 1 ? floors.middle : floors.kernels;
  const Seconds pass = each.embedding + blocks_floor(job_.model.all_layers(), each) + each.head;
  // With fewer micro-batches than stages, one of them passing through the whole model takes longer.
  const double passes = static_cast<double>(job_.micro_batches(example)) / example.pp;
  return with_energy(example, floors, pass * (can_split_backward_ ? passes : std::max(passes, 1.0)));
}

StepBounds Bounds::of_pipeline(const parallel::Layout& example, const ClassFloors& floors) const {
  const parallel::Stages stages(job_, example);
  Seconds time = of_class(example, floors).time;
  for (const int stage : {example.pp / 2, example.pp - 1}) {
    const parallel::Chunk own = stages.rank(stage);
    Seconds busy = blocks_floor(own.blocks, stage == example.pp / 2 ? floors.middle : floors.kernels) *
                   job_.micro_batches(example);
    // A stage that splits its backward passes fills part of that wait with weight gradients.
    if (stage > 0 && !splits_backward(example.schedule)) {
      busy += floors.kernels.embedding + blocks_floor(job_.model.before(own.first_layer), floors.kernels);
    }
    time = std::max(time, busy);
  }
  return with_energy(example, floors, time);
}

StepBounds Bounds::of_placed_pipeline(const parallel::Layout& example, const ClassFloors& floors) const {
  StepCosts costs = costs_.costs(example, contention_);
  costs.data = {};
  costs.tied_embedding = costs.gradient_norm = std::nullopt;
  for (StageCosts& stage : costs.stages) stage.update = Seconds();
  return with_energy(example, floors, least_step_time(costs_, costs));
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
