#pragma once

// The bytes that each algorithm puts on each link.

#include "network/collectives/cost.h"
#include "network/fabric/tally.h"

namespace weft::network {

/// NCCL's binary tree (graph/trees.cc), in which odd positions are leaves; position 0 is the root.
constexpr int tree_parent(int position, int count) {
  const int lowest = position & -position;
  const int parent = (position ^ lowest) | lowest << 1;
  return parent < count ? parent : position ^ lowest;
}

/// The second tree is the first mirrored, or for an odd count shifted by one, so that an inner node of one is a leaf of
/// the other.
constexpr int second_tree_node(int position, int count) {
  return count % 2 == 0 ? count - 1 - position : (position + 1) % count;
}

/// How many shards parallel aggregated trees send to the rank at `distance`, a power of two.
constexpr int aggregated_shards(int distance, int count) { return (count - 1 + distance) / (2 * distance); }

/// `algorithm` must be one that can run the operation on this group.
void add_collective(Tally& tally, Op op, Algorithm algorithm, const RankGroup& group);
void add_send(Tally& tally, int from_gpu, int to_gpu, double share = 1);
void add_all_to_all(Tally& tally, const RankGroup& group);

/// Turns a tally into loads, with each link's line rate for its capacity. Bundles that ECMP has not hashed are charged
/// the expected load of their worst link; `copies` is how often the tally's pattern repeats across the cluster. Throws
/// InputError, with its name, if a link that the traffic needs is down.
std::vector<LinkLoad> line_loads(const Tally& tally, const CollectiveCosts& costs, double copies = 1);

}  // namespace weft::network
