#include "step/graph/step_graph.h"

#include <algorithm>
#include <deque>
#include <map>
#include <tuple>
#include <utility>

#include "step/graph/contention.h"
#include "step/graph/lanes.h"
#include "step/graph/pass_steps.h"
#include "step/walk.h"

namespace weft::step {
namespace {

using namespace parallel;
using Traffic = Lanes::Traffic;

/// A pass over some blocks, ready to be written many times.
struct PassTemplate {
  PassSteps pass;
  std::vector<const Traffic*> traffic;  ///< By step; null where it has none.
  int runs = 0;
};

struct BucketTemplates {
  ByPass<PassTemplate*> passes{};
  std::vector<const Traffic*> gathers, reduces;
  Seconds gather_time, reduce_time;
};

struct ChunkTemplates {
  ByPass<PassTemplate*> whole{};
  std::vector<BucketTemplates> buckets;
  Traffic send_forward, send_backward;
};

class GraphWriter {
 public:
  GraphWriter(const CostModel& model, const StepCosts& costs, bool fold, GraphDetail detail, StepGraph& out)
      : model_(model),
        costs_(costs),
        layout_(costs.layout),
        work_(*costs.placed->work),
        detail_(detail),
        out_(out),
        lanes_(model, costs, fold, out),
        width_(static_cast<std::size_t>(lanes_.per_stage())),
        marks_(width_) {
    labels_ = {lanes_.label("forward", StepPart::Compute), lanes_.label("backward", StepPart::Compute),
               lanes_.label("weight gradient", StepPart::Compute)};
    if (layout_.pp > 1) sent_ = received_ = std::vector<sim::TaskId>(message_count(costs) * width_, sim::kNoTask);
    out.stage_parts.resize(costs.stages.size());
    if (detail == GraphDetail::Contended) contended_ = contended_collectives(model, costs);
  }

  void write(const std::map<int, double>& stragglers) {
    for (const auto& [node, speed] : stragglers) lanes_.slow_down(node, speed);
    std::vector<std::vector<const Traffic*>> late_gathers(costs_.stages.size());
    for (stage_ = 0; stage_ < layout_.pp; ++stage_) write_stage(late_gathers[static_cast<std::size_t>(stage_)]);
    for (std::size_t i = 0; i < sent_.size(); ++i) {
      if (received_[i] != sim::kNoTask) out_.graph.order(sent_[i], received_[i]);
    }
    for (const std::optional<layers::Collective>& collective : {costs_.tied_embedding, costs_.gradient_norm}) {
      if (collective) lanes_.run(lanes_.collective(*collective, 0), StreamRole::Compute);
    }
    const sim::LabelId label = lanes_.label("optimizer", StepPart::Optimizer);
    for (stage_ = 0; stage_ < layout_.pp; ++stage_) {
      const auto index = static_cast<std::size_t>(stage_);
      lanes_.compute(stage_, label, costs_.stages[index].update);
      const Seconds delays = stage_ == 0 ? costs_.delays.total() : Seconds();
      parts()[StepPart::Optimizer] += costs_.stages[index].update - delays;
      run_all(late_gathers[index], StreamRole::Compute);
      for (const StepPart part : {StepPart::Compute, StepPart::Recompute, StepPart::Host, StepPart::Optimizer}) {
        parts()[part] *= lanes_.slowness(stage_);
      }
    }
  }

  // The walk calls these for the stage that is being written.
  [[nodiscard]] std::size_t buckets(const PipelineWork& work) const { return chunk_of(work).buckets.size(); }

  bool receive(std::size_t message) {
    first_tasks_ = &received_[message * width_];
    return true;
  }

  void run_whole(const PipelineWork& work) { write_pass(*chunk_of(work).whole[slot(work.pass)], work.pass, Seconds()); }

  void prefetch(const PipelineWork& work, std::size_t bucket, bool after_kernels) {
    if (after_kernels) lanes_.follow(stage_, StreamRole::Data, StreamRole::Compute);
    run_all(chunk_of(work).buckets[bucket].gathers, StreamRole::Data);
    lanes_.mark(stage_, StreamRole::Data, marks_.data());
  }

  void await_prefetch() { lanes_.follow(stage_, StreamRole::Compute, marks_.data()); }

  void gather(const PipelineWork& work, std::size_t bucket) {
    run_all(chunk_of(work).buckets[bucket].gathers, StreamRole::Compute);
  }

  void run_bucket(const PipelineWork& work, std::size_t index, bool beside_gather, bool beside_reduce) {
    const BucketTemplates& bucket = chunk_of(work).buckets[index];
    PassTemplate& pass = *bucket.passes[slot(work.pass)];
    const Seconds beside =
        (beside_gather ? bucket.gather_time : Seconds()) + (beside_reduce ? bucket.reduce_time : Seconds());
    const Seconds lost = std::min(beside, pass.pass.parts.total()) * model_.constants()[Constant::BackgroundCost];
    parts()[StepPart::Data] += lost;
    write_pass(pass, work.pass, lost);
  }

  void reduce(const PipelineWork& work, std::size_t bucket, bool in_background) {
    if (in_background) lanes_.follow(stage_, StreamRole::Data, StreamRole::Compute);
    run_all(chunk_of(work).buckets[bucket].reduces, in_background ? StreamRole::Data : StreamRole::Compute);
  }

  void end_pass(const PipelineWork& /*work*/) const {}

  void send(const PipelineWork& work, std::size_t message) {
    const bool forward = work.pass == Pass::Forward;
    const StreamRole own = forward ? StreamRole::SendForward : StreamRole::SendBackward;
    const StreamRole stream = costs_.sends_block ? StreamRole::Compute : own;
    if (!costs_.sends_block) lanes_.follow(stage_, stream, StreamRole::Compute);
    lanes_.run(forward ? chunk_of(work).send_forward : chunk_of(work).send_backward, stream);
    lanes_.mark(stage_, stream, &sent_[message * width_]);
  }

 private:
  StepBreakdown& parts() { return out_.stage_parts[static_cast<std::size_t>(stage_)]; }

  const Traffic* traffic(const layers::Collective& collective, int repeats) {
    const auto [place, added] =
        traffic_.try_emplace({stage_, collective.group, collective.op, collective.size, repeats});
    if (added) place->second = lanes_.collective(collective, stage_, repeats);
    return &place->second;
  }

  [[nodiscard]] Seconds host_time(const model::BlockCounts& counts, Pass pass) const {
    Seconds host;
    for (std::size_t block = 0; block < model::kBlocks; ++block)
      host += work_.passes[block][slot(pass)].host * counts[block];
    return host;
  }

  ByPass<PassTemplate*> pass_templates(std::span<const model::Block> blocks, const model::BlockCounts& counts,
                                       const ChunkCosts& chunk) {
    const PassDetail detail{detail_ == GraphDetail::EveryTransfer,
                            detail_ == GraphDetail::Contended
                                ? contended_[static_cast<std::size_t>(stage_)]
                                : std::vector<bool>(work_.collectives.size(), detail_ != GraphDetail::Merged)};
    ByPass<PassTemplate*> result{};
    for (const Pass pass : {Pass::Forward, Pass::Backward, Pass::WeightGradient}) {
      if (pass == Pass::WeightGradient && !costs_.schedule().traits.splits_backward) break;
      Seconds stall = chunk.stalls[slot(pass)];
      if (stall > Seconds()) stall *= host_time(counts, pass) / host_time(chunk.contents.blocks, pass);
      PassTemplate& each = pass_templates_.emplace_back();
      each.pass = pass_steps(work_, costs_.placed->times(stage_), blocks, pass, stall, detail);
      for (const PassStep& step : each.pass.steps) {
        const bool sends = step.collective != kNoCollective;
        each.traffic.push_back(
            sends ? traffic(work_.collectives[static_cast<std::size_t>(step.collective)], step.repeats) : nullptr);
      }
      result[slot(pass)] = &each;
    }
    return result;
  }

  ChunkTemplates prepare(int index) {
    const ChunkCosts& chunk = costs_.chunks[static_cast<std::size_t>(index)];
    const auto buckets = model_.buckets(costs_, index);
    ChunkTemplates result;
    std::vector<model::Block> all;
    for (const Bucket& bucket : *buckets) {
      all.insert(all.end(), bucket.blocks.begin(), bucket.blocks.end());
      if (!result.buckets.empty() && (&bucket - 1)->blocks == bucket.blocks) {
        result.buckets.push_back(result.buckets.back());
        continue;
      }
      BucketTemplates each{pass_templates(bucket.blocks, bucket.counts, chunk),
                           {},
                           {},
                           uncontended_time(bucket.gathers),
                           uncontended_time(bucket.reduces)};
      for (const DataTransfer& transfer : bucket.gathers) each.gathers.push_back(traffic(transfer.collective, 1));
      for (const DataTransfer& transfer : bucket.reduces) each.reduces.push_back(traffic(transfer.collective, 1));
      result.buckets.push_back(std::move(each));
    }
    result.whole = buckets->size() == 1 ? result.buckets[0].passes : pass_templates(all, chunk.contents.blocks, chunk);
    if (const auto peer = costs_.peer_stage(index, 1)) {
      result.send_forward = lanes_.send(stage_, *peer, work_.boundary, true);
    }
    if (const auto peer = costs_.peer_stage(index, -1)) {
      result.send_backward = lanes_.send(stage_, *peer, work_.boundary, false);
    }
    return result;
  }

  void write_stage(std::vector<const Traffic*>& late_gathers) {
    chunks_.clear();
    for (int nth = 0; nth < layout_.vpp; ++nth) chunks_.push_back(prepare(costs_.chunk_at(stage_, nth)));
    StageWalk(costs_, stage_).advance(*this);
    lanes_.follow(stage_, StreamRole::Compute, StreamRole::Data);
    for (const ChunkTemplates& chunk : chunks_) {
      for (const BucketTemplates& bucket : chunk.buckets) {
        if (costs_.data.reducing == ReduceTime::AfterPasses) run_all(bucket.reduces, StreamRole::Compute);
        if (costs_.data.gathering != GatherTime::AfterUpdate) continue;
        late_gathers.insert(late_gathers.end(), bucket.gathers.begin(), bucket.gathers.end());
      }
    }
    for (const PassTemplate& each : pass_templates_) {
      for (std::size_t part = 0; part < kStepParts; ++part) {
        parts().parts[part] += each.pass.parts.parts[part] * each.runs;
      }
    }
    pass_templates_.clear();
  }

  [[nodiscard]] const ChunkTemplates& chunk_of(const PipelineWork& work) const {
    return chunks_[static_cast<std::size_t>(work.chunk)];
  }

  void run_all(const std::vector<const Traffic*>& all, StreamRole stream) {
    for (const Traffic* each : all) lanes_.run(*each, stream);
  }

  void write_pass(PassTemplate& each, Pass pass, Seconds extra) {
    ++each.runs;
    const std::vector<PassStep>& steps = each.pass.steps;
    lanes_.compute(stage_, labels_[slot(pass)], steps[0].compute + extra);
    if (first_tasks_ != nullptr) lanes_.mark(stage_, StreamRole::Compute, std::exchange(first_tasks_, nullptr));
    for (std::size_t i = 1; i < steps.size(); ++i) {
      const Traffic* const traffic = each.traffic[i];
      if (traffic != nullptr && steps[i].compute <= Seconds()) {
        lanes_.run(*traffic, StreamRole::Compute);
        continue;
      }
      if (traffic != nullptr) {
        lanes_.follow(stage_, StreamRole::Overlap, StreamRole::Compute);
        lanes_.run(*traffic, StreamRole::Overlap);
      }
      lanes_.compute(stage_, labels_[slot(pass)], steps[i].compute);
      if (traffic != nullptr) lanes_.follow(stage_, StreamRole::Compute, StreamRole::Overlap);
    }
  }

  const CostModel& model_;
  const StepCosts& costs_;
  const Layout& layout_;
  const BlockWork& work_;
  GraphDetail detail_;
  StepGraph& out_;
  Lanes lanes_;
  std::size_t width_;
  std::vector<sim::TaskId> marks_;
  ByPass<sim::LabelId> labels_{};
  std::vector<std::vector<bool>> contended_;
  std::map<std::tuple<int, layers::Peers, Op, Bytes, int>, Traffic> traffic_;
  // Of the stage that is being written.
  std::deque<PassTemplate> pass_templates_;
  std::vector<ChunkTemplates> chunks_;
  std::vector<sim::TaskId> sent_, received_;
  sim::TaskId* first_tasks_ = nullptr;  ///< Where to note the first tasks of the pass being written, if it receives.
  int stage_ = 0;
};

}  // namespace

StepGraph step_graph(const CostModel& model, const StepCosts& costs, bool fold, GraphDetail detail,
                     const std::map<int, double>& stragglers) {
  StepGraph result;
  result.graph.reserve(static_cast<std::size_t>(estimate_tasks(model.job(), costs, fold, GraphDetail::Merged)));
  GraphWriter(model, costs, fold, detail, result).write(stragglers);
  return result;
}

double estimate_tasks(const Job& job, const StepCosts& costs, bool fold, GraphDetail detail) {
  const Layout& layout = costs.layout;
  const BlockWork& work = *costs.placed->work;
  const double layers = job.model.layers();
  const double passes = costs.data.gathering >= GatherTime::EachForward ? layers + layout.chunks() : layout.chunks();
  double tasks = 4 * passes;
  if (detail == GraphDetail::EveryTransfer) {
    std::size_t segments = 0;
    for (const model::Block block : job.model.layer_blocks()) {
      segments = std::max(segments, work.passes[slot(block)][slot(Pass::Backward)].segments.size());
    }
    tasks += 2 * layers * static_cast<double>(segments);
  } else if (detail != GraphDetail::Merged) {
    tasks += 2 * passes * static_cast<double>(work.collectives.size());
  }
  return tasks * costs.micro_batches * (fold ? 1 : layout.gpus() / layout.pp);
}

}  // namespace weft::step
