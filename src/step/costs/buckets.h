#pragma once

// What data parallelism sends, and when.

#include <vector>

#include "step/costs/blocks.h"
#include "step/footprints.h"

namespace weft::step {

enum class GatherTime {
  Never,
  AfterUpdate,   ///< Once a step, with nothing beside it.
  FirstForward,  ///< Once a step, as each chunk's first forward pass needs the weights.
  EachForward,
  EachPass,  ///< Before each forward and each backward pass.
};

enum class ReduceTime {
  Never,
  AfterPasses,   ///< Once a step, with nothing beside it.
  LastBackward,  ///< Once a step, as each chunk's last gradients are ready.
  EachBackward,
};

struct DataPlan {
  GatherTime gathering = GatherTime::Never;
  ReduceTime reducing = ReduceTime::Never;
  bool overlaps_gathers = false, overlaps_reduces = false;
  bool scatters = false;        ///< Sharded gradients are reduce-scattered, and not all-reduced whole.
  double gathered_bytes = 2;    ///< For each trained parameter.
  bool gathers_frozen = false;  ///< Frozen weights are sharded, and so gathered too.

  bool operator==(const DataPlan&) const = default;
};

DataPlan data_plan(const parallel::Job& job, const parallel::Layout& layout);

struct DataTransfer {
  layers::Collective collective;
  Seconds alone;  ///< Set by `CostModel`.
};

inline Seconds uncontended_time(const std::vector<DataTransfer>& transfers) {
  Seconds sum;
  for (const DataTransfer& transfer : transfers) sum += transfer.alone;
  return sum;
}

/// A run of blocks whose parameters travel together: a bucket of DDP, or a unit of FSDP.
struct Bucket {
  std::vector<model::Block> blocks;  ///< In the order of the forward pass.
  model::BlockCounts counts{};
  std::vector<DataTransfer> gathers, reduces;
};

/// All that decides which blocks a chunk has, in what order, and what they weigh.
struct ChunkContents {
  model::BlockCounts blocks{};
  int first_layer = 0;  ///< Or any other layer from which the same ones follow.
  bool head_shares_embedding = false;

  bool operator==(const ChunkContents&) const = default;
};

/// In the order of the forward pass. There is at least one.
std::vector<Bucket> cut_buckets(const parallel::Job& job, const Footprints& footprints, const ChunkContents& chunk,
                                const parallel::RankGrid& ranks, const DataPlan& plan);

}  // namespace weft::step
