#pragma once

#include <algorithm>
#include <compare>  // IWYU pragma: keep
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "core/collective.h"
#include "network/fabric/topology.h"

namespace weft::network {

/// All that NCCL knows of a group when it chooses an algorithm, and all that its latency depends on.
struct GroupProfile {
  int ranks = 1;
  int islands = 1;
  int most_local = 1, least_local = 1;  ///< The most and the fewest ranks on one island.
  int least_ports = 1;                  ///< The fewest ports that one island uses.
  int ranks_per_port = 1;               ///< The most ranks that share a port.
  bool relayed = false;                 ///< A send to the next rank leaves by another GPU's NIC.
  int ports_down = 0;                   ///< How many more `least_ports` would be if no NIC were down.

  /// The group as it would be with up to `count` of those ports up again.
  [[nodiscard]] GroupProfile repaired(int count) const {
    GroupProfile better = *this;
    better.least_ports += std::min(count, ports_down);
    return better;
  }
  auto operator<=>(const GroupProfile&) const = default;
};

/// NCCL sees a NIC that is down when it starts, and may then choose otherwise; it sees none that fails later, and no
/// slow link. Its estimates are rough, so a choice for fewer NICs can turn out faster, but that is luck to which no
/// plan should be held. This returns the slowest of `outcome(count)` over each count of the NICs that it may take to be
/// up.
template <typename Outcome, typename Time>
auto slowest_choice(int ports_down, Outcome outcome, Time time_of) {
  auto slowest = outcome(0);
  for (int count = 1; count <= ports_down; ++count) {
    auto other = outcome(count);
    if (std::invoke(time_of, other) > std::invoke(time_of, slowest)) slowest = std::move(other);
  }
  return slowest;
}

/// The ranks of one operation, by island as NCCL lays out its rings and trees: islands in the order of their first
/// rank. It can be filled again and again without allocating.
class RankGroup {
 public:
  explicit RankGroup(const Topology& topology) : topology_(&topology) {}

  /// `gpus` are in rank order, and numbered as `Topology::machine_gpu` numbers them.
  void assign(std::span<const int> gpus);

  [[nodiscard]] std::span<const int> ranks() const { return ranks_; }
  [[nodiscard]] int islands() const { return static_cast<int>(starts_.size()) - 1; }
  [[nodiscard]] std::span<const int> gpus(int island) const {
    return {gpus_.begin() + starts_[island].gpu, gpus_.begin() + starts_[island + 1].gpu};
  }
  /// The distinct ports of the island's GPUs, in rising order.
  [[nodiscard]] std::span<const int> ports(int island) const {
    return {ports_.begin() + starts_[island].port, ports_.begin() + starts_[island + 1].port};
  }
  [[nodiscard]] GroupProfile profile(Op op) const;

 private:
  struct Start {
    int gpu, port;
  };

  /// The fewest ports that one island would use if none were down.
  [[nodiscard]] int least_own_ports() const;

  const Topology* topology_;
  std::vector<int> ranks_, gpus_, ports_;
  std::vector<Start> starts_;
};

/// The GPU whose port a send leaves by. With PXN that is the sender's neighbour with the receiver's index, so that the
/// data stays on one rail.
int sending_gpu(const Topology& topology, int from, int to);

GroupProfile send_profile(const Topology& topology, int from, int to);

}  // namespace weft::network
