#include "plan/shortlist.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "step/step_error.h"

namespace weft::plan {
using step::StepResult;

double handicap(Extras extras, const SearchOptions& options) {
  double factor = 1;
  for (int count = std::popcount(extras.bits & ~options.free_extras.bits); count > 0; --count) factor *= 1 + kLeastGain;
  return factor;
}

std::vector<std::string> unmeasured_modes(const parallel::Job& job, const parallel::Layout& layout) {
  std::vector<std::string> modes;
  for (step::RunTrait& trait : step::unmeasured_traits(job, layout)) {
    if (trait.kind == step::RunTrait::Kind::Mode) modes.push_back(std::move(trait.words));
  }
  return modes;
}

Shortlist::Shortlist(const step::StepModel& model, const SearchOptions& options)
    : model_(model), options_(options), list_(std::in_place, options) {}

void Shortlist::add(const StepResult& step) {
  if (step.time > options_.longest_step.value_or(step.time)) return;
  const Extras extras = extras_of(step.layout, options_.choices);
  by_extras_.try_emplace(extras, options_).first->second.add(step);
  if (allowed_.contains(extras)) list_->add(step);

  const Contender contender{step, layout_score(options_.objective, time_and_energy(step)) * handicap(extras, options_)};
  if (!contender.beats(measured_)) return;
  if (!options_.prefers_measured || unmeasured_modes(model_.job(), step.layout).empty()) measured_ = contender;
  if (contender.beats(leader_)) {
    leader_ = contender;
    range_end_ = contender.score * model_.error(step.layout).high;
  }

  const Extras allowed = extras_of(recommended()->layout, options_.choices);
  if (std::exchange(allowed_, allowed) == allowed) return;
  list_.emplace(options_);
  for (const auto& [theirs, top] : by_extras_) {
    if (!allowed_.contains(theirs)) continue;
    for (const StepResult& each : top.ranking()) list_->add(each);
    for (const StepResult& each : top.frontier()) list_->add(each);
  }
}

bool Shortlist::could_be_recommended(double score) const {
  return !leader_ || score * kRoundingAllowance <= std::min(range_end_, measured_ ? measured_->score : range_end_);
}

const StepResult* Shortlist::recommended() const {
  if (!leader_) return nullptr;
  return measured_ && measured_->score < range_end_ ? &measured_->step : &leader_->step;
}

SearchResult Shortlist::result() const {
  SearchResult result{list_->ranking(), list_->frontier()};
  const StepResult* first = recommended();
  if (first == nullptr) return result;
  if (first->layout != leader_->step.layout) result.skipped_winner = leader_->step;
  std::erase_if(result.plans, [&](const StepResult& plan) { return plan.layout == first->layout; });
  result.plans.insert(result.plans.begin(), *first);
  if (std::ssize(result.plans) > options_.top) result.plans.pop_back();
  return result;
}

}  // namespace weft::plan
