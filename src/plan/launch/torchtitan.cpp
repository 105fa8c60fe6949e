#include "plan/launch/torchtitan.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"
#include "parallel/layout_rules.h"

namespace weft::plan {
namespace {
using namespace parallel;

std::vector<std::string> torchtitan_modules(const Chunk& chunk, const std::string& head) {
  std::vector<std::string> modules;
  if (chunk.has(model::Block::Embedding)) modules.emplace_back("tok_embeddings");
  for (int i = 0; i < chunk.layers; ++i) modules.push_back(fmt::format("layers.{}", chunk.first_layer + i));
  if (chunk.has(model::Block::Head)) modules.insert(modules.end(), {"norm", head});
  return modules;
}

}  // namespace

void require_torchtitan_settings(const LaunchWriter& writer, const Job& job) {
  const Recipe& recipe = job.recipe;
  refuse_setting(job.precision == Precision::Fp16, writer, "FP16", "use --precision bf16");
  refuse_setting(recipe.grad_dtype == GradientType::Bf16, writer, "--grad-dtype bf16", "it reduces in FP32");
  refuse_setting(recipe.fp8_attention == true, writer, "--fp8-attention", "leave it out");
  refuse_setting(recipe.capacity_factor.has_value(), writer, "--capacity-factor", "its experts drop no tokens");
}

TorchtitanPlan torchtitan_plan(const LaunchWriter& writer, const Job& job, const Layout& layout,
                               const std::string& head, Remarks& remarks) {
  TorchtitanPlan plan;
  plan.shard_degree = std::max(1, layout.shards() / layout.cp);
  plan.replicate_degree = layout.dp / plan.shard_degree;
  plan.reshard_policy = layout.zero == 2 ? "never" : "default";
  if (layout.pp > 1) {
    const int all = job.micro_batches(layout);
    plan.pipelined_micro_batches = pipeline_between_drains(job, layout).micro_batches;
    refuse_setting(all % plan.pipelined_micro_batches != 0 || plan.pipelined_micro_batches < layout.pp, writer,
                   "this --drain-every",
                   fmt::format("give a divisor of the {} micro-batches that is at least pp", all));
    for (const Chunk& chunk : all_chunks(job, layout))
      plan.stages.push_back(quoted_list(torchtitan_modules(chunk, head)) + ",");
  }

  const bool must_run_eagerly = job.framework.must_run_eagerly(layout.schedule);
  if (must_run_eagerly) {
    remarks.emplace_back(
        "PyTorch refuses this schedule on compiled blocks. Without them a step is slower than weft predicts.");
  }
  plan.compiles = job.framework.kernels.compiled && !must_run_eagerly;
  plan.async_tp = plan.compiles && splits_tensor_collectives(job, layout);

  plan.quantizes_linears = job.scaling() && job.recipe.fp8_experts_only != true;
  plan.quantizes_experts = job.scaling() && job.model.has_experts();
  if (job.recipe.fp8_output_layer != true) plan.unquantized.push_back(head);
  if (job.model.has_experts()) plan.unquantized.emplace_back("router.gate");
  if (plan.quantizes_experts && job.scaling() == layers::Scaling::Tensorwise) {
    remarks.emplace_back("The experts get a scale for each row, where the prediction has one for each tensor.");
  }
  remark_on_routing(job, "debug.moe_force_load_balance", remarks);
  return plan;
}

std::string quoted_list(const std::vector<std::string>& words) {
  return words.empty() ? "[]" : "[\"" + join(words, "\", \"") + "\"]";
}

std::vector<std::string_view> torchtitan_known_settings() {
  return {"fp8_recipe",       "fp8_param_gather", "fp8_attention",     "fp8_output_layer",
          "fp8_experts_only", "grad_dtype",       "bf16_adam_moments", "routing",
          "imbalance",        "capacity_factor",  "pipeline_layout",   "drain_every",
          "compile",          "tp_overlap",       "dispatcher",        "recompute_modules"};
}

}  // namespace weft::plan
