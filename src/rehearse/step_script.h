#pragma once

// A step as every rank needs it: the simulator's folded graph, in which one lane stands for each pipeline stage, and
// the process groups that its transfers stand for. Its size does not grow with the number of GPUs.

#include <compare>  // IWYU pragma: keep
#include <vector>

#include "step/graph/step_graph.h"
#include "step/step_model.h"

namespace weft::rehearse {

/// One kind of transfer on one set of process groups.
struct TrafficKind {
  step::TransferPeers peers;
  std::string name;
  std::optional<Op> op;
  std::vector<sim::TaskId> tasks;  ///< In the order in which they start.
  Seconds predicted;               ///< The sum of their times.
  Bytes bytes;
  Bytes main_size;  ///< The size that takes most of that time.
};

class StepScript {
 public:
  /// Throws InputError if the step has too many tasks.
  StepScript(const step::StepModel& model, const parallel::Layout& layout);

  [[nodiscard]] const parallel::Layout& layout() const { return layout_; }
  [[nodiscard]] const network::Network& network() const { return network_; }
  [[nodiscard]] int micro_batches() const { return micro_batches_; }
  /// What `weft simulate` predicts.
  [[nodiscard]] Seconds predicted() const { return predicted_; }
  [[nodiscard]] const sim::TaskGraph& graph() const { return step_.graph; }
  [[nodiscard]] const sim::Timeline& timeline() const { return timeline_; }
  /// Every task after those that it waits for, and otherwise by its predicted start.
  [[nodiscard]] const std::vector<sim::TaskId>& order() const { return order_; }
  [[nodiscard]] const std::vector<sim::TaskId>& predecessors(sim::TaskId task) const { return predecessors_[task]; }
  [[nodiscard]] const step::TransferPeers& peers(sim::TransferId transfer) const { return step_.peers[transfer]; }
  [[nodiscard]] const std::vector<TrafficKind>& traffic() const { return traffic_; }

  [[nodiscard]] int stage_of(int rank) const;
  /// Whether the stage's ranks are in such groups.
  [[nodiscard]] bool involves(const step::TransferPeers& peers, int stage) const;
  /// Each group's ranks. Those of a send are the sender and the receiver.
  [[nodiscard]] std::vector<std::vector<int>> groups(const step::TransferPeers& peers) const;
  /// The time of one transfer of one of those groups, with the fabric to itself.
  [[nodiscard]] Seconds solo_time(const TrafficKind& kind, const std::vector<int>& ranks) const;
  /// The size of the largest transfer.
  [[nodiscard]] Bytes largest_size() const;

 private:
  void order_tasks();
  void list_traffic();

  parallel::Layout layout_;
  network::Network network_;
  int micro_batches_;
  Seconds predicted_;
  step::StepGraph step_;
  sim::Timeline timeline_;
  std::vector<std::vector<sim::TaskId>> predecessors_;
  std::vector<sim::TaskId> order_;
  std::vector<TrafficKind> traffic_;
};

/// What is run in place of one layout's step.
struct ScriptedStep {
  Seconds predicted;  ///< Of the whole step.
  int micro_batches = 1;
  /// The whole step, or two with fewer micro-batches, the longer last. Their difference gives the steady state.
  std::vector<StepScript> scripts;
};

/// A step that is predicted to take longer than this is shortened.
inline constexpr Seconds kLongStep{5};

ScriptedStep script_step(const parallel::Job& job, const parallel::Layout& layout, bool may_shorten);

}  // namespace weft::rehearse
