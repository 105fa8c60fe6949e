#pragma once

// The kernels that layers are made of, and which of them a framework fuses.

#include <cstdint>

#include "core/enum_names.h"
#include "core/units.h"

namespace weft::layers {

struct KernelCost {
  Seconds clocked;      ///< Time that grows when the power cap lowers the clock.
  Seconds steady;       ///< Time that the memory's bandwidth sets.
  Joules energy;        ///< Above the idle board's.
  double launches = 0;  ///< Operators that the host dispatches.

  KernelCost& operator+=(const KernelCost& other) { return *this = *this + other; }
  friend KernelCost operator+(const KernelCost& a, const KernelCost& b) {
    return {a.clocked + b.clocked, a.steady + b.steady, a.energy + b.energy, a.launches + b.launches};
  }
  friend KernelCost operator*(const KernelCost& a, double times) {
    return {a.clocked * times, a.steady * times, a.energy * times, a.launches * times};
  }
};

/// The type of a GEMM's operands. `Fp8` has a scale for each tensor. `BlockScaledFp8` has scales that cost little: one
/// for each row, or MXFP8's, which the tensor cores apply. `BlockwiseFp8` stops to scale each 128 steps of the sum.
enum class GemmFormat : std::uint8_t { Bits16, Fp8, BlockScaledFp8, BlockwiseFp8, Fp4 };

constexpr double bytes_of(GemmFormat format) {
  return format == GemmFormat::Bits16 ? 2 : format == GemmFormat::Fp4 ? 0.5 : 1;
}

/// A GEMM with an m x n result, summed over k, `batch` times over.
struct Gemm {
  double m = 0, n = 0, k = 0;
  double batch = 1;
  GemmFormat format = GemmFormat::Bits16;
  double result_bytes = 2;   ///< Memory traffic per element of the result: 8 when it is added to an FP32 gradient.
  bool grouped = false;      ///< Each of the batch is an expert's, with only about this many tokens.
  bool sums_tokens = false;  ///< It makes a weight gradient, so its tokens are k and not m.

  [[nodiscard]] Flops flops() const { return Flops(2 * m * n * k * batch); }
  [[nodiscard]] Bytes traffic() const { return Bytes(((m + n) * k * bytes_of(format) + m * n * result_bytes) * batch); }
};

/// One fused, causal attention kernel.
struct AttentionShape {
  double heads = 0;    ///< Over all sequences of the micro-batch.
  double queries = 0;  ///< Per head.
  double keys = 0;     ///< That a query attends to, on average.
  int key_dim = 0, value_dim = 0;
  bool fp8 = false;
};

/// Prices kernels on some GPU. Here they are all free, which serves to count parameters, FLOPs and memory.
class KernelCosts {
 public:
  virtual ~KernelCosts() = default;

  [[nodiscard]] virtual KernelCost gemm(const Gemm& /*gemm*/) const { return {}; }
  [[nodiscard]] virtual KernelCost attention_forward(const AttentionShape& /*shape*/) const { return {}; }
  [[nodiscard]] virtual KernelCost attention_backward(const AttentionShape& /*shape*/) const { return {}; }
  /// Memory-bound kernels that move exactly this traffic between them.
  [[nodiscard]] virtual KernelCost stream(Bytes /*traffic*/, double /*kernels*/) const { return {}; }
  /// Element-wise kernels that need at least this traffic. Real ones move more, by a fitted factor.
  [[nodiscard]] virtual KernelCost elementwise(Bytes /*traffic*/, double /*kernels*/) const { return {}; }
  /// The same for kernels that cast to FP8 or FP4.
  [[nodiscard]] virtual KernelCost quantize(Bytes /*traffic*/, double /*kernels*/) const { return {}; }
  /// The host's own work for each of so many experts of a grouped GEMM.
  [[nodiscard]] virtual KernelCost launch_experts(double /*experts*/) const { return {}; }
  /// The same as `elementwise` for kernels that sort tokens by expert.
  [[nodiscard]] virtual KernelCost permute(Bytes /*traffic*/, double /*kernels*/) const { return {}; }
};

/// `Compiled` is any fused kernel that never stores FP32 logits; `InPlace` is Megatron's vocabulary-parallel loss;
/// `OutOfPlace` is nanotron's, with one more FP32 copy; `Eager` is PyTorch's cross-entropy on upcast logits.
enum class LossKernel { Compiled, InPlace, OutOfPlace, Eager };
inline constexpr EnumNames<LossKernel, 4> kLossKernelNames{"loss", {"fused", "in-place", "out-of-place", "eager"}};

/// True where the work is one kernel, and its intermediate values are neither written nor saved.
struct FrameworkKernels {
  bool flash_attention = true;
  bool vendor_attention = false;  ///< It is of the class of cuDNN's or FlashAttention-3, not FlashAttention-2.
  bool fused_softmax = true;      ///< Scale, mask and softmax, where attention is not flash attention.
  bool fused_norm = true;
  bool fused_rotary = true;
  bool fused_activation = true;              ///< Bias and GeLU, or SwiGLU.
  bool fused_clamp = true;                   ///< The clamp before the activation of gated experts that have biases.
  bool fused_residual = true;                ///< Bias, dropout and the residual sum.
  bool fused_gradient_accumulation = false;  ///< The weight-gradient GEMM adds straight into the step's buffer.
  bool fused_optimizer = true;
  bool grouped_experts = false;  ///< One grouped GEMM serves all of a rank's experts.
  bool compiled = false;         ///< Blocks go through torch.compile.
  bool peft_adapters = false;    ///< LoRA's adapters are PEFT's: in FP32, and one each for Q, K, V, gate and up.
  LossKernel loss = LossKernel::InPlace;
};

}  // namespace weft::layers
