#include "cluster/gpu_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>

#include "cluster/fields.h"
#include "cluster/presets.h"

namespace weft::cluster {
namespace {

constexpr int kGpuFileVersion = 1;

ValueKind<const Architecture*> architecture_name() {
  return {[](const std::string& text) {
            if (const Architecture* found = find_architecture(lower(text))) return found;
            throw InputError(unknown_name_message("architecture", text, embedded_names(architecture_presets())));
          },
          [](const Architecture* architecture) { return architecture->name; }};
}

/// Only presets are recognised by their device's name, so these keys are never written.
template <typename Value>
Field<Gpu> device_field(const char* key, Value GpuNames::* member, const ValueKind<Value>& kind) {
  return only_if([](const Gpu&) { return false; }, field<Gpu>(key, &Gpu::device, member, kind));
}

/// Data sheets give memory's rate in bytes, so a small b is a slip that would cost a factor of eight. A
/// figure that no memory reaches in bytes was meant as bits.
ValueKind<BytesPerSecond> memory_rate() {
  const auto rate = kinds::plausible(kinds::byte_rate(), gigabytes_per_second(10), gigabytes_per_second(1e6));
  return {[rate](const std::string& text) {
            const BytesPerSecond value = rate.parse(text);
            if (text.find('B') != std::string::npos || 8 * value > gigabytes_per_second(10'000)) return value;
            throw InputError(in_quotes(text) + " counts bits; give the memory's rate in bytes, such as 3350GB/s");
          },
          rate.format};
}

}  // namespace

std::vector<std::string> gpu_preset_names() { return embedded_names(gpu_presets()); }

std::span<const Gpu> preset_gpus() {
  static const std::vector<Gpu> all = load_each(gpu_presets(), [](const std::string& name) { return load_gpu(name); });
  return all;
}

std::optional<std::string> gpu_preset_of_device(std::string_view device) {
  const auto match = [&](const Gpu& gpu) {
    return longest_match(gpu.device.excluded, device) > 0 ? 0 : longest_match(gpu.device.names, device);
  };
  const Gpu& best = *std::ranges::max_element(preset_gpus(), {}, match);
  return match(best) > 0 ? std::optional(best.name) : std::nullopt;
}

const Gpu* preset_with_data_sheet(const Gpu& gpu) {
  // Data sheets round the same rate differently, as 989 and 989.4 TFLOP/s.
  const auto is_close = [](auto a, auto b) { return std::abs(a / b - 1) < 0.01; };
  const auto memory_gap = [&](const Gpu& preset) { return std::abs(preset.memory / gpu.memory - 1); };
  const Gpu* nearest = nullptr;
  for (const Gpu& preset : preset_gpus()) {
    const bool matches = preset.architecture == gpu.architecture && preset.multiprocessors == gpu.multiprocessors &&
                         preset.scale_up_kind() == gpu.scale_up_kind() && is_close(preset.bf16_rate, gpu.bf16_rate) &&
                         is_close(preset.memory_rate, gpu.memory_rate);
    if (matches && (nearest == nullptr || memory_gap(preset) < memory_gap(*nearest))) nearest = &preset;
  }
  return nearest;
}

void settle_architecture(Gpu& gpu) {
  const auto has_mesh = [](const Architecture& each) { return each.scale_up == ScaleUpKind::Mesh; };
  if (!gpu.description.starts_with("AMD") || has_mesh(*gpu.architecture)) return;
  const Architecture* named = architecture_of_device(gpu.description);
  gpu.architecture = named != nullptr && has_mesh(*named) ? named : &*std::ranges::find_if(architectures(), has_mesh);
  gpu.profiled_on.reset();  // Only NVIDIA's GPUs can be profiled, so it came from a base.
}

const std::vector<Field<Gpu>>& gpu_fields() {
  const auto kernels = section("kernels", &Gpu::kernels);
  const auto power = section("power", &Gpu::power);
  const auto arithmetic = kinds::plausible(kinds::flop_rate(), teraflops(10), teraflops(1e7));
  const auto draw = kinds::plausible(kinds::power(), Watts(5), Watts(100'000));
  // A profile may have written zero for a reading that it lacked.
  const auto reading = kinds::plausible(kinds::power(), Watts(0), Watts(100'000));
  const auto moment = kinds::plausible(kinds::duration(), Seconds(), milliseconds(100));
  const auto achieved = kinds::fraction(0.01, 1.5);
  static const std::vector<Field<Gpu>> fields = {
      field<Gpu>("name", &Gpu::name, kinds::text()),
      field<Gpu>("description", &Gpu::description, kinds::text()),
      field<Gpu>("architecture", &Gpu::architecture, architecture_name()),
      device_field("device.chip", &GpuNames::chip, kinds::text()),
      device_field("device.names", &GpuNames::names, kinds::list(kinds::text())),
      device_field("device.excluded", &GpuNames::excluded, kinds::list(kinds::text())),
      field<Gpu>("multiprocessors", &Gpu::multiprocessors, kinds::whole(1, 10'000)),
      field<Gpu>("bf16_rate", &Gpu::bf16_rate, arithmetic),
      field<Gpu>("fp8_rate", &Gpu::fp8_rate, arithmetic),
      field<Gpu>("fp4_rate", &Gpu::fp4_rate, arithmetic),
      field<Gpu>("memory", &Gpu::memory, kinds::plausible(kinds::size(), mebibytes(256), gibibytes(16'384))),
      field<Gpu>("memory_rate", &Gpu::memory_rate, memory_rate()),
      field<Gpu>("nvlink_rate", &Gpu::nvlink_rate,
                 kinds::plausible(kinds::byte_rate(), gigabytes_per_second(2), gigabytes_per_second(1e6))),
      field<Gpu>("scale_up", &Gpu::scale_up, kinds::choice(kScaleUpNames)),
      field<Gpu>("host_rate", &Gpu::host_rate,
                 kinds::plausible(kinds::byte_rate(), gigabytes_per_second(1), gigabytes_per_second(1e4))),
      field<Gpu>("power_cap", &Gpu::power_cap, draw),
      field<Gpu>("profiled_on", &Gpu::profiled_on, kinds::text()),
      kernels("bf16_burst", &GpuKernels::bf16_burst, achieved),
      kernels("bf16_sustained", &GpuKernels::bf16_sustained, achieved),
      kernels("fp8_burst", &GpuKernels::fp8_burst, achieved),
      kernels("fp8_sustained", &GpuKernels::fp8_sustained, achieved),
      kernels("ramp_depth", &GpuKernels::ramp_depth, kinds::number(0, 10'000)),
      kernels("memory", &GpuKernels::memory, achieved),
      kernels("shortest", &GpuKernels::shortest, moment),
      kernels("launch", &GpuKernels::launch, moment),
      kernels("expert_gap", &GpuKernels::expert_gap, moment),
      kernels("blockwise", &GpuKernels::blockwise, achieved),
      kernels("blockwise_gradient", &GpuKernels::blockwise_gradient, achieved),
      power("idle", &GpuPower::idle, reading),
      power("memory", &GpuPower::memory, reading),
      power("products", &GpuPower::gemms, reading),
  };
  return fields;
}

Gpu load_gpu(const std::string& name_or_path, const std::string& folder) {
  Gpu gpu;
  std::set<std::string> given;
  const std::string by_figures =
      fmt::format(". Describe any other GPU by its figures, under 'gpu' or in a GPU file: {}",
                  join_words(std::vector<std::string>(kRequiredGpuKeys.begin(), kRequiredGpuKeys.end()), "and"));
  const std::vector<SettingsLayer> layers =
      load_layers({"GPU", gpu_presets(), kGpuFileVersion, by_figures}, name_or_path, folder);
  for (const SettingsLayer& layer : layers) {
    gpu.name = layer.is_preset ? layer.name : std::filesystem::path(layer.name).stem().string();
    for (const Setting& setting : layer.settings) {
      apply_setting(gpu, setting, gpu_fields());
      given.insert(setting.key);
    }
  }
  for (const char* key : kRequiredGpuKeys) {
    if (given.contains(key)) continue;
    throw InputError(fmt::format("{}: '{}' is missing; add it, or start from a preset with 'base: h100-sxm'",
                                 printable(layers.back().name), key));
  }
  settle_architecture(gpu);
  return gpu;
}

std::vector<SettingLine> gpu_file_lines(const Gpu& gpu) {
  std::vector<SettingLine> lines = setting_lines(gpu, gpu_fields());
  lines.insert(lines.begin(), {"version", std::to_string(kGpuFileVersion)});
  return lines;
}

}  // namespace weft::cluster
