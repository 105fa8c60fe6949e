#include "step/costs/kernels.h"

#include <algorithm>
#include <cmath>

namespace weft::step {
namespace {

// Shares of the power cap, for a GPU file that has no measured power.
constexpr double kIdleShare = 0.18;
constexpr double kMemoryShare = 0.55;

// The shape of a fused attention kernel's efficiency, as PyTorch's cuDNN and flash kernels show it on an H100.
constexpr double kAttentionTile = 128;      ///< Queries that one multiprocessor takes at a time.
constexpr double kAttentionRampKeys = 256;  ///< A tile's start, end and masked diagonal cost as much as these keys.
/// A score's softmax costs as much as this much more head dimension, where a multiprocessor has the H100's BF16 rate.
/// Later ones multiply faster, but take exponentials no faster.
constexpr double kSoftmaxDims = 40;
constexpr FlopsPerSecond kHopperMultiprocessorRate = teraflops(989.0 / 132);
constexpr double kBackwardAttention = 2.8;  ///< Five GEMMs for the forward pass's two, at 0.9 of its rate.
constexpr double kAttentionPower = 0.9;     ///< Of a large GEMM's.

/// What GEMMs would draw above idle if the cap did not slow them from `burst` to `sustained`.
Watts uncapped_power(const cluster::Gpu& gpu, double burst, double sustained, const StepConstants& constants) {
  const Watts drawn = std::max(gpu.power.gemms.value_or(gpu.power_cap) - idle_power(gpu), Watts());
  return drawn * std::pow(std::max(1.0, burst / sustained), constants[Constant::ClockPowerExponent]);
}

cluster::Gpu corrected_gpu(cluster::Gpu gpu, const StepConstants& constants) {
  gpu.kernels.memory = std::min(1.0, gpu.kernels.memory * constants[Constant::MemorySpeed]);
  gpu.kernels.ramp_depth *= constants[Constant::RampDepth];
  return gpu;
}

}  // namespace

Watts idle_power(const cluster::Gpu& gpu) {
  return std::min(gpu.power.idle.value_or(gpu.power_cap * kIdleShare), gpu.power_cap * 0.9);
}

KernelModel::KernelModel(const parallel::Job& job, const StepConstants& constants)
    : gpu_(corrected_gpu(job.gpu(), constants)),
      constants_(constants),
      speed_16_bit_(job.precision == parallel::Precision::Fp16 ? constants[Constant::Fp16Speed] : 1),
      attention_share_(
          constants[job.framework.kernels.vendor_attention ? Constant::VendorAttention : Constant::PortableAttention] /
          constants[Constant::AttentionTime] * constants[Constant::DeviceSpeed] * constants[Constant::DeviceAttention]),
      // The expected greatest of n normal values is close to sqrt(2 ln n) deviations above their mean.
      slowest_gpu_(1 + constants[Constant::SpeedSpread] * std::sqrt(2 * std::log(job.gpus))),
      bf16_power_(uncapped_power(gpu_, gpu_.kernels.bf16_burst, gpu_.kernels.bf16_sustained, constants)),
      fp8_power_(uncapped_power(gpu_, gpu_.kernels.fp8_burst, gpu_.kernels.fp8_sustained, constants)),
      memory_power_(std::max(gpu_.power.memory.value_or(gpu_.power_cap * kMemoryShare) - idle_power(gpu_), Watts())) {}

double KernelModel::gemm_speed(const layers::Gemm& gemm) const {
  double speed = constants_[Constant::GemmSpeed] * constants_[Constant::DeviceSpeed];
  speed *= gemm.format == layers::GemmFormat::Bits16 ? speed_16_bit_ : constants_[Constant::Fp8Speed];
  if (gemm.format == layers::GemmFormat::BlockScaledFp8 || gemm.format == layers::GemmFormat::BlockwiseFp8) {
    speed *= constants_[Constant::BlockScaledSpeed];
  }
  if (gemm.format == layers::GemmFormat::Fp4) speed *= constants_[Constant::Fp4Speed];
  return gemm.grouped ? speed / constants_[Constant::GroupedGemmTime] : speed;
}

layers::KernelCost KernelModel::gemm(const layers::Gemm& gemm) const {
  const bool fp8 = gemm.format != layers::GemmFormat::Bits16;
  const double speed = gemm_speed(gemm);
  const Seconds time = burst_time(gpu_, gemm) / speed;
  const Seconds working = gemm.flops() / burst_rate(gpu_, gemm.format) / speed;
  const Seconds moving = std::min(time, gemm.traffic() / (gpu_.memory_rate * gpu_.kernels.memory));
  // A large GEMM's measured power includes its own traffic, so only traffic that outlasts the arithmetic adds any.
  const Seconds memory_bound = std::max(moving - working, Seconds());
  return {time - memory_bound, memory_bound, (fp8 ? fp8_power_ : bf16_power_) * working + memory_power_ * memory_bound,
          1};
}

layers::KernelCost KernelModel::stream(Bytes traffic, double kernels) const {
  const Seconds moving = traffic / (gpu_.memory_rate * gpu_.kernels.memory);
  return {Seconds(), moving + gpu_.kernels.shortest * kernels, memory_power_ * moving, kernels};
}

layers::KernelCost KernelModel::elementwise(Bytes traffic, double kernels) const {
  return stream(traffic * constants_[Constant::ElementwiseTraffic], kernels);
}

layers::KernelCost KernelModel::quantize(Bytes traffic, double kernels) const {
  return stream(traffic * constants_[Constant::QuantizeTraffic], kernels);
}

layers::KernelCost KernelModel::launch_experts(double experts) const {
  return {.launches = experts * constants_[Constant::HostExpert] / constants_[Constant::HostOperator]};
}

layers::KernelCost KernelModel::permute(Bytes traffic, double kernels) const {
  return stream(traffic * constants_[Constant::RoutingTraffic], kernels);
}

// A tile of queries against k keys takes 4 x tile x (k + ramp) x (d + softmax) operations of one multiprocessor, where
// d is the mean of the two head dimensions as the kernel pads them. The longest causal tile takes twice the mean, which
// leaves a tail of nearly a wave.
layers::KernelCost KernelModel::attention_forward(const layers::AttentionShape& shape) const {
  const auto padded = [](int dim) { return std::ceil(dim / 32.0) * 32; };
  const double softmax =
      kSoftmaxDims * std::max(1.0, gpu_.bf16_rate / gpu_.multiprocessors / kHopperMultiprocessorRate);
  const double gemms =
      (padded(shape.key_dim) + padded(shape.value_dim)) / 2 / (shape.fp8 ? constants_[Constant::Fp8Attention] : 1);
  const double dims = (gemms + softmax) * 128 / (128 + softmax);
  const Flops per_tile(4 * kAttentionTile * (shape.keys + kAttentionRampKeys) * dims);
  const Seconds per_wave = per_tile * gpu_.multiprocessors / (gpu_.bf16_rate * attention_share_);
  const double waves = shape.heads * std::ceil(shape.queries / kAttentionTile) / gpu_.multiprocessors;
  return {per_wave * std::max(1.0, waves + 0.9), gpu_.kernels.shortest,
          bf16_power_ * kAttentionPower * per_wave * waves, 1};
}

layers::KernelCost KernelModel::attention_backward(const layers::AttentionShape& shape) const {
  layers::KernelCost cost = attention_forward(shape) * kBackwardAttention;
  cost.launches = 1;
  // Before and after it, the output meets its gradient, and the queries' FP32 gradient is cleared and converted.
  return cost + stream(Bytes(shape.heads * shape.queries * (4 * shape.value_dim + 10 * shape.key_dim)), 1);
}

Throttle KernelModel::throttle(const layers::KernelCost& all) const {
  const double scale = constants_[Constant::KernelTime];
  Throttle throttle{scale * slowest_gpu_, scale * slowest_gpu_, scale};
  const Seconds time = all.clocked + all.steady;
  const Watts headroom = gpu_.power_cap - idle_power(gpu_);
  if (all.energy <= headroom * time) return throttle;
  const double stretch = std::pow(all.energy / (headroom * time), 1 / constants_[Constant::ClockPowerExponent]);
  throttle.clocked *= stretch;
  throttle.energy *= headroom * (all.clocked * stretch + all.steady) / all.energy;
  return throttle;
}

}  // namespace weft::step
