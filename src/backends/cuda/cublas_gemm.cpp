#include "cuda/cublas_gemm.h"

#include <cstdint>

namespace weft::cuda {
namespace {

constexpr std::size_t kWorkspaceBytes = 32 << 20;  // What cuBLAS recommends from Hopper on.

void check_cublas(cublasStatus_t status, const char* action) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw RunError(std::string("cuBLAS could not ") + action + ": " + cublasLtGetStatusString(status) + " (" +
                 cublasLtGetStatusName(status) + ")");
}

template <typename Handle, typename Attribute, typename Value>
void set_attribute(cublasStatus_t (*set)(Handle, Attribute, const void*, std::size_t), Handle handle,
                   Attribute attribute, Value value) {
  check_cublas(set(handle, attribute, static_cast<const void*>(&value), sizeof value), "describe a GEMM");
}

}  // namespace

Cublas::Cublas() : workspace(allocate_on_device(kWorkspaceBytes)) {
  if (!workspace) throw RunError("the GPU's memory is full; end the job that holds it");
  cublasLtHandle_t raw = nullptr;
  check_cublas(cublasLtCreate(&raw), "start");
  handle.reset(raw);
}

CublasGemm::Layout CublasGemm::make_layout(cudaDataType type, int rows, int columns, int batch) {
  cublasLtMatrixLayout_t raw = nullptr;
  check_cublas(cublasLtMatrixLayoutCreate(&raw, type, rows, columns, rows), "describe a matrix");
  Layout layout(raw);
  set_attribute(cublasLtMatrixLayoutSetAttribute, raw, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batch);
  set_attribute(cublasLtMatrixLayoutSetAttribute, raw, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                std::int64_t{rows} * columns);
  return layout;
}

// cuBLAS is column-major, so it computes the transposed, n x m result. In its terms a layer's three passes are TN, NN
// and NT. FP8 kernels take TN only, for which frameworks keep transposed copies.
CublasGemm::CublasGemm(const Cublas& cublas, const node::GemmProblem& gemm, const void* scales)
    : cublas_(cublas), beta_(gemm.accumulates() ? 1 : 0) {
  const bool fp8 = gemm.type != node::GemmPrecision::Bf16;
  const bool transpose_weights = fp8 || gemm.pass == node::GemmPass::Forward;
  const bool transpose_activations = !fp8 && gemm.pass == node::GemmPass::WeightGradient;
  const cudaDataType type = fp8 ? CUDA_R_8F_E4M3 : CUDA_R_16BF;
  const auto [precision, pass, m, n, k, batch, grouped] = gemm;
  weights_ = transpose_weights ? make_layout(type, k, n, batch) : make_layout(type, n, k, batch);
  activations_ = transpose_activations ? make_layout(type, m, k, batch) : make_layout(type, k, m, batch);
  result_ = make_layout(gemm.accumulates() ? CUDA_R_32F : CUDA_R_16BF, n, m, batch);

  cublasLtMatmulDesc_t operation = nullptr;
  check_cublas(cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F), "describe a GEMM");
  operation_.reset(operation);
  const auto set = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
    set_attribute(cublasLtMatmulDescSetAttribute, operation, attribute, value);
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, transpose_weights ? CUBLAS_OP_T : CUBLAS_OP_N);
  set(CUBLASLT_MATMUL_DESC_TRANSB, transpose_activations ? CUBLAS_OP_T : CUBLAS_OP_N);
  // Transformer Engine trades accuracy for speed in the forward pass only, which block scales do not allow.
  if (fp8 && precision != node::GemmPrecision::Fp8Blockwise && pass == node::GemmPass::Forward) {
    set(CUBLASLT_MATMUL_DESC_FAST_ACCUM, std::int8_t{1});
  }
  if (!fp8 || precision == node::GemmPrecision::Fp8 || set_scales(gemm, scales)) choose_algorithm();
}

bool CublasGemm::set_scales([[maybe_unused]] const node::GemmProblem& gemm, [[maybe_unused]] const void* scales) {
#if CUBLAS_VERSION >= 120900
  if (cublasLtGetVersion() < 120900) return false;
  const auto set = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
    set_attribute(cublasLtMatmulDescSetAttribute, operation_.get(), attribute, value);
  };
  const bool by_row = gemm.type == node::GemmPrecision::Fp8Rowwise;
  const std::int32_t activations =
      by_row ? CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F : CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F;
  // Both operands of the weight gradient are activations.
  const std::int32_t weights = by_row || gemm.accumulates() ? activations : CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F;
  set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, weights);
  set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, activations);
  set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, scales);
  set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, scales);
  return true;
#else
  return false;
#endif
}

void CublasGemm::choose_algorithm() {
  cublasLtMatmulPreference_t raw = nullptr;
  check_cublas(cublasLtMatmulPreferenceCreate(&raw), "describe a GEMM");
  const Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy> preference(raw);
  set_attribute(cublasLtMatmulPreferenceSetAttribute, raw, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kWorkspaceBytes);
  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  const cublasStatus_t status =
      cublasLtMatmulAlgoGetHeuristic(cublas_.handle.get(), operation_.get(), weights_.get(), activations_.get(),
                                     result_.get(), result_.get(), raw, 1, &best, &found);
  // A kind of scale that the GPU lacks may be reported as an invalid value.
  if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH ||
      status == CUBLAS_STATUS_INVALID_VALUE)
    return;
  check_cublas(status, "choose a kernel");
  if (found > 0) algorithm_ = best.algo;
}

void CublasGemm::launch(const void* activations, const void* weights, void* result, cudaStream_t stream) const {
  const float alpha = 1;
  check_cublas(cublasLtMatmul(cublas_.handle.get(), operation_.get(), &alpha, weights, weights_.get(), activations,
                              activations_.get(), &beta_, result, result_.get(), result, result_.get(),
                              algorithm_ ? &*algorithm_ : nullptr, cublas_.workspace.get(), kWorkspaceBytes, stream),
               "run a GEMM");
}

}  // namespace weft::cuda
