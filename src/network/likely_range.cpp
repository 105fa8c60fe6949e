// Errors are taken to add up like a random walk: the width of the range grows with the square root of the steps from
// what was measured. docs/calibrate.md lists the steps, and how often the range has held.

#include "network/likely_range.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>

#include "network/collectives/correction.h"

namespace weft::network {
namespace {
using namespace cluster;

/// A size is bound by latency while it takes less than this many times as long as one byte.
constexpr double kLatencyBoundGrowth = 1.5;
/// Any other size turns from bandwidth-bound to a middle size as its latency goes between these shares of its time.
constexpr double kBandwidthBoundShare = 0.15, kMiddleShare = 0.6;

// The widths are in the logarithm of time. They are rounded from the public logs that benchmarks/network_accuracy
// reads.
/// For one step. Bandwidth has a ceiling and no floor, and sends and all-to-all meet limits of a larger fabric that
/// rings and trees do not.
constexpr Misses kCollectiveStep{{0.16, 0.25, 0.06}, {0.18, 0.28, 0.1}},
    kSendStep{{0.16, 0.2, 0.08}, {0.18, 0.28, 0.2}};
/// For a kind of operation that rests on defaults. A real cluster is far more often slower than those than faster.
constexpr Misses kCollectiveDefaults{{0.3, 0.4, 0.07}, {1.1, 0.8, 0.25}},
    kSendDefaults{{0.3, 0.4, 0.07}, {1.1, 1.1, 0.8}};
/// For links between switches that no run has filled.
constexpr double kUnprovenFabric = 0.2;
/// A cluster that surprised a fit in one direction is taken to be able to do so by this share in the other.
constexpr double kOppositeMiss = 0.5;

// What else counts as steps: repeating a run; an operation whose mirror was measured; one of which only the kind was,
// or that has no corrections; a method that no run used; and each power of two outside the measured sizes, up to a
// limit.
constexpr double kRepeatSteps = 0.4, kMirrorSteps = 1, kOtherOperationSteps = 4, kOtherMethodSteps = 3,
                 kStepsPerOctave = 0.5, kMostSizeSteps = 4;

/// NCCL's versions and machines differ in their estimates, so it may choose a method that is estimated this much
/// slower.
constexpr double kNearTie = 1.2;
/// NICs count as filled at this share of their assumed rate. Unfilled ones slow a run by at most `kMostNicSlowdown`.
constexpr double kFilledShare = 0.8, kMostNicSlowdown = 3;

bool is_made_of_sends(Op op) { return !is_reduction(op) && op != Op::AllGather && op != Op::Broadcast; }

double doublings_between(int a, int b) { return std::abs(std::log2(1.0 * a / b)); }

/// How much the size belongs to each class; the three add up to 1.
BySizeClass class_shares(const BenchmarkModel& model, const GroupProfile& group, Bytes size) {
  const Benchmark& benchmark = model.benchmark();
  const Forced forced{benchmark.algorithm, benchmark.protocol};
  const Cost cost = model.costs().physical_cost(benchmark.op, group, size, forced);
  const Seconds least = model.costs().physical_cost(benchmark.op, group, Bytes(1), forced).time(Bytes(1));
  if (cost.time(size) < least * kLatencyBoundGrowth) return {1, 0, 0};
  const double middle = std::clamp(
      (cost.latency / cost.time(size) - kBandwidthBoundShare) / (kMiddleShare - kBandwidthBoundShare), 0.0, 1.0);
  return {0, middle, 1 - middle};
}

/// The curves of the operation, or else those of another that depends on the same parameters.
std::vector<const CorrectionCurve*> evidence_for(const Corrections& corrections, Op op, const GroupProfile& group) {
  std::vector<const CorrectionCurve*> curves = curves_like(corrections, op, group);
  for (const Op other : kAllOps) {
    if (curves.empty() && corrections.on_gpus && !is_made_of_sends(op) && !is_made_of_sends(other))
      curves = curves_like(corrections, other, group);
  }
  return curves;
}

}  // namespace

std::size_t size_class(const BenchmarkModel& model, Bytes size) {
  const BySizeClass shares = class_shares(model, model.profile(), size);
  return std::ranges::max_element(shares) - shares.begin();
}

LikelyRanges::LikelyRanges(const Cluster& cluster, const BenchmarkModel& model)
    : model_(&model), knows_fabric_(cluster.achieved.contains(FittedParameter::FabricEfficiency)) {
  const Op op = model.benchmark().op;
  const Corrections* corrections = usable_corrections(cluster);
  measure_distance(cluster, corrections);
  if (corrections == nullptr) return;
  is_unmeasured_ |= !corrections->changed_since.empty();

  const double assumed = FittedParameters(cluster)[FittedParameter::NicEfficiency];
  // What the NICs of a full node lost may have been lost inside it, where fewer ranks would not lose it.
  if (const GroupProfile& group = model.profile();
      !curves_.empty() && group.islands > 1 && group.most_local < curves_.front()->ranks_per_island) {
    Cluster unfitted = cluster;
    unfitted.achieved.clear();
    faster_nics_ = std::max(1.0, FittedParameters(unfitted)[FittedParameter::NicEfficiency] / assumed);
  }
  if (!is_made_of_sends(op) && corrections->nic_load.value_or(assumed) < assumed * kFilledShare) {
    Cluster slower = cluster;
    slower.achieved[FittedParameter::NicEfficiency] = corrections->nic_load.value_or(assumed);
    on_unproven_nics_ = model.retuned(slower);
  }
}

void LikelyRanges::measure_distance(const Cluster& cluster, const Corrections* corrections) {
  const Op op = model_->benchmark().op;
  const GroupProfile& group = model_->profile();
  const CalibrationRange& reach = cluster.calibration;
  int from = std::min(group.islands, 2);  // The defaults come mostly from runs on one and two nodes.
  if (corrections != nullptr) curves_ = evidence_for(*corrections, op, group);
  if (!curves_.empty()) {
    const auto distance = [&](const CorrectionCurve* curve) {
      return doublings_between(curve->islands, group.islands);
    };
    const CorrectionCurve& nearest = *std::ranges::min(curves_, {}, distance);
    from = nearest.islands;
    is_unmeasured_ = false;
    steps_ = doublings_between(nearest.ranks_per_island, group.most_local);
    if (nearest.op != op) steps_ += mirrors(nearest.op, op) ? kMirrorSteps : kOtherOperationSteps;
    if (corrections->misses.contains(nearest.op)) misses_ = corrections->misses.at(nearest.op);
  } else if (!reach.corrections && std::ranges::count(reach.operations, op) > 0 && reach.nodes) {
    const int reached = std::max(1, *reach.nodes * cluster.gpus_per_node / cluster.domain_size());
    is_unmeasured_ = reached == 1 && group.islands > 1;
    if (!is_unmeasured_) from = std::min(group.islands, reached);
    steps_ = kOtherOperationSteps;
  }
  steps_ += doublings_between(from, group.islands);

  // Whatever was doubtful on the way stays so, or the range could narrow with a further step.
  for (int islands = from;; islands = group.islands > from ? 2 * islands : std::max(2, islands / 2)) {
    GroupProfile& on_the_way = path_.emplace_back(group);
    on_the_way.islands = islands;
    on_the_way.ranks = islands * group.most_local;
    if (group.islands > from ? islands >= group.islands : islands <= group.islands) break;
  }
}

double LikelyRanges::steps_outside_curves(const GroupProfile& group, Bytes size) const {
  if (curves_.empty()) return 0;
  const Benchmark& benchmark = model_->benchmark();
  const Method method =
      model_->costs().physical_cost(benchmark.op, group, size, {benchmark.algorithm, benchmark.protocol}).method;
  double below = kMostSizeSteps, above = kMostSizeSteps;
  bool has_method = false;
  for (const CorrectionCurve* curve : curves_) {
    const Bytes lower = std::min(size, equivalent_size(*curve, group, size));
    below = std::min(below, kStepsPerOctave * std::log2(curve->points.front().size / lower));
    above = std::min(above, kStepsPerOctave * std::log2(size / curve->points.back().size));
    has_method = has_method || (curve->algorithm == method.algorithm && curve->protocol == method.protocol);
  }
  return std::max({0.0, below, above}) + (has_method ? 0 : kOtherMethodSteps);
}

LikelyRanges::Width LikelyRanges::of_rivals(const GroupProfile& group, Bytes size) const {
  const Benchmark& benchmark = model_->benchmark();
  const Forced forced{benchmark.algorithm, benchmark.protocol};
  const Seconds chosen = model_->costs().physical_cost(benchmark.op, group, size, forced).time(size);
  Width width;
  for (const Cost& rival : model_->costs().rivals(benchmark.op, group, size, forced, kNearTie)) {
    const double difference = std::log(rival.time(size) / chosen);
    width = {std::max(width.fast, -difference), std::max(width.slow, difference)};
  }
  return width;
}

double LikelyRanges::nic_slowdown(const GroupProfile& group, Bytes size) const {
  if (!on_unproven_nics_ || steps_ == 0) return 1;
  const Benchmark& benchmark = model_->benchmark();
  const auto time_on = [&](const BenchmarkModel& model) {
    return model.costs().physical_cost(benchmark.op, group, size, {benchmark.algorithm, benchmark.protocol}).time(size);
  };
  return std::clamp(time_on(*on_unproven_nics_) / time_on(*model_), 1.0, kMostNicSlowdown);
}

double LikelyRanges::slowdown_on_unproven_nics(Bytes size) const {
  return model_->profile().islands > 1 ? nic_slowdown(model_->profile(), size) : 1;
}

TimeRange LikelyRanges::of(const Prediction& prediction) const {
  if (prediction.time == Seconds()) return {};
  const Bytes size = prediction.size;
  const bool sends = is_made_of_sends(model_->benchmark().op);
  Width step, seen, defaults, rivals;
  double nics = 0, outside = 0;
  const auto widen = [](Width& width, Width to) {
    width = {std::max(width.fast, to.fast), std::max(width.slow, to.slow)};
  };
  for (const GroupProfile& group : path_) {
    const BySizeClass shares = class_shares(*model_, group, size);
    const auto here = [&](const Misses& misses) {
      return Width{std::inner_product(shares.begin(), shares.end(), misses.faster.begin(), 0.0),
                   std::inner_product(shares.begin(), shares.end(), misses.slower.begin(), 0.0)};
    };
    widen(step, here(sends ? kSendStep : kCollectiveStep));
    widen(seen, here(misses_));
    if (is_unmeasured_) widen(defaults, here(sends ? kSendDefaults : kCollectiveDefaults));
    if (is_unmeasured_ || steps_ > 0) widen(rivals, of_rivals(group, size));
    outside = std::max(outside, steps_outside_curves(group, size));
    nics = std::max(nics, std::log(nic_slowdown(group, size)));
  }
  widen(seen, {seen.slow * kOppositeMiss, seen.fast * kOppositeMiss});
  // This cluster's own misses are mostly noise and mistuning, which add up more slowly than a drift.
  const double walked = std::sqrt(kRepeatSteps + steps_ + outside), repeated = std::sqrt(walked);
  const double fabric = prediction.limit == Limit::Fabric && !knows_fabric_ ? kUnprovenFabric : 0;
  const double fast = std::hypot(std::hypot(step.fast * walked, seen.fast * repeated), defaults.fast, rivals.fast);
  const double slow =
      std::hypot(std::hypot(step.slow * walked, seen.slow * repeated, fabric), defaults.slow, rivals.slow);
  // Slow NICs are another prediction that the runs allow, with the same doubts around it.
  return {prediction.time / std::exp(fast) / (prediction.limit == Limit::Latency ? 1 : faster_nics_),
          prediction.time * std::exp(slow + nics)};
}

}  // namespace weft::network
