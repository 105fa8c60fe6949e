#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "bench/backend/backend.h"
#include "bench/options.h"
#include "bench/sweep/call_plan.h"
#include "bench/team.h"
#include "node/nic_counters.h"

namespace weft::bench {

struct LoopTimes {
  Seconds per_operation;
  Seconds total;
  std::vector<double> iterations;  ///< Seconds per operation in each, where they were marked.
};

/// One rank's timed iterations of one call, as nccl-tests runs them.
struct TimingLoop {
  Communicator& communicator;
  Group& group;
  const LoopOptions& options;
  Call call;
  std::size_t stride = 0;  ///< Successive operations move on by this much, to defeat caches,
  std::size_t slots = 1;   ///< and return to the start after this many.
  std::function<void()> barrier;

  /// With `mark_each`, the back end's clock is read after every iteration; otherwise the host's, at the two ends.
  [[nodiscard]] LoopTimes run(int iterations, bool mark_each) const;
  void enqueue_iteration(int iteration) const;

 private:
  [[nodiscard]] std::vector<Seconds> back_to_back(int iterations, bool mark_each) const;
  [[nodiscard]] std::vector<Seconds> one_by_one(int iterations) const;
  [[nodiscard]] std::vector<Seconds> as_graph(int iterations) const;
};

/// How many iterations to time of an operation that takes about `estimate`.
int choose_iterations(const LoopOptions& options, Seconds estimate, bool on_host);

/// A barrier of the whole job, which gives the largest of the ranks' numbers. Ranks that measure pass at least 1.
using JobBarrier = std::function<int(int)>;

/// How long a group's timed iterations last at least, where groups are to load the fabric together and -n is not given.
inline constexpr Seconds kShortestWindow = milliseconds(100);

/// Checks and times operations on one communicator. Every rank of `scope` makes the same calls.
class Sweep {
 public:
  /// `group` is the communicator's. Times are reduced over `scope`: the group, or all groups under NCCL_TESTS_SPLIT.
  /// The buffers must be of `buffer_bytes(largest)`.
  Sweep(const Backend& backend, Communicator& communicator, Team& group, Team& scope, LoopOptions options,
        std::size_t largest);

  static std::size_t buffer_bytes(std::size_t largest);

  /// Makes the timed iterations start with those of the job's other groups, however long each took to get ready.
  void time_together(JobBarrier barrier) { job_barrier_ = std::move(barrier); }
  /// For a communicator that has more ranks than the group.
  void avoid_collectives() { can_all_reduce_ = false; }

  /// The results are valid on the leader of `scope`. A `meter`, which all ranks or none must give, gets a window around
  /// the timed iterations out of place.
  results::Row measure(const Workload& workload, std::size_t requested_bytes, node::TrafficMeter* meter = nullptr);

  /// After `measure`: only the timed loop, for an operation that takes about `estimate`. Every rank gets the slowest
  /// rank's time.
  Seconds time_again(const Workload& workload, std::size_t requested_bytes, Seconds estimate);

  /// Whether this rank has received wrong data.
  [[nodiscard]] bool saw_wrong_data() const { return saw_wrong_data_; }

 private:
  struct Trial {
    Workload workload;
    std::size_t requested_bytes = 0;
    bool in_place = false;
    bool checked = true;
    bool first = true;  ///< The first of a size's two measurements.
  };

  results::Timing measure_once(const Trial& trial, node::TrafficMeter* meter, results::Row& row);
  LoopTimes run_with_other_groups(const TimingLoop& loop, Seconds estimate, bool mark_each, int& iterations);
  void record_choice(const TimingLoop& loop, results::Row& row);
  results::Timing summarize(const Workload& workload, std::size_t size_bytes, Seconds own_time,
                            std::optional<std::int64_t> wrong);
  CallPlan plan(const Trial& trial);
  TimingLoop loop_of(const CallPlan& call_plan);
  void fill(const BufferSegment& segment);
  void initialize(const Workload& workload, std::size_t bytes);
  std::int64_t check(const Trial& trial);
  Seconds warm_up(const Call& call, int count);
  void align();

  BackendInfo info_;
  std::size_t piece_bytes_;
  bool can_all_reduce_;
  Communicator& communicator_;
  Team& group_;
  Team& scope_;
  LoopOptions options_;
  std::size_t largest_;
  JobBarrier job_barrier_;
  std::uint64_t seed_ = 0;
  std::optional<Workload> initialized_for_;
  std::size_t initialized_bytes_ = 0;
  bool saw_wrong_data_ = false;
};

}  // namespace weft::bench
