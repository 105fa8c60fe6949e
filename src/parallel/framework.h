#pragma once

// What a training framework can run, fuses, overlaps, sends and stores: facts from its source, kept in data/frameworks.

#include <string>
#include <vector>

#include "core/enum_names.h"
#include "core/small_set.h"
#include "core/units.h"
#include "layers/numerics.h"
#include "parallel/layout.h"

namespace weft::parallel {

/// Whether tensor parallelism comes with sequence parallelism.
enum class SequenceParallelism { Never, Optional, Always };
inline constexpr EnumNames<SequenceParallelism, 3> kSequenceParallelismNames{"sequence parallelism",
                                                                             {"never", "optional", "always"}};

/// How layers are dealt to chunks when the layout does not say. `Even` needs them to divide; `LightEnds` takes what is
/// short from the last chunk and the first; `HeavyFront` gives what is over to the first chunks; `ByCost` is
/// nanotron's.
enum class StageSplit { Even, LightEnds, HeavyFront, ByCost };
inline constexpr EnumNames<StageSplit, 4> kStageSplitNames{"stage split",
                                                           {"even", "light-ends", "heavy-front", "by-cost"}};

/// Combinations that a framework refuses, though it has each part.
enum class Restriction {
  ExpertsNeedSequenceParallel,  ///< With tp above 1.
  BiasedExpertsStayWhole,       ///< No expert TP where the MLP has biases.
  InnerPipelineNeedsPlainData,  ///< Data parallelism outside the pipeline needs attention and experts to split alike.
  HalfPrecisionNeedsReplicas,   ///< With TP or a pipeline, only the sharding of replicas casts to 16 bits.
  MicroBatchesFillPipeline,
  NoPipelineForQwen3,
  NoPipelineOrContextForGptOss,
  /// Schedules that split the backward pass run, but not on the compiled blocks that are modelled. So a search tries
  /// them only on request.
  ZeroBubbleIsUncompiled,
  AsyncTpNeedsCompile,
  TpOverlapNeedsOneDomain,  ///< Its kernels write into their peers' memory. Across domains, the job runs without it.
  NoContextForDeepSeekOrLlama4,
  DeepEpForDeepSeekAndLlama4Only,  ///< And only with whole experts.
  NoCompiledTpForMxfp8,
  NoPipelineOrContextForFp8Experts,
  ExpertParallelKeepsExpertsWhole,  ///< No expert TP with ep above 1.
  NoPipelineForTiedEmbeddings,
  NoDeepEpForQuantizedExperts,
  NoNvfp4ForExperts,
};
inline constexpr EnumNames<Restriction, 18> kRestrictionNames{
    "restriction",
    {"experts-need-sequence-parallel", "biased-experts-stay-whole", "inner-pipeline-needs-plain-data",
     "half-precision-needs-replicas", "micro-batches-fill-pipeline", "no-pipeline-for-qwen3",
     "no-pipeline-or-context-for-gpt-oss", "zero-bubble-is-uncompiled", "async-tp-needs-compile",
     "tp-overlap-needs-one-domain", "no-context-for-deepseek-or-llama4", "deepep-for-deepseek-and-llama4-only",
     "no-compiled-tp-for-mxfp8", "no-pipeline-or-context-for-fp8-experts", "expert-parallel-keeps-experts-whole",
     "no-pipeline-for-tied-embeddings", "no-deepep-for-quantized-experts", "no-nvfp4-for-experts"}};

/// The layouts that a framework can run.
struct FrameworkAbilities {
  std::vector<std::string> models;  ///< The model families that it has code for; empty for any.
  bool tensor_parallel = false, pipeline_parallel = false, context_parallel = false, expert_parallel = false;
  SequenceParallelism sequence_parallel = SequenceParallelism::Never;
  bool separate_expert_tp = false;  ///< Experts may be split over fewer ranks than attention is.
  bool tp_above_kv_heads = false;   ///< Ranks may share a key-value head.
  SmallSet<int> zero;
  SmallSet<int> zero_with_pipeline;
  bool hybrid_sharding = false;
  SmallSet<Schedule> schedules;
  SmallSet<Recompute> recompute;
  layers::Module selective = layers::Module::CoreAttention;  ///< What `Recompute::Selective` repeats.
  layers::Modules recompute_modules;
  SmallSet<RankOrder> rank_orders;
  bool chosen_end_stages = false;  ///< The layers of the first and last stage can be set.
  bool short_pipelines = true;     ///< 1F1B runs with fewer than pp - 1 micro-batches.
  bool fp16 = true, fp8 = false;
  layers::Scaling fp8_recipe = layers::Scaling::Delayed;  ///< Unless a job names another.
  SmallSet<layers::Scaling> fp8_recipes;                  ///< The others, with MXFP8 and NVFP4.
  SmallSet<layers::DispatcherKind> dispatchers;           ///< Beside the plain all-to-all.
  bool ep_overlap = false, fused_experts = false, cuda_graphs = false;
  bool activation_offload = false, optimizer_offload = false;
  bool lora = false, qlora = false, mtp = false, muon = false;
  /// As in torchtitan: context ranks always shard, and plain replication combines with no other dimension.
  bool shards_on_device_mesh = false;
  SmallSet<Restriction> restrictions;
  /// Off for a measured run, which shows that its mix of dispatcher, graphs, recomputation and offload can run.
  bool refuses_tunings = true;
};

/// Communication that runs beside compute.
enum class Overlap {
  TensorForwardGather,    ///< SP's all-gather, pipelined with the GEMM that it feeds.
  TensorForwardScatter,   ///< SP's reduce-scatter, pipelined with the GEMM that feeds it.
  TensorBackward,         ///< The input gradient's reduction under the weight gradient; the re-gather under the former.
  GradientReduce,         ///< Without ZeRO: under the last backward pass.
  ShardedGradientReduce,  ///< The same with ZeRO 1 to 3.
  ParameterGather,        ///< ZeRO-1's under the next forward pass; ZeRO-3's one unit ahead.
  Pipeline,               ///< Sends and receives, under any schedule.
  InterleavedPipeline,    ///< Sends and receives, when `vpp` is above 1.
  Experts,                ///< The all-to-all of one micro-batch under another's compute.
  FullySharded,           ///< Gathers and reductions, under ZeRO-3 alone.
};
inline constexpr EnumNames<Overlap, 10> kOverlapNames{
    "overlap",
    {"tensor-forward-gather", "tensor-forward-scatter", "tensor-backward", "gradient-reduce", "sharded-gradient-reduce",
     "parameter-gather", "pipeline", "interleaved-pipeline", "experts", "fully-sharded"}};

struct FrameworkTraffic {
  SmallSet<Overlap> always_overlaps;
  SmallSet<Overlap> can_overlap;  ///< Further ones, with `Layout::overlap`.
  int gradient_bytes = 2;         ///< Per element sent, in BF16 and FP8 training.
  int fp16_gradient_bytes = 2;
  bool zero_all_reduces = false;  ///< ZeRO 1 and 2 all-reduce whole gradients, and do not reduce-scatter them.
  double bucket_elements = 4e7;
  /// Without SP, each TP rank sends its share of a stage's output, and the receivers gather it.
  bool scatters_pipeline_sends = false;
  layers::ContextExchange context_exchange = layers::ContextExchange::Ring;
};

/// Bytes of training state per parameter, with Adam.
struct StateBytes {
  double weights = 2;
  double gradients = 4;         ///< Whole on each rank below ZeRO-2.
  double pass_gradients = 0;    ///< Those that autograd gathers in one backward pass, and that are then added up.
  double master_gradients = 0;  ///< The optimizer's FP32 copy of them, sharded with it.
  double optimizer = 12;        ///< Master weights and moments.
};

struct FrameworkStorage {
  StateBytes bf16;  ///< Also with FP8.
  StateBytes fp16;
  int vocab_multiple = 1;  ///< The vocabulary is padded to a multiple of this many times `tp`.
  /// With a pipeline, ZeRO 2 and 3 keep a stage's weights and gradients whole until the end of the step.
  bool pipeline_keeps_gathered = false;
  /// Each chunk has a buffer for every micro-batch's input and output gradient, for the whole run.
  bool keeps_receive_buffers = false;
  /// ZeRO-3 casts the master shard for each gather, and so keeps no 16-bit shard.
  bool gathers_from_master = false;
  bool keeps_stage_outputs = true;  ///< Until their backward pass, although they were sent on.
  /// Per parameter, for DistributedDataParallel's own copy of the gradients, which is used without ZeRO or a pipeline.
  double ddp_bucket_bytes = 0;
  int staging_buckets = 0;  ///< Buffers of `bucket_elements` that ZeRO copies gradients into.
};

/// GPU memory that must be there beside the tensors.
struct FrameworkReserve {
  Bytes context;               ///< CUDA's context and the libraries' kernels.
  Bytes per_communicator;      ///< NCCL's buffers for one process group.
  int idle_communicators = 0;  ///< Groups that a job on several GPUs opens beside those of its parallel dimensions.
  double fragmentation = 0;    ///< The allocator's waste, as a share of the tensors that come and go within a step.
  bool unfused_loss = false;   ///< Room for the in-place loss, where the fused one is an option that is off by default.
};

struct Framework {
  std::string name;
  std::string preset;  ///< The first preset that it builds on, or itself: the key of its fitted constants.
  std::string description;
  FrameworkAbilities runs;
  StageSplit stage_split = StageSplit::Even;
  layers::FrameworkKernels kernels;
  FrameworkTraffic sends;
  FrameworkStorage stores;
  FrameworkReserve reserve;

  /// Whether it overlaps this, with its optional overlaps on or off. The two forward kinds also need SP.
  [[nodiscard]] bool overlaps(Overlap what, bool optional) const {
    return sends.always_overlaps.contains(what) || (optional && sends.can_overlap.contains(what));
  }
  [[nodiscard]] bool overlaps(Overlap what, const Layout& layout) const {
    const bool is_sharding = what == Overlap::ShardedGradientReduce || what == Overlap::ParameterGather;
    return overlaps(what, layout.overlap) ||
           (is_sharding && layout.zero == 3 && overlaps(Overlap::FullySharded, layout.overlap));
  }
  [[nodiscard]] layers::Recomputation recomputation(const Layout& layout) const {
    const bool is_usual = layout.recompute == Recompute::Selective && layout.recompute_modules.empty();
    return {layout.recompute == Recompute::Full,
            is_usual ? layers::Modules::of(runs.selective) : layout.recompute_modules};
  }
  /// Whether the schedule runs only on eager blocks, where the framework is modelled with compiled ones.
  [[nodiscard]] bool must_run_eagerly(Schedule schedule) const {
    return kernels.compiled && runs.restrictions.contains(Restriction::ZeroBubbleIsUncompiled) &&
           schedule_of(schedule).traits.splits_backward;
  }
};

inline constexpr const char* kDefaultFramework = "megatron-core";

std::vector<std::string> framework_names();

/// A preset's name, or the path of a framework file.
Framework load_framework(const std::string& name_or_path);

}  // namespace weft::parallel
