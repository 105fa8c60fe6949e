#pragma once

// The range around a benchmark's predicted time that is meant to hold nine in ten measurements.

#include <cstddef>
#include <optional>
#include <vector>

#include "cluster/corrections.h"
#include "network/benchmark.h"
#include "network/collectives/cost.h"

namespace weft::network {

/// The index into `cluster::BySizeClass` of this size, on the model's own group.
std::size_t size_class(const BenchmarkModel& model, Bytes size);

class LikelyRanges {
 public:
  /// Refers to `model`, and to the corrections of its `cluster`.
  LikelyRanges(const cluster::Cluster& cluster, const BenchmarkModel& model);

  [[nodiscard]] TimeRange of(const Prediction& prediction) const;
  /// If no run filled the NICs: how many times as long this size takes should they reach no more than the runs showed.
  [[nodiscard]] double slowdown_on_unproven_nics(Bytes size) const;

 private:
  /// In the logarithm of time.
  struct Width {
    double fast = 0, slow = 0;
  };

  void measure_distance(const cluster::Cluster& cluster, const cluster::Corrections* corrections);
  [[nodiscard]] double steps_outside_curves(const GroupProfile& group, Bytes size) const;
  [[nodiscard]] Width of_rivals(const GroupProfile& group, Bytes size) const;
  [[nodiscard]] double nic_slowdown(const GroupProfile& group, Bytes size) const;

  const BenchmarkModel* model_;
  std::optional<BenchmarkModel> on_unproven_nics_;
  std::vector<const cluster::CorrectionCurve*> curves_;  // Of the runs that are most like this one.
  std::vector<GroupProfile> path_;                       // From the nearest measured scale to this one, by doublings.
  cluster::Misses misses_;
  double steps_ = 0;           // How far this is from what was measured, counted in doublings of the nodes.
  bool is_unmeasured_ = true;  // Nothing of this kind was measured, so that it rests on defaults.
  bool knows_fabric_ = false;
  double faster_nics_ = 1;  ///< How many times their fitted rate the NICs may give to this group.
};

}  // namespace weft::network
