#include "parallel/job_text.h"

#include <fmt/core.h>

#include "core/text.h"
#include "core/unit_text.h"
#include "model/totals.h"
#include "parallel/recipe_fields.h"

namespace weft::parallel {
namespace {

void add_tuning_words(const Layout& layout, std::vector<std::string>& words) {
  if (!layout.recompute_modules.empty()) words.push_back("recompute " + modules_text(layout.recompute_modules));
  if (layout.dispatcher != Layout{}.dispatcher) words.emplace_back(layers::kDispatcherNames.name(layout.dispatcher));
  if (layout.ep_overlap) words.emplace_back("ep overlap");
  if (layout.fused_experts) words.emplace_back("fused experts");
  if (layout.cuda_graphs != CudaGraphs::None)
    words.push_back(fmt::format("{} graphs", kCudaGraphNames.name(layout.cuda_graphs)));
  if (layout.offload_layers > 0) words.push_back(counted(layout.offload_layers, "layer") + " offloaded");
  if (layout.module_offload) words.emplace_back("module offload");
  if (layout.optimizer_offload) words.emplace_back("optimizer offload");
}

}  // namespace

std::string job_summary(const Job& job) {
  const std::vector<std::string> recipe = recipe_as_flags(job.recipe);
  return printable(fmt::format("{} ({} parameters) on {} x {} ({}), {} of {} tokens, {}, {}{}", job.model.name(),
                               format_count(count_parameters(job.model).total), format_integer(job.gpus),
                               job.gpu().name, job.cluster.name, counted(job.global_batch, "sequence"),
                               format_integer(job.seq), kPrecisionNames.name(job.precision), job.framework.name,
                               recipe.empty() ? "" : ", with " + join(recipe, " ")));
}

std::string layout_summary(const Layout& layout) {
  std::vector<std::string> parts{fmt::format("dp {}", layout.dp)};
  if (layout.tp > 1) parts.push_back(fmt::format("tp {}{}", layout.tp, layout.sp ? " + sp" : ""));
  if (layout.cp > 1) parts.push_back(fmt::format("cp {}", layout.cp));
  if (layout.pp > 1) parts.push_back(fmt::format("pp {}", layout.pp));
  if (layout.vpp > 1) parts.back() += fmt::format(" x {} chunks", layout.vpp);
  if (layout.schedule != default_schedule(layout.vpp)) parts.emplace_back(kScheduleNames.name(layout.schedule));
  if (layout.first_stage_layers) parts.push_back(counted(*layout.first_stage_layers, "layer") + " first");
  if (layout.last_stage_layers) parts.push_back(counted(*layout.last_stage_layers, "layer") + " last");
  if (layout.ep > 1) parts.push_back(fmt::format("ep {}", layout.ep));
  if (layout.expert_tp) parts.push_back(fmt::format("expert tp {}", *layout.expert_tp));
  parts.push_back(fmt::format("micro-batch {}", layout.micro_batch));
  if (layout.zero > 0) parts.push_back(fmt::format("ZeRO-{}", layout.zero));
  if (layout.shard_size) parts.back() += fmt::format(" over {}", *layout.shard_size);
  if (layout.recompute != Recompute::None && layout.recompute_modules.empty()) {
    parts.push_back(fmt::format("{} recompute", kRecomputeNames.name(layout.recompute)));
  }
  if (layout.rank_order != RankOrder::TpCpDpPp) parts.emplace_back(kRankOrderNames.name(layout.rank_order));
  if (!layout.overlap) parts.emplace_back("no overlap");
  if (layout.gpus_per_domain) parts.push_back(fmt::format("{} GPUs a domain", *layout.gpus_per_domain));
  add_tuning_words(layout, parts);
  return join(parts, ", ");
}

std::string plan_layout_notes(const Layout& layout) {
  const auto end = [](const std::optional<int>& layers) { return layers ? std::to_string(*layers) : "-"; };
  std::vector<std::string> notes;
  if (layout.recompute != Recompute::None && layout.recompute_modules.empty())
    notes.push_back(fmt::format("{} recompute", kRecomputeNames.name(layout.recompute)));
  if (layout.tp > 1 && !layout.sp) notes.emplace_back("no sp");
  if (layout.expert_tp) notes.push_back(fmt::format("expert tp {}", *layout.expert_tp));
  if (layout.schedule != default_schedule(layout.vpp)) notes.emplace_back(kScheduleNames.name(layout.schedule));
  if (layout.first_stage_layers || layout.last_stage_layers) {
    notes.push_back(fmt::format("ends {}/{}", end(layout.first_stage_layers), end(layout.last_stage_layers)));
  }
  if (layout.shard_size) notes.push_back(fmt::format("shard {}", *layout.shard_size));
  if (layout.rank_order != RankOrder::TpCpDpPp) notes.emplace_back(kRankOrderNames.name(layout.rank_order));
  if (!layout.overlap) notes.emplace_back("no overlap");
  if (layout.gpus_per_domain) notes.push_back(fmt::format("{} a domain", *layout.gpus_per_domain));
  add_tuning_words(layout, notes);
  return join(notes, ", ");
}

std::string plan_degrees(const Layout& layout) {
  std::string text = fmt::format("dp {}", layout.dp);
  if (layout.tp > 1) text += fmt::format(", tp {}", layout.tp);
  if (layout.pp > 1) text += fmt::format(", pp {}", layout.pp);
  if (layout.vpp > 1) text += fmt::format(" x {}", layout.vpp);
  if (layout.cp > 1) text += fmt::format(", cp {}", layout.cp);
  if (layout.ep > 1) text += fmt::format(", ep {}", layout.ep);
  if (layout.micro_batch > 1) text += fmt::format(", mb {}", layout.micro_batch);
  if (layout.zero > 1) text += fmt::format(", ZeRO-{}", layout.zero);
  return text;
}

}  // namespace weft::parallel
