// The combinations that Megatron-Core refuses are from NVIDIA/Megatron-LM d98e8a64dd: transformer_config.py,
// training/arguments.py, moe/experts.py, fsdp/mcore_fsdp_adapter.py and the optimizers.

#include "parallel/tuning_rules.h"

#include <algorithm>

#include "layers/kinds.h"
#include "parallel/domains.h"

namespace weft::parallel {
namespace {
using layers::Broken;
using layers::DispatcherKind;
using layers::Module;

bool lacks_setting(const Job& job, const Broken& broken, std::string_view what, std::string_view flag) {
  return broken("{} has no {}; leave {} out, or use another --framework", job.framework.name, what, flag);
}

bool dispatcher_is_legal(const Job& job, const Layout& layout, const Broken& broken) {
  if (layout.dispatcher == DispatcherKind::AllToAll) return true;
  const std::string_view name = layers::kDispatcherNames.name(layout.dispatcher);
  if (!job.framework.runs.dispatchers.contains(layout.dispatcher)) {
    return lacks_setting(job, broken, name, "--dispatcher");
  }
  if (!job.gpu().architecture->two_level_dispatch || job.gpu().scale_up_kind() != cluster::ScaleUpKind::NvSwitch) {
    return broken("{} needs Hopper or later GPUs on NVSwitch, which {} is not; use --dispatcher alltoall", name,
                  job.gpu().name);
  }
  if (layout.ep == 1) return broken("{} needs ep above 1", name);
  if (job.cluster.nic_kind == cluster::NicKind::Ethernet && expert_domains(job, layout) > 1) {
    return broken("between NVLink domains {} needs RDMA, and {} has only TCP; use --dispatcher alltoall", name,
                  job.cluster.name);
  }
  if (layout.dispatcher == DispatcherKind::DeepEp && job.precision == Precision::Fp16) {
    return broken("deepep has no FP16 kernels; use --precision bf16");
  }
  return !job.recipe.capacity_factor || layout.dispatcher == DispatcherKind::HybridEp ||
         broken("deepep cannot pad experts to a capacity; use --dispatcher alltoall or hybridep");
}

bool exchange_overlap_is_legal(const Job& job, const Layout& layout, const Broken& broken) {
  if (!layout.ep_overlap) return true;
  if (!job.framework.runs.ep_overlap) return lacks_setting(job, broken, "overlap of the exchange", "--ep-overlap");
  if (layout.ep == 1) return broken("--ep-overlap needs ep above 1");
  if (layout.pp > 1 && layout.vpp == 1) return broken("with a pipeline, --ep-overlap needs vpp above 1");
  if (layout.recompute == Recompute::Full || layout.recompute_modules.contains(Module::Moe)) {
    return broken("--ep-overlap cannot recompute whole layers or the module moe");
  }
  // Megatron accepts the pair, but offloads in the block's loop over its layers, which this schedule bypasses.
  if (layout.offload_layers > 0) return broken("--ep-overlap cannot offload whole layers; use --module-offload");
  return job.model.spec().mtp_layers <= 1 || broken("--ep-overlap allows only one multi-token prediction layer");
}

bool fused_experts_are_legal(const Job& job, const Layout& layout, const Broken& broken) {
  if (!layout.fused_experts) return true;
  if (!job.framework.runs.fused_experts) return lacks_setting(job, broken, "fused experts", "--fused-experts");
  if (job.precision != Precision::Mxfp8) return broken("--fused-experts needs --precision mxfp8");
  if (!job.model.spec().gated_mlp || !job.framework.kernels.grouped_experts || job.lora()) {
    return broken("--fused-experts needs gated experts, grouped GEMMs and no LoRA");
  }
  if (layout.expert_tensor_ranks() > 1) return broken("--fused-experts needs --expert-tp 1");
  return !layout.recompute_modules.contains(Module::MoeActivation) ||
         broken("fused experts have no moe_act of their own to recompute");
}

bool graphs_are_legal(const Job& job, const Layout& layout, const Broken& broken) {
  if (layout.cuda_graphs == CudaGraphs::None) return true;
  if (!job.framework.runs.cuda_graphs) return lacks_setting(job, broken, "CUDA graphs", "--cuda-graphs");
  const layers::Modules modules = job.framework.recomputation(layout).modules;
  const layers::ModelSpec& model = job.model.spec();
  if ((model.attention_dropout && modules.contains(Module::CoreAttention)) ||
      (model.dropout && (modules.contains(Module::Mlp) || modules.contains(Module::Moe)))) {
    return broken("CUDA graphs cannot recompute a module that has dropout");
  }
  if (layout.cuda_graphs == CudaGraphs::Partial) {
    if (layout.offload_layers > 0) return broken("partial CUDA graphs cannot capture layers that are offloaded");
    if (layout.ep_overlap && layout.zero > 1)
      return broken("with ZeRO 2 or 3, --ep-overlap excludes partial CUDA graphs");
    return (layout.recompute != Recompute::Full && !modules.contains(Module::Moe)) ||
           broken("partial CUDA graphs cannot recompute whole layers or the module moe");
  }
  if (!job.model.has_experts() || job.recipe.capacity_factor) return true;
  if (layout.dispatcher != DispatcherKind::HybridEp || !layout.fused_experts) {
    return broken("a full CUDA graph needs fixed shapes: --capacity-factor, or --dispatcher hybridep --fused-experts");
  }
  return (layout.offload_layers == 0 && !layout.module_offload) ||
         broken("a full CUDA graph keeps the experts' activations in a paged stash, which cannot be offloaded");
}

bool modules_are_legal(const Job& job, const Layout& layout, const Broken& broken) {
  const layers::Modules modules = layout.recompute_modules;
  if (modules.empty()) return true;
  if (layout.recompute == Recompute::Full) return broken("full recomputation covers every module; give one of them");
  if (const layers::Modules offered = job.framework.runs.recompute_modules; !offered.contains(modules)) {
    return lacks_setting(job, broken, "way to recompute " + layers::modules_text({modules.bits & ~offered.bits}),
                         "--recompute-modules");
  }
  if (const layers::Modules present = modules_of(job.model); !present.contains(modules)) {
    return broken("{} has no {} to recompute", job.model.name(), layers::modules_text({modules.bits & ~present.bits}));
  }
  if (modules.contains(Module::MoeActivation) && !job.framework.kernels.grouped_experts) {
    return broken("recomputing moe_act needs grouped GEMMs");
  }
  if (job.scaling() == layers::Scaling::Delayed &&
      (modules.contains(Module::MoeActivation) || modules.contains(Module::LayerNorm))) {
    return broken("delayed FP8 scaling cannot recompute moe_act or layernorm; use --fp8-recipe tensorwise");
  }
  return !modules.contains(layers::Modules::of(Module::PerOp, Module::EveryNthLayer)) ||
         broken("give one of per_op and every_nth_layer");
}

bool offload_is_legal(const Job& job, const Layout& layout, const Broken& broken) {
  const FrameworkAbilities& runs = job.framework.runs;
  if (layout.optimizer_offload && !runs.optimizer_offload) {
    return lacks_setting(job, broken, "offload of the optimizer", "--optimizer-offload");
  }
  if (layout.optimizer_offload && (layout.zero == 0 || job.recipe.optimizer == Optimizer::Muon)) {
    return broken("--optimizer-offload needs ZeRO and Adam");
  }
  if (layout.optimizer_offload && job.gathers_fp8(layout) && job.scaling() != layers::Scaling::Delayed) {
    return broken("--optimizer-offload keeps FP8 weights only with delayed scaling; give --no-fp8-param-gather");
  }
  if (layout.offload_layers == 0 && !layout.module_offload) return true;
  if (!runs.activation_offload) {
    return lacks_setting(job, broken, "offload of activations", "--offload-layers and --module-offload");
  }
  if (layout.recompute == Recompute::Full) return broken("full recomputation leaves no activations to offload");
  if (layout.offload_layers == 0) {
    if (job.model.has_experts() && !job.framework.kernels.grouped_experts)
      return broken("--module-offload needs grouped GEMMs");
    return !layout.recompute_modules.contains(Module::Moe) ||
           broken("recomputing moe leaves none of the experts' activations to offload");
  }
  if (layout.module_offload) return broken("give one of --offload-layers and --module-offload");
  if (layout.pp > 1 || layout.recompute != Recompute::None || !layout.recompute_modules.empty()) {
    return broken("--offload-layers needs --pp 1 and no recomputation; --module-offload does not");
  }
  return layout.offload_layers < job.model.layers() ||
         broken("--offload-layers must be below the model's {} layers", job.model.layers());
}

bool muon_is_legal(const Job& job, const Layout& layout, const Broken& broken) {
  if (job.recipe.optimizer != Optimizer::Muon) return true;
  if (job.precision == Precision::Fp16) return broken("Muon does not train in FP16; use --precision bf16");
  return (layout.zero <= 1 && layout.shard_size.value_or(layout.replicas()) == layout.replicas()) ||
         broken("Muon deals whole matrices out to all replicas; use --zero 0 or 1, and no --shard-size");
}

}  // namespace

layers::Modules modules_of(const model::Model& model) {
  auto modules = layers::Modules::of(Module::CoreAttention, Module::LayerNorm, Module::PerOp, Module::EveryNthLayer);
  const auto has = [&](const layers::Sublayer& kind) { return std::ranges::count(model.sublayers(), &kind) > 0; };
  if (has(layers::mla())) modules.insert(Module::MlaUpProjection);
  if (has(layers::mlp())) modules.insert(Module::Mlp);
  if (const auto& experts = model.spec().experts) {
    modules.insert(Module::Moe);
    modules.insert(Module::MoeActivation);
    if (experts->shared_ffn > 0) modules.insert(Module::SharedExperts);
  }
  return modules;
}

bool deep_ep_suits_nodes(const Job& job) {
  constexpr int kDeepEpNodeRanks = 8;
  return job.cluster.gpus_per_node == kDeepEpNodeRanks || job.gpus <= job.cluster.gpus_per_node;
}

bool tuning_is_legal(const Job& job, const Layout& layout, const Broken& broken) {
  if (!job.framework.runs.refuses_tunings) return true;
  const bool tunes_experts = layout.dispatcher != DispatcherKind::AllToAll || layout.ep_overlap || layout.fused_experts;
  if (tunes_experts && !job.model.has_experts()) {
    return broken("{} has no experts; leave --dispatcher, --ep-overlap and --fused-experts out", job.model.name());
  }
  return dispatcher_is_legal(job, layout, broken) && exchange_overlap_is_legal(job, layout, broken) &&
         fused_experts_are_legal(job, layout, broken) && graphs_are_legal(job, layout, broken) &&
         modules_are_legal(job, layout, broken) && offload_is_legal(job, layout, broken) &&
         muon_is_legal(job, layout, broken);
}

}  // namespace weft::parallel
