#include "rehearse/legs.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "network/collectives/traffic.h"

namespace weft::rehearse {
namespace {
using bench::Leg;

/// Small pieces keep a pipeline of hops full, and are sent without a handshake. Large ones keep a fast NIC busy.
Leg plain_leg(int peer, bool sends, std::size_t bytes, int tag) {
  constexpr std::size_t kPieces = 128, kSmallestPiece = std::size_t{32} << 10, kLargestPiece = std::size_t{4} << 20;
  bytes = std::max<std::size_t>(bytes, 1);
  return {peer, sends, bytes, std::clamp(bytes / kPieces, kSmallestPiece, kLargestPiece), tag};
}

/// A group's members by node. As in NCCL, each channel leaves a node at another rank, and so through another NIC.
class GroupLayout {
 public:
  explicit GroupLayout(std::span<const int> nodes) {
    std::map<int, std::size_t> places;
    for (int member = 0; member < std::ssize(nodes); ++member) {
      const auto [entry, is_new] = places.try_emplace(nodes[member], by_node_.size());
      if (is_new) by_node_.emplace_back();
      by_node_[entry->second].push_back(member);
    }
  }

  [[nodiscard]] int nodes() const { return static_cast<int>(by_node_.size()); }
  [[nodiscard]] int channels() const {
    return nodes() == 1 ? 1 : static_cast<int>(std::ranges::min(by_node_, {}, &std::vector<int>::size).size());
  }

  /// The node's members, from the one at this place on.
  [[nodiscard]] std::vector<int> chain(int node, int first) const {
    std::vector<int> members = by_node_[node];
    const int count = static_cast<int>(members.size());
    std::ranges::rotate(members, members.begin() + (first % count + count) % count);
    return members;
  }

 private:
  std::vector<std::vector<int>> by_node_;
};

/// Each rank starts with one shard of its own, and then passes on what it receives.
std::vector<Leg> ring_legs(Op op, std::size_t bytes, const GroupLayout& group, int own) {
  std::vector<Leg> legs;
  for (int channel = 0; channel < group.channels(); ++channel) {
    std::vector<int> ring;
    // The ring enters a node at the place where it left the one before, which keeps it on a rail.
    for (int node = 0; node < group.nodes(); ++node)
      std::ranges::copy(group.chain(node, channel - node), std::back_inserter(ring));
    const std::size_t ranks = ring.size(), place = std::ranges::find(ring, own) - ring.begin();
    const std::size_t shard = std::max<std::size_t>(bytes / group.channels() / ranks, 1);
    const std::size_t total = shard * (ranks - 1) * (op == Op::AllReduce ? 2 : 1);
    Leg receive = plain_leg(ring[(place + ranks - 1) % ranks], false, total, channel);
    receive.piece = std::min(receive.piece, shard);
    legs.push_back(receive);
    legs.push_back({ring[(place + 1) % ranks], true, total, receive.piece, channel, {legs.size() - 1}, shard});
  }
  return legs;
}

/// Sums go up to the root, and the total comes down again.
void add_tree_legs(std::span<const int> parents, int own, std::size_t bytes, int tag, std::vector<Leg>& legs) {
  std::vector<int> children;
  std::vector<std::size_t> feeds;
  for (int member = 0; member < std::ssize(parents); ++member) {
    if (parents[member] != own) continue;
    children.push_back(member);
    feeds.push_back(legs.size());
    legs.push_back(plain_leg(member, false, bytes, tag));
  }
  if (parents[own] != bench::kNoRank) {
    legs.push_back(plain_leg(parents[own], true, bytes, tag));
    legs.back().feeds = feeds;
    feeds = {legs.size()};
    legs.push_back(plain_leg(parents[own], false, bytes, tag));
  }
  for (const int child : children) {
    legs.push_back(plain_leg(child, true, bytes, tag));
    legs.back().feeds = feeds;
  }
}

std::vector<Leg> double_tree_legs(std::size_t bytes, const GroupLayout& group, std::size_t ranks, int own) {
  std::vector<Leg> legs;
  for (int channel = 0; channel < group.channels(); ++channel) {
    for (const bool is_second : {false, true}) {
      const auto chain_at = [&](int position) {
        return group.chain(is_second ? network::second_tree_node(position, group.nodes()) : position, channel);
      };
      std::vector<int> parents(ranks, bench::kNoRank);
      for (int position = 0; position < group.nodes(); ++position) {
        int parent = position == 0 ? bench::kNoRank : chain_at(network::tree_parent(position, group.nodes())).front();
        for (const int member : chain_at(position)) parents[member] = std::exchange(parent, member);
      }
      add_tree_legs(parents, own, bytes / group.channels() / 2, 2 * channel + (is_second ? 1 : 0), legs);
    }
  }
  return legs;
}

/// Sends `bytes` to the rank that is `distance` ahead, and receives as many from the one that is as far behind.
void add_shift_legs(int distance, std::size_t bytes, int ranks, int own, std::vector<Leg>& legs) {
  legs.push_back(plain_leg((own + distance) % ranks, true, bytes, 0));
  legs.push_back(plain_leg((own + ranks - distance) % ranks, false, bytes, 0));
}

}  // namespace

std::vector<Leg> collective_legs(Op op, Algorithm algorithm, std::size_t bytes, std::span<const int> nodes, int own) {
  const int ranks = static_cast<int>(nodes.size());
  std::vector<Leg> legs;
  if (op == Op::SendRecv) {
    add_shift_legs(1, bytes, ranks, own, legs);
  } else if (op == Op::AllToAll) {
    for (int distance = 1; distance < ranks; ++distance) add_shift_legs(distance, bytes / ranks, ranks, own, legs);
  } else if (algorithm == Algorithm::Pat) {
    for (int distance = 1; distance < ranks; distance *= 2) {
      add_shift_legs(op == Op::AllGather ? distance : ranks - distance,
                     bytes / ranks * network::aggregated_shards(distance, ranks), ranks, own, legs);
    }
  } else if (algorithm == Algorithm::Tree || algorithm == Algorithm::NvlsTree) {
    return double_tree_legs(bytes, GroupLayout(nodes), nodes.size(), own);
  } else {
    return ring_legs(op, bytes, GroupLayout(nodes), own);
  }
  return legs;
}

Leg message_leg(int peer, bool sends, std::size_t bytes) {
  Leg leg = plain_leg(peer, sends, bytes, 0);
  leg.awaits_arrival = sends;
  return leg;
}

}  // namespace weft::rehearse
