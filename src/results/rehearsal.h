#pragma once

// What `weft rehearse` measured of one layout, beside what was predicted. Ranks are places in the run's `rank_info`.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/collective.h"
#include "core/units.h"

namespace weft::results {

/// The `test` of such a run.
inline constexpr const char* kRehearsalTest = "rehearsal";

/// The steps that ran with one number of micro-batches.
struct RehearsedSteps {
  int micro_batches = 1;
  Seconds predicted;
  std::vector<Seconds> times;
};

/// One transfer of one group, while nothing else ran.
struct SoloTransfer {
  Seconds predicted, measured;
  /// Its ranks lie on the fabric as those of a benchmark on the first nodes would, so it can be calibrated from.
  bool is_like_benchmark = false;
};

struct RehearsedGroup {
  std::vector<int> ranks;  ///< Of a send, the sender and the receiver.
  Seconds measured;        ///< In one step. A transfer counts from when its last rank joins it.
  std::optional<SoloTransfer> solo;
};

/// One kind of transfer, in the groups of one pipeline stage.
struct RehearsedTraffic {
  std::string name;      ///< "tp all-gather"
  std::optional<Op> op;  ///< Empty for a send.
  int stage = 0;
  int calls = 0;      ///< Of each group, in one step.
  Bytes bytes;        ///< The sum of their sizes.
  Bytes solo_size;    ///< The size that takes most of the time.
  Seconds predicted;  ///< For the slowest group, in one step, with congestion.
  std::vector<RehearsedGroup> groups;
};

/// How long a rank computed in one step.
struct RehearsedCompute {
  int stage = 0;
  Seconds predicted, measured;
};

/// A stream of sends from one host to another.
struct LinkProbe {
  int from = 0, to = 0;
  BytesPerSecond rate;                     ///< The best that was measured.
  std::optional<BytesPerSecond> expected;  ///< Empty if the cluster does not describe the job.
  bool in_survey = true;                   ///< It is one of those that every rank takes part in, and no follow-up.
  bool alone = false;                      ///< It also ran while nothing else did.
  bool rests_on_default = false;           ///< No calibration has measured what `expected` depends on.
};

struct WrongData {
  std::string name;  ///< Of the traffic.
  int rank = 0;
  std::int64_t elements = 0;
};

struct Rehearsal {
  std::string job;     ///< In words.
  std::string layout;  ///< As flags.
  std::string cluster;
  bool is_calibrated = false;
  BytesPerSecond line_rate;  ///< Of a node of the cluster.
  /// Why the cluster does not describe what ran, as a clause. If it is not empty, the predictions do not apply.
  std::string mismatch;
  int micro_batches = 1;  ///< Of the whole step.
  Seconds predicted;      ///< Likewise.
  /// The whole step, or two shorter ones, the longer last. `traffic` and `compute` are of the last.
  std::vector<RehearsedSteps> steps;
  std::vector<RehearsedTraffic> traffic;
  std::vector<RehearsedCompute> compute;  ///< By rank.
  std::vector<LinkProbe> links;           ///< In the first rehearsal of a launch, and after a step that was slow.
  int checked_transfers = 0;              ///< Summed over the ranks.
  std::vector<WrongData> wrong;
  std::string layout_summary;  ///< In a few words.
  /// The rate of a send over the cluster's uplinks, if a host of this job may be alone behind one.
  std::optional<BytesPerSecond> lone_host_rate;
};

}  // namespace weft::results
