#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "cluster/wiring.h"
#include "network/fabric/link.h"
#include "network/scale_up/scale_up.h"

namespace weft::network {

/// A cluster's links and their rates. Nodes, GPUs and ports here are those of the machine, broken ones included;
/// ports are numbered across the cluster, node by node.
class Topology {
 public:
  /// Without `scale_up`, the GPUs have the scale-up network that the cluster describes.
  explicit Topology(const cluster::Cluster& cluster, std::shared_ptr<const ScaleUp> scale_up = nullptr);

  [[nodiscard]] const cluster::Wiring& wiring() const { return wiring_; }
  [[nodiscard]] const ScaleUp& scale_up() const { return *scale_up_; }
  [[nodiscard]] cluster::FabricKind kind() const { return cluster_.fabric.kind; }
  [[nodiscard]] int gpus_per_node() const { return gpus_per_node_; }
  [[nodiscard]] int gpus_per_island() const { return gpus_per_island_; }
  [[nodiscard]] bool ecmp() const { return cluster_.fabric.routing == cluster::Routing::Ecmp && wiring_.has_leaves(); }
  [[nodiscard]] int seed() const { return cluster_.fabric.seed; }
  [[nodiscard]] bool pxn() const { return scale_up_->description().relays && cluster_.nccl.pxn; }
  [[nodiscard]] int flows_per_port() const { return flows_per_port_; }
  [[nodiscard]] bool has_faults() const { return !health_.empty() || !down_nodes_.empty(); }

  /// An island is the GPUs that reach one another without a NIC, such as an NVLink domain.
  [[nodiscard]] int island_of(int gpu) const {
    return leaves_per_island_ > 0 ? wiring_.leaves().of(gpu / gpus_per_node_) / leaves_per_island_
                                  : gpu / gpus_per_island_;
  }
  /// The port that the GPU has when none is down.
  [[nodiscard]] int own_port(int gpu) const {
    return gpu / gpus_per_node_ * wiring_.ports() + gpu % gpus_per_node_ * wiring_.ports() / gpus_per_node_;
  }
  /// The GPU's own port or, if that is down, the node's next one that is up. If all are down, its own.
  [[nodiscard]] int port_of(int gpu) const;

  // A job is given the nodes that are up, in order.
  [[nodiscard]] int machine_gpu(int job_gpu) const;
  [[nodiscard]] bool is_down(int node) const;
  /// The job's GPUs that a link serves, as a half-open range.
  [[nodiscard]] std::pair<int, int> job_gpus(Link link) const;

  /// The link's rate after faults and before any efficiency; zero if it is down.
  [[nodiscard]] BytesPerSecond line_rate(Link link) const;
  /// The rate of a healthy link of this kind, on a switch of the usual size.
  [[nodiscard]] BytesPerSecond usual_rate(LinkKind kind) const;
  /// The share of the link's rate that its faults leave.
  [[nodiscard]] double health(Link link) const;
  /// How many links ECMP chooses among in this bundle, including those that are down.
  [[nodiscard]] int paths(Link bundle) const;
  [[nodiscard]] int paths_up(Link bundle) const;
  /// The health of each of the bundle's links that has a fault of its own, by path.
  [[nodiscard]] const std::map<int, double>& faulty_paths(Link bundle) const;

  [[nodiscard]] std::string name(Link link) const;

 private:
  void add_fault(const cluster::Part& part, double share);
  void weaken(Link link, double share);
  [[nodiscard]] std::string folded_name(Link link) const;

  cluster::Cluster cluster_;
  cluster::Wiring wiring_;
  std::shared_ptr<const ScaleUp> scale_up_;
  int gpus_per_node_, gpus_per_island_, leaves_per_island_, flows_per_port_;
  std::vector<int> down_nodes_;                // Sorted.
  std::unordered_map<LinkId, double> health_;  // One entry for both directions, under the outward link's id.
  std::unordered_map<LinkId, std::map<int, double>> faulty_paths_;
};

}  // namespace weft::network
