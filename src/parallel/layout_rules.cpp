#include "parallel/layout_rules.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>

#include "core/error.h"
#include "core/text.h"
#include "parallel/domains.h"
#include "parallel/tuning_rules.h"

namespace weft::parallel {
namespace {

/// Each method is true if its rules hold.
class LayoutRules {
 public:
  LayoutRules(const Job& job, const Layout& layout, std::string* message)
      : job_(job), model_(job.model.spec()), runs_(job.framework.runs), layout_(layout), broken_{message} {}

  [[nodiscard]] bool hold() const {
    return degrees() && batch() && framework_dimensions() && layers() && tensor() && context() && experts() &&
           sharding() && device_mesh() && schedule() && stages() && restrictions() && model_restrictions() &&
           precision_restrictions() && tuning_is_legal(job_, layout_, broken_) &&
           (!layout_.gpus_per_domain || can_take_blocks(job_, *layout_.gpus_per_domain, broken_));
  }

 private:
  [[nodiscard]] bool lacks(std::string_view what, std::string_view instead) const {
    return broken_("{} has no {}; use {}, or another --framework", job_.framework.name, what, instead);
  }

  [[nodiscard]] bool has(Restriction restriction) const { return runs_.restrictions.contains(restriction); }

  [[nodiscard]] bool degrees() const {
    const Layout& l = layout_;
    for (const int value : {l.dp, l.tp, l.pp, l.cp, l.vpp, l.ep, l.micro_batch, l.expert_tensor_ranks(), l.shards()}) {
      if (value < 1) return broken_("every degree and the micro-batch must be at least 1");
    }
    const double product = static_cast<double>(l.dp) * l.tp * l.pp * l.cp;
    if (product == job_.gpus) return true;
    return broken_("dp x tp x pp x cp must equal the number of GPUs: {} x {} x {} x {} is {:.0f}, and the job has {}",
                   l.dp, l.tp, l.pp, l.cp, product, job_.gpus);
  }

  [[nodiscard]] bool batch() const {
    const std::int64_t round = std::int64_t{layout_.dp} * layout_.micro_batch;
    if (job_.global_batch % round == 0) return true;
    return broken_("the global batch ({}) must be divisible by dp x micro-batch ({} x {} = {})", job_.global_batch,
                   layout_.dp, layout_.micro_batch, round);
  }

  [[nodiscard]] bool framework_dimensions() const {
    const Layout& l = layout_;
    if (l.tp > 1 && !runs_.tensor_parallel) return lacks("tensor parallelism", "--tp 1");
    if (l.pp > 1 && !runs_.pipeline_parallel) return lacks("pipeline parallelism", "--pp 1");
    if (l.cp > 1 && !runs_.context_parallel) return lacks("context parallelism", "--cp 1");
    if (l.ep > 1 && !runs_.expert_parallel) return lacks("expert parallelism", "--ep 1");
    if (!runs_.recompute.contains(l.recompute)) return lacks("such recomputation", "--recompute none or full");
    if (runs_.rank_orders.contains(l.rank_order)) return true;
    return broken_("{} cannot lay its ranks in the order {}; leave --rank-order out", job_.framework.name,
                   kRankOrderNames.name(l.rank_order));
  }

  [[nodiscard]] bool layers() const {
    return job_.model.can_split(layout_.layer_split(), {runs_.tp_above_kv_heads, job_.framework.sends.context_exchange},
                                broken_);
  }

  [[nodiscard]] bool tensor() const {
    if (layout_.tp == 1) return !layout_.sp || broken_("sequence parallelism needs tp above 1; use --no-sp");
    if (layout_.sp && runs_.sequence_parallel == SequenceParallelism::Never) {
      return lacks("sequence parallelism", "--no-sp");
    }
    if (!layout_.sp && runs_.sequence_parallel == SequenceParallelism::Always) {
      return lacks("tensor parallelism without sequence parallelism", "--sp");
    }
    return true;
  }

  [[nodiscard]] bool context() const {
    const int cp = layout_.cp;
    const int tp = layout_.tp;
    if (cp > 1 && job_.seq % (2 * cp) != 0) {
      return broken_("the sequence ({}) must be divisible by 2 x cp ({})", job_.seq, 2 * cp);
    }
    if (layout_.sp && job_.seq / cp % tp != 0) {
      return broken_("with sequence parallelism, the sequence over cp ({}) must be divisible by tp ({})", job_.seq / cp,
                     tp);
    }
    return true;
  }

  [[nodiscard]] bool experts() const {
    const Layout& l = layout_;
    if (!model_.experts) {
      return (l.ep == 1 && !l.expert_tp) || broken_("{} has no experts; leave --ep and --expert-tp out", model_.name);
    }
    const int expert_tp = l.expert_tensor_ranks();
    if (expert_tp != l.tp && !runs_.separate_expert_tp) return lacks("separate TP for experts", "--expert-tp as --tp");
    const int stage_ranks = l.dp * l.cp * l.tp;
    if (stage_ranks % (std::int64_t{l.ep} * expert_tp) != 0) {
      return broken_("a stage's GPUs (dp x cp x tp = {}) must be divisible by ep x expert tp ({} x {})", stage_ranks,
                     l.ep, expert_tp);
    }
    return true;
  }

  [[nodiscard]] bool sharding() const {
    const Layout& l = layout_;
    if (l.zero < 0 || l.zero > 3) return broken_("the ZeRO stage must be 0, 1, 2 or 3");
    if (!runs_.zero.contains(l.zero)) return broken_("{} has no ZeRO stage {}", job_.framework.name, l.zero);
    if (l.pp > 1 && !runs_.zero_with_pipeline.contains(l.zero)) {
      return broken_("{} cannot run ZeRO stage {} with a pipeline; use --pp 1 or another stage", job_.framework.name,
                     l.zero);
    }
    if (!l.shard_size) return true;
    if (l.zero == 0) return broken_("a shard size needs ZeRO; use --zero 1, 2 or 3");
    if (l.replicas() % *l.shard_size != 0) {
      return broken_("dp x cp ({}) must be divisible by the shard size ({})", l.replicas(), *l.shard_size);
    }
    const int copies = l.replicas() / *l.shard_size;
    if (model_.experts && l.expert_replicas() % copies != 0) {
      return broken_("an expert's replicas ({}) must be divisible by the copies of the sharded state ({})",
                     l.expert_replicas(), copies);
    }
    return copies == 1 || runs_.hybrid_sharding || lacks("hybrid sharding", "no --shard-size");
  }

  [[nodiscard]] bool device_mesh() const {
    const Layout& l = layout_;
    if (!runs_.shards_on_device_mesh) return true;
    const std::string& name = job_.framework.name;
    if (l.zero == 0 && l.replicas() > 1 && l.dp != job_.gpus) {
      return broken_("{} replicates without sharding only when tp, pp and cp are 1; use --zero 2 or 3", name);
    }
    if (l.shards() % l.cp != 0) {
      return broken_("in {}, the shard size ({}) must be divisible by cp ({})", name, l.shards(), l.cp);
    }
    if (job_.seq % (std::int64_t{2} * l.cp * l.tp) != 0) {
      return broken_("in {}, the sequence ({}) must be divisible by 2 x cp x tp", name, job_.seq);
    }
    if (l.ep > 1 && l.shards() * l.tp % (l.ep * l.expert_tensor_ranks()) != 0) {
      return broken_("in {}, experts are spread over the ranks that shard; use --zero 2 or 3, or --ep 1", name);
    }
    if (l.ep == 1 && l.expert_tensor_ranks() != l.tp)
      return broken_("in {}, expert tp must be tp unless ep is above 1", name);
    return l.expert_tp.value_or(1) == 1 || l.expert_tp == l.tp || broken_("in {}, expert tp must be 1 or tp", name);
  }

  [[nodiscard]] bool restrictions() const {
    const Layout& l = layout_;
    const std::string& name = job_.framework.name;
    const bool biased_experts = model_.experts && model_.mlp_bias;
    if (model_.experts && l.tp > 1 && !l.sp && has(Restriction::ExpertsNeedSequenceParallel)) {
      return broken_("a mixture of experts with tp above 1 needs sequence parallelism; use --sp");
    }
    if (biased_experts && l.expert_tensor_ranks() > 1 && has(Restriction::BiasedExpertsStayWhole)) {
      return broken_("{} cannot split experts that have biases; use --expert-tp 1", name);
    }
    if (l.pp > 1 && l.rank_order == RankOrder::TpCpPpDp && l.tp * l.cp != l.expert_tensor_ranks() * l.ep &&
        has(Restriction::InnerPipelineNeedsPlainData)) {
      return broken_("in {}, the order tp-cp-pp-dp needs tp x cp ({}) to equal expert tp x ep ({})", name, l.tp * l.cp,
                     l.expert_tensor_ranks() * l.ep);
    }
    if (l.replicas() == 1 && job_.gpus > 1 && has(Restriction::HalfPrecisionNeedsReplicas)) {
      return broken_("with tp or pp, {} trains in FP32 unless dp or cp is above 1", name);
    }
    if (job_.micro_batches(l) < l.pp && has(Restriction::MicroBatchesFillPipeline)) {
      return broken_("{} needs at least pp ({}) micro-batches per step, and there are {}", name, l.pp,
                     job_.micro_batches(l));
    }
    if (l.ep > 1 && l.expert_tensor_ranks() > 1 && has(Restriction::ExpertParallelKeepsExpertsWhole)) {
      return lacks("tensor parallelism for experts with ep above 1", "--expert-tp 1");
    }
    return true;
  }

  [[nodiscard]] bool model_restrictions() const {
    const Layout& l = layout_;
    const auto is_deepseek_or_llama4 = [&] { return model_.latent || model_.family == "llama4_text"; };
    if (l.cp > 1 && has(Restriction::NoContextForDeepSeekOrLlama4) && is_deepseek_or_llama4()) {
      return lacks("context parallelism for DeepSeek or Llama 4", "--cp 1");
    }
    if (l.dispatcher == layers::DispatcherKind::DeepEp && has(Restriction::DeepEpForDeepSeekAndLlama4Only)) {
      if (!is_deepseek_or_llama4()) return lacks("deepep but for DeepSeek and Llama 4", "--dispatcher alltoall");
      if (l.expert_tensor_ranks() > 1) return lacks("deepep with tensor parallelism for experts", "--expert-tp 1");
    }
    if (l.pp > 1 && model_.tied_embeddings && has(Restriction::NoPipelineForTiedEmbeddings)) {
      return lacks("pipeline for tied embeddings", "--pp 1");
    }
    if (l.pp > 1 && (model_.family == "qwen3" || model_.family == "qwen3_moe") &&
        has(Restriction::NoPipelineForQwen3)) {
      return lacks("pipeline for Qwen3", "--pp 1");
    }
    if (l.pp * l.cp > 1 && model_.family == "gpt_oss" && has(Restriction::NoPipelineOrContextForGptOss)) {
      return lacks("pipeline or context parallelism for gpt-oss", "--pp 1 --cp 1");
    }
    return true;
  }

  [[nodiscard]] bool precision_restrictions() const {
    const Layout& l = layout_;
    if (!job_.scaling()) return true;
    if (job_.precision == Precision::Mxfp8 && l.tp > 1 && job_.framework.kernels.compiled &&
        job_.recipe.fp8_experts_only != true && has(Restriction::NoCompiledTpForMxfp8)) {
      return lacks("tensor parallelism for compiled MXFP8 layers", "--tp 1");
    }
    if (!model_.experts) return true;
    if (job_.precision == Precision::Fp8 && l.pp * l.cp > 1 && has(Restriction::NoPipelineOrContextForFp8Experts)) {
      return lacks("pipeline or context parallelism for FP8 experts", "--pp 1 --cp 1");
    }
    if (job_.precision == Precision::Nvfp4 && has(Restriction::NoNvfp4ForExperts)) {
      return lacks("NVFP4 for experts", "--precision mxfp8");
    }
    return l.dispatcher != layers::DispatcherKind::DeepEp || !has(Restriction::NoDeepEpForQuantizedExperts) ||
           lacks("deepep for quantized experts", "--dispatcher hybridep");
  }

  [[nodiscard]] bool schedule() const {
    const Layout& l = layout_;
    const std::string_view name = kScheduleNames.name(l.schedule);
    if (l.pp == 1 && l.schedule == default_schedule(l.vpp)) {
      return l.vpp == 1 || broken_("vpp above 1 needs a pipeline; raise --pp, or use --vpp 1");
    }
    if (!runs_.schedules.contains(l.schedule)) {
      return broken_("{} has no {} schedule; use another --schedule or --framework", job_.framework.name, name);
    }
    if (l.pp == 1) return broken_("the {} schedule needs pp above 1", name);
    const PipelineSchedule& schedule = schedule_of(l.schedule);
    const std::optional<int> vpp = schedule.traits.vpp;
    if (vpp == 1 && l.vpp > 1) return broken_("vpp above 1 needs the interleaved schedule, not {}", name);
    if (vpp && l.vpp != *vpp) return broken_("the {} schedule needs vpp {}", name, *vpp);
    if (!vpp && l.vpp == 1) return broken_("the {} schedule needs vpp above 1", name);
    if (!schedule.traits.round_robin && (l.first_stage_layers || l.last_stage_layers)) {
      return broken_("the layers of the first or last stage cannot be set under the {} schedule", name);
    }
    const int micro_batches = job_.micro_batches(l);
    if (!schedule.is_legal({l.pp, l.vpp, micro_batches}, broken_)) return false;
    if (job_.recipe.drain_every && !schedule.is_legal(pipeline_between_drains(job_, l), {})) {
      return broken_("the {} schedule on {} stages cannot drain every {} micro-batches", name, l.pp,
                     job_.recipe.drain_every.value_or(0));
    }
    if (!runs_.short_pipelines && l.schedule == default_schedule(1) && micro_batches < l.pp - 1) {
      return broken_("{} needs at least pp - 1 ({}) micro-batches per step, and there are {}", job_.framework.name,
                     l.pp - 1, micro_batches);
    }
    return true;
  }

  [[nodiscard]] bool stages() const {
    const Layout& l = layout_;
    const StageSplit split = job_.framework.stage_split;
    const std::int64_t chunks = std::int64_t{l.pp} * l.vpp;
    const bool sets_ends = l.first_stage_layers || l.last_stage_layers;
    if (const std::optional<StageString>& string = job_.recipe.pipeline_layout) {
      if (chunks != string->chunks()) {
        return broken_("pp x vpp ({} x {}) must equal the pipeline layout's {} stages", l.pp, l.vpp, string->chunks());
      }
      if (string->mtp_layers > 0 && string->mtp_chunk < chunks - l.pp) {
        return broken_("the pipeline layout's m must be in one of its last pp ({}) stages", l.pp);
      }
      return !sets_ends || broken_("give a pipeline layout or the end stages' layers, not both");
    }
    // The embedding and the head can each fill a chunk.
    const int bare_ends = sets_ends || split == StageSplit::LightEnds || split == StageSplit::ByCost ? 2 : 0;
    if (chunks > model_.layers + bare_ends) {
      return broken_("pp x vpp ({} x {}) is more chunks than {} layers can fill", l.pp, l.vpp, model_.layers);
    }
    if (sets_ends) return end_stages();
    if (split == StageSplit::Even && model_.layers % chunks != 0) {
      return broken_("in {}, the layers ({}) must be divisible by pp x vpp ({})", job_.framework.name, model_.layers,
                     chunks);
    }
    return true;
  }

  [[nodiscard]] bool end_stages() const {
    const Layout& l = layout_;
    if (l.pp == 1) return broken_("the layers of the first or last stage can be set only with pp above 1");
    if (!runs_.chosen_end_stages) return lacks("way to set a stage's layers", "its own split");
    int ranks = l.pp;
    int rest = model_.layers;
    for (const std::optional<int>& end : {l.first_stage_layers, l.last_stage_layers}) {
      if (!end) continue;
      if (*end < l.vpp - 1 || *end > model_.layers) {
        return broken_("an end stage must have from {} to {} layers, not {}", l.vpp - 1, model_.layers, *end);
      }
      --ranks;
      rest -= *end;
    }
    if (ranks == 0) return rest == 0 || broken_("with pp 2, the two stages must hold all {} layers", model_.layers);
    if (rest > 0 && rest % (ranks * l.vpp) == 0) return true;
    return broken_("the layers left by the end stages ({}) must be divisible among the other {} stages x vpp {}", rest,
                   ranks, l.vpp);
  }

  const Job& job_;
  const layers::ModelSpec& model_;
  const FrameworkAbilities& runs_;
  const Layout& layout_;
  layers::Broken broken_;
};

}  // namespace

Pipeline pipeline_between_drains(const Job& job, const Layout& layout) {
  Pipeline pipeline = job.pipeline(layout);
  if (layout.pp > 1)
    pipeline.micro_batches = std::min(pipeline.micro_batches, job.recipe.drain_every.value_or(kMaxGlobalBatch));
  return pipeline;
}

bool is_legal(const Job& job, const Layout& layout) { return LayoutRules(job, layout, nullptr).hold(); }

std::optional<std::string> broken_rule(const Job& job, const Layout& layout) {
  std::string message;
  if (LayoutRules(job, layout, &message).hold()) return std::nullopt;
  return printable(message);
}

void require_legal(const Job& job, const Layout& layout) {
  if (const auto rule = broken_rule(job, layout)) throw InputError("illegal layout: " + *rule);
}

}  // namespace weft::parallel
