#pragma once

#include <map>
#include <optional>
#include <vector>

#include "bench/session.h"

namespace weft::bench {

/// The groups that NCCL_TESTS_SPLIT makes of a job's ranks, which all run at once. Without it there is one.
class SplitGroups {
 public:
  /// All ranks.
  explicit SplitGroups(Session& session);

  /// This rank's group.
  [[nodiscard]] Team& own() { return own_ ? *own_ : world_; }
  /// Each group's ranks, by its colour.
  [[nodiscard]] const std::map<int, std::vector<int>>& all() const { return groups_; }
  [[nodiscard]] int smallest() const;
  [[nodiscard]] bool differ_in_size() const;

  /// On rank 0: notes the groups in a run of all ranks.
  void describe(results::Run& run);

 private:
  Team& world_;
  std::map<int, std::vector<int>> groups_;
  std::optional<Team> own_;
};

}  // namespace weft::bench
