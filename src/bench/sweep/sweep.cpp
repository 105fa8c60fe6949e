#include "bench/sweep/sweep.h"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "bench/log_digest.h"
#include "core/statistics.h"
#include "core/unit_text.h"

namespace weft::bench {
namespace {

/// Reserved at the end of each buffer for the tiny operations of `align`.
constexpr std::size_t kScratchBytes = 256;
/// Filling and checking go in pieces, so that they are not taken for an operation that hangs.
constexpr std::size_t kHostPieceBytes = std::size_t{32} << 20, kDevicePieceBytes = std::size_t{8} << 30;
/// A GPU's clock reading costs about 2 us between two operations, which is under 0.5% of one this long.
constexpr Seconds kLongEnoughToMark = microseconds(500);

/// A ping-pong's time is that of two sends.
double time_scale(const Workload& workload) { return workload.operation == Operation(LinkTest::SendLat) ? 0.5 : 1; }

}  // namespace

void TimingLoop::enqueue_iteration(int iteration) const {
  const auto batch = static_cast<std::size_t>(options.batch);
  if (batch > 1) communicator.begin_batch();
  for (std::size_t i = 0; i < batch; ++i) {
    const std::size_t shift = stride * ((static_cast<std::size_t>(iteration) * batch + i) % slots);
    Call shifted = call;
    shifted.input.offset += shift;
    shifted.output.offset += shift;
    group.progress();
    communicator.enqueue(shifted);
  }
  if (batch > 1) communicator.end_batch();
}

std::vector<Seconds> TimingLoop::back_to_back(int iterations, bool mark_each) const {
  barrier();
  if (mark_each) communicator.mark();
  const Clock::time_point start = Clock::now();
  for (int i = 0; i < iterations; ++i) {
    enqueue_iteration(i);
    if (options.blocking != Blocking::Nothing) communicator.wait();
    if (options.blocking == Blocking::WaitAndBarrier) barrier();
    if (mark_each) communicator.mark();
  }
  communicator.wait();
  return mark_each ? communicator.take_intervals() : std::vector{since(start)};
}

std::vector<Seconds> TimingLoop::one_by_one(int iterations) const {
  std::vector<Seconds> intervals;
  for (int i = 0; i < iterations; ++i) {
    barrier();
    const Clock::time_point start = Clock::now();
    enqueue_iteration(i);
    communicator.wait();
    intervals.push_back(since(start));
  }
  return intervals;
}

std::vector<Seconds> TimingLoop::as_graph(int iterations) const {
  communicator.begin_capture();
  for (int i = 0; i < iterations; ++i) enqueue_iteration(i);
  communicator.end_capture();
  barrier();
  communicator.mark();
  for (int i = 0; i < options.graph_launches; ++i) {
    group.progress();
    communicator.replay();
  }
  communicator.mark();
  communicator.wait();
  return communicator.take_intervals();
}

LoopTimes TimingLoop::run(int iterations, bool mark_each) const {
  const bool is_graph = options.graph_launches > 0;
  const std::vector<Seconds> intervals = is_graph ? as_graph(iterations)
                                         : options.blocking == Blocking::WaitAndUntimedBarrier
                                             ? one_by_one(iterations)
                                             : back_to_back(iterations, mark_each);
  LoopTimes times{.total = std::accumulate(intervals.begin(), intervals.end(), Seconds())};
  times.per_operation = times.total / iterations / options.batch / std::max(1, options.graph_launches);
  if (mark_each && !is_graph) {
    for (const Seconds interval : intervals) times.iterations.push_back(interval.value() / options.batch);
  }
  return times;
}

int choose_iterations(const LoopOptions& options, Seconds estimate, bool on_host) {
  constexpr double kUsual = kUsualIterations, kFewest = 3, kMost = 1000;
  constexpr Seconds kLongest{2}, kShortestOnHost = milliseconds(20);
  if (options.iterations) return *options.iterations;
  const Seconds each = std::max(estimate * options.batch, microseconds(0.01));
  if (options.window) return static_cast<int>(std::clamp(*options.window / each, kFewest, kMost));
  // A host's scheduler disturbs a loop of a few microseconds; a GPU's stream is steadier.
  const double wanted = on_host ? std::clamp(kShortestOnHost / each, kUsual, kMost) : kUsual;
  return static_cast<int>(std::clamp(kLongest / each, kFewest, wanted));
}

Sweep::Sweep(const Backend& backend, Communicator& communicator, Team& group, Team& scope, LoopOptions options,
             std::size_t largest)
    : info_(backend.info()),
      piece_bytes_(info_.free_device_memory ? kDevicePieceBytes : kHostPieceBytes),
      can_all_reduce_(backend.supports(Op::AllReduce)),
      communicator_(communicator),
      group_(group),
      scope_(scope),
      options_(options),
      largest_(largest) {}

std::size_t Sweep::buffer_bytes(std::size_t largest) {
  return (largest + kScratchBytes - 1) / kScratchBytes * kScratchBytes + kScratchBytes;
}

results::Row Sweep::measure(const Workload& workload, std::size_t requested_bytes, node::TrafficMeter* meter) {
  scope_.set_activity(fmt::format("{} of {}", operation_name(workload.operation), format_size(Bytes(requested_bytes))));
  Trial trial{workload, requested_bytes};
  const CallPlan shape = plan(trial);
  results::Row row{.size = Bytes(shape.size_bytes),
                   .count = static_cast<std::int64_t>(shape.call.count),
                   .datatype = std::string(kDataTypeNames.name(workload.type))};
  if (workload.reduces()) row.reduction = kReductionNames.name(workload.reduction);
  if (workload.is_rooted()) row.root = workload.root;
  row.out_of_place = measure_once(trial, meter, row);
  if (options_.always_twice || (options_.in_place && workload.works_in_place())) {
    // nccl-tests times all-to-all and send/recv on one buffer, unchecked. NCCL allows that, and MPI forbids it.
    trial.in_place = workload.works_in_place() || (info_.has_graphs && !is_link_test(workload.operation));
    trial.checked = workload.works_in_place();
    trial.first = false;
    row.in_place = measure_once(trial, nullptr, row);
  }
  return row;
}

Seconds Sweep::time_again(const Workload& workload, std::size_t requested_bytes, Seconds estimate) {
  const CallPlan call_plan = plan({workload, requested_bytes});
  const int iterations = choose_iterations(options_, estimate, !info_.free_device_memory);
  // The caller repeats this many times, so an operation that fills the window by itself runs only once.
  const bool is_long = !options_.iterations && options_.window && estimate > *options_.window;
  const LoopTimes times = loop_of(call_plan).run(is_long ? 1 : iterations, info_.marks_are_free);
  return Seconds(scope_.max(times.per_operation.value()));
}

TimingLoop Sweep::loop_of(const CallPlan& call_plan) {
  const std::size_t size = call_plan.size_bytes;
  return {communicator_, group_, options_, call_plan.call, size, size > 0 ? largest_ / size : 1, [this] { align(); }};
}

CallPlan Sweep::plan(const Trial& trial) {
  return plan_call(trial.workload, trial.requested_bytes,
                   {group_.rank(), group_.size(), trial.in_place, info_.mpi_placement, ++seed_});
}

void Sweep::fill(const BufferSegment& segment) {
  for_each_piece(segment.contents, piece_bytes_, [&](std::size_t offset, const Contents& piece) {
    group_.progress();
    communicator_.fill({segment.location.buffer, segment.location.offset + offset}, piece);
  });
}

/// Fills the buffers, so that timed operations meet no page faults, and no denormals or NaNs, which can be slow.
void Sweep::initialize(const Workload& workload, std::size_t bytes) {
  if (std::exchange(initialized_for_, workload) != workload) initialized_bytes_ = 0;
  const bool on_device = info_.free_device_memory.has_value();
  const std::size_t width = width_of(workload.type);
  const std::size_t end = (on_device ? largest_ : std::min(bytes, largest_)) / width * width;
  if (end <= initialized_bytes_) return;
  const Contents contents{.kind = workload.reduces() ? Contents::Kind::Operand : Contents::Kind::Raw,
                          .type = workload.type,
                          .reduction = workload.reduction,
                          .rank = group_.rank(),
                          .ranks = group_.size(),
                          .count = (end - initialized_bytes_) / width};
  for (const Buffer buffer : {Buffer::Send, Buffer::Receive}) fill({{buffer, initialized_bytes_}, contents});
  communicator_.wait();
  initialized_bytes_ = end;
}

std::int64_t Sweep::check(const Trial& trial) {
  const CallPlan call_plan = plan(trial);
  if (std::optional<BufferSegment> inverted = call_plan.output) {
    inverted->contents.inverted = true;
    fill(*inverted);
  }
  for (const BufferSegment& input : call_plan.inputs) fill(input);
  communicator_.wait();
  group_.barrier();  // A peer may read or write these buffers without this rank's help.
  communicator_.enqueue(call_plan.call);
  communicator_.wait();
  std::int64_t wrong = 0;
  if (const std::optional<BufferSegment>& output = call_plan.output) {
    for_each_piece(output->contents, piece_bytes_, [&](std::size_t offset, const Contents& piece) {
      group_.progress();
      wrong += communicator_.count_wrong({output->location.buffer, output->location.offset + offset}, piece);
    });
  }
  group_.barrier();
  saw_wrong_data_ |= wrong > 0;
  return wrong;
}

/// Returns how long the last one took.
Seconds Sweep::warm_up(const Call& call, int count) {
  Clock::time_point start;
  for (int i = 0; i < count; ++i) {
    if (i + 1 == count) communicator_.wait();
    start = Clock::now();
    group_.progress();
    communicator_.enqueue(call);
  }
  communicator_.wait();
  return since(start);
}

/// Starts the ranks together: by MPI_Barrier, or by the smallest operations that the back end has.
void Sweep::align() {
  if (scope_.tight_barrier()) return;
  const std::size_t scratch = buffer_bytes(largest_) - kScratchBytes;
  Call call{
      .input = {Buffer::Send, scratch}, .output = {Buffer::Receive, scratch}, .count = 1, .type = DataType::Int32};
  const int ranks = group_.size();
  if (can_all_reduce_) communicator_.enqueue(call);
  call.operation = Op::SendRecv;
  for (int distance = 1; !can_all_reduce_ && distance < ranks; distance *= 2) {
    call.to = (group_.rank() + distance) % ranks;
    call.from = (group_.rank() + ranks - distance) % ranks;
    communicator_.enqueue(call);
  }
  communicator_.wait();
}

/// The library logs its choice for one more, untimed iteration, since logging would slow the timed ones.
void Sweep::record_choice(const TimingLoop& loop, results::Row& row) {
  const std::string line = communicator_.log_choice(loop.call, [&] {
    loop.enqueue_iteration(0);
    communicator_.wait();
  });
  read_logged_choice(line, row);
}

/// The groups agree on the number of iterations, and all of them repeat the loop if any one's was too short.
LoopTimes Sweep::run_with_other_groups(const TimingLoop& loop, Seconds estimate, bool mark_each, int& iterations) {
  constexpr double kFewest = 5, kMost = 1'000'000, kMargin = 1.3;
  constexpr Seconds kLongestWindow{2};
  constexpr int kMostAttempts = 5, kSatisfied = 1;
  Seconds each = estimate * options_.batch * std::max(1, options_.graph_launches);
  const auto to_fill = [&](Seconds window) {
    return static_cast<int>(std::clamp(std::ceil(window / std::max(each, microseconds(0.01))), kFewest, kMost));
  };
  int agreed = job_barrier_(to_fill(kShortestWindow * kMargin));
  for (int attempt = 1;; ++attempt) {
    iterations = options_.iterations.value_or(std::min(agreed, to_fill(kLongestWindow)));
    LoopTimes times = loop.run(iterations, mark_each);
    const Seconds window(scope_.max(times.total.value()));
    each = window / iterations;
    const bool is_short = window < kShortestWindow && !options_.iterations && attempt < kMostAttempts;
    const int wanted = job_barrier_(is_short ? to_fill(kShortestWindow * kMargin) : kSatisfied);
    if (wanted == kSatisfied) return times;
    agreed = std::max(agreed, wanted);
  }
}

results::Timing Sweep::measure_once(const Trial& trial, node::TrafficMeter* meter, results::Row& row) {
  const Workload& workload = trial.workload;
  const CallPlan call_plan = plan(trial);
  const std::size_t size = call_plan.size_bytes;
  initialize(workload, size);
  const TimingLoop loop = loop_of(call_plan);
  // The check comes first: it makes the connections, so that the warm-up can tell how long an operation takes.
  std::optional<std::int64_t> wrong;
  for (int i = 0; trial.checked && i < options_.checks; ++i) wrong = std::max(wrong.value_or(0), check(trial));
  if (!wrong) group_.barrier();
  if (trial.first) record_choice(loop, row);
  const int warmups = (trial.first ? std::max(1, options_.warmups) : 1) + (options_.checks == 0 && trial.first ? 1 : 0);
  const Seconds estimate(scope_.max(warm_up(call_plan.call, warmups).value()));
  const bool on_host = !info_.free_device_memory;
  int iterations = choose_iterations(options_, estimate, on_host);
  const std::size_t calls = static_cast<std::size_t>(iterations) * options_.batch;
  initialize(workload, job_barrier_ ? largest_ : size * std::min(calls, largest_ / (size + 1) + 1));
  if (meter != nullptr) meter->open_window();
  if (on_host || meter != nullptr) scope_.barrier();

  // A link test's transfers overlap, and the target of RMA sees no completions, so only the whole loop is timed.
  const bool can_mark =
      options_.graph_launches == 0 && (!is_link_test(workload.operation) || time_scale(workload) != 1);
  const bool mark_each = can_mark && (info_.marks_are_free || estimate > kLongEnoughToMark);
  LoopTimes times =
      job_barrier_ ? run_with_other_groups(loop, estimate, mark_each, iterations) : loop.run(iterations, mark_each);
  if (trial.first) row.iterations = iterations;
  if (meter != nullptr) meter->close_window(Seconds(scope_.max(times.total.value())));
  results::Timing timing = summarize(workload, size, times.per_operation * time_scale(workload), wrong);
  if (!options_.percentiles || !can_mark || (!mark_each && !trial.first)) return timing;
  // Where marks would have slowed the timed loop down, its operations are short, and a second loop costs little.
  if (times.iterations.empty()) times = loop.run(iterations, true);
  const std::vector<double> slowest = scope_.reduce(times.iterations, Fold::Max);
  const auto at = [&](double fraction) { return Seconds(percentile(slowest, fraction) * time_scale(workload)); };
  if (scope_.leads()) timing.percentiles = {at(0.5), at(0.95), at(0.99)};
  return timing;
}

results::Timing Sweep::summarize(const Workload& workload, std::size_t size_bytes, Seconds own_time,
                                 std::optional<std::int64_t> wrong) {
  const std::vector<std::string> parts = scope_.gather(pack(own_time, wrong.value_or(0)));
  const Average average = options_.average.value_or(is_link_test(workload.operation) ? Average::Max : Average::Mean);
  const Fold fold = average == Average::Min ? Fold::Min : (average == Average::Max ? Fold::Max : Fold::Sum);
  const Seconds folded(scope_.reduce({own_time.value()}, fold).at(0));
  results::Timing timing;
  if (!scope_.leads()) return timing;
  timing.time = average == Average::RankZero ? own_time : folded / (average == Average::Mean ? scope_.size() : 1);
  if (wrong) timing.wrong = 0;
  for (const std::string& part : parts) {
    Unpacker message(part);
    timing.rank_times.push_back(message.next<Seconds>());
    if (wrong) *timing.wrong += message.next<std::int64_t>();
  }
  const auto slowest = std::ranges::max_element(timing.rank_times);
  timing.slowest = *slowest;
  timing.slowest_rank = static_cast<int>(slowest - timing.rank_times.begin());
  timing.algbw = timing.time > Seconds() ? Bytes(size_bytes) / timing.time : BytesPerSecond();
  timing.busbw = *timing.algbw * workload.bandwidth_factor(group_.size());
  return timing;
}

}  // namespace weft::bench
