#pragma once

#include "step/constants.h"
#include "step/coverage.h"
#include "step/step.h"

namespace weft::step {

/// How far to trust a step time. It comes from the errors on measured runs, which the fit records in `table`.
StepError step_error(const parallel::Job& job, const parallel::Layout& layout,
                     const ConstantTable& table = fitted_constants());

/// The traits of the job that no trusted run has.
std::vector<RunTrait> unmeasured_traits(const parallel::Job& job, const parallel::Layout& layout,
                                        const ConstantTable& table = fitted_constants());

// The sections that the fit records. A reach is how far ln(measured / predicted) goes from 0 in nine runs of ten.
inline constexpr const char* kErrorsKey = "errors";  ///< The mean error, by class of runs.
// These two are by class of runs, and under the two names after them.
inline constexpr const char* kFasterKey = "reach_faster";
inline constexpr const char* kSlowerKey = "reach_slower";
inline constexpr const char* kNewGpuKey = "new_gpu";
inline constexpr const char* kNewFrameworkKey = "new_framework";
inline constexpr const char* kTrustedRunsKey = "trusted_runs";  ///< How many have each trait.
inline constexpr const char* kUsualGpusKey = "usual_gpus";      ///< By class: few runs have more GPUs.

}  // namespace weft::step
