#pragma once

// Runs a training step's compute and traffic on the ranks of a job, without a framework, data or weights.

#include <functional>
#include <vector>

#include "rehearse/layout_run.h"

namespace weft::rehearse {

struct RehearsalOptions {
  parallel::Job job;
  /// Called on rank 0 alone, with the job as its ranks are placed. It gives at least one legal layout.
  std::function<std::vector<parallel::Layout>(const parallel::Job&)> choose_layouts;
  int steps = 3;
  bool may_shorten = true;
  /// If set, rank 0 calls it with each layout's last step, as some of the ranks saw it.
  std::function<void(std::vector<RankTimeline>)> on_timeline;
};

/// Throws InputError unless there is a rank for each of the job's GPUs.
void require_ranks(const parallel::Job& job, int ranks);

/// All ranks. Rank 0 records a run for each layout, in order.
void rehearse_layouts(bench::Session& session, const RehearsalOptions& options);

}  // namespace weft::rehearse
