#include "parallel/framework.h"

#include <algorithm>
#include <filesystem>

#include "cluster/fields.h"
#include "cluster/presets.h"
#include "core/io/embedded.h"
#include "model/importers/hugging_face.h"
#include "parallel/framework_file.h"

namespace weft::parallel {
using namespace cluster;

std::span<const EmbeddedFile> framework_presets();

namespace {

constexpr int kFrameworkFileVersion = 1;

/// A YAML list of values, or `nothing`.
template <typename Value>
ValueKind<SmallSet<Value>> set_of(const ValueKind<Value>& item) {
  return {[item](const std::string& text) {
            SmallSet<Value> set;
            if (lower(text) == "nothing") return set;
            for (const std::string_view part : split(text, ',')) set.insert(item.parse(std::string(trim(part))));
            return set;
          },
          [item](const SmallSet<Value>& set) {
            std::vector<std::string> names;
            for (unsigned bit = 0; set.bits >> bit != 0; ++bit) {
              if (set.contains(static_cast<Value>(bit))) names.push_back(item.format(static_cast<Value>(bit)));
            }
            return names.empty() ? std::string("nothing") : "[" + join(names, ", ") + "]";
          }};
}

/// A YAML list of model families, or `any`.
ValueKind<std::vector<std::string>> model_families() {
  return {[](const std::string& text) {
            std::vector<std::string> families;
            if (lower(text) == "any") return families;
            const std::vector<std::string> known = model::hugging_face_model_types();
            for (const std::string_view part : split(text, ',')) {
              const std::string& family = families.emplace_back(lower(trim(part)));
              if (std::ranges::count(known, family) == 0)
                throw InputError(unknown_name_message("family", family, known));
            }
            return families;
          },
          [](const std::vector<std::string>& families) {
            return families.empty() ? std::string("any") : "[" + join(families, ", ") + "]";
          }};
}

using FrameworkFields = std::vector<Field<Framework>>;

/// Adds the fields of one section of the file. `reach` leads from a framework to that section.
template <typename Reach>
auto section_of(FrameworkFields& fields, const std::string& prefix, Reach reach) {
  return [&fields, prefix, reach](const std::string& key, auto member, const auto& kind) {
    fields.push_back(field<Framework>(
        prefix + key, [=](auto& framework) -> auto& { return std::invoke(reach, framework).*member; }, kind));
  };
}

void add_ability_fields(FrameworkFields& fields) {
  using A = FrameworkAbilities;
  const auto add = section_of(fields, "runs.", &Framework::runs);
  add("models", &A::models, model_families());
  add("tensor_parallel", &A::tensor_parallel, kinds::yes_or_no());
  add("sequence_parallel", &A::sequence_parallel, kinds::choice(kSequenceParallelismNames));
  add("tp_above_kv_heads", &A::tp_above_kv_heads, kinds::yes_or_no());
  add("pipeline_parallel", &A::pipeline_parallel, kinds::yes_or_no());
  add("context_parallel", &A::context_parallel, kinds::yes_or_no());
  add("expert_parallel", &A::expert_parallel, kinds::yes_or_no());
  add("separate_expert_tp", &A::separate_expert_tp, kinds::yes_or_no());
  add("zero", &A::zero, set_of(kinds::whole(0, 3)));
  add("zero_with_pipeline", &A::zero_with_pipeline, set_of(kinds::whole(0, 3)));
  add("hybrid_sharding", &A::hybrid_sharding, kinds::yes_or_no());
  add("schedules", &A::schedules, set_of(kinds::choice(kScheduleNames)));
  add("short_pipelines", &A::short_pipelines, kinds::yes_or_no());
  add("chosen_end_stages", &A::chosen_end_stages, kinds::yes_or_no());
  add("recompute", &A::recompute, set_of(kinds::choice(kRecomputeNames)));
  add("rank_orders", &A::rank_orders, set_of(kinds::choice(kRankOrderNames)));
  add("shards_on_device_mesh", &A::shards_on_device_mesh, kinds::yes_or_no());
  add("restrictions", &A::restrictions, set_of(kinds::choice(kRestrictionNames)));
  add("fp16", &A::fp16, kinds::yes_or_no());
  add("fp8", &A::fp8, kinds::yes_or_no());
  add("fp8_recipe", &A::fp8_recipe, kinds::choice(layers::kScalingNames));
  add("fp8_recipes", &A::fp8_recipes, set_of(kinds::choice(layers::kScalingNames)));
  add("selective", &A::selective, kinds::choice(layers::kModuleNames));
  add("recompute_modules", &A::recompute_modules, set_of(kinds::choice(layers::kModuleNames)));
  add("dispatchers", &A::dispatchers, set_of(kinds::choice(layers::kDispatcherNames)));
  add("ep_overlap", &A::ep_overlap, kinds::yes_or_no());
  add("fused_experts", &A::fused_experts, kinds::yes_or_no());
  add("cuda_graphs", &A::cuda_graphs, kinds::yes_or_no());
  add("activation_offload", &A::activation_offload, kinds::yes_or_no());
  add("optimizer_offload", &A::optimizer_offload, kinds::yes_or_no());
  add("lora", &A::lora, kinds::yes_or_no());
  add("qlora", &A::qlora, kinds::yes_or_no());
  add("mtp", &A::mtp, kinds::yes_or_no());
  add("muon", &A::muon, kinds::yes_or_no());
}

void add_kernel_fields(FrameworkFields& fields) {
  using K = layers::FrameworkKernels;
  const auto add = section_of(fields, "kernels.", &Framework::kernels);
  add("flash_attention", &K::flash_attention, kinds::yes_or_no());
  add("fused_softmax", &K::fused_softmax, kinds::yes_or_no());
  add("fused_norm", &K::fused_norm, kinds::yes_or_no());
  add("fused_rotary", &K::fused_rotary, kinds::yes_or_no());
  add("fused_activation", &K::fused_activation, kinds::yes_or_no());
  add("fused_clamp", &K::fused_clamp, kinds::yes_or_no());
  add("fused_residual", &K::fused_residual, kinds::yes_or_no());
  add("fused_gradient_accumulation", &K::fused_gradient_accumulation, kinds::yes_or_no());
  add("fused_optimizer", &K::fused_optimizer, kinds::yes_or_no());
  add("grouped_experts", &K::grouped_experts, kinds::yes_or_no());
  add("compiled", &K::compiled, kinds::yes_or_no());
  add("vendor_attention", &K::vendor_attention, kinds::yes_or_no());
  add("peft_adapters", &K::peft_adapters, kinds::yes_or_no());
  add("loss", &K::loss, kinds::choice(layers::kLossKernelNames));
}

void add_traffic_fields(FrameworkFields& fields) {
  using T = FrameworkTraffic;
  const auto add = section_of(fields, "sends.", &Framework::sends);
  add("always_overlaps", &T::always_overlaps, set_of(kinds::choice(kOverlapNames)));
  add("can_overlap", &T::can_overlap, set_of(kinds::choice(kOverlapNames)));
  add("gradient_bytes", &T::gradient_bytes, kinds::whole(1, 4));
  add("fp16_gradient_bytes", &T::fp16_gradient_bytes, kinds::whole(1, 4));
  add("zero_all_reduces", &T::zero_all_reduces, kinds::yes_or_no());
  add("bucket_elements", &T::bucket_elements, kinds::number(1e4, 1e12));
  add("scatters_pipeline_sends", &T::scatters_pipeline_sends, kinds::yes_or_no());
  add("context_exchange", &T::context_exchange, kinds::choice(layers::kContextExchangeNames));
}

void add_storage_fields(FrameworkFields& fields) {
  using S = FrameworkStorage;
  const auto bytes_of_one_copy = kinds::number(0, 8);  // 16 and 32 would be bits.
  for (const auto& [prefix, state] : {std::pair{"stores.bf16.", &S::bf16}, std::pair{"stores.fp16.", &S::fp16}}) {
    const auto add =
        section_of(fields, prefix, [member = state](auto& framework) -> auto& { return framework.stores.*member; });
    add("weights", &StateBytes::weights, bytes_of_one_copy);
    add("gradients", &StateBytes::gradients, bytes_of_one_copy);
    add("pass_gradients", &StateBytes::pass_gradients, bytes_of_one_copy);
    add("master_gradients", &StateBytes::master_gradients, bytes_of_one_copy);
    add("optimizer", &StateBytes::optimizer, kinds::number(0, 32));
  }
  const auto add = section_of(fields, "stores.", &Framework::stores);
  add("vocab_multiple", &S::vocab_multiple, kinds::whole(1, 1024));
  add("pipeline_keeps_gathered", &S::pipeline_keeps_gathered, kinds::yes_or_no());
  add("keeps_receive_buffers", &S::keeps_receive_buffers, kinds::yes_or_no());
  add("gathers_from_master", &S::gathers_from_master, kinds::yes_or_no());
  add("keeps_stage_outputs", &S::keeps_stage_outputs, kinds::yes_or_no());
  add("ddp_bucket_bytes", &S::ddp_bucket_bytes, kinds::number(0, 8));
  add("staging_buckets", &S::staging_buckets, kinds::whole(0, 16));
  const auto add_reserve = section_of(fields, "reserve.", &Framework::reserve);
  add_reserve("context", &FrameworkReserve::context, kinds::size());
  add_reserve("per_communicator", &FrameworkReserve::per_communicator, kinds::size());
  add_reserve("idle_communicators", &FrameworkReserve::idle_communicators, kinds::whole(0, 100));
  add_reserve("unfused_loss", &FrameworkReserve::unfused_loss, kinds::yes_or_no());
  add_reserve("fragmentation", &FrameworkReserve::fragmentation, kinds::fraction(0, 0.99));
}

const FrameworkFields& framework_fields() {
  static const FrameworkFields all = [] {
    FrameworkFields fields = {
        field<Framework>("name", &Framework::name, kinds::text()),
        field<Framework>("description", &Framework::description, kinds::text()),
        field<Framework>("stage_split", &Framework::stage_split, kinds::choice(kStageSplitNames))};
    add_ability_fields(fields);
    add_kernel_fields(fields);
    add_traffic_fields(fields);
    add_storage_fields(fields);
    return fields;
  }();
  return all;
}

}  // namespace

std::vector<std::string> framework_names() { return embedded_names(framework_presets()); }

Framework load_framework(const std::string& name_or_path) {
  const std::vector<SettingsLayer> layers =
      load_layers({"framework", framework_presets(), kFrameworkFileVersion}, name_or_path);
  if (!layers.front().is_preset) {
    throw InputError(printable(layers.front().name) +
                     ": a framework file starts from a preset; add 'base: " + kDefaultFramework + "' or the like");
  }
  Framework framework;
  framework.preset = layers.front().name;
  for (const SettingsLayer& layer : layers) {
    framework.name = layer.is_preset ? layer.name : std::filesystem::path(layer.name).stem().string();
    for (const Setting& setting : layer.settings) apply_setting(framework, setting, framework_fields());
  }
  return framework;
}

std::vector<SettingLine> framework_file_lines(const Framework& framework) {
  std::vector<SettingLine> lines = setting_lines(framework, framework_fields());
  lines.insert(lines.begin(), {{"version", std::to_string(kFrameworkFileVersion), ""}, {"base", framework.preset, ""}});
  return lines;
}

}  // namespace weft::parallel
