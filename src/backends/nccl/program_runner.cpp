// Runs a program on CUDA streams, as a framework would: the host launches ahead, and events order and time the tasks.

#include <algorithm>
#include <cmath>
#include <deque>
#include <thread>

#include "cuda/handles.h"
#include "nccl/stream_communicator.h"
#include "node/gpu/gemm_load.h"

namespace weft::nccl {
namespace {
using namespace bench;
using namespace cuda;

/// The host stays within this many launches of the GPU. CUDA queues about a thousand, and then blocks the host where
/// it cannot see a failure.
constexpr std::size_t kMostLaunchesAhead = 400;
/// A GPU reaches its power cap, and with it the clocks of a long job, within about a second.
constexpr Seconds kWarmUpTime{1.5}, kLargestGemmTime{1}, kSmallerGemmTime{0.2};

class CudaProgramRunner : public ProgramRunner {
 public:
  CudaProgramRunner(Group& world, int device) : world_(world), gemms_(node::open_gemm_load(device)) {
    streams_.push_back(make_stream());
  }

  std::vector<Seconds> time_gemms() override {
    std::vector<Seconds> times;
    for (std::size_t size = 0; size < gemms_->sizes(); ++size) {
      time_launches(size, 1);  // A kernel loads at its first launch.
      times.push_back(time_launches(size, 8));
    }
    const auto sustain = [&](std::size_t size, Seconds duration) {
      times[size] = time_launches(size, static_cast<int>(std::ceil(duration / times[size])));
    };
    sustain(0, kWarmUpTime);
    for (std::size_t size = 0; size < times.size(); ++size)
      sustain(size, size == 0 ? kLargestGemmTime : kSmallerGemmTime);
    return times;
  }

  void set_gemm_times(const std::vector<Seconds>& times) override { gemm_times_ = times; }

  std::vector<TaskTime> run(const Program& program, std::span<Communicator* const> communicators) override {
    communicators_ = communicators;
    prepare(program);
    communicator(0).enqueue_on({.output = {Buffer::Receive}, .count = 1}, stream(0));
    record(origin_, 0);
    for (std::size_t index = 1; index < streams_.size(); ++index) follow(index, origin_);
    for (std::size_t task = 0; task < program.tasks.size(); ++task) launch(program, task);
    await(origin_);
    std::vector<TaskTime> times;
    for (std::size_t task = 0; task < program.tasks.size(); ++task) await(events_[task].end);
    for (std::size_t task = 0; task < program.tasks.size(); ++task)
      times.push_back({time_between(origin_, events_[task].start), time_between(origin_, events_[task].end)});
    communicators_ = {};
    return times;
  }

 private:
  struct TaskEvents {
    CudaEvent start = make_event(), end = make_event();
  };
  /// A task of the compute stream, and how many launches the program had made when it was enqueued.
  struct Launched {
    std::size_t task, launches;
  };

  [[nodiscard]] cudaStream_t stream(std::size_t index) const { return streams_[index].get(); }
  StreamCommunicator& communicator(std::size_t index) {
    return static_cast<StreamCommunicator&>(*communicators_[index]);
  }

  void record(const CudaEvent& event, std::size_t index) {
    check_cuda(cudaEventRecord(event.get(), stream(index)), "record an event");
  }

  void follow(std::size_t index, const CudaEvent& event) {
    check_cuda(cudaStreamWaitEvent(stream(index), event.get(), 0), "wait for an event");
  }

  void await(const CudaEvent& event) {
    for (cudaError_t state = cudaSuccess; (state = cudaEventQuery(event.get())) != cudaSuccess;) {
      if (state != cudaErrorNotReady) check_cuda(state, "finish an operation on the GPU");
      for (std::size_t index = 0; index < communicators_.size(); ++index) communicator(index).check_network();
      world_.check();
      std::this_thread::yield();
    }
    world_.progress();
  }

  Seconds time_launches(std::size_t size, int count) {
    const TaskEvents events;
    record(events.start, 0);
    for (int i = 0; i < count; ++i) gemms_->launch(size, stream(0));
    record(events.end, 0);
    await(events.end);
    return time_between(events.start, events.end) / count;
  }

  void prepare(const Program& program) {
    if (events_.size() < program.tasks.size()) events_.resize(program.tasks.size());
    for (const ProgramTask& task : program.tasks) {
      while (streams_.size() <= task.stream) streams_.push_back(make_stream());
    }
    ahead_.clear();
    launches_ = 0;
    owed_ = {};
  }

  /// What is too short for the smallest GEMM is added to the next task.
  void compute(Seconds duration) {
    owed_ += duration;
    for (std::size_t size = 0; size < gemm_times_.size(); ++size) {
      const Seconds least = size + 1 == gemm_times_.size() ? gemm_times_[size] / 2 : gemm_times_[size];
      for (; owed_ >= least; owed_ -= gemm_times_[size], ++launches_) {
        gemms_->launch(size, stream(0));
      }
    }
  }

  void launch(const Program& program, std::size_t index) {
    for (; !ahead_.empty() && launches_ - ahead_.front().launches > kMostLaunchesAhead; ahead_.pop_front())
      await(events_[ahead_.front().task].end);
    const ProgramTask& task = program.tasks[index];
    for (const std::uint32_t before : task.after) {
      if (program.tasks[before].stream != task.stream) follow(task.stream, events_[before].end);
    }
    record(events_[index].start, task.stream);
    if (task.transfer) {
      const ProgramTransfer& transfer = program.transfers[*task.transfer];
      communicator(transfer.communicator).enqueue_on(transfer.call, stream(task.stream));
    } else {
      compute(task.duration);
    }
    record(events_[index].end, task.stream);
    launches_ += 3;
    if (task.stream == 0) ahead_.push_back({index, launches_});
  }

  Group& world_;
  std::unique_ptr<node::GemmLoad> gemms_;
  std::vector<Seconds> gemm_times_;
  std::vector<CudaStream> streams_;
  std::vector<TaskEvents> events_;
  CudaEvent origin_ = make_event();
  // Of the program that is running.
  std::span<Communicator* const> communicators_;
  std::deque<Launched> ahead_;
  std::size_t launches_ = 0;
  Seconds owed_;
};

}  // namespace

std::unique_ptr<ProgramRunner> make_program_runner(Group& world, int device) {
  return std::make_unique<CudaProgramRunner>(world, device);
}

}  // namespace weft::nccl
