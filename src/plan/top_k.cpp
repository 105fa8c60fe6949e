#include "plan/top_k.h"

#include <algorithm>
#include <array>
#include <tuple>

namespace weft::plan {
namespace {
using namespace step;

/// Among equal scores, prefer the simpler layout, then the one that needs less memory, then any fixed order.
auto tie_breaker(const StepResult& step) {
  return std::tuple(complexity(step.layout), step.memory.needed(), !step.layout.overlap, step.layout);
}

}  // namespace

bool wins_tie(const StepResult& a, const StepResult& b) { return tie_breaker(a) < tie_breaker(b); }

TopK::TopK(const SearchOptions& options) : options_(options) {
  for (const parallel::LayoutField& field : parallel::layout_fields()) {
    if (field.allowed(options.choices) > 1) listed_.push_back(&field);
  }
  const parallel::LayoutChoices& c = options.choices;
  const std::array of_classes{
      c.dp.size(),        c.tp.size(), c.pp.size(),          c.cp.size(),         c.ep.size(),
      c.expert_tp.size(), c.sp.size(), c.micro_batch.size(), c.rank_order.size(), c.gpus_per_domain.size()};
  const auto is_list = [](std::size_t values) { return values > 1; };
  groups_hold_whole_classes_ = !options.variants && std::ranges::count_if(of_classes, is_list) == std::ssize(listed_);
}

double TopK::score(const StepResult& step) const { return layout_score(options_.objective, time_and_energy(step)); }

bool TopK::is_better(const StepResult& a, const StepResult& b) const {
  return score(a) != score(b) ? score(a) < score(b) : wins_tie(a, b);
}

parallel::Layout TopK::group_of(const parallel::Layout& layout) const {
  if (options_.variants) return layout;
  parallel::Layout key{.dp = layout.dp, .tp = layout.tp, .pp = layout.pp, .cp = layout.cp, .ep = layout.ep};
  key.micro_batch = layout.micro_batch;
  for (const parallel::LayoutField* field : listed_) field->copy(layout, key);
  return key;
}

void TopK::add(const StepResult& step) {
  if (options_.frontier) add_to_frontier(step);
  const bool full = std::ssize(ranking_) == options_.top;
  if (full && !is_better(step, ranking_.back())) return;

  const parallel::Layout key = group_of(step.layout);
  if (group_scores_.contains(key)) {
    const auto rival = std::ranges::find(ranking_, key, [&](const StepResult& each) { return group_of(each.layout); });
    if (!is_better(step, *rival)) return;
    ranking_.erase(rival);
  } else if (full) {
    group_scores_.erase(group_of(ranking_.back().layout));
    ranking_.pop_back();
  }
  group_scores_[key] = score(step);
  const auto better = [this](const StepResult& a, const StepResult& b) { return is_better(a, b); };
  ranking_.insert(std::ranges::upper_bound(ranking_, step, better), step);
}

void TopK::add_to_frontier(const StepResult& step) {
  const auto beats = [](const StepResult& a, const StepResult& b) {
    if (a.time > b.time || a.energy.total() > b.energy.total()) return false;
    return a.time < b.time || a.energy.total() < b.energy.total() || tie_breaker(a) <= tie_breaker(b);
  };
  if (std::ranges::any_of(frontier_, [&](const StepResult& other) { return beats(other, step); })) return;
  std::erase_if(frontier_, [&](const StepResult& other) { return beats(step, other); });
  frontier_.insert(std::ranges::upper_bound(frontier_, step.time, {}, &StepResult::time), step);
}

bool TopK::could_enter(StepBounds bounds, const parallel::Layout* layout) const {
  bounds = {bounds.time * kRoundingAllowance, bounds.energy * kRoundingAllowance};
  if (options_.frontier) {
    // Of the plans that are faster than the bound, the last uses least energy.
    const auto slower = std::ranges::lower_bound(frontier_, bounds.time, {}, &StepResult::time);
    if (slower == frontier_.begin() || std::prev(slower)->energy.total() > bounds.energy) return true;
  }
  const double least = layout_score(options_.objective, bounds);
  if (std::ssize(ranking_) == options_.top && least > score(ranking_.back())) return false;
  if (layout == nullptr) return true;
  const auto rival = group_scores_.find(group_of(*layout));
  return rival == group_scores_.end() || least <= rival->second;
}

}  // namespace weft::plan
