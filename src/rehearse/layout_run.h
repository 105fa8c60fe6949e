#pragma once

// One rank's rehearsal of one layout: it connects its groups, checks their data, runs the steps, and then runs the
// transfers that matter by themselves.

#include <deque>
#include <functional>

#include "rehearse/rank_engine.h"
#include "rehearse/rank_program.h"
#include "rehearse/timeline.h"
#include "results/rehearsal.h"

namespace weft::rehearse {

/// Every function is called by all ranks, and fills the record on rank 0.
class LayoutRun {
 public:
  LayoutRun(RankEngine& engine, const ScriptedStep& step);

  /// Runs each distinct transfer once, with data that is checked. That also makes NCCL connect, which would block a
  /// step.
  void check_data(results::Rehearsal& record);
  /// Calls `save` on rank 0 after each step, and returns the NICs' counters over those of the longest script.
  std::vector<results::NicTraffic> run_steps(int steps, results::Rehearsal& record, const std::function<void()>& save);
  void run_solos(results::Rehearsal& record);
  /// The last step of these ranks. Only rank 0's list counts.
  std::vector<RankTimeline> gather_timelines(const std::vector<int>& ranks);

 private:
  struct Solo {
    std::size_t kind = 0, group = 0;
    int repeats = 1;
  };

  Seconds time_solo(const Solo& solo);

  RankEngine& engine_;
  bench::Session& session_;
  const std::vector<StepScript>& scripts_;
  RankPlace place_;
  std::vector<ProcessGroup> groups_;
  std::vector<RankProgram> programs_;  ///< By script.
  std::deque<bench::Team> teams_;
  std::vector<std::unique_ptr<bench::Communicator>> owned_;
  std::vector<bench::Communicator*> communicators_;
  std::vector<bench::TaskTime> last_times_;
};

}  // namespace weft::rehearse
