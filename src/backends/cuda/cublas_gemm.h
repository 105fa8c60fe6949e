#pragma once

#include <cublasLt.h>

#include <optional>

#include "cuda/handles.h"
#include "node/gpu/gpu_probe.h"

namespace weft::cuda {

/// cuBLASLt's handle and the memory that the GEMMs of one stream share.
struct Cublas {
  Cublas();

  Owned<cublasLtHandle_t, cublasLtDestroy> handle;
  DeviceMemory workspace;
};

/// One GEMM with the kernel that cuBLASLt's heuristic puts first, which is the one that PyTorch and Transformer
/// Engine run.
class CublasGemm {
 public:
  /// `scales` is for FP8 by row or block, and holds a float for each 128 values of the larger operand.
  CublasGemm(const Cublas& cublas, const node::GemmProblem& gemm, const void* scales);

  [[nodiscard]] bool has_kernel() const { return algorithm_.has_value(); }
  /// `activations` is m x k, and `weights` n x k.
  void launch(const void* activations, const void* weights, void* result, cudaStream_t stream) const;

 private:
  using Layout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;

  static Layout make_layout(cudaDataType type, int rows, int columns, int batch);
  /// False if this cuBLAS is too old for them.
  bool set_scales(const node::GemmProblem& gemm, const void* scales);
  void choose_algorithm();

  const Cublas& cublas_;
  float beta_;
  Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> operation_;
  Layout weights_, activations_, result_;
  std::optional<cublasLtMatmulAlgo_t> algorithm_;
};

}  // namespace weft::cuda
