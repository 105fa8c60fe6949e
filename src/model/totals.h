#pragma once

// Sums over the operators of a whole, unsplit model.

#include <string_view>
#include <utility>
#include <vector>

#include "model/model.h"

namespace weft::model {

/// The vocabulary is unpadded, and a tied matrix counts once.
struct ParameterCount {
  double embedding = 0, head = 0;
  /// The weights that TP splits, by each sublayer's parameter group.
  std::vector<std::pair<std::string_view, double>> layers;
  double experts = 0;  ///< Of the routed ones.
  double other = 0;    ///< Norms, routers and whatever else every TP rank holds.
  double total = 0;
  double active = 0;  ///< Those that one token uses: all but the experts that it is not sent to.
};

ParameterCount count_parameters(const Model& model);

/// The FLOPs that the model itself needs for one token, forward and backward: the dividend of MFU. Causal attention
/// counts as half of the square. A frozen model needs no gradients of its weights.
Flops flops_per_token(const Model& model, int seq, bool frozen = false);

}  // namespace weft::model
