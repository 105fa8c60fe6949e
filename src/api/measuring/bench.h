#pragma once

#include "api/arguments.h"
#include "bench/options.h"
#include "bench/recorder.h"
#include "diagnose/report.h"

namespace weft::api {

struct BenchRequest {
  bench::BenchOptions options;
  int threads = 1;                     ///< -t, which `options.ranks_per_process` includes.
  std::optional<int> local_processes;  ///< --np. The front end starts them; see `plan_local_launch`.
};

/// Only rank 0's process has runs. Move a record and do not copy it, since `report` points into `runs`.
struct BenchRecord {
  std::vector<results::Run> runs;
  diagnose::Report report;
  std::vector<Note> notes;
  int status = 0;  ///< The job's exit status, on every rank. It is not yet known when `finished` is called.
};

std::vector<Flag> bench_flags();
/// Also reads nccl-tests' environment variables. The command may declare only some of `bench_flags`.
BenchRequest read_bench_request(const Arguments& given_arguments);
/// Makes the request measure what nccl-tests' output states: both placements, with a fixed number of iterations.
void match_nccl_tests(BenchRequest& request);

/// Runs this process's ranks of the job. Rank 0 calls `finished` before any rank returns, since a launcher may kill the
/// others once one has exited. A job that fails part-way calls it too, and then ends the process.
BenchRecord run_bench(
    const BenchRequest& request, const bench::JobHooks& hooks, const bench::SweepListener& sweep = {},
    const std::function<void(const BenchRecord&)>& finished = [](const BenchRecord&) {});

struct LocalLaunch {
  int processes = 1;
  std::string backend;       ///< Never "auto", so that all ranks use the same.
  bool shares_gpus = false;  ///< Each rank must then pose as a host of its own, or NCCL refuses to start.
};

/// Checks once, before any rank starts, that a request with `local_processes` can run.
LocalLaunch plan_local_launch(const BenchRequest& request, bool has_mpirun, const bench::JobHooks& hooks);

}  // namespace weft::api
