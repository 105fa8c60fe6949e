#pragma once

// Selects the measured runs that a calibration may use, and pools their repeats.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "network/benchmark.h"
#include "results/record.h"

namespace weft::calibrate {

struct MeasuredSize {
  Bytes size;
  Seconds time;
  bool is_bulk = false;   ///< Whether it is so large that time follows size. Only such sizes show a bandwidth.
  bool is_small = false;  ///< Whether it takes about as long as the smallest. Only such sizes show a latency by itself.
};

/// Repeats of one benchmark.
struct Sample {
  network::Benchmark benchmark;
  network::BenchmarkModel model;
  std::vector<const results::Run*> runs;
  std::vector<MeasuredSize> sizes;  ///< The median over the runs, smallest first.

  /// Whether it was forced to use LL or LL128, whose largest sizes say little of the links.
  [[nodiscard]] bool is_limited_by_protocol() const {
    return benchmark.protocol.value_or(cluster::Protocol::Simple) != cluster::Protocol::Simple;
  }
  /// The measured time of the largest size, over the model's on this cluster.
  [[nodiscard]] double slowdown(const cluster::Cluster& cluster) const {
    return sizes.back().time / model.retuned(cluster).predict(sizes.back().size).time;
  }
};

struct SkippedRun {
  std::string source;
  std::string what;  ///< "all_reduce on 2 nodes", as far as it is known.
  std::string reason;
};

struct Samples {
  std::vector<Sample> samples;
  std::vector<SkippedRun> skipped;
  std::vector<std::string> assumptions;
};

/// Skips runs that are broken, that belong to other hardware, or that are far slower than their repeats. Fills in the
/// nodes of those that give only their ranks. The result points into `runs`.
Samples gather_samples(const cluster::Cluster& cluster, std::span<results::Run> runs);

struct OtherMethod {
  Algorithm algorithm = Algorithm::Ring;
  double miss = 0;  ///< In the logarithm of time.
};

/// At middle sizes NCCL often chooses another method than weft expects. This returns one that it might have chosen, if
/// that explains the time clearly better than `expected` does.
std::optional<OtherMethod> likelier_method(const network::BenchmarkModel& model, const MeasuredSize& measured,
                                           Seconds expected);
/// How much better such a method must explain it: the two errors differ by at least this, as sides of a right triangle.
inline constexpr double kOtherMethodPenalty = 0.25;

SkippedRun skipped_run(const results::Run& run, std::string reason);

/// The median time of each size that the runs timed, smallest first.
std::vector<MeasuredSize> measured_sizes(std::span<const results::Run* const> runs);
std::vector<MeasuredSize> measured_sizes(const results::Run& run);

}  // namespace weft::calibrate
