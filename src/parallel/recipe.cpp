#include "parallel/recipe.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/error.h"
#include "parallel/job.h"

namespace weft::parallel {
namespace {
using layers::Scaling;

void require_of_recipe(bool holds, const char* message) {
  if (!holds) throw InputError(message);
}

void refuse_contradictions(const Job& job) {
  const Recipe& recipe = job.recipe;
  const bool sets_fp8 = recipe.fp8_recipe || recipe.fp8_param_gather == true || recipe.fp8_attention == true ||
                        recipe.fp8_output_layer == true || recipe.fp8_experts_only == true;
  require_of_recipe(!sets_fp8 || job.scaling(), "the --fp8-* settings need --precision fp8, mxfp8 or nvfp4");
  require_of_recipe(!recipe.fp8_recipe || recipe.fp8_recipe == job.scaling(),
                    "--fp8-recipe contradicts --precision; give one of them");
  require_of_recipe(recipe.fp8_param_gather != true || job.precision != Precision::Nvfp4,
                    "NVFP4 has no FP8 weights to gather; leave --fp8-param-gather out");
  require_of_recipe(recipe.fp8_experts_only != true || recipe.fp8_output_layer != true,
                    "--fp8-output-layer contradicts --fp8-experts-only; give one of them");
  const bool routes = recipe.routing == ExpertRouting::Learned || recipe.imbalance || recipe.capacity_factor;
  require_of_recipe(job.model.has_experts() || !(routes || recipe.fp8_experts_only == true),
                    "--routing, --imbalance, --capacity-factor and --fp8-experts-only need a model with experts");
  require_of_recipe(recipe.routing != ExpertRouting::Balanced || recipe.imbalance.value_or(1) == 1,
                    "--imbalance contradicts --routing balanced; give one of them");
  require_of_recipe(job.lora() || !(recipe.lora_targets || recipe.qlora == true),
                    "--lora-targets and --qlora need --lora-rank");
  require_of_recipe(recipe.qlora != true || !job.scaling(), "QLoRA computes in 16 bits; use --precision bf16");
  require_of_recipe(recipe.grad_dtype != GradientType::Bf16 || job.precision != Precision::Fp16,
                    "FP16 training has no BF16 gradients; leave --grad-dtype out");
  require_of_recipe(recipe.optimizer != Optimizer::Muon || recipe.bf16_adam_moments != true,
                    "--bf16-adam-moments needs --optimizer adam");
}

void add_mtp_layers(Job& job) {
  const Recipe& recipe = job.recipe;
  int mtp_layers = recipe.mtp_layers.value_or(0);
  if (const std::optional<StageString>& stages = recipe.pipeline_layout) {
    if (stages->layers_before.back() != job.model.layers()) {
      throw InputError(fmt::format("the pipeline layout has {} layers, and the model has {}",
                                   stages->layers_before.back(), job.model.layers()));
    }
    if (recipe.mtp_layers && mtp_layers != stages->mtp_layers) {
      throw InputError(fmt::format("the pipeline layout needs an m for each multi-token prediction layer: {}, not {}",
                                   mtp_layers, stages->mtp_layers));
    }
    mtp_layers = stages->mtp_layers;
  }
  if (mtp_layers == job.model.spec().mtp_layers) return;
  layers::ModelSpec spec = job.model.spec();
  spec.mtp_layers = mtp_layers;
  job.model = model::Model(std::move(spec));
}

void set_training_state(Framework& framework, const Recipe& recipe, bool has_bf16_weights) {
  StateBytes& state = framework.stores.bf16;
  if (recipe.grad_dtype) {
    const int bytes = recipe.grad_dtype == GradientType::Bf16 ? 2 : 4;
    framework.sends.gradient_bytes = bytes;
    // FSDP casts its gradients only to send them. Other optimizers make an FP32 copy of their shard of 16-bit ones.
    if (!framework.stores.gathers_from_master) {
      state.gradients = bytes;
      state.master_gradients = bytes == 2 ? 4 : 0;
    }
  }
  if (recipe.bf16_adam_moments == true) {
    // Transformer Engine's precision-aware Adam reads 16-bit gradients as they are. Beside a BF16 weight, it keeps only
    // the other half of the master.
    framework.stores.fp16.optimizer = std::min(framework.stores.fp16.optimizer, 8.0);
    state.optimizer = std::min(state.optimizer, has_bf16_weights ? 6.0 : 8.0);
    state.master_gradients = 0;
  }
  if (recipe.optimizer == Optimizer::Muon) {
    // It has one moment. Each rank updates whole matrices, so it needs their whole gradients.
    state.optimizer = framework.stores.fp16.optimizer = 8;
    framework.sends.zero_all_reduces = true;
  }
}

void set_kernels(Framework& framework, const Recipe& recipe) {
  layers::FrameworkKernels& kernels = framework.kernels;
  if (recipe.compile && *recipe.compile != kernels.compiled) {
    const bool fused = kernels.compiled = *recipe.compile;
    kernels.fused_norm = kernels.fused_rotary = kernels.fused_activation = kernels.fused_residual = fused;
    if (!fused) kernels.loss = layers::LossKernel::Eager;
  }
  kernels.grouped_experts = recipe.grouped_gemm.value_or(kernels.grouped_experts);
  kernels.vendor_attention = recipe.cudnn_attention.value_or(kernels.vendor_attention);
  const bool needs_compiler = framework.runs.restrictions.contains(Restriction::AsyncTpNeedsCompile);
  if (recipe.tp_overlap == false || (needs_compiler && !kernels.compiled)) {
    for (const Overlap kind : {Overlap::TensorForwardGather, Overlap::TensorForwardScatter, Overlap::TensorBackward}) {
      framework.sends.can_overlap.erase(kind);
    }
  }
}

/// Transformer Engine's ring refuses sliding windows, and only its all-to-all takes attention sinks (d0067d0da,
/// context_parallel.py). Without sinks the job gathers keys and values, which sets no limit on cp.
void set_context_exchange(Framework& framework, const layers::ModelSpec& model) {
  using layers::ContextExchange;
  if (framework.sends.context_exchange != ContextExchange::Ring || !model.window) return;
  const bool has_sinks = model.family == "gpt_oss" || model.family == "mimo_v2_flash";
  framework.sends.context_exchange = has_sinks ? ContextExchange::AllToAll : ContextExchange::AllGather;
}

}  // namespace

void apply_recipe(Job& job) {
  if (job.precision == Precision::Fp8 && job.recipe.fp8_recipe == Scaling::Mxfp8) job.precision = Precision::Mxfp8;
  if (job.precision == Precision::Fp8 && job.recipe.fp8_recipe == Scaling::Nvfp4) job.precision = Precision::Nvfp4;
  refuse_contradictions(job);
  add_mtp_layers(job);
  set_training_state(job.framework, job.recipe,
                     job.precision == Precision::Bf16 && !job.framework.stores.gathers_from_master);
  set_kernels(job.framework, job.recipe);
  set_context_exchange(job.framework, job.model.spec());
}

}  // namespace weft::parallel
