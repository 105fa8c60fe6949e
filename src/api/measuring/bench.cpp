#include "api/measuring/bench.h"

#include <fmt/core.h>

#include "bench/job.h"
#include "core/io/files.h"

namespace weft::api {

BenchRecord run_bench(const BenchRequest& request, const bench::JobHooks& hooks, const bench::SweepListener& sweep,
                      const std::function<void(const BenchRecord&)>& finished) {
  bench::JobNotes notes(hooks);
  BenchRecord record;
  const auto job_ended = [&](std::vector<results::Run> runs) {
    record.runs = std::move(runs);
    record.report = diagnose::diagnose(record.runs);
    record.notes = notes.all();
    finished(record);
  };
  record.status =
      run_job(request.options, bench::pattern_measurement(request.options.pattern), sweep, job_ended, notes);
  record.notes = notes.all();
  return record;
}

LocalLaunch plan_local_launch(const BenchRequest& request, bool has_mpirun, const bench::JobHooks& hooks) {
  const bench::BenchOptions& options = request.options;
  if (const bench::Launch launch = bench::detect_launch(bench::process_variable); launch.processes > 1) {
    throw InputError(
        fmt::format("--np starts ranks by itself, but a launcher has started {} already ({}); leave one of the two out",
                    launch.processes, launch.source));
  }
  if (!options.out.empty()) require_writable(options.out);
  if (!options.nccl_tests_file.empty()) require_writable(options.nccl_tests_file);
  bench::JobNotes notes(hooks);
  LocalLaunch local{*request.local_processes,
                    options.backend == "auto" ? choose_backend(has_mpirun, notes) : options.backend};
  const bench::BackendModule& module = bench::backend_module(local.backend);
  const bench::BackendStatus status = module.status();
  if (!status.obstacle.empty())
    throw InputError(fmt::format("the {} back end cannot run: {}", local.backend, status.obstacle));
  local.shares_gpus = module.runs_on_gpus && local.processes > status.gpus && options.ranks_per_process == 1;
  if (local.shares_gpus) {
    notes.notice(
        fmt::format("{} ranks share {}, each as a host of its own: this tests NCCL, and says nothing of a fabric",
                    local.processes, counted(status.gpus, "GPU")));
  }
  return local;
}

}  // namespace weft::api
