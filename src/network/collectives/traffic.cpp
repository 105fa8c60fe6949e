#include "network/collectives/traffic.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "network/fabric/collisions.h"

namespace weft::network {
namespace {

/// Channels spread the data evenly over each island's ports, and pair the two islands' ports in order, which keeps
/// them on rails. Calls `add(from, to, share)` for each pair of ports.
template <typename Add>
void pair_ports(std::span<const int> from, std::span<const int> to, double share, Add add) {
  const std::size_t whole = from.size() * to.size();
  for (std::size_t at = 0; at < whole;) {
    const std::size_t i = at / to.size(), j = at / from.size();
    const std::size_t end = std::min((i + 1) * to.size(), (j + 1) * from.size());
    add(from[i], to[j], share * static_cast<double>(end - at) / static_cast<double>(whole));
    at = end;
  }
}

void add_hop(Tally& tally, const RankGroup& group, int from, int to, double share) {
  const std::span<const int> sources = group.ports(from), targets = group.ports(to);
  const int ports = tally.topology().wiring().ports();
  const auto is_one_node = [ports](std::span<const int> used) { return used.front() / ports == used.back() / ports; };
  // On a torus all channels between two nodes take one long route, which is walked once.
  const bool one_route =
      tally.topology().kind() == cluster::FabricKind::Torus && is_one_node(sources) && is_one_node(targets);
  if (one_route) tally.add_fabric(sources.front(), targets.front(), share);
  pair_ports(sources, targets, share, [&](int source, int target, double part) {
    tally.add_nic(source, part, 0);
    tally.add_nic(target, 0, part);
    if (!one_route) tally.add_fabric(source, target, part);
  });
}

/// Loads a ring or a chain through each island's GPUs. If it also leaves the island, each channel does so at a
/// different GPU, which saves each GPU its part of one hop.
void add_chains(Tally& tally, const RankGroup& group, double share) {
  for (int island = 0; island < group.islands(); ++island) {
    const auto local = static_cast<double>(group.gpus(island).size());
    const double each = group.islands() > 1 ? share * (local - 1) / local : share;
    tally.topology().scale_up().add_ring(tally, group.gpus(island), each);
  }
}

/// The switch reads the whole buffer from each of g GPUs and returns 1/g, reduced; then it takes that part and
/// copies it to all.
void add_multicast(Tally& tally, Op op, const RankGroup& group) {
  for (int island = 0; island < group.islands(); ++island) {
    const double part = 1.0 / static_cast<double>(group.gpus(island).size());
    const double reduces = op != Op::AllGather ? 1 : 0, gathers = op != Op::ReduceScatter ? 1 : 0;
    tally.topology().scale_up().add_multicast(tally, group.gpus(island), reduces + gathers * part,
                                              gathers + reduces * part);
  }
}

void add_ring(Tally& tally, Op op, const RankGroup& group) {
  const double share = bus_factor(op, static_cast<int>(group.ranks().size()));
  add_chains(tally, group, share);
  const int islands = group.islands();
  if (islands == 1) return;
  // A broadcast's chain starts at the root's island, and a reduction's ends there.
  for (int from = op == Op::Reduce ? 1 : 0; from < (op == Op::Broadcast ? islands - 1 : islands); ++from) {
    add_hop(tally, group, from, (from + 1) % islands, share);
  }
}

/// Two trees carry half the data each, up and then down.
void add_double_tree(Tally& tally, const RankGroup& group) {
  const int count = group.islands();
  const auto second = [count](int position) { return second_tree_node(position, count); };
  for (int child = 1; child < count; ++child) {
    const int parent = tree_parent(child, count);
    for (const auto& [low, high] : {std::pair(child, parent), std::pair(second(child), second(parent))}) {
      add_hop(tally, group, low, high, 0.5);
      add_hop(tally, group, high, low, 0.5);
    }
  }
}

/// Each island sends its sum once and receives the total once. Each leaf passes on one sum for all its nodes.
void add_switch_reduction(Tally& tally, const RankGroup& group) {
  const cluster::Wiring& wiring = tally.topology().wiring();
  std::set<int> leaves;
  std::vector<int> first_of_leaf;
  for (int island = 0; island < group.islands(); ++island) {
    const double part = 1.0 / static_cast<double>(group.ports(island).size());
    for (const int port : group.ports(island)) tally.add_nic(port, part, part);
    if (leaves.insert(wiring.leaves().of(group.ports(island).front() / wiring.ports())).second) {
      first_of_leaf.push_back(island);
    }
  }
  for (std::size_t i = 0; first_of_leaf.size() > 1 && i < first_of_leaf.size(); ++i) {
    pair_ports(group.ports(first_of_leaf[i]), group.ports(first_of_leaf[(i + 1) % first_of_leaf.size()]), 1,
               [&](int from, int to, double part) { tally.add_fabric(from, to, part); });
  }
}

/// Parallel aggregated trees: a shard goes to the rank at distance d by a binomial tree, whose last hop is d's lowest
/// bit. So half of all shards go to the next rank, a quarter to the one after it, and so on.
void add_aggregated_trees(Tally& tally, Op op, const RankGroup& group) {
  const int count = group.islands();
  for (int distance = 1; distance < count; distance *= 2) {
    const int shards = aggregated_shards(distance, count);
    for (int from = 0; from < count; ++from) {
      const int to = (from + (op == Op::AllGather ? distance : count - distance)) % count;
      add_hop(tally, group, from, to, 1.0 * shards / count);
    }
  }
}

void add_direct(Tally& tally, Op op, const RankGroup& group) {
  if (op == Op::AllToAll) return add_all_to_all(tally, group);
  const std::span<const int> ranks = group.ranks();
  const double shard = 1.0 / static_cast<double>(ranks.size());
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    if (op == Op::Gather) {
      add_send(tally, ranks[rank], ranks[0], shard);
    } else if (op == Op::Scatter) {
      add_send(tally, ranks[0], ranks[rank], shard);
    } else {
      add_send(tally, ranks[rank], ranks[(rank + 1) % ranks.size()]);
    }
  }
}

[[noreturn]] void refuse_partition(const Topology& topology, Link link) {
  const std::string name = printable(topology.name(link));
  std::string cause = fmt::format("this traffic needs '{}', which is down, and has no way round", name);
  if (link.is_nic()) cause = fmt::format("every NIC of {} is down", printable(topology.wiring().node_name(link.index)));
  throw InputError(fmt::format(
      "the network is partitioned: {}; fix the cluster file's 'down' list, or add the cut-off nodes to it", cause));
}

}  // namespace

void add_send(Tally& tally, int from_gpu, int to_gpu, double share) {
  const Topology& topology = tally.topology();
  const bool is_local = topology.island_of(from_gpu) == topology.island_of(to_gpu);
  const int next = is_local ? to_gpu : sending_gpu(topology, from_gpu, to_gpu);
  if (next != from_gpu) topology.scale_up().add_route(tally, from_gpu, next, share);
  if (is_local) return;
  const int from = topology.port_of(next), to = topology.port_of(to_gpu);
  tally.add_nic(from, share, 0);
  tally.add_nic(to, 0, share);
  tally.add_fabric(from, to, share);
}

void add_collective(Tally& tally, Op op, Algorithm algorithm, const RankGroup& group) {
  if (group.ranks().size() < 2) return;
  switch (algorithm) {
    case Algorithm::Ring: return add_ring(tally, op, group);
    case Algorithm::Tree:
      add_chains(tally, group, group.ranks().size() > 2 ? 2 : 1);
      return add_double_tree(tally, group);
    case Algorithm::Nvls: return add_multicast(tally, op, group);
    case Algorithm::NvlsTree: add_multicast(tally, op, group); return add_double_tree(tally, group);
    case Algorithm::CollNet: add_chains(tally, group, 1); return add_switch_reduction(tally, group);
    case Algorithm::Pat: return add_aggregated_trees(tally, op, group);
    case Algorithm::Direct: return add_direct(tally, op, group);
  }
}

std::vector<LinkLoad> line_loads(const Tally& tally, const CollectiveCosts& costs, double copies) {
  const Topology& topology = tally.topology();
  const bool expected = topology.ecmp() && !tally.options().hashed;
  std::vector<LinkLoad> loads;
  loads.reserve(tally.entries().size());
  double floor = 0;
  for (const Tally::Entry& entry : tally.entries()) {
    const Link link = Link::from(entry.link);
    const BytesPerSecond rate = topology.line_rate(link);
    if (rate.value() <= 0) refuse_partition(topology, link);
    loads.push_back({entry.link, entry.share * (link.kind == LinkKind::AllGlobal ? copies : 1), rate});
    if (expected && entry.squares == 0) floor = std::max(floor, entry.share / rate.value() / costs.efficiency(link));
  }
  if (!expected) return loads;
  const double factor = collision_factor(tally, copies, floor * costs.efficiency({LinkKind::LeafUp}));
  for (std::size_t i = 0; i < loads.size(); ++i) {
    if (tally.entries()[i].squares > 0) loads[i].share *= factor;
  }
  return loads;
}

}  // namespace weft::network
