// A closed-form lower bound on a step: the longest of a few paths through its task graph. Each path starts with a first
// micro-batch's way to a stage, runs through all that the stage does from there on, and ends with a last micro-batch's
// way back and the update. Of data-parallel traffic only the first stage's is counted: that stage starts first and ends
// last, so it has the least idle time to hide it in.

#include "step/bounds/step_bounds.h"

#include <algorithm>

namespace weft::step {
namespace {
using parallel::Pass;

/// What data-parallel traffic adds to one pass over a chunk, if no earlier traffic is in its way.
struct PassDelay {
  Seconds kernels;  ///< Until its last kernel ends.
  Seconds traffic;  ///< Until its last reduction ends as well.
};

class StepPaths {
 public:
  StepPaths(const CostModel& model, const StepCosts& costs)
      : model_(model),
        costs_(costs),
        plan_(costs.data),
        stages_(costs.layout.pp),
        splits_backward_(costs.schedule().traits.splits_backward),
        latencies_(static_cast<std::size_t>(costs.layout.vpp)) {
    if (plan_.reducing == ReduceTime::Never) return;
    for (int own = 0; own < costs.layout.vpp; ++own) add_traffic(own);
    if (plan_.reducing == ReduceTime::AfterPasses) latencies_[0].out = reduces_;
  }

  Seconds longest() && {
    const Seconds tied = time_of(costs_.tied_embedding);
    Seconds passes = plan_.reducing == ReduceTime::EachBackward ? reduces_ * costs_.micro_batches + tied : Seconds();
    if (costs_.schedule().traits.round_robin) {
      chain_latencies();
      for (int stage = 0; stage < stages_; ++stage) {
        // The end stages can reduce the tied embedding while a middle stage is still at its weight gradients.
        const bool ends_at_an_end = !splits_backward_ || stage == 0 || stage == stages_ - 1;
        passes = std::max(passes, through_stage(stage) + (ends_at_an_end ? tied : Seconds()));
      }
    } else {
      passes = std::max(passes, busiest_stage());
    }
    Seconds update = costs_.stages[0].update + (plan_.gathering == GatherTime::AfterUpdate ? gathers_ : Seconds());
    for (const StageCosts& stage : costs_.stages) update = std::max(update, stage.update);
    return passes + time_of(costs_.gradient_norm) + update;
  }

 private:
  /// For one of a stage's chunks: the earliest that its first forward pass starts, and the least time from the end of
  /// its last backward pass until all gradients are reduced.
  struct Latency {
    Seconds in, out;
  };

  [[nodiscard]] Seconds time_of(const std::optional<layers::Collective>& collective) const {
    return collective ? model_.collective_time(costs_.layout.unsharded_grid(), *collective, 0, costs_.contention)
                      : Seconds();
  }

  [[nodiscard]] PassDelay delay(const std::vector<Bucket>& buckets, int chunk, Pass pass, bool gathers,
                                bool reduces) const {
    const StageTimes& times = costs_.placed->times(0);
    Seconds main, gathered, reduced, hidden;
    for (std::size_t i = 0; i < buckets.size(); ++i) {
      const Bucket& bucket = buckets[pass == Pass::Forward ? i : buckets.size() - 1 - i];
      const Seconds gather = gathers ? uncontended_time(bucket.gathers) : Seconds();
      const Seconds reduce = reduces ? uncontended_time(bucket.reduces) : Seconds();
      const Seconds beside =
          (plan_.overlaps_gathers ? gather : Seconds()) + (plan_.overlaps_reduces ? reduce : Seconds());
      Seconds kernels;
      for (std::size_t block = 0; block < model::kBlocks; ++block) {
        kernels += times.blocks[block][slot(pass)] * bucket.counts[block];
      }
      gathered += gather;
      hidden += beside;
      main = plan_.overlaps_gathers ? std::max(main, gathered) : main + gather;
      main += kernels + std::min(beside, kernels) * model_.constants()[Constant::BackgroundCost];
      reduced = std::max(reduced, main) + reduce;
      if (!plan_.overlaps_reduces) main = reduced;
    }
    const Seconds plain = costs_.chunks[chunk].passes[slot(pass)];
    return {std::max(main - plain, Seconds()), std::max(std::max(reduced, hidden) - plain, Seconds())};
  }

  void add_traffic(int own) {
    const int chunk = costs_.chunk_at(0, own);
    const auto buckets = model_.buckets(costs_, chunk);
    for (const Bucket& bucket : *buckets) {
      gathers_ += uncontended_time(bucket.gathers);
      reduces_ += uncontended_time(bucket.reduces);
    }
    if (own > 0) {
      if (plan_.gathering == GatherTime::FirstForward) latencies_[own].in = gathers_;
      if (plan_.reducing == ReduceTime::LastBackward)
        latencies_[own].out = reduces_ - costs_.chunks[chunk].send_backward;
      return;
    }
    const PassDelay forward = delay(*buckets, chunk, Pass::Forward, plan_.gathering >= GatherTime::FirstForward, false);
    const PassDelay backward =
        delay(*buckets, chunk, splits_backward_ ? Pass::WeightGradient : Pass::Backward,
              plan_.gathering == GatherTime::EachPass && !splits_backward_, plan_.reducing >= ReduceTime::LastBackward);
    latencies_[0] = {forward.kernels, backward.traffic};
    const bool always_gathers = plan_.gathering >= GatherTime::EachForward;
    if (always_gathers) repeated_delay_ += forward.kernels;
    // Without a pipeline, the next pass's first gather queues behind the last reduction.
    const bool waits = always_gathers && plan_.overlaps_gathers && stages_ == 1;
    if (plan_.reducing == ReduceTime::EachBackward) repeated_delay_ += waits ? backward.traffic : backward.kernels;
  }

  // The time that a stage is busy with one micro-batch's pass over a chunk.
  [[nodiscard]] Seconds forward_time(const ChunkCosts& chunk) const {
    return chunk.passes[slot(Pass::Forward)] + (costs_.sends_block ? chunk.send_forward : Seconds());
  }
  [[nodiscard]] Seconds backward_time(const ChunkCosts& chunk) const {
    return chunk.passes[slot(Pass::Backward)] + chunk.passes[slot(Pass::WeightGradient)] +
           (costs_.sends_block ? chunk.send_backward : Seconds());
  }

  /// The default, which holds under any schedule: a stage waits for the first micro-batch, and then runs all its
  /// passes.
  [[nodiscard]] Seconds busiest_stage() const {
    std::vector<std::optional<Seconds>> ends(costs_.stages.size());
    Seconds arrival;
    for (const ChunkCosts& chunk : costs_.chunks) {
      std::optional<Seconds>& end = ends[chunk.stage];
      end = end.value_or(arrival) + (forward_time(chunk) + backward_time(chunk)) * costs_.micro_batches;
      arrival += chunk.passes[slot(Pass::Forward)] + chunk.send_forward;
    }
    return *std::ranges::max(ends);
  }

  /// A micro-batch comes to the first stage's later chunks by way of all the chunks before them, and goes back
  /// through them.
  void chain_latencies() {
    for (std::size_t own = 1; own < latencies_.size(); ++own) {
      Latency latency = latencies_[own - 1];
      for (int stage = 0; stage < stages_; ++stage) {
        const ChunkCosts& chunk = costs_.chunks[costs_.chunk_at(stage, static_cast<int>(own) - 1)];
        latency.in += chunk.passes[slot(Pass::Forward)] + chunk.send_forward;
        // A send that blocks is part of its stage's own time.
        const bool sends_back = stage > 0 || !costs_.sends_block || own > 1;
        latency.out +=
            chunk.passes[slot(Pass::Backward)] + (sends_back ? costs_.placed->stages[stage].to_previous : Seconds());
      }
      latencies_[own] = {std::max(latencies_[own].in, latency.in), std::max(latencies_[own].out, latency.out)};
    }
  }

  /// The longest path through this stage. Moves the latencies on to the next one.
  Seconds through_stage(int stage) {
    Seconds start, end, forwards, backwards;
    for (std::size_t own = 0; own < latencies_.size(); ++own) {
      const ChunkCosts& chunk = costs_.chunks[costs_.chunk_at(stage, static_cast<int>(own))];
      const Seconds forward = forward_time(chunk), backward = backward_time(chunk);
      Latency& latency = latencies_[own];
      if (stage > 0 && !costs_.sends_block) latency.out += chunk.send_backward;
      // Interleaving takes micro-batches in groups of pp, so only one group runs before a later chunk's first pass.
      start = std::max(start, latency.in - forwards * stages_);
      // A stage that splits its backward passes fills the time of the way back with weight gradients.
      if (stage == 0 || !splits_backward_) end = std::max(end, latency.out - backwards * stages_);
      forwards += forward;
      backwards += backward;
      latency.in += chunk.passes[slot(Pass::Forward)] + chunk.send_forward;
      latency.out += backward;
    }
    const Seconds repeated = stage == 0 ? repeated_delay_ * (costs_.micro_batches - 1) : Seconds();
    return start + (forwards + backwards) * costs_.micro_batches + repeated + end;
  }

  const CostModel& model_;
  const StepCosts& costs_;
  const DataPlan& plan_;
  int stages_;
  bool splits_backward_;
  std::vector<Latency> latencies_;
  Seconds gathers_, reduces_;  ///< Of all the first stage's chunks, once.
  Seconds repeated_delay_;     ///< Of each of its micro-batches but one.
};

}  // namespace

Seconds least_step_time(const CostModel& model, const StepCosts& costs) { return StepPaths(model, costs).longest(); }

}  // namespace weft::step
