#pragma once

// Which of a search's results is recommended, and which are listed after it.
//
// 1. Each extra counts as `kLeastGain` more on a layout's score, and the leader is the best by that handicapped score.
// 2. If the leader has a mode that no measured run has, the best layout with no such mode is recommended in its place,
//    unless that is behind by the leader's range or more.
// 3. The list and the frontier rank, by their plain scores, the layouts with no extra that the recommended one lacks.
//
// None of this depends on the order of the results.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "plan/top_k.h"

namespace weft::plan {

/// Each extra is one more thing to install, set and debug, and must gain this share to be worth it.
inline constexpr double kLeastGain = 0.01;

/// The factor on the score of a layout with these extras.
double handicap(Extras extras, const SearchOptions& options);

/// The words for each mode of the layout that no measured run has.
std::vector<std::string> unmeasured_modes(const parallel::Job& job, const parallel::Layout& layout);

class Shortlist {
 public:
  /// Refers to its arguments.
  Shortlist(const step::StepModel& model, const SearchOptions& options);

  void add(const step::StepResult& step);

  /// Whether a layout whose handicapped score is at least `score` could become the leader.
  [[nodiscard]] bool could_lead(double score) const { return !leader_ || score * kRoundingAllowance <= leader_->score; }
  /// Whether such a layout could change the recommendation, if it had no unmeasured mode.
  [[nodiscard]] bool could_be_recommended(double score) const;
  /// Whether a layout with at least these extras could be listed beside the present recommendation. See `TopK`.
  [[nodiscard]] bool could_be_listed(step::StepBounds bounds, Extras extras, const parallel::Layout* layout) const {
    return allowed_.contains(extras) && list_->could_enter(bounds, layout);
  }

  [[nodiscard]] const TopK& list() const { return *list_; }
  /// Null before the first result.
  [[nodiscard]] const step::StepResult* recommended() const;
  /// With the plans, the frontier and the winner that was skipped.
  [[nodiscard]] SearchResult result() const;

 private:
  struct Contender {
    step::StepResult step;
    double score = 0;  ///< Handicapped.

    [[nodiscard]] bool beats(const std::optional<Contender>& other) const {
      return !other || (score != other->score ? score < other->score : wins_tie(step, other->step));
    }
  };

  const step::StepModel& model_;
  const SearchOptions& options_;
  std::optional<Contender> leader_, measured_;  ///< The latter is the best with no unmeasured mode.
  double range_end_ = 0;                        ///< The leader's score, at the slow end of its range.
  std::map<Extras, TopK> by_extras_;
  Extras allowed_;
  std::optional<TopK> list_;  ///< Never empty, but made afresh when `allowed_` changes.
};

}  // namespace weft::plan
