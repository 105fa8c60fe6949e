#include "calibrate/correction_fit.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "core/statistics.h"
#include "network/collectives/correction.h"
#include "network/collectives/cost.h"

namespace weft::calibrate {
namespace {
using namespace cluster;
using network::CollectiveCosts;
using network::GroupProfile;

/// Smoothing takes one more neighbour on each side for each such amount of noise in the logarithm of time.
constexpr double kNoisePerNeighbour = 0.04;
constexpr int kMostNeighbours = 5;
/// A size within this of its smoothed factor is written with that alone.
constexpr double kNegligibleDifference = 0.01;
/// No correction takes the NICs past this share of their line rate.
constexpr double kMostNicLoad = 0.99;
/// Factors are taken to recur at the same size only if that lessens the mean miss, as a logarithm, by this much.
constexpr double kClearlyLessMismatch = 0.04;

/// The logarithms of measured time over the physical model's, for one curve.
struct Residuals {
  struct OfSize {
    std::vector<double> forced, chosen;
    bool is_mistuned = false;  ///< Another algorithm explains the time of the library's own choice.
  };
  std::map<Bytes, OfSize> by_size;
  Bytes largest_bulk_size;
};

using CurveKey = decltype(CorrectionCurve().key());

double stored_factor(double logarithm) {
  const double factor = std::clamp(std::exp(logarithm), 1 / kLargestCorrection, kLargestCorrection);
  return std::round(factor * 1000) / 1000;
}

/// The line rate of the NICs that the group uses on one node.
BytesPerSecond node_line_rate(const Cluster& cluster, const GroupProfile& group) {
  return cluster.port_rate() * std::min(group.least_ports + group.ports_down, cluster.ports());
}

/// The deviation of the noise in a series, from its second differences, which a slope or a few steps do not move.
double noise_of(std::span<const double> values) {
  std::vector<double> bends;
  for (std::size_t i = 2; i < values.size(); ++i) bends.push_back(values[i] - 2 * values[i - 1] + values[i - 2]);
  return bends.size() < 3 ? 0 : robust_deviation(bends) / std::sqrt(6);
}

/// A running median, which drops spikes and keeps steps. Its window grows with the noise.
std::vector<double> smoothed(std::span<const double> values) {
  const int count = static_cast<int>(values.size());
  if (count < 3) return {values.begin(), values.end()};
  const int reach = std::min(kMostNeighbours, 1 + static_cast<int>(noise_of(values) / kNoisePerNeighbour));
  std::vector<double> result;
  for (int i = 0; i < count; ++i) {
    // The largest sizes are the least noisy, and must not take the values of the middle ones.
    const int half = std::min(reach, count - 1 - i);
    result.push_back(median({values.begin() + std::max(0, i - half), values.begin() + i + half + 1}));
  }
  // Tukey's rule: an end keeps its own value if the slope next to it leads there.
  const std::vector<double> inner = result;
  result.front() = median({inner.front(), inner[1], 3 * inner[1] - 2 * inner[2]});
  result.back() = median({inner.back(), inner[count - 2], 3 * inner[count - 2] - 2 * inner[count - 3]});
  return result;
}

CorrectionCurve curve_of(const CurveKey& key, const Residuals& residuals) {
  const auto& [op, islands, ranks_per_island, algorithm, protocol] = key;
  CorrectionCurve curve{op, islands, ranks_per_island, algorithm, protocol};
  // The method's own time is best known from a run that forced it, and not at all where NCCL chose another.
  const auto shows_method = [](const Residuals::OfSize& each) { return !each.forced.empty() || !each.is_mistuned; };
  std::vector<double> own;
  for (const auto& [size, each] : residuals.by_size) {
    if (shows_method(each)) own.push_back(median(each.forced.empty() ? each.chosen : each.forced));
  }
  own = smoothed(own);
  std::size_t next = 0;
  for (const auto& [size, each] : residuals.by_size) {
    const double factor = shows_method(each) ? own[next++] : 0;
    const double chosen = each.chosen.empty() ? factor : median(each.chosen);
    curve.points.push_back({size, stored_factor(factor),
                            stored_factor(std::abs(chosen - factor) < kNegligibleDifference ? factor : chosen)});
  }
  curve.holds_above = residuals.largest_bulk_size == curve.points.back().size;
  return curve;
}

void add_residuals(const Sample& sample, const Cluster& fitted, std::map<CurveKey, Residuals>& curves) {
  const network::BenchmarkModel model = sample.model.retuned(fitted);
  const GroupProfile& group = model.profile();
  for (const MeasuredSize& each : sample.sizes) {
    const network::Prediction prediction = model.predict(each.size);
    // What such a run lacks belongs to its placement, and the fabric's efficiency has taken that up.
    if (prediction.limit == network::Limit::Fabric) continue;
    const Protocol protocol = kProtocolNames.find(prediction.protocol).value_or(Protocol::Simple);
    Residuals& curve = curves[{sample.benchmark.op, group.islands, group.most_local, prediction.algorithm, protocol}];
    Residuals::OfSize& of_size = curve.by_size[each.size];
    // A shaped link lets a first burst through faster than its rate, which sustained traffic will not see again.
    const Seconds possible = prediction.wire_bytes / (node_line_rate(fitted, group) * kMostNicLoad);
    const double residual = std::log(std::max(each.time, possible) / prediction.time);
    if (sample.benchmark.algorithm || sample.benchmark.protocol) {
      of_size.forced.push_back(residual);
    } else {
      of_size.chosen.push_back(residual);
      // Where NCCL changes protocol moves with the scale as the curves do. Where it changes algorithm does not.
      const std::optional<OtherMethod> other = likelier_method(model, each, prediction.time);
      if (other && other->algorithm != prediction.algorithm) of_size.is_mistuned = true;
    }
    if (each.is_bulk && &each == &sample.sizes.back())
      curve.largest_bulk_size = std::max(curve.largest_bulk_size, each.size);
  }
}

/// Rescales a curve that was measured against the physical model `before` to the one `after`.
CorrectionCurve rebased(CorrectionCurve curve, const Cluster& cluster, const CollectiveCosts& before,
                        const CollectiveCosts& after) {
  const int local = curve.ranks_per_island;
  const int ports = (local * cluster.ports() + cluster.gpus_per_node - 1) / cluster.gpus_per_node;
  const GroupProfile group{curve.islands * local, curve.islands, local, local, ports, (local + ports - 1) / ports};
  if (group.ranks == 1 || !after.can_run(curve.op, curve.algorithm, group)) return curve;
  for (CorrectionPoint& point : curve.points) {
    const auto time_by = [&](const CollectiveCosts& costs) {
      return costs.cost_of(curve.op, {curve.algorithm, curve.protocol}, group, point.size).time(point.size);
    };
    const double change = time_by(before) / time_by(after);
    point.factor = stored_factor(std::log(point.factor * change));
    point.as_chosen = stored_factor(std::log(point.as_chosen * change));
  }
  return curve;
}

/// Whether the operation's factors at its largest scale follow those of the smaller scales clearly better at the same
/// size than at the same size per rank. Only their shape counts, since whole runs differ for other reasons.
bool recurs_at_whole_size(const Corrections& corrections, Op op) {
  std::vector<CorrectionCurve> curves = corrections.curves;
  std::erase_if(curves, [&](const CorrectionCurve& curve) { return curve.op != op || curve.islands == 1; });
  if (curves.empty()) return false;
  const auto largest = std::ranges::lower_bound(curves, curves.back().islands, {}, &CorrectionCurve::islands);
  const auto mismatch = [&](std::set<Op> by_whole_size) {
    const Corrections smaller{.curves = {curves.begin(), largest}, .by_whole_size = std::move(by_whole_size)};
    std::vector<double> differences;
    for (const CorrectionCurve& curve : std::span(largest, curves.end())) {
      const GroupProfile group{curve.islands * curve.ranks_per_island, curve.islands, curve.ranks_per_island};
      for (const CorrectionPoint& point : curve.points) {
        const network::Correction carried =
            network::correction_for(smaller, op, {curve.algorithm, curve.protocol}, group, point.size, true);
        differences.push_back(std::log(point.factor / carried.time));
      }
    }
    const double offset = median(differences);
    for (double& difference : differences) difference = std::abs(difference - offset);
    return mean(differences);
  };
  return mismatch({op}) < mismatch({}) - kClearlyLessMismatch;
}

/// The highest share of the NICs' line rate in any run.
std::optional<double> highest_nic_load(const Cluster& fitted, std::span<const Sample> samples) {
  double highest = 0;
  for (const Sample& sample : samples) {
    const network::BenchmarkModel model = sample.model.retuned(fitted);
    const MeasuredSize& largest = sample.sizes.back();
    highest = std::max(highest,
                       model.predict(largest.size).wire_bytes / largest.time / node_line_rate(fitted, model.profile()));
  }
  return highest > 0 ? std::optional(std::min(1.0, stored_factor(std::log(highest)))) : std::nullopt;
}

}  // namespace

bool outdates_corrections(const Cluster& start, const Cluster& fitted) {
  const Corrections* earlier = usable_corrections(start);
  if (earlier == nullptr) return false;
  const auto scale_up = network::make_scale_up(fitted);
  const CollectiveCosts before(start, *scale_up), after(fitted, *scale_up);
  return !earlier->changed_since.empty() || std::ranges::any_of(earlier->curves, [&](const CorrectionCurve& curve) {
    const double change = rebased(curve, fitted, before, after).points.back().factor / curve.points.back().factor;
    return curve.holds_above && std::max(change, 1 / change) > kOtherNetworkFactor;
  });
}

Corrections fit_corrections(const Cluster& start, const Cluster& fitted, std::span<const Sample> samples) {
  Cluster physical = fitted;
  physical.calibration.corrections.reset();
  std::map<CurveKey, Residuals> residuals;
  for (const Sample& sample : samples) add_residuals(sample, physical, residuals);

  Corrections result{.on_gpus = fitted.gpu.has_value(), .nic_load = highest_nic_load(physical, samples)};
  if (const Corrections* earlier = usable_corrections(start)) {
    const auto scale_up = network::make_scale_up(fitted);
    const CollectiveCosts before(start, *scale_up), after(fitted, *scale_up);
    for (const CorrectionCurve& curve : earlier->curves) result.add(rebased(curve, fitted, before, after));
    result.misses = earlier->misses;
    result.nic_load = std::max(result.nic_load, earlier->nic_load);
  }
  for (const auto& [key, each] : residuals) result.add(curve_of(key, each));
  for (const Op op : kAllOps) {
    if (recurs_at_whole_size(result, op)) result.by_whole_size.insert(op);
  }
  return result;
}

}  // namespace weft::calibrate
