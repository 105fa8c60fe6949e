#include "calibrate/held_out_scale.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <memory>
#include <vector>

#include "calibrate/correction_fit.h"
#include "core/statistics.h"
#include "network/likely_range.h"

namespace weft::calibrate {
namespace {
using namespace cluster;

/// The share of a class's sizes that each side of its misses covers.
constexpr double kShareWithinMisses = 0.85;

double rounded_miss(double miss) { return miss > 0 ? std::min(std::round(miss * 100) / 100, 10.0) : 0; }

int islands_of(const Sample& sample) { return sample.model.profile().islands; }

/// The most islands on which the samples ran this operation; 0 if none did.
int most_islands_of(Op op, std::span<const Sample> samples) {
  int most = 0;
  for (const Sample& sample : samples) most = sample.benchmark.op == op ? std::max(most, islands_of(sample)) : most;
  return most;
}

}  // namespace

std::optional<HeldOutScale> hold_out_largest_scale(const Cluster& start, std::span<const Sample> samples,
                                                   Corrections& corrections) {
  const int largest = islands_of(*std::ranges::max_element(samples, {}, islands_of));
  std::vector<Sample> smaller, left_out;
  for (const Sample& sample : samples) (islands_of(sample) < largest ? smaller : left_out).push_back(sample);
  std::erase_if(left_out, [&](const Sample& sample) { return most_islands_of(sample.benchmark.op, smaller) < 2; });
  if (left_out.empty()) return std::nullopt;

  Cluster trial = fit_parameters(start, smaller).cluster;
  trial.calibration.corrections = std::make_shared<const Corrections>(fit_corrections(start, trial, smaller));
  std::map<Op, std::array<std::vector<double>, 3>> misses;
  std::vector<double> errors, bulk_errors;
  int nodes = 0;
  for (const Sample& sample : left_out) {
    const network::BenchmarkModel model = sample.model.retuned(trial);
    const double steps = std::max(1.0, std::log2(1.0 * largest / most_islands_of(sample.benchmark.op, smaller)));
    nodes = std::max(nodes, sample.benchmark.nodes);
    for (const MeasuredSize& each : sample.sizes) {
      const double ratio = model.predict(each.size).time / each.time;
      misses[sample.benchmark.op]
          .at(network::size_class(model, each.size))
          .push_back(-std::log(ratio) / std::sqrt(steps));
      errors.push_back(std::abs(ratio - 1));
      if (each.is_bulk) bulk_errors.push_back(errors.back());
    }
  }
  for (const auto& [op, by_class] : misses) {
    Misses& stored = corrections.misses[op];
    for (std::size_t i = 0; i < by_class.size(); ++i) {
      if (by_class.at(i).empty()) continue;
      stored.faster.at(i) = rounded_miss(-percentile(by_class.at(i), 1 - kShareWithinMisses));
      stored.slower.at(i) = rounded_miss(percentile(by_class.at(i), kShareWithinMisses));
    }
  }
  return HeldOutScale{nodes, median(errors), bulk_errors.empty() ? std::nullopt : std::optional(median(bulk_errors))};
}

}  // namespace weft::calibrate
