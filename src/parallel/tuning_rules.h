#pragma once

// The rules for the parts of a layout that only tune how its layers run: dispatcher, overlap of the exchange, CUDA
// graphs, fused experts, recomputed modules and offload.

#include "parallel/job.h"

namespace weft::parallel {

/// The modules that this model has to recompute.
layers::Modules modules_of(const model::Model& model);

bool tuning_is_legal(const Job& job, const Layout& layout, const layers::Broken& broken);

}  // namespace weft::parallel
