#include "network/network.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <shared_mutex>

#include "network/collectives/traffic.h"
#include "network/folding.h"

namespace weft::network {
namespace {

/// Values that are worked out once, by whichever thread needs them first, and never move.
template <typename Key, typename Value>
class Memo {
 public:
  template <typename Make>
  const Value& get(const Key& key, Make make) {
    Entry& entry = entry_of(key);
    const std::scoped_lock making(entry.mutex);
    if (!entry.value) entry.value = make();
    return *entry.value;
  }

 private:
  struct Entry {
    std::mutex mutex;
    std::optional<Value> value;
  };

  Entry& entry_of(const Key& key) {
    {
      const std::shared_lock reading(mutex_);
      if (const auto found = entries_.find(key); found != entries_.end()) return found->second;
    }
    const std::unique_lock writing(mutex_);
    return entries_.try_emplace(key).first->second;
  }

  std::shared_mutex mutex_;
  std::map<Key, Entry> entries_;
};

/// A group set and what it does. For a send, `op` is `SendRecv` and each GPU is a group by itself.
struct GroupSetTraffic {
  Op op;
  std::optional<int> send_offset;
  GroupSet set;
  auto operator<=>(const GroupSetTraffic&) const = default;
};

/// How the groups of a set are placed, which is worked out once for all sizes.
struct GroupPlacements {
  GroupSetSample sample;
  std::vector<GroupProfile> profiles;                         ///< The distinct ones.
  std::vector<int> first_copies;                              ///< The offset of the first group with each profile.
  Memo<std::vector<Algorithm>, std::vector<LinkLoad>> loads;  ///< By the algorithm of each profile.
};

GroupSetTraffic sends_of(const GroupSet& senders, int offset) {
  GroupSet singly{senders.first, {}, senders.members, senders.stages};
  singly.copies.insert(singly.copies.end(), senders.copies.begin(), senders.copies.end());
  return {Op::SendRecv, offset, std::move(singly)};
}

}  // namespace

struct Network::State {
  State(const cluster::Cluster& cluster, std::shared_ptr<const ScaleUp> scale_up)
      : topology(cluster, std::move(scale_up)), costs(cluster, topology.scale_up()), folding(topology, costs) {}

  /// Groups that lie differently on the nodes may choose different algorithms. The slowest sets the group set's pace.
  [[nodiscard]] Transfer folded(GroupSetTraffic traffic, Bytes size) const {
    const GroupSet::Axis stages = traffic.set.stages;
    const int moved = move_to_origin(traffic);
    GroupPlacements& placed = placements_of(traffic);

    if (placed.profiles.empty()) return {};
    const auto outcome = [&](int repaired) {
      std::vector<Algorithm> algorithms;
      std::pair<GroupProfile, Cost> slowest;
      for (const GroupProfile& profile : placed.profiles) {
        const Cost cost = costs.cost(traffic.op, profile.repaired(repaired), size);
        if (algorithms.empty() || cost.time(size) > slowest.second.time(size)) slowest = {profile, cost};
        algorithms.push_back(cost.method.algorithm);
      }
      std::vector<LinkLoad> loads = placed.loads.get(algorithms, [&] { return fold(traffic, placed, algorithms); });
      Folding::shift(loads, stages, moved);
      return transfer(traffic.op, slowest.first, slowest.second, size, std::move(loads));
    };
    const int ports_down = std::ranges::max(placed.profiles, {}, &GroupProfile::ports_down).ports_down;
    return slowest_choice(ports_down, outcome, &Transfer::uncontended_time);
  }

  [[nodiscard]] Transfer uncontended(const GroupSetTraffic& traffic, Bytes size) const {
    GroupSetTraffic at_origin = traffic;
    move_to_origin(at_origin);
    std::optional<Transfer> slowest;
    for (const int copy : placements_of(at_origin).first_copies) {
      const GroupSet group{traffic.set.first + copy, traffic.set.members, {}, traffic.set.stages};
      Transfer each = folded({traffic.op, traffic.send_offset, group}, size);
      if (!slowest || each.uncontended_time() > slowest->uncontended_time()) slowest = std::move(each);
    }
    return slowest.value_or(Transfer());
  }

  /// Moves the set towards GPU 0, so that equivalent stages share a cache entry, and returns by how many stages. A send
  /// backwards needs room below it.
  int move_to_origin(GroupSetTraffic& traffic) const {
    GroupSet lowest{.first = traffic.set.first + std::min(0, traffic.send_offset.value_or(0)),
                    .stages = traffic.set.stages};
    const int moved = folding.stages_to_origin(lowest);
    traffic.set.first -= moved * traffic.set.stages.stride;
    return moved;
  }

  /// Calls `visit(copy, profile, add)` for each group or send, where `add(tally, algorithm)` adds its loads.
  template <typename Visit>
  void for_each_group(const GroupSetTraffic& traffic, const GroupSet& set, Visit visit) const {
    const std::vector<int> members = offsets_along(set.members);
    std::vector<int> gpus(members.size());
    RankGroup group(topology);
    for (const int copy : offsets_along(set.copies)) {
      if (traffic.send_offset) {
        const int from = topology.machine_gpu(set.first + copy);
        const int to = topology.machine_gpu(set.first + copy + *traffic.send_offset);
        visit(copy, send_profile(topology, from, to), [&](Tally& tally, Algorithm) { add_send(tally, from, to); });
        continue;
      }
      std::ranges::transform(members, gpus.begin(),
                             [&](int member) { return topology.machine_gpu(set.first + copy + member); });
      group.assign(gpus);
      visit(copy, group.profile(traffic.op),
            [&](Tally& tally, Algorithm algorithm) { add_collective(tally, traffic.op, algorithm, group); });
    }
  }

  [[nodiscard]] GroupPlacements& placements_of(const GroupSetTraffic& traffic) const {
    return *placements.get(traffic, [&] {
      auto placed = std::make_unique<GroupPlacements>();
      placed->sample = folding.sample(traffic.set, traffic.send_offset.value_or(0));
      for_each_group(traffic, placed->sample.set, [&](int copy, const GroupProfile& profile, const auto&) {
        if (std::ranges::find(placed->profiles, profile) != placed->profiles.end()) return;
        placed->profiles.push_back(profile);
        placed->first_copies.push_back(copy);
      });
      return placed;
    });
  }

  [[nodiscard]] std::vector<LinkLoad> fold(const GroupSetTraffic& traffic, const GroupPlacements& placed,
                                           const std::vector<Algorithm>& algorithms) const {
    Tally tally(topology, folding.tally_options());
    for_each_group(traffic, placed.sample.set, [&](int, const GroupProfile& profile, const auto& add) {
      add(tally, algorithms[std::ranges::find(placed.profiles, profile) - placed.profiles.begin()]);
    });
    return achieved(folding.fold(line_loads(tally, costs, placed.sample.copies), traffic.set.stages));
  }

  [[nodiscard]] std::vector<LinkLoad> achieved(std::vector<LinkLoad> loads) const {
    for (LinkLoad& load : loads) load.capacity *= costs.efficiency(Link::from(load.link));
    return loads;
  }

  [[nodiscard]] Transfer transfer(Op op, const GroupProfile& profile, const Cost& cost, Bytes size,
                                  std::vector<LinkLoad> loads) const {
    // No correction takes a link past its line rate.
    for (LinkLoad& load : loads) {
      if (cost.correction.loads < 1)
        load.share *= std::max(cost.correction.loads, costs.efficiency(Link::from(load.link)));
    }
    return {cost.latency,         size, cost.rate, std::move(loads), costs.weight(op, cost.method.algorithm, profile),
            cost.method.algorithm};
  }

  Topology topology;
  CollectiveCosts costs;
  Folding folding;
  mutable Memo<GroupSetTraffic, std::unique_ptr<GroupPlacements>> placements;
};

Network::Network(const cluster::Cluster& cluster, std::shared_ptr<const ScaleUp> scale_up)
    : state_(std::make_shared<State>(cluster, std::move(scale_up))) {}

Transfer Network::collective(Op op, std::span<const GpuIndex> gpus, Bytes size,
                             std::optional<Algorithm> algorithm) const {
  if (gpus.empty()) return {};
  const Topology& topology = state_->topology;
  std::vector<int> machine_gpus;
  std::uint64_t salt = 0;
  for (const GpuIndex gpu : gpus) {
    machine_gpus.push_back(topology.machine_gpu(gpu));
    salt = scramble(salt, gpu);
  }
  RankGroup group(topology);
  group.assign(machine_gpus);
  const GroupProfile profile = group.profile(op);
  state_->costs.require(op, {algorithm}, profile);
  const auto outcome = [&](int repaired) {
    const Cost cost = state_->costs.cost(op, profile.repaired(repaired), size, {algorithm});
    Tally tally(topology, {.hashed = topology.ecmp(), .salt = salt});
    add_collective(tally, op, cost.method.algorithm, group);
    return state_->transfer(op, profile, cost, size, state_->achieved(line_loads(tally, state_->costs)));
  };
  return slowest_choice(profile.ports_down, outcome, &Transfer::uncontended_time);
}

Transfer Network::send(GpuIndex from, GpuIndex to, Bytes size) const {
  const Topology& topology = state_->topology;
  Tally tally(topology, {.hashed = topology.ecmp(), .salt = scramble(~std::uint64_t(from), to)});
  add_send(tally, topology.machine_gpu(from), topology.machine_gpu(to));
  const GroupProfile profile = send_profile(topology, topology.machine_gpu(from), topology.machine_gpu(to));
  return state_->transfer(Op::SendRecv, profile, state_->costs.cost(Op::SendRecv, profile, size), size,
                          state_->achieved(line_loads(tally, state_->costs)));
}

Transfer Network::folded_collective(Op op, const GroupSet& set, Bytes size) const {
  return state_->folded({op, std::nullopt, set}, size);
}

Transfer Network::folded_send(const GroupSet& senders, int offset, Bytes size) const {
  return state_->folded(sends_of(senders, offset), size);
}

Transfer Network::uncontended_collective(Op op, const GroupSet& set, Bytes size) const {
  return state_->uncontended({op, std::nullopt, set}, size);
}

Transfer Network::uncontended_send(const GroupSet& senders, int offset, Bytes size) const {
  return state_->uncontended(sends_of(senders, offset), size);
}

std::string Network::link_name(LinkId link) const { return state_->topology.name(Link::from(link)); }

}  // namespace weft::network
