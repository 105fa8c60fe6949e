#include "parallel/job.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/error.h"
#include "core/text.h"
#include "model/totals.h"

namespace weft::parallel {
namespace {
using layers::Scaling;

void require_precision(const Job& job) {
  const cluster::Gpu& gpu = job.gpu();
  const FrameworkAbilities& runs = job.framework.runs;
  const std::string framework = printable(job.framework.name);
  if (job.precision == Precision::Fp16 && !runs.fp16) {
    throw InputError(fmt::format("{} does not train in FP16; use bf16", framework));
  }
  const std::optional<Scaling> scaling = job.scaling();
  if (!scaling) return;
  if (!gpu.fp8_rate) throw InputError(fmt::format("{} has no FP8 units; use bf16 or fp16", printable(gpu.name)));
  const std::string_view name = layers::kScalingNames.name(*scaling);
  // Scales for small blocks came to the tensor cores together with FP4.
  if ((scaling == Scaling::Mxfp8 || scaling == Scaling::Nvfp4) && !gpu.fp4_rate) {
    throw InputError(fmt::format("{} has no units for {}; use fp8 or bf16", printable(gpu.name), name));
  }
  if (!runs.fp8) {
    throw InputError(
        fmt::format("{} does not train in FP8; use bf16, or a framework such as {}", framework, kDefaultFramework));
  }
  if (scaling != runs.fp8_recipe && !runs.fp8_recipes.contains(*scaling)) {
    throw InputError(fmt::format("{} has no {} recipe; use plain fp8, or another --framework", framework, name));
  }
}

}  // namespace

std::optional<Scaling> Job::scaling() const {
  if (precision == Precision::Fp8) return recipe.fp8_recipe.value_or(framework.runs.fp8_recipe);
  if (precision == Precision::Mxfp8) return Scaling::Mxfp8;
  return precision == Precision::Nvfp4 ? std::optional(Scaling::Nvfp4) : std::nullopt;
}

std::optional<layers::Lora> Job::lora() const {
  if (recipe.lora_rank.value_or(0) == 0) return std::nullopt;
  return layers::Lora{recipe.lora_rank.value_or(0), recipe.lora_targets.value_or(layers::LoraTargets::All),
                      recipe.qlora == true};
}

layers::ExpertLoad Job::expert_load() const {
  return {recipe.imbalance.value_or(recipe.routing == ExpertRouting::Learned ? kLearnedImbalance : 1),
          recipe.capacity_factor};
}

bool Job::gathers_fp8(const Layout& layout) const {
  return layout.zero > 0 && scaling() && precision != Precision::Nvfp4 &&
         recipe.fp8_param_gather.value_or(!framework.stores.gathers_from_master && !lora());
}

Flops Job::flops_per_token() const {
  return model::flops_per_token(model, std::min(seq, recipe.document_length.value_or(seq)), lora().has_value());
}

const cluster::Gpu& Job::gpu() const {
  if (cluster.gpu) return *cluster.gpu;
  throw InputError(
      fmt::format("{} has no GPUs to train on; add 'gpu: h100-sxm' or the like to it", printable(cluster.name)));
}

layers::LayerContext Job::layer_context(const layers::LayerSplit& split, int micro_batch) const {
  const int multiple = framework.stores.vocab_multiple * split.tp;
  return {.split = split,
          .micro_batch = micro_batch,
          .seq = seq,
          .vocab = (model.spec().vocab + multiple - 1) / multiple * multiple,
          .kernels = framework.kernels,
          .context_exchange = framework.sends.context_exchange,
          .quantization = {scaling(), recipe.fp8_attention == true, recipe.fp8_output_layer == true,
                           recipe.fp8_experts_only == true},
          .lora = lora(),
          .load = expert_load(),
          .document = recipe.document_length,
          .gradient_bytes = state_bytes().gradients};
}

std::optional<std::string> missing_model_code(const Job& job) {
  const std::vector<std::string>& families = job.framework.runs.models;
  const std::string& family = job.model.spec().family;
  if (families.empty() || family.empty() || std::ranges::count(families, family) > 0) return std::nullopt;
  return printable(fmt::format(
      "{} has no code for {} (family {}), only for {}; use --framework {}, or for a fork that has it, a framework file "
      "with 'runs: {{models: any}}'",
      job.framework.name, job.model.name(), family, join_words(families, "and"), kDefaultFramework));
}

void require_runnable(const Job& job) {
  require_precision(job);
  const FrameworkAbilities& runs = job.framework.runs;
  const auto require = [&](bool is_wanted, bool is_offered, std::string_view what, std::string_view instead) {
    if (!is_wanted || is_offered) return;
    throw InputError(fmt::format("{} has no {}; use --framework {}", printable(job.framework.name), what, instead));
  };
  require(job.lora().has_value(), runs.lora, "LoRA", "transformers, fsdp or megatron-core");
  require(job.recipe.qlora == true, runs.qlora, "QLoRA", "transformers or fsdp");
  require(job.model.spec().mtp_layers > 0, runs.mtp, "multi-token prediction", kDefaultFramework);
  require(job.recipe.optimizer == Optimizer::Muon, runs.muon, "Muon", kDefaultFramework);
  require(job.recipe.pipeline_layout.has_value(), runs.chosen_end_stages, "pipeline layouts", kDefaultFramework);
}

}  // namespace weft::parallel
