#include "step/costs/buckets.h"

#include <algorithm>

namespace weft::step {
namespace {
using namespace model;
using namespace parallel;
using layers::Peers;

/// More would change only how finely the last reduction trails the backward pass.
constexpr double kMostBuckets = 32;
/// Megatron-Core keeps each rank's part of a bucket this large, so that a long ring is not bound by latency.
constexpr double kLeastElementsPerRank = 1e6;

std::vector<Block> list_blocks(const Model& model, const ChunkContents& chunk) {
  std::vector<Block> blocks;
  int layer = chunk.first_layer;
  for (std::size_t place = 0; place < kBlocks; ++place) {
    const auto block = static_cast<Block>(place);
    const bool is_layer = block >= Block::FirstLayer && block < Block::Head;
    for (int n = 0; n < chunk.blocks[place]; ++n) blocks.push_back(is_layer ? model.block_of(layer++) : block);
  }
  return blocks;
}

struct Replication {
  Peers all, shards, copies;
  int ranks, shard_ranks;
};

void add_transfers(Bucket& bucket, const Job& job, const DataPlan& plan, double parameters, Bytes frozen,
                   const Replication& among) {
  if (among.ranks == 1) return;
  const Bytes gradients(parameters * job.sent_gradient_bytes());
  const Bytes weights = Bytes(parameters * plan.gathered_bytes) + (plan.gathers_frozen ? frozen : Bytes());
  const bool sharded = among.shard_ranks > 1;
  if (sharded && weights > Bytes()) bucket.gathers.push_back({{among.shards, Op::AllGather, weights}});
  if (parameters <= 0) return;
  if (!sharded || !plan.scatters) {
    bucket.reduces.push_back({{among.all, Op::AllReduce, gradients}});
    return;
  }
  bucket.reduces.push_back({{among.shards, Op::ReduceScatter, gradients}});
  if (among.shard_ranks < among.ranks) {
    bucket.reduces.push_back({{among.copies, Op::AllReduce, gradients / among.shard_ranks}});
  }
}

/// The parameters at which a bucket closes.
double bucket_parameters(const Job& job, const DataPlan& plan, int shards, bool first_chunk, double all) {
  if (plan.gathering >= GatherTime::EachForward) return 1;  // Each block is a unit of its own.
  // Later stages end their backward passes early, and have the pipeline's drain to hide one large bucket in.
  if (!first_chunk || (!plan.overlaps_gathers && !plan.overlaps_reduces)) return 2 * all + 1;
  const bool scatters = plan.scatters && !job.framework.sends.zero_all_reduces;
  return std::max(
      {job.framework.sends.bucket_elements, scatters ? kLeastElementsPerRank * shards : 0, all / kMostBuckets});
}

}  // namespace

DataPlan data_plan(const Job& job, const Layout& layout) {
  if (layout.replicas() == 1 && (!job.model.has_experts() || layout.expert_replicas() == 1)) return {};
  const Framework& framework = job.framework;
  const bool once = layout.zero < 2 || (layout.pp > 1 && framework.stores.pipeline_keeps_gathered);
  DataPlan plan;
  plan.overlaps_reduces =
      framework.overlaps(layout.zero == 0 ? Overlap::GradientReduce : Overlap::ShardedGradientReduce, layout);
  if (once) {
    plan.reducing = plan.overlaps_reduces ? ReduceTime::LastBackward : ReduceTime::AfterPasses;
  } else {
    plan.reducing = ReduceTime::EachBackward;
  }
  if (layout.zero == 0) return plan;
  // An optimizer that all-reduces whole gradients also gathers the new weights inside its own step.
  const bool in_update = framework.sends.zero_all_reduces && layout.zero < 3;
  plan.scatters = !in_update;
  // MXFP8 scales rows and columns apart, so its weights travel in 16 bits and are quantized on arrival.
  plan.gathered_bytes = job.gathers_fp8(layout) && job.precision == Precision::Fp8 ? 1 : 2;
  plan.gathers_frozen = shards_weights(job, layout);
  plan.overlaps_gathers = !in_update && framework.overlaps(Overlap::ParameterGather, layout);
  if (!once && layout.zero == 3) {
    plan.gathering = GatherTime::EachPass;
  } else if (!once && framework.stores.gathers_from_master) {
    plan.gathering = GatherTime::EachForward;  // FSDP frees the gathered weights after each backward pass.
  } else {
    plan.gathering = plan.overlaps_gathers ? GatherTime::FirstForward : GatherTime::AfterUpdate;
  }
  return plan;
}

std::vector<Bucket> cut_buckets(const Job& job, const Footprints& footprints, const ChunkContents& chunk,
                                const RankGrid& ranks, const DataPlan& plan) {
  const double full = bucket_parameters(job, plan, ranks.shards, chunk.blocks[slot(Block::Embedding)] > 0,
                                        footprints.parameters(chunk.blocks, chunk.head_shares_embedding).total());
  std::vector<Bucket> buckets(1);
  GpuParameters held;
  const auto close = [&] {
    add_transfers(buckets.back(), job, plan, held.dense, held.frozen_dense,
                  {Peers::Replicas, Peers::Shards, Peers::Copies, ranks.replicas(), ranks.shards});
    add_transfers(buckets.back(), job, plan, held.experts, held.frozen_experts,
                  {Peers::ExpertReplicas, Peers::ExpertShards, Peers::ExpertCopies, ranks.expert_replicas(),
                   ranks.expert_shards});
  };
  for (const Block block : list_blocks(job.model, chunk)) {
    GpuParameters size = footprints.blocks[slot(block)].parameters;
    if (block == Block::Head && chunk.head_shares_embedding) size += footprints.vocab_matrix * -1;
    if (size.total() > 0 && held.total() >= full) {
      close();
      buckets.emplace_back();
      held = {};
    }
    buckets.back().blocks.push_back(block);
    ++buckets.back().counts[slot(block)];
    held += size;
  }
  close();
  return buckets;
}

}  // namespace weft::step
