#pragma once

// `weft tune`: every variant that NCCL allows, size by size, on one communicator.

#include <string>
#include <vector>

#include "bench/job.h"
#include "results/tuning.h"

namespace weft::bench {

struct TuneOptions {
  // Each list narrows the sweep. An empty one stands for all that NCCL allows.
  std::vector<results::NcclAlgorithm> algorithms;
  std::vector<results::NcclProtocol> protocols;
  std::vector<int> channels;
  /// The front end writes it. The job checks that it could, and learns NCCL's choices for the other collectives.
  std::string tuner_config;
};

/// The job's operations must be among `kTunedOps`, with one data type, reduction and root.
Measurement tune_measurement(const TuneOptions& options);

}  // namespace weft::bench
