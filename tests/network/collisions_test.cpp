// ECMP's expected cost, against flows that are each put on a random spine.

#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <vector>

#include "clusters.h"
#include "network/benchmark.h"

namespace weft::test {
namespace {

/// The mean over many hashes of the fullest link's flows, as a multiple of an even spread. Every leaf sends `flows` to
/// every other, and a flow comes down from the spine that it went up to.
double sampled_imbalance(int leaves, int flows, int spines) {
  constexpr int kHashes = 2000;
  Dice dice(1);
  double total = 0;
  for (int hash = 0; hash < kHashes; ++hash) {
    std::vector<int> up(static_cast<std::size_t>(leaves) * spines), down(up.size());
    for (int from = 0; from < leaves; ++from) {
      for (int flow = 0; flow < (leaves - 1) * flows; ++flow) {
        const int to = (from + 1 + flow / flows) % leaves, spine = dice.below(spines);
        ++up[from * spines + spine];
        ++down[to * spines + spine];
      }
    }
    total += std::max(std::ranges::max(up), std::ranges::max(down));
  }
  return total / kHashes / (1.0 * (leaves - 1) * flows / spines);
}

TEST(Collisions, OfAnAllToAllMatchFlowsThatAreHashedOneByOne) {
  constexpr int kSpines = 4;
  for (const int leaves : {2, 3, 4}) {
    for (const int per_leaf : {2, 4}) {
      const int nodes = leaves * per_leaf;
      const auto time = [&](const std::string& routing) {
        const std::string fabric = "fabric: {oversubscription: 16, uplinks_per_leaf: " + std::to_string(kSpines) +
                                   ", nodes_per_leaf: " + std::to_string(per_leaf) + ", routing: " + routing + "}";
        const network::Benchmark benchmark{.op = Op::AllToAll, .ranks = nodes, .nodes = nodes};
        return network::BenchmarkModel(ideal_hosts(nodes, fabric), benchmark).predict(gibibytes(1)).time;
      };
      EXPECT_NEAR(time("ecmp") / time("adaptive") / sampled_imbalance(leaves, per_leaf * per_leaf, kSpines), 1, 0.04)
          << leaves << " leaves of " << per_leaf;
    }
  }
}

}  // namespace
}  // namespace weft::test
