#pragma once

#include "cluster/gpu.h"
#include "layers/kernels.h"

namespace weft::step {

/// The rate of full waves of tiles, before the power cap lowers the clock. The GPU must have units for the format.
FlopsPerSecond burst_rate(const cluster::Gpu& gpu, layers::GemmFormat format);

/// One GEMM's time before the power cap lowers the clock. It uses the GPU's `kernels`, but not the sustained rates.
Seconds burst_time(const cluster::Gpu& gpu, const layers::Gemm& gemm);

}  // namespace weft::step
