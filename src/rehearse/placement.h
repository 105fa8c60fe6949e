#pragma once

// Whether the cluster that the prediction rests on describes the ranks that were started.

#include <string>

#include "bench/rendezvous/roster.h"
#include "parallel/job.h"

namespace weft::rehearse {

/// The job, on the nodes of its cluster file that its ranks run on, where the file names them and they are in its
/// order.
parallel::Job placed_job(parallel::Job job, const bench::Roster& roster);

/// The rate of a send from one end of the cluster to the other, if the job's hosts could be anywhere in it, so that one
/// may be alone on its leaf.
std::optional<BytesPerSecond> lone_host_rate(const cluster::Cluster& cluster, const bench::Roster& roster);

/// What the ranks run on.
struct RankHardware {
  bool on_gpus = false, shares_gpus = false;
  std::string device;
};

/// Why the job's cluster does not describe the ranks, as a clause. Empty if it does.
std::string cluster_mismatch(const parallel::Job& job, const bench::Roster& roster, const RankHardware& hardware);

}  // namespace weft::rehearse
