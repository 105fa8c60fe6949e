#include "step/step_model.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/unit_text.h"
#include "step/bounds/step_bounds.h"
#include "step/energy.h"
#include "step/graph/step_graph.h"
#include "step/step_error.h"

namespace weft::step {
namespace {

/// A larger folded graph is simulated with fewer micro-batches, twice, and the steady state between the two extended.
constexpr double kMostTasksInFull = 400'000;
constexpr double kMostTasks = 20'000'000;
/// Bounds are summed in another order than the timeline.
constexpr double kBoundRounding = 1 - 1e-9;

struct Outcome {
  Seconds time;
  StepBreakdown parts;
  std::shared_ptr<const StepTrace> trace;
};

// The busiest stage's own work is known from the graph. Of its idle time, traffic explains as much as lies on the
// critical path, and the rest is the bubble.
StepBreakdown explain(const StepCosts& costs, const StepGraph& step, const sim::Timeline& timeline) {
  StepBreakdown parts = *std::ranges::max_element(step.stage_parts, {}, &StepBreakdown::total);
  StepBreakdown on_path;
  const auto last = std::ranges::max_element(timeline.ends) - timeline.ends.begin();
  for (auto task = static_cast<sim::TaskId>(last); task != sim::kNoTask; task = timeline.waited_for[task]) {
    on_path[step.label_parts[step.graph.tasks()[task].label]] += timeline.ends[task] - timeline.starts[task];
  }
  on_path[StepPart::Data] += costs.delays.data;
  on_path[StepPart::Expert] = costs.delays.exchange;
  Seconds idle = timeline.end - parts.total();
  if (idle < timeline.end * 1e-9) idle = Seconds();
  for (const StepPart part : {StepPart::Expert, StepPart::Data, StepPart::Pipeline}) {
    const Seconds share = std::min(idle, on_path[part]);
    parts[part] += share;
    idle -= share;
  }
  if (idle > timeline.end * 1e-9) parts[StepPart::Bubble] = idle;
  return parts;
}

GraphDetail detail_for(const StepOptions& options) {
  if (options.every_transfer) return GraphDetail::EveryTransfer;
  if (options.keep_trace || !options.fold || !options.stragglers.empty()) return GraphDetail::Lumped;
  return options.congestion ? GraphDetail::Contended : GraphDetail::Merged;
}

Outcome run_graph(const CostModel& model, const StepCosts& costs, const StepOptions& options) {
  const double tasks = estimate_tasks(model.job(), costs, options.fold, detail_for(options));
  if (tasks > kMostTasks) {
    throw InputError(
        fmt::format("this step has about {} tasks{}, and the limit is {}; use fewer GPUs or a smaller global batch",
                    format_count(tasks), options.fold ? "" : " over all its ranks", format_count(kMostTasks)));
  }
  StepGraph step = step_graph(model, costs, options.fold, detail_for(options), options.stragglers);
  sim::Timeline timeline = simulate(step.graph, {.congestion = options.congestion, .record_links = options.keep_trace});
  Outcome outcome{timeline.end};
  if (!options.congestion) outcome.parts = explain(costs, step, timeline);
  if (options.keep_trace) {
    outcome.trace =
        std::make_shared<StepTrace>(StepTrace{std::move(step.graph), std::move(timeline), std::move(step.label_parts)});
  }
  return outcome;
}

/// The micro-batches of the shorter of two runs that stand for this step; 0 to simulate all of it.
int shortened_micro_batches(const parallel::Job& job, const StepCosts& costs) {
  const int shorter = 4 * costs.layout.pp;
  const bool large = estimate_tasks(job, costs, true, GraphDetail::Lumped) > kMostTasksInFull;
  return large && costs.micro_batches > 3 * shorter ? shorter : 0;
}

Outcome run_step(const CostModel& model, const StepCosts& costs, const StepOptions& options) {
  const int shorter = options.fold && !options.every_transfer ? shortened_micro_batches(model.job(), costs) : 0;
  if (shorter == 0) return run_graph(model, costs, options);
  StepCosts fewer = costs;
  fewer.micro_batches = shorter;
  const Outcome first = run_graph(model, fewer, options);
  fewer.micro_batches = 2 * shorter;
  Outcome outcome = run_graph(model, fewer, options);
  const double further = static_cast<double>(costs.micro_batches) / shorter - 2;
  outcome.time = std::max(outcome.time + (outcome.time - first.time) * further, timeline_step_time(model, costs));
  for (std::size_t part = 0; part < kStepParts; ++part) {
    outcome.parts.parts[part] += std::max(outcome.parts.parts[part] - first.parts.parts[part], Seconds()) * further;
  }
  return outcome;
}

/// Makes the parts sum to `time`, of which `uncongested` is theirs to explain.
StepBreakdown complete(StepBreakdown parts, Seconds uncongested, Seconds time) {
  if (time - uncongested < time * 1e-9) uncongested = time;
  const double scale = uncongested / parts.total();
  for (Seconds& part : parts.parts) part *= scale;
  parts[StepPart::Congestion] = time - uncongested;
  return parts;
}

StepBounds bounds_at(const parallel::Job& job, const StepCosts& costs, Seconds time) {
  return {time * kBoundRounding, step_energy(job, costs, time).total() * kBoundRounding};
}

}  // namespace

StepModel::StepModel(const parallel::Job& job) : costs_(job, step_constants(job)) {}

StepBounds StepModel::quick_bounds(const parallel::Layout& layout) const {
  const StepCosts costs = costs_.costs(layout);
  return bounds_at(job(), costs, least_step_time(costs_, costs));
}

StepBounds StepModel::tight_bounds(const parallel::Layout& layout) const {
  const StepCosts costs = costs_.costs(layout);
  return bounds_at(job(), costs, timeline_step_time(costs_, costs));
}

StepResult StepModel::simulate(const parallel::Layout& layout, const StepOptions& options) const {
  const StepCosts costs = costs_.costs(layout, options.congestion ? Contention::GroupSet : Contention::Uncontended);
  const Outcome outcome = run_step(costs_, costs, options);

  StepResult result{layout, outcome.time, job().tokens_per_step() / outcome.time.value()};
  result.mfu = job().flops_per_token() * job().tokens_per_step() / (job().gpu().bf16_rate * job().gpus * outcome.time);
  result.memory = peak_memory(job(), layout, *costs_.footprints(FootprintKey::of(job(), layout)));
  result.fits = fits(job(), result.memory);
  result.energy = step_energy(job(), costs, outcome.time);
  result.gpu_power = result.energy.gpu / outcome.time / job().gpus;
  result.trace = outcome.trace;
  if (options.breakdown) {
    const StepOptions plain{.congestion = false, .fold = options.fold, .stragglers = options.stragglers};
    const Outcome alone =
        options.congestion ? run_step(costs_, costs_.costs(layout, Contention::Uncontended), plain) : outcome;
    result.breakdown = complete(alone.parts, alone.time, outcome.time);
  }
  return result;
}

StepError StepModel::error(const parallel::Layout& layout) const { return step_error(job(), layout); }

}  // namespace weft::step
