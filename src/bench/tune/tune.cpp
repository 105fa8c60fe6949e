#include "bench/tune/tune.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "bench/patterns/patterns.h"
#include "bench/sweep/sweep.h"
#include "bench/tune/offers.h"
#include "bench/tune/size_search.h"
#include "bench/tune/tune_runs.h"
#include "core/io/files.h"

namespace weft::bench {
namespace {
using namespace results;

/// Each size is measured dozens of times, and NCCL's choice seldom changes above 1 GiB.
constexpr std::size_t kLeastTunedBytes = std::size_t{1} << 10, kMostTunedBytes = std::size_t{1} << 30;
/// Long enough to hide the ranks' differences at the start of a timed loop.
constexpr Seconds kTuneWindow = milliseconds(20);

/// An operation this long is bound by bandwidth, so a variant that is this many times slower than another will not
/// catch up at larger sizes. It could take minutes there, or run into the time-out.
constexpr Seconds kLongOperation = milliseconds(100);
constexpr double kRetiringSlowdown = 3;

struct TuneTask {
  Workload workload;
  std::vector<std::size_t> sizes;
};

/// NCCL skips an empty collective, so sizes that are rounded down to nothing are left out.
std::vector<TuneTask> tune_tasks(Session& session, int ranks) {
  std::vector<TuneTask> tasks;
  for (const Operation operation : session.operations({{Op::AllReduce}})) {
    TuneTask& task = tasks.emplace_back(TuneTask{session.workloads(operation, ranks).front()});
    for (const std::size_t size :
         session.fit_in_memory(session.options.range.sizes(kLeastTunedBytes, kMostTunedBytes))) {
      const std::size_t bytes =
          element_counts(*task.workload.op(), size, width_of(task.workload.type), ranks).size_bytes;
      if (bytes > (task.sizes.empty() ? 0 : task.sizes.back())) task.sizes.push_back(bytes);
    }
    if (task.sizes.empty()) {
      throw InputError(fmt::format("every size leaves {} on {} without data; raise -e", operation_name(operation),
                                   counted(ranks, "rank")));
    }
  }
  return tasks;
}

LoopOptions tune_loop(LoopOptions loop) {
  loop.in_place = loop.percentiles = false;
  loop.window = kTuneWindow;
  return loop;
}

/// One rank's part in the sweeps of one communicator.
class TuneJob : VariantTimer {
 public:
  TuneJob(Session& session, const TuneOptions& options, SplitGroups& groups, Communicator& communicator, Tuner& tuner,
          std::size_t largest)
      : session_(session),
        options_(options),
        groups_(groups),
        communicator_(communicator),
        tuner_(tuner),
        offers_(session, groups, tuner),
        sweep_(*session.backend, communicator, groups.own(), session.world, tune_loop(session.options.loop), largest) {}

  void run(const std::vector<TuneTask>& tasks) {
    session_.learn_transport(communicator_.describe());
    most_channels_ = session_.world.broadcast(session_.nccl ? session_.nccl->channels.value_or(kMostNcclChannels)
                                                            : kMostNcclChannels);
    if (session_.world.leads()) announce_limits();
    const TuneDetails details{
        .tuner = tuner_.plugin(), .nccl_nodes = tuner_.nodes(), .own_choices = own_choices(tasks)};
    double effort = 0;
    for (const TuneTask& task : tasks) {
      for (const std::size_t size : task.sizes) effort += effort_at(size);
    }
    for (const TuneTask& task : tasks) sweep(task, details, effort);
  }

 private:
  /// For estimating the time left. Below about this size, the timed loops last equally long.
  static double effort_at(std::size_t size) { return static_cast<double>(size) + mebibytes(256).value(); }

  void announce_limits() {
    if (!options_.channels.empty() && std::ranges::max(options_.channels) > most_channels_) {
      session_.notes.notice(
          fmt::format("NCCL has set up {}, and a tuner cannot add any; to try more, set NCCL_MIN_CTAS={}, here and "
                      "in the job",
                      counted(most_channels_, "channel"), std::ranges::max(options_.channels)));
    }
    const std::string protocols = offers_.users_setting("NCCL_PROTO"), list = lower(protocols);
    if (list.find("ll128") != list.npos ? list.find('^') == list.npos : list.find('^') != list.npos) {
      session_.notes.warning(
          fmt::format("NCCL_PROTO={} turns LL128 on even where NCCL would hold it to be unsafe; unset it to let NCCL "
                      "decide",
                      printable(protocols)));
    }
  }

  /// The example plugin takes over every collective, so its file must also say what to do for those that were not
  /// tuned.
  std::vector<OwnChoice> own_choices(const std::vector<TuneTask>& tasks) {
    session_.link.set_activity("connecting", Session::kGraceToSetUp);
    std::vector<OwnChoice> all;
    for (const Op op : kTunedOps) {
      const auto task = std::ranges::find(tasks, op, [](const TuneTask& each) { return *each.workload.op(); });
      if (task == tasks.end() && options_.tuner_config.empty()) continue;
      const TuneTask asked = task != tasks.end() ? *task : TuneTask{session_.workloads(op, groups_.smallest()).front()};
      std::ranges::copy(offers_.own_choices(asked.workload, asked.sizes), std::back_inserter(all));
    }
    return all;
  }

  [[nodiscard]] bool is_wanted(const TuneVariant& variant) const {
    const auto has = [](const auto& list, auto value) { return list.empty() || std::ranges::count(list, value) > 0; };
    return has(options_.algorithms, variant.algorithm) && has(options_.protocols, variant.protocol);
  }

  void sweep(const TuneTask& task, const TuneDetails& details, double effort) {
    workload_ = task.workload;
    corrupting_.clear();
    retired_.clear();
    const Op op = *workload_.op();
    if (session_.recorder != nullptr) {
      Run empty = session_.empty_run(op, session_.world.members());
      session_.describe(empty);
      groups_.describe(empty);
      runs_.emplace(*session_.recorder, std::move(empty), details);
    }
    for (const std::size_t size : task.sizes) {
      size_ = size;
      const TunerOffer offer = offers_.agreed(workload_, size);
      SearchSpace space{offer.own, offer.allowed, options_.channels, most_channels_, tuner_.nodes()};
      std::erase_if(space.variants,
                    [&](const TuneVariant& variant) { return !is_wanted(variant) || retired_.contains(variant); });
      own_choice_ = offer.own;
      const std::optional<Confirmation> confirmation = search_size(*this, space);
      const auto times = std::exchange(first_times_, {});
      if (size != task.sizes.back()) retire_slow_variants(times);
      if (!runs_) continue;
      for (const SkippedVariant& skipped : offers_.refused(op, offer)) {
        if (is_wanted(skipped.variant)) runs_->skip(skipped);
      }
      runs_->end_size(std::move(own_row_), confirmation);
      done_ += effort_at(size);
      progress_.update(fmt::format("{} has reached {}", kOpNames.name(op), format_size(Bytes(size))), done_, effort);
    }
    session_.learn_transport(communicator_.describe());  // NCCL connects on first use, so it has logged more by now.
    if (runs_) runs_->end([&](Run& run) { session_.describe(run); });
  }

  void retire_slow_variants(const std::map<TuneVariant, Seconds>& times) {
    Seconds fastest = own_time_;
    for (const auto& [variant, time] : times) fastest = std::min(fastest, time);
    for (const auto& [variant, time] : times) {
      if (time < kLongOperation || time < fastest * kRetiringSlowdown) continue;
      retired_.insert(variant);
      if (!runs_) continue;
      runs_->skip({variant, fmt::format("left out above {}, where it took {} times as long as the fastest",
                                        format_size(Bytes(size_)), format_number(time / fastest))});
    }
  }

  void force(const std::optional<TuneVariant>& variant) {
    session_.world.barrier();
    tuner_.force(*workload_.op(), variant);
  }

  Screening screen(const std::optional<TuneVariant>& variant) override {
    force(variant);
    Row row = sweep_.measure(workload_, size_);
    const Screening result = session_.world.broadcast(runs_ ? record(variant, row) : Screening());
    if (!variant) own_time_ = result.time;
    if (variant && variant->channels == 0 && result.usable) first_times_[*variant] = result.time;
    return result;
  }

  Seconds time_again(const std::optional<TuneVariant>& variant) override {
    force(variant);
    // A result file keeps nanoseconds, and a report of it must come to the same winners.
    return Seconds(std::round(sweep_.time_again(workload_, size_, own_time_).value() * 1e9) / 1e9);
  }

  /// On rank 0.
  Screening record(const std::optional<TuneVariant>& variant, Row row) {
    const TuneVariant asked = variant.value_or(own_choice_), family{asked.algorithm, asked.protocol};
    const Algorithm algorithm = algorithm_kind(asked.algorithm);
    const std::string protocol(kNcclProtocolNames.name(asked.protocol));
    // Before 2.27, NCCL cannot be made to log its choice.
    if (!row.algorithm) std::tie(row.algorithm, row.protocol) = std::pair(algorithm, protocol);
    if (row.out_of_place.wrong > 0 && corrupting_.insert(family).second) {
      session_.errors.push_back(
          fmt::format("the data check failed: {} as {} received wrong data at {}; find the node or link that corrupts "
                      "it with 'weft bench --pattern pairs' and '--pattern nodes'",
                      operation_name(workload_.operation), variant_name(asked), format_size(row.size)));
    }
    Screening result{*row.out_of_place.slowest, row.channels.value_or(0), !corrupting_.contains(family)};
    if (!variant) {
      own_row_ = std::move(row);
    } else if ((row.algorithm == algorithm && row.protocol == protocol) || row.out_of_place.wrong > 0) {
      runs_->add_forced(asked, std::move(row));
    } else {
      runs_->skip({family, fmt::format("at {}, NCCL ran {} {} instead", format_size(row.size),
                                       kAlgorithmNames.name(*row.algorithm), row.protocol)});
      result.usable = false;
    }
    return result;
  }

  Session& session_;
  const TuneOptions& options_;
  SplitGroups& groups_;
  Communicator& communicator_;
  Tuner& tuner_;
  Offers offers_;
  Sweep sweep_;
  int most_channels_ = 0;
  // What is being measured.
  Workload workload_;
  std::size_t size_ = 0;
  TuneVariant own_choice_;
  Seconds own_time_;
  std::map<TuneVariant, Seconds> first_times_;  ///< At this size, with NCCL's number of channels.
  std::set<TuneVariant> retired_;
  // Only on rank 0.
  std::optional<TuneRuns> runs_;
  Row own_row_;
  std::set<TuneVariant> corrupting_;
  Progress progress_{session_.notes};
  double done_ = 0;
};

void measure_variants(Session& session, const TuneOptions& options) {
  SplitGroups groups(session);
  if (groups.smallest() < 2) {
    throw InputError(
        "one rank has no algorithm to choose; start at least two for each group, with --np N, mpirun or srun");
  }
  if (groups.differ_in_size())
    throw InputError("NCCL_TESTS_SPLIT makes groups of different sizes; tune needs one size");
  if (session.world.leads() && !options.tuner_config.empty()) require_writable(options.tuner_config);
  const std::vector<TuneTask> tasks = tune_tasks(session, groups.smallest());
  std::size_t largest = 0;
  for (const TuneTask& task : tasks) largest = std::max(largest, task.sizes.back());
  session.link.set_activity("connecting", Session::kGraceToSetUp);
  const std::unique_ptr<Communicator> communicator = session.backend->connect(
      groups.own(), {.buffer_bytes = Sweep::buffer_bytes(largest), .registration = session.options.registration});
  session.link.fail_on_error([&] {
    Tuner* const tuner = communicator->tuner();
    if (tuner == nullptr)
      throw InputError(fmt::format("the {} back end has no algorithms to tune", printable(session.options.backend)));
    TuneJob(session, options, groups, *communicator, *tuner, largest).run(tasks);
  });
  session.link.set_activity("disconnecting", Session::kGraceToSetUp);
}

}  // namespace

Measurement tune_measurement(const TuneOptions& options) {
  return {.measure = [options](Session& session) { measure_variants(session, options); },
          .fingerprint =
              pack("tune", options.algorithms, options.protocols, options.channels, options.tuner_config.empty())};
}

}  // namespace weft::bench
