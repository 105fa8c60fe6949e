#pragma once

// Which groups run their main transfer again by themselves. One that is still slow then has a slow link, and one that
// is not was slowed by other traffic.

#include <functional>
#include <span>

#include "rehearse/step_script.h"
#include "results/rehearsal.h"

namespace weft::rehearse {

/// Sets `solo` for the slowest group of each kind of traffic that matters. Where that is slow, it does so for further
/// groups, to compare it with. `measure` takes places in the record's traffic and its groups.
void measure_solos(const StepScript& script, std::span<const int> nodes, results::Rehearsal& record,
                   const std::function<Seconds(std::size_t kind, std::size_t group)>& measure);

}  // namespace weft::rehearse
