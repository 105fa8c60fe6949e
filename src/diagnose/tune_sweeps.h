#pragma once

// What the runs of `weft tune` say: the winner at each size, and the rules for a tuner that follow from them.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "results/record.h"
#include "results/tune_gain.h"

namespace weft::diagnose {

struct TunedSize {
  const results::Row* row = nullptr;             ///< Of NCCL's own choice.
  std::optional<results::TuneVariant> own;       ///< With the channels that NCCL logged.
  Seconds own_time;                              ///< The slowest rank's, as are all times here.
  std::optional<results::TuneVariant> finalist;  ///< The variant that was timed again, if any came near.
  results::TuneGain gain;                        ///< The finalist's.

  [[nodiscard]] std::optional<results::TuneVariant> winner() const { return gain.counts ? finalist : own; }
  [[nodiscard]] Seconds winning_time() const { return gain.counts ? gain.variant_time : own_time; }
};

/// `row` is one of `own`'s, a run of NCCL's own choice.
TunedSize tuned_size(const results::Run& own, const results::Row& row);

/// One operation in one launch.
struct TuneSweep {
  const results::Run* own = nullptr;
  std::vector<const results::Run*> forced;
  std::vector<TunedSize> sizes;
  bool has_wrong_data = false;  ///< No gain counts then.
};

/// The sweeps refer to `runs`.
std::vector<TuneSweep> tune_sweeps(std::span<const results::Run> runs);

/// A line of the file for NCCL's example tuner plugin, which takes the first that matches a call and is allowed.
struct TunerRule {
  Op op = Op::AllReduce;
  std::uint64_t least_bytes = 0, most_bytes = 0;  ///< Both are included.
  results::TuneVariant variant;
  bool is_gain = false;  ///< Otherwise it repeats NCCL's own choice.
};

/// For the communicator that was tuned: rules that cover each size of each collective once. The sweeps must be those
/// of one launch.
std::vector<TunerRule> tuner_rules(std::span<const TuneSweep> sweeps);

/// For any other communicator, to which the example plugin would give one channel.
std::vector<TunerRule> fallback_rules(const TuneSweep& sweep);

/// Runs of one operation on the same hosts under different algorithms, protocols or channel counts.
struct Overlay {
  struct Curve {
    std::string name;
    const results::Run* run = nullptr;
  };
  std::vector<Curve> curves;
};

/// NCCL's own choice, then each algorithm and protocol. Forced channel counts are included only if `with_channels`.
Overlay overlay_of(const TuneSweep& sweep, bool with_channels);

/// The same for runs that were each launched with their own NCCL_ALGO, NCCL_PROTO or channel limits.
std::vector<Overlay> overlays_by_environment(std::span<const results::Run> runs);

}  // namespace weft::diagnose
