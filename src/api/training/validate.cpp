#include "api/training/validate.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/training/job_flags.h"
#include "cluster/cluster_file.h"

namespace weft::api {

std::vector<Flag> validate_flags() {
  return {cluster_flag("Predict on this cluster, and not on what the rows' hardware columns say")};
}

ValidateRequest read_validate_request(const Arguments& arguments, Notes& notes) {
  if (arguments.operands().empty()) throw InputError("give a CSV file of runs; --columns lists its columns");
  const auto load = [&](const std::string& name) { return cluster::load_cluster(name, notes); };
  return {arguments.operands().front(), arguments.parsed("--cluster", load)};
}

ValidateRecord run_validate(const ValidateRequest& request, const Notes::Listener& on_note) {
  Notes notes(on_note);
  ValidateRecord record{calibrate::read_runs(request.path, notes, request.cluster)};
  record.predictions = predict_runs(record.runs);
  record.score = score_runs(record.runs, record.predictions);
  // Scripts read `--json`, where a null prediction is easy to miss.
  for (std::size_t i = 0; i < record.runs.size(); ++i) {
    if (record.predictions[i].step_time) continue;
    notes.warning(fmt::format("{} cannot be modelled; the first is {}:{}: {}", counted(record.score.unmodelled, "row"),
                              request.path, record.runs[i].line, record.predictions[i].problem));
    break;
  }
  record.notes = notes.all();
  return record;
}

RefitRecord run_refit(const RefitRequest& request, const Notes::Listener& on_note) {
  Notes notes(on_note);
  std::vector<std::vector<calibrate::MeasuredRun>> files;
  for (const std::string& path : request.paths) {
    std::vector<calibrate::MeasuredRun> later = calibrate::read_runs(path, notes);
    const auto is_replaced = [&](const calibrate::MeasuredRun& run) {
      return run.id != fmt::format("line-{}", run.line) &&
             std::ranges::count(later, run.id, &calibrate::MeasuredRun::id) > 0;
    };
    for (std::vector<calibrate::MeasuredRun>& earlier : files) std::erase_if(earlier, is_replaced);
    files.push_back(std::move(later));
  }
  RefitRecord record;
  for (const auto& runs : files) record.runs.insert(record.runs.end(), runs.begin(), runs.end());
  notes.notice("fitting, and again without each model; a thousand runs take a few minutes");
  record.fit = refit_constants(record.runs);
  record.fitted = score_runs(record.runs, record.fit.predictions);
  record.held_out = score_runs(record.runs, record.fit.held_out);
  record.file = fitted_file(record.fit);
  record.notes = notes.all();
  for (std::size_t file = 0, first = 0; file < files.size(); first += files[file++].size()) {
    record.held_out_by_file.emplace_back(
        request.paths[file],
        score_runs(files[file], std::span(record.fit.held_out).subspan(first, files[file].size())));
  }
  return record;
}

}  // namespace weft::api
