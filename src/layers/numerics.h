#pragma once

// The choices that change what a layer computes: its number formats, which of its weights are trained, and how its
// tokens are routed.

#include <cstdint>
#include <optional>

#include "core/enum_names.h"
#include "layers/kernels.h"

namespace weft::layers {

/// How a GEMM's operands are scaled and rounded to fewer than 16 bits.
enum class Scaling : std::uint8_t { Delayed, Tensorwise, Rowwise, Blockwise, Mxfp8, Nvfp4 };
inline constexpr EnumNames<Scaling, 6> kScalingNames{
    "FP8 recipe", {"delayed", "tensorwise", "rowwise", "blockwise", "mxfp8", "nvfp4"}};

struct ScalingTraits {
  GemmFormat format = GemmFormat::Fp8;
  double bytes = 1;         ///< Of one value, with its share of the scales.
  bool finds_amax = false;  ///< The cast must first read the whole tensor or row for its largest value.
  int padding = 16;         ///< Each expert's tokens are padded to a multiple of this.
};

/// From Megatron-Core's transformer_config.py and fp4_utils.py.
constexpr ScalingTraits traits_of(Scaling scaling) {
  switch (scaling) {
    case Scaling::Delayed: return {};
    case Scaling::Tensorwise: return {.finds_amax = true};
    case Scaling::Rowwise: return {.format = GemmFormat::BlockScaledFp8, .finds_amax = true};
    case Scaling::Blockwise: return {.format = GemmFormat::BlockwiseFp8, .bytes = 1 + 4.0 / 128};
    case Scaling::Mxfp8: return {.format = GemmFormat::BlockScaledFp8, .bytes = 1 + 1.0 / 32, .padding = 32};
    case Scaling::Nvfp4: break;
  }
  return {.format = GemmFormat::Fp4, .bytes = 0.5 + 1.0 / 16, .finds_amax = true, .padding = 128};
}

struct Quantization {
  std::optional<Scaling> scaling;  ///< Empty in 16-bit training.
  bool attention = false;          ///< Attention's own two GEMMs run in FP8 too.
  bool output_layer = false;       ///< So does the projection to the vocabulary.
  bool experts_only = false;       ///< Only the routed experts are quantized.
};

enum class LoraTargets : std::uint8_t { Attention, All };
inline constexpr EnumNames<LoraTargets, 2> kLoraTargetNames{"LoRA targets", {"attention", "all"}};

/// Low-rank adapters on a frozen model (Hu et al. 2021, arXiv 2106.09685).
struct Lora {
  int rank = 0;
  LoraTargets targets = LoraTargets::All;
  bool quantized_base = false;  ///< QLoRA: the layers' frozen matrices are stored in 4 bits.
};

/// Four bits, and twice-quantized scales of 0.127 bits (Dettmers et al. 2023, arXiv 2305.14314).
inline constexpr double kQloraWeightBytes = 4.127 / 8;

struct ExpertLoad {
  double imbalance = 1;  ///< The tokens of an expert group's busiest rank, over the mean.
  /// If set, each expert's tokens are padded or cut to this many times the mean.
  std::optional<double> capacity_factor;
};

}  // namespace weft::layers
