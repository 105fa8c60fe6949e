#pragma once

#include <functional>
#include <string>

#include "bench/session.h"

namespace weft::bench {

/// What a job does between the rendezvous and its end.
struct Measurement {
  std::function<void(Session&)> measure;  ///< Every rank calls it, each on a thread of its own.
  bool fault_tolerant = false;            ///< It goes on without ranks that die, where the launcher allows that.
  bool connects_repeatedly = false;       ///< It closes its communicators and opens others.
  std::string fingerprint;                ///< Any bytes that all ranks must agree on, besides `BenchOptions`.
};

/// That of `weft bench --pattern`.
Measurement pattern_measurement(results::Pattern pattern);

/// What `auto` means: nccl with a GPU; otherwise mpi where MPI can start the ranks, or else ofi. Throws InputError if
/// none of them can run.
std::string choose_backend(bool mpi_can_launch, JobNotes& notes);

/// Runs this process's ranks of a job, however it was launched: each opens a Session and measures. Returns the
/// exit status. A job that fails part-way ends the process instead, once its results are saved. Throws InputError
/// for what is wrong before it begins.
int run_job(BenchOptions options, const Measurement& measurement, const SweepListener& sweep, const JobEnded& job_ended,
            JobNotes& notes);

}  // namespace weft::bench
