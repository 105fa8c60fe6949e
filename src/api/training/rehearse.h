#pragma once

// `rehearse`: a training step's compute and traffic on the real cluster, for one layout or for the best plans.

#include "api/measuring/bench.h"
#include "parallel/job.h"
#include "parallel/layout_choices.h"
#include "rehearse/timeline.h"

namespace weft::api {

struct RehearseRequest {
  BenchRequest launch;
  parallel::Job job;
  std::optional<parallel::Layout> layout;  ///< Legal for the job. Without it, the `top` best plans are rehearsed.
  parallel::LayoutChoices choices;
  int top = 1;
  int steps = 3;
  bool may_shorten = true;
  bool timeline = false;  ///< Fills `RehearseRecord::timelines`.
};

/// Only rank 0's process has runs. Move a record and do not copy it, since `report` points into `runs`.
struct RehearseRecord {
  parallel::Job job;
  std::vector<parallel::Layout> layouts;  ///< In the planner's order. Run i is of layout i; a job that fails has fewer.
  std::vector<results::Run> runs;
  diagnose::Report report;
  std::vector<std::vector<rehearse::RankTimeline>> timelines;  ///< For each layout that was finished.
  std::vector<Note> notes;
  int status = 0;  ///< As in `BenchRecord`.
};

std::vector<Flag> rehearse_flags();
/// Throws InputError at once if `--np` does not start a rank for each GPU.
RehearseRequest read_rehearse_request(const Arguments& given, Notes& notes);

/// Runs this process's ranks of the job, and calls `finished` as `run_bench` does.
RehearseRecord run_rehearse(
    const RehearseRequest& request, const bench::JobHooks& hooks,
    const std::function<void(const RehearseRecord&)>& finished = [](const RehearseRecord&) {});

}  // namespace weft::api
