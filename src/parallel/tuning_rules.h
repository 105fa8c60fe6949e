#pragma once

// The rules for the parts of a layout that only tune how its layers run: dispatcher, overlap of the exchange, CUDA
// graphs, fused experts, recomputed modules and offload.

#include "parallel/job.h"

namespace weft::parallel {

/// The modules that this model has to recompute.
layers::Modules modules_of(const model::Model& model);

/// DeepEP's releases take eight ranks to share a node (deepseek-ai/DeepEP v1.2.1, csrc/deep_ep.cpp). Measured runs on
/// smaller nodes show that other builds do not, so a layout may name it there, but a search does not try it.
bool deep_ep_suits_nodes(const Job& job);

bool tuning_is_legal(const Job& job, const Layout& layout, const layers::Broken& broken);

}  // namespace weft::parallel
