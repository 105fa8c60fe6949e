#include "node/gpu/gemm_load.h"

#include <array>
#include <vector>

#include "cuda/cublas_gemm.h"
#include "cuda/kernels.h"

namespace weft::cuda {
namespace {

/// Each has a quarter of the operations of the one before: from 1.7 ms down to 26 us on an H100.
constexpr std::array<node::GemmProblem, 4> kLoadGemms{{node::kLargeGemm,
                                                       {.m = 4096, .n = 8192, .k = 4096},
                                                       {.m = 2048, .n = 4096, .k = 4096},
                                                       {.m = 2048, .n = 2048, .k = 2048}}};

class CublasLoad : public node::GemmLoad {
 public:
  CublasLoad() : matrices_(allocate_on_device(3 * kMatrixBytes)) {
    if (!matrices_) throw RunError("the GPU has no room for a GEMM; end the job that holds its memory");
    launch_random_bf16(matrices_.get(), 3 * kMatrixBytes, nullptr);
    check_cuda(cudaStreamSynchronize(nullptr), "fill a GEMM's operands");
    for (const node::GemmProblem& gemm : kLoadGemms) {
      if (gemms_.emplace_back(cublas_, gemm, nullptr).has_kernel()) continue;
      throw InputError("cuBLAS has no BF16 GEMM for this GPU; a rehearsal needs Ampere or later");
    }
  }

  [[nodiscard]] std::size_t sizes() const override { return gemms_.size(); }

  void launch(std::size_t size, void* stream) override {
    std::byte* const first = matrices_.get();
    gemms_[size].launch(first, first + kMatrixBytes, first + 2 * kMatrixBytes, static_cast<cudaStream_t>(stream));
  }

 private:
  static constexpr std::size_t kMatrixBytes = std::size_t{2} * node::kLargeGemm.m * node::kLargeGemm.n;

  Cublas cublas_;
  DeviceMemory matrices_;
  std::vector<CublasGemm> gemms_;
};

}  // namespace

WEFT_EXPORT node::GemmLoad* weft_open_gemm_load(int device) {
  check_cuda(cudaSetDevice(device), "open the GPU");
  return new CublasLoad;
}

}  // namespace weft::cuda
