#pragma once

// What a back end offers: buffers, operations and a clock. Sweeps, statistics, checks and faults are handled above it.
// Each rank has a Backend of its own, and uses it from one thread. Errors are InputError and RunError.

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "bench/sweep/data_types.h"
#include "core/collective.h"
#include "core/units.h"
#include "node/module.h"

namespace weft::bench {

/// Some of the job's ranks, and a way for them to talk that does not use the back end.
class Group {
 public:
  virtual ~Group() = default;

  /// This rank's index in the group.
  [[nodiscard]] virtual int rank() const = 0;
  /// Each member's rank in the whole job.
  [[nodiscard]] virtual const std::vector<int>& members() const = 0;
  [[nodiscard]] int size() const { return static_cast<int>(members().size()); }
  [[nodiscard]] virtual const std::string& host_of(int member) const = 0;

  /// Every member's bytes, in their order. With no bytes it is a barrier.
  virtual std::vector<std::string> all_gather(std::string_view mine) = 0;

  /// Throws RunError once the group has been abandoned: a member died, or an operation ran past the time-out. Call it
  /// in every loop that waits. It costs one atomic load.
  virtual void check() const = 0;
  /// Restarts the time-out. The sweep does so at each `enqueue`; call it when one of many queued operations ends.
  virtual void progress() = 0;
};

/// Tests of one link, between `Call::to` and `Call::from` on two ranks. `_lat` waits for each transfer (a send is
/// answered by a send, and the sweep halves that time); `_bw` keeps many in flight; `_bibw` does so both ways at once.
enum class LinkTest { WriteLat, WriteBw, WriteBibw, ReadLat, ReadBw, ReadBibw, SendLat, SendBw, SendBibw };

inline constexpr EnumNames<LinkTest, 9> kLinkTestNames{
    "test",
    {"write_lat", "write_bw", "write_bibw", "read_lat", "read_bw", "read_bibw", "send_lat", "send_bw", "send_bibw"}};

constexpr bool is_write(LinkTest test) { return kLinkTestNames.name(test).starts_with("write_"); }
constexpr bool is_read(LinkTest test) { return kLinkTestNames.name(test).starts_with("read_"); }
constexpr bool is_latency(LinkTest test) { return kLinkTestNames.name(test).ends_with("_lat"); }
constexpr bool is_bidirectional(LinkTest test) { return kLinkTestNames.name(test).ends_with("_bibw"); }

/// nccl-tests' all-to-all with parts of different sizes. It is not an `Op`, since weft measures it and has no model of
/// it.
struct AllToAllV {
  bool operator==(const AllToAllV&) const = default;
};

/// `Op::Ring` never reaches a back end: the sweep makes it of `Op::SendRecv`.
using Operation = std::variant<Op, LinkTest, AllToAllV>;

constexpr bool is_link_test(Operation operation) { return std::holds_alternative<LinkTest>(operation); }

/// The bytes that one rank sends to each peer, and receives from it. In a buffer they follow each other without gaps.
struct UnevenParts {
  std::vector<std::size_t> sent, received;
};

/// Each communicator has these two buffers.
enum class Buffer { Send, Receive };

struct BufferLocation {
  Buffer buffer = Buffer::Send;
  std::size_t offset = 0;  ///< Bytes.
};

inline constexpr int kNoRank = -1;

struct Call {
  Operation operation = Op::AllReduce;
  BufferLocation input, output;  ///< In place, both are in the receive buffer. Link tests are never in place.
  std::size_t count = 0;         ///< Elements, as NCCL counts them: one rank's part where the size is split.
  DataType type = DataType::Float;
  Reduction reduction = Reduction::Sum;
  int root = 0;
  /// For send/recv and link tests: this rank's `input` goes to rank `to`'s `output`, and `output` is filled from rank
  /// `from`'s `input`; either may be kNoRank, and for send/recv both may be this rank. Both ends of a link test make
  /// the call, with the same locations, whichever of them posts the work: for a write that is the one with `to`, and
  /// for a read the one with `from`. For `send_lat` both have both, and the lower rank sends first.
  int to = kNoRank, from = kNoRank;
  const UnevenParts* parts = nullptr;  ///< For `AllToAllV`, in place of `count`.

  [[nodiscard]] std::size_t bytes() const { return count * width_of(type); }
};

class Communicator;
class ProgramRunner;

struct ConnectOptions {
  std::size_t buffer_bytes = 0;  ///< Of each of the two buffers; the same on every rank.
  std::optional<int> nic;        ///< An index in `BackendInfo::nics`. By default, this rank's share of them.
  /// The job goes on if this group fails, so no call may block without `Group::check`, and the destructor must return
  /// even when a peer is gone.
  bool fault_tolerant = false;
  int registration = 0;  ///< nccl-tests' -R.
  /// With `Backend::open_runner`: uses the buffers of this communicator, which are at least as large.
  const Communicator* shares_buffers_of = nullptr;
};

class Tuner;

/// A group's connections and buffers. Operations run in the order of their `enqueue`, as on a CUDA stream, except that
/// those of a `_bw` or `_bibw` test may overlap.
class Communicator {
 public:
  virtual ~Communicator() = default;

  /// May be asynchronous: the buffer is filled when the next `wait` returns.
  virtual void fill(BufferLocation location, const Contents& contents) = 0;
  /// The number of elements that differ from `contents`.
  virtual std::int64_t count_wrong(BufferLocation location, const Contents& contents) = 0;

  /// May block, or may return before the operation has ended.
  virtual void enqueue(const Call& call) = 0;
  /// Returns when all that was enqueued has ended, and its data has arrived, at the passive end of a link test too.
  virtual void wait() = 0;

  /// Takes a timestamp when all that is enqueued so far has ended. The default suits an `enqueue` that blocks.
  virtual void mark() { marks_.push_back(std::chrono::steady_clock::now()); }
  /// After `wait`: the time from each mark to the next. The marks are then forgotten.
  virtual std::vector<Seconds> take_intervals() {
    std::vector<Seconds> intervals;
    for (std::size_t i = 1; i < marks_.size(); ++i) {
      intervals.emplace_back(std::chrono::duration<double>(marks_[i] - marks_[i - 1]).count());
    }
    marks_.clear();
    return intervals;
  }

  /// The calls between these two may be fused into one launch (nccl-tests' -m).
  virtual void begin_batch() {}
  virtual void end_batch() {}

  /// With `BackendInfo::has_graphs`: what is enqueued between the first two is kept, and run by each `replay`.
  virtual void begin_capture() {}
  virtual void end_capture() {}
  virtual void replay() {}

  /// Has `run` make `call` and wait for it, and returns the line in which the library logged its algorithm, if any. All
  /// members call it. A library that makes no such choice does not call `run`.
  virtual std::string log_choice(const Call& /*call*/, const std::function<void()>& /*run*/) { return {}; }

  /// Needs `BackendOptions::tunes`. Null if the library does not choose among algorithms.
  virtual Tuner* tuner() { return nullptr; }

  /// For the run's settings: "transport" (for people: "efa, fabric efa-direct"), "nic", "rdma" ("emulated"), "memory".
  [[nodiscard]] virtual std::map<std::string, std::string> describe() const { return {}; }

 private:
  std::vector<std::chrono::steady_clock::time_point> marks_;
};

struct BackendOptions {
  int local_rank = 0, local_ranks = 1;  ///< Among the ranks on this host.
  std::optional<int> device;            ///< The GPU; by default, the local rank's.
  std::string provider;                 ///< --provider
  std::vector<std::string> nics;        ///< --nic: use only these.
  std::string memory;                   ///< --memory: "host", "gpu", or empty for the back end's choice.
  bool connects_repeatedly = false;     ///< The job closes its communicators and opens others.
  bool tests_nics = false;  ///< Traffic between hosts is meant to cross the NICs, even where NVLink joins them.
  bool tunes = false;       ///< The job needs `Communicator::tuner`.
  void (*log)(std::string_view line) = [](std::string_view) {};  ///< See `JobHooks::library_log`.
};

struct BackendInfo {
  std::string device;  ///< "NVIDIA H100 80GB HBM3"; empty for host memory.
  std::optional<int> device_index;
  std::string bus_id;
  std::optional<Bytes> free_device_memory;  ///< Empty unless the buffers are on a GPU.
  std::vector<std::string> nics;            ///< One for each rail. Empty if the back end cannot choose NICs.
  std::map<std::string, std::string> versions;
  bool marks_are_free = true;  ///< False if `mark` is slow enough to distort a short operation.
  /// As in MPI, a broadcast leaves the root's output alone, and a reduce-scatter in place ends at the buffer's start.
  bool mpi_placement = false;
  bool has_graphs = false, has_registration = false;
  /// The library shares a host's NICs among a communicator's ranks, so a rank that is alone there may get another's.
  bool shares_nics_by_group = false;
  bool avoids_nvlink_between_hosts = false;
  std::map<std::string, std::string> own_variables;  ///< The library's variables that weft has set, and not the user.
};

class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual BackendInfo info() const = 0;
  [[nodiscard]] virtual bool supports(Operation operation) const = 0;
  [[nodiscard]] virtual bool supports(DataType /*type*/, Reduction /*reduction*/) const { return true; }

  /// Called by every member of the group, which outlives the communicator. Other groups may connect at the same time.
  virtual std::unique_ptr<Communicator> connect(Group& group, const ConnectOptions& options) = 0;

  /// For rehearsing a step among all ranks of `world`. Null if the back end cannot.
  virtual std::shared_ptr<ProgramRunner> open_runner(Group& /*world*/) { return nullptr; }

  /// What the library has logged since the last call.
  virtual std::string take_log() { return {}; }
};

/// What a module finds on this machine, without joining a job.
struct BackendStatus {
  std::string description;  ///< "NCCL 2.28.9, CUDA 13.0"
  std::string obstacle;     ///< Why it cannot run here, and what to do; empty if it can.
  int gpus = 0;
};

struct BackendModule {
  BackendStatus (*status)();
  std::unique_ptr<Backend> (*open)(const BackendOptions& options);
  bool runs_on_gpus = false;  ///< Its operations are GPU kernels, so its results are judged as a GPU collective's.
};

template <typename Implementation>
std::unique_ptr<Backend> open_backend(const BackendOptions& options) {
  return std::make_unique<Implementation>(options);
}

inline constexpr std::array<std::string_view, 3> kBackendNames{"nccl", "mpi", "ofi"};

/// Throws InputError for an unknown name, or a module that cannot be loaded.
const BackendModule& backend_module(std::string_view name);

/// Does not throw: if the module cannot be loaded, `obstacle` says why.
BackendStatus backend_status(std::string_view name);

enum class Fold { Sum, Min, Max };

/// MPI_COMM_WORLD, from MPI_Init to MPI_Finalize, through which a job starts under an MPI launcher. Only the thread
/// that made it may use it.
class MpiWorld {
 public:
  virtual ~MpiWorld() = default;

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;
  virtual void barrier() = 0;
  /// Rank 0's bytes.
  virtual std::string broadcast(std::string bytes) = 0;
  /// MPI_Reduce, element by element, to rank 0.
  virtual std::vector<double> reduce(const std::vector<double>& values, Fold fold) = 0;
};

}  // namespace weft::bench

/// Every back end's module defines this.
WEFT_EXPORT const weft::bench::BackendModule* weft_backend_v3();
/// The mpi module also defines this.
WEFT_EXPORT void weft_join_mpi_v1(std::unique_ptr<weft::bench::MpiWorld>* world);
