#pragma once

#include <vector>

#include "cluster/cluster.h"
#include "core/notes.h"
#include "results/record.h"

namespace weft::calibrate {

/// Puts in each rehearsal's place the transfers that it ran by themselves, as runs of a benchmark. Those in its steps
/// met other traffic, and say nothing of one link. `cluster` may be null. Says what it leaves out.
std::vector<results::Run> with_rehearsed_transfers(std::vector<results::Run> runs, const cluster::Cluster* cluster,
                                                   Notes& notes);

}  // namespace weft::calibrate
