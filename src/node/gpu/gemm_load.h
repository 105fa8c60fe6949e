#pragma once

#include <cstddef>
#include <memory>

#include "node/module.h"

namespace weft::node {

/// BF16 GEMMs on random data, in a few sizes from which any duration can be put together. Failures throw RunError.
class GemmLoad {
 public:
  virtual ~GemmLoad() = default;

  [[nodiscard]] virtual std::size_t sizes() const = 0;
  /// Size 0 is `kLargeGemm`, and each further one is smaller. `stream` is a CUDA stream of the same GPU.
  virtual void launch(std::size_t size, void* stream) = 0;
};

/// The cuda module exports this. It throws InputError if the GPU has no BF16 GEMMs.
WEFT_EXPORT GemmLoad* weft_open_gemm_load(int device);

inline std::unique_ptr<GemmLoad> open_gemm_load(int device) {
  return std::unique_ptr<GemmLoad>(WEFT_IMPORT("cuda", weft_open_gemm_load)(device));
}

}  // namespace weft::node
