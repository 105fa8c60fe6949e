#pragma once

// What torchtitan v0.2.2 and its main branch have in common.

#include <string>
#include <string_view>
#include <vector>

#include "plan/launch/writer.h"

namespace weft::plan {

struct TorchtitanPlan {
  /// torchtitan shards over the context-parallel ranks as well, on top of `shard_degree`.
  int replicate_degree = 1, shard_degree = 1;
  int pipelined_micro_batches = 1;  ///< In one run of the schedule. It accumulates gradients over several runs.
  std::string_view reshard_policy;
  bool compiles = false, async_tp = false;
  bool quantizes_linears = false, quantizes_experts = false;
  std::vector<std::string> unquantized;  ///< Parts of the names of the linear layers that stay in 16 bits.
  /// A line with each stage's modules, since torchtitan's own split is only near to the one that was simulated.
  std::vector<std::string> stages;
};

void require_torchtitan_settings(const LaunchWriter& writer, const parallel::Job& job);

/// `head` is the name of the output layer's module.
TorchtitanPlan torchtitan_plan(const LaunchWriter& writer, const parallel::Job& job, const parallel::Layout& layout,
                               const std::string& head, Remarks& remarks);

/// `["a", "b"]`, in TOML as in Python.
std::string quoted_list(const std::vector<std::string>& words);

/// The recipe and tuning keys that both versions express, state or refuse.
std::vector<std::string_view> torchtitan_known_settings();

}  // namespace weft::plan
