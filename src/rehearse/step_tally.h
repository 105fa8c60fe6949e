#pragma once

// From each rank's task times to the time of each group's traffic.

#include <span>
#include <string>
#include <vector>

#include "rehearse/rank_program.h"
#include "results/rehearsal.h"

namespace weft::rehearse {

/// What a rank tells rank 0 of one step. In a large job it holds only some of each kind's transfers.
std::string pack_step_times(const StepScript& script, std::span<const ProcessGroup> groups, const RankProgram& program,
                            std::span<const bench::TaskTime> times);

/// On rank 0: the steps of one script so far.
class StepTally {
 public:
  /// With `ends_together`, a transfer ends on all its ranks at once, as NCCL's kernels do. The rank that joins last
  /// then has its true time, on its own clock. Otherwise the ranks' clocks are compared.
  StepTally(const StepScript& script, bool ends_together);

  /// Takes every rank's `pack_step_times`.
  void add_step(std::span<const std::string> parts);

  [[nodiscard]] const results::RehearsedSteps& steps() const { return steps_; }
  // These have the medians over the steps.
  /// In the order of the script's traffic and its groups.
  [[nodiscard]] std::vector<results::RehearsedTraffic> traffic() const;
  [[nodiscard]] std::vector<results::RehearsedCompute> compute() const;

 private:
  const StepScript& script_;
  bool ends_together_;
  results::RehearsedSteps steps_;
  std::vector<std::vector<std::vector<double>>> traffic_;  ///< By kind, group and step.
  std::vector<std::vector<double>> compute_;               ///< By rank and step.
};

}  // namespace weft::rehearse
