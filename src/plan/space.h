#pragma once

// The layouts that a search covers. A layout is a layout class with one of its pipelinings, one of its shardings and
// one of its tunings, so that a search can skip whole sets of layouts without listing what is in them.

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "core/workers.h"
#include "parallel/job.h"
#include "parallel/layout_choices.h"
#include "plan/tunings.h"

namespace weft::plan {

/// What the middle and the last stage hold, and the blocks that a micro-batch passes before it reaches each. The latter
/// are left empty under a schedule that fills that wait with weight gradients.
struct StageBlocks {
  model::BlockCounts middle{}, last{}, before_middle{}, before_last{};
};

/// How layers are dealt to the pipeline's ranks, and the order in which they run.
struct Pipelining {
  parallel::Schedule schedule = parallel::default_schedule(1);
  int vpp = 1;
  std::optional<int> first_stage_layers, last_stage_layers;
  StageBlocks blocks;

  [[nodiscard]] parallel::Layout applied_to(parallel::Layout layout) const;
};

/// How the training state is spread over the replicas.
struct Sharding {
  int zero = 0;
  std::optional<int> shard_size;

  [[nodiscard]] parallel::Layout applied_to(parallel::Layout layout) const;
};

/// The legal pipelinings of a number of stages and of micro-batches. There is at least one.
struct Pipelinings {
  std::vector<Pipelining> list;
  StageBlocks least;  ///< The fewest of each block in any of them.
  std::array<std::uint32_t, parallel::kSchedules.size()> by_schedule{};
  bool any_splits_backward = false;
};

/// Layouts that give a layer the same shapes, and put the same GPUs in its groups. Any of its pipelinings goes with any
/// of its shardings, and a tuning says which pairs it suits. It refers to its `LayoutSpace`.
struct LayoutClass {
  parallel::Layout example;  ///< A legal one, with no tuning.
  const Pipelinings* pipelinings = nullptr;
  std::span<const Sharding> shardings;  ///< For each ZeRO stage, sharding over all replicas comes first.
  const Tunings* tunings = nullptr;
  std::uint64_t size = 0;
};

/// Every layout of a class, whether or not it fits or needs its memory savers.
std::vector<parallel::Layout> layouts_of(const LayoutClass& layout_class);

// Stated limits of a search, set above any run so far.
inline constexpr int kMaxSequencesPerGpu = 8192;
inline constexpr std::size_t kMaxLayoutClasses = 4'000'000;

class LayoutSpace {
 public:
  /// Refers to `job`, and lists the classes on `workers` if given. Throws InputError past the stated limits.
  LayoutSpace(const parallel::Job& job, parallel::LayoutChoices choices, Workers* workers = nullptr);

  [[nodiscard]] std::span<const LayoutClass> classes() const { return classes_; }
  /// The legal layouts in all classes.
  [[nodiscard]] std::uint64_t size() const { return size_; }

 private:
  /// The classes of one grid of ranks, and what they refer to.
  struct GridClasses {
    std::vector<LayoutClass> classes;
    std::vector<std::vector<Sharding>> shardings;   ///< The grid's, and then the legal ones of each shape.
    std::map<int, const Pipelinings*> pipelinings;  ///< By micro-batch size; null if none is legal.
  };

  void add_grids(std::span<const parallel::Layout> grids, Workers& workers);
  [[nodiscard]] GridClasses classes_of(parallel::Layout grid);
  void add_classes(parallel::Layout shape, std::span<const int> micro_batches, GridClasses& found);
  [[nodiscard]] const Pipelinings* legal_pipelinings(const parallel::Layout& shape,
                                                     std::span<const Sharding> shardings);
  [[nodiscard]] const Tunings* tunings_of(const parallel::Layout& example);
  [[nodiscard]] std::vector<Pipelining> list_pipelinings(int pp) const;
  [[nodiscard]] std::vector<Sharding> list_shardings(const parallel::Layout& grid) const;
  [[nodiscard]] std::vector<parallel::RankOrder> distinct_rank_orders(const parallel::Layout& grid) const;

  const parallel::Job* job_;
  parallel::LayoutChoices choices_;
  std::vector<LayoutClass> classes_;
  std::uint64_t size_ = 0;
  std::map<int, std::vector<Pipelining>> pipelinings_;  ///< By pp, and not all legal.
  // What the classes refer to. Threads add to the two maps under the mutex.
  std::vector<GridClasses> grids_;
  std::mutex mutex_;
  std::map<std::pair<int, int>, Pipelinings> legal_pipelinings_;  ///< By pp and the number of micro-batches.
  std::map<parallel::Layout, Tunings> tunings_;                   ///< By outline.
};

}  // namespace weft::plan
