// The flags of Megatron-LM's pretrain_gpt.py, as a bash array, and the environment that they need.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "core/text.h"
#include "parallel/domains.h"
#include "parallel/tuning_rules.h"
#include "plan/launch/writer.h"

namespace weft::plan {
namespace {
using namespace parallel;
using layers::DispatcherKind;
using layers::Module;
using layers::Scaling;

/// The room in a full graph's fixed buffers over the busiest rank's load. It is the least that NVIDIA's recipes use.
constexpr double kRankCapacityMargin = 1.2;

/// Megatron's notation: "Et*3|(t*4|)*14t*3mL", where m is a multi-token prediction layer.
std::string megatron_stage_string(std::span<const Chunk> chunks) {
  const auto layers = [](const Chunk& chunk) {
    return chunk.layers < 3 ? std::string(chunk.layers, 't') : fmt::format("t*{}", chunk.layers);
  };
  std::string text = "E" + layers(chunks.front()) + "|";
  for (std::size_t first = 1, end = 1; first + 1 < chunks.size(); first = end) {
    while (end + 1 < chunks.size() && chunks[end].layers == chunks[first].layers) ++end;
    const std::string one = layers(chunks[first]) + "|";
    text += end - first > 1 ? fmt::format("({})*{}", one, end - first) : one;
  }
  return text + layers(chunks.back()) + std::string(chunks.back().mtp_layers, 'm') + "L";
}

class MegatronScript {
 public:
  MegatronScript(const Job& job, const Layout& layout, Remarks& remarks)
      : job_(job), model_(job.model.spec()), layout_(layout), remarks_(remarks) {}

  std::string write() && {
    add_degrees();
    if (model_.experts) add_experts(*model_.experts);
    add_batch();
    add_sharding();
    add_recomputation();
    add_offload();
    add_graphs();
    add_overlap();
    add_precision();
    add_optimizer();
    add_kernels();
    const std::optional<int> segment = segment_nodes(job_, layout_);
    return fmt::format(
        "# {}; data parallelism of {} follows.\n"
        "# Source this in bash, and give pretrain_gpt.py \"${{LAYOUT_ARGS[@]}}\" beside the model's and the data's "
        "flags.\n{}{}{}LAYOUT_ARGS=(\n  {}\n)\n",
        launch_heading(megatron_writer(), job_, layout_), layout_.dp, as_comments(remarks_), environment_,
        segment ? fmt::format("SBATCH_ARGS=(--segment={})\n", *segment) : "", join(flags_, "\n  "));
  }

 private:
  void add(std::string flags) { flags_.push_back(std::move(flags)); }
  void add_if(bool wanted, std::string flags) {
    if (wanted) add(std::move(flags));
  }
  void set(std::string_view flag, const auto& value) { add(fmt::format("{} {}", flag, value)); }
  void export_variable(std::string_view name, int value) { environment_ += fmt::format("export {}={}\n", name, value); }
  [[nodiscard]] bool overlaps(Overlap what) const { return job_.framework.overlaps(what, layout_); }
  [[nodiscard]] bool hides_exchange() const {
    return layout_.ep > 1 && (layout_.ep_overlap || overlaps(Overlap::Experts));
  }
  [[nodiscard]] bool uses_fsdp() const { return layout_.zero > 1; }
  [[nodiscard]] bool uses_muon() const { return job_.recipe.optimizer == Optimizer::Muon; }

  void add_degrees() {
    set("--tensor-model-parallel-size", layout_.tp);
    add_if(layout_.sp, "--sequence-parallel");
    set("--pipeline-model-parallel-size", layout_.pp);
    add_stages();
    if (model_.mtp_layers > 0) set("--mtp-num-layers", model_.mtp_layers);
    set("--context-parallel-size", layout_.cp);
    // Megatron's help says "allgather", but it hands the word on to Transformer Engine, which does not know it.
    constexpr std::array kExchanges{"p2p", "a2a", "all_gather"};
    if (layout_.cp > 1)
      set("--cp-comm-type", kExchanges.at(static_cast<std::size_t>(job_.framework.sends.context_exchange)));
    add_if(layout_.rank_order == RankOrder::TpCpPpDp, "--use-tp-pp-dp-mapping");
  }

  void add_stages() {
    const std::vector<Chunk> chunks = all_chunks(job_, layout_);
    if (const std::optional<StageString>& given = job_.recipe.pipeline_layout) {
      set("--pipeline-model-parallel-layout", shell_word(given->text));
    } else if (have_equal_layers(chunks)) {
      if (layout_.vpp > 1) set("--num-layers-per-virtual-pipeline-stage", chunks.front().layers);
    } else if (layout_.vpp == 1 && chunks.front().layers > 0 && chunks.back().layers > 0 &&
               have_equal_layers(std::span(chunks).subspan(1, chunks.size() - 2))) {
      set("--decoder-first-pipeline-num-layers", chunks.front().layers);
      set("--decoder-last-pipeline-num-layers", chunks.back().layers);
    } else {
      set("--pipeline-model-parallel-layout", shell_word(megatron_stage_string(chunks)));
    }
  }

  void add_experts(const layers::Experts& experts) {
    set("--expert-model-parallel-size", layout_.ep);
    set("--expert-tensor-parallel-size", layout_.expert_tensor_ranks());
    add_dispatcher();
    add_if(job_.framework.kernels.grouped_experts, "--moe-grouped-gemm");
    add("--moe-permute-fusion --moe-router-fusion");
    if (experts.groups > 1) {
      add(fmt::format("--moe-router-num-groups {} --moe-router-group-topk {}", experts.groups, experts.top_groups));
    }
    if (const std::optional<double> factor = job_.recipe.capacity_factor) {
      add(fmt::format("--moe-expert-capacity-factor {} --moe-pad-expert-input-to-capacity", *factor));
    }
    if (layout_.fused_experts) {
      // Transformer Engine's kernel takes the gate's and the up projection's columns in alternating blocks of 32.
      add("--use-transformer-engine-op-fuser --moe-mlp-glu-interleave-size 32");
      export_variable("NVTE_CUTEDSL_FUSED_GROUPED_MLP", 1);
    }
    remark_on_routing(job_, "--moe-router-force-load-balancing", remarks_);
  }

  void add_dispatcher() {
    if (layout_.dispatcher == DispatcherKind::AllToAll) return add("--moe-token-dispatcher-type alltoall");
    set("--moe-token-dispatcher-type flex --moe-flex-dispatcher-backend",
        layers::kDispatcherNames.name(layout_.dispatcher));
    set("--moe-flex-dispatcher-num-sms", layers::dispatcher_of(layout_.dispatcher).traits.multiprocessors);
    add("--moe-router-dtype fp32");  // Both libraries carry the router's probabilities in FP32 alone.
    if (layout_.dispatcher != DispatcherKind::HybridEp) return remark_on_deep_ep(job_, layout_, remarks_);
    const int block = layout_.gpus_per_domain.value_or(job_.cluster.domain_size());
    export_variable("NUM_OF_HYBRID_EP_RANKS_PER_NVLINK_DOMAIN",
                    std::gcd(block, layout_.ep * layout_.expert_tensor_ranks()));
    export_variable("USE_MNNVL", job_.cluster.domain_size() > job_.cluster.gpus_per_node ? 1 : 0);
  }

  void add_batch() {
    set("--micro-batch-size", layout_.micro_batch);
    set("--global-batch-size", job_.global_batch);
    set("--seq-length", job_.seq);
    if (job_.recipe.document_length.value_or(job_.seq) >= job_.seq) return;
    add("--dataloader-inter-document-masking");
    remarks_.push_back(
        fmt::format("The prediction assumes documents of {} tokens.", job_.recipe.document_length.value_or(0)));
  }

  void add_sharding() {
    add_if(layout_.zero == 1, "--use-distributed-optimizer");
    if (uses_fsdp()) {
      // Without the meta device, each GPU first holds the whole model.
      add("--use-megatron-fsdp --ckpt-format fsdp_dtensor --init-model-with-meta-device");
      set("--data-parallel-sharding-strategy", layout_.zero == 2 ? "optim_grads" : "optim_grads_params");
    }
    if (layout_.shard_size) set("--num-distributed-optimizer-instances", layout_.replicas() / layout_.shards());
  }

  void add_recomputation() {
    const layers::Recomputation recomputation = job_.framework.recomputation(layout_);
    add_if(recomputation.full, "--recompute-granularity full --recompute-method uniform --recompute-num-layers 1");
    if (recomputation.modules.empty()) return;
    std::string names = layers::modules_text(recomputation.modules);
    std::ranges::replace(names, '+', ' ');
    set("--recompute-granularity selective --recompute-modules", names);
  }

  void add_offload() {
    if (layout_.offload_layers > 0) set("--cpu-offloading-num-layers", layout_.offload_layers);
    if (!layout_.module_offload) return;
    const std::string experts = layout_.fused_experts ? " fused_group_mlp" : " expert_fc1 moe_act";
    add("--fine-grained-activation-offloading --offload-modules core_attn" + (model_.experts ? experts : ""));
    // A full graph needs a limit. With this one, each copy to the host has one layer's time.
    add_if(layout_.cuda_graphs == CudaGraphs::Full, "--fine-grained-offloading-max-inflight-offloads 1");
    export_variable("NVTE_CPU_OFFLOAD_V1", 1);
  }

  void add_graphs() {
    if (layout_.cuda_graphs == CudaGraphs::None) return;
    export_variable("NCCL_GRAPH_REGISTER", 0);  // Registration fails on the allocator's expandable segments.
    if (layout_.cuda_graphs == CudaGraphs::Full) {
      add("--cuda-graph-impl full_iteration --no-check-for-nan-in-loss-and-grad");
      if (!model_.experts || job_.recipe.capacity_factor) return;
      const double factor = kRankCapacityMargin * job_.expert_load().imbalance;
      add(fmt::format("--moe-expert-rank-capacity-factor {:g} --moe-paged-stash", factor));
      remarks_.push_back(
          fmt::format("A step runs twice if an expert rank gets over {:g} times the mean load.", factor));
      return;
    }
    const bool has_dense_layers = modules_of(job_.model).contains(Module::Mlp);
    add(fmt::format("--cuda-graph-impl transformer_engine --cuda-graph-modules attn{}{}",
                    has_dense_layers && !hides_exchange() ? " mlp" : "",
                    model_.experts ? " moe_router moe_preprocess" : ""));
    if (has_dense_layers && hides_exchange()) {
      remarks_.emplace_back(
          "The prediction has the dense MLPs in graphs too, which the overlap of the exchange forbids.");
    }
  }

  void add_overlap() {
    add_if(overlaps(layout_.zero > 0 ? Overlap::ShardedGradientReduce : Overlap::GradientReduce),
           "--overlap-grad-reduce");
    add_if(layout_.zero > 0 && !job_.framework.sends.zero_all_reduces && overlaps(Overlap::ParameterGather),
           "--overlap-param-gather");
    add_if(splits_tensor_collectives(job_, layout_), "--tp-comm-overlap");
    if (hides_exchange()) {
      add("--overlap-moe-expert-parallel-comm");
      if (layout_.cuda_graphs == CudaGraphs::Partial && (model_.qkv_bias || model_.mlp_bias)) {
        remarks_.emplace_back(
            "Graphs of attention with biases exclude --delay-wgrad-compute, so less of the exchange may hide.");
      } else {
        add("--delay-wgrad-compute");
      }
    }
    if (uses_fsdp()) {
      environment_ += "unset CUDA_DEVICE_MAX_CONNECTIONS\n";
    } else if (hides_exchange()) {
      export_variable("CUDA_DEVICE_MAX_CONNECTIONS", 32);
    } else if (layout_.tp * layout_.cp > 1 && job_.gpu().architecture->overlap_needs_one_connection) {
      export_variable("CUDA_DEVICE_MAX_CONNECTIONS", 1);
    }
  }

  void add_precision() {
    add(job_.precision == Precision::Fp16 ? "--fp16" : "--bf16");
    const bool sends_16_bits = job_.sent_gradient_bytes() == 2;
    add_if(job_.precision != Precision::Fp16 && sends_16_bits, "--grad-reduce-in-bf16");
    add_if(job_.precision == Precision::Fp16 && !sends_16_bits, "--accumulate-allreduce-grads-in-fp32");
    // Megatron-FSDP ignores both, and by default keeps and sends gradients in the weights' type.
    if (uses_fsdp() && !sends_16_bits) add("--megatron-fsdp-main-grads-dtype fp32");
    const std::optional<Scaling> scaling = job_.scaling();
    if (!scaling) return;
    if (scaling == Scaling::Nvfp4) {
      add("--fp4-format e2m1 --fp4-recipe nvfp4");
    } else {
      // With one scale for a whole tensor, gradients need the range of E5M2.
      const bool scales_tensors = traits_of(*scaling).format == layers::GemmFormat::Fp8;
      add(fmt::format("--fp8-format {} --fp8-recipe {}", scales_tensors ? "hybrid" : "e4m3",
                      layers::kScalingNames.name(*scaling)));
    }
    if (job_.gathers_fp8(layout_)) {
      add("--fp8-param-gather");
      add_if(scaling == Scaling::Mxfp8 && !uses_fsdp(), "--reuse-grad-buf-for-mxfp8-param-ag");
    } else if (job_.recipe.fp8_param_gather == true) {
      remarks_.emplace_back(
          "The weights stay in 16 bits, as predicted: --fp8-param-gather needs ZeRO, and FP8 or MXFP8.");
    }
    add_if(job_.recipe.fp8_output_layer == true, "--fp8-output-proj");
    if (job_.recipe.fp8_attention == true) {
      remarks_.emplace_back(
          "No flag gives weft's --fp8-attention. Set fp8_dot_product_attention in the TransformerConfig.");
    }
  }

  void add_optimizer() {
    add_if(uses_muon(), "--optimizer muon");
    // Muon is simulated with whole gradients all-reduced, which is the older of Megatron's two ways.
    if (uses_muon() && job_.gathers_fp8(layout_)) {
      remarks_.emplace_back(
          "Muon scatters its gradients here, where the prediction all-reduces them, which takes longer.");
    } else {
      add_if(uses_muon() && layout_.zero > 0, "--no-use-layer-wise-param-layout");
    }
    const bool has_bf16_moments = job_.recipe.bf16_adam_moments == true;
    add_if(has_bf16_moments || layout_.optimizer_offload, "--use-precision-aware-optimizer");
    add_if(has_bf16_moments, "--exp-avg-dtype bf16 --exp-avg-sq-dtype bf16");
    add_if(layout_.optimizer_offload, "--optimizer-cpu-offload --optimizer-offload-fraction 1");
    if (has_bf16_moments && (layout_.zero == 0 || layout_.optimizer_offload)) {
      remarks_.emplace_back(
          "Adam's state takes more memory than predicted: BF16 moments are for ZeRO's optimizer on the GPU.");
    }
  }

  void add_kernels() {
    // The memory's reserve comes from runs whose allocator wastes as little as this one.
    environment_ += "export PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True\n";
    const layers::FrameworkKernels& kernels = job_.framework.kernels;
    if (!kernels.flash_attention || !kernels.vendor_attention)
      set("--attention-backend", kernels.flash_attention ? "flash" : "unfused");
    // Its own fusion: this version refuses Transformer Engine's.
    add_if(kernels.loss != layers::LossKernel::InPlace, "--cross-entropy-loss-fusion");
    // Both default to 0.1, which takes memory and time.
    add_if(!model_.attention_dropout, "--attention-dropout 0");
    add_if(!model_.dropout, "--hidden-dropout 0");
  }

  const Job& job_;
  const layers::ModelSpec& model_;
  const Layout& layout_;
  Remarks& remarks_;
  std::vector<std::string> flags_;
  std::string environment_;
};

void require_megatron_settings(const Job& job) {
  const LaunchWriter& writer = megatron_writer();
  refuse_setting(job.lora().has_value(), writer, "LoRA (--lora-rank)",
                 "leave --emit out, and set the layout in Megatron-Bridge");
  refuse_setting(job.recipe.fp8_experts_only == true, writer, "--fp8-experts-only", "leave it out");
  refuse_setting(job.recipe.fp8_output_layer == true && job.precision != Precision::Mxfp8, writer,
                 "--fp8-output-layer except in MXFP8", "leave it out, or use --precision mxfp8");
  refuse_setting(job.model.spec().mtp_layers > 0 && job.model.spec().learned_positions > 0, writer,
                 "--mtp-layers with learned positions", "leave it out");
}

std::string write_megatron_script(const Job& job, const Layout& layout, Remarks& remarks) {
  require_default_schedule(megatron_writer(), layout);
  return MegatronScript(job, layout, remarks).write();
}

}  // namespace

const LaunchWriter& megatron_writer() {
  static const LaunchWriter writer{
      "Megatron-LM d98e8a64dd (Megatron-Core 0.20)",
      "shell",
      {"megatron-core"},
      {"fp8_recipe",       "fp8_param_gather",  "fp8_attention",     "fp8_output_layer", "fp8_experts_only",
       "grad_dtype",       "bf16_adam_moments", "optimizer",         "routing",          "imbalance",
       "capacity_factor",  "mtp_layers",        "lora_rank",         "document_length",  "pipeline_layout",
       "grouped_gemm",     "cudnn_attention",   "tp_overlap",        "dispatcher",       "ep_overlap",
       "fused_experts",    "cuda_graphs",       "recompute_modules", "offload_layers",   "module_offload",
       "optimizer_offload"},
      require_megatron_settings,
      write_megatron_script};
  return writer;
}

}  // namespace weft::plan
