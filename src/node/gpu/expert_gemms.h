#pragma once

#include <random>
#include <vector>

#include "node/gpu/gpu_probe.h"

namespace weft::node {

/// The GEMMs that make up a grouped one, after each token has gone to an expert at random. The counts are the same on
/// every call. An expert without tokens has no GEMM, and FP8 kernels need the others padded to a multiple of 16.
inline std::vector<GemmProblem> expert_gemms(const GemmProblem& grouped) {
  int GemmProblem::* const tokens = grouped.accumulates() ? &GemmProblem::k : &GemmProblem::m;
  GemmProblem empty = grouped;
  empty.batch = 1;
  empty.grouped = false;
  empty.*tokens = 0;
  std::vector<GemmProblem> experts(grouped.batch, empty);
  std::mt19937 random(grouped.*tokens);
  for (int token = 0; token < grouped.*tokens * grouped.batch; ++token) ++(experts[random() % experts.size()].*tokens);
  std::erase(experts, empty);
  const int padding = grouped.type == GemmPrecision::Bf16 ? 1 : 16;
  for (GemmProblem& expert : experts) expert.*tokens = (expert.*tokens + padding - 1) / padding * padding;
  return experts;
}

}  // namespace weft::node
