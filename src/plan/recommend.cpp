#include "plan/recommend.h"

#include <algorithm>
#include <vector>

#include "plan/advice.h"

namespace weft::plan {
namespace {
using parallel::Layout;
using parallel::Schedule;

/// Narrows the choices to the ZeRO stages and schedules that measured runs cover. Returns false if none is left.
bool keep_measured_modes(const step::StepModel& model, parallel::LayoutChoices& choices) {
  if (choices.zero.empty()) choices.zero = {0, 1, 2, 3};
  std::erase_if(choices.zero, [&](int zero) { return !model.error({.zero = zero}).measured; });
  if (choices.zero.empty()) return false;
  if (choices.schedule.empty()) {
    for (std::size_t index = 0; index < parallel::kSchedules.size(); ++index) {
      const auto schedule = static_cast<Schedule>(index);
      if (!model.job().framework.must_run_eagerly(schedule)) choices.schedule.push_back(schedule);
    }
  }
  std::erase_if(choices.schedule, [](Schedule schedule) { return schedule_of(schedule).traits.unmeasured; });
  return !choices.schedule.empty();
}

void prefer_measured_mode(const step::StepModel& model, SearchOptions options, const SearchCallbacks& callbacks,
                          PlannedJob& planned) {
  const int top = options.top;
  if (planned.error.measured || !planned.result.complete || !keep_measured_modes(model, options.choices)) return;
  options.top = 1;
  options.frontier = false;
  const SearchResult measured = search(model, options, {.should_stop = callbacks.should_stop});
  planned.result.complete = measured.complete;
  std::vector<step::StepResult>& plans = planned.result.plans;
  if (measured.plans.empty() || margin(options.objective, plans[0], measured.plans[0]) >= planned.error.high - 1)
    return;
  const step::StepResult& safer = measured.plans[0];
  planned.passed_over = planned.error;
  planned.error = model.error(safer.layout);
  std::erase_if(plans, [&](const step::StepResult& plan) { return plan.layout == safer.layout; });
  plans.insert(plans.begin(), safer);
  if (std::ssize(plans) > top) plans.pop_back();
}

}  // namespace

PlannedJob plan_job(const step::StepModel& model, const SearchOptions& options, const SearchCallbacks& callbacks) {
  SearchOptions used = options;
  PlannedJob planned{model.job(), search(model, used, callbacks)};
  if (planned.best() == nullptr && planned.result.complete && used.headroom > 0) {
    used.headroom = 0;
    planned.result = search(model, used, callbacks);
  }
  planned.headroom = options.headroom;
  planned.error = model.error(planned.best() != nullptr ? planned.best()->layout : Layout());
  if (planned.best() != nullptr && options.prefers_measured) prefer_measured_mode(model, used, callbacks, planned);
  return planned;
}

}  // namespace weft::plan
