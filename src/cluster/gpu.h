#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cluster/architecture.h"
#include "core/units.h"

namespace weft::cluster {

/// What kernels achieve, as `weft profile` measures it. Rates are shares of the data sheet's, so they follow when that
/// is varied. GEMM rates are for random normal data, full waves of tiles and an unlimited inner dimension.
struct GpuKernels {
  double bf16_burst = 0.85;      ///< Before the power cap lowers the clock.
  double bf16_sustained = 0.72;  ///< After seconds of work.
  double fp8_burst = 0.78;
  double fp8_sustained = 0.66;
  double ramp_depth = 200;  ///< A tile's start and end cost as much as this many more steps along the inner dimension.
  double memory = 0.88;     ///< Bytes read plus bytes written, in a large element-wise kernel.
  Seconds shortest = microseconds(2);       ///< From one queued empty kernel to the next.
  Seconds launch = microseconds(4);         ///< The same when the host launches each in turn.
  Seconds expert_gap = microseconds(1.96);  ///< What the tensor cores lose to each expert of a grouped GEMM.
  double blockwise = 0.89;                  ///< Blockwise FP8's rate, as a share of that with a scale for each tensor.
  double blockwise_gradient = 0.72;         ///< The same in a weight gradient, whose operands both have small blocks.
};

/// What the whole board draws. What is left out is estimated from the power cap.
struct GpuPower {
  std::optional<Watts> idle;    ///< With a context and its clocks up, between kernels.
  std::optional<Watts> memory;  ///< During large element-wise kernels.
  std::optional<Watts> gemms;   ///< During sustained BF16 GEMMs.
};

/// How a preset is recognised from the name that a driver reports. The lists hold patterns for `longest_match`.
struct GpuNames {
  std::string chip;                   ///< Starts a word of the name; other GPUs may have the same chip.
  std::vector<std::string> names;     ///< Any of these identifies the GPU.
  std::vector<std::string> excluded;  ///< Any of these rules it out.
};

/// One GPU, as its data sheet and `weft profile` describe it.
struct Gpu {
  std::string name;
  std::string description;
  const Architecture* architecture = &reference_architecture();  ///< Never null.
  GpuNames device;
  int multiprocessors = 0;
  FlopsPerSecond bf16_rate;  ///< Dense, at the data sheet's clock: the divisor of MFU.
  std::optional<FlopsPerSecond> fp8_rate;
  std::optional<FlopsPerSecond> fp4_rate;
  Bytes memory;  ///< What CUDA reports, before the context.
  BytesPerSecond memory_rate;
  BytesPerSecond nvlink_rate;           ///< To the scale-up network of any kind, over all links, in each direction.
  std::optional<ScaleUpKind> scale_up;  ///< By default, the architecture's.
  BytesPerSecond host_rate = gigabytes_per_second(50);  ///< Of copies to pinned host memory, or back.
  Watts power_cap;
  GpuKernels kernels;
  GpuPower power;
  std::optional<std::string> profiled_on;  ///< The device and driver; empty if `kernels` and `power` are estimates.

  [[nodiscard]] ScaleUpKind scale_up_kind() const { return scale_up.value_or(architecture->scale_up); }
};

}  // namespace weft::cluster
