#pragma once

// A benchmark's whole table, and how far it can be trusted.

#include <span>
#include <string>
#include <vector>

#include "core/finding.h"
#include "network/benchmark.h"

namespace weft::network {

struct Forecast {
  Benchmark benchmark;
  std::vector<std::string> hosts;  ///< In rank order.
  std::vector<Prediction> rows;    ///< Never empty.
  std::vector<TimeRange> ranges;   ///< For each row, where nine in ten measurements should lie.
  std::vector<Finding> caveats;    ///< What the forecast assumes, because the calibration did not measure it.
};

/// The rows have the sizes that nccl-tests would make of `requested` for floats, except those that round to zero.
Forecast forecast(const cluster::Cluster& cluster, const Benchmark& benchmark, std::span<const Bytes> requested);

}  // namespace weft::network
