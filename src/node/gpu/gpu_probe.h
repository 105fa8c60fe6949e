#pragma once

// What the cuda module offers: timed work on one GPU, and its memory for back ends that do not use CUDA themselves.

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "core/enum_names.h"
#include "core/units.h"
#include "node/module.h"

namespace weft::node {

struct GpuDevice {
  std::string name;            ///< "NVIDIA H100 80GB HBM3"
  std::string pci_address;     ///< "0000:53:00.0"
  int compute_capability = 0;  ///< 90 for 9.0.
  int multiprocessors = 0;
  Bytes memory, l2_cache;
  std::string cuda_version, cublas_version;
};

/// `Fp8` has a scale for each tensor. `Fp8Blockwise` has one for each 128 activations and each 128 x 128 weights.
enum class GemmPrecision { Bf16, Fp8, Fp8Rowwise, Fp8Blockwise };
inline constexpr EnumNames<GemmPrecision, 4> kGemmPrecisionNames{"precision",
                                                                 {"bf16", "fp8", "fp8_rowwise", "fp8_blockwise"}};

/// The three GEMMs of a linear layer, which differ in how their operands lie in memory.
enum class GemmPass { Forward, InputGradient, WeightGradient };
inline constexpr EnumNames<GemmPass, 3> kGemmPassNames{"pass", {"forward", "input_gradient", "weight_gradient"}};

/// An m x n result, summed over k, `batch` times over. A layer of `in` by `out` weights over `tokens` tokens makes
///   forward          m = tokens, n = out, k = in
///   input gradient   m = tokens, n = in,  k = out
///   weight gradient  m = out,    n = in,  k = tokens, added to an FP32 gradient as Megatron does.
struct GemmProblem {
  GemmPrecision type = GemmPrecision::Bf16;
  GemmPass pass = GemmPass::Forward;
  int m = 0, n = 0, k = 0;
  int batch = 1;
  /// Each of the batch is an expert's own GEMM, as Transformer Engine runs them, and `tokens` is their mean.
  bool grouped = false;

  [[nodiscard]] Flops flops() const { return Flops(2.0 * m * n * k * batch); }
  [[nodiscard]] bool accumulates() const { return pass == GemmPass::WeightGradient; }
  bool operator==(const GemmProblem&) const = default;
};

enum class CopyDirection { ToHost, FromHost };

/// A GEMM that keeps any GPU at its power cap.
inline constexpr GemmProblem kLargeGemm{.m = 8192, .n = 8192, .k = 8192};

/// Each timing is the mean device time of at least `repeats` runs back to back, on random data that rotates past the
/// L2 cache. Calls may come from any thread, one at a time. Failures throw RunError.
class GpuProbe {
 public:
  virtual ~GpuProbe() = default;

  [[nodiscard]] virtual GpuDevice device() const = 0;

  /// Empty when cuBLAS has no kernel for the GEMM, as for FP8 before Ada, or the operands do not fit.
  virtual std::optional<Seconds> time_gemm(const GemmProblem& gemm, int repeats) = 0;

  /// An element-wise kernel that reads two arrays and writes a third; `traffic` is the sum of the three.
  virtual Seconds time_elementwise(Bytes traffic, int repeats) = 0;

  /// A copy between the GPU's memory and pinned host memory. Empty when either has no room.
  virtual std::optional<Seconds> time_host_copy(Bytes size, CopyDirection direction, int repeats) = 0;

  /// A kernel that does nothing. `queued` ones were enqueued in advance, which leaves the device's own cost;
  /// otherwise the host's launch rate counts too.
  virtual Seconds time_empty_kernel(int repeats, bool queued) = 0;

  /// Leaves the GPU without work.
  virtual void rest(Seconds duration) = 0;
};

WEFT_EXPORT GpuProbe* weft_open_gpu_probe(int device);

/// Throws InputError when there is no cuda module, or no such GPU.
inline std::unique_ptr<GpuProbe> open_gpu_probe(int device) {
  return std::unique_ptr<GpuProbe>(WEFT_IMPORT("cuda", weft_open_gpu_probe)(device));
}

/// One GPU's memory. Failures throw RunError.
class GpuMemory {
 public:
  virtual ~GpuMemory() = default;

  [[nodiscard]] virtual GpuDevice device() const = 0;
  [[nodiscard]] virtual int index() const = 0;
  [[nodiscard]] virtual Bytes free_memory() const = 0;
  /// Null when there is no room.
  virtual std::shared_ptr<std::byte> allocate(std::size_t bytes) = 0;
  /// In either direction; the data has arrived when it returns.
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;
};

/// The cuda module exports this. `wrap` takes `device` modulo the number of GPUs, for launchers that show each rank
/// only its own. The caller owns the result. It throws InputError when there is no such GPU.
WEFT_EXPORT GpuMemory* weft_open_gpu_memory(int device, bool wrap);

}  // namespace weft::node
