#include "render/text/parts.h"

namespace weft::render {
namespace {

std::string measured_watts(std::optional<Watts> power) { return cell_of(power, format_power, "-"); }

std::string measured_teraflops(const node::GemmTiming& timing) {
  return format_number(timing.gemm.flops() / timing.time / teraflops(1));
}

std::string square_gemms_table(const node::GpuProfile& profile) {
  Table table({"<Square GEMM", "Burst TFLOP/s", "Sustained TFLOP/s", "Clock MHz"});
  for (const node::GemmTiming& burst : profile.bursts) {
    const auto sustained = std::ranges::find(profile.sustained, burst.gemm, &node::GemmTiming::gemm);
    if (burst.group != "square" || sustained == profile.sustained.end()) continue;
    table.add_row({fmt::format("{:<4} {}", node::kGemmPrecisionNames.name(burst.gemm.type), burst.gemm.m),
                   measured_teraflops(burst), measured_teraflops(*sustained),
                   cell_of(sustained->clock_mhz, format_integer, "-")});
  }
  return table.text();
}

std::string other_measurements_table(const node::GpuProfile& profile) {
  Table table = label_table();
  const auto largest = std::ranges::max_element(profile.elementwise, {}, &node::ElementwiseTiming::traffic);
  if (largest != profile.elementwise.end()) {
    table.add_row({"Memory", format_rate(largest->traffic / largest->time) + ", read plus written"});
  }
  if (profile.to_host && profile.from_host) {
    table.add_row({"Host copies", fmt::format("{} to pinned memory, {} back", format_rate(*profile.to_host),
                                              format_rate(*profile.from_host))});
  }
  table.add_row({"Empty kernel", fmt::format("{} queued, {} from the host", format_duration(profile.queued_launch),
                                             format_duration(profile.host_launch))});
  const node::PowerStates& power = profile.power;
  table.add_row({"Power", !power.bf16 ? "not measured: NVML did not report it"
                                      : fmt::format("idle {}, launches {}, memory {}, BF16 {}, FP8 {}; cap {}",
                                                    measured_watts(power.idle), measured_watts(power.launch_bound),
                                                    measured_watts(power.memory_bound), measured_watts(power.bf16),
                                                    measured_watts(power.fp8), measured_watts(profile.power_cap))});
  if (profile.highest_temperature_c)
    table.add_row({"Temperature", fmt::format("{} C at most", *profile.highest_temperature_c)});
  return table.text();
}

std::string gpu_fit_text(const calibrate::GpuFit& fit) {
  const cluster::GpuKernels& kernels = fit.gpu.kernels;
  Table table = label_table();
  const auto add_rates = [&](const char* type, double burst, double sustained) {
    table.add_row({type, fmt::format("{} in a burst, {} sustained", format_percent(burst), format_percent(sustained))});
  };
  add_rates("BF16", kernels.bf16_burst, kernels.bf16_sustained);
  if (fit.gpu.fp8_rate) add_rates("FP8", kernels.fp8_burst, kernels.fp8_sustained);
  table.add_row({"Memory", format_percent(kernels.memory)});
  table.add_row(
      {"Model error", fmt::format("{} on average and {} at worst, over {} GEMMs of training layers",
                                  format_percent(fit.mean_error), format_percent(fit.worst_error), fit.gemms)});
  for (const auto& [group, gemms, mean_error] : fit.variants) {
    const char* kind = group == "experts"  ? "grouped GEMMs"
                       : group == "scaled" ? "GEMMs with row or block scales"
                                           : "GEMMs of LoRA adapters";
    table.add_row({"", fmt::format("{} on average over {} {}", format_percent(mean_error), gemms, kind)});
  }
  return fmt::format("Fitted, as shares of the data sheet of {}:\n{}", printable(fit.gpu.name), table.text(2));
}

}  // namespace

std::string text_view(const api::ProfileRecord& record) {
  const node::GpuProfile& profile = record.profile;
  const node::GpuDevice& device = profile.device;
  return paragraph(fmt::format("{}: {} multiprocessors, {}, CUDA {}, cuBLAS {}", device.name, device.multiprocessors,
                               format_size(device.memory), device.cuda_version, device.cublas_version)) +
         "\n" + square_gemms_table(profile) + "\n" + other_measurements_table(profile) +
         (record.fit ? "\n" + gpu_fit_text(*record.fit) : "");
}

}  // namespace weft::render
