#include "calibrate/runs/runs_setup.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "calibrate/runs/runs_settings.h"
#include "calibrate/runs/runs_unknowns.h"
#include "cluster/cluster_file.h"
#include "core/unit_text.h"
#include "model/model_file.h"
#include "parallel/domains.h"
#include "parallel/layout_rules.h"

namespace weft::calibrate {
namespace {
using namespace layers;
using namespace parallel;

template <typename Value>
Value required_cell(const std::optional<Value>& value, std::string_view column) {
  if (value) return *value;
  throw InputError(fmt::format("{} is empty", column));
}

template <typename Names>
auto named_cell(const CsvTable& table, const CsvRecord& row, std::string_view column, const Names& names) {
  const std::string_view text = table.text(row, column);
  return text.empty() ? std::nullopt : std::optional(names.parse(text));
}

/// The columns cannot describe latent or windowed attention, but a preset with the same layers can.
void borrow_attention(ModelSpec& model, bool latent, std::vector<std::string>& notes) {
  const std::string_view kind = latent ? "latent" : "windowed";
  for (const std::string& name : model::model_preset_names()) {
    const ModelSpec preset = model::load_model(name).spec();
    if (preset.hidden != model.hidden || preset.heads != model.heads || preset.kv_heads != model.kv_heads) continue;
    if (latent ? !preset.latent : !preset.window) continue;
    if (preset.indexer || !preset.pattern.empty() || (preset.window && preset.window->has_own_heads())) continue;
    model.latent = preset.latent;
    model.window = preset.window;
    if (latent) model.head_dim = preset.head_dim;
    if (model.experts && preset.experts && model.ffn == preset.ffn) {
      model.experts->dense_layers = std::min(preset.experts->dense_layers, model.layers - 1);
    }
    return notes.push_back(fmt::format("{} attention as in {}", kind, name));
  }
  notes.push_back(fmt::format("plain attention in place of {} attention, which the columns do not describe", kind));
}

std::optional<Experts> experts_of_row(const CsvTable& table, const CsvRecord& row, const ModelSpec& model) {
  const auto size = [&](std::string_view column) { return table.whole(row, column, 0, kMaxWidth); };
  const std::optional<int> count = size("experts");
  if (count.value_or(0) == 0) return count ? std::nullopt : model.experts;
  Experts experts = model.experts.value_or(Experts{});
  if (experts.count != count) experts.groups = experts.top_groups = 0;
  experts.count = count.value_or(0);
  experts.top_k = required_cell(size("top_k"), "top_k");
  experts.ffn = required_cell(size("expert_ffn"), "expert_ffn");
  experts.shared_ffn = size("shared_expert_ffn").value_or(experts.shared_ffn);
  if (model.pattern.empty())
    experts.dense_layers = size("dense_layers").value_or(std::min(experts.dense_layers, model.layers - 1));
  return experts;
}

ModelSpec model_of_row(const CsvTable& table, const CsvRecord& row, std::vector<std::string>& notes) {
  const auto size = [&](std::string_view column) { return table.whole(row, column, 0, kMaxWidth); };
  const std::string preset(table.text(row, "model_preset"));
  ModelSpec model = preset.empty() ? ModelSpec{} : model::load_model(preset).spec();
  model.name = "the model";
  model.layers = required_cell(size("layers"), "layers");
  model.hidden = required_cell(size("hidden"), "hidden");
  model.heads = required_cell(table.whole(row, "heads", 1, kMaxHeads), "heads");
  model.kv_heads = size("kv_heads").value_or(model.heads);
  // With latent attention, the column could mean any of three sizes.
  if (!model.latent)
    model.head_dim = size("head_dim")
                         .value_or(preset.empty() ? (model.hidden % model.heads == 0 ? model.hidden / model.heads : 0)
                                                  : model.head_dim);
  model.ffn = size("ffn").value_or(model.ffn);
  model.gated_mlp = required_cell(table.yes_or_no(row, "gated_mlp"), "gated_mlp");
  model.vocab = required_cell(size("vocab"), "vocab");
  model.tied_embeddings = table.yes_or_no(row, "tied_embeddings").value_or(model.tied_embeddings);
  model.experts = experts_of_row(table, row, model);
  // A model that was cut short has the first of its preset's layers.
  if (!model.pattern.empty() && model.layers % std::ssize(model.pattern) != 0) {
    const std::vector<std::string> period = std::exchange(model.pattern, {});
    for (int layer = 0; layer < std::min(model.layers, kMaxLayers); ++layer)
      model.pattern.push_back(period[layer % period.size()]);
  }
  if (!preset.empty()) return model;
  if (has_run_flag(table, row, "mla_attention")) borrow_attention(model, true, notes);
  if (has_run_flag(table, row, "sliding_window")) borrow_attention(model, false, notes);
  if (const auto dense_layers = size("dense_layers"); dense_layers && model.experts)
    model.experts->dense_layers = *dense_layers;
  return model;
}

/// A model without a gated MLP is a GPT, with the dropout that Megatron applies by default.
void add_gpt_traits(ModelSpec& model, const Job& job) {
  model.norm = Norm::Layer;
  model.qkv_bias = model.output_bias = model.mlp_bias = true;
  model.rotary = false;
  model.learned_positions = job.seq;
  model.dropout = model.attention_dropout = job.framework.preset.starts_with("megatron");
}

/// Rows come from forks and other releases, so only the arithmetic of a layout is checked.
void allow_every_layout(Framework& framework) {
  constexpr unsigned kAll = ~0U;
  FrameworkAbilities& runs = framework.runs;
  runs.tensor_parallel = runs.pipeline_parallel = runs.context_parallel = runs.expert_parallel = true;
  runs.sequence_parallel = SequenceParallelism::Optional;
  runs.separate_expert_tp = runs.tp_above_kv_heads = runs.hybrid_sharding = runs.chosen_end_stages = true;
  runs.zero.bits = runs.zero_with_pipeline.bits = runs.schedules.bits = kAll;
  runs.recompute.bits = runs.rank_orders.bits = kAll;
  runs.short_pipelines = runs.fp16 = runs.fp8 = true;
  runs.recompute_modules.bits = runs.fp8_recipes.bits = runs.dispatchers.bits = kAll;
  runs.ep_overlap = runs.fused_experts = runs.cuda_graphs = runs.activation_offload = runs.optimizer_offload = true;
  runs.lora = runs.qlora = runs.mtp = runs.muon = true;
  runs.shards_on_device_mesh = false;
  runs.models.clear();
  runs.restrictions = {};
  runs.refuses_tunings = false;
  if (framework.stage_split == StageSplit::Even) framework.stage_split = StageSplit::LightEnds;
}

/// A row that says whether it overlapped is believed, whatever the release that weft describes would do.
void make_data_overlap_optional(FrameworkTraffic& sends) {
  for (const Overlap kind :
       {Overlap::GradientReduce, Overlap::ShardedGradientReduce, Overlap::ParameterGather, Overlap::FullySharded}) {
    sends.always_overlaps.erase(kind);
    sends.can_overlap.insert(kind);
  }
  // One buffer for all gradients would be ready only when there is nothing left to hide it under.
  if (sends.bucket_elements > 1e9) sends.bucket_elements = FrameworkTraffic().bucket_elements;
}

int gpus_of_row(const CsvTable& table, const CsvRecord& row, const LayoutChoices& choices) {
  if (const auto gpus = table.whole(row, "gpus", 1, cluster::kMaxGpus)) return *gpus;
  if (choices.dp.empty()) throw InputError("gpus and dp are both empty");
  double product = 1;
  for (const auto* degree : {&choices.dp, &choices.tp, &choices.pp, &choices.cp}) {
    if (!degree->empty()) product *= degree->front();
  }
  if (product > cluster::kMaxGpus)
    throw InputError(fmt::format("past the limit of {} GPUs", format_integer(cluster::kMaxGpus)));
  return static_cast<int>(product);
}

void apply_layout_flags(const CsvTable& table, const CsvRecord& row, const Job& job, Layout& layout) {
  // Expert groups that span TP ranks leave none to split an expert over.
  const bool spans_tp = std::int64_t{layout.dp} * layout.cp % layout.ep != 0;
  if (job.model.has_experts() && layout.tp > 1 && table.text(row, "expert_tp").empty() &&
      (spans_tp || has_run_flag(table, row, "expert_tp_is_1"))) {
    layout.expert_tp = 1;
  }
  if (job.recipe.pipeline_layout) {
    layout.first_stage_layers = layout.last_stage_layers = std::nullopt;  // The string is the full record.
    return;
  }
  const int slots = job.model.layers() + 2;
  if (has_run_flag(table, row, "embeddings_take_a_layer_slot") && layout.pp > 1 && slots % layout.pp == 0) {
    layout.first_stage_layers = layout.last_stage_layers = slots / layout.pp - 1;
  }
}

}  // namespace

Framework RunSetups::read_framework(const CsvRecord& row) {
  std::string name(table_->text(row, "framework"));
  if (name.empty()) name = kDefaultFramework;
  if (!frameworks_.contains(name)) frameworks_.emplace(name, load_framework(name));
  Framework framework = frameworks_.at(name);
  if (const auto flash = table_->yes_or_no(row, "flash_attention")) framework.kernels.flash_attention = *flash;
  if (table_->yes_or_no(row, "comm_overlap")) make_data_overlap_optional(framework.sends);
  if (has_run_flag(*table_, row, "cp_is_all_to_all")) framework.sends.context_exchange = ContextExchange::AllToAll;
  return framework;
}

cluster::Cluster RunSetups::read_cluster(const CsvRecord& row, int gpus, std::vector<std::string>& notes) {
  RunHardware hardware{.gpu = std::string(table_->text(row, "gpu")),
                       .gpus_per_node = table_->whole(row, "gpus_per_node", 1, 1024)};
  if (const auto rate = table_->number(row, "internode_gbps_per_node")) {
    if (*rate < 0.001 || *rate > 1e6) throw InputError("internode_gbps_per_node must be from 0.001 to 1,000,000");
    hardware.line_rate = gigabits_per_second(*rate);
  }
  hardware.nvlink_domain = table_->whole(row, "nvlink_domain", 1, cluster::kMaxGpus);
  hardware.power_cap = power_cap_of_row(*table_, row);
  if (const auto fabric = table_->text(row, "fabric"); !fabric.empty()) hardware.nic_kind = parse_run_fabric(fabric);
  if (hardware.gpu.empty() && !cluster_) throw InputError("gpu is empty");
  if (!hardware.gpu.empty() && !clusters_.contains(hardware)) clusters_.emplace(hardware, cluster_of_run(hardware));

  cluster::Cluster cluster = cluster_ ? *cluster_ : clusters_.at(hardware);
  if (cluster_ && cluster.gpu && !hardware.gpu.empty()) {
    // A profiled GPU has a name of its own, so the data sheets are compared.
    const std::optional<cluster::Gpu>& stated = clusters_.at(hardware).gpu;
    if (stated && (stated->architecture != cluster.gpu->architecture ||
                   std::abs(stated->memory / cluster.gpu->memory - 1) > 0.1)) {
      throw InputError(fmt::format("it ran on {}, and {} has {}", stated->name, cluster.name, cluster.gpu->name));
    }
  }
  const int nodes = (gpus + cluster.gpus_per_node - 1) / cluster.gpus_per_node;
  if (!cluster_ && !hardware.line_rate && nodes > 1) notes.push_back("the network of " + cluster.name);
  return with_nodes(std::move(cluster), nodes, *notes_);
}

RunSetups::SharedJob RunSetups::read_job(const CsvRecord& row, int gpus) {
  SharedJob shared;
  Job job;
  ModelSpec model = model_of_row(*table_, row, shared.notes);
  job.cluster = read_cluster(row, gpus, shared.notes);
  job.framework = read_framework(row);
  job.gpus = gpus;
  job.seq = required_cell(table_->whole(row, "seq", 1, kMaxSeq), "seq");
  job.global_batch = required_cell(table_->whole(row, "global_batch", 1, kMaxGlobalBatch), "global_batch");
  job.precision = named_cell(*table_, row, "precision", kPrecisionNames).value_or(Precision::Bf16);
  if (!model.gated_mlp && table_->text(row, "model_preset").empty()) add_gpt_traits(model, job);
  job.model = model::build_model(std::move(model), "the model's shape");
  job.recipe = recipe_of_row(*table_, row, job);
  apply_recipe(job);
  shared.stated_abilities = job.framework.runs;
  allow_every_layout(job.framework);
  require_runnable(job);
  shared.job = std::make_shared<const Job>(std::move(job));
  return shared;
}

void RunSetups::read(const CsvRecord& row, MeasuredRun& run) {
  LayoutChoices choices = layout_choices_of_row(*table_, row);
  const int gpus = gpus_of_row(*table_, row, choices);
  // Rows that differ only in layout share a job. Of the layout's columns, only comm_overlap changes the framework.
  std::string key = fmt::format("{} {}", gpus, table_->text(row, "comm_overlap"));
  for (const RunsColumn& column : runs_columns()) {
    if (column.need != RunsColumn::Need::Score && !column.of_layout)
      key.append(1, '\0').append(table_->text(row, column.name));
  }
  if (!jobs_.contains(key)) jobs_.emplace(key, read_job(row, gpus));
  const SharedJob& shared = jobs_.at(key);
  const Job& job = *shared.job;

  choices = with_listed_stages(job, choices);
  Layout layout = complete_layout(shared.stated_abilities, gpus, choices);
  apply_layout_flags(*table_, row, job, layout);
  require_legal(job, layout);
  if (!layout.gpus_per_domain) layout.gpus_per_domain = usual_domain_block(job, layout);
  run.notes.insert(run.notes.end(), shared.notes.begin(), shared.notes.end());
  // An empty cell is a setting that nobody recorded; a table without the column has no use for the setting.
  const bool can_interleave = layout.pp > 1 && shared.stated_abilities.schedules.contains(default_schedule(2));
  const UnknownSettings unknown{.micro_batch = choices.micro_batch.empty() && table_->has("micro_batch"),
                                .vpp = choices.vpp.empty() && table_->has("vpp") && can_interleave,
                                .recompute = choices.recompute.empty()};
  layout = likeliest_layout(job, layout, unknown);
  if (choices.micro_batch.empty()) run.notes.push_back(fmt::format("micro_batch {}", layout.micro_batch));
  if (choices.vpp.empty() && layout.pp > 1) run.notes.push_back(fmt::format("vpp {}", layout.vpp));
  if (unknown.recompute) run.notes.push_back(fmt::format("recompute {}", kRecomputeNames.name(layout.recompute)));
  run.layout = layout;
  run.job = shared.job;
}

}  // namespace weft::calibrate
