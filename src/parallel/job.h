#pragma once

#include "cluster/cluster.h"
#include "core/enum_names.h"
#include "model/model.h"
#include "parallel/framework.h"
#include "parallel/layout.h"
#include "parallel/recipe.h"

namespace weft::parallel {

enum class Precision { Bf16, Fp16, Fp8, Mxfp8, Nvfp4 };
inline constexpr EnumNames<Precision, 5> kPrecisionNames{"precision", {"bf16", "fp16", "fp8", "mxfp8", "nvfp4"}};

/// What is trained, on what, and with what software. A run without flash attention, or with all-to-all context
/// parallelism, says so in its own copy of the framework.
struct Job {
  model::Model model;
  cluster::Cluster cluster;  ///< Has a GPU, and at least `gpus` of them.
  Framework framework;
  int gpus = 1;
  int seq = 1;
  int global_batch = 1;  ///< Sequences per step.
  Precision precision = Precision::Bf16;
  Recipe recipe;  ///< After a change, call `apply_recipe`.

  [[nodiscard]] const cluster::Gpu& gpu() const;
  [[nodiscard]] double tokens_per_step() const { return static_cast<double>(global_batch) * seq; }
  [[nodiscard]] int micro_batches(const Layout& layout) const { return global_batch / layout.dp / layout.micro_batch; }
  [[nodiscard]] Pipeline pipeline(const Layout& layout) const { return {layout.pp, layout.vpp, micro_batches(layout)}; }
  /// Empty in 16-bit training.
  [[nodiscard]] std::optional<layers::Scaling> scaling() const;
  [[nodiscard]] std::optional<layers::Lora> lora() const;
  [[nodiscard]] layers::ExpertLoad expert_load() const;
  /// Whether a sharded optimizer hands out FP8 weights, so that no 16-bit ones are kept.
  [[nodiscard]] bool gathers_fp8(const Layout& layout) const;
  /// The model's own, forward and backward.
  [[nodiscard]] Flops flops_per_token() const;
  /// How the job runs its layers, with no overlap of communication.
  [[nodiscard]] layers::LayerContext layer_context(const layers::LayerSplit& split, int micro_batch) const;
  [[nodiscard]] const StateBytes& state_bytes() const {
    return precision == Precision::Fp16 ? framework.stores.fp16 : framework.stores.bf16;
  }
  /// Per gradient element that data parallelism sends.
  [[nodiscard]] int sent_gradient_bytes() const {
    return precision == Precision::Fp16 ? framework.sends.fp16_gradient_bytes : framework.sends.gradient_bytes;
  }
};

// A stated limit, set above any run so far.
inline constexpr int kMaxGlobalBatch = 1 << 22;

/// Says so if the framework has no code for the model's family. Users add their own, so only launch settings need it.
std::optional<std::string> missing_model_code(const Job& job);

/// Throws InputError if no layout could run the job: a setting that the GPU or the framework lacks, or no GPU.
void require_runnable(const Job& job);

}  // namespace weft::parallel
