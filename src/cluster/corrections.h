#pragma once

// What a calibration measured and the fitted parameters do not explain. network/collectives/correction.h applies it.

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "cluster/cluster.h"
#include "cluster/settings.h"

namespace weft::cluster {

/// Both factors are measured time over the physical model's time.
struct CorrectionPoint {
  Bytes size;
  double factor = 1;  ///< What the algorithm itself takes, smoothed over neighbouring sizes. It holds at other scales.
  /// What the library's own choice took at exactly this size. That includes noise, and a choice other than the one that
  /// weft expects, so it holds only near the scale that was measured.
  double as_chosen = 1;
};

/// The corrections of one algorithm and protocol, for one operation on one shape of group.
struct CorrectionCurve {
  Op op = Op::AllReduce;
  int islands = 1, ranks_per_island = 1;
  Algorithm algorithm = Algorithm::Ring;
  Protocol protocol = Protocol::Simple;
  std::vector<CorrectionPoint> points;  ///< Never empty; the smallest size comes first.
  bool holds_above = false;             ///< The last size reached the bandwidth, so its factor holds for larger ones.

  [[nodiscard]] auto key() const { return std::tuple(op, islands, ranks_per_island, algorithm, protocol); }
};

/// A value each for sizes that latency bounds, for those between, and for those that bandwidth bounds.
using BySizeClass = std::array<double, 3>;

/// By how much runs that were left out of a fit were faster and slower than it predicted, at all but a few sizes. The
/// values are in the logarithm of time, for one doubling of the nodes.
struct Misses {
  BySizeClass faster{}, slower{};
};

struct Corrections {
  bool on_gpus = true;                  ///< Those of MPI say nothing of NCCL, nor the reverse.
  std::vector<CorrectionCurve> curves;  ///< In the order of their keys, each of which appears once.
  std::map<Op, Misses> misses;
  /// Operations whose factors were seen to recur at the same size, though they send one shard to each rank.
  std::set<Op> by_whole_size;
  std::optional<double> nic_load;  ///< The highest share of the NICs' line rate that any run showed.

  /// What a file that builds on the calibrated one has changed, so that the runs no longer vouch for it. It is not
  /// stored.
  std::string changed_since;

  /// Replaces any curve with the same key.
  void add(CorrectionCurve curve);
};

/// The cluster's corrections, or null if it has none or they were measured with the other kind of library.
const Corrections* usable_corrections(const Cluster& cluster);

inline constexpr std::string_view kCorrectionsPrefix = "corrections.";
/// No factor is further from 1 than this.
inline constexpr double kLargestCorrection = 1000;

/// A bandwidth that moves by this factor is that of another network, or of one with a fault.
inline constexpr double kOtherNetworkFactor = 1.5;

/// Notes in `corrections` if `after` has other hardware than `before`, on which they were measured. Another network
/// also ends their factors.
void mark_changed_hardware(const Cluster& before, const Cluster& after, Corrections& corrections);

/// Reads one key below `corrections`. Throws InputError.
void read_correction(Corrections& corrections, const Setting& setting);
std::vector<SettingLine> correction_lines(const Corrections& corrections);

}  // namespace weft::cluster
