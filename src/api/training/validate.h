#pragma once

// The commands on a table of measured training runs: `validate` scores the predictions for them, and `refit` fits the
// constants that ship with weft to them.

#include "api/arguments.h"
#include "calibrate/runs/score.h"
#include "calibrate/step/step_refit.h"

namespace weft::api {

struct ValidateRequest {
  std::string path;
  std::optional<cluster::Cluster> cluster;  ///< Replaces the hardware that the rows describe.
};

struct ValidateRecord {
  std::vector<calibrate::MeasuredRun> runs;
  std::vector<calibrate::RunPrediction> predictions;  ///< One for each run.
  calibrate::Score score;
  std::vector<Note> notes;
};

std::vector<Flag> validate_flags();
ValidateRequest read_validate_request(const Arguments& arguments, Notes& notes);
ValidateRecord run_validate(const ValidateRequest& request, const Notes::Listener& on_note = {});

struct RefitRequest {
  std::vector<std::string> paths;  ///< A row replaces one of an earlier file that has its id.
};

struct RefitRecord {
  std::vector<calibrate::MeasuredRun> runs;
  calibrate::Refit fit;
  /// The errors with all runs in the fit, and with each run's model left out of it.
  calibrate::Score fitted, held_out;
  std::string file;  ///< The text of data/fitted/constants.yaml.
  std::vector<Note> notes;
  /// `held_out` again, for each file by itself. Its indices count from that file's first row.
  std::vector<std::pair<std::string, calibrate::Score>> held_out_by_file;
};

inline RefitRequest read_refit_request(const Arguments& arguments) { return {arguments.operands()}; }
RefitRecord run_refit(const RefitRequest& request, const Notes::Listener& on_note = {});

}  // namespace weft::api
