#include "calibrate/gpu_fit.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "calibrate/least_squares.h"
#include "cluster/gpu_file.h"
#include "core/statistics.h"
#include "core/unit_text.h"
#include "step/costs/gemm.h"

namespace weft::calibrate {
namespace {
using namespace cluster;
using namespace node;

// No kernel beats its data sheet by much, and none that is healthy reaches only a twentieth of it.
constexpr double kLeastSheetShare = 0.05;
constexpr double kMostSheetShare = 1.2;

struct GemmSample {
  layers::Gemm gemm;
  Seconds time;
};

double rounded_to(double value, double steps_per_unit) { return std::round(value * steps_per_unit) / steps_per_unit; }

std::optional<Watts> whole_watts(std::optional<Watts> power) {
  return power ? std::optional(Watts(std::round(power->value()))) : std::nullopt;
}

std::vector<GemmSample> samples_of(const std::vector<GemmTiming>& timings, std::string_view group,
                                   std::optional<GemmPrecision> type = {}) {
  std::vector<GemmSample> samples;
  for (const GemmTiming& timing : timings) {
    if (timing.group == group && (!type || timing.gemm.type == *type))
      samples.push_back({modelled_gemm(timing.gemm), timing.time});
  }
  return samples;
}

/// The other groups show how the GPU behaves at the edges; the constants are for what training runs.
std::vector<GemmSample> layer_samples(const GpuProfile& profile, GemmPrecision type) {
  return samples_of(profile.bursts, "layer", type);
}

LeastSquares::Vector log_errors(const Gpu& gpu, const std::vector<GemmSample>& samples) {
  LeastSquares::Vector errors;
  for (const auto& [gemm, time] : samples) errors.push_back(std::log(step::burst_time(gpu, gemm) / time));
  return errors;
}

/// A step's time is a sum, so long GEMMs matter more than short ones: each counts by the root of its time.
LeastSquares::Vector sample_weights(const std::vector<GemmSample>& samples) {
  LeastSquares::Vector weights;
  for (const GemmSample& sample : samples) weights.push_back(std::sqrt(sample.time.value()));
  return weights;
}

std::vector<double> relative_errors(const Gpu& gpu, const std::vector<GemmSample>& samples) {
  std::vector<double> errors = log_errors(gpu, samples);
  for (double& error : errors) error = std::abs(std::expm1(error));
  return errors;
}

/// Fits one precision's burst rate to the timed GEMMs, and with `fits_ramp` the ramp depth too. Both are left rounded.
void fit_burst_rate(Gpu& gpu, double& burst, bool fits_ramp, const std::vector<GemmSample>& samples) {
  constexpr double kRampUnit = 100;  // It makes the two unknowns alike in size.
  const auto residuals = [&](const LeastSquares::Vector& point) {
    burst = std::exp(point[0]);
    gpu.kernels.ramp_depth = point[1] * kRampUnit;
    return log_errors(gpu, samples);
  };
  LeastSquares problem{.residuals = residuals, .lower = {std::log(0.01), 0}, .upper = {std::log(4), 2000 / kRampUnit}};
  problem.weights = sample_weights(samples);
  LeastSquares::Vector point{std::log(burst), gpu.kernels.ramp_depth / kRampUnit};
  problem.descend(point, fits_ramp ? std::vector<std::size_t>{0, 1} : std::vector<std::size_t>{0});
  burst = rounded_to(std::exp(point[0]), 1000);
  gpu.kernels.ramp_depth = std::round(point[1] * kRampUnit);
}

/// The sustained rate over the burst rate, for GEMMs that are long enough to reach the cap.
double sustained_over_burst(const GpuProfile& profile, GemmPrecision type) {
  constexpr Seconds kLong = microseconds(200);
  std::vector<double> ratios;
  for (const GemmTiming& sustained : profile.sustained) {
    if (sustained.gemm.type != type || sustained.time < kLong) continue;
    const auto burst = std::ranges::find(profile.bursts, sustained.gemm, &GemmTiming::gemm);
    if (burst != profile.bursts.end()) ratios.push_back(burst->time / sustained.time);
  }
  if (ratios.empty())
    throw InputError(fmt::format("the profile has no sustained {} GEMMs", kGemmPrecisionNames.name(type)));
  return std::clamp(median(ratios), 0.2, 1.0);
}

void require_possible(const Gpu& gpu, std::string_view what, double share) {
  if (share >= kLeastSheetShare && share <= kMostSheetShare) return;
  throw InputError(
      fmt::format("the measured {} is {} of the data sheet's for {}; give this GPU's data sheet with --base", what,
                  format_percent(share), in_quotes(gpu.name)));
}

void fit_memory_and_launches(Gpu& gpu, const GpuProfile& profile) {
  gpu.kernels.shortest = Seconds(std::max(rounded_to(profile.queued_launch.value(), 1e8), 1e-8));
  gpu.kernels.launch = Seconds(std::max(rounded_to(profile.host_launch.value(), 1e8), 1e-8));
  const ElementwiseTiming& largest = *std::ranges::max_element(profile.elementwise, {}, &ElementwiseTiming::traffic);
  gpu.kernels.memory = rounded_to(largest.traffic / (largest.time - profile.queued_launch) / gpu.memory_rate, 1000);
  require_possible(gpu, "memory bandwidth", gpu.kernels.memory);
}

void fit_gemm_rates(Gpu& gpu, const GpuProfile& profile, GemmPrecision type, const std::vector<GemmSample>& samples) {
  const bool fp8 = type == GemmPrecision::Fp8;
  double& burst = fp8 ? gpu.kernels.fp8_burst : gpu.kernels.bf16_burst;
  fit_burst_rate(gpu, burst, !fp8, samples);
  require_possible(gpu, fp8 ? "FP8 rate" : "BF16 rate", burst);
  (fp8 ? gpu.kernels.fp8_sustained : gpu.kernels.bf16_sustained) =
      rounded_to(burst * sustained_over_burst(profile, type), 1000);
}

/// Fits one of `gpu`'s constants, to between 0.05 and `most` times `unit`. Without samples it keeps its value.
template <typename Value>
void fit_constant(const Gpu& gpu, Value& constant, Value unit, double most, const std::vector<GemmSample>& samples) {
  constexpr double kLeast = 0.05;
  if (samples.empty()) return;
  const auto residuals = [&](const LeastSquares::Vector& point) {
    constant = unit * point[0];
    return log_errors(gpu, samples);
  };
  const LeastSquares problem{
      .residuals = residuals, .lower = {kLeast}, .upper = {most}, .weights = sample_weights(samples)};
  LeastSquares::Vector point{1};
  problem.descend(point, std::vector<std::size_t>{0});
  constant = unit * rounded_to(point[0], 100);
}

void fit_variants(Gpu& gpu, const GpuProfile& profile) {
  std::vector<GemmSample> blockwise, gradients;
  for (const GemmSample& sample : samples_of(profile.variants, "scaled", GemmPrecision::Fp8Blockwise)) {
    if (gpu.fp8_rate) (sample.gemm.sums_tokens ? gradients : blockwise).push_back(sample);
  }
  fit_constant(gpu, gpu.kernels.blockwise, 1.0, kMostSheetShare, blockwise);
  fit_constant(gpu, gpu.kernels.blockwise_gradient, 1.0, kMostSheetShare, gradients);
  const auto type = gpu.fp8_rate ? std::nullopt : std::optional(GemmPrecision::Bf16);
  fit_constant(gpu, gpu.kernels.expert_gap, microseconds(1), 100, samples_of(profile.variants, "experts", type));
}

/// Offloading copies as much in one direction as in the other, so the slower one counts.
void fit_host_rate(Gpu& gpu, const GpuProfile& profile) {
  if (!profile.to_host || !profile.from_host) return;
  const double gigabytes = std::min(*profile.to_host, *profile.from_host) / gigabytes_per_second(1);
  gpu.host_rate = gigabytes_per_second(std::clamp(std::round(gigabytes), 1.0, 1e4));
}

void copy_device_facts(Gpu& gpu, const GpuProfile& profile) {
  const GpuDevice& device = profile.device;
  gpu.multiprocessors = device.multiprocessors;
  gpu.memory = mebibytes(std::floor(device.memory / mebibytes(1)));
  gpu.power_cap = profile.power_cap.value_or(gpu.power_cap);
  const auto is_believable = [](std::optional<Watts> draw) { return draw >= Watts(5) && draw <= Watts(100'000); };
  if (std::ranges::all_of(std::array{profile.power.launch_bound, profile.power.memory_bound, profile.power.bf16},
                          is_believable)) {
    gpu.power.idle = whole_watts(profile.power.launch_bound);
    gpu.power.memory = whole_watts(profile.power.memory_bound);
    gpu.power.gemms = whole_watts(profile.power.bf16);
  }
  const std::string driver = profile.driver_version.empty() ? "" : ", driver " + profile.driver_version;
  gpu.profiled_on = fmt::format("{}{}, cuBLAS {}", device.name, driver, device.cublas_version);
}

}  // namespace

layers::Gemm modelled_gemm(const GemmProblem& timed) {
  using enum layers::GemmFormat;
  constexpr std::array kFormats{Bits16, Fp8, BlockScaledFp8, BlockwiseFp8};  // By GemmPrecision.
  return {.m = static_cast<double>(timed.m),
          .n = static_cast<double>(timed.n),
          .k = static_cast<double>(timed.k),
          .batch = static_cast<double>(timed.batch),
          .format = kFormats.at(static_cast<std::size_t>(timed.type)),
          .result_bytes = timed.accumulates() ? 8.0 : 2.0,
          .grouped = timed.grouped,
          .sums_tokens = timed.accumulates()};
}

std::optional<std::string> matching_gpu_preset(const GpuDevice& device) {
  for (const Gpu& gpu : preset_gpus()) {
    const bool has_chip = (" " + device.name).find(" " + gpu.device.chip) != std::string::npos;
    if (!has_chip || longest_match(gpu.device.excluded, device.name) > 0) continue;
    if (gpu.multiprocessors == device.multiprocessors && std::abs(gpu.memory / device.memory - 1) < 0.1)
      return gpu.name;
  }
  return {};
}

GpuFit fit_gpu(Gpu data_sheet, const GpuProfile& profile) {
  GpuFit fit{.gpu = std::move(data_sheet)};
  Gpu& gpu = fit.gpu;
  std::vector<GemmSample> samples = layer_samples(profile, GemmPrecision::Bf16);
  if (samples.empty() || profile.elementwise.empty()) {
    throw InputError("the profile has no BF16 layer GEMMs or no element-wise kernels; run 'weft profile' again");
  }
  copy_device_facts(gpu, profile);
  fit_memory_and_launches(gpu, profile);
  fit_gemm_rates(gpu, profile, GemmPrecision::Bf16, samples);
  if (const auto fp8 = layer_samples(profile, GemmPrecision::Fp8); gpu.fp8_rate && !fp8.empty()) {
    fit_gemm_rates(gpu, profile, GemmPrecision::Fp8, fp8);
    samples.insert(samples.end(), fp8.begin(), fp8.end());
  }
  fit_variants(gpu, profile);
  fit_host_rate(gpu, profile);
  const std::vector<double> errors = relative_errors(gpu, samples);
  fit.gemms = static_cast<int>(errors.size());
  fit.mean_error = mean(errors);
  fit.worst_error = std::ranges::max(errors);
  for (const char* group : {"experts", "scaled", "adapter"}) {
    const std::vector<double> of_group = relative_errors(gpu, samples_of(profile.variants, group));
    if (!of_group.empty()) fit.variants.push_back({group, static_cast<int>(of_group.size()), mean(of_group)});
  }
  return fit;
}

std::string fitted_gpu_file(const GpuFit& fit) {
  std::vector<SettingLine> lines = gpu_file_lines(fit.gpu);
  std::erase_if(lines, [](const SettingLine& line) { return line.key == "name"; });  // The file's own name serves.
  return fmt::format(
             "# Written by 'weft profile'. The kernel model is {} off on average over {} timed GEMMs.\n"
             "# In a cluster file, give this file's path as 'gpu'.\n",
             format_percent(fit.mean_error), fit.gemms) +
         format_settings(lines);
}

}  // namespace weft::calibrate
