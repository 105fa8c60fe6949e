#pragma once

// Which layouts of a class fit in memory, and with which memory savers.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "plan/search.h"
#include "plan/space.h"

namespace weft::plan {

/// False only if no layout of the class fits.
bool may_fit(const step::StepModel& model, const SearchOptions& options, const LayoutClass& layout_class);

/// Climbs the memory savers of one way to run a class's experts.
class SaverLadder {
 public:
  /// Refers to its arguments.
  SaverLadder(const step::StepModel& model, const SearchOptions& options, const Tuning& experts);

  /// The savers with which the layout fits, and with no part of which it would. They are indices into the children of
  /// `experts`, and last until the next call.
  const std::vector<std::uint32_t>& needed_by(const parallel::Layout& layout);

  /// Calls `visit(sharding, saver)` with the indices of each pair that `needed_by` gives for one pipeline.
  template <typename Visit>
  void for_each_sharding(const parallel::Layout& pipeline, std::span<const Sharding> shardings, Visit visit) {
    std::optional<int> too_large;  // A ZeRO stage that does not fit when fully sharded, and so never fits.
    for (std::uint32_t sharding = 0; sharding < shardings.size(); ++sharding) {
      if (too_large == shardings[sharding].zero) continue;
      const parallel::Layout layout = shardings[sharding].applied_to(pipeline);
      for (const std::uint32_t saver : needed_by(layout)) visit(sharding, saver);
      if (needed_.empty() && !layout.shard_size) too_large = layout.zero;
    }
  }

 private:
  const step::CostModel& costs_;
  const SearchOptions& options_;
  const std::vector<Tuning>& savers_;
  std::vector<std::shared_ptr<const step::Footprints>> footprints_;  ///< By saver; null until it is first tried.
  std::vector<std::uint32_t> needed_;
};

}  // namespace weft::plan
