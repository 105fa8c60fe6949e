// All-to-all has n² messages, so its loads are counted from how many ranks lie on each side of a link.

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "network/collectives/traffic.h"

namespace weft::network {
namespace {

/// The ranks below one leaf or pod.
struct Below {
  double ranks = 0;
  double local_pairs = 0;  ///< Pairs of a rank here and a rank elsewhere that share an island, and so use no NIC.

  [[nodiscard]] double pairs_leaving(double all_ranks) const { return ranks * (all_ranks - ranks) - local_pairs; }
};

/// `unit_of` gives the switch above a GPU.
template <typename UnitOf>
std::map<int, Below> count_below(const RankGroup& group, UnitOf unit_of) {
  std::map<int, Below> units;
  std::vector<int> sorted;
  for (int island = 0; island < group.islands(); ++island) {
    sorted.clear();
    for (const int gpu : group.gpus(island)) sorted.push_back(unit_of(gpu));
    std::ranges::sort(sorted);
    for (auto run = sorted.begin(); run != sorted.end();) {
      const auto end = std::upper_bound(run, sorted.end(), *run);
      const auto here = static_cast<double>(end - run);
      Below& below = units[*run];
      below.ranks += here;
      below.local_pairs += here * (static_cast<double>(sorted.size()) - here);
      run = end;
    }
  }
  return units;
}

/// PXN keeps every message on the receiver's rail if each node has ranks at the same GPU indices, all on one island.
/// Returns the ranks on each node, or 0 if it cannot.
int ranks_per_relaying_node(const Topology& topology, const RankGroup& group) {
  const int per_node = topology.gpus_per_node();
  if (!topology.pxn() || topology.gpus_per_island() < per_node) return 0;
  std::vector<int> at_index(per_node);
  int nodes = 0;
  for (int island = 0; island < group.islands(); ++island) {
    int node = -1;
    for (const int gpu : group.gpus(island)) {
      ++at_index[gpu % per_node];
      nodes += std::exchange(node, gpu / per_node) != gpu / per_node ? 1 : 0;
    }
  }
  const bool uniform = std::ranges::all_of(at_index, [&](int count) { return count == 0 || count == nodes; });
  return uniform ? static_cast<int>(group.ranks().size()) / nodes : 0;
}

double rank_count(const RankGroup& group) { return static_cast<double>(group.ranks().size()); }

/// The switch that is not `unit`, if the group lies below exactly two.
std::optional<int> other_of_two(const std::map<int, Below>& units, int unit) {
  if (units.size() != 2) return std::nullopt;
  return units.begin()->first == unit ? units.rbegin()->first : units.begin()->first;
}

/// Loads both directions of a leaf's or a pod's uplinks with the messages of `pairs` pairs of ranks. If all that comes
/// down went up by one bundle, `origin`, then it is hashed only once.
void add_uplinks(Tally& tally, Link up, LinkKind down, double pairs, double ranks, LinkId origin) {
  const double flows = pairs * tally.topology().flows_per_port();
  tally.add_spray(up, pairs / ranks, flows);
  tally.add_spray({down, up.index, up.item}, pairs / ranks, flows, origin);
}

void add_endpoints(Tally& tally, const RankGroup& group, int relaying) {
  const Topology& topology = tally.topology();
  const double ranks = rank_count(group);
  for (int island = 0; island < group.islands(); ++island) {
    const auto local = static_cast<double>(group.gpus(island).size());
    const double remote = (ranks - local) / ranks;
    const double inside = (local - 1) / ranks + (relaying > 1 ? remote * (relaying - 1) / relaying : 0);
    topology.scale_up().add_all_to_all(tally, group.gpus(island), inside);
    for (const int gpu : group.gpus(island)) tally.add_nic(topology.port_of(gpu), remote, remote);
  }
}

void add_leaves(Tally& tally, const RankGroup& group, bool relays) {
  const Topology& topology = tally.topology();
  const int rails = topology.wiring().rails();
  const double ranks = rank_count(group);
  const auto leaf_of = [&](int gpu) { return topology.wiring().leaves().of(gpu / topology.gpus_per_node()); };
  const auto by_rail =
      count_below(group, [&](int gpu) { return leaf_of(gpu) * rails + topology.port_of(gpu) % rails; });
  const auto by_leaf = relays ? count_below(group, leaf_of) : std::map<int, Below>();
  const auto uplinks_of = [rails](int unit) { return Link{LinkKind::LeafUp, unit / rails, unit % rails}; };
  for (const auto& [unit, below] : by_rail) {
    const Below& senders = relays ? by_leaf.at(unit / rails) : below;  // With PXN, the rails share the leaf's traffic.
    const double pairs = senders.pairs_leaving(ranks) * below.ranks / senders.ranks;
    std::optional<int> other = relays ? other_of_two(by_leaf, unit / rails) : other_of_two(by_rail, unit);
    if (other && relays) other = *other * rails + unit % rails;
    add_uplinks(tally, uplinks_of(unit), LinkKind::LeafDown, pairs, ranks, other ? uplinks_of(*other).id() : 0);
  }
}

void add_minimal_routes(Tally& tally, const std::map<int, Below>& pods, double ranks) {
  constexpr std::size_t kMostGroups = 2048;
  if (pods.size() > kMostGroups) {
    throw InputError(
        "an all-to-all over more than 2,048 groups of a dragonfly is past the limit for routing 'ecmp'; "
        "raise fabric.nodes_per_pod, or use 'adaptive'");
  }
  for (const auto& [from, source] : pods) {
    for (const auto& [to, target] : pods) {
      if (to == from) continue;
      const double pairs = source.pairs_leaving(ranks) * target.ranks / (ranks - source.ranks);
      tally.add({LinkKind::Global, from, to}, pairs / ranks);
    }
  }
}

void add_pods(Tally& tally, const RankGroup& group) {
  const Topology& topology = tally.topology();
  const cluster::Wiring& wiring = topology.wiring();
  const double ranks = rank_count(group);
  const bool dragonfly = topology.kind() == cluster::FabricKind::Dragonfly;
  const auto pods = count_below(group, [&](int gpu) { return wiring.pods().of(gpu / topology.gpus_per_node()); });
  if (dragonfly && topology.ecmp()) return add_minimal_routes(tally, pods, ranks);
  // Adaptive routing sends the direct way where that is as good as any: to the groups that take part.
  const double detours = 1 - static_cast<double>(pods.size() - 1) / std::max(1, wiring.pod_count() - 1);
  for (const auto& [pod, below] : pods) {
    const double pairs = below.pairs_leaving(ranks);
    const std::optional<int> other = other_of_two(pods, pod);
    const LinkId origin = other ? Link{LinkKind::PodUp, *other}.id() : 0;
    add_uplinks(tally, {LinkKind::PodUp, pod}, LinkKind::PodDown, pairs, ranks, origin);
    if (dragonfly) tally.add({LinkKind::AllGlobal}, pairs / ranks * (1 + std::max(0.0, detours)));
  }
}

}  // namespace

void add_all_to_all(Tally& tally, const RankGroup& group) {
  const Topology& topology = tally.topology();
  const int relaying = ranks_per_relaying_node(topology, group);
  add_endpoints(tally, group, relaying);
  if (group.islands() == 1) return;
  if (topology.wiring().has_leaves() && tally.options().leaves) add_leaves(tally, group, relaying > 0);
  if (topology.wiring().has_pods() && tally.options().pods) add_pods(tally, group);
  if (topology.kind() != cluster::FabricKind::Torus) return;
  std::vector<double> on_node(std::ranges::max(group.ranks()) / topology.gpus_per_node() + 1);
  for (const int gpu : group.ranks()) ++on_node[gpu / topology.gpus_per_node()];
  route_all_pairs_on_torus(tally, on_node, 1 / rank_count(group));
}

}  // namespace weft::network
