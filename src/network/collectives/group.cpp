#include "network/collectives/group.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace weft::network {

void RankGroup::assign(std::span<const int> gpus) {
  ranks_.assign(gpus.begin(), gpus.end());
  gpus_ = ranks_;
  if (!std::ranges::is_sorted(gpus_)) {
    std::unordered_map<int, int> order;
    std::vector<std::pair<int, int>> keyed;
    keyed.reserve(gpus.size());
    for (const int gpu : gpus) {
      keyed.emplace_back(order.try_emplace(topology_->island_of(gpu), order.size()).first->second, gpu);
    }
    std::ranges::sort(keyed);
    std::ranges::transform(keyed, gpus_.begin(), &std::pair<int, int>::second);
  }
  ports_.clear();
  starts_.clear();
  int island = -1;
  for (int at = 0; at < std::ssize(gpus_); ++at) {
    if (const int next = topology_->island_of(gpus_[at]); next != island) {
      starts_.push_back({at, static_cast<int>(ports_.size())});
      island = next;
    }
    // Ports come in order, unless a GPU has had to take another's.
    const int port = topology_->port_of(gpus_[at]);
    const auto first = ports_.begin() + starts_.back().port;
    if (first == ports_.end() || ports_.back() < port) {
      ports_.push_back(port);
    } else if (const auto place = std::lower_bound(first, ports_.end(), port); *place != port) {
      ports_.insert(place, port);
    }
  }
  starts_.push_back({static_cast<int>(gpus_.size()), static_cast<int>(ports_.size())});
}

int RankGroup::least_own_ports() const {
  int least = static_cast<int>(ranks_.size());
  for (int island = 0; island < islands(); ++island) {
    int count = 0, last = -1;
    for (const int gpu : gpus(island)) {
      const int port = topology_->own_port(gpu);
      if (std::exchange(last, port) != port) ++count;
    }
    least = std::min(least, count);
  }
  return least;
}

GroupProfile RankGroup::profile(Op op) const {
  const int count = static_cast<int>(ranks_.size());
  GroupProfile profile{count, islands(), 1, count, count, 1};
  for (int island = 0; island < islands(); ++island) {
    const int local = static_cast<int>(gpus(island).size()), used = static_cast<int>(ports(island).size());
    profile.most_local = std::max(profile.most_local, local);
    profile.least_local = std::min(profile.least_local, local);
    profile.least_ports = std::min(profile.least_ports, used);
    profile.ranks_per_port = std::max(profile.ranks_per_port, (local + used - 1) / used);
  }
  if (topology_->has_faults() && islands() > 1) profile.ports_down = least_own_ports() - profile.least_ports;
  for (int rank = 0; (op == Op::SendRecv || op == Op::Ring) && rank < count && !profile.relayed; ++rank) {
    profile.relayed = send_profile(*topology_, ranks_[rank], ranks_[(rank + 1) % count]).relayed;
  }
  return profile;
}

int sending_gpu(const Topology& topology, int from, int to) {
  if (!topology.pxn()) return from;
  const int neighbour = from - from % topology.gpus_per_node() + to % topology.gpus_per_node();
  const bool helps = topology.island_of(neighbour) == topology.island_of(from) &&
                     topology.own_port(neighbour) != topology.own_port(from);
  return helps ? neighbour : from;
}

GroupProfile send_profile(const Topology& topology, int from, int to) {
  if (from == to) return {};
  if (topology.island_of(from) == topology.island_of(to)) return {.ranks = 2, .most_local = 2, .least_local = 2};
  return {.ranks = 2, .islands = 2, .relayed = sending_gpu(topology, from, to) != from};
}

}  // namespace weft::network
