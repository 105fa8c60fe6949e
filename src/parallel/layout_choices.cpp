#include "parallel/layout_choices.h"

#include <algorithm>
#include <cstdint>

#include "parallel/domains.h"
#include "parallel/layout_rules.h"

namespace weft::parallel {
namespace {

template <typename Value>
std::optional<Value> first_choice(const std::vector<Value>& values) {
  if (values.empty()) return std::nullopt;
  return values.front();
}

/// ZeRO-1 where the framework has it, since it sends no more than plain data parallelism does.
int usual_zero_stage(const FrameworkAbilities& runs, const Layout& layout) {
  const SmallSet<int> stages = layout.pp > 1 ? runs.zero_with_pipeline : runs.zero;
  for (const int stage : {1, 3, 2}) {
    if (stages.contains(stage)) return stage;
  }
  return 0;
}

}  // namespace

Layout complete_layout(const FrameworkAbilities& runs, int gpus, const LayoutChoices& choices) {
  Layout layout;
  layout.tp = first_choice(choices.tp).value_or(1);
  layout.pp = first_choice(choices.pp).value_or(1);
  layout.cp = first_choice(choices.cp).value_or(1);
  layout.dp = first_choice(choices.dp).value_or(std::max(1, gpus / layout.tp / layout.pp / layout.cp));
  layout.schedule = first_choice(choices.schedule).value_or(default_schedule(1));
  layout.vpp = first_choice(choices.vpp).value_or(schedule_of(layout.schedule).traits.vpp.value_or(2));
  if (layout.schedule == default_schedule(1) || layout.chunks() == 1) layout.schedule = default_schedule(layout.vpp);
  layout.ep = first_choice(choices.ep).value_or(1);
  layout.expert_tp = first_choice(choices.expert_tp);
  if (layout.expert_tp == layout.tp) layout.expert_tp.reset();
  // With one TP rank there is nothing to split, and frameworks ignore the switch.
  layout.sp = layout.tp > 1 && first_choice(choices.sp).value_or(runs.sequence_parallel != SequenceParallelism::Never);
  layout.micro_batch = first_choice(choices.micro_batch).value_or(1);
  layout.zero = first_choice(choices.zero).value_or(usual_zero_stage(runs, layout));
  layout.recompute = first_choice(choices.recompute).value_or(Recompute::None);
  layout.rank_order = first_choice(choices.rank_order).value_or(RankOrder::TpCpDpPp);
  layout.first_stage_layers = first_choice(choices.first_stage_layers);
  layout.last_stage_layers = first_choice(choices.last_stage_layers);
  layout.shard_size = first_choice(choices.shard_size);
  if (layout.shard_size == std::int64_t{layout.dp} * layout.cp && layout.zero > 0) layout.shard_size.reset();
  layout.overlap = first_choice(choices.overlap).value_or(true);
  layout.gpus_per_domain = first_choice(choices.gpus_per_domain);
  layout.dispatcher = first_choice(choices.dispatcher).value_or(layers::DispatcherKind::AllToAll);
  layout.ep_overlap = first_choice(choices.ep_overlap).value_or(false);
  layout.fused_experts = first_choice(choices.fused_experts).value_or(false);
  layout.cuda_graphs = first_choice(choices.cuda_graphs).value_or(CudaGraphs::None);
  layout.recompute_modules = first_choice(choices.recompute_modules).value_or(layers::Modules{});
  layout.offload_layers = first_choice(choices.offload_layers).value_or(0);
  layout.module_offload = first_choice(choices.module_offload).value_or(false);
  layout.optimizer_offload = first_choice(choices.optimizer_offload).value_or(false);
  return layout;
}

LayoutChoices with_listed_stages(const Job& job, const LayoutChoices& choices) {
  LayoutChoices given = choices;
  if (const std::optional<StageString>& stages = job.recipe.pipeline_layout) {
    // The string's chunks are pp x vpp, so either gives the other.
    if (given.pp.empty()) given.pp = {std::max(1, stages->chunks() / first_choice(given.vpp).value_or(1))};
    if (given.vpp.empty()) given.vpp = {std::max(1, stages->chunks() / given.pp.front())};
  }
  return given;
}

Layout complete_layout(const Job& job, const LayoutChoices& choices) {
  Layout layout = complete_layout(job.framework.runs, job.gpus, with_listed_stages(job, choices));
  if (!layout.gpus_per_domain && is_legal(job, layout)) layout.gpus_per_domain = usual_domain_block(job, layout);
  return layout;
}

}  // namespace weft::parallel
