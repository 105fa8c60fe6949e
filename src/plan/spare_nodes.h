#pragma once

// Whether a job on an awkward number of GPUs would be better off without a few of its nodes.

#include <functional>
#include <optional>
#include <vector>

#include "plan/study.h"

namespace weft::plan {

/// The counts of whole nodes' GPUs that are worth trying in place of the job's own, the largest first. Each divides
/// better than all the counts above it: it has more factors of two, or a larger common factor with the global batch.
std::vector<int> rounder_counts(const parallel::Job& job);

/// The recommended plan on the fastest of those counts, if it is faster than that of `asked` or if `asked` has none.
std::optional<PlannedJob> plan_on_fewer_nodes(const PlannedJob& asked, SearchOptions options,
                                              const std::function<bool()>& should_stop);

}  // namespace weft::plan
