#include "rehearse/placement.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "cluster/wiring.h"
#include "diagnose/hardware.h"
#include "diagnose/measures.h"
#include "network/network.h"

namespace weft::rehearse {
namespace {

/// Each host's node in the cluster. Empty unless the cluster names them all.
std::vector<int> named_nodes(const cluster::Cluster& cluster, const bench::Roster& roster) {
  std::map<std::string, int> by_name;
  for (int node = 0; const std::string& host : cluster.hosts)
    by_name.emplace(lower(diagnose::short_host_name(host)), node++);
  std::vector<int> nodes;
  for (const std::string& host : roster.hosts) {
    const auto found = by_name.find(lower(diagnose::short_host_name(host)));
    if (found == by_name.end()) return {};
    nodes.push_back(found->second);
  }
  return nodes;
}

/// Whether it matters which of the cluster's nodes a rank is on.
bool nodes_differ(const cluster::Cluster& cluster) {
  return cluster.fabric.kind != cluster::FabricKind::Switch || !cluster.faults.empty() ||
         cluster.domain_size() > cluster.gpus_per_node;
}

std::string order_mismatch(const cluster::Cluster& cluster, const bench::Roster& roster) {
  if (cluster.hosts.empty() || !nodes_differ(cluster) || roster.hosts.size() == 1) return "";
  const std::vector<int> nodes = named_nodes(cluster, roster);
  if (nodes.empty())
    return "the cluster file does not name all of its hosts, so their places in the fabric are unknown";
  return std::ranges::is_sorted(nodes)
             ? ""
             : "its hosts are not in the order of the cluster file, which the prediction assumes";
}

}  // namespace

parallel::Job placed_job(parallel::Job job, const bench::Roster& roster) {
  cluster::Cluster& cluster = job.cluster;
  const std::vector<int> nodes = named_nodes(cluster, roster);
  if (nodes.empty() || !nodes_differ(cluster) || !std::ranges::is_sorted(nodes)) return job;
  if (std::ssize(nodes) * cluster.gpus_per_node < job.gpus) return job;
  // The model fills the nodes that are up, in order.
  cluster.nodes = std::max(cluster.nodes, nodes.back() + 1);
  for (int node = 0; node <= nodes.back(); ++node) {
    if (!std::ranges::binary_search(nodes, node)) {
      cluster.faults[cluster.hosts[node]] = 0;
    } else if (const auto fault = cluster.faults.find(cluster.hosts[node]);
               fault != cluster.faults.end() && fault->second == 0) {
      cluster.faults.erase(fault);
    }
  }
  return job;
}

std::optional<BytesPerSecond> lone_host_rate(const cluster::Cluster& cluster, const bench::Roster& roster) {
  const std::vector<int> nodes = named_nodes(cluster, roster);
  if (!nodes.empty() && std::ranges::is_sorted(nodes)) return std::nullopt;
  cluster::Cluster whole = cluster;
  whole.nodes = std::max(cluster.nodes, cluster.installed_nodes);
  whole.faults.clear();
  const cluster::Wiring wiring(whole);
  const int last = whole.nodes - 1;
  const bool fills_leaves =
      std::ssize(roster.hosts) == whole.nodes && wiring.leaves().first(wiring.leaves().of(last)) < last;
  if (!wiring.has_leaves() || fills_leaves || last == 0) return std::nullopt;
  return network::Network(whole).send(0, last * whole.gpus_per_node, gibibytes(1)).uncontended_rate();
}

std::string cluster_mismatch(const parallel::Job& job, const bench::Roster& roster, const RankHardware& hardware) {
  const cluster::Cluster& cluster = job.cluster;
  if (hardware.shares_gpus) return "its ranks share a GPU";
  for (int rank = 0; rank < roster.ranks(); ++rank) {
    if (roster.node_of[rank] == rank / cluster.gpus_per_node) continue;
    return fmt::format("its {} are on {}, where the cluster has {} in a row on each node",
                       counted(roster.ranks(), "rank"), counted(std::ssize(roster.hosts), "host"),
                       counted(cluster.gpus_per_node, "rank"));
  }
  if (roster.ranks() == 1) return "";
  if (!hardware.on_gpus && cluster.domain_size() > 1)
    return "it ran on host memory, and the cluster joins a node's GPUs by a network of their own";
  if (!hardware.on_gpus && cluster.fabric.sharp)
    return "it ran on host memory, and the cluster reduces in its switches";
  if (diagnose::has_other_gpus({.rank_info = {{.device = hardware.device}}}, cluster))
    return fmt::format("it ran on {}, and the cluster has {}", hardware.device, cluster.gpu->name);
  return order_mismatch(cluster, roster);
}

}  // namespace weft::rehearse
