#pragma once

// The tree that the search explores. Each node is a set of layouts with a lower bound on their time and energy, and
// refining a node either splits the set or computes a tighter and more expensive bound.

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <tuple>
#include <vector>

#include "plan/bounds.h"
#include "plan/search.h"
#include "plan/space.h"
#include "step/costs/memo.h"

namespace weft::plan {

/// What a node stands for. Each level decides one more thing, but for `PlacedPipeline` and `Timeline`, which only
/// tighten the bound (see `Bounds`).
enum class BoundLevel : std::uint8_t { Class, Experts, Pipeline, Saver, Tuned, PlacedPipeline, Layout, Timeline };

struct SearchNode {
  step::StepBounds bounds;
  double score = 0;        ///< A bound on the handicapped score (see `Shortlist`).
  std::uint64_t size = 1;  ///< Its share of the layouts, for showing progress.
  // Indices into the `LayoutSpace`. The last three go down the tree of tunings.
  std::uint32_t layout_class = 0, pipelining = 0, sharding = 0, saver = 0;
  std::uint8_t experts = 0, launch = 0;
  BoundLevel level = BoundLevel::Class;
  Extras extras;  ///< Those that all of its layouts have.

  [[nodiscard]] auto place() const { return std::tuple(layout_class, experts, pipelining, saver, launch, sharding); }
};

/// What replaces a node: further nodes or, after the last level, a simulated step.
struct Refinement {
  std::vector<SearchNode> nodes;
  std::optional<step::StepResult> step;
};

class SearchTree {
 public:
  /// Refers to its arguments.
  SearchTree(const step::StepModel& model, const SearchOptions& options, Workers& workers);

  [[nodiscard]] const LayoutSpace& space() const { return space_; }
  [[nodiscard]] const LayoutClass& class_of(const SearchNode& node) const {
    return space_.classes()[node.layout_class];
  }
  /// The nodes of the layout classes in this range that may have a layout that fits.
  [[nodiscard]] std::vector<SearchNode> roots(std::size_t begin, std::size_t end) const;
  /// The node's layout, or an example if it stands for several.
  [[nodiscard]] parallel::Layout layout_of(const SearchNode& node) const;
  /// False only if each of its layouts has a mode that no measured run has.
  [[nodiscard]] bool may_be_measured(const SearchNode& node) const;
  [[nodiscard]] Refinement refine(SearchNode node) const;
  /// The layouts of a root that fit and need their memory savers, found with no shortcut.
  [[nodiscard]] std::vector<parallel::Layout> fitting_layouts(const SearchNode& root) const;
  [[nodiscard]] step::StepResult simulate(const parallel::Layout& layout) const;
  /// The first layout on a grid of ranks must route the traffic of each shard size. The routes are cached, but on a
  /// large cluster finding them takes one thread as long as a whole round, so this spreads that work over the workers.
  void route_new_grids(std::span<const SearchNode> round);

 private:
  struct Route {
    parallel::RankGrid ranks;
    layers::Collective collective;
  };

  /// The first stage's data-parallel traffic under each sharding of a tuned pipeline, with one size of each kind.
  [[nodiscard]] std::vector<Route> data_routes(const SearchNode& node) const;
  [[nodiscard]] step::StepBounds class_bounds(const LayoutClass& layout_class) const;
  /// The node must be past the level of a class.
  [[nodiscard]] const Tuning& tuning_of(const SearchNode& node) const;
  /// Gives the node its next level, with what its indices decide, and with these bounds where they are tighter.
  [[nodiscard]] SearchNode descend(SearchNode node, step::StepBounds bounds) const;

  [[nodiscard]] std::vector<SearchNode> split_by_experts(SearchNode node) const;
  [[nodiscard]] std::vector<SearchNode> split_by_pipelining(SearchNode node) const;
  [[nodiscard]] std::vector<SearchNode> split_by_saver(SearchNode node) const;
  [[nodiscard]] std::vector<SearchNode> split_by_launch(SearchNode node) const;
  [[nodiscard]] std::vector<SearchNode> split_by_sharding(SearchNode node) const;
  [[nodiscard]] step::StepBounds pipeline_bounds(const SearchNode& node, const Tuning& tuning) const;
  /// The shardings with which a tuned pipeline fits, and needs its memory savers.
  [[nodiscard]] std::vector<std::uint32_t> fitting_shardings(const SearchNode& node) const;

  const step::StepModel& model_;
  const parallel::Job& job_;
  const SearchOptions& options_;
  Workers& workers_;
  LayoutSpace space_;
  Bounds bounds_;
  mutable step::Memo<parallel::Layout, bool, OutlineHash> measured_outlines_{65'536};
  std::set<parallel::RankGrid> routed_;
};

}  // namespace weft::plan
