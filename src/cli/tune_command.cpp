#include "api/measuring/tune.h"
#include "cli/job_hooks.h"
#include "cli/job_output.h"
#include "cli/output.h"
#include "render/tune_views.h"

namespace weft::cli {
namespace {

void write_tuner_config(const api::TuneRecord& record, const std::string& path) {
  if (path.empty()) return;
  if (!record.is_conclusive) return notice(in_quotes(path) + " is not written after a fault or wrong data");
  write_file(path, render::tuner_config(record.sweeps));
  notice("wrote " + printable(path));
}

ExitStatus run_tune_command(const api::Arguments& arguments) {
  const api::TuneRequest request = read_tune_request(arguments);
  const std::string& config = request.options.tuner_config;
  if (request.job.local_processes) {
    if (!config.empty()) require_writable(config);
    return run_local_ranks(request.job, arguments.words());
  }
  const bool json = arguments.has("--json");
  JobOutput output(request.job.options);
  const auto write = [&](std::string_view text) { output.write(text); };
  const bench::SweepListener rows{
      [&](const results::Run& run) { write(render::tune_heading(run)); },
      [&](const results::Run& run, const results::Row& row) { write(render::tune_row(run, row)); },
      [&](const results::Run& run) { write(render::tune_footer(run)); }};
  const auto finished = [&](const api::TuneRecord& record) {
    if (json) render::write_report_json(record.job.report, {}, write);
    if (!json && record.is_conclusive) write(render::tune_conclusion(record.sweeps, config));
    write_tuner_config(record, config);
  };
  return output.exit_status(
      run_tune(request, terminal_job_hooks(), json ? bench::SweepListener() : rows, finished).job.status);
}

}  // namespace

Command tune_command() {
  return {.name = "tune",
          .summary = "Find NCCL's best algorithm, protocol and channels for each size",
          .flags = api::tune_flags(),
          .examples = {"srun -N4 --ntasks-per-node 8 weft tune --out tune.json --tuner-config tuner.conf",
                       "weft tune --np 8 --ops all_gather,reduce_scatter -d bfloat16 -b 1M"},
          .run = run_tune_command};
}

}  // namespace weft::cli
