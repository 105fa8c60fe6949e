// Best-first branch and bound over a `SearchTree`. A queue holds the nodes, ordered by their lower bounds. The node at
// its head is refined and its children are queued, while a node that the `Shortlist` has no use for is pruned. Which
// layouts are listed depends on the recommendation, so until that is settled the pruned nodes are only set aside. Work
// goes in rounds of a fixed size and the shortlist changes only between rounds, so threads cannot change the work.

#include "plan/search.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "core/workers.h"
#include "plan/search_tree.h"
#include "plan/shortlist.h"

namespace weft::plan {
namespace {
using namespace parallel;
using namespace step;

// The total weight of a round, and the weight of a node at each bound level, which is roughly its cost to refine.
constexpr int kRoundSize = 2048;
constexpr std::array kLevelWeights{2, 2, 2, 2, 4, 8, 8, 128};
constexpr int kBatchWeight = 32;
constexpr std::size_t kClassesPerBatch = 64;
constexpr std::size_t kBatchesPerRound = 512;
constexpr std::size_t kExhaustiveRound = 512;

/// The comparison for the heap, which keeps its greatest element, the most promising node, at the head.
constexpr auto kLessPromising = [](const SearchNode& a, const SearchNode& b) {
  return a.score != b.score ? a.score > b.score : a.place() > b.place();
};

/// Cuts a round into batches for the threads, and returns where each starts, followed by the round's size. Nodes of one
/// layout class need the same costs, which two threads would both compute, so they stay in one batch where possible.
std::vector<std::size_t> batch_starts(std::span<const SearchNode> round) {
  std::vector<std::size_t> starts;
  int weight = kBatchWeight;
  for (std::size_t i = 0; i < round.size(); ++i) {
    if (weight >= kBatchWeight &&
        (weight >= 4 * kBatchWeight || i == 0 || round[i].layout_class != round[i - 1].layout_class)) {
      starts.push_back(i);
      weight = 0;
    }
    weight += kLevelWeights.at(static_cast<std::size_t>(round[i].level));
  }
  starts.push_back(round.size());
  return starts;
}

class Search {
 public:
  Search(const StepModel& model, const SearchOptions& options, const SearchCallbacks& callbacks)
      : model_(model),
        options_(options),
        callbacks_(callbacks),
        workers_(options.threads),
        tree_(model, options, workers_),
        shortlist_(model, options) {}

  SearchResult run() {
    queue_classes();
    if (options_.exhaustive) {
      simulate_all();
    } else {
      refine_best_first();
    }
    if (stopped_) dive();
    SearchResult result = shortlist_.result();
    result.candidates = tree_.space().size();
    result.simulated = simulated_;
    result.complete = !stopped_;
    const std::size_t plans = result.plans.size();
    workers_.for_each(plans + result.frontier.size(),
                      [&](std::size_t i) { add_breakdown(i < plans ? result.plans[i] : result.frontier[i - plans]); });
    return result;
  }

 private:
  void push(const SearchNode& node) {
    queue_.push_back(node);
    std::ranges::push_heap(queue_, kLessPromising);
    unsettled_ += node.size;
  }

  SearchNode pop() {
    std::ranges::pop_heap(queue_, kLessPromising);
    const SearchNode node = queue_.back();
    queue_.pop_back();
    unsettled_ -= node.size;
    return node;
  }

  [[nodiscard]] bool is_wanted(const SearchNode& node) const {
    if (node.bounds.time * kRoundingAllowance > options_.longest_step.value_or(node.bounds.time)) return false;
    if (shortlist_.could_lead(node.score)) return true;
    if (shortlist_.could_be_recommended(node.score) && tree_.may_be_measured(node)) return true;
    if (!shortlist_.could_be_listed(node.bounds, node.extras, nullptr)) return false;
    if (shortlist_.list().groups_hold_whole_classes()) {
      return shortlist_.could_be_listed(node.bounds, node.extras, &tree_.class_of(node).example);
    }
    if (node.level < BoundLevel::Layout) return true;
    const Layout layout = tree_.layout_of(node);
    return shortlist_.could_be_listed(node.bounds, node.extras, &layout);
  }

  /// Takes the nodes that are not wanted out of `nodes`, and returns those that may be wanted later.
  [[nodiscard]] std::vector<SearchNode> prune(std::vector<SearchNode>& nodes) const {
    const auto rest = std::ranges::partition(nodes, [&](const SearchNode& node) { return is_wanted(node); });
    std::vector<SearchNode> pruned(is_settled_ ? rest.end() : rest.begin(), rest.end());
    nodes.erase(rest.begin(), rest.end());
    return pruned;
  }

  void set_aside(std::vector<SearchNode> nodes) {
    if (!is_settled_ && !nodes.empty()) aside_.push_back(std::move(nodes));
  }

  /// Once nothing in the queue could be recommended, brings back the pruned nodes that are wanted after all.
  void settle_recommendation() {
    const auto is_contested = [&] { return !queue_.empty() && shortlist_.could_be_recommended(queue_.front().score); };
    if (is_settled_ || is_contested()) return;
    std::vector<std::vector<SearchNode>> wanted = std::move(aside_);
    aside_.assign(wanted.size(), {});
    workers_.for_each(wanted.size(), [&](std::size_t i) { aside_[i] = prune(wanted[i]); });
    for (const std::vector<SearchNode>& nodes : wanted) {
      for (const SearchNode& node : nodes) push(node);
    }
    is_settled_ = !is_contested();
    if (is_settled_) aside_.clear();
  }

  /// Returns false once the search is asked to stop.
  bool report_progress() {
    callbacks_.on_progress(
        {tree_.space().size(), tree_.space().size() - unsettled_, simulated_, shortlist_.recommended()});
    stopped_ = callbacks_.should_stop();
    return !stopped_;
  }

  void record(const StepResult& step) {
    ++simulated_;
    shortlist_.add(step);
  }

  void queue_classes() {
    const std::size_t classes = tree_.space().classes().size();
    unsettled_ = tree_.space().size();
    std::vector<std::vector<SearchNode>> batches;
    for (std::size_t first = 0; first < classes; first += kBatchesPerRound * kClassesPerBatch) {
      if (!report_progress() && !queue_.empty()) break;
      batches.assign(kBatchesPerRound, {});
      workers_.for_each(batches.size(), [&](std::size_t batch) {
        const std::size_t begin = first + batch * kClassesPerBatch;
        batches[batch] = tree_.roots(begin, std::min(classes, begin + kClassesPerBatch));
      });
      for (const std::vector<SearchNode>& nodes : batches) queue_.insert(queue_.end(), nodes.begin(), nodes.end());
    }
    restore_heap();
  }

  /// For a search that is stopped before its first result: follows the most promising nodes straight to a simulation.
  void dive() {
    std::ranges::sort(queue_, [&](const SearchNode& a, const SearchNode& b) {
      return a.level != b.level ? a.level < b.level : kLessPromising(a, b);
    });
    while (shortlist_.recommended() == nullptr && !queue_.empty()) {
      Refinement result = tree_.refine(queue_.back());
      queue_.pop_back();
      std::ranges::sort(result.nodes, kLessPromising);
      queue_.insert(queue_.end(), result.nodes.begin(), result.nodes.end());
      if (result.step) record(*result.step);
    }
  }

  /// What one thread makes of its part of a round.
  struct Batch {
    std::vector<SearchNode> nodes, pruned;
    std::vector<StepResult> steps;
  };

  [[nodiscard]] Batch refine(std::span<const SearchNode> nodes) const {
    Batch batch;
    for (const SearchNode& node : nodes) {
      Refinement result = tree_.refine(node);
      batch.nodes.insert(batch.nodes.end(), result.nodes.begin(), result.nodes.end());
      if (result.step) batch.steps.push_back(std::move(*result.step));
    }
    batch.pruned = prune(batch.nodes);
    return batch;
  }

  void refine_best_first() {
    std::vector<Batch> batches;
    while (!queue_.empty() && report_progress()) {
      const std::vector<SearchNode> round = take_round();
      tree_.route_new_grids(round);
      const std::vector<std::size_t> starts = batch_starts(round);
      batches.assign(starts.size() - 1, {});
      workers_.for_each(batches.size(), [&](std::size_t i) {
        batches[i] = refine(std::span(round).subspan(starts[i], starts[i + 1] - starts[i]));
      });
      for (Batch& batch : batches) {
        for (const StepResult& step : batch.steps) record(step);
        for (const SearchNode& node : batch.nodes) push(node);
        set_aside(std::move(batch.pruned));
      }
      settle_recommendation();
    }
  }

  /// Once most of the queue can be pruned, one sweep costs less than popping each node.
  void prune_queue() {
    set_aside(prune(queue_));
    restore_heap();
  }

  void restore_heap() {
    std::ranges::make_heap(queue_, kLessPromising);
    unsettled_ = 0;
    for (const SearchNode& node : queue_) unsettled_ += node.size;
  }

  std::vector<SearchNode> take_round() {
    std::vector<SearchNode> round, deferred, pruned;
    std::map<Layout, int> begun;  // Simulations, by group of variants.
    int size = 0;
    while (!queue_.empty() && size < kRoundSize) {
      const SearchNode node = pop();
      if (!is_wanted(node)) {
        pruned.push_back(node);
        if (pruned.size() > std::max<std::size_t>(kRoundSize, queue_.size() / 16)) {
          set_aside(std::exchange(pruned, {}));
          prune_queue();
        }
        continue;
      }
      size += kLevelWeights.at(static_cast<std::size_t>(node.level));
      if (node.level == BoundLevel::Timeline) {
        // A result usually prunes the other variants of its group, so a round at most doubles those that are tried.
        const Layout key = shortlist_.list().group_of(tree_.layout_of(node));
        if (begun[key] >= std::max(1, tried_[key])) {
          deferred.push_back(node);
          size -= kLevelWeights.back() - kLevelWeights.front();
          continue;
        }
        ++begun[key];
        // Until the list is full nothing prunes a simulation, so fewer are begun at once.
        if (std::ssize(shortlist_.list().ranking()) < options_.top) size += 2 * kLevelWeights.back();
      }
      round.push_back(node);
    }
    set_aside(std::move(pruned));
    // A few simulations would leave most threads idle, so they wait for those that the other nodes may lead to.
    const auto is_cheap = [](const SearchNode& node) { return node.level != BoundLevel::Timeline; };
    if (size < kRoundSize && std::ranges::any_of(round, is_cheap)) {
      const auto simulations = std::ranges::stable_partition(round, is_cheap);
      deferred.insert(deferred.end(), simulations.begin(), simulations.end());
      round.erase(simulations.begin(), simulations.end());
      begun.clear();
    }
    for (const SearchNode& node : deferred) push(node);
    for (const auto& [group, count] : begun) tried_[group] += count;
    // The expensive nodes go first, so that the threads finish together.
    std::ranges::stable_sort(round, std::greater(),
                             [](const SearchNode& node) { return std::pair(node.level, node.layout_class); });
    return round;
  }

  /// Bounds only set the order here, so that a search that is stopped has seen the likely layouts.
  void simulate_all() {
    std::vector<std::optional<StepResult>> steps;
    while (!queue_.empty() && report_progress()) {
      std::vector<Layout> round;
      while (!queue_.empty() && round.size() < kExhaustiveRound) {
        const std::vector<Layout> layouts = tree_.fitting_layouts(pop());
        round.insert(round.end(), layouts.begin(), layouts.end());
      }
      steps.assign(round.size(), std::nullopt);
      workers_.for_each(round.size(), [&](std::size_t i) {
        if (!callbacks_.should_stop()) steps[i] = tree_.simulate(round[i]);
      });
      for (const auto& step : steps) {
        if (step) record(*step);
      }
      stopped_ = callbacks_.should_stop();
    }
  }

  /// A simulation without congestion gives every other part of the breakdown, and costs far less than one with it.
  void add_breakdown(StepResult& step) const {
    const StepResult alone = model_.simulate(step.layout, {.congestion = false});
    step.breakdown = alone.breakdown;
    if (step.time > alone.time * (1 + 1e-9)) {
      step.breakdown[StepPart::Congestion] = step.time - alone.time;
    } else {
      for (Seconds& part : step.breakdown.parts) part *= step.time / alone.time;
    }
  }

  const StepModel& model_;
  const SearchOptions& options_;
  const SearchCallbacks& callbacks_;
  Workers workers_;
  SearchTree tree_;
  Shortlist shortlist_;
  std::vector<SearchNode> queue_;
  std::vector<std::vector<SearchNode>> aside_;
  bool is_settled_ = false;      ///< Whether the recommendation is final.
  std::map<Layout, int> tried_;  ///< Simulations, by group of variants.
  std::uint64_t unsettled_ = 0;  ///< The layouts in the queue.
  std::uint64_t simulated_ = 0;
  bool stopped_ = false;
};

}  // namespace

SearchResult search(const StepModel& model, const SearchOptions& options, const SearchCallbacks& callbacks) {
  callbacks.on_start();
  return Search(model, options, callbacks).run();
}

}  // namespace weft::plan
