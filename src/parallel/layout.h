#pragma once

#include <cstdint>
#include <optional>

#include "core/enum_names.h"
#include "layers/dispatchers/dispatcher.h"
#include "layers/recompute.h"
#include "parallel/schedules/list.h"

namespace weft::parallel {

enum class Recompute { None, Selective, Full };
inline constexpr EnumNames<Recompute, 3> kRecomputeNames{"recomputation", {"none", "selective", "full"}};

/// `Partial` captures each layer but for its routed experts, and `Full` all of a step's passes.
enum class CudaGraphs : std::uint8_t { None, Partial, Full };
inline constexpr EnumNames<CudaGraphs, 3> kCudaGraphNames{"kind of CUDA graph", {"none", "partial", "full"}};

/// The dimensions as they are laid on the GPUs, the fastest-varying first. Expert groups are cut from a stage's ranks.
enum class RankOrder { TpCpDpPp, TpCpPpDp, TpDpCpPp, TpDpPpCp, TpPpCpDp, TpPpDpCp };
inline constexpr EnumNames<RankOrder, 6> kRankOrderNames{
    "rank order", {"tp-cp-dp-pp", "tp-cp-pp-dp", "tp-dp-cp-pp", "tp-dp-pp-cp", "tp-pp-cp-dp", "tp-pp-dp-cp"}};

/// All that decides which GPUs are in which process group, and where those are.
struct RankGrid {
  int dp = 1, tp = 1, pp = 1, cp = 1, ep = 1, expert_tp = 1;
  RankOrder order = RankOrder::TpCpDpPp;
  std::optional<int> gpus_per_domain;
  int shards = 1, expert_shards = 1;

  auto operator<=>(const RankGrid&) const = default;
  [[nodiscard]] int replicas() const { return dp * cp; }
  [[nodiscard]] int expert_replicas() const { return dp * cp * tp / (ep * expert_tp); }
};

/// How a job is spread over its GPUs. Each member has a row in `layout_fields()`.
struct Layout {
  int dp = 1, tp = 1, pp = 1, cp = 1;  ///< Their product is the number of GPUs.
  int vpp = 1;                         ///< Model chunks per pipeline rank.
  int ep = 1;                          ///< Adds no GPUs.
  std::optional<int> expert_tp;        ///< Ranks that one expert is split over; empty for `tp`.
  bool sp = false;
  int micro_batch = 1;
  int zero = 0;
  Recompute recompute = Recompute::None;
  Schedule schedule = Schedule::OneForwardOneBackward;
  RankOrder rank_order = RankOrder::TpCpDpPp;
  /// Layers on the first and the last pipeline rank, over all of its chunks. Both empty: the framework's own split.
  std::optional<int> first_stage_layers, last_stage_layers;
  std::optional<int> shard_size;  ///< Ranks that ZeRO shards over; empty for all dp x cp of them.
  bool overlap = true;            ///< Whether the framework's optional overlap of communication is switched on.
  /// The GPUs that the job takes in each NVLink domain; empty if it fills the cluster's nodes in order.
  std::optional<int> gpus_per_domain;

  // These tune how the layers run, and move none of them.
  layers::DispatcherKind dispatcher = layers::DispatcherKind::AllToAll;
  bool ep_overlap = false;  ///< One micro-batch's exchange runs under another's compute.
  bool fused_experts = false;
  CudaGraphs cuda_graphs = CudaGraphs::None;
  layers::Modules recompute_modules;  ///< If there are any, they replace what `Recompute::Selective` would repeat.
  int offload_layers = 0;             ///< Layers whose activations wait in the host's memory.
  bool module_offload = false;        ///< In every layer, the inputs of attention's core and of the experts do.
  bool optimizer_offload = false;     ///< The host keeps the optimizer's state, and updates it.

  auto operator<=>(const Layout&) const = default;
  [[nodiscard]] int gpus() const { return dp * tp * pp * cp; }
  [[nodiscard]] int chunks() const { return pp * vpp; }
  [[nodiscard]] int expert_tensor_ranks() const { return expert_tp.value_or(tp); }
  /// Ranks that hold the same weights, and those that hold the same experts.
  [[nodiscard]] int replicas() const { return dp * cp; }
  [[nodiscard]] int expert_replicas() const { return dp * cp * tp / (ep * expert_tensor_ranks()); }
  /// Of those, the ranks that share one copy of the sharded state.
  [[nodiscard]] int shards() const { return zero == 0 ? 1 : shard_size.value_or(replicas()); }
  [[nodiscard]] int expert_shards() const { return zero == 0 ? 1 : expert_replicas() / (replicas() / shards()); }

  [[nodiscard]] layers::LayerSplit layer_split() const { return {tp, cp, ep, expert_tensor_ranks(), sp}; }
  /// Without the sharding of the training state, which the collectives inside a layer do not depend on.
  [[nodiscard]] RankGrid unsharded_grid() const {
    return {dp, tp, pp, cp, ep, expert_tensor_ranks(), rank_order, gpus_per_domain};
  }
  [[nodiscard]] RankGrid grid() const {
    return {dp, tp, pp, cp, ep, expert_tensor_ranks(), rank_order, gpus_per_domain, shards(), expert_shards()};
  }
};

}  // namespace weft::parallel
