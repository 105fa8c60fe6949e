#pragma once

// Tries a calibration on runs that it has not seen, which is what a prediction's range rests on.

#include <optional>
#include <span>

#include "calibrate/network_fit.h"
#include "cluster/corrections.h"

namespace weft::calibrate {

/// Calibrates from `start` without the samples of the largest scale, predicts those, and records each operation's
/// misses in `corrections`. Returns nothing unless a smaller scale also crosses the network.
std::optional<HeldOutScale> hold_out_largest_scale(const cluster::Cluster& start, std::span<const Sample> samples,
                                                   cluster::Corrections& corrections);

}  // namespace weft::calibrate
