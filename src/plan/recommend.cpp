#include "plan/recommend.h"

#include "plan/shortlist.h"

namespace weft::plan {

PlannedJob plan_job(const step::StepModel& model, const SearchOptions& options, const SearchCallbacks& callbacks) {
  SearchOptions used = options;
  PlannedJob planned{model.job(), search(model, used, callbacks)};
  if (planned.best() == nullptr && planned.result.complete && used.headroom > 0) {
    used.headroom = 0;
    planned.result = search(model, used, callbacks);
  }
  planned.headroom = options.headroom;
  planned.error = model.error(planned.best() != nullptr ? planned.best()->layout : parallel::Layout());
  if (const std::optional<step::StepResult>& leader = planned.result.skipped_winner) {
    planned.skipped_winner_error = model.error(leader->layout);
    planned.skipped_winner_modes = unmeasured_modes(model.job(), leader->layout);
  }
  return planned;
}

}  // namespace weft::plan
