#pragma once

// The ways to tune a layout's layers that a search tries, as a tree of three decisions: how the experts run, what saves
// memory, and how kernels are launched. A search takes each decision only for the layouts that are still promising.

#include <algorithm>
#include <array>
#include <cstdint>
#include <set>
#include <vector>

#include "core/small_set.h"
#include "parallel/job.h"
#include "parallel/layout_choices.h"

namespace weft::plan {

/// The user's values, without repeats, or else all of them.
template <typename Value>
std::vector<Value> chosen_or(const std::vector<Value>& chosen, std::vector<Value> all) {
  if (chosen.empty()) return all;
  const std::set<Value> distinct(chosen.begin(), chosen.end());
  return {distinct.begin(), distinct.end()};
}

/// The settings that a job can run without, and that the search switches on only for a gain.
enum class Extra {
  Dispatcher,
  EpOverlap,
  FusedExperts,
  CudaGraphs,
  Modules,
  LayerOffload,
  ModuleOffload,
  HostOptimizer
};
using Extras = SmallSet<Extra>;

/// Those that the layout has, but for the ones whose flag the user gave.
Extras extras_of(const parallel::Layout& layout, const parallel::LayoutChoices& choices = {});

/// What the rules for tunings and the modes of measured runs see of a layout: of a degree, only whether it is above 1.
parallel::Layout outline_of(parallel::Layout layout);

struct OutlineHash {
  std::size_t operator()(const parallel::Layout& outline) const;
};

/// A tuning can be legal with some schedules and shardings only. Each combination of those is a use, with an index.
inline constexpr std::size_t kUses = parallel::kSchedules.size() * 8;
constexpr std::size_t use_of(parallel::Schedule schedule, int zero, bool is_hybrid) {
  return static_cast<std::size_t>(schedule) * 8 + static_cast<std::size_t>(zero) * 2 + (is_hybrid ? 1 : 0);
}

/// A leaf is one tuning. Any other node stands for its leaves, and has the fastest value of each undecided field: no
/// memory saver, and as much overlap and graph capture as any of them.
struct Tuning {
  layers::DispatcherKind dispatcher = layers::DispatcherKind::AllToAll;
  bool ep_overlap = false, fused_experts = false;

  parallel::Recompute recompute = parallel::Recompute::None;
  layers::Modules recompute_modules;
  int offload_layers = 0;
  bool module_offload = false, optimizer_offload = false;

  bool overlap = true;
  parallel::CudaGraphs cuda_graphs = parallel::CudaGraphs::None;

  std::uint64_t uses = 0;  ///< A bit for each use that any leaf has.
  Extras extras;           ///< Those that every leaf has.
  std::vector<Tuning> children;
  /// Among memory savers, the earlier siblings that do only part of what this one does. They are faster, so this one is
  /// needed only where none of them fits.
  std::vector<std::uint32_t> lighter;

  [[nodiscard]] parallel::Layout applied_to(parallel::Layout layout) const;
  [[nodiscard]] bool suits(parallel::Schedule schedule) const {
    return (uses >> use_of(schedule, 0, false) & 255U) != 0;
  }
  [[nodiscard]] bool suits(const parallel::Layout& layout) const {
    return (uses >> use_of(layout.schedule, layout.zero, layout.shard_size.has_value()) & 1U) != 0;
  }
};

struct Tunings {
  std::vector<Tuning> experts;                ///< Their children are memory savers, and theirs are the leaves.
  std::array<std::uint32_t, kUses> leaves{};  ///< How many have each use.
  int most_offloaded_layers = 0;
  bool offloads_optimizer = false;
};

/// Whether the search tries the optimizer on the host.
bool tries_optimizer_offload(const parallel::Job& job, const parallel::LayoutChoices& choices);

/// The legal tunings of the layouts with the same outline as `example`, which is legal and has no tuning.
Tunings list_tunings(const parallel::Job& job, const parallel::LayoutChoices& choices, const parallel::Layout& example);

}  // namespace weft::plan
