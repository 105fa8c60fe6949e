#pragma once

#include <map>
#include <vector>

#include "parallel/layout_fields.h"
#include "plan/search.h"

namespace weft::plan {

/// A bound and a simulation add the same terms in different orders, so rounding can put the bound slightly higher.
inline constexpr double kRoundingAllowance = 1 - 1e-9;

/// Whether `a` ranks before `b`, which has the same score.
bool wins_tie(const step::StepResult& a, const step::StepResult& b);

/// The best k results of a search so far, and its Pareto frontier. Neither depends on the order of the additions.
///
/// Small variants of the winner would fill any ranking, so only the best of each group of variants is listed. A group
/// shares the degrees of parallelism, the micro-batch size, and each field for which the user listed several values.
class TopK {
 public:
  /// Refers to `options`.
  explicit TopK(const SearchOptions& options);

  void add(const step::StepResult& step);

  /// Whether a layout with these bounds could enter the ranking or the frontier. With a null `layout`, the
  /// answer holds for any group.
  [[nodiscard]] bool could_enter(step::StepBounds bounds, const parallel::Layout* layout) const;
  /// Whether all layouts of a layout class fall in one group.
  [[nodiscard]] bool groups_hold_whole_classes() const { return groups_hold_whole_classes_; }
  [[nodiscard]] parallel::Layout group_of(const parallel::Layout& layout) const;

  /// The best first.
  [[nodiscard]] const std::vector<step::StepResult>& ranking() const { return ranking_; }
  /// The results that no other beats in both time and energy, the fastest first.
  [[nodiscard]] const std::vector<step::StepResult>& frontier() const { return frontier_; }

 private:
  [[nodiscard]] double score(const step::StepResult& step) const;
  [[nodiscard]] bool is_better(const step::StepResult& a, const step::StepResult& b) const;
  void add_to_frontier(const step::StepResult& step);

  const SearchOptions& options_;
  std::vector<const parallel::LayoutField*> listed_;  ///< The fields for which the user listed several values.
  bool groups_hold_whole_classes_ = false;
  std::vector<step::StepResult> ranking_, frontier_;
  std::map<parallel::Layout, double> group_scores_;  ///< The best score of each group in the ranking.
};

}  // namespace weft::plan
