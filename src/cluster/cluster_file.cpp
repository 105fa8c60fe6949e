#include "cluster/cluster_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <utility>

#include "cluster/cluster_rules.h"
#include "cluster/corrections.h"
#include "cluster/fields.h"
#include "cluster/gpu_file.h"
#include "cluster/presets.h"
#include "cluster/slurm_topology.h"
#include "cluster/wiring.h"
#include "core/host_list.h"
#include "core/io/files.h"
#include "core/unit_text.h"

namespace weft::cluster {
namespace {

constexpr int kClusterFileVersion = 1;
constexpr std::size_t kMostFaults = 100'000;
constexpr std::string_view kGpuPrefix = "gpu.", kFrameworkPrefix = "frameworks.", kSlowPrefix = "slow.";
constexpr std::string_view kLeafPrefix = "fabric.leaves.", kPodPrefix = "fabric.pods.";

bool chooses_gpu(const Setting& setting) { return setting.key == "gpu" || setting.key == "gpu.base"; }

bool lists_switches(std::string_view key) {
  return key == "fabric.topology" || key.starts_with(kLeafPrefix) || key.starts_with(kPodPrefix);
}

/// Applies the settings of one file after another to a cluster.
class ClusterReader {
 public:
  ClusterReader(Cluster& cluster, Notes& notes) : cluster_(&cluster), notes_(&notes) {}

  /// `layer` must outlive the reader.
  void apply(SettingsLayer& layer, bool is_override) {
    std::ranges::stable_partition(layer.settings, chooses_gpu);
    ++layer_;
    const std::optional<Cluster> calibrated =
        corrections_ && !layer.settings.empty() ? std::optional(*cluster_) : std::nullopt;
    for (const Setting& setting : layer.settings) {
      apply(setting, layer.folder);
      given_[setting.key] = {&setting, layer_, is_override};
    }
    if (calibrated && corrections_) mark_changed_hardware(*calibrated, *cluster_, *corrections_);
  }

  void finish() {
    for (const char* key : kRequiredGpuKeys) {
      if (first_gpu_value_ == nullptr || given_.contains(std::string(kGpuPrefix) + key)) continue;
      first_gpu_value_->refuse(
          fmt::format("describes a GPU that lacks '{}'; add it, or put 'base: h100-sxm' or the like under 'gpu'", key));
    }
    settle_cluster(*cluster_, given_, *notes_);
  }

 private:
  void apply(const Setting& setting, const std::string& folder) {
    const std::string& key = setting.key;
    if (chooses_gpu(setting)) {
      setting.explain_errors([&] { cluster_->gpu = load_gpu(setting.value, folder); });
      first_gpu_value_ = nullptr;
    } else if (key.starts_with(kGpuPrefix)) {
      apply_gpu_value(setting);
    } else if (key.starts_with(kFrameworkPrefix)) {
      apply_framework_constant(setting);
    } else if (lists_switches(key)) {
      setting.explain_errors([&] { apply_switches(setting, folder); });
    } else if (key == "down" || key.starts_with(kSlowPrefix)) {
      setting.explain_errors([&] { apply_fault(setting); });
    } else if (key == "corrections" || key.starts_with(kCorrectionsPrefix)) {
      setting.explain_errors([&] { apply_correction(setting); });
    } else if (key == "base" || key == "version") {
      setting.refuse("cannot be varied; run the command once with each --cluster");
    } else {
      apply_setting(*cluster_, setting, cluster_fields(),
                    {"version", "base", "gpu", "corrections", "down", "slow.NAME", "fabric.topology",
                     "fabric.leaves.NAME", "fabric.pods.NAME"});
    }
  }

  void apply_gpu_value(const Setting& setting) {
    if (!cluster_->gpu) {
      cluster_->gpu = Gpu{.name = "custom"};
      first_gpu_value_ = &setting;
    }
    Setting inner = setting;
    inner.key.erase(0, kGpuPrefix.size());
    apply_setting(*cluster_->gpu, inner, gpu_fields());
  }

  void apply_framework_constant(const Setting& setting) {
    const std::string rest = setting.key.substr(kFrameworkPrefix.size());
    const std::size_t dot = rest.find('.');
    if (dot == std::string::npos) setting.refuse("takes that framework's constants, each as 'name: number'");
    setting.explain_errors([&] {
      cluster_->framework_constants[rest.substr(0, dot)][rest.substr(dot + 1)] = parse_number(setting.value);
    });
  }

  /// `corrections: none` drops those of the base.
  void apply_correction(const Setting& setting) {
    if (setting.key == "corrections") {
      if (lower(setting.value) != "none") throw InputError("give 'none', or the keys that 'weft calibrate' writes");
      corrections_.reset();
    } else {
      if (!corrections_) corrections_ = std::make_shared<Corrections>();
      read_correction(*corrections_, setting);
    }
    cluster_->calibration.corrections = corrections_;
  }

  /// A file that lists switches replaces those of its base.
  void apply_switches(const Setting& setting, const std::string& folder) {
    Fabric& fabric = cluster_->fabric;
    if (std::exchange(switches_layer_, layer_) != layer_) {
      fabric.leaves.clear();
      fabric.pods.clear();
      listed_names_ = 0;
      std::erase_if(given_, [](const auto& entry) { return lists_switches(entry.first); });
    } else if (setting.key == "fabric.topology" || given_.contains("fabric.topology")) {
      throw InputError("give either fabric.topology or fabric.leaves and fabric.pods");
    }
    if (setting.key == "fabric.topology") {
      const std::string path = std::filesystem::path(folder) / setting.value;
      SwitchTree tree = parse_slurm_topology(read_text_file(path, kMaxSettingsFile), path);
      for (const std::string& message : tree.warnings) notes_->warning(message);
      fabric.leaves = std::move(tree.leaves);
      fabric.pods = std::move(tree.pods);
      return;
    }
    const bool is_leaf = setting.key.starts_with(kLeafPrefix);
    NamedSwitch listed{setting.key.substr((is_leaf ? kLeafPrefix : kPodPrefix).size()),
                       is_leaf ? parse_hosts(setting.value) : expand_host_list(setting.value)};
    listed_names_ += listed.members.size();
    if (listed.members.empty()) throw InputError("the list is empty");
    if (listed_names_ > 2 * std::size_t{kMaxGpus}) throw InputError("the lists are past the limit of 2 million names");
    (is_leaf ? fabric.leaves : fabric.pods).push_back(std::move(listed));
  }

  /// `down` replaces the base's list, so `down: []` brings everything back up.
  void apply_fault(const Setting& setting) {
    std::map<std::string, double>& faults = cluster_->faults;
    if (setting.key == "down") {
      std::erase_if(faults, [](const auto& fault) { return fault.second == 0; });
      if (setting.value.empty()) return;
      for (const std::string& name : expand_host_list(setting.value)) faults[name] = 0;
    } else {
      const double share = parse_fitted_parameter(FittedParameter::NicEfficiency, setting.value);
      for (const std::string& name : expand_host_list(setting.key.substr(kSlowPrefix.size()))) {
        const bool is_down = faults.contains(name) && faults.at(name) == 0 && given_.at("down").layer == layer_;
        if (!is_down) faults[name] = share;
        given_[std::string(kSlowPrefix) + name] = {&setting, layer_};
      }
    }
    if (faults.size() > kMostFaults) throw InputError("more than the limit of 100,000 parts are slow or down");
  }

  Cluster* cluster_;
  Notes* notes_;
  GivenSettings given_;
  std::shared_ptr<Corrections> corrections_;
  int layer_ = 0, switches_layer_ = 0;
  std::size_t listed_names_ = 0;
  const Setting* first_gpu_value_ = nullptr;  // Set while the GPU is described key by key, without a base.
};

/// An unchanged preset is written by name, and any other GPU in full.
void add_gpu_lines(const Gpu& gpu, std::vector<SettingLine>& lines) {
  const std::vector<SettingLine> own = setting_lines(gpu, gpu_fields());
  if (find_embedded(gpu_presets(), gpu.name) != nullptr &&
      format_settings(own) == format_settings(setting_lines(load_gpu(gpu.name), gpu_fields()))) {
    return lines.push_back({"gpu", yaml_value(gpu.name)});
  }
  for (const SettingLine& line : own) lines.push_back({std::string(kGpuPrefix) + line.key, line.value});
}

void add_listed_lines(const Cluster& cluster, std::vector<SettingLine>& lines) {
  const auto add = [&](std::string_view prefix, const std::string& name, const std::string& value) {
    lines.push_back({std::string(prefix) + name, value});
  };
  for (const NamedSwitch& leaf : cluster.fabric.leaves) add(kLeafPrefix, leaf.name, yaml_hosts(leaf.members));
  for (const NamedSwitch& pod : cluster.fabric.pods) add(kPodPrefix, pod.name, yaml_hosts(pod.members));
  std::vector<std::string> down;
  for (const auto& [name, share] : cluster.faults) {
    if (share == 0) down.push_back(name);
    if (share > 0) add(kSlowPrefix, name, kinds::share().format(share));
  }
  if (!down.empty()) lines.push_back({"down", kinds::list(kinds::text()).format(down)});
  for (const auto& [framework, constants] : cluster.framework_constants) {
    for (const auto& [name, value] : constants)
      add(kFrameworkPrefix, framework + "." + name, fmt::format("{:.6g}", value));
  }
}

}  // namespace

std::vector<std::string> cluster_preset_names() { return embedded_names(cluster_presets()); }

std::vector<std::string> original_cluster_preset_names() {
  std::vector<std::string> names = cluster_preset_names();
  std::erase_if(names, [](const std::string& name) {
    return load_layers({"cluster", cluster_presets(), kClusterFileVersion}, name).size() > 1;
  });
  return names;
}

Cluster load_cluster(const std::string& name_or_path, Notes& notes, std::span<const Setting> overrides) {
  std::vector<SettingsLayer> layers = load_layers({"cluster", cluster_presets(), kClusterFileVersion}, name_or_path);
  Cluster cluster{.name = layers.back().name, .is_preset = layers.back().is_preset};
  SettingsLayer last{"", "", false, {overrides.begin(), overrides.end()}};
  ClusterReader reader(cluster, notes);
  for (SettingsLayer& layer : layers) reader.apply(layer, false);
  reader.apply(last, true);
  reader.finish();
  return cluster;
}

Cluster cluster_preset(const std::string& name, std::span<const Setting> overrides) {
  Notes unused;
  return load_cluster(name, unused, overrides);
}

Cluster with_nodes(Cluster cluster, int nodes, Notes& notes) {
  if (nodes > kMaxGpus / cluster.gpus_per_node) {
    throw InputError(fmt::format("{} are past the limit of {} GPUs", counted(nodes, "node"), format_integer(kMaxGpus)));
  }
  cluster.nodes = std::max(cluster.nodes, cluster.installed_nodes);
  const int up = nodes_up(cluster), down = cluster.nodes - up;
  if (nodes > up && !cluster.is_preset) {
    notes.notice(fmt::format("{} has {}{}; taking it as {} of the same kind", cluster.name, counted(up, "node"),
                             down > 0 ? " up" : "", format_integer(nodes)));
  }
  if (nodes > up && down > 0) cluster.installed_nodes = nodes + down;
  cluster.nodes = nodes;
  return cluster;
}

std::vector<SettingLine> cluster_file_lines(const Cluster& cluster) {
  std::vector<SettingLine> lines{{"version", std::to_string(kClusterFileVersion)}};
  if (cluster.gpu) add_gpu_lines(*cluster.gpu, lines);
  for (SettingLine& line : setting_lines(cluster, cluster_fields())) lines.push_back(std::move(line));
  add_listed_lines(cluster, lines);
  if (const auto& corrections = cluster.calibration.corrections) {
    for (SettingLine& line : correction_lines(*corrections)) lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace weft::cluster
