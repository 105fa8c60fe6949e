#pragma once

// `tune`: NCCL's best algorithm, protocol and channel count for each size.

#include "api/measuring/bench.h"
#include "bench/tune/tune.h"
#include "diagnose/tune_sweeps.h"

namespace weft::api {

struct TuneRequest {
  BenchRequest job;
  bench::TuneOptions options;
};

/// Only rank 0's process has runs. Move a record and do not copy it, since `sweeps` points into them.
struct TuneRecord {
  BenchRecord job;
  std::vector<diagnose::TuneSweep> sweeps;
  bool is_conclusive = false;  ///< The job finished, and all data was right. Only then may a tuner's file be made.
};

std::vector<Flag> tune_flags();
TuneRequest read_tune_request(const Arguments& arguments);

/// As `run_bench`. `sweep` sees the runs of NCCL's own choice, whose rows come once a size is decided.
TuneRecord run_tune(
    const TuneRequest& request, const bench::JobHooks& hooks, const bench::SweepListener& sweep = {},
    const std::function<void(const TuneRecord&)>& finished = [](const TuneRecord&) {});

}  // namespace weft::api
