#pragma once

#include <vector>

#include "parallel/job.h"
#include "parallel/layout.h"

namespace weft::parallel {

/// The values that a user allows for each part of a layout. An empty list leaves that part free.
struct LayoutChoices {
  std::vector<int> dp, tp, pp, cp, vpp, ep, expert_tp, micro_batch, zero;
  std::vector<int> first_stage_layers, last_stage_layers, shard_size;
  std::vector<bool> sp, overlap;
  std::vector<Recompute> recompute;
  std::vector<Schedule> schedule;
  std::vector<RankOrder> rank_order;
  std::vector<int> gpus_per_domain, offload_layers;
  std::vector<layers::DispatcherKind> dispatcher;
  std::vector<bool> ep_overlap, fused_experts, module_offload, optimizer_offload;
  std::vector<CudaGraphs> cuda_graphs;
  std::vector<layers::Modules> recompute_modules;
};

/// With the pp and vpp that the job's pipeline layout string implies, where they are free.
LayoutChoices with_listed_stages(const Job& job, const LayoutChoices& choices);

/// The first value of each list, and the framework's usual value for each that is empty. It may be illegal.
Layout complete_layout(const FrameworkAbilities& runs, int gpus, const LayoutChoices& choices);
/// The same, with the block of each NVLink domain that a scheduler would be asked for.
Layout complete_layout(const Job& job, const LayoutChoices& choices);

}  // namespace weft::parallel
