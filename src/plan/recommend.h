#pragma once

#include "plan/study.h"

namespace weft::plan {

/// Searches for the job's plans, and puts the one to launch first. That one leaves `options.headroom` of the memory
/// free if any layout does, and is otherwise chosen as `Shortlist` says.
PlannedJob plan_job(const step::StepModel& model, const SearchOptions& options, const SearchCallbacks& callbacks = {});

}  // namespace weft::plan
