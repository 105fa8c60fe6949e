#pragma once

// One rank's part of a training step, as plain data, and what a back end offers to run it.

#include <cstdint>
#include <span>
#include <vector>

#include "bench/backend/backend.h"

namespace weft::bench {

/// A stream of bytes to or from one peer. A library that lacks NCCL's algorithms runs a transfer as its legs, all at
/// once.
struct Leg {
  int peer = 0;  ///< In the communicator.
  bool sends = false;
  std::size_t bytes = 0;
  std::size_t piece = 0;  ///< The size of its messages, which is the same at both ends.
  int tag = 0;            ///< Tells apart the legs between two ranks.
  /// A send passes on what these legs have received, and so stays within `head_start` bytes of the slowest of them.
  std::vector<std::size_t> feeds;
  std::size_t head_start = 0;
  bool awaits_arrival = false;  ///< The send ends when its data has arrived, and not when a buffer has taken it.
};

struct ProgramTransfer {
  std::size_t communicator = 0;  ///< Among those that `ProgramRunner::run` is given.
  Call call;
  std::vector<Leg> legs;
};

struct ProgramTask {
  std::size_t stream = 0;
  std::optional<std::size_t> transfer;  ///< Empty for compute.
  Seconds duration;                     ///< Of compute.
  std::vector<std::uint32_t> after;     ///< The earlier tasks that it waits for, those of its own stream included.
};

/// Every rank's tasks follow one order that the whole job shares. So the ranks cannot deadlock, even if each runs
/// only one task at a time. Stream 0 is the compute stream.
struct Program {
  std::vector<ProgramTransfer> transfers;
  std::vector<ProgramTask> tasks;
};

/// Counted from a barrier of the whole job, on the rank's own clock.
struct TaskTime {
  Seconds start, end;
};

class ProgramRunner {
 public:
  virtual ~ProgramRunner() = default;

  /// How long each of the GEMMs that compute is made of takes under sustained load, the largest (`node::kLargeGemm`)
  /// first. Empty where compute is a timed wait.
  virtual std::vector<Seconds> time_gemms() { return {}; }
  /// The times by which a duration becomes a number of GEMMs. With the same on all ranks, a slow GPU takes longer.
  virtual void set_gemm_times(const std::vector<Seconds>& /*times*/) {}

  /// All ranks of the job call it, each with its own program, which may be empty. The first communicator spans the job.
  virtual std::vector<TaskTime> run(const Program& program, std::span<Communicator* const> communicators) = 0;
};

}  // namespace weft::bench
