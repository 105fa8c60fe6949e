#pragma once

// The settings of a job that a search leaves alone, because they change its numerics or describe its software.

#include <optional>

#include "layers/numerics.h"
#include "parallel/stage_string.h"

namespace weft::parallel {

struct Job;

enum class GradientType { Fp32, Bf16 };
inline constexpr EnumNames<GradientType, 2> kGradientTypeNames{"gradient type", {"fp32", "bf16"}};

enum class Optimizer { Adam, Muon };
inline constexpr EnumNames<Optimizer, 2> kOptimizerNames{"optimizer", {"adam", "muon"}};

enum class ExpertRouting { Balanced, Learned };
inline constexpr EnumNames<ExpertRouting, 2> kExpertRoutingNames{"routing", {"balanced", "learned"}};

/// What learned routing is taken to give the busiest rank of an expert group, over the mean. It is an assumption: with
/// it, weft matches the 9 to 24% that Qwen3-235B lost in yanring/Megatron-MoE-ModelZoo (e865051).
inline constexpr double kLearnedImbalance = 1.5;

/// Each member has a row in `recipe_fields()`, which says what an empty one means.
struct Recipe {
  std::optional<layers::Scaling> fp8_recipe;
  std::optional<bool> fp8_param_gather, fp8_attention, fp8_output_layer, fp8_experts_only;
  std::optional<GradientType> grad_dtype;
  std::optional<bool> bf16_adam_moments;
  std::optional<Optimizer> optimizer;

  std::optional<ExpertRouting> routing;
  std::optional<double> imbalance, capacity_factor;
  std::optional<int> mtp_layers;

  std::optional<int> lora_rank;
  std::optional<layers::LoraTargets> lora_targets;
  std::optional<bool> qlora;
  std::optional<int> document_length;

  std::optional<StageString> pipeline_layout;
  std::optional<int> drain_every;
  std::optional<bool> compile, grouped_gemm, cudnn_attention, tp_overlap;
};

/// Makes the job's precision, model and framework follow its recipe. Call it again after replacing any of them.
/// Throws InputError for settings that contradict each other or the model.
void apply_recipe(Job& job);

}  // namespace weft::parallel
