#pragma once

// What a benchmark should measure on a cluster: one operation, with the network to itself.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cluster/cluster.h"
#include "core/collective.h"
#include "core/units.h"

namespace weft::network {

class CollectiveCosts;
class ScaleUp;
struct GroupProfile;

struct Benchmark {
  Op op = Op::AllReduce;
  int ranks = 1;  ///< Spread evenly over the nodes, in node order, on each node's first GPUs.
  int nodes = 1;
  std::vector<int> placement;                 ///< Node indices in rank order; empty for the first that are up.
  std::optional<Algorithm> algorithm;         ///< Empty for the one that the library would choose at each size.
  std::optional<cluster::Protocol> protocol;  ///< Likewise.
};

/// What limits a transfer's rate.
enum class Limit { Latency, Channels, NodeLink, Nic, Fabric };
inline constexpr EnumNames<Limit, 5> kLimitNames{"limit", {"latency", "channels", "node-link", "nic", "fabric"}};

struct Prediction {
  Bytes size;
  Seconds time;
  Seconds latency;  ///< The part of `time` that does not grow with the size.
  Algorithm algorithm = Algorithm::Ring;
  std::string protocol;  ///< NCCL's "LL", "LL128" or "Simple"; empty for hosts without GPUs.
  Limit limit = Limit::Latency;
  std::string limiting_link;  ///< The link that is fullest, whatever `limit` is; empty for one rank.
  Bytes wire_bytes;           ///< The most that one node sends, or receives, through its NICs.
  double correction = 1;      ///< The measured factor on the physical model's time, which `time` includes.
};

struct TimeRange {
  Seconds low, high;
};

/// Building a model takes time in proportion to the ranks. Each prediction after that takes constant time.
class BenchmarkModel {
 public:
  /// The cluster grows to hold the benchmark's nodes. Throws InputError if a node has too few GPUs, the algorithm
  /// cannot run there, or links that are down disconnect the nodes. `scale_up` is as for `Network`.
  BenchmarkModel(const cluster::Cluster& cluster, const Benchmark& benchmark,
                 std::shared_ptr<const ScaleUp> scale_up = nullptr);

  /// `size` is the one that nccl-tests prints.
  [[nodiscard]] Prediction predict(Bytes size) const;
  /// The algorithms that can run this operation on these ranks, whether or not one was asked for.
  [[nodiscard]] std::vector<Algorithm> algorithms() const;
  /// Reuses the loads for a cluster that differs only in its fitted parameters, corrections and NCCL's choices.
  [[nodiscard]] BenchmarkModel retuned(const cluster::Cluster& cluster) const;

  [[nodiscard]] const Benchmark& benchmark() const;
  [[nodiscard]] const GroupProfile& profile() const;
  [[nodiscard]] const CollectiveCosts& costs() const { return *costs_; }

 private:
  struct Loads;
  [[nodiscard]] Prediction predict_for(const GroupProfile& group, Bytes size) const;

  std::shared_ptr<const ScaleUp> scale_up_;
  std::shared_ptr<const Loads> loads_;
  std::shared_ptr<const CollectiveCosts> costs_;
};

}  // namespace weft::network
