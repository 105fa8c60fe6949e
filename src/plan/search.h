#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "parallel/layout_choices.h"
#include "plan/objective.h"
#include "plan/tunings.h"
#include "step/step_model.h"

namespace weft::plan {

struct SearchProgress {
  std::uint64_t candidates = 0;
  std::uint64_t settled = 0;  ///< Simulated, or shown not to fit or not to rank.
  std::uint64_t simulated = 0;
  const step::StepResult* best = nullptr;
};

inline constexpr int kMaxTop = 100'000;

struct SearchOptions {
  parallel::LayoutChoices choices;
  Objective objective = Objective::Time;
  int top = 5;
  bool variants = false;  ///< Ranks every layout, not only the best of each group (see `TopK`).
  bool frontier = true;
  bool exhaustive = false;
  bool congestion = true;
  int threads = 1;
  double headroom = 0;                  ///< The share of a GPU's memory that a plan must leave free.
  bool prefers_measured = true;         ///< See `Shortlist`.
  Extras free_extras;                   ///< These need not earn their place.
  std::optional<Seconds> longest_step;  ///< Slower layouts are left out.

  [[nodiscard]] bool has_room(const parallel::Job& job, const step::MemoryUse& peak) const {
    return fits(job, peak, headroom);
  }
};

struct SearchCallbacks {
  // These two are called on the thread that called `search`: the first once, and the second often.
  std::function<void()> on_start = [] {};
  std::function<void(const SearchProgress&)> on_progress = [](const SearchProgress&) {};
  /// Polled from any thread. Once it returns true it must stay true, and the search ends with the best that it has.
  std::function<bool()> should_stop = [] { return false; };
};

struct SearchResult {
  std::vector<step::StepResult> plans;     ///< The recommended one, and then the best; empty if no layout fits.
  std::vector<step::StepResult> frontier;  ///< The Pareto frontier of time and energy, the fastest first.
  std::uint64_t candidates = 0;            ///< Legal layouts.
  std::uint64_t simulated = 0;
  bool complete = true;
  /// The plan that would be recommended, if it had no unmeasured mode.
  std::optional<step::StepResult> skipped_winner;
};

/// The true optimum of the model over `LayoutSpace`, by the rules of `Shortlist`. Neither the plans nor the counts
/// depend on the threads.
SearchResult search(const step::StepModel& model, const SearchOptions& options, const SearchCallbacks& callbacks = {});

}  // namespace weft::plan
