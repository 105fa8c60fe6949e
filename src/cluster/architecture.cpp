#include "cluster/architecture.h"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "cluster/cluster.h"
#include "cluster/fields.h"
#include "cluster/presets.h"

namespace weft::cluster {
namespace {

constexpr std::string_view kPriorPrefix = "priors.";
constexpr std::size_t kTreeCorrectionSizes = 21;

/// "256x128"
GemmTable::Tile parse_tile(const std::string& text) {
  const std::size_t cross = text.find('x');
  if (cross == std::string::npos) throw InputError(in_quotes(text) + " is not a tile such as 256x128");
  const auto side = kinds::number(1, 4096).parse;
  return {side(text.substr(0, cross)), side(text.substr(cross + 1))};
}

std::vector<Field<Architecture>> architecture_fields() {
  using A = Architecture;
  using T = TunerTable;
  const auto latencies = kinds::list(kinds::duration(), 3);
  const auto limits = kinds::list(kinds::byte_rate(), 3);
  const auto gemm = section("gemm", &A::gemm);
  const auto tuner = section("tuner", &A::tuner);
  std::vector<Field<A>> fields{
      field<A>("reference", &A::is_reference, kinds::yes_or_no()),
      field<A>("device_names", &A::device_names, kinds::list(kinds::text())),
      field<A>("arm_names", &A::arm_names, kinds::list(kinds::text())),
      field<A>("overlap_needs_one_connection", &A::overlap_needs_one_connection, kinds::yes_or_no()),
      field<A>("fp8_needs_transposes", &A::fp8_needs_transposes, kinds::yes_or_no()),
      field<A>("two_level_dispatch", &A::two_level_dispatch, kinds::yes_or_no()),
      field<A>("scale_up.kind", &A::scale_up, kinds::choice(kScaleUpNames)),
      field<A>("scale_up.link_rate", &A::scale_up_link_rate, kinds::byte_rate()),
      field<A>("scale_up.efficiency", &A::scale_up_efficiency, kinds::share()),
      gemm("tiles", &GemmTable::tiles, kinds::list(ValueKind<GemmTable::Tile>{parse_tile})),
      gemm("operand_cost", &GemmTable::operand_cost, kinds::number(0, 1000)),
      gemm("accumulation_stall", &GemmTable::accumulation_stall, kinds::number(0, 1)),
      gemm("accumulation_speed", &GemmTable::accumulation_speed, kinds::share()),
      gemm("roofline_order", &GemmTable::roofline_order, kinds::number(1, 100)),
      gemm("workspace", &GemmTable::workspace, kinds::size()),
      tuner("most_paths", &T::most_paths, kinds::whole(1, 1024)),
      tuner("local_paths", &T::local_paths, kinds::whole(1, 1024)),
      tuner("fastest_path", &T::fastest_path, kinds::byte_rate()),
      tuner("nic_share", &T::nic_share, kinds::share()),
      tuner("scale_up_share", &T::scale_up_share, kinds::share()),
      tuner("posting", &T::posting, kinds::duration()),
      tuner("ring_base", &T::ring_base, latencies),
      tuner("ring_scale_up_hop", &T::ring_scale_up_hop, latencies),
      tuner("ring_network_hop", &T::ring_network_hop, latencies),
      tuner("tree_base", &T::tree_base, latencies),
      tuner("tree_scale_up_hop", &T::tree_scale_up_hop, latencies),
      tuner("tree_network_hop", &T::tree_network_hop, latencies),
      tuner("ring_ll128", &T::ring_ll128, kinds::byte_rate()),
      tuner("ll", &T::ll, limits),
      tuner("tree", &T::tree, limits),
      tuner("tree_ll128", &T::tree_ll128, limits),
      tuner("nvls_efficiency", &T::nvls_efficiency, kinds::number(0, 1)),
      tuner("nvls_tree", &T::nvls_tree, kinds::list(kinds::byte_rate(), 2)),
      tuner("corrects_nvls_tree", &T::corrects_nvls_tree, kinds::yes_or_no()),
  };
  for (std::size_t protocol = 0; protocol < kProtocolNames.names.size(); ++protocol) {
    const auto row = [protocol](auto& architecture) -> auto& {
      return architecture.tuner.tree_correction.at(protocol);
    };
    fields.push_back(field<A>("tuner.tree_correction." + std::string(kProtocolNames.names.at(protocol)), row,
                              kinds::list(kinds::share(), kTreeCorrectionSizes)));
  }
  return fields;
}

}  // namespace

Architecture load_architecture(const std::string& name_or_path) {
  const std::vector<Field<Architecture>> fields = architecture_fields();
  Architecture architecture{name_or_path};
  // These may be left out.
  std::set<std::string> given{"reference", "arm_names", "scale_up.kind", "tuner.nvls_efficiency",
                              "tuner.corrects_nvls_tree"};
  const std::function<void(const Setting&)> apply = [&](const Setting& setting) {
    given.insert(setting.key);
    if (setting.key == "libraries") {
      for (const std::string& library : setting.items) {
        std::ranges::for_each(load_layers({"library", library_presets()}, library).back().settings, apply);
      }
    } else if (setting.key.starts_with(kPriorPrefix)) {
      double& prior = architecture.priors[setting.key.substr(kPriorPrefix.size())];
      setting.explain_errors([&] { prior = kinds::number(1e-9, 1e9).parse(setting.value); });
    } else {
      apply_setting(architecture, setting, fields);
    }
  };
  for (const SettingsLayer& layer : load_layers({"architecture", architecture_presets()}, name_or_path)) {
    architecture.is_reference = false;  // It is not inherited from a base.
    std::ranges::for_each(layer.settings, apply);
  }
  if (architecture.tuner.nvls_efficiency == 0) given.insert("tuner.nvls_tree");
  for (const Field<Architecture>& each : fields) {
    if (!given.contains(each.key)) throw InputError(printable(name_or_path) + ": '" + each.key + "' is missing");
  }
  return architecture;
}

std::span<const Architecture> architectures() {
  static const std::vector<Architecture> all = load_each(architecture_presets(), load_architecture);
  return all;
}

const Architecture& reference_architecture() {
  return *std::ranges::find_if(architectures(), &Architecture::is_reference);
}

const Architecture* find_architecture(std::string_view name) {
  const auto found = std::ranges::find(architectures(), name, &Architecture::name);
  return found == architectures().end() ? nullptr : &*found;
}

const Architecture* architecture_of_device(std::string_view device) {
  const auto match = [&](const Architecture& each) { return longest_match(each.device_names, device); };
  const Architecture& best = *std::ranges::max_element(architectures(), {}, match);
  return match(best) > 0 ? &best : nullptr;
}

std::size_t longest_match(std::span<const std::string> patterns, std::string_view device) {
  std::size_t longest = 0;
  for (const std::string& pattern : patterns) {
    const bool occurs = fnmatch(("*" + pattern + "*").c_str(), std::string(device).c_str(), 0) == 0;
    if (occurs) longest = std::max(longest, pattern.size());
  }
  return longest;
}

}  // namespace weft::cluster
