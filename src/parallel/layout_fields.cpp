#include "parallel/layout_fields.h"

#include <algorithm>

#include "cluster/cluster_file.h"
#include "cluster/fields.h"

namespace weft::parallel {
namespace {

using namespace cluster;
using Type = LayoutField::Type;

template <typename Member, typename Value, typename Show>
LayoutField bound(LayoutField field, Member Layout::* member, std::vector<Value> LayoutChoices::* list,
                  const ValueKind<Value>& kind, const Show& show) {
  if (!field.shown) field.shown = [=](const Layout& layout) { return layout.*member != Layout{}.*member; };
  if (field.column.empty()) field.column = field.key;
  field.value = [=](const Layout& layout) { return FieldValue(show(layout.*member)); };
  field.copy = [=](const Layout& from, Layout& to) { to.*member = from.*member; };
  field.allow = [=](LayoutChoices& choices, const std::string& text) {
    const Value value = kind.parse(text);
    std::vector<Value>& values = choices.*list;
    if (std::find(values.begin(), values.end(), value) == values.end()) values.push_back(value);
  };
  field.allowed = [=](const LayoutChoices& choices) { return (choices.*list).size(); };
  field.unpin = [=](LayoutChoices& choices) { (choices.*list).clear(); };
  return field;
}

template <typename Member>
LayoutField count_field(Member Layout::* member, std::vector<int> LayoutChoices::* list, int least, int most,
                        LayoutField field) {
  field.type = std::is_same_v<Member, int> ? Type::Count : Type::OptionalCount;
  field.least = least;
  field.most = most;
  return bound(std::move(field), member, list, kinds::whole(least, most),
               [](std::optional<int> count) { return count ? FieldValue(*count) : FieldValue(); });
}

template <typename Enum, std::size_t Count>
LayoutField name_field(Enum Layout::* member, std::vector<Enum> LayoutChoices::* list,
                       const EnumNames<Enum, Count>& names, LayoutField field) {
  field.type = Type::Name;
  field.names = names.all();
  if (field.help.empty()) field.help = join_words(field.names, "or");
  return bound(std::move(field), member, list, kinds::choice(names),
               [&names](Enum each) { return std::string(names.name(each)); });
}

LayoutField switch_field(bool Layout::* member, std::vector<bool> LayoutChoices::* list, LayoutField field) {
  const Type type = field.type = field.value_name.empty() ? Type::Switch : Type::OnOff;
  if (field.type == Type::OnOff) field.names = {"on", "off"};
  return bound(std::move(field), member, list, kinds::yes_or_no(), [type](bool on) {
    return type == Type::Switch ? FieldValue(on) : FieldValue(std::string(on ? "on" : "off"));
  });
}

LayoutField modules_field(LayoutField field) {
  field.type = Type::NameSet;
  field.names = layers::kModuleNames.all();
  field.help += ": " + join_words(field.names, "or");
  const ValueKind<layers::Modules> kind{layers::parse_modules, layers::modules_text};
  return bound(std::move(field), &Layout::recompute_modules, &LayoutChoices::recompute_modules, kind, kind.format);
}

std::vector<LayoutField> make_layout_fields() {
  using L = Layout;
  using C = LayoutChoices;
  const auto always = [](const L& /*layout*/) { return true; };
  return {
      count_field(&L::dp, &C::dp, 1, kMaxGpus,
                  {.key = "dp", .help = "Data-parallel degree", .usual = "the GPUs that are left", .shown = always}),
      count_field(&L::tp, &C::tp, 1, kMaxGpus,
                  {.key = "tp", .help = "Tensor-parallel degree", .usual = "1", .shown = always}),
      count_field(&L::pp, &C::pp, 1, kMaxGpus, {.key = "pp", .help = "Pipeline stages", .usual = "1", .shown = always}),
      count_field(&L::vpp, &C::vpp, 1, layers::kMaxLayers, {"vpp", "Model chunks per pipeline stage", "1"}),
      count_field(&L::cp, &C::cp, 1, kMaxGpus, {"cp", "Context-parallel degree", "1"}),
      count_field(&L::ep, &C::ep, 1, kMaxGpus, {"ep", "Expert-parallel degree, which adds no GPUs", "1"}),
      count_field(&L::expert_tp, &C::expert_tp, 1, kMaxGpus,
                  {"expert_tp", "Tensor-parallel degree of the experts", "that of tp"}),
      switch_field(&L::sp, &C::sp,
                   {"sp", "Sequence parallelism", "with tp above 1, if the framework has it", "", "sequence_parallel",
                    [](const L& layout) { return layout.tp > 1; }}),
      count_field(&L::micro_batch, &C::micro_batch, 1, kMaxGlobalBatch,
                  {.key = "micro_batch", .help = "Sequences per forward pass", .usual = "1", .shown = always}),
      count_field(&L::zero, &C::zero, 0, 3,
                  {"zero", "What is sharded: 0 nothing, 1 optimizer state, 2 also gradients, 3 also weights",
                   "1, or 3 in FSDP", "STAGE", "", always}),
      count_field(&L::shard_size, &C::shard_size, 1, kMaxGpus,
                  {"shard_size", "Ranks that share one copy of the sharded state", "dp x cp"}),
      name_field(&L::recompute, &C::recompute, kRecomputeNames,
                 {.key = "recompute", .usual = "none", .value_name = "KIND", .shown = always}),
      name_field(&L::schedule, &C::schedule, kScheduleNames,
                 {.key = "schedule",
                  .usual = "1f1b, or interleaved with vpp above 1",
                  .value_name = "NAME",
                  .shown = [](const L& layout) { return layout.pp > 1; }}),
      name_field(&L::rank_order, &C::rank_order, kRankOrderNames,
                 {"rank_order", "The dimensions from the innermost out, such as tp-cp-pp-dp", "tp-cp-dp-pp", "ORDER"}),
      count_field(&L::first_stage_layers, &C::first_stage_layers, 0, layers::kMaxLayers,
                  {"first_stage_layers", "Layers on the first pipeline stage", "the framework's split"}),
      count_field(&L::last_stage_layers, &C::last_stage_layers, 0, layers::kMaxLayers,
                  {"last_stage_layers", "Layers on the last pipeline stage", "the framework's split"}),
      switch_field(&L::overlap, &C::overlap,
                   {"overlap", "The framework's optional overlap of communication with compute", "on", "on|off",
                    "comm_overlap"}),
      count_field(&L::gpus_per_domain, &C::gpus_per_domain, 1, kMaxGpus,
                  {"gpus_per_domain", "GPUs that the job takes in each NVLink domain that spans nodes",
                   "the largest block that divides the job"}),
      name_field(&L::dispatcher, &C::dispatcher, layers::kDispatcherNames,
                 {"dispatcher", "How tokens reach their experts: alltoall, deepep or hybridep", "alltoall", "NAME"}),
      switch_field(&L::ep_overlap, &C::ep_overlap,
                   {"ep_overlap", "One micro-batch's exchange under another's compute", "off", "on|off"}),
      switch_field(&L::fused_experts, &C::fused_experts,
                   {"fused_experts", "The fused grouped MLP of MXFP8 experts", "off", "on|off"}),
      name_field(&L::cuda_graphs, &C::cuda_graphs, kCudaGraphNames,
                 {"cuda_graphs", "CUDA graphs: none, partial (all but the experts) or full", "none", "KIND"}),
      modules_field({"recompute_modules", "What to recompute, as a+b", "none", "NAMES"}),
      count_field(&L::offload_layers, &C::offload_layers, 0, layers::kMaxLayers,
                  {"offload_layers", "Layers whose activations wait in the host's memory", "0"}),
      switch_field(
          &L::module_offload, &C::module_offload,
          {"module_offload", "The inputs of attention and of the experts in the host's memory", "off", "on|off"}),
      switch_field(&L::optimizer_offload, &C::optimizer_offload,
                   {"optimizer_offload", "The optimizer on the host", "off", "on|off"}),
  };
}

}  // namespace

std::string flag_of_key(const std::string& key, bool on) {
  std::string name = (on ? "--" : "--no-") + key;
  std::ranges::replace(name, '_', '-');
  return name;
}

std::string LayoutField::flag(bool on) const { return flag_of_key(key, on); }

std::span<const LayoutField> layout_fields() {
  static const std::vector<LayoutField> fields = make_layout_fields();
  return fields;
}

std::string layout_as_flags(const Layout& layout) {
  std::vector<std::string> words;
  for (const LayoutField& field : layout_fields()) {
    const FieldValue value = field.value(layout);
    if (!value || !field.shown(layout)) continue;
    words.push_back(field.flag(value != FieldValue(false)));
    if (const auto* count = std::get_if<int>(&*value)) words.push_back(std::to_string(*count));
    if (const auto* name = std::get_if<std::string>(&*value)) words.emplace_back(*name);
  }
  return join(words, " ");
}

}  // namespace weft::parallel
