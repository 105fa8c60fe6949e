#include "network/fabric/topology.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

namespace weft::network {
namespace {
using namespace cluster;

/// A cable fails in both directions, so faults are kept once, for the whole bundle.
LinkId cable_of(Link link) {
  if (link.kind < LinkKind::Global) link.kind = LinkKind(static_cast<int>(link.kind) / 2 * 2);
  link.path = Link::kAllPaths;
  return link.id();
}

std::string_view way_of(LinkKind kind) {
  const bool outward = static_cast<int>(kind) % 2 == 0;
  if (kind <= LinkKind::NicIn) return outward ? "out" : "in";
  return outward ? "up" : "down";
}

/// Slurm's blocks are scale-up domains, so leaves that are listed by name show where each rack ends, even one that
/// lacks nodes. Returns 0 if they do not, and the domains are then counted off in equal sizes.
int leaves_per_island(const Cluster& cluster, const Wiring& wiring) {
  const int domain_nodes = cluster.domain_size() / cluster.gpus_per_node;
  if (cluster.fabric.leaves.empty() || domain_nodes < 2) return 0;
  const int leaf_nodes = wiring.leaves().usual_size();
  return domain_nodes % leaf_nodes == 0 || 2 * leaf_nodes > domain_nodes ? domain_nodes / leaf_nodes : 0;
}

int first_nic(const Cluster& cluster, int port) {
  return (port * cluster.nics_per_node + cluster.ports() - 1) / cluster.ports();
}

/// Traffic is striped evenly over a port's NICs that are up, so the slowest of them sets the pace of all.
double port_health(const std::map<int, double>& faulty_nics, int nics) {
  double slowest = 1;
  for (const auto& [nic, share] : faulty_nics) slowest = share > 0 ? std::min(slowest, share) : slowest;
  return slowest * static_cast<double>(nics - std::ranges::count(faulty_nics | std::views::values, 0.0)) / nics;
}

}  // namespace

Topology::Topology(const Cluster& cluster, std::shared_ptr<const ScaleUp> scale_up)
    : cluster_(cluster),
      wiring_(cluster),
      scale_up_(scale_up ? std::move(scale_up) : make_scale_up(cluster)),
      gpus_per_node_(cluster.gpus_per_node),
      gpus_per_island_(cluster.domain_size()),
      leaves_per_island_(leaves_per_island(cluster, wiring_)),
      // NCCL runs two channels over each NIC, each with one queue pair; MPI has one connection.
      flows_per_port_(cluster.fabric.flows_per_nic.value_or(cluster.gpu ? 2 : 1) *
                      (cluster.nics_per_node / wiring_.ports())) {
  if (leaves_per_island_ > 0) gpus_per_island_ = leaves_per_island_ * wiring_.leaves().usual_size() * gpus_per_node_;
  std::map<std::pair<int, int>, std::map<int, double>> faulty_ports;  // By node and port, the share of each faulty NIC.
  for (const auto& [name, share] : cluster.faults) {
    const Part part = wiring_.find_part(name);
    if (part.kind == Part::Kind::Nic) {
      faulty_ports[{part.index, part.item * wiring_.ports() / cluster.nics_per_node}][part.item] = share;
    } else {
      add_fault(part, share);
    }
  }
  for (const auto& [place, nics] : faulty_ports) {
    const auto [node, port] = place;
    weaken({LinkKind::NicOut, node, port}, port_health(nics, first_nic(cluster, port + 1) - first_nic(cluster, port)));
  }
  std::ranges::sort(down_nodes_);
  down_nodes_.erase(std::ranges::unique(down_nodes_).begin(), down_nodes_.end());
}

void Topology::weaken(Link link, double share) { health_.try_emplace(cable_of(link), 1.0).first->second *= share; }

void Topology::add_fault(const Part& part, double share) {
  const auto weaken_bundle = [&](Link bundle) {
    weaken(bundle, part.uplink < 0 ? share : 1);
    if (part.uplink >= 0) faulty_paths_[cable_of(bundle)][part.uplink] = share;
  };
  if (part.kind == Part::Kind::Node && share == 0) {
    down_nodes_.push_back(part.index);
  } else if (part.kind == Part::Kind::Node) {
    for (int port = 0; port < wiring_.ports(); ++port) weaken({LinkKind::NicOut, part.index, port}, share);
  } else if (part.kind == Part::Kind::ScaleUp) {
    const auto& links = scale_up_->description().links;
    for (int item = 0; item < std::ssize(links); ++item) {
      if (links[item].gpus == 1) weaken({LinkKind::GpuOut, part.index * gpus_per_node_ + part.item, item}, share);
    }
  } else if (part.kind == Part::Kind::Pod) {
    weaken_bundle({LinkKind::PodUp, part.index});
  } else if (part.kind == Part::Kind::Leaf) {
    for (int rail = 0; rail < wiring_.rails(); ++rail) {
      if (part.item < 0 || part.item == rail) weaken_bundle({LinkKind::LeafUp, part.index, rail});
    }
  } else {
    int stride = 1;
    for (int d = 0; d < part.item / 2; ++d) stride *= wiring_.dimensions()[d];
    const int side = wiring_.dimensions()[part.item / 2];
    const int at = part.index / stride % side;
    const int next = (at + (part.item % 2 == 0 ? 1 : side - 1)) % side;
    weaken({LinkKind::Torus, part.index, part.item}, share);
    weaken({LinkKind::Torus, part.index + (next - at) * stride, part.item ^ 1}, share);
  }
}

int Topology::port_of(int gpu) const {
  const int ports = wiring_.ports(), node = gpu / gpus_per_node_;
  const int own = own_port(gpu) - node * ports;
  for (int step = 0; !health_.empty() && step < ports; ++step) {
    const int port = (own + step) % ports;
    if (health({LinkKind::NicOut, node, port}) > 0) return node * ports + port;
  }
  return node * ports + own;
}

int Topology::machine_gpu(int job_gpu) const {
  if (down_nodes_.empty()) return job_gpu;
  // Node down_nodes_[i] has down_nodes_[i] - i nodes that are up before it.
  const int node = job_gpu / gpus_per_node_;
  const auto past = std::ranges::partition_point(
      down_nodes_, [&](const int& down) { return down - (&down - down_nodes_.data()) <= node; });
  return job_gpu + static_cast<int>(past - down_nodes_.begin()) * gpus_per_node_;
}

bool Topology::is_down(int node) const { return std::ranges::binary_search(down_nodes_, node); }

std::pair<int, int> Topology::job_gpus(Link link) const {
  const auto first_gpu = [&](int node) {
    const auto down_before = std::ranges::lower_bound(down_nodes_, node) - down_nodes_.begin();
    return (node - static_cast<int>(down_before)) * gpus_per_node_;
  };
  if (link.is_scale_up()) {
    const int gpu = first_gpu(link.index / gpus_per_node_) + link.index % gpus_per_node_;
    return {gpu, gpu + scale_up_->description().links[link.item].gpus};
  }
  if (link.is_nic() || link.kind == LinkKind::Torus)
    return {first_gpu(link.index), first_gpu(link.index) + gpus_per_node_};
  const Blocks& blocks = link.is_leaf() ? wiring_.leaves() : wiring_.pods();
  return {first_gpu(blocks.first(link.index)), first_gpu(blocks.first(link.index + 1))};
}

BytesPerSecond Topology::usual_rate(LinkKind kind) const {
  const Link link{kind};
  if (link.is_scale_up()) return scale_up_->description().links.front().line_rate;
  if (link.is_nic()) return cluster_.port_rate();
  const BytesPerSecond per_node = cluster_.line_rate() / cluster_.fabric.oversubscription;
  if (kind == LinkKind::Torus) return per_node;
  if (link.is_leaf()) return per_node * wiring_.leaves().usual_size() / wiring_.rails();
  const BytesPerSecond pod = per_node * wiring_.pods().usual_size() / cluster_.fabric.pod_oversubscription;
  if (kind == LinkKind::Global) return pod / std::max(1, wiring_.pod_count() - 1);
  return kind == LinkKind::AllGlobal ? pod * wiring_.pod_count() : pod;
}

BytesPerSecond Topology::line_rate(Link link) const {
  if (link.is_folded()) return usual_rate(link.kind);
  BytesPerSecond rate =
      link.is_scale_up() ? scale_up_->description().links[link.item].line_rate : usual_rate(link.kind);
  if ((link.is_leaf() || link.is_pod()) && link.path != Link::kAllPaths) rate /= paths(link);
  return rate * health(link);
}

double Topology::health(Link link) const {
  if (health_.empty()) return 1;
  if (link.kind == LinkKind::Global) {
    return std::min(health({LinkKind::PodUp, link.index}), health({LinkKind::PodUp, link.item}));
  }
  const auto found = health_.find(cable_of(link));
  if (found == health_.end()) return 1;
  const std::map<int, double>& faulty = faulty_paths(link);
  if (link.path != Link::kAllPaths) return found->second * (faulty.contains(link.path) ? faulty.at(link.path) : 1);
  double lost = 0;
  for (const auto& [path, share] : faulty) lost += 1 - share;
  return found->second * (1 - lost / paths(link));
}

int Topology::paths(Link bundle) const {
  if (bundle.is_leaf()) return wiring_.uplinks_per_leaf();
  return bundle.is_pod() && kind() != FabricKind::Dragonfly ? wiring_.uplinks_per_pod() : 1;
}

int Topology::paths_up(Link bundle) const {
  return paths(bundle) - static_cast<int>(std::ranges::count(faulty_paths(bundle) | std::views::values, 0.0));
}

const std::map<int, double>& Topology::faulty_paths(Link bundle) const {
  static const std::map<int, double> none;
  const auto found = faulty_paths_.find(cable_of(bundle));
  return found == faulty_paths_.end() ? none : found->second;
}

std::string Topology::folded_name(Link link) const {
  std::string links = "global links";
  if (link.is_scale_up()) links = fmt::format("{} {}", scale_up_->description().name, way_of(link.kind));
  if (link.is_nic()) links = fmt::format("NICs {}", way_of(link.kind));
  if (link.is_leaf() || link.is_pod())
    links = fmt::format("{} {}links", link.is_leaf() ? "leaf" : "pod", way_of(link.kind));
  if (link.kind == LinkKind::Torus) links = fmt::format("torus links {}", Wiring::direction_name(link.item));
  if (link.path == Link::kOfStage)
    return fmt::format("{}{} stage {}", links, links.ends_with(" in") ? "to" : " of", link.index);
  const int node = machine_gpu(link.index) / gpus_per_node_;
  if (link.is_nic()) return name({link.kind, node, link.item}) + " and the like";
  if (link.is_leaf()) return name({link.kind, wiring_.leaves().of(node), link.item}) + " and the like";
  if (link.is_pod()) return name({link.kind, wiring_.pods().of(node)}) + " and the like";
  return links + " that stages share";
}

std::string Topology::name(Link link) const {
  if (link.is_folded()) return folded_name(link);
  if (link.is_scale_up()) {
    return fmt::format("{}/{}{} {} {}", wiring_.node_name(link.index / gpus_per_node_), cluster_.gpu ? "gpu" : "rank",
                       link.index % gpus_per_node_, scale_up_->description().links[link.item].name, way_of(link.kind));
  }
  if (link.is_nic()) {
    const int first = first_nic(cluster_, link.item), last = first_nic(cluster_, link.item + 1) - 1;
    return fmt::format("{}/nic{}{} {}", wiring_.node_name(link.index), first,
                       last > first ? fmt::format("-{}", last) : "", way_of(link.kind));
  }
  if (link.kind == LinkKind::AllGlobal) return "all global links";
  if (link.kind == LinkKind::Global) return wiring_.pod_name(link.index) + " to " + wiring_.pod_name(link.item);
  if (link.kind == LinkKind::Torus) return wiring_.node_name(link.index) + "/" + Wiring::direction_name(link.item);
  std::string text = link.is_leaf() ? wiring_.leaf_name(link.index) : wiring_.pod_name(link.index);
  if (link.is_leaf() && wiring_.rails() > 1) text += fmt::format("/rail{}", link.item);
  if (link.path == Link::kAllPaths) return fmt::format("{} {}links", text, way_of(link.kind));
  return fmt::format("{}/uplink{} {}", text, link.path, way_of(link.kind));
}

}  // namespace weft::network
