#include "step/costs/update.h"

#include <algorithm>

namespace weft::step {
namespace {

// Bytes of memory traffic per parameter. The update reads the gradient for its norm, then reads it again with the
// master weight and both moments, writes those three, and copies the master into the 16-bit weight.
constexpr double kFusedUpdateBytes = 38;
constexpr double kUnfusedUpdateBytes = 90;
constexpr double kAdamStateBytes = 12;
constexpr double kWeightCastBytes = 4;
/// An assumption: each of a node's eight GPUs gets an eighth of two sockets' 320 GB/s.
constexpr BytesPerSecond kHostMemoryRate = gigabytes_per_second(40);

/// Muon's five Newton-Schulz steps. For an m x n matrix with m <= n, each takes 4 m m n + 2 m m m operations, which
/// is about 5 m for each parameter.
layers::KernelCost orthogonalize(const KernelModel& kernels, double parameters, double shorter_side) {
  if (parameters <= 0) return {};
  return kernels.gemm({shorter_side, parameters / shorter_side, shorter_side}) * (5 * 5 / 2.0);
}

}  // namespace

StageCosts update_cost(const parallel::Job& job, const parallel::Layout& layout, const KernelModel& kernels,
                       const StepConstants& constants, const GpuParameters& parameters) {
  const double owned = parameters.owned(layout);
  const parallel::StateBytes& state = job.state_bytes();
  const double update = (job.framework.kernels.fused_optimizer ? kFusedUpdateBytes : kUnfusedUpdateBytes) +
                        2 * (state.optimizer - kAdamStateBytes) + 3 * state.master_gradients;
  const double cleared = (layout.zero < 2 ? parameters.total() : owned) * state.gradients;
  // Weights that are gathered in FP8 are cast by their owner alone.
  const double cast =
      job.scaling()
          ? (job.gathers_fp8(layout) && job.precision == parallel::Precision::Fp8 ? owned : parameters.total()) *
                kWeightCastBytes
          : 0;
  const double on_gpu = (layout.optimizer_offload ? 0 : owned * update) + cleared + cast;
  layers::KernelCost cost = kernels.stream(Bytes(on_gpu) * constants[Constant::OptimizerTraffic], 1);
  if (job.recipe.optimizer == parallel::Optimizer::Muon) {
    const layers::ModelSpec& model = job.model.spec();
    const double dense = parameters.dense / layout.shards();
    cost += orthogonalize(kernels, dense, model.hidden);
    if (model.experts) cost += orthogonalize(kernels, owned - dense, std::min(model.hidden, model.experts->ffn));
  }
  Seconds time = cost.clocked + cost.steady +
                 constants.time(Constant::StepOverhead) * graph_residue(constants, layout.cuda_graphs);
  if (layout.optimizer_offload) {
    // Gradients go to the host, and the new weights come back.
    time += Bytes(owned * (state.gradients + state.weights)) / job.gpu().host_rate +
            Bytes(owned * (2 * state.optimizer + state.gradients)) / kHostMemoryRate;
  }
  return {time, cost.energy};
}

}  // namespace weft::step
