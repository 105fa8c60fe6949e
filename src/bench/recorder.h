#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "bench/job_hooks.h"
#include "bench/launch.h"
#include "bench/result_saver.h"
#include "bench/wire/protocol.h"
#include "results/record.h"

namespace weft::bench {

/// Receives the results of a sweep over all ranks as they come. Called in rank 0's process, by one thread at a time.
struct SweepListener {
  std::function<void(const results::Run&)> run_began = [](const results::Run&) {};
  std::function<void(const results::Run&, const results::Row&)> row_measured = [](const results::Run&,
                                                                                  const results::Row&) {};
  std::function<void(const results::Run&)> run_ended = [](const results::Run&) {};
};

/// Is given all runs at the end. After a failure any thread may call it, and the last run is incomplete.
using JobEnded = std::function<void(std::vector<results::Run>)>;

/// Rank 0's results. The file is replaced in one step as they grow, so it is whole whenever the job may die.
class Recorder {
 public:
  /// `path` may be empty. `placeholder` stands for the job if it fails before its first run.
  Recorder(std::string path, results::Run placeholder, const SweepListener& sweep, const JobEnded& job_ended,
           JobNotes& notes)
      : saves_(!path.empty()),
        saver_(std::move(path), notes),
        sweep_(sweep),
        job_ended_(job_ended),
        notes_(notes),
        current_(std::move(placeholder)) {}

  /// Starts the current run, which is saved as incomplete if the job fails.
  void begin(results::Run run);
  void amend(const std::function<void(results::Run&)>& change);
  /// For a run that grows by something other than rows.
  void amend_and_save(const std::function<void(results::Run&)>& change);
  void add_row(results::Row row);
  /// Sets the runs that grow in step with the current one. They are saved with its next row, and end with it.
  void set_companions(std::vector<results::Run> runs);
  /// Completes the current run.
  void end();

  /// Adds a pattern's finished runs, and leaves the current run as it is.
  void add(std::vector<results::Run> runs);
  void amend_first(const std::function<void(results::Run&)>& change);
  void reserve(std::size_t runs);

  /// Shows the runs that have been completed or added.
  void inspect(const std::function<void(const results::Run&)>& look);

  void finish();
  /// From any thread.
  void fail(const Failure& failure);

 private:
  void keep_companions();
  void save_if_due();
  void close(std::unique_lock<std::mutex> lock, std::optional<results::Run> unfinished);

  std::mutex mutex_;
  /// Held while the listener runs, and locked before `mutex_`. The listener can block on a pipe that nobody reads, as
  /// under an mpirun that is ending its ranks, and `fail` must still be able to save.
  std::recursive_mutex listener_mutex_;
  bool saves_;
  ResultSaver saver_;
  std::string own_host_ = host_name();
  const SweepListener& sweep_;
  const JobEnded& job_ended_;
  JobNotes& notes_;
  std::vector<results::Run> runs_;
  std::vector<std::string> entries_;  ///< `runs_` as JSON. The first run has its own entry, for `amend_first`.
  results::Run current_;
  std::vector<results::Run> companions_;
  bool closed_ = false, warned_ = false;
  Clock::time_point next_save_;
};

}  // namespace weft::bench
