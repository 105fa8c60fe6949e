#include "network/collectives/correction.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace weft::network {
namespace {
using cluster::CorrectionCurve;
using cluster::CorrectionPoint;

/// Beyond the sizes of a curve, its say ends within this many powers of two.
constexpr double kFadingOctaves = 2;
/// A curve that starts at or below this size starts where time no longer depends on size.
constexpr Bytes kLatencyBoundSize = kibibytes(4);
/// The least factor on the links' loads, unless a whole sweep showed a bandwidth that needs a lower one.
constexpr double kLeastLoadFactor = 0.9;

/// The smaller count over the larger.
double likeness(int a, int b) { return 1.0 * std::min(a, b) / std::max(a, b); }

/// A curve's value at one size, as logarithms.
struct CurveReading {
  double coverage = 1;  ///< From 1 within the curve's sizes to 0 far outside them.
  double factor = 0, as_chosen = 0;
};

CurveReading read_at(const CorrectionCurve& curve, Bytes size) {
  const auto above = std::ranges::lower_bound(curve.points, size, {}, &CorrectionPoint::size);
  const bool is_below = above == curve.points.begin();
  if (is_below || above == curve.points.end()) {
    const CorrectionPoint& end = is_below ? curve.points.front() : curve.points.back();
    const double nearness = std::max(0.0, 1 - std::abs(std::log2(size / end.size)) / kFadingOctaves);
    const bool holds = is_below ? end.size <= kLatencyBoundSize : curve.holds_above;
    const double factor = std::log(end.factor);
    return {holds ? 1 : nearness, factor, std::lerp(factor, std::log(end.as_chosen), nearness)};
  }
  const CorrectionPoint& below = *(above - 1);
  const double part = std::log(size / below.size) / std::log(above->size / below.size);
  return {1, std::lerp(std::log(below.factor), std::log(above->factor), part),
          std::lerp(std::log(below.as_chosen), std::log(above->as_chosen), part)};
}

}  // namespace

bool mirrors(Op a, Op b) {
  const auto are = [&](Op one, Op other) { return (a == one && b == other) || (a == other && b == one); };
  return are(Op::AllGather, Op::ReduceScatter) || are(Op::Broadcast, Op::Reduce) || are(Op::Gather, Op::Scatter) ||
         are(Op::SendRecv, Op::Ring);
}

std::vector<const CorrectionCurve*> curves_like(const cluster::Corrections& corrections, Op op,
                                                const GroupProfile& group) {
  // The operation's own curves come before its mirror's. MPI may have different algorithms for the two.
  const auto merit = [&](const CorrectionCurve& curve) {
    return std::pair(likeness(curve.ranks_per_island, group.most_local), curve.op == op);
  };
  std::vector<const CorrectionCurve*> best;
  for (const CorrectionCurve& curve : corrections.curves) {
    if (curve.op != op && !(corrections.on_gpus && mirrors(curve.op, op))) continue;
    if ((curve.islands == 1) != (group.islands == 1)) continue;
    if (!best.empty() && merit(curve) > merit(*best.front())) best.clear();
    if (best.empty() || (curve.ranks_per_island == best.front()->ranks_per_island && curve.op == best.front()->op))
      best.push_back(&curve);
  }
  return best;
}

Bytes equivalent_size(const CorrectionCurve& curve, const GroupProfile& group, Bytes size) {
  const bool sends_shards =
      curve.op == Op::AllReduce ? curve.algorithm == Algorithm::Ring : is_split_over_ranks(curve.op);
  if (!sends_shards || curve.algorithm == Algorithm::Nvls) return size;
  return size * curve.islands * curve.ranks_per_island / (1.0 * group.islands * group.most_local);
}

Correction correction_for(const cluster::Corrections& corrections, Op op, Method method, const GroupProfile& group,
                          Bytes size, bool is_forced) {
  const std::vector<const CorrectionCurve*> curves = curves_like(corrections, op, group);
  if (curves.empty()) return {};
  const double alike = likeness(curves.front()->ranks_per_island, group.most_local);
  const bool keeps_choice = !is_forced && curves.front()->op == op;
  double sum = 0, sum_at_largest = 0, weights = 0, coverage = 0;
  for (const CorrectionCurve* curve : curves) {
    if (curve->algorithm != method.algorithm || curve->protocol != method.protocol) continue;
    const Bytes there = corrections.by_whole_size.contains(curve->op) ? size : equivalent_size(*curve, group, size);
    const CurveReading reading = read_at(*curve, std::max(there, Bytes(1)));
    // A measured scale decides alone, and beyond the last one the nearest has most of the say.
    const double near = likeness(curve->islands, group.islands);
    const double weight = reading.coverage * near * near / (1e-9 - std::log(near));
    sum += weight * std::lerp(reading.factor, reading.as_chosen, keeps_choice ? near * near * alike : 0);
    if (curve->holds_above) sum_at_largest += weight * std::log(curve->points.back().factor);
    weights += weight;
    coverage = std::max(coverage, reading.coverage);
  }
  if (weights == 0) return {};
  const double time = std::exp(sum / weights * coverage * alike);
  return {time, std::clamp(time, std::min(kLeastLoadFactor, std::exp(sum_at_largest / weights * alike)), 1.0)};
}

}  // namespace weft::network
