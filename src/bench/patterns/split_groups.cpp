#include "bench/patterns/split_groups.h"

#include <algorithm>

namespace weft::bench {

SplitGroups::SplitGroups(Session& session) : world_(session.world) {
  const BenchOptions& options = session.options;
  // As in nccl-tests, a colour belongs to a process, with all of its ranks.
  for (const int rank : world_.members()) {
    groups_[options.split ? options.split->colour(rank / options.ranks_per_process) : 0].push_back(rank);
  }
  const std::uint64_t first_id = session.next_team_id();
  for (const auto& [colour, members] : groups_) {
    if (groups_.size() > 1 && std::ranges::binary_search(members, world_.rank())) {
      own_.emplace(session.link, first_id + static_cast<std::uint64_t>(members.front()), members);
    }
  }
}

int SplitGroups::smallest() const {
  int least = world_.size();
  for (const auto& [colour, members] : groups_) least = std::min(least, static_cast<int>(members.size()));
  return least;
}

bool SplitGroups::differ_in_size() const { return smallest() * std::ssize(groups_) != world_.size(); }

void SplitGroups::describe(results::Run& run) {
  if (groups_.size() == 1) return;
  run.ranks = own().size();
  run.groups = static_cast<int>(groups_.size());
  for (const auto& [colour, members] : groups_) {
    for (const int member : members) run.rank_info[member].group = colour;
  }
}

}  // namespace weft::bench
