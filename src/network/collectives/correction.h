#pragma once

// Carries a calibration's measured corrections to other sizes, groups and operations.

#include <vector>

#include "cluster/corrections.h"
#include "network/collectives/cost.h"

namespace weft::network {

/// Whether the two operations move the same messages, in the same or in opposite directions.
bool mirrors(Op a, Op b);

/// Of these curves, those whose groups have the most similar ranks on each island. Runs inside one island say nothing
/// of runs between islands, nor the reverse.
std::vector<const cluster::CorrectionCurve*> curves_like(const cluster::Corrections& corrections, Op op,
                                                         const GroupProfile& group);

/// The size that a curve's group needs to send messages like those of `size` in `group`. A ring or an all-to-all
/// repeats itself at the same size per rank, and a tree at the same size.
Bytes equivalent_size(const cluster::CorrectionCurve& curve, const GroupProfile& group, Bytes size);

/// Both factors are 1 where nothing like this was measured. `is_forced` says that the method was asked for, and so is
/// certain.
Correction correction_for(const cluster::Corrections& corrections, Op op, Method method, const GroupProfile& group,
                          Bytes size, bool is_forced);

}  // namespace weft::network
