#include "plan/launch/launch.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/text.h"
#include "parallel/layout_fields.h"
#include "parallel/recipe_fields.h"
#include "plan/launch/writer.h"

namespace weft::plan {
namespace {
using namespace parallel;

/// The layout's fields that every writer deals with.
constexpr std::array<std::string_view, 18> kPlainLayoutKeys{"dp",
                                                            "tp",
                                                            "pp",
                                                            "vpp",
                                                            "cp",
                                                            "ep",
                                                            "expert_tp",
                                                            "sp",
                                                            "micro_batch",
                                                            "zero",
                                                            "shard_size",
                                                            "recompute",
                                                            "schedule",
                                                            "rank_order",
                                                            "first_stage_layers",
                                                            "last_stage_layers",
                                                            "overlap",
                                                            "gpus_per_domain"};

const LaunchWriter& writer_of(EmitTarget target) {
  if (target == EmitTarget::Megatron) return megatron_writer();
  if (target == EmitTarget::Torchtitan) return torchtitan_toml_writer();
  return target == EmitTarget::TorchtitanMain ? torchtitan_main_writer() : deepspeed_writer();
}

void require_plain_layers(const model::Model& model) {
  for (const model::Block block : model.layer_blocks()) {
    const layers::Layer& layer = model.layer(block);
    if (layer.mixer == nullptr || layer.mlp == nullptr) {
      throw InputError(
          "--emit cannot write settings for a hybrid model, whose stages a framework splits by its own pattern of "
          "layers; leave --emit out");
    }
    if (layer.mixer->traits.emits) continue;
    throw InputError(
        fmt::format("--emit cannot write settings for {} layers, which need flags of their own; leave --emit out",
                    layer.mixer->traits.title));
  }
}

/// A preset must be one of the writer's own. A file need only build on the same preset as one of them does.
bool writes_for(const LaunchWriter& writer, const Framework& framework) {
  const bool is_preset = std::ranges::count(framework_names(), framework.name) > 0;
  return std::ranges::any_of(writer.frameworks, [&](const std::string& name) {
    return load_framework(name).preset == framework.preset && (!is_preset || name == framework.name);
  });
}

void refuse_unknown_tunings(const LaunchWriter& writer, const Layout& layout) {
  for (const LayoutField& field : layout_fields()) {
    const bool is_known =
        std::ranges::count(kPlainLayoutKeys, field.key) > 0 || std::ranges::count(writer.keys, field.key) > 0;
    refuse_setting(!is_known && field.value(layout) != field.value(Layout{}), writer, field.flag(), "leave it out");
  }
}

Remarks remark_on_unknown_settings(const LaunchWriter& writer, const Recipe& recipe) {
  std::vector<std::string> unknown;
  for (const RecipeField& field : recipe_fields()) {
    const RecipeValue value = field.value(recipe);
    if (!value || std::ranges::count(writer.keys, field.key) > 0) continue;
    const std::string text = std::visit([](const auto& each) { return fmt::format("{}", each); }, *value);
    const bool is_switch = field.type == RecipeField::Type::Switch;
    if (text == field.usual || (text == "false" && field.usual == "off")) continue;
    unknown.push_back(is_switch ? field.flag(text == "true") : field.flag() + " " + text);
  }
  if (unknown.empty()) return {};
  return {fmt::format("The prediction assumes weft's {}, which nothing here sets.", join_words(unknown, "and"))};
}

}  // namespace

std::string implied_framework(std::optional<EmitTarget> target) {
  return target ? writer_of(*target).frameworks.front() : kDefaultFramework;
}

void require_emittable(EmitTarget target, const Job& job) {
  const LaunchWriter& writer = writer_of(target);
  require_plain_layers(job.model);
  if (!writes_for(writer, job.framework)) {
    throw InputError(fmt::format("--emit {} writes settings for {}, not for {}; leave --framework out",
                                 kEmitTargetNames.name(target), join_words(writer.frameworks, "or"),
                                 printable(job.framework.name)));
  }
  writer.require(job);
}

LaunchSettings launch_settings(EmitTarget target, const Job& job, const Layout& layout) {
  const LaunchWriter& writer = writer_of(target);
  if (const std::optional<std::string> missing = missing_model_code(job)) throw InputError(*missing);
  refuse_unknown_tunings(writer, layout);
  LaunchSettings settings{writer.version, writer.format, "", remark_on_unknown_settings(writer, job.recipe)};
  if (const int block = layout.gpus_per_domain.value_or(job.gpus);
      job.gpus > block && job.gpus % block != 0 && job.cluster.domain_size() > job.cluster.gpus_per_node) {
    settings.remarks.push_back(
        fmt::format("The prediction has the ranks in blocks of {} GPUs, each in one NVLink domain. Slurm's --segment "
                    "needs blocks that divide the job, so choose the nodes with --nodelist.",
                    block));
  }
  settings.text = writer.write(job, layout, settings.remarks);
  return settings;
}

}  // namespace weft::plan
