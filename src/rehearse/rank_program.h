#pragma once

// One rank's part of a scripted step.

#include <span>
#include <string>
#include <vector>

#include "bench/backend/program.h"
#include "rehearse/step_script.h"

namespace weft::rehearse {

/// A rank's own group among those of a set.
struct ProcessGroup {
  step::TransferPeers peers;
  std::size_t index = 0;  ///< Among `StepScript::groups`.
  std::vector<int> ranks;
};

/// The groups that a rank belongs to, in an order that all ranks share. Group i has communicator i + 1 in its programs.
std::vector<ProcessGroup> process_groups(const StepScript& script, int rank);

/// Where a rank is, and what it sends.
struct RankPlace {
  int rank = 0;
  std::span<const int> nodes;  ///< The node of each rank of the job.
  bench::DataType type = bench::DataType::Float;
};

/// The bytes that are asked of the library for a transfer of this size, so that no rank's part is rounded to nothing.
std::size_t call_bytes(std::optional<Op> op, Bytes size, int ranks, bench::DataType type);
/// Without an operation, the first of `ranks` sends to the second. The call's `communicator` is left to the caller.
bench::ProgramTransfer program_transfer(const network::Network& network, std::optional<Op> op, Bytes size,
                                        const std::vector<int>& ranks, const RankPlace& place);
/// One end of a send, to or from the member `peer`.
bench::ProgramTransfer program_message(int peer, bool sends, std::size_t bytes);
/// The transfer, several times in a row.
bench::Program repeated_transfer(bench::ProgramTransfer transfer, int repeats);

struct RankProgram {
  bench::Program program;
  std::vector<sim::TaskId> origins;  ///< For each task, the script's.
  std::vector<std::string> streams;  ///< Their names.
};

RankProgram rank_program(const StepScript& script, const RankPlace& place);

}  // namespace weft::rehearse
