#pragma once

#include <optional>
#include <string>

#include "parallel/job.h"
#include "parallel/layout.h"

namespace weft::parallel {

/// Whether the model divides as the layout asks, and the framework can run it. Quick, and without allocation.
/// Some layouts have two spellings, and only one is legal: `sp` needs tp > 1; `vpp` > 1 needs pp > 1 and a
/// schedule that has it; with pp = 1 the schedule is 1F1B; `expert_tp` needs experts; `shard_size` needs ZeRO.
bool is_legal(const Job& job, const Layout& layout);

/// The first rule that the layout breaks, in words, with what to change.
std::optional<std::string> broken_rule(const Job& job, const Layout& layout);

/// Throws InputError with that rule.
void require_legal(const Job& job, const Layout& layout);

/// The pipeline from one time that it is empty to the next.
Pipeline pipeline_between_drains(const Job& job, const Layout& layout);

}  // namespace weft::parallel
