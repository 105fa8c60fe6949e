#pragma once

// Fits a cluster's latencies and achieved bandwidths to benchmark runs.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "calibrate/samples.h"
#include "core/notes.h"

namespace weft::calibrate {

/// Errors are (predicted - measured) / measured time, before corrections; the medians and the worst are of their
/// magnitudes over all sizes.
struct FittedRun {
  std::string source;
  Op op = Op::AllReduce;
  int ranks = 0, nodes = 0, sizes = 0;
  double median_error_before = 0, median_error = 0, worst_error = 0;
  Bytes largest_size;
  double error_at_largest = 0;
  Algorithm algorithm = Algorithm::Ring;  ///< The one that the model takes it to have used at the largest size.
  std::string forced;                     ///< What the run was told to use, such as "tree LL128"; else empty.
};

/// How well a calibration on the smaller runs predicted those of the largest scale, corrections included.
struct HeldOutScale {
  int nodes = 0;
  double median_error = 0;
  std::optional<double> bandwidth_error;  ///< The median over the sizes that bandwidth bounds.
};

struct ParameterEstimate {
  cluster::FittedParameter parameter = cluster::FittedParameter::NicEfficiency;
  double start = 0, value = 0;
  bool determined = false;
};

struct ParameterFit {
  /// With the fitted parameters, and with NCCL's set-up changed if the data clearly ask for it.
  cluster::Cluster cluster;
  std::vector<cluster::FittedParameter> fitted;  ///< The rest keep their starting values.
};

/// Minimizes the error in the logarithm of each time, with a weak pull towards the starting values. `start` has no
/// corrections.
ParameterFit fit_parameters(const cluster::Cluster& start, std::span<const Sample> samples);

struct NetworkFit {
  cluster::Cluster cluster;
  std::vector<ParameterEstimate> parameters;  ///< All that apply to the cluster.
  std::vector<FittedRun> runs;                ///< In the order of the input.
  std::vector<SkippedRun> set_aside;
  std::vector<std::string> notes, warnings;
  double median_error = 0;
  std::optional<HeldOutScale> held_out;  ///< Empty without runs at two scales that cross the network.
};

/// Throws InputError, with the reasons, if no run can be used.
NetworkFit fit_network(const cluster::Cluster& given, std::vector<results::Run> runs);

/// A starting point for runs that come without one: the preset that NCCL's log names, or hosts without GPUs on a
/// switch. Throws InputError if the runs do not say enough.
cluster::Cluster guess_cluster(std::span<const results::Run> runs, Notes& notes);

}  // namespace weft::calibrate
