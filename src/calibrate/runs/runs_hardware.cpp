#include "calibrate/runs/runs_hardware.h"

#include <fmt/core.h>

#include <cmath>
#include <vector>

#include "cluster/cluster_file.h"
#include "cluster/gpu_file.h"

namespace weft::calibrate {
namespace {
using namespace cluster;

constexpr BytesPerSecond kOmniPathRate = gigabits_per_second(100);

/// Higher is more similar. The NVLink domain counts most. EFA machines differ from the others in more than their
/// rate, so the kind of NIC comes next, ahead of the scale-up network and the GPU.
int likeness_to_run(const Cluster& preset, const Gpu& gpu, const RunHardware& hardware) {
  if (!preset.gpu) return 0;
  const bool same_network = (preset.nic_kind == NicKind::Efa) == (hardware.nic_kind == NicKind::Efa);
  const bool same_domain = !preset.nvlink_domain || preset.gpu->name == gpu.name;
  const bool must_match = preset.nvlink_domain && preset.gpu->name == gpu.name;
  return (must_match ? 64 : 0) + (same_domain ? 32 : 0) + (same_network ? 16 : 0) +
         (preset.scale_up_kind() == gpu.scale_up_kind() ? 8 : 0) +
         (preset.gpu->architecture == gpu.architecture ? 4 : 0) + (preset.gpu->name == gpu.name ? 2 : 0) + 1;
}

Cluster nearest_cluster_preset(const Gpu& gpu, const RunHardware& hardware) {
  Cluster nearest;
  for (const std::string& name : original_cluster_preset_names()) {
    Cluster preset = cluster_preset(name);
    if (likeness_to_run(preset, gpu, hardware) > likeness_to_run(nearest, gpu, hardware)) nearest = std::move(preset);
  }
  return nearest;
}

/// Assumes NICs of the usual rate if they add up to `line_rate` and divide evenly among the GPUs, and otherwise one
/// NIC for each GPU.
int nics_for_line_rate(BytesPerSecond line_rate, BytesPerSecond usual_rate, int gpus_per_node) {
  const double count = line_rate / usual_rate;
  if (count < 1) return 1;
  const int whole = count <= 64 && count == std::floor(count) ? static_cast<int>(count) : gpus_per_node;
  return gpus_per_node % whole == 0 || whole % gpus_per_node == 0 ? whole : gpus_per_node;
}

}  // namespace

NicKind parse_run_fabric(std::string_view text) {
  const std::string word = lower(text);
  if (word == "ib") return NicKind::InfiniBand;
  if (word == "opa") return NicKind::OmniPath;
  return kNicNames.parse(text);
}

Cluster cluster_of_run(const RunHardware& hardware) {
  const Cluster preset = nearest_cluster_preset(load_gpu(hardware.gpu), hardware);
  std::vector<Setting> changes;
  const auto change = [&changes](const char* key, const std::string& value) {
    changes.push_back({key, value, {value}, "the row's hardware"});
  };
  const int gpus_per_node = hardware.gpus_per_node.value_or(preset.gpus_per_node);
  const BytesPerSecond line_rate =
      hardware.line_rate.value_or(preset.line_rate() * gpus_per_node / preset.gpus_per_node);
  const int nics = nics_for_line_rate(
      line_rate, hardware.nic_kind == NicKind::OmniPath ? kOmniPathRate : preset.nic_rate, gpus_per_node);
  change("gpu", hardware.gpu);
  change("gpus_per_node", std::to_string(gpus_per_node));
  change("nics_per_node", std::to_string(nics));
  change("nic_rate", fmt::format("{}Gbps", line_rate / nics / gigabits_per_second(1)));
  if (hardware.nic_kind) change("nic_kind", std::string(kNicNames.name(*hardware.nic_kind)));
  if (hardware.nvlink_domain && hardware.nvlink_domain != preset.domain_size())
    change("nvlink_domain", std::to_string(*hardware.nvlink_domain));
  if (hardware.power_cap) change("gpu.power_cap", fmt::format("{}W", hardware.power_cap->value()));
  return cluster_preset(preset.name, changes);
}

}  // namespace weft::calibrate
