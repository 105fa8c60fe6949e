#pragma once

// What an operation costs on healthy, uncontended links. Faults and contention are accounted for through its loads.

#include <memory>
#include <optional>
#include <vector>

#include "network/collectives/tuner.h"

namespace weft::network {

/// What a calibration measured, as factors on the physical model.
struct Correction {
  double time = 1;
  /// What is slower than the model leaves the links idle meanwhile, so this is at most 1, and congestion is not
  /// multiplied. What is faster uses them better than the fitted average.
  double loads = 1;
};

/// time = latency + size / rate
struct Cost {
  Method method;
  Seconds latency;  ///< Depends on the size, since larger chunks take longer to fill a pipeline.
  BytesPerSecond rate{std::numeric_limits<double>::infinity()};
  Correction correction;  ///< Its factor on time is already in the two above.

  [[nodiscard]] Seconds time(Bytes size) const { return latency + size / rate; }
};

/// What the library is told to use, as by NCCL_ALGO and NCCL_PROTO.
struct Forced {
  std::optional<Algorithm> algorithm;
  std::optional<cluster::Protocol> protocol;
};

class CollectiveCosts {
 public:
  /// `scale_up` must outlive the costs.
  CollectiveCosts(const cluster::Cluster& cluster, const ScaleUp& scale_up);

  [[nodiscard]] bool can_run(Op op, Algorithm algorithm, const GroupProfile& group) const;
  [[nodiscard]] std::vector<Algorithm> algorithms(Op op, const GroupProfile& group) const;
  /// Throws InputError, naming the alternatives, if what is forced cannot run the operation on this group.
  void require(Op op, Forced forced, const GroupProfile& group) const;

  /// The cost of the method that the library would choose, with the calibration's correction.
  [[nodiscard]] Cost cost(Op op, const GroupProfile& group, Bytes size, Forced forced = {}) const;
  // The next three are without corrections.
  [[nodiscard]] Cost physical_cost(Op op, const GroupProfile& group, Bytes size, Forced forced = {}) const;
  /// The method must be able to run the operation on this group.
  [[nodiscard]] Cost cost_of(Op op, Method method, const GroupProfile& group, Bytes size) const;
  /// The other methods that the library expects to take at most `margin` times as long as the one that it chooses.
  [[nodiscard]] std::vector<Cost> rivals(Op op, const GroupProfile& group, Bytes size, Forced forced,
                                         double margin) const;

  /// The transfer's weight in max-min sharing: payload bytes per byte on one connection.
  [[nodiscard]] double weight(Op op, Algorithm algorithm, const GroupProfile& group) const;
  /// The share of its `Topology::line_rate` that a link achieves.
  [[nodiscard]] double efficiency(Link link) const;

 private:
  /// One hop's latency, and the host's time for one message between nodes.
  struct Hops {
    Seconds launch, local, remote, overhead;
  };

  [[nodiscard]] bool may_choose(Op op, Method method, const GroupProfile& group, Bytes size, Forced forced) const;
  /// Calls `visit(method, estimate)` for each method that the library may choose, with the time that it expects.
  template <typename Visit>
  void for_each_method(Op op, const GroupProfile& group, Bytes size, Forced forced, Visit visit) const;
  [[nodiscard]] Cost ring(Op op, Method method, const GroupProfile& group, Bytes size) const;
  [[nodiscard]] Cost tree(Method method, const GroupProfile& group, Bytes size) const;
  [[nodiscard]] Cost in_switches(Op op, Method method, const GroupProfile& group, Bytes size) const;
  [[nodiscard]] Cost aggregated_trees(Method method, const GroupProfile& group) const;
  [[nodiscard]] Cost direct(Op op, const GroupProfile& group, Bytes size) const;
  [[nodiscard]] Hops hops(Method method) const;
  [[nodiscard]] BytesPerSecond with_protocol(Method method, const GroupProfile& group, BytesPerSecond links) const;
  [[nodiscard]] Seconds ramp(Seconds streaming) const;
  /// The rate that each GPU achieves to the others of a group of `gpus` on its island.
  [[nodiscard]] BytesPerSecond local_rate(int gpus) const { return scale_up_->group_rate(gpus) * local_.efficiency; }

  cluster::FittedParameters parameters_;
  const ScaleUp* scale_up_;
  ScaleUp::Achieved local_;
  NcclTuner tuner_;
  cluster::NcclSetup nccl_;
  std::shared_ptr<const cluster::Corrections> corrections_;  // Null if there are none for this library.
  bool has_gpus_, has_nvls_, has_sharp_;
  BytesPerSecond port_rate_;  // What one port achieves.
};

}  // namespace weft::network
