#pragma once

// The tree that the search explores. Each node is a set of layouts with a lower bound on their time and energy, and
// refining a node either splits the set or computes a tighter and more expensive bound.

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "plan/bounds.h"
#include "plan/search.h"
#include "plan/space.h"

namespace weft::plan {

/// What a node stands for: a layout class, one pipeline of that class, or one layout. A pipeline and a layout each
/// have a cheap bound and then a tighter one (see `Bounds`).
enum class BoundLevel : std::uint8_t { Class, Pipeline, PlacedPipeline, Layout, Timeline };

struct SearchNode {
  step::StepBounds bounds;
  std::uint32_t layout_class = 0;  ///< This, `pipelining` and `sharding` are indices into the `LayoutSpace`.
  std::uint32_t size = 1;          ///< The number of layouts.
  std::uint32_t pipelining = 0;
  std::uint16_t sharding = 0;
  BoundLevel level = BoundLevel::Class;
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
  /// The nodes of the layout classes in this range that have a layout that fits. Threads may take disjoint ranges.
  std::vector<SearchNode> roots(std::size_t begin, std::size_t end);
  /// The node's layout, or an example if it stands for several.
  [[nodiscard]] parallel::Layout layout_of(const SearchNode& node) const;
  [[nodiscard]] Refinement refine(SearchNode node) const;
  [[nodiscard]] step::StepResult simulate(const parallel::Layout& layout) const;
  /// The first layout on a grid of ranks must route the traffic of each shard size. The routes are cached, but on a
  /// large cluster finding them takes one thread as long as a whole round, so this spreads that work over the workers.
  void route_new_grids(std::span<const SearchNode> round);

 private:
  [[nodiscard]] std::vector<SearchNode> split_class(SearchNode node, const parallel::Layout& example) const;
  [[nodiscard]] std::shared_ptr<const step::Footprints> footprints_of(const parallel::Layout& layout) const {
    return model_.costs().footprints(step::FootprintKey::of(job_, layout));
  }
  /// The indices of up to `most` shardings with which `example` is legal and fits in memory.
  [[nodiscard]] std::vector<std::uint16_t> fitting_shardings(const parallel::Layout& example,
                                                             const step::Footprints& footprints,
                                                             std::size_t most) const;

  const step::StepModel& model_;
  const parallel::Job& job_;
  const SearchOptions& options_;
  Workers& workers_;
  LayoutSpace space_;
  Bounds bounds_;
  std::vector<ClassFloors> floors_;  ///< By layout class.
  std::set<parallel::RankGrid> routed_;
};

}  // namespace weft::plan
