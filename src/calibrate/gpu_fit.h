#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cluster/gpu.h"
#include "layers/kernels.h"
#include "node/profile/gpu_profile.h"

namespace weft::calibrate {

/// How well the kernel model follows one group of a profile's variants.
struct VariantError {
  std::string group;
  int gemms = 0;
  double mean_error = 0;
};

struct GpuFit {
  cluster::Gpu gpu;
  int gemms = 0;  ///< How many of the layers' GEMMs were timed. The two errors are over those.
  double mean_error = 0, worst_error = 0;
  std::vector<VariantError> variants;
};

/// A timed GEMM in the kernel model's terms.
layers::Gemm modelled_gemm(const node::GemmProblem& timed);

/// The preset that has this device's data sheet, if there is one.
std::optional<std::string> matching_gpu_preset(const node::GpuDevice& device);

/// `data_sheet` with the kernel constants, power, memory and multiprocessors of the profile. Throws InputError if the
/// profile lacks what the fit needs, or cannot be of a GPU with that data sheet.
GpuFit fit_gpu(cluster::Gpu data_sheet, const node::GpuProfile& profile);

/// A GPU file that needs no other file.
std::string fitted_gpu_file(const GpuFit& fit);

}  // namespace weft::calibrate
