#pragma once

// Writes one stage's work on to a task graph, for one class of ranks (folded) or for each of its ranks (unfolded).

#include <array>
#include <limits>
#include <string>
#include <vector>

#include "step/graph/step_graph.h"

namespace weft::step {

/// The streams of a rank.
enum class StreamRole : std::uint8_t { Compute, Overlap, Data, SendForward, SendBackward };

/// A lane is a simulated rank. Every call acts on all the lanes of a stage, or of the stages that a transfer spans.
class Lanes {
 public:
  /// One transfer for each group of a set, or one for all of them.
  struct Traffic {
    struct Group {
      sim::TransferId transfer;
      std::vector<int> lanes;  ///< Of a send, the sender.
    };
    sim::LabelId label = 0;
    std::vector<Group> groups;
  };

  /// Refers to its arguments.
  Lanes(const CostModel& model, const StepCosts& costs, bool fold, StepGraph& out);

  /// Makes a node's ranks compute at this share of their speed. A folded stage keeps the pace of its slowest rank.
  void slow_down(int node, double speed);
  /// How many times as long the stage's slowest rank takes to compute.
  [[nodiscard]] double slowness(int stage) const;

  sim::LabelId label(const std::string& name, StepPart part);
  /// `repeats` of the collective, one after another, as one transfer.
  Traffic collective(const layers::Collective& collective, int stage, int repeats = 1);
  Traffic send(int from_stage, int to_stage, Bytes size, bool forward);

  [[nodiscard]] int per_stage() const { return per_stage_; }

  void compute(int stage, sim::LabelId label, Seconds duration);
  void run(const Traffic& traffic, StreamRole stream);
  /// The next task on `stream` will wait for what is now the last on `other`.
  void follow(int stage, StreamRole stream, StreamRole other);
  void follow(int stage, StreamRole stream, const sim::TaskId* marks);
  /// Writes the last task on `stream` of each lane.
  void mark(int stage, StreamRole stream, sim::TaskId* marks) const;

 private:
  static constexpr std::size_t kStreams = 5;
  static constexpr sim::StreamId kUnused = std::numeric_limits<sim::StreamId>::max();

  struct Line {
    sim::StreamId stream = kUnused;
    std::vector<sim::TaskId> awaited;
  };
  struct Lane {
    int rank = 0;
    double slowness = 1;
    std::array<Line, kStreams> lines;
  };

  Line& line(int lane, StreamRole stream);
  [[nodiscard]] sim::TaskId last(int lane, StreamRole stream) const;
  void settle(Line& line, sim::TaskId task);
  sim::TransferId add_transfer(network::Transfer transfer, sim::Message message, const TransferPeers& peers);

  const CostModel& model_;
  const StepCosts& costs_;
  bool fold_;
  sim::TaskGraph& graph_;
  std::vector<StepPart>& label_parts_;
  std::vector<TransferPeers>& peers_;
  int per_stage_ = 1;
  std::vector<Lane> lanes_;  ///< Stage by stage.
  std::vector<int> lane_of_gpu_;
};

}  // namespace weft::step
