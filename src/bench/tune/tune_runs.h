#pragma once

#include <map>
#include <string>
#include <vector>

#include "bench/recorder.h"
#include "results/tuning.h"

namespace weft::bench {

/// Rank 0's runs of one operation, which grow together: that of NCCL's own choice, and one for each forced variant.
class TuneRuns {
 public:
  /// Begins the run of NCCL's own choice. `empty` has no rows, and is the model for all the runs.
  TuneRuns(Recorder& recorder, results::Run empty, results::TuneDetails details);

  void add_forced(const results::TuneVariant& variant, results::Row row);
  /// Only a variant's first reason is kept.
  void skip(const results::SkippedVariant& skipped);
  /// Saves and shows all that was measured at one size.
  void end_size(results::Row own, const std::optional<results::Confirmation>& confirmation);
  /// `describe` brings each run up to date with what NCCL has logged meanwhile.
  void end(const std::function<void(results::Run&)>& describe);

 private:
  void hand_over();

  Recorder& recorder_;
  results::Run empty_;
  results::TuneDetails details_;
  std::map<results::TuneVariant, std::vector<results::Row>> forced_;
};

}  // namespace weft::bench
