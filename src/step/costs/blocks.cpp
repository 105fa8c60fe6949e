#include "step/costs/blocks.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "parallel/domains.h"
#include "step/costs/kernels.h"

namespace weft::step {
namespace {
using namespace layers;
using namespace parallel;

/// Launching a graph takes the host about this share of the time that launching its kernels would.
constexpr double kGraphReplayShare = 0.03;

bool is_exchange(const Piece& piece) { return piece.collective && piece.collective->group == Peers::Expert; }

/// One micro-batch's forward pass runs beside another's backward pass, so all of a layer's exchanges share all the
/// kernels that have no traffic of their own.
void cover_exchanges(std::vector<Piece>& forward, std::vector<Piece>& backward) {
  const auto exchanges = std::ranges::count_if(forward, is_exchange) + std::ranges::count_if(backward, is_exchange);
  if (exchanges == 0) return;
  KernelCost free;
  for (std::vector<Piece>* pass : {&forward, &backward}) {
    for (Piece& piece : *pass) {
      if (!piece.collective) free += std::exchange(piece.kernels, {});
    }
  }
  for (std::vector<Piece>* pass : {&forward, &backward}) {
    for (Piece& piece : *pass) {
      if (is_exchange(piece)) piece.kernels = free * (1.0 / static_cast<double>(exchanges));
    }
  }
}

KernelCost sum_kernels(const std::vector<Piece>& pieces) {
  KernelCost sum;
  for (const Piece& piece : pieces) sum += piece.kernels;
  return sum;
}

class BlockCompiler {
 public:
  BlockCompiler(const Job& job, const BlockKey& key, const StepConstants& constants, const KernelModel& kernels)
      : job_(job),
        key_(key),
        constants_(constants),
        kernels_(kernels),
        residue_(graph_residue(constants, key.cuda_graphs)) {
    constexpr std::size_t kPiecesOfALayer = 96;
    for (std::vector<Piece>& pass : pieces_) pass.reserve(kPiecesOfALayer);
  }

  BlockWork compile() && {
    LayerContext context = job_.layer_context(key_.split, key_.micro_batch);
    context.overlaps_gather = job_.framework.overlaps(Overlap::TensorForwardGather, key_.overlap);
    context.overlaps_scatter = job_.framework.overlaps(Overlap::TensorForwardScatter, key_.overlap);
    context.overlaps_backward = job_.framework.overlaps(Overlap::TensorBackward, key_.overlap);
    context.splits_backward = key_.splits_backward;
    context.dispatcher = &dispatcher_of(key_.dispatcher);
    context.expert_domains = key_.expert_domains;
    context.fused_experts = key_.fused_experts;
    OperatorList ops(job_.model.spec(), context, kernels_);
    add(model::Block::Embedding, ops, false);
    work_.passes[slot(model::Block::Embedding)][slot(Pass::Forward)].host +=
        host_time(Constant::HostMicroBatch) * (key_.cuda_graphs == CudaGraphs::Full ? kGraphReplayShare : 1);
    for (const model::Block block : job_.model.layer_blocks()) add(block, ops, true);
    add(model::Block::Head, ops, false);
    add(model::Block::Loss, ops, false);
    add_boundaries(Bytes(2 * ops.tokens * ops.model.residual_width()));
    return std::move(work_);
  }

 private:
  [[nodiscard]] Seconds host_time(Constant id) const { return constants_.time(id) * constants_[Constant::HostTime]; }

  [[nodiscard]] Seconds launch_time(const Piece& piece) const {
    Seconds time = host_time(Constant::HostOperator) * piece.kernels.launches;
    if (!piece.collective) return time;
    if (key_.pipelined && job_.gpus > job_.cluster.gpus_per_node)
      time += host_time(Constant::HostPipeline) * key_.split.tp;
    return time + host_time(Constant::HostCollective);
  }

  void add(model::Block block, OperatorList& ops, bool is_layer) {
    job_.model.describe(ops, block);
    auto& [forward, backward, weights] = pieces_;
    for (std::vector<Piece>& pass : pieces_) pass.clear();
    ByPass<PassWork>& work = work_.passes[slot(block)];
    const auto append = [&](Pass pass, const Operator& op, std::span<const Piece> more, const Replay& share) {
      const bool is_captured = key_.cuda_graphs == CudaGraphs::Full ||
                               (key_.cuda_graphs == CudaGraphs::Partial && is_layer && !op.is_routed);
      for (Piece piece : more) {
        if (share.collectives == 0) piece.collective.reset();
        if (piece.collective) piece.collective->size *= share.collectives;
        piece.kernels = piece.kernels * share.kernels;
        work[slot(pass)].host += launch_time(piece) * (is_captured ? kGraphReplayShare : 1);
        pieces_[slot(pass)].push_back(piece);
      }
    };
    constexpr Replay kWhole{1, 1};
    const Operator* last_gemm = ops.last_gemm();
    for (const Operator& op : ops.operators()) {
      const Replay replay = is_layer ? replay_of(op, key_.recomputation, &op == last_gemm) : Replay{};
      append(Pass::Forward, op, ops.forward_of(op), kWhole);
      if (replay.kernels > 0) append(Pass::Backward, op, ops.forward_of(op), replay);
      if (!op.awaits_counts) continue;
      work[slot(Pass::Forward)].sync += host_time(Constant::HostSync);
      if (replay.collectives > 0) work[slot(Pass::Backward)].sync += host_time(Constant::HostSync) * replay.kernels;
    }
    const bool recomputes = !backward.empty();
    const KernelCost repeated = sum_kernels(backward);
    for (const Operator& op : ops.operators() | std::views::reverse) {
      append(Pass::Backward, op, ops.backward_of(op), kWhole);
      const Piece weight_gradient{op.weight_gradient, std::nullopt};
      if (key_.splits_backward) append(Pass::WeightGradient, op, {&weight_gradient, 1}, kWhole);
    }
    if (key_.hides_exchange) {
      cover_exchanges(forward, backward);
      for (PassWork& pass : work) pass.host *= constants_[Constant::HostOverlap];
    }
    const KernelCost all = sum_kernels(forward) + sum_kernels(backward) + sum_kernels(weights);
    const Throttle throttle = kernels_.throttle(all);
    work_.energy[slot(block)] = all.energy * throttle.energy;
    for (std::size_t pass = 0; pass < kPasses; ++pass) work[pass].segments = timed(pieces_[pass], throttle);
    PassWork& back = work[slot(Pass::Backward)];
    back.recompute = throttle.time(repeated);
    if (recomputes && key_.cuda_graphs != CudaGraphs::Full) back.host += host_time(Constant::HostRecompute);
  }

  std::vector<Segment> timed(const std::vector<Piece>& pieces, const Throttle& throttle) {
    std::vector<Segment> segments;
    for (const Piece& piece : pieces) {
      const Seconds compute = throttle.time(piece.kernels);
      if (piece.collective) {
        segments.push_back(with_collective(compute, *piece.collective));
      } else if (!segments.empty() && segments.back().collective == kNoCollective) {
        segments.back().compute += compute;
      } else if (compute > Seconds()) {
        segments.push_back({compute});
      }
    }
    return segments;
  }

  Segment with_collective(Seconds compute, const Collective& collective) {
    Segment segment{compute, number(collective), 1, constants_[Constant::OverlapCost]};
    if (compute <= Seconds()) segment.wait = constants_.time(Constant::CollectiveWait) * residue_;
    if (collective.group == Peers::Tensor || collective.group == Peers::ExpertTensor) {
      const int ranks = collective.group == Peers::Tensor ? key_.split.tp : key_.split.expert_tp;
      segment.stretch +=
          constants_[ranks > job_.cluster.domain_size() ? Constant::TensorNetworkSlack : Constant::TensorSlack];
    }
    if (collective.group != Peers::Expert) return segment;
    const Dispatcher::Traits& traits = dispatcher_of(key_.dispatcher).traits;
    const Constant slack =
        key_.dispatcher == DispatcherKind::AllToAll ? Constant::AllToAllSlack : Constant::TwoLevelSlack;
    segment.stretch =
        (1 + constants_[slack]) * (key_.expert_domains > 1 ? traits.time_across_domains : traits.time_in_domain);
    const double taken = static_cast<double>(traits.multiprocessors) / job_.gpu().multiprocessors;
    segment.overlap_cost = std::min(1.0, taken + constants_[Constant::ExchangeOverlapCost]);
    return segment;
  }

  int number(const Collective& collective) {
    std::vector<Collective>& all = work_.collectives;
    const auto place = std::ranges::find(all, collective) - all.begin();
    if (place == std::ssize(all)) all.push_back(collective);
    return static_cast<int>(place);
  }

  void add_boundaries(Bytes activation) {
    const bool scattered = !key_.split.sp && key_.split.tp > 1 && job_.framework.sends.scatters_pipeline_sends;
    work_.boundary = key_.split.sp || scattered ? activation / key_.split.tp : activation;
    PassWork receive{.handoff = constants_.time(Constant::PipelineHandoff) * residue_};
    if (scattered) receive.segments.push_back(with_collective(Seconds(), {Peers::Tensor, Op::AllGather, activation}));
    work_.passes[slot(model::Block::Input)][slot(Pass::Forward)] = receive;
    work_.passes[slot(model::Block::Output)][slot(Pass::Backward)] = receive;
  }

  const Job& job_;
  const BlockKey& key_;
  const StepConstants& constants_;
  const KernelModel& kernels_;
  double residue_;
  BlockWork work_;
  ByPass<std::vector<Piece>> pieces_;  ///< Of the block at hand.
};

}  // namespace

BlockKey BlockKey::of(const Job& job, const Layout& layout) {
  return {.split = layout.layer_split(),
          .micro_batch = layout.micro_batch,
          .recomputation = job.framework.recomputation(layout),
          .overlap = layout.tp > 1 && overlaps_tensor_traffic(job, layout),
          .splits_backward = schedule_of(layout.schedule).traits.splits_backward,
          .pipelined = layout.pp > 1,
          .dispatcher = layout.dispatcher,
          .expert_domains = layout.dispatcher == DispatcherKind::AllToAll ? 1 : parallel::expert_domains(job, layout),
          .hides_exchange = layout.ep_overlap || job.framework.overlaps(Overlap::Experts, layout.overlap),
          .fused_experts = layout.fused_experts,
          .cuda_graphs = layout.cuda_graphs};
}

BlockWork block_work(const Job& job, const BlockKey& key, const StepConstants& constants, const KernelModel& kernels) {
  return BlockCompiler(job, key, constants, kernels).compile();
}

}  // namespace weft::step
