// Runs a program from one thread: compute is a deadline, and a transfer is its legs' non-blocking messages.

#include <algorithm>
#include <chrono>
#include <deque>
#include <list>
#include <thread>
#include <utility>

#include "mpi/mpi_group.h"

namespace weft::mpi {
namespace {
using namespace bench;

/// The messages that a leg keeps in flight, so that a rendezvous protocol's round trips are hidden.
constexpr std::size_t kMessagesInFlight = 32;
/// Waking this late is the scheduler's doing, and does not count as compute.
constexpr Seconds kWakingDelay = milliseconds(1);
/// A rank that waits sleeps for a share of the time that it has waited, so that it leaves its core to other ranks.
constexpr double kNapShare = 1.0 / 8;
constexpr Seconds kShortestNap = microseconds(20), kLongestNap = microseconds(250), kTimerSlack = microseconds(80);

class StepClock {
 public:
  [[nodiscard]] Seconds now() const {
    return Seconds(std::chrono::duration<double>(std::chrono::steady_clock::now() - origin_).count());
  }

 private:
  std::chrono::steady_clock::time_point origin_ = std::chrono::steady_clock::now();
};

void nap(Seconds waited, Seconds until_due) {
  const Seconds length = std::min({waited * kNapShare, kLongestNap, until_due - kTimerSlack});
  if (length >= kShortestNap) std::this_thread::sleep_for(std::chrono::duration<double>(length.value()));
}

/// One transfer under way. Its pieces are spread over the buffers, and their contents do not matter.
class LegRun {
 public:
  LegRun(std::uint32_t task_index, const std::vector<Leg>& legs, MpiGroup& group)
      : task(task_index), legs_(legs), group_(group), states_(legs.size()) {}

  /// Posts what may now be posted, and collects what has ended. Returns whether anything had.
  bool advance() {
    oldest_.clear();
    for (std::size_t leg = 0; leg < legs_.size(); ++leg) {
      post(legs_[leg], states_[leg]);
      oldest_.push_back(states_[leg].requests.empty() ? MPI_REQUEST_NULL : states_[leg].requests.front());
    }
    int count = 0;
    ended_.resize(oldest_.size());
    require_mpi(
        MPI_Testsome(static_cast<int>(oldest_.size()), oldest_.data(), &count, ended_.data(), MPI_STATUSES_IGNORE),
        "MPI_Testsome");
    for (int i = 0; i < count; ++i) {
      State& state = states_[ended_[i]];
      state.requests.pop_front();
      state.done = std::min(state.done + legs_[ended_[i]].piece, legs_[ended_[i]].bytes);
    }
    return count > 0;
  }

  [[nodiscard]] bool has_ended() const { return std::ranges::equal(states_, legs_, {}, &State::done, &Leg::bytes); }

  const std::uint32_t task;

 private:
  struct State {
    std::size_t posted = 0, done = 0;
    std::deque<MPI_Request> requests;
  };

  void post(const Leg& leg, State& state) {
    std::size_t ready = leg.bytes;
    for (const std::size_t feed : leg.feeds) ready = std::min(ready, states_[feed].done + leg.head_start);
    while (state.posted < leg.bytes && state.requests.size() < kMessagesInFlight) {
      const std::size_t bytes = std::min(leg.piece, leg.bytes - state.posted);
      if (state.posted + bytes > ready) return;
      std::byte* data = group_.at({leg.sends ? Buffer::Send : Buffer::Receive, next_offset(leg.sends, bytes)});
      state.posted += bytes;
      MPI_Request* request = &state.requests.emplace_back();
      const int count = static_cast<int>(bytes);
      if (!leg.sends) {
        require_mpi(MPI_Irecv(data, count, MPI_BYTE, leg.peer, leg.tag, group_.handle(), request), "MPI_Irecv");
        continue;
      }
      const auto send = leg.awaits_arrival && state.posted == leg.bytes ? MPI_Issend : MPI_Isend;
      require_mpi(send(data, count, MPI_BYTE, leg.peer, leg.tag, group_.handle(), request), "MPI_Isend");
    }
  }

  std::size_t next_offset(bool sends, std::size_t bytes) {
    std::size_t& offset = sends ? send_offset_ : receive_offset_;
    if (offset + bytes > group_.buffer_size()) offset = 0;
    return std::exchange(offset, offset + bytes);
  }

  const std::vector<Leg>& legs_;
  MpiGroup& group_;
  std::vector<State> states_;
  std::vector<MPI_Request> oldest_;
  std::vector<int> ended_;
  std::size_t send_offset_ = 0, receive_offset_ = 0;
};

class ProgramRun {
 public:
  ProgramRun(const Program& program, std::span<Communicator* const> communicators, Group& world)
      : program_(program),
        communicators_(communicators),
        world_(world),
        times_(program.tasks.size()),
        waiting_(program.tasks.size()),
        successors_(program.tasks.size()) {
    for (std::uint32_t task = 0; task < program.tasks.size(); ++task) {
      waiting_[task] = program.tasks[task].after.size();
      for (const std::uint32_t before : program.tasks[task].after) successors_[before].push_back(task);
    }
  }

  std::vector<TaskTime> run() {
    require_mpi(MPI_Barrier(group(0).handle()), "MPI_Barrier");
    clock_ = {};
    for (std::uint32_t task = 0; task < waiting_.size(); ++task) {
      if (waiting_[task] == 0) start(task);
    }
    for (Seconds active; !computing_.empty() || !transfers_.empty();) {
      world_.check();
      const bool has_computed = end_compute();
      if (advance_transfers() || has_computed) active = clock_.now();
      Seconds until_due(1);
      for (const std::uint32_t task : computing_) until_due = std::min(until_due, due(task) - clock_.now());
      nap(clock_.now() - active, until_due);
    }
    await_others();
    return std::move(times_);
  }

 private:
  MpiGroup& group(std::size_t index) { return static_cast<MpiGroup&>(*communicators_[index]); }
  [[nodiscard]] Seconds due(std::uint32_t task) const { return times_[task].start + program_.tasks[task].duration; }

  void start(std::uint32_t task) {
    const std::optional<std::size_t> index = program_.tasks[task].transfer;
    if (!index) return computing_.push_back(task);
    times_[task].start = clock_.now();
    const ProgramTransfer& transfer = program_.transfers[*index];
    transfers_.emplace_back(task, transfer.legs, group(transfer.communicator));
  }

  void finish(std::uint32_t task, Seconds end) {
    times_[task].end = end;
    world_.progress();
    for (const std::uint32_t next : successors_[task]) {
      times_[next].start = std::max(times_[next].start, end);
      if (--waiting_[next] == 0) start(next);
    }
  }

  bool end_compute() {
    const Seconds now = clock_.now();
    const auto ended = std::ranges::find_if(computing_, [&](std::uint32_t task) { return due(task) <= now; });
    if (ended == computing_.end()) return false;
    const std::uint32_t task = *ended;
    computing_.erase(ended);
    finish(task, std::max(due(task), now - kWakingDelay));
    return true;
  }

  bool advance_transfers() {
    bool has_moved = false;
    for (auto transfer = transfers_.begin(); transfer != transfers_.end();) {
      has_moved |= transfer->advance();
      if (!transfer->has_ended()) {
        ++transfer;
        continue;
      }
      finish(transfer->task, clock_.now());
      transfer = transfers_.erase(transfer);
    }
    return has_moved;
  }

  /// MPI may still hold data that it has taken from this rank, and sends it only while it is called. The ranks that
  /// are still at work have time-outs of their own.
  void await_others() {
    MPI_Request barrier = MPI_REQUEST_NULL;
    require_mpi(MPI_Ibarrier(group(0).handle(), &barrier), "MPI_Ibarrier");
    const Seconds since = clock_.now();
    for (int has_ended = 0; has_ended == 0; nap(clock_.now() - since, Seconds(1))) {
      world_.check();
      world_.progress();
      require_mpi(MPI_Test(&barrier, &has_ended, MPI_STATUS_IGNORE), "MPI_Test");
    }
  }

  const Program& program_;
  std::span<Communicator* const> communicators_;
  Group& world_;
  StepClock clock_;
  std::vector<TaskTime> times_;
  std::vector<std::size_t> waiting_;
  std::vector<std::vector<std::uint32_t>> successors_;
  std::vector<std::uint32_t> computing_;
  std::list<LegRun> transfers_;
};

class MpiProgramRunner : public ProgramRunner {
 public:
  explicit MpiProgramRunner(Group& world) : world_(world) {}

  std::vector<TaskTime> run(const Program& program, std::span<Communicator* const> communicators) override {
    return ProgramRun(program, communicators, world_).run();
  }

 private:
  Group& world_;
};

}  // namespace

std::unique_ptr<ProgramRunner> make_program_runner(Group& world) { return std::make_unique<MpiProgramRunner>(world); }

}  // namespace weft::mpi
