// The TOML of torchtitan v0.2.2, which is the last release that reads any.

#include <fmt/core.h>

#include "plan/launch/torchtitan.h"

namespace weft::plan {
namespace {
using namespace parallel;

class TorchtitanToml {
 public:
  TorchtitanToml(const Job& job, const Layout& layout, Remarks& remarks)
      : job_(job),
        layout_(layout),
        remarks_(remarks),
        plan_(torchtitan_plan(torchtitan_toml_writer(), job, layout, "output", remarks)) {}

  std::string write() && {
    table("training");
    set("local_batch_size", plan_.pipelined_micro_batches * layout_.micro_batch);
    set("global_batch_size", job_.global_batch);
    set("seq_len", job_.seq);
    set_text("mixed_precision_param", "bfloat16");
    add_parallelism();
    add_checkpointing();
    table("compile");
    set("enable", plan_.compiles);
    if (plan_.compiles) set("components", quoted_list({"model", "loss"}));
    add_quantization();
    return fmt::format("# {}.\n# Merge these into the model's TOML file.\n{}{}",
                       launch_heading(torchtitan_toml_writer(), job_, layout_), as_comments(remarks_), text_);
  }

 private:
  void table(std::string_view name) { text_ += fmt::format("\n[{}]\n", name); }
  void set(std::string_view key, const auto& value) { text_ += fmt::format("{} = {}\n", key, value); }
  void set_text(std::string_view key, std::string_view value) { text_ += fmt::format("{} = \"{}\"\n", key, value); }

  void add_parallelism() {
    table("parallelism");
    set("data_parallel_replicate_degree", plan_.replicate_degree);
    set("data_parallel_shard_degree", plan_.shard_degree);
    set_text("fsdp_reshard_after_forward", plan_.reshard_policy);
    set("tensor_parallel_degree", layout_.tp);
    set("enable_async_tensor_parallel", plan_.async_tp);
    if (plan_.async_tp && job_.model.spec().family == "gpt_oss") {
      remarks_.emplace_back("This release ignores async TP for gpt-oss. weft's --no-tp-overlap predicts that.");
    }
    set("context_parallel_degree", layout_.cp);
    if (layout_.cp > 1) {
      const bool gathers = job_.framework.sends.context_exchange == layers::ContextExchange::AllGather;
      set_text("context_parallel_rotate_method", gathers ? "allgather" : "alltoall");
    }
    if (job_.model.has_experts()) {
      remark_on_deep_ep(job_, layout_, remarks_);
      set("expert_parallel_degree", layout_.ep);
      set("expert_tensor_parallel_degree", layout_.expert_tensor_ranks());
      refuse_setting(layout_.dispatcher == layers::DispatcherKind::HybridEp, torchtitan_toml_writer(), "hybridep",
                     "use --emit torchtitan-main");
      set_text("expert_parallel_comm_backend",
               layout_.dispatcher == layers::DispatcherKind::DeepEp ? "deepep" : "standard");
    }
    set("pipeline_parallel_degree", layout_.pp);
    if (layout_.pp == 1) return;
    const auto& schedule = schedule_of(layout_.schedule).traits;
    set_text("pipeline_parallel_schedule", schedule.torchtitan_name);
    set("pipeline_parallel_microbatch_size", layout_.micro_batch);
    if (schedule.pairs_passes && layout_.ep > 1) {
      set("pipeline_parallel_expert_parallel_overlap", job_.framework.overlaps(Overlap::Experts, layout_));
    }
    text_ += "module_fqns_per_model_part = [\n";
    for (const std::string& stage : plan_.stages) text_ += "  " + stage + "\n";
    text_ += "]\n";
  }

  void add_checkpointing() {
    const layers::Recomputation recomputation = job_.framework.recomputation(layout_);
    table("activation_checkpoint");
    if (recomputation.modules.empty()) return set_text("mode", recomputation.full ? "full" : "none");
    set_text("mode", "selective");
    set_text("selective_ac_option", recomputation.modules.contains(layers::Module::EveryNthLayer) ? "2" : "op");
  }

  void add_quantization() {
    if (!job_.scaling()) return;
    const std::string format = job_.precision == Precision::Mxfp8 ? "mx" : "float8";
    const std::string linears = "quantize.linear." + format, experts = "quantize.grouped_mm." + format;
    std::vector<std::string> converters;
    if (plan_.quantizes_linears) converters.push_back(linears);
    if (plan_.quantizes_experts) converters.push_back(experts);
    table("model");
    set("converters", quoted_list(converters));
    if (plan_.quantizes_linears) {
      table(linears);
      set("filter_fqns", quoted_list(plan_.unquantized));
      // It scales whole tensors if no recipe is named, and only then can it gather in FP8.
      if (job_.scaling() == layers::Scaling::Rowwise) set_text("recipe_name", "rowwise");
      if (job_.precision == Precision::Fp8) {
        set("enable_fsdp_float8_all_gather", job_.gathers_fp8(layout_));
        set("precompute_float8_dynamic_scale_for_fsdp", job_.gathers_fp8(layout_));
      }
    }
    if (!plan_.quantizes_experts) return;
    table(experts);
    set("fqns", quoted_list({"experts"}));
  }

  const Job& job_;
  const Layout& layout_;
  Remarks& remarks_;
  TorchtitanPlan plan_;
  std::string text_;
};

void require_toml_settings(const Job& job) {
  const LaunchWriter& writer = torchtitan_toml_writer();
  require_torchtitan_settings(writer, job);
  refuse_setting(job.precision == Precision::Nvfp4, writer, "NVFP4", "use --emit torchtitan-main");
  refuse_setting(job.recipe.bf16_adam_moments == true, writer, "--bf16-adam-moments", "use --emit torchtitan-main");
  refuse_setting(
      job.recipe.fp8_param_gather == true && (job.scaling() != layers::Scaling::Tensorwise || job.model.has_experts()),
      writer, "--fp8-param-gather except of a dense model with tensorwise scaling", "leave it out");
}

std::string write_torchtitan_toml(const Job& job, const Layout& layout, Remarks& remarks) {
  return TorchtitanToml(job, layout, remarks).write();
}

}  // namespace

const LaunchWriter& torchtitan_toml_writer() {
  static const LaunchWriter writer{"torchtitan v0.2.2",   "toml",
                                   {"torchtitan"},        torchtitan_known_settings(),
                                   require_toml_settings, write_torchtitan_toml};
  return writer;
}

}  // namespace weft::plan
