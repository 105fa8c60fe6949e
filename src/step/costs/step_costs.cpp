#include "step/costs/step_costs.h"

#include <algorithm>
#include <mutex>

#include "parallel/domains.h"
#include "step/costs/kernels.h"
#include "step/costs/memo.h"
#include "step/costs/stalls.h"
#include "step/costs/update.h"

namespace weft::step {
namespace {
using namespace network;
using namespace parallel;

StageTimes stage_times(const BlockWork& work, std::vector<Seconds> collectives) {
  StageTimes times{std::move(collectives)};
  for (std::size_t block = 0; block < model::kBlocks; ++block) {
    for (std::size_t pass = 0; pass < kPasses; ++pass) {
      Seconds& time = times.blocks[block][pass];
      time = work.passes[block][pass].handoff;
      for (const Segment& segment : work.passes[block][pass].segments) {
        if (segment.collective == kNoCollective) {
          time += segment.compute;
          continue;
        }
        const auto index = static_cast<std::size_t>(segment.collective);
        const Seconds traffic = times.collectives[index];
        time += segment.time(traffic);
        if (work.collectives[index].group != layers::Peers::Expert) continue;
        times.hidden_exchange[block] +=
            std::min(segment.compute, traffic * segment.stretch) * (1 - segment.overlap_cost);
      }
    }
  }
  return times;
}

/// Passes run alone while the pipeline fills and drains; without a pipeline, the first and the last one do.
Seconds unpaired_exchanges(const StepCosts& costs) {
  const Layout& layout = costs.layout;
  Seconds hidden;
  for (int nth = 0; nth < layout.vpp; ++nth) {
    const model::BlockCounts& blocks = costs.chunks[costs.chunk_at(0, nth)].contents.blocks;
    for (std::size_t block = 0; block < model::kBlocks; ++block)
      hidden += costs.placed->times(0).hidden_exchange[block] * blocks[block];
  }
  return hidden * std::min(costs.micro_batches, layout.pp);
}

/// Each further filling and draining leaves a stage idle for one pass through each of the other stages' chunks.
Seconds further_bubbles(const Job& job, const StepCosts& costs) {
  const int drains = (costs.micro_batches - 1) / job.recipe.drain_every.value_or(costs.micro_batches);
  if (drains == 0) return {};
  Seconds all;
  for (const ChunkCosts& chunk : costs.chunks) all += chunk.passes[0] + chunk.passes[1] + chunk.passes[2];
  return all / costs.layout.chunks() * (costs.layout.pp - 1) * drains;
}

/// Where links have faults, no one group stands for the rest, and a slow link must not pass for congestion.
template <typename Make>
Transfer slowest_group(const GroupSet& set, Make transfer_of) {
  Transfer slowest;
  Seconds longest(-1);
  for (const std::vector<GpuIndex>& gpus : list_groups(set)) {
    Transfer transfer = transfer_of(gpus);
    if (transfer.uncontended_time() <= longest) continue;
    longest = transfer.uncontended_time();
    slowest = std::move(transfer);
  }
  return slowest;
}

struct PlacedKey {
  BlockKey blocks;
  RankGrid ranks;
  Contention contention;

  bool operator==(const PlacedKey&) const = default;
};

PlacedWork place(const CostModel& model, const PlacedKey& key) {
  const auto& [blocks, ranks, contention] = key;
  PlacedWork placed{model.work(blocks)};
  const BlockWork& work = *placed.work;
  for (int stage = 0; stage < ranks.pp; ++stage) {
    std::vector<Seconds> times;
    times.reserve(work.collectives.size());
    for (const layers::Collective& each : work.collectives) {
      times.push_back(model.collective_time(ranks, each, stage, contention));
    }
    const auto same = std::ranges::find(placed.distinct, times, &StageTimes::collectives);
    PlacedWork::Stage entry{static_cast<std::size_t>(same - placed.distinct.begin())};
    if (same == placed.distinct.end()) placed.distinct.push_back(stage_times(work, std::move(times)));
    if (ranks.pp > 1) {
      entry.to_next = model.send(ranks, stage, (stage + 1) % ranks.pp, work.boundary, contention).uncontended_time();
      entry.to_previous =
          model.send(ranks, stage, (stage + ranks.pp - 1) % ranks.pp, work.boundary, contention).uncontended_time();
    }
    placed.stages.push_back(entry);
  }
  return placed;
}

struct CollectiveKey {
  RankGrid ranks;
  layers::Collective collective;
  int stage;
  Contention contention;

  bool operator==(const CollectiveKey&) const = default;
};

struct BucketKey {
  layers::LayerSplit split;
  RankGrid ranks;
  DataPlan plan;
  ChunkContents chunk;
  int stage;
  Contention contention;

  bool operator==(const BucketKey&) const = default;
};

std::vector<Bucket> timed_buckets(const CostModel& model, const BucketKey& key) {
  std::vector<Bucket> buckets =
      cut_buckets(model.job(), *model.footprints({key.split}), key.chunk, key.ranks, key.plan);
  std::vector<DataTransfer> known;
  for (Bucket& bucket : buckets) {
    for (std::vector<DataTransfer>* transfers : {&bucket.gathers, &bucket.reduces}) {
      for (DataTransfer& transfer : *transfers) {
        const auto same = std::ranges::find(known, transfer.collective, &DataTransfer::collective);
        if (same != known.end()) {
          transfer = *same;
          continue;
        }
        transfer.alone = model.collective_time(key.ranks, transfer.collective, key.stage, key.contention);
        known.push_back(transfer);
      }
    }
  }
  return buckets;
}

/// A field that is missing here costs only speed, since keys are compared whole.
struct KeyHash {
  template <typename... Numbers>
  static std::size_t mix(Numbers... numbers) {
    std::uint64_t hash = 0;
    ((hash = (hash + static_cast<std::uint64_t>(numbers)) * 0x9E3779B97F4A7C15U), ...);
    return hash ^ (hash >> 29U);
  }
  std::size_t operator()(const layers::LayerSplit& k) const { return mix(k.tp, k.cp, k.ep, k.expert_tp, k.sp); }
  std::size_t operator()(const FootprintKey& k) const {
    return mix((*this)(k.split), k.recomputation.full, k.recomputation.modules.bits, k.module_offload, k.dispatcher);
  }
  std::size_t operator()(const BlockKey& k) const {
    return mix((*this)(k.split), k.micro_batch, k.recomputation.full, k.recomputation.modules.bits, k.overlap,
               k.splits_backward, k.pipelined, k.dispatcher, k.hides_exchange, k.cuda_graphs, k.fused_experts,
               k.expert_domains);
  }
  std::size_t operator()(const RankGrid& k) const {
    return mix(k.tp, k.cp, k.pp, k.ep, k.expert_tp, k.order, k.gpus_per_domain.value_or(0), k.shards);
  }
  std::size_t operator()(const PlacedKey& k) const { return mix((*this)(k.blocks), (*this)(k.ranks)); }
  std::size_t operator()(const CollectiveKey& k) const {
    return mix((*this)(k.ranks), k.collective.group, k.collective.op, k.collective.size.value(), k.stage);
  }
  std::size_t operator()(const BucketKey& k) const {
    std::size_t hash = mix((*this)(k.ranks), k.split.sp, k.plan.gathering, k.stage);
    for (const int count : k.chunk.blocks) hash = hash * 131 + static_cast<std::size_t>(count);
    return mix(hash, k.chunk.first_layer);
  }
};

}  // namespace

struct CostModel::Shared {
  explicit Shared(Job the_job)
      : job(std::move(the_job)),
        network(job.cluster),
        in_blocks(job.cluster.domain_size() / job.cluster.gpus_per_node) {}

  Job job;
  Network network;
  struct LazyNetwork {
    std::once_flag is_built;
    std::optional<Network> network;
  };
  std::vector<LazyNetwork> in_blocks;  ///< By the nodes of a block that is smaller than a domain.
  Memo<FootprintKey, Footprints, KeyHash> footprints{16'384};
  Memo<BucketKey, std::vector<Bucket>, KeyHash> buckets{16'384};
  Memo<CollectiveKey, Seconds, KeyHash> collective_times{16'384};
};

struct CostModel::Memos {
  Memos(const Job& job, const StepConstants& constants) : kernels(job, constants) {}

  KernelModel kernels;
  Memo<BlockKey, BlockWork, KeyHash> work{8192};
  Memo<PlacedKey, PlacedWork, KeyHash> placed{16'384};
};

CostModel::CostModel(Job job, const StepConstants& constants)
    : CostModel(std::make_shared<Shared>(std::move(job)), constants) {}

CostModel::CostModel(std::shared_ptr<Shared> shared, const StepConstants& constants)
    : shared_(std::move(shared)), constants_(constants), memos_(std::make_shared<Memos>(shared_->job, constants)) {}

CostModel CostModel::with_constants(const StepConstants& constants) const { return {shared_, constants}; }

const Job& CostModel::job() const { return shared_->job; }

const Network& CostModel::network(std::optional<int> gpus_per_domain) const {
  const cluster::Cluster& cluster = job().cluster;
  if (!gpus_per_domain || gpus_per_domain == cluster.domain_size()) return shared_->network;
  Shared::LazyNetwork& lazy = shared_->in_blocks.at(*gpus_per_domain / cluster.gpus_per_node);
  std::call_once(lazy.is_built, [&] { lazy.network.emplace(cluster_in_blocks(cluster, *gpus_per_domain)); });
  return *lazy.network;
}

Transfer CostModel::collective(const RankGrid& ranks, const layers::Collective& collective, int stage,
                               Contention contention) const {
  const Network& links = network(ranks.gpus_per_domain);
  const GroupSet set = groups_of(ranks, collective.group, stage);
  if (contention == Contention::GroupSet) return links.folded_collective(collective.op, set, collective.size);
  if (job().cluster.faults.empty()) return links.uncontended_collective(collective.op, set, collective.size);
  return slowest_group(
      set, [&](const std::vector<GpuIndex>& gpus) { return links.collective(collective.op, gpus, collective.size); });
}

Seconds CostModel::collective_time(const RankGrid& ranks, const layers::Collective& collective, int stage,
                                   Contention contention) const {
  CollectiveKey key{ranks, collective, stage, contention};
  // These groups lie alike however the experts are spread.
  if (collective.group == layers::Peers::Tensor || collective.group == layers::Peers::Context)
    key.ranks.ep = key.ranks.expert_tp = 1;
  return *shared_->collective_times.get(key, *this, [](const CostModel& model, const CollectiveKey& k) {
    return model.collective(k.ranks, k.collective, k.stage, k.contention).uncontended_time();
  });
}

Transfer CostModel::send(const RankGrid& ranks, int from_stage, int to_stage, Bytes size, Contention contention) const {
  const Network& links = network(ranks.gpus_per_domain);
  const GroupSet senders = stage_gpus(ranks, from_stage);
  const int offset = (to_stage - from_stage) * stage_stride(ranks);
  if (contention == Contention::GroupSet) return links.folded_send(senders, offset, size);
  if (job().cluster.faults.empty()) return links.uncontended_send(senders, offset, size);
  return slowest_group(senders,
                       [&](const std::vector<GpuIndex>& gpus) { return links.send(gpus[0], gpus[0] + offset, size); });
}

std::shared_ptr<const Footprints> CostModel::footprints(const FootprintKey& key) const {
  return shared_->footprints.get(key, job(), [](const Job& job, const FootprintKey& k) { return Footprints(job, k); });
}

std::shared_ptr<const BlockWork> CostModel::work(const BlockKey& key) const {
  return memos_->work.get(key, *this, [](const CostModel& model, const BlockKey& k) {
    return block_work(model.job(), k, model.constants(), model.memos_->kernels);
  });
}

std::shared_ptr<const std::vector<Bucket>> CostModel::buckets(const StepCosts& costs, int chunk) const {
  const ChunkCosts& own = costs.chunks[static_cast<std::size_t>(chunk)];
  return shared_->buckets.get(
      {costs.layout.layer_split(), costs.layout.grid(), costs.data, own.contents, own.stage, costs.contention}, *this,
      timed_buckets);
}

Seconds CostModel::exposed_data_time(const StepCosts& costs) const {
  const bool reduces = costs.data.reducing == ReduceTime::AfterPasses;
  const bool gathers = costs.data.gathering == GatherTime::AfterUpdate;
  Seconds time;
  for (int nth = 0; nth < costs.layout.vpp && (reduces || gathers); ++nth) {
    const auto all = buckets(costs, costs.chunk_at(0, nth));
    for (const Bucket& bucket : *all) {
      time += (reduces ? uncontended_time(bucket.reduces) : Seconds()) +
              (gathers ? uncontended_time(bucket.gathers) : Seconds());
    }
  }
  return time;
}

void CostModel::add_chunks(StepCosts& costs, const Stages& stages, const Footprints& sizes) const {
  const model::Model& model = job().model;
  const PlacedWork& placed = *costs.placed;
  const PipelineSchedule& schedule = costs.schedule();
  const int pp = costs.layout.pp;
  const auto send_time = [&](int from, int to) {
    return from == to              ? Seconds()
           : to == (from + 1) % pp ? placed.stages[from].to_next
                                   : placed.stages[from].to_previous;
  };
  costs.chunks.resize(static_cast<std::size_t>(costs.layout.chunks()));
  ChunkCosts* before = nullptr;
  Joules energy;
  for (int index = 0; ChunkCosts & chunk : costs.chunks) {
    const Chunk layers = stages.chunk(index);
    chunk.contents = {layers.blocks, std::min(layers.first_layer, model.uniform_from()),
                      stages.head_shares_embedding()};
    chunk.stage = schedule.rank_of(index++, pp);
    const StageTimes& times = placed.times(chunk.stage);
    if (before != nullptr && layers.blocks == before->contents.blocks && &times == &placed.times(before->stage)) {
      chunk.passes = before->passes;
      chunk.stalls = before->stalls;
    } else {
      const Seconds copies = offloaded_bytes(costs.layout, sizes, layers.blocks) / job().gpu().host_rate;
      add_pass_times(chunk, *placed.work, times, {copies, constants_[Constant::OffloadCost]});
      energy = {};
      for (std::size_t block = 0; block < model::kBlocks; ++block)
        energy += placed.work->energy[block] * layers.blocks[block];
    }
    costs.stages[chunk.stage].energy += energy * costs.micro_batches;
    if (before != nullptr) {
      before->send_forward = send_time(before->stage, chunk.stage);
      chunk.send_backward = send_time(chunk.stage, before->stage);
    }
    before = &chunk;
  }
}

StepCosts CostModel::pass_costs(const Layout& layout, Contention contention) const {
  const Job& job = this->job();
  const Framework& framework = job.framework;
  StepCosts costs{layout, contention, job.micro_batches(layout)};
  costs.sends_block = !framework.overlaps(Overlap::Pipeline, layout) &&
                      !(layout.vpp > 1 && framework.overlaps(Overlap::InterleavedPipeline, layout));
  costs.placed = memos_->placed.get({BlockKey::of(job, layout), layout.unsharded_grid(), contention}, *this, place);

  costs.stages.resize(static_cast<std::size_t>(layout.pp));
  add_chunks(costs, Stages(job, layout), *footprints(FootprintKey::of(job, layout)));
  costs.delays = {{}, unpaired_exchanges(costs), further_bubbles(job, costs)};
  costs.stages[0].update = costs.delays.total();
  return costs;
}

StepCosts CostModel::costs(const Layout& layout, Contention contention) const {
  const Job& job = this->job();
  StepCosts costs = pass_costs(layout, contention);
  costs.data = data_plan(job, layout);
  const Stages stages(job, layout);
  const auto sizes = footprints(FootprintKey::of(job, layout));
  for (int stage = 0; stage < layout.pp; ++stage) {
    const GpuParameters parameters = sizes->parameters(stages.rank(stage).blocks, stages.head_shares_embedding());
    const StageCosts update = update_cost(job, layout, memos_->kernels, constants_, parameters);
    costs.stages[stage].update += update.update;
    costs.stages[stage].energy += update.energy;
  }
  costs.delays.data = exposed_data_time(costs) * constants_[Constant::DataDelay];
  costs.stages[0].update += costs.delays.data;
  if (layout.pp > 1) {
    costs.gradient_norm = {layers::Peers::Pipeline, Op::AllReduce, Bytes(4)};
    // Multi-token prediction has its own copy of the embedding, too.
    const bool has_copy = job.model.spec().tied_embeddings || job.model.spec().mtp_layers > 0;
    if (has_copy && !job.lora() && costs.chunks.back().stage != 0) {
      costs.tied_embedding = {layers::Peers::Ends, Op::AllReduce,
                              Bytes(sizes->vocab_parameters * job.sent_gradient_bytes())};
    }
  }
  return costs;
}

}  // namespace weft::step
