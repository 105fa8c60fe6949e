#pragma once

// What kernels cost on one GPU: time at its full clock, and the energy that decides whether it can keep that clock.

#include "parallel/job.h"
#include "step/constants.h"
#include "step/costs/gemm.h"

namespace weft::step {

/// How a run of kernels fares under the power cap.
struct Throttle {
  double clocked = 1, steady = 1;  ///< Factors on the two kinds of time.
  double energy = 1;

  [[nodiscard]] Seconds time(const layers::KernelCost& cost) const {
    return cost.clocked * clocked + cost.steady * steady;
  }
};

Watts idle_power(const cluster::Gpu& gpu);

class KernelModel final : public layers::KernelCosts {
 public:
  KernelModel(const parallel::Job& job, const StepConstants& constants);

  [[nodiscard]] layers::KernelCost gemm(const layers::Gemm& gemm) const override;
  [[nodiscard]] layers::KernelCost attention_forward(const layers::AttentionShape& shape) const override;
  [[nodiscard]] layers::KernelCost attention_backward(const layers::AttentionShape& shape) const override;
  [[nodiscard]] layers::KernelCost stream(Bytes traffic, double kernels) const override;
  [[nodiscard]] layers::KernelCost elementwise(Bytes traffic, double kernels) const override;
  [[nodiscard]] layers::KernelCost quantize(Bytes traffic, double kernels) const override;
  [[nodiscard]] layers::KernelCost launch_experts(double experts) const override;
  [[nodiscard]] layers::KernelCost permute(Bytes traffic, double kernels) const override;

  /// For kernels that alternate faster than the GPU adjusts its clock, as those of a layer do.
  [[nodiscard]] Throttle throttle(const layers::KernelCost& all) const;

 private:
  [[nodiscard]] double gemm_speed(const layers::Gemm& gemm) const;

  cluster::Gpu gpu_;  ///< With the fit's corrections to its estimates.
  StepConstants constants_;
  double speed_16_bit_;
  double attention_share_;
  double slowest_gpu_;
  Watts bf16_power_, fp8_power_, memory_power_;  ///< Above idle, at the full clock.
};

}  // namespace weft::step
