#pragma once

#include <compare>  // IWYU pragma: keep
#include <map>
#include <vector>

#include "sim/task_graph.h"
#include "step/costs/step_costs.h"

namespace weft::step {

enum class GraphDetail {
  Merged,        ///< Every collective inside a pass is part of its task: for a simulation without congestion.
  Contended,     ///< Those that other traffic may slow are tasks, lumped by kind.
  Lumped,        ///< All are, so that each link's traffic is known.
  EveryTransfer  ///< Each one is a task, between the kernels that it follows and precedes.
};

/// Whom a transfer is between: a stage's groups of one kind, or each rank of a stage and its peer in another.
struct TransferPeers {
  std::optional<layers::Peers> group;  ///< Empty for a send.
  int stage = 0;
  int to_stage = 0;
  bool forward = false;

  auto operator<=>(const TransferPeers&) const = default;
};

struct StepGraph {
  sim::TaskGraph graph;
  std::vector<TransferPeers> peers;  ///< By transfer.
  std::vector<StepPart> label_parts;
  /// For each stage, the time for which its passes and its update hold it when no other traffic slows them.
  std::vector<StepBreakdown> stage_parts;
};

/// Unfolded, or with stragglers (the speeds of slow nodes), the detail must be `Lumped` or `EveryTransfer`.
StepGraph step_graph(const CostModel& model, const StepCosts& costs, bool fold, GraphDetail detail,
                     const std::map<int, double>& stragglers = {});

/// About how many tasks that graph has.
double estimate_tasks(const parallel::Job& job, const StepCosts& costs, bool fold, GraphDetail detail);

}  // namespace weft::step
