#pragma once

// Turns what the fitted parameters leave unexplained into a cluster's corrections.

#include <span>

#include "calibrate/samples.h"
#include "cluster/corrections.h"

namespace weft::calibrate {

/// Whether the new parameters are so far from those of `start` that its corrections must be of a network in another
/// state.
bool outdates_corrections(const cluster::Cluster& start, const cluster::Cluster& fitted);

/// `fitted` has the new parameters. The corrections of `start` are kept where the samples do not replace them, and
/// are rescaled to stand for the same times as before.
cluster::Corrections fit_corrections(const cluster::Cluster& start, const cluster::Cluster& fitted,
                                     std::span<const Sample> samples);

}  // namespace weft::calibrate
