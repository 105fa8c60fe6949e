#pragma once

#include "step/costs/kernels.h"
#include "step/costs/step_costs.h"

namespace weft::step {

/// The optimizer's update of one GPU's parameters, with the step's fixed overhead.
StageCosts update_cost(const parallel::Job& job, const parallel::Layout& layout, const KernelModel& kernels,
                       const StepConstants& constants, const GpuParameters& parameters);

}  // namespace weft::step
