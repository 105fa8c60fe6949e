#include "node/profile/gpu_profile.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <future>

#include "core/statistics.h"

namespace weft::node {
namespace {

struct ProfileShape {
  std::string_view group;
  GemmProblem gemm;
  bool sustain = false;  ///< Whether it is also timed under the power cap, which takes five times as long.
};

using Shapes = std::vector<ProfileShape>;

struct LinearLayer {
  int in, out;
};

// One GPU's share of the layers of models from 125M to 405B parameters.
constexpr std::array<LinearLayer, 14> kLayers{{
    {768, 2304},    // GPT-2 small, QKV
    {4096, 1024},   // GPT-2 medium, MLP down
    {2048, 1408},   // a fine-grained expert
    {2048, 8192},   // 1B, MLP up
    {512, 4096},    // 8B, attention output, tensor parallel 8
    {4096, 1536},   // 8B, QKV, tensor parallel 4
    {4096, 4096},   // 8B, attention output
    {14336, 4096},  // 8B, MLP down
    {4096, 28672},  // 8B, MLP gate and up
    {8192, 1280},   // 70B, QKV, tensor parallel 8
    {3584, 8192},   // 70B, MLP down, tensor parallel 8
    {7168, 2048},   // a DeepSeek-V3 expert
    {12288, 6144},  // 175B, MLP up, tensor parallel 8
    {16384, 13312}  // 405B, MLP gate and up, tensor parallel 8
}};

void add_layer(Shapes& shapes, GemmPrecision type, int tokens, LinearLayer layer) {
  const bool sustain = tokens == (type == GemmPrecision::Bf16 ? 4096 : 8192);
  shapes.push_back({"layer", {type, GemmPass::Forward, tokens, layer.out, layer.in}, sustain || tokens == 1024});
  shapes.push_back(
      {"layer", {type, GemmPass::InputGradient, tokens, layer.in, layer.out}, sustain && type == GemmPrecision::Bf16});
  shapes.push_back(
      {"layer", {type, GemmPass::WeightGradient, layer.out, layer.in, tokens}, sustain && type == GemmPrecision::Bf16});
}

/// Counts of 128 x 256 tiles at, just past and between whole waves of multiprocessors.
void add_waves(Shapes& shapes, int multiprocessors) {
  constexpr int kTilesPerRow = 12;
  const int rows = (multiprocessors + kTilesPerRow / 2) / kTilesPerRow;
  for (const int count : {rows / 4, rows / 2, rows * 3 / 4, rows, rows + 1, rows * 3 / 2, rows * 2, rows * 2 + 1,
                          rows * 3, rows * 3 + 1}) {
    if (count > 0) shapes.push_back({"waves", {.m = 128 * count, .n = 256 * kTilesPerRow, .k = 4096}});
  }
}

/// The GEMMs that a profile times.
Shapes profile_shapes(int multiprocessors) {
  Shapes shapes;
  for (const int tokens : {256, 1024, 4096, 8192}) {
    for (const LinearLayer& layer : kLayers) add_layer(shapes, GemmPrecision::Bf16, tokens, layer);
  }
  for (const int depth : {64, 128, 256, 512, 1024}) shapes.push_back({"depth", {.m = 8192, .n = 8192, .k = depth}});
  add_waves(shapes, multiprocessors);
  // GPT-2's vocabulary as it is and padded, and widths that are multiples of only 8 and 2.
  for (const int width : {50257, 50304, 4104, 5462}) {
    shapes.push_back({"unaligned", {.m = 4096, .n = width, .k = 2048}});
  }
  // The two GEMMs of attention without a fused kernel, for 16 heads.
  for (const int head : {64, 96, 128}) {
    shapes.push_back({"attention", {.m = 2048, .n = 2048, .k = head, .batch = 16}});
    shapes.push_back({"attention", {GemmPrecision::Bf16, GemmPass::InputGradient, 2048, head, 2048, 16}});
  }
  for (const GemmPrecision type : {GemmPrecision::Bf16, GemmPrecision::Fp8}) {
    for (int side = 256; side <= 16384; side *= 2) {
      shapes.push_back({"square", {type, GemmPass::Forward, side, side, side}, side >= 1024});
    }
  }
  for (const int tokens : {2048, 8192}) {
    for (const LinearLayer& layer : kLayers) add_layer(shapes, GemmPrecision::Fp8, tokens, layer);
  }
  return shapes;
}

struct ExpertLoad {
  int hidden, width;    ///< Of the model, and of one expert's gated MLP.
  int experts, tokens;  ///< On one GPU, and for each of them on average.
};

// Each takes at most a few milliseconds and 3 GiB.
constexpr std::array<ExpertLoad, 18> kExpertLoads{{
    {2048, 768, 128, 32},
    {2048, 768, 64, 256},
    {2048, 768, 16, 1000},
    {2048, 768, 16, 4096},  // Qwen3-30B
    {4096, 1536, 32, 64},
    {4096, 1536, 16, 320},
    {4096, 1536, 8, 2048},
    {4096, 1536, 4, 8192},  // Qwen3-235B
    {7168, 2048, 16, 32},
    {7168, 2048, 8, 160},
    {7168, 2048, 8, 1024},
    {7168, 2048, 4, 4096},  // DeepSeek-V3
    {2880, 2880, 32, 128},
    {2880, 2880, 16, 512},
    {2880, 2880, 4, 3000},  // gpt-oss
    {4096, 14336, 4, 256},
    {4096, 14336, 2, 1024},
    {4096, 14336, 2, 4096},  // Mixtral 8x7B
}};

void add_passes(Shapes& shapes, std::string_view group, GemmPrecision type, int tokens, LinearLayer layer,
                int experts = 1) {
  shapes.push_back({group, {type, GemmPass::Forward, tokens, layer.out, layer.in, experts, experts > 1}});
  shapes.push_back({group, {type, GemmPass::InputGradient, tokens, layer.in, layer.out, experts, experts > 1}});
  shapes.push_back({group, {type, GemmPass::WeightGradient, layer.out, layer.in, tokens, experts, experts > 1}});
}

/// The GEMMs that only some jobs run.
Shapes variant_shapes() {
  Shapes shapes;
  for (const GemmPrecision type : {GemmPrecision::Bf16, GemmPrecision::Fp8, GemmPrecision::Fp8Blockwise}) {
    for (const auto& [hidden, width, experts, tokens] : kExpertLoads) {
      add_passes(shapes, "experts", type, tokens, {hidden, 2 * width}, experts);
      add_passes(shapes, "experts", type, tokens, {width, hidden}, experts);
    }
  }
  for (const GemmPrecision type : {GemmPrecision::Fp8Rowwise, GemmPrecision::Fp8Blockwise}) {
    for (const LinearLayer& layer : kLayers) add_passes(shapes, "scaled", type, 8192, layer);
  }
  for (const int rank : {8, 16, 64}) {
    for (const auto& [tokens, width] : {std::pair(1024, 4096), {2048, 14336}, {8192, 2048}, {8192, 8192}}) {
      add_passes(shapes, "adapter", GemmPrecision::Bf16, tokens, {width, rank});
      add_passes(shapes, "adapter", GemmPrecision::Bf16, tokens, {rank, width});
    }
  }
  return shapes;
}

// The power controller takes a few tenths of a second to move the clock, and NVML's reading follows within one.
constexpr Seconds kGemmSettle = milliseconds(330);
constexpr Seconds kGemmDuration = milliseconds(280);
constexpr Seconds kElementwiseDuration = milliseconds(130);
constexpr Seconds kBurstDuration = milliseconds(2);
constexpr Seconds kStateSettle{1};
constexpr Seconds kStateDuration{1.5};
constexpr Seconds kHeatingTime{4};
constexpr std::chrono::milliseconds kSamplePeriod{20};

/// Work that went on long enough for the clock to settle.
struct SteadyRun {
  Seconds time;        ///< Of one repeat.
  GpuReading reading;  ///< Mean power and clock, the highest temperature, and every throttle reason seen.
};

/// Does some work on a GPU `repeats` times, and returns the mean time of one.
using GpuWork = std::function<Seconds(int repeats)>;

GpuReading summarize_readings(const std::vector<GpuReading>& readings) {
  GpuReading summary;
  std::vector<double> watts, clocks;
  for (const GpuReading& reading : readings) {
    if (reading.power) watts.push_back(reading.power->value());
    if (reading.clock_mhz) clocks.push_back(*reading.clock_mhz);
    summary.temperature_c = std::max(summary.temperature_c, reading.temperature_c);
    for (const std::string& reason : reading.throttle_reasons) {
      if (std::ranges::count(summary.throttle_reasons, reason) == 0) summary.throttle_reasons.push_back(reason);
    }
  }
  if (!watts.empty()) summary.power = Watts(mean(watts));
  if (!clocks.empty()) summary.clock_mhz = static_cast<int>(std::lround(mean(clocks)));
  return summary;
}

/// How many repeats of `each` fill `duration`; at least one.
int repeats_in(Seconds duration, Seconds each) {
  return static_cast<int>(std::clamp(duration / std::max(each, microseconds(0.5)), 1.0, 1e8));
}

/// Repeats the work for `settle`, unmeasured, and then for `duration`, while it samples the GPU's power and clock.
SteadyRun run_steadily(const Nvml& nvml, const GpuDevice& device, const GpuWork& work, Seconds settle,
                       Seconds duration) {
  // The first call loads the kernel, and the second says roughly how long it takes.
  work(1);
  const Seconds each = work(repeats_in(settle, work(2)));
  const int repeats = repeats_in(duration, each);

  std::future<Seconds> time = std::async(std::launch::async, work, repeats);
  std::vector<GpuReading> readings;
  while (time.wait_for(kSamplePeriod) != std::future_status::ready) readings.push_back(nvml.read(device.pci_address));
  return {time.get(), summarize_readings(readings)};
}

class Profiler {
 public:
  Profiler(GpuProbe& probe, const std::function<void(double)>& progress)
      : probe_(probe), progress_(progress), profile_{.device = probe.device()} {}

  GpuProfile run() {
    if (!probe_.time_gemm(kLargeGemm, 1)) {
      throw InputError(fmt::format("{} cannot run a BF16 GEMM: it is older than Ampere, or its memory is in use",
                                   profile_.device.name));
    }
    profile_.driver_version = nvml_.driver_version();
    for (const GpuHealth& gpu : nvml_.gpus()) {
      if (gpu.pci_address == profile_.device.pci_address) profile_.power_cap = gpu.power_limit;
    }
    measure_light_work();
    advance(0.04);
    measure_bursts();
    measure_variants();
    measure_host_copies();
    measure_elementwise();
    advance(0.05);
    measure_heavy_work();
    advance(0.08);
    measure_mixes();
    measure_sustained();
    const GpuReading overall = summarize_readings(readings_);
    profile_.highest_temperature_c = overall.temperature_c;
    profile_.throttle_reasons = overall.throttle_reasons;
    return profile_;
  }

 private:
  KernelTiming steady(const GpuWork& work, Seconds settle, Seconds duration) {
    const auto [time, reading] = run_steadily(nvml_, profile_.device, work, settle, duration);
    readings_.push_back(reading);
    return {time, reading.power, reading.clock_mhz};
  }

  std::optional<KernelTiming> steady_gemm(const GemmProblem& gemm, Seconds settle, Seconds duration) {
    if (!probe_.time_gemm(gemm, 1)) return std::nullopt;
    return steady([&](int repeats) { return probe_.time_gemm(gemm, repeats).value(); }, settle, duration);
  }

  KernelTiming steady_elementwise(Bytes traffic, Seconds settle, Seconds duration) {
    return steady([&](int repeats) { return probe_.time_elementwise(traffic, repeats); }, settle, duration);
  }

  void measure_light_work() {
    const auto rest = [&](int repeats) {
      probe_.rest(milliseconds(repeats));
      return milliseconds(1);
    };
    profile_.power.idle = steady(rest, kStateSettle, kStateDuration).power;
    const auto launch = [&](int repeats) { return probe_.time_empty_kernel(repeats, false); };
    const KernelTiming launching = steady(launch, kStateSettle, kStateDuration);
    profile_.host_launch = launching.time;
    profile_.power.launch_bound = launching.power;
    profile_.queued_launch = probe_.time_empty_kernel(5000, true);
  }

  /// The GPU works a tenth of the time, which keeps it far below its cap.
  std::optional<Seconds> burst(const GemmProblem& gemm) {
    const auto first = probe_.time_gemm(gemm, 1);
    if (!first) return std::nullopt;
    std::vector<double> times;
    for (int attempt = 0; attempt < 3; ++attempt) {
      probe_.rest(9 * std::max(kBurstDuration, *first));
      times.push_back(probe_.time_gemm(gemm, repeats_in(kBurstDuration, *first)).value_or(*first).value());
    }
    return Seconds(median(times));
  }

  void measure_bursts() {
    for (const ProfileShape& shape : shapes_) {
      if (const auto time = burst(shape.gemm)) {
        profile_.bursts.push_back({{*time}, std::string(shape.group), shape.gemm});
        if (shape.sustain) to_sustain_.push_back(profile_.bursts.back());
      }
      advance(0.2 / static_cast<double>(shapes_.size()));
    }
  }

  void measure_variants() {
    const Shapes shapes = variant_shapes();
    for (const ProfileShape& shape : shapes) {
      if (const auto time = burst(shape.gemm))
        profile_.variants.push_back({{*time}, std::string(shape.group), shape.gemm});
      advance(0.25 / static_cast<double>(shapes.size()));
    }
  }

  void measure_host_copies() {
    const auto rate = [&](CopyDirection direction) -> std::optional<BytesPerSecond> {
      constexpr Bytes kSize = mebibytes(512);
      const auto time = probe_.time_host_copy(kSize, direction, 10);
      return time ? std::optional(kSize / *time) : std::nullopt;
    };
    profile_.to_host = rate(CopyDirection::ToHost);
    profile_.from_host = rate(CopyDirection::FromHost);
  }

  void measure_elementwise() {
    constexpr int kSizes = 15;  // 96 KiB to 1.5 GiB.
    for (int step = 0; step < kSizes; ++step) {
      const Bytes traffic = kibibytes(96 << step);
      profile_.elementwise.push_back(
          {steady_elementwise(traffic, kElementwiseDuration, kElementwiseDuration), traffic});
    }
    const Bytes largest = profile_.elementwise.back().traffic;
    profile_.power.memory_bound = steady_elementwise(largest, kStateSettle, kStateDuration).power;
  }

  void measure_heavy_work() {
    for (const GemmPrecision type : {GemmPrecision::Bf16, GemmPrecision::Fp8}) {
      const bool bf16 = type == GemmPrecision::Bf16;
      GemmProblem gemm = kLargeGemm;
      gemm.type = type;
      const auto timing = steady_gemm(gemm, bf16 ? kHeatingTime : kStateSettle, 2 * kStateDuration);
      if (!timing) continue;
      profile_.sustained.push_back({*timing, "long", gemm});
      (bf16 ? profile_.power.bf16 : profile_.power.fp8) = timing->power;
    }
  }

  void measure_mixes() {
    const ElementwiseTiming& elementwise = profile_.elementwise.back();
    for (const double share : {0.75, 0.5, 0.25}) {
      Seconds gemm_time = probe_.time_gemm(kLargeGemm, 2).value_or(Seconds());
      const int between = repeats_in(2 * gemm_time * (1 / share - 1) + elementwise.time / 2, elementwise.time);
      const auto work = [&](int repeats) {
        Seconds other_time;
        gemm_time = Seconds();
        for (int i = 0; i < repeats; ++i) {
          gemm_time += probe_.time_gemm(kLargeGemm, 2).value_or(Seconds()) / repeats;
          other_time += probe_.time_elementwise(elementwise.traffic, between) * between / repeats;
        }
        return 2 * gemm_time + other_time;
      };
      const KernelTiming period = steady(work, kStateSettle / 2, kStateDuration);
      profile_.mixes.push_back({{gemm_time, period.power, period.clock_mhz}, 2 * gemm_time / period.time});
      advance(0.02);
    }
  }

  void measure_sustained() {
    // From the fastest down, so that each GEMM finds the clock near where it will settle.
    std::ranges::stable_sort(to_sustain_, std::greater(), [](const GemmTiming& burst) {
      return std::pair(burst.gemm.type, burst.gemm.flops() / burst.time);
    });
    for (const GemmTiming& burst : to_sustain_) {
      if (const auto timing = steady_gemm(burst.gemm, kGemmSettle, kGemmDuration)) {
        profile_.sustained.push_back({*timing, burst.group, burst.gemm});
      }
      advance(0.32 / static_cast<double>(to_sustain_.size()));
    }
  }

  void advance(double share) { progress_(done_ += share); }

  GpuProbe& probe_;
  const std::function<void(double)>& progress_;
  GpuProfile profile_;
  Nvml nvml_;
  std::vector<GpuReading> readings_;
  std::vector<ProfileShape> shapes_ = profile_shapes(profile_.device.multiprocessors);
  std::vector<GemmTiming> to_sustain_;
  double done_ = 0;
};

}  // namespace

GpuProfile profile_gpu(GpuProbe& probe, const std::function<void(double)>& progress) {
  return Profiler(probe, progress).run();
}

GpuLoad measure_gpu_load(GpuProbe& probe, Seconds duration) {
  const GpuDevice device = probe.device();
  const auto work = [&](int repeats) {
    if (const auto time = probe.time_gemm(kLargeGemm, repeats)) return *time;
    throw RunError(fmt::format("{} ({}) cannot run a BF16 GEMM: it is too old, or its memory is in use", device.name,
                               device.pci_address));
  };
  const auto [time, reading] = run_steadily(Nvml(), device, work, duration / 2, duration / 2);
  return {kLargeGemm.flops() / time, reading};
}

}  // namespace weft::node
