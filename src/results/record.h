#pragma once

// What a benchmark measured, whether weft ran it or read it from another tool's log. What is not known is left empty.

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/collective.h"
#include "core/units.h"

namespace weft::results {

struct NcclFacts;
struct Rehearsal;
struct TuneDetails;

/// Percentiles over the iterations. An iteration's time is that of its slowest rank.
struct Percentiles {
  Seconds p50, p95, p99;
};

/// One size in one placement (out of place or in place).
struct Timing {
  Seconds time;  ///< Per operation; the mean over ranks unless the run's settings say otherwise.
  std::optional<BytesPerSecond> algbw, busbw;
  std::optional<std::int64_t> wrong;  ///< Empty when the data was not checked.
  std::optional<Seconds> slowest;     ///< The slowest rank's time.
  std::optional<int> slowest_rank;
  std::optional<Percentiles> percentiles;
  std::vector<Seconds> rank_times;  ///< In the order of the run's ranks. Not kept for pairs.
};

/// One rank's link to the next, timed by itself in the `ring` operation.
struct Hop {
  int from_rank = 0, to_rank = 0;  ///< Places in the run's `rank_info`.
  Seconds latency;
  BytesPerSecond bandwidth;
};

struct Row {
  Bytes size;
  std::optional<std::int64_t> count;
  std::string datatype, reduction;
  std::optional<int> root;
  std::optional<int> iterations;       ///< Timed, out of place.
  std::optional<Algorithm> algorithm;  ///< What NCCL said that it chose for this size.
  std::string protocol;                ///< Likewise: "LL", "LL128" or "Simple".
  std::optional<int> channels;         ///< Likewise: how many carried it.
  Timing out_of_place;
  std::optional<Timing> in_place;
};

struct RankInfo {
  int rank = 0;  ///< In the whole job.
  std::string host;
  std::string device;  ///< "NVIDIA H100 80GB HBM3"; empty for host memory.
  std::optional<int> device_index;
  std::string bus_id;        ///< "0000:53:00.0"
  std::optional<int> group;  ///< Under NCCL_TESTS_SPLIT.
  std::optional<int> pid;
  std::optional<FlopsPerSecond> gemm_rate;  ///< In the nodes pattern: this GPU's rate in a dense 16-bit GEMM.
  std::string throttled;                    ///< Why the GPU throttled during that GEMM, other than for power.
};

/// How far one NIC's counters moved during a run, warm-up and checks included. They count every user of the NIC.
struct NicTraffic {
  std::string host, nic;
  std::optional<BytesPerSecond> line_rate;
  Seconds elapsed;
  std::optional<Bytes> sent, received;
  /// During the timed iterations of the largest size alone, so that this over `line_rate` is measured utilization.
  std::optional<BytesPerSecond> send_rate, receive_rate;
  std::map<std::string, std::int64_t> errors;      ///< The fault counters that rose, by their names in sysfs.
  std::map<std::string, std::int64_t> congestion;  ///< The same for drops, retransmissions, waits and marks.
};

/// Which of `weft bench`'s patterns a run belongs to.
enum class Pattern { All, Nodes, Pairs, Rails };
inline constexpr EnumNames<Pattern, 4> kPatternNames{"pattern", {"all", "nodes", "pairs", "rails"}};

/// Whether processes that a launcher started for one job each ran a benchmark of their own.
enum class Standalone {
  No,
  Possibly,  ///< The same run on one host after another, which may be deliberate.
  Yes
};

/// What only another tool's log says about a run: how much of it was there, and what had to be inferred.
struct LogDetails {
  std::size_t line = 0;  ///< Where the run begins.
  bool op_inferred = false, ranks_inferred = false;
  std::vector<Op> possible_ops;  ///< Set when the figures fit several operations.
  /// Neither the run's start nor its end is in the log, so rows that are missing do not show that it died.
  bool is_excerpt = false;
  bool size_is_per_rank = false;         ///< OSU prints one rank's part, which is scaled once the rank count is known.
  std::int64_t failed_checks = 0;        ///< From the footer.
  std::optional<Bytes> unfinished_size;  ///< A row that was begun and has no figures.
  std::optional<int> table_label;        ///< From a column that a user put before the sizes.
  Standalone standalone = Standalone::No;
  int copies = 1;  ///< Processes that printed this run's banner.
};

/// Whether a run that names this back end, and says nothing more, ran on GPUs. Result files rely on the answer.
constexpr bool implies_gpus(std::string_view backend) { return backend == "nccl"; }

/// One operation on one set of ranks.
struct Run {
  std::string source;                    ///< The file that it was read from.
  std::string tool;                      ///< "weft", "nccl-tests", "rccl-tests", "osu", "perftest", "aws-sendrecv".
  std::string backend;                   ///< "nccl", "mpi", "ofi", "verbs".
  bool on_gpus = implies_gpus(backend);  ///< Its buffers were in GPU memory, and GPUs did the work.
  std::optional<Op> op;
  std::string test;  ///< A measurement that is not one of the operations, such as "write_bw" or "osu_bw".
  std::optional<Algorithm> algorithm;  ///< Only where it was forced or logged.
  /// Only where `weft tune` forced them. A small size may use fewer channels, as its row says.
  std::string protocol;
  std::optional<int> channels;
  Pattern pattern = Pattern::All;
  std::optional<int> round;  ///< Pairs: those of one round ran at the same time.
  bool alone = false;        ///< Pairs and rails: nothing else ran meanwhile. Such a pair was slow, and measured again.
  /// Rails: which one, run `alone` or beside all the others. Empty for one run over all of a node's NICs.
  std::optional<int> rail;
  /// Whether NCCL joined any two of its hosts by NVLink, so that their traffic bypassed the NICs. Empty if not known.
  std::optional<bool> nvlink_between_hosts;
  /// Under NCCL_TESTS_SPLIT, how many groups of `ranks` ranks ran at once. Bandwidth is that of one group, while
  /// `nodes`, `hosts` and `rank_info` cover them all.
  std::optional<int> groups;
  std::optional<int> ranks, nodes;
  std::vector<std::string> hosts;  ///< Each once, in the order of their first rank.
  std::vector<RankInfo> rank_info;
  std::vector<Row> rows;
  std::vector<Hop> hops;
  bool complete = true;
  std::string failure;                    ///< Why it is not complete.
  std::vector<std::string> silent_hosts;  ///< Those that stopped answering.
  std::vector<NicTraffic> traffic;
  /// What the back end says: "transport", "nic", "rdma" ("emulated"), "memory"; and the flags that matter: "average",
  /// "iterations", "command". Only a pattern's first run has these, `environment`, `traffic` and `nccl`.
  std::map<std::string, std::string> versions, settings;
  std::map<std::string, std::string> environment;  ///< Only variables on the allow-list.
  std::shared_ptr<const NcclFacts> nccl;           ///< From NCCL's INFO lines.
  std::shared_ptr<const LogDetails> log;           ///< Only for another tool's log; never saved.
  /// Only in the runs of `weft tune`. Those with an `algorithm` were forced, and may be slow on a healthy cluster.
  std::shared_ptr<const TuneDetails> tune;
  std::shared_ptr<const Rehearsal> rehearsal;  ///< Only in the runs of `weft rehearse`, which have no rows.
};

}  // namespace weft::results
