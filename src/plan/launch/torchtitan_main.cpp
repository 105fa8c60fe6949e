// A config module for torchtitan's main branch. Its command line cannot set the quantization or the dispatcher, which
// are part of the model's spec, so the settings are Python.

#include <fmt/core.h>

#include <array>
#include <utility>

#include "core/error.h"
#include "core/text.h"
#include "plan/launch/torchtitan.h"

namespace weft::plan {
namespace {
using namespace parallel;

/// The folder of torchtitan/models that has each family's code.
constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kTorchtitanPackages{
    {{"llama", "llama3"},
     {"qwen3", "qwen3"},
     {"qwen3_moe", "qwen3"},
     {"deepseek_v2", "deepseek_v3"},
     {"deepseek_v3", "deepseek_v3"},
     {"kimi_k2", "deepseek_v3"},
     {"gpt_oss", "gpt_oss"}}};

constexpr const char* kTorchtitanModule = R"(# {heading}.
# Save this as weft_plan.py in the checkout, and train with --module weft_plan --config NAME, where NAME is the model's
# function in torchtitan/models/{package}/config_registry.py. Or call with_layout on a config of your own.
{remarks}
{imports}from torchtitan.models.{package} import config_registry, model_registry


def with_layout(config):
{body}    return config


def __getattr__(name):
    make_config = getattr(config_registry, name)
    return lambda: with_layout(make_config())
)";

std::string_view torchtitan_package(const model::Model& model) {
  for (const auto& [family, package] : kTorchtitanPackages) {
    if (family == model.spec().family) return package;
  }
  throw InputError(
      fmt::format("--emit torchtitan-main cannot tell which of its models {} is; add a line such as 'family: llama' to "
                  "the model file",
                  printable(model.name())));
}

class TorchtitanModule {
 public:
  TorchtitanModule(const Job& job, const Layout& layout, Remarks& remarks)
      : job_(job),
        layout_(layout),
        remarks_(remarks),
        plan_(torchtitan_plan(torchtitan_main_writer(), job, layout, "lm_head", remarks)) {}

  std::string write() && {
    add_model();
    add_training();
    add_parallelism();
    add_checkpointing();
    return fmt::format(fmt::runtime(kTorchtitanModule),
                       fmt::arg("heading", launch_heading(torchtitan_main_writer(), job_, layout_)),
                       fmt::arg("package", torchtitan_package(job_.model)), fmt::arg("remarks", as_comments(remarks_)),
                       fmt::arg("imports", imports_), fmt::arg("body", body_));
  }

 private:
  static std::string_view truth(bool value) { return value ? "True" : "False"; }
  void line(const std::string& code) { body_ += "    " + code + "\n"; }
  void set(std::string_view key, const auto& value) { line(fmt::format("config.{} = {}", key, value)); }
  void set_text(std::string_view key, std::string_view value) { set(key, fmt::format("\"{}\"", value)); }

  void add_model() {
    const layers::ModelSpec& model = job_.model.spec();
    line("model = config.model_spec.model");
    line(fmt::format("if (len(model.layers), model.dim, model.first_attention.n_heads) != ({}, {}, {}):", model.layers,
                     model.hidden, model.heads));
    line("    raise ValueError(\"this layout was planned for a model of another shape\")");
    line("config.model_spec = model_registry(");
    line("    config.model_spec.flavor,");
    if (layout_.cp > 1) line("    attn_backend=\"flex\",");  // No other kind has context parallelism.
    if (model.experts) {
      const bool is_plain = layout_.dispatcher == layers::DispatcherKind::AllToAll;
      line(fmt::format("    moe_comm_backend=\"{}\",",
                       is_plain ? "standard" : layers::kDispatcherNames.name(layout_.dispatcher)));
    }
    if (job_.scaling()) add_converters();
    line(")");
  }

  void add_converters() {
    imports_ += "from torchtitan.components import quantization\n";
    const bool is_fp8 = job_.precision == Precision::Fp8;
    const std::string_view format = is_fp8 ? "Float8" : job_.precision == Precision::Mxfp8 ? "MXFP8" : "NVFP4";
    const auto add = [&](std::string_view kind, const std::string& options) {
      line(fmt::format("        quantization.{}{}Converter.Config({}model_compile_enabled={}),", format, kind, options,
                       truth(plan_.compiles)));
    };
    // The FP8 converter is told which layers to leave, and the others which to take.
    std::vector<std::string> quantized{"attention", "feed_forward", "shared_experts"};
    if (job_.recipe.fp8_output_layer == true) quantized.emplace_back("lm_head");
    line("    converters=[");
    if (plan_.quantizes_linears) {
      add("Linear",
          (is_fp8 ? "filter_fqns=" + quoted_list(plan_.unquantized) : "fqns=" + quoted_list(quantized)) + ", ");
    }
    // Its MXFP8 kernels on Blackwell need each expert's tokens padded to 128.
    if (plan_.quantizes_experts) add("GroupedExperts", is_fp8 ? "" : "pad_multiple=128, ");
    line("    ],");
  }

  void add_training() {
    set("training.max_context_length", job_.seq);
    set("training.num_tokens_per_microbatch_per_dp_rank", fmt::format("{} * {}", layout_.micro_batch, job_.seq));
    set("training.num_tokens_per_train_step", fmt::format("{} * {}", job_.global_batch, job_.seq));
    set_text("training.mixed_precision_param", "bfloat16");
    set("training.disable_cuda_graphs", "True");
    if (job_.recipe.bf16_adam_moments == true) set_text("optimizer.implementation", "fused_opt_states_bf16");
    set("compile.enable", truth(plan_.compiles));
    set("compile.components", quoted_list({"model", "loss"}));
    set("compile.enable_async_tensor_parallel", truth(plan_.async_tp));
  }

  void add_parallelism() {
    refuse_setting(layout_.ep > 1 && layout_.expert_tensor_ranks() > 1, torchtitan_main_writer(), "--expert-tp",
                   "give --expert-tp 1");
    set("parallelism.data_parallel_replicate_degree", plan_.replicate_degree);
    set("parallelism.data_parallel_shard_degree", plan_.shard_degree);
    set_text("parallelism.fsdp_reshard_after_forward", plan_.reshard_policy);
    set("parallelism.tensor_parallel_degree", layout_.tp);
    if (layout_.tp > 1) set("parallelism.enable_sequence_parallel", truth(layout_.sp));
    set("parallelism.context_parallel_degree", layout_.cp);
    set("parallelism.expert_parallel_degree", layout_.ep);
    set("parallelism.pipeline_parallel_degree", layout_.pp);
    if (layout_.pp == 1) return;
    set_text("parallelism.pipeline_parallel_schedule", schedule_of(layout_.schedule).traits.torchtitan_name);
    set("parallelism.num_pp_microbatches", plan_.pipelined_micro_batches);
    set("parallelism.module_fqns_per_model_part", "[");
    for (const std::string& stage : plan_.stages) line("    " + stage);
    line("]");
  }

  void add_checkpointing() {
    const layers::Recomputation recomputation = job_.framework.recomputation(layout_);
    refuse_setting(recomputation.modules.contains(layers::Module::EveryNthLayer), torchtitan_main_writer(),
                   "every_nth_layer", "use per_op");
    if (!recomputation.spans_layer()) return set("activation_checkpoint", "None");
    const std::string kind = recomputation.full ? "FullAC" : "SelectiveAC";
    imports_ += "from torchtitan.distributed.activation_checkpoint import " + kind + "\n";
    set("activation_checkpoint", kind + ".Config()");
  }

  const Job& job_;
  const Layout& layout_;
  Remarks& remarks_;
  TorchtitanPlan plan_;
  std::string imports_, body_;
};

void require_module_settings(const Job& job) {
  const LaunchWriter& writer = torchtitan_main_writer();
  require_torchtitan_settings(writer, job);
  static_cast<void>(torchtitan_package(job.model));
  refuse_setting(job.scaling() == layers::Scaling::Tensorwise, writer, "tensorwise scaling",
                 "use --fp8-recipe rowwise");
  refuse_setting(job.recipe.fp8_param_gather == true, writer, "--fp8-param-gather", "leave it out");
}

std::string write_torchtitan_module(const Job& job, const Layout& layout, Remarks& remarks) {
  return TorchtitanModule(job, layout, remarks).write();
}

}  // namespace

const LaunchWriter& torchtitan_main_writer() {
  static const LaunchWriter writer{"torchtitan b5bcd76c6 (main)", "python",
                                   {"torchtitan-main"},           torchtitan_known_settings(),
                                   require_module_settings,       write_torchtitan_module};
  return writer;
}

}  // namespace weft::plan
