#include "cli/job_hooks.h"
#include "cli/job_output.h"
#include "cli/output.h"
#include "render/rehearsal_views.h"

namespace weft::cli {
namespace {

ExitStatus run_rehearse_command(const api::Arguments& arguments) {
  // Every process reads the same flags, and one is enough to remark on them.
  const bool is_first = bench::detect_launch(bench::process_variable).process == 0;
  Notes notes(is_first && !arguments.has("--np") ? Notes::Listener(print_note) : Notes::Listener());
  const api::RehearseRequest request = read_rehearse_request(arguments, notes);
  const std::optional<std::string> timeline_path = is_first ? output_path(arguments, "--trace") : std::nullopt;
  if (request.launch.local_processes) return run_local_ranks(request.launch, arguments.words());
  JobOutput output(request.launch.options);
  const auto print_record = [&](const api::RehearseRecord& record) {
    const bool is_json = arguments.has("--json");
    output.write(is_json ? dump_json(render::json_view(record)) : render::text_view(record));
    if (!timeline_path || record.timelines.empty()) return;
    write_file(*timeline_path, render::timeline_trace(record));
    notice("wrote " + *timeline_path + "; open it at ui.perfetto.dev");
  };
  return output.exit_status(run_rehearse(request, terminal_job_hooks(), print_record).status);
}

}  // namespace

Command rehearse_command() {
  return {
      .name = "rehearse",
      .summary = "Run a training step's compute and traffic on the cluster, and compare it with the prediction",
      .flags = api::rehearse_flags(),
      .examples = {"srun -N16 --ntasks-per-node 8 weft rehearse --model llama-3.1-70b --cluster mine.yaml --gpus 128 "
                   "--tp 8 --pp 4 --out step.json",
                   "srun -N16 --ntasks-per-node 8 weft rehearse --model llama-3.1-70b --cluster mine.yaml --gpus 128 "
                   "--top 5"},
      .run = run_rehearse_command};
}

}  // namespace weft::cli
