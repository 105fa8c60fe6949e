#include "bench/recorder.h"

#include <fmt/core.h>

#include <exception>
#include <filesystem>
#include <utility>

#include "results/result_file.h"

namespace weft::bench {
using namespace results;

void Recorder::begin(Run run) {
  const JobNotes::Writing writing(notes_);
  const std::lock_guard listening(listener_mutex_);
  std::unique_lock lock(mutex_);
  if (closed_) return;
  current_ = std::move(run);
  lock.unlock();
  if (current_.pattern == Pattern::All) sweep_.run_began(current_);
}

void Recorder::amend(const std::function<void(Run&)>& change) {
  const std::lock_guard lock(mutex_);
  if (!closed_) change(current_);
}

void Recorder::amend_and_save(const std::function<void(Run&)>& change) {
  const JobNotes::Writing writing(notes_);
  const std::lock_guard lock(mutex_);
  if (closed_) return;
  change(current_);
  save_if_due();
}

void Recorder::add_row(Row row) {
  const JobNotes::Writing writing(notes_);
  const std::lock_guard listening(listener_mutex_);
  std::unique_lock lock(mutex_);
  if (closed_) return;
  current_.rows.push_back(std::move(row));
  save_if_due();  // Saving comes first, so that every row that was shown is in the file.
  lock.unlock();
  sweep_.row_measured(current_, current_.rows.back());
}

void Recorder::set_companions(std::vector<Run> runs) {
  const std::lock_guard lock(mutex_);
  if (!closed_) companions_ = std::move(runs);
}

void Recorder::keep_companions() {
  if (saves_ && !companions_.empty()) entries_.push_back(result_entries(companions_));
  for (Run& run : std::exchange(companions_, {})) runs_.push_back(std::move(run));
}

void Recorder::end() {
  const JobNotes::Writing writing(notes_);
  const std::lock_guard listening(listener_mutex_);
  std::unique_lock lock(mutex_);
  if (closed_) return;
  entries_.push_back(saves_ ? result_entries({&current_, 1}) : "");
  runs_.push_back(std::move(current_));
  const std::size_t place = runs_.size() - 1;
  keep_companions();
  const Run& last = runs_[place];
  current_ = Run{
      .tool = last.tool, .backend = last.backend, .on_gpus = last.on_gpus, .ranks = last.ranks, .nodes = last.nodes};
  current_.hosts = last.hosts;
  lock.unlock();
  sweep_.run_ended(last);
}

void Recorder::add(std::vector<Run> runs) {
  const JobNotes::Writing writing(notes_);
  const std::lock_guard lock(mutex_);
  if (closed_ || runs.empty()) return;
  if (saves_) {
    const std::size_t apart = runs_.empty() ? 1 : 0;
    if (apart > 0) entries_.push_back(result_entries(std::span(runs).first(apart)));
    entries_.push_back(result_entries(std::span(runs).subspan(apart)));
  }
  runs_.insert(runs_.end(), std::make_move_iterator(runs.begin()), std::make_move_iterator(runs.end()));
  save_if_due();
}

void Recorder::amend_first(const std::function<void(Run&)>& change) {
  const std::lock_guard lock(mutex_);
  if (closed_ || runs_.empty()) return;
  change(runs_.front());
  if (saves_) entries_.front() = result_entries(std::span(runs_).first(1));
}

void Recorder::inspect(const std::function<void(const Run&)>& look) {
  const std::lock_guard lock(mutex_);
  for (std::size_t i = 0; !closed_ && i < runs_.size(); ++i) look(runs_[i]);
}

void Recorder::reserve(std::size_t runs) {
  const std::lock_guard lock(mutex_);
  if (!closed_) runs_.reserve(runs_.size() + runs);
}

void Recorder::save_if_due() {
  constexpr std::size_t kAlwaysSavedBytes = std::size_t{1} << 20;
  constexpr double kWorkPerSave = 20;
  std::error_code ignored;
  if (!saves_ || Clock::now() < next_save_ || std::filesystem::is_other(saver_.path(), ignored)) return;
  const Clock::time_point start = Clock::now();
  // This failure stays in the file only if rank 0 is killed outright; every other exit rewrites it.
  Run& run = current_;
  run.complete = false;
  run.failure =
      fmt::format("rank 0 on {} saved this part-way, and no more since: it was killed, or is still running", own_host_);
  run.silent_hosts = {own_host_};
  entries_.push_back(result_entries(companions_));
  entries_.push_back(result_entries({&run, 1}));
  const std::string text = result_file_from_entries(entries_);
  entries_.resize(entries_.size() - 2);
  run.complete = true;
  run.failure.clear();
  run.silent_hosts.clear();
  try {
    saver_.save(text, true);
  } catch (const InputError& error) {
    if (!std::exchange(warned_, true)) notes_.warning(fmt::format("{}; going on, and trying again", error.what()));
  }
  // Rewriting a large file after every round would make the job's time quadratic.
  if (text.size() > kAlwaysSavedBytes) next_save_ = from_now(since(start) * kWorkPerSave);
}

void Recorder::close(std::unique_lock<std::mutex> lock, std::optional<Run> unfinished) {
  closed_ = true;
  keep_companions();
  if (unfinished) entries_.push_back(result_entries({&*unfinished, 1}));
  std::exception_ptr unsaved;
  try {
    if (saves_) saver_.save(result_file_from_entries(entries_), false);
  } catch (const InputError&) {
    unsaved = std::current_exception();  // The listener must still get the results, as theirs is the only copy.
  }
  entries_ = {};
  lock.unlock();
  const std::lock_guard listening(listener_mutex_);
  if (unfinished) runs_.push_back(std::move(*unfinished));
  for (Run& run : runs_) run.source = !saves_ || unsaved ? "bench" : saver_.path();
  job_ended_(std::move(runs_));
  if (unsaved) std::rethrow_exception(unsaved);
}

void Recorder::finish() {
  const JobNotes::Writing writing(notes_);
  const std::lock_guard listening(listener_mutex_);
  std::unique_lock lock(mutex_);
  if (!closed_) close(std::move(lock), std::nullopt);
}

void Recorder::fail(const Failure& failure) {
  std::unique_lock lock(mutex_);
  // Bad input must not overwrite the file of an earlier job.
  if (closed_ || (failure.status == 2 && runs_.empty() && current_.rows.empty())) return;
  Run run = current_;
  run.complete = false;
  run.failure = failure.message;
  run.silent_hosts = failure.silent_hosts;
  close(std::move(lock), std::move(run));
}

}  // namespace weft::bench
