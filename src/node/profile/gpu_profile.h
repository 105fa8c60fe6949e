#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/io/json_fwd.h"
#include "node/gpu/gpu_probe.h"
#include "node/gpu/nvml.h"

namespace weft::node {

/// One kernel, repeated back to back. NVML gives the optional parts.
struct KernelTiming {
  Seconds time;
  std::optional<Watts> power;
  std::optional<int> clock_mhz;
};

struct GemmTiming : KernelTiming {
  /// Why the shape was chosen: "layer", "square", "waves", "depth", "unaligned" or "attention". "long" is kLargeGemm,
  /// run for several seconds. The variants are "experts", "scaled" and "adapter".
  std::string group;
  GemmProblem gemm;
};

struct ElementwiseTiming : KernelTiming {
  Bytes traffic;  ///< Read and written.
};

/// kLargeGemm in turn with element-wise kernels, as in a training step. The time is the GEMM's.
struct MixTiming : KernelTiming {
  double gemm_share = 0;  ///< The GEMM's share of the time.
};

/// Power draw over several seconds of one kind of work.
struct PowerStates {
  std::optional<Watts> idle, launch_bound, memory_bound, bf16, fp8;
};

/// Every measurement of `weft profile`.
struct GpuProfile {
  GpuDevice device;
  std::string driver_version;
  std::optional<Watts> power_cap;
  std::optional<int> highest_temperature_c;
  std::vector<std::string> throttle_reasons;  ///< Other than the power cap. A healthy GPU has none.
  std::vector<GemmTiming> bursts;             ///< Two milliseconds after a rest, before the power cap acts.
  std::vector<GemmTiming> sustained;          ///< Some of the same, once the clock has settled under the cap.
  std::vector<GemmTiming> variants;  ///< Bursts of grouped GEMMs, of FP8 by row or block, and of LoRA's adapters.
  std::vector<MixTiming> mixes;
  std::vector<ElementwiseTiming> elementwise;
  Seconds queued_launch;  ///< From one empty kernel to the next when they wait in the stream.
  Seconds host_launch;    ///< The same when a C++ loop launches them as it goes.
  PowerStates power;
  std::optional<BytesPerSecond> to_host, from_host;  ///< Large copies, with pinned host memory.
};

/// Takes about 130 s on any GPU, since each measurement is given a time, not a count. `progress` is told the share
/// that is done.
GpuProfile profile_gpu(GpuProbe& probe, const std::function<void(double)>& progress);

struct GpuLoad {
  FlopsPerSecond bf16_rate;
  GpuReading reading;
};

/// Runs a large BF16 GEMM for `duration` and measures its second half, when the clock has settled.
GpuLoad measure_gpu_load(GpuProbe& probe, Seconds duration);

/// What `weft profile --json` prints and `weft profile --from` reads.
Json profile_json(GpuProfile profile);

/// Throws InputError with `source` and the key at fault.
GpuProfile parse_profile(std::string_view text, const std::string& source);
GpuProfile read_profile(const std::string& path);

}  // namespace weft::node
