#include "api/calibrate.h"

#include "api/training/job_flags.h"
#include "calibrate/rehearsed_runs.h"

namespace weft::api {

std::vector<Flag> calibrate_flags() {
  const Flag slow{"--fit-slow-steps", "", "Also fit to steps that are far slower than the model and the other steps"};
  return concat_flags({{cluster_flag("The preset or cluster file to start from"), slow}, hint_flags()});
}

CalibrateRequest read_calibrate_request(const Arguments& arguments, Notes& notes) {
  CalibrateRequest request{.start = optional_cluster(arguments, notes),
                           .fits_slow_steps = arguments.has("--fit-slow-steps")};
  for (const std::string& path : arguments.operands()) {
    const std::string name = lower(path);
    (name.ends_with(".csv") || name.ends_with(".tsv") ? request.step_table_paths : request.benchmark_paths)
        .push_back(path);
  }
  if (!request.benchmark_paths.empty()) request.hints = read_run_hints(arguments);
  return request;
}

CalibrateRecord run_calibrate(const CalibrateRequest& request, const Notes::Listener& on_note) {
  if (!request.start && !request.step_table_paths.empty())
    throw InputError("--cluster is missing; give the preset or cluster file to start from");
  Notes notes(on_note);
  CalibrateRecord record{request.start.value_or(cluster::Cluster())};
  if (!request.benchmark_paths.empty() || request.step_table_paths.empty()) {
    std::vector<results::Run> runs = read_results(request.benchmark_paths, request.hints, notes).runs;
    runs = calibrate::with_rehearsed_transfers(std::move(runs), request.start ? &*request.start : nullptr, notes);
    if (!request.start) record.cluster = calibrate::guess_cluster(runs, notes);
    record.network = calibrate::fit_network(record.cluster, std::move(runs));
    record.cluster = record.network->cluster;
  }
  if (!request.step_table_paths.empty()) {
    record.steps = calibrate::fit_steps(record.cluster, request.step_table_paths, notes, request.fits_slow_steps);
    record.cluster.framework_constants = record.steps->cluster.framework_constants;
  }
  if (const auto& fit = record.network; fit && request.note_fit_warnings) {
    if (!fit->set_aside.empty()) notes.warning(counted(std::ssize(fit->set_aside), "run") + " skipped");
    for (const std::string& message : fit->warnings) notes.warning(message);
  }
  record.notes = notes.all();
  return record;
}

}  // namespace weft::api
