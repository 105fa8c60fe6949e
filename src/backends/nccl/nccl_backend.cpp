#include <cuda_runtime_api.h>
#include <fmt/core.h>
#include <nccl.h>

#include <cstdlib>
#include <thread>
#include <utility>

#include "bench/backend/backend.h"
#include "bench/launch.h"
#include "bench/sweep/data_pattern.h"
#include "cuda/handles.h"
#include "nccl/data_kernels.h"
#include "nccl/nccl_log.h"
#include "nccl/nccl_tuner.h"
#include "nccl/stream_communicator.h"

// The module also loads with an NCCL that is older than its headers.
#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 27, 0)
#pragma weak ncclCommWindowRegister
#pragma weak ncclCommWindowDeregister
#endif

namespace weft::nccl {
namespace {
using namespace bench;
using namespace cuda;

/// Empty for a type that this NCCL lacks.
std::optional<ncclDataType_t> nccl_type(DataType type) {
  switch (type) {
    case DataType::Int8: return ncclInt8;
    case DataType::Uint8: return ncclUint8;
    case DataType::Int32: return ncclInt32;
    case DataType::Uint32: return ncclUint32;
    case DataType::Int64: return ncclInt64;
    case DataType::Uint64: return ncclUint64;
    case DataType::Half: return ncclFloat16;
    case DataType::Float: return ncclFloat32;
    case DataType::Double: return ncclFloat64;
    case DataType::Bfloat16: return ncclBfloat16;
#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 24, 0)
    case DataType::F8e4m3: return ncclFloat8e4m3;
    case DataType::F8e5m2: return ncclFloat8e5m2;
#else
    default: break;
#endif
  }
  return std::nullopt;
}

/// One NCCL communicator, with a stream and two buffers on the thread's current GPU.
class NcclCommunicator : public StreamCommunicator {
 public:
  NcclCommunicator(Group& group, const ConnectOptions& options, NcclLog& log)
      : group_(group), log_(log), fault_tolerant_(options.fault_tolerant) {
    void* memory = nullptr;
    check_cuda(cudaMalloc(&memory, sizeof(unsigned long long)), "allocate memory");
    wrong_.reset(memory);
    if (const auto* other = static_cast<const NcclCommunicator*>(options.shares_buffers_of)) {
      send_ = other->send_;
      receive_ = other->receive_;
    }
    for (auto* buffer : {&send_, &receive_}) {
      if (*buffer) continue;
      require_nccl(ncclMemAlloc(&memory, options.buffer_bytes), "ncclMemAlloc");
      buffer->reset(memory, ncclMemFree);
    }
    join();
    register_buffers(options.buffer_bytes, options.registration);
  }

  ~NcclCommunicator() override {
    graph_.reset();
    if (fault_tolerant_) return;  // Only an abort is sure to return when a peer is gone.
    for (void* handle : registrations_) ncclCommDeregister(comm_.get(), handle);
#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 27, 0)
    for (void* window : windows_) ncclCommWindowDeregister(comm_.get(), static_cast<ncclWindow_t>(window));
#endif
    ncclCommDestroy(comm_.release());
  }

  void fill(BufferLocation location, const Contents& contents) override {
    check_cuda(launch_pattern(at(location), contents, nullptr, stream_.get()), "fill a buffer");
  }

  std::int64_t count_wrong(BufferLocation location, const Contents& contents) override {
    unsigned long long wrong = 0;
    check_cuda(cudaMemsetAsync(wrong_.get(), 0, sizeof wrong, stream_.get()), "clear a counter");
    check_cuda(launch_pattern(at(location), contents, static_cast<unsigned long long*>(wrong_.get()), stream_.get()),
               "check a buffer");
    check_cuda(cudaMemcpyAsync(&wrong, wrong_.get(), sizeof wrong, cudaMemcpyDeviceToHost, stream_.get()),
               "read a counter");
    wait();
    return static_cast<std::int64_t>(wrong);
  }

  void enqueue(const Call& call) override { enqueue_on(call, stream_.get()); }

  void enqueue_on(const Call& call, cudaStream_t stream) override {
    if (call.parts != nullptr) return exchange_uneven_parts(call, stream);
    const void* input = at(call.input);
    void* output = at(call.output);
    ncclComm_t comm = comm_.get();

    const std::size_t count = call.count;
    switch (const Op op = std::get<Op>(call.operation)) {
      case Op::AllReduce:
        return require_nccl(
            ncclAllReduce(input, output, count, *nccl_type(call.type), reduction_of(call), comm, stream),
            "ncclAllReduce");
      case Op::ReduceScatter:
        return require_nccl(
            ncclReduceScatter(input, output, count, *nccl_type(call.type), reduction_of(call), comm, stream),
            "ncclReduceScatter");
      case Op::Reduce:
        return require_nccl(
            ncclReduce(input, output, count, *nccl_type(call.type), reduction_of(call), call.root, comm, stream),
            "ncclReduce");
      // NCCL moves the data of the others as bytes, whatever their type.
      case Op::AllGather:
        return require_nccl(ncclAllGather(input, output, call.bytes(), ncclInt8, comm, stream), "ncclAllGather");
      case Op::Broadcast:
        return require_nccl(ncclBroadcast(input, output, call.bytes(), ncclInt8, call.root, comm, stream),
                            "ncclBroadcast");
      default: return exchange_parts(op, call, stream);
    }
  }

  void wait() override {
    // A network error leaves the kernel running, so the stream is polled, together with the communicator.
    for (cudaError_t state = cudaSuccess; (state = cudaStreamQuery(stream_.get())) != cudaSuccess;) {
      if (state != cudaErrorNotReady) check_cuda(state, "finish an operation on the GPU");
      check_network();
      group_.check();
      if (marks_passed_ < marks_ && cudaEventQuery(events_[marks_passed_].get()) == cudaSuccess) {
        ++marks_passed_;
        group_.progress();
      }
      std::this_thread::yield();
    }
  }

  void check_network() override {
    ncclResult_t result = ncclSuccess;
    ncclCommGetAsyncError(comm_.get(), &result);
    require_nccl(result, "an NCCL operation");
  }

  void mark() override {
    if (marks_ == events_.size()) events_.push_back(make_event());
    check_cuda(cudaEventRecord(events_[marks_++].get(), stream_.get()), "record an event");
  }

  std::vector<Seconds> take_intervals() override {
    std::vector<Seconds> intervals;
    for (std::size_t i = 1; i < marks_; ++i) intervals.push_back(time_between(events_[i - 1], events_[i]));
    marks_ = marks_passed_ = 0;
    return intervals;
  }

  void begin_batch() override { require_nccl(ncclGroupStart(), "ncclGroupStart"); }

  void end_batch() override { require_nccl(ncclGroupEnd(), "ncclGroupEnd"); }

  void begin_capture() override { begin_graph(stream_.get()); }
  void end_capture() override { graph_ = end_graph(stream_.get()); }
  void replay() override { check_cuda(cudaGraphLaunch(graph_.get(), stream_.get()), "run a graph"); }

  std::string log_choice(const Call& call, const std::function<void()>& run) override {
    const Op* op = std::get_if<Op>(&call.operation);
    const bool is_tuned = op != nullptr && (is_reduction(*op) || *op == Op::AllGather || *op == Op::Broadcast);
    if (!is_tuned || group_.size() == 1) return {};
    if (group_.rank() == 0) return log_.choice_during(run);  // No other rank logs it.
    run();
    return {};
  }

  Tuner* tuner() override {
    if (!tuner_) tuner_ = make_nccl_tuner([this](const Call& call) { enqueue(call); });
    return tuner_.get();
  }

 private:
  void join() {
    ncclUniqueId id{};
    const bool leads = group_.rank() == 0;
    if (leads) require_nccl(ncclGetUniqueId(&id), "ncclGetUniqueId");
    const std::string shared = group_.all_gather({id.internal, leads ? sizeof id.internal : 0}).front();
    shared.copy(id.internal, sizeof id.internal);
    // A non-blocking communicator can be aborted, but it passes each call to another thread, which slows small sizes.
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = fault_tolerant_ ? 0 : 1;
    ncclComm_t comm = nullptr;
    const ncclResult_t result = ncclCommInitRankConfig(&comm, group_.size(), id, group_.rank(), &config);
    if (result == ncclSuccess || result == ncclInProgress) comm_.reset(comm);
    require_nccl(result, "ncclCommInitRank");
  }

  void register_buffers(std::size_t bytes, int how) {
    for (void* buffer : {send_.get(), receive_.get()}) {
      if (how == 1)
        require_nccl(ncclCommRegister(comm_.get(), buffer, bytes, &registrations_.emplace_back()), "ncclCommRegister");
      if (how != 2) continue;
#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 27, 0)
      if (ncclCommWindowRegister != nullptr) {
        ncclWindow_t window = nullptr;
        require_nccl(ncclCommWindowRegister(comm_.get(), buffer, bytes, &window, NCCL_WIN_COLL_SYMMETRIC),
                     "ncclCommWindowRegister");
        windows_.push_back(window);
        continue;
      }
#endif
      throw InputError("-R 2 needs NCCL 2.27 or later, when weft is built and when it runs");
    }
  }

  /// Waits for a call of a non-blocking communicator, and throws RunError with NCCL's error message.
  void require_nccl(ncclResult_t result, const char* call) {
    while (result == ncclInProgress) {
      group_.check();
      std::this_thread::yield();
      if (const ncclResult_t asked = ncclCommGetAsyncError(comm_.get(), &result); asked != ncclSuccess) result = asked;
    }
    if (result == ncclSuccess) return;
    const std::string_view text = ncclGetErrorString(result), detail = trim(ncclGetLastError(comm_.get()));
    const bool shares_gpu = detail.find("Duplicate GPU") != detail.npos || detail.find("same GPU") != detail.npos;
    throw RunError(fmt::format(
        "{} failed: {}{}{}; {}", call, text.substr(0, text.find(" (run with")), detail.empty() ? "" : ": ", detail,
        shares_gpu ? "start one rank per GPU, or let --np share one" : "NCCL_DEBUG=INFO shows more"));
  }

  [[nodiscard]] std::byte* at(BufferLocation location) const {
    return static_cast<std::byte*>((location.buffer == Buffer::Send ? send_ : receive_).get()) + location.offset;
  }

  ncclRedOp_t reduction_of(const Call& call) {
    switch (call.reduction) {
      case Reduction::Sum: return ncclSum;
      case Reduction::Prod: return ncclProd;
      case Reduction::Max: return ncclMax;
      case Reduction::Min: return ncclMin;
      case Reduction::Avg: return ncclAvg;
      case Reduction::MulSum: break;
    }
    const auto [entry, is_new] = scaled_sums_.try_emplace(call.type);
    if (is_new) {
      std::uint64_t factor =
          DataPattern({.type = call.type}).encode(mulsum_factor(static_cast<std::uint32_t>(group_.rank())), 1);
      require_nccl(ncclRedOpCreatePreMulSum(&entry->second, &factor, *nccl_type(call.type), ncclScalarHostImmediate,
                                            comm_.get()),
                   "ncclRedOpCreatePreMulSum");
    }
    return entry->second;
  }

  /// Send/recv, all-to-all, gather and scatter, as grouped sends and receives. NCCL 2.28's own calls do the same.
  void exchange_parts(Op op, const Call& call, cudaStream_t stream) {
    const std::size_t bytes = call.bytes();
    const auto send = [&](int peer, int slot) {
      require_nccl(ncclSend(at(call.input) + slot * bytes, bytes, ncclInt8, peer, comm_.get(), stream), "ncclSend");
    };
    const auto receive = [&](int peer, int slot) {
      require_nccl(ncclRecv(at(call.output) + slot * bytes, bytes, ncclInt8, peer, comm_.get(), stream), "ncclRecv");
    };
    const bool is_root = group_.rank() == call.root;
    const int to = op == Op::Gather ? call.root : call.to, from = op == Op::Scatter ? call.root : call.from;
    const bool to_all = op == Op::AllToAll || (op == Op::Scatter && is_root);
    const bool from_all = op == Op::AllToAll || (op == Op::Gather && is_root);
    in_one_group([&] {
      if (to != kNoRank) send(to, 0);
      if (from != kNoRank) receive(from, 0);
      for (int peer = 0; (to_all || from_all) && peer < group_.size(); ++peer) {
        if (to_all) send(peer, peer);
        if (from_all) receive(peer, peer);
      }
    });
  }

  void exchange_uneven_parts(const Call& call, cudaStream_t stream) {
    in_one_group([&] {
      std::byte *input = at(call.input), *output = at(call.output);
      for (int peer = 0; peer < group_.size(); ++peer) {
        const std::size_t sent = call.parts->sent[peer], received = call.parts->received[peer];
        if (sent > 0) require_nccl(ncclSend(input, sent, ncclInt8, peer, comm_.get(), stream), "ncclSend");
        if (received > 0) require_nccl(ncclRecv(output, received, ncclInt8, peer, comm_.get(), stream), "ncclRecv");
        input += sent;
        output += received;
      }
    });
  }

  void in_one_group(const auto& post) {
    begin_batch();
    try {
      post();
    } catch (const RunError&) {
      ncclGroupEnd();  // An open group would swallow this thread's calls on its next communicator.
      throw;
    }
    end_batch();
  }

  Group& group_;
  NcclLog& log_;
  bool fault_tolerant_;
  // Destroyed in reverse order: the graph, then the communicator, then the memory that its kernels use.
  CudaStream stream_ = make_stream();
  std::shared_ptr<void> send_, receive_;
  Owned<void*, cudaFree> wrong_;
  std::vector<CudaEvent> events_;
  Owned<ncclComm_t, ncclCommAbort> comm_;
  CudaGraph graph_;
  std::vector<void*> registrations_, windows_;
  std::map<DataType, ncclRedOp_t> scaled_sums_;
  std::unique_ptr<Tuner> tuner_;
  std::size_t marks_ = 0, marks_passed_ = 0;
};

int nccl_version_code() {
  int code = 0;
  ncclGetVersion(&code);
  return code;
}

std::string nccl_version_text(int code) { return fmt::format("{}.{}.{}", code / 10000, code / 100 % 100, code % 100); }

std::string cuda_version_text(cudaError_t (*ask)(int*)) {
  int code = 0;
  ask(&code);
  return fmt::format("{}.{}", code / 1000, code % 1000 / 10);
}

BackendStatus nccl_status() {
  BackendStatus status{fmt::format("NCCL {}, CUDA {}.{}", nccl_version_text(nccl_version_code()), CUDART_VERSION / 1000,
                                   CUDART_VERSION % 1000 / 10)};
  const cudaError_t code = cudaGetDeviceCount(&status.gpus);
  if (code == cudaSuccess && status.gpus > 0) return status;
  status.gpus = 0;
  if (cuda_version_text(cudaDriverGetVersion) == "0.0") {
    status.obstacle = "there is no NVIDIA driver (libcuda.so.1); without a GPU, use --backend mpi or ofi";
  } else {
    status.obstacle = fmt::format("no GPU can be used: {}; see nvidia-smi and CUDA_VISIBLE_DEVICES",
                                  cudaGetErrorString(code == cudaSuccess ? cudaErrorNoDevice : code));
  }
  return status;
}

/// NCCL joins the hosts of an NVLink domain, such as an NVL72 rack, without their NICs unless this variable is 0.
constexpr const char* kNvlinkBetweenHosts = "NCCL_MNNVL_ENABLE";

/// Returns whether weft has set the variable, which it does unless the user has. NCCL reads it once for the process.
bool keep_hosts_off_nvlink() {
  static const bool was_unset =
      process_variable(kNvlinkBetweenHosts).empty() && setenv(kNvlinkBetweenHosts, "0", 1) == 0;
  return was_unset;
}

class NcclBackend : public Backend {
 public:
  explicit NcclBackend(const BackendOptions& options) : log_(NcclLog::of_process(options.log)) {
    const bool set_variable = options.tests_nics && keep_hosts_off_nvlink();
    const BackendStatus status = nccl_status();
    if (!status.obstacle.empty()) throw InputError("the nccl back end cannot run: " + status.obstacle);
    // A launcher that binds GPUs shows each rank only its own.
    const int device = options.device.value_or(options.local_rank % status.gpus);
    if (device >= status.gpus) {
      throw InputError(fmt::format("NCCL_TESTS_DEVICE asks for GPU {}, and there are {}", device, status.gpus));
    }
    check_cuda(cudaSetDevice(device), "open the GPU");
    cudaDeviceProp properties{};
    check_cuda(cudaGetDeviceProperties(&properties, device), "describe the GPU");
    if (options.tunes) prepare_to_tune();
    if (options.connects_repeatedly) hold_network_plugin();
    std::size_t free = 0, total = 0;
    check_cuda(cudaMemGetInfo(&free, &total), "read the free memory");
    reduces_fp8_ = properties.major >= 9 && nccl_version_code() >= NCCL_VERSION(2, 24, 0);
    info_ = {.device = properties.name,
             .device_index = device,
             .bus_id = fmt::format("{:04x}:{:02x}:{:02x}.0", properties.pciDomainID, properties.pciBusID,
                                   properties.pciDeviceID),
             .free_device_memory = Bytes(free),
             .versions = {{"nccl", nccl_version_text(nccl_version_code())},
                          {"cuda", cuda_version_text(cudaRuntimeGetVersion)},
                          {"cuda_driver", cuda_version_text(cudaDriverGetVersion)}},
             .marks_are_free = false,
             .has_graphs = true,
             .has_registration = true,
             .shares_nics_by_group = true,
             .avoids_nvlink_between_hosts = process_variable(kNvlinkBetweenHosts) == "0"};
    if (set_variable) info_.own_variables[kNvlinkBetweenHosts] = "0";
  }

  [[nodiscard]] BackendInfo info() const override { return info_; }
  [[nodiscard]] bool supports(Operation operation) const override { return !is_link_test(operation); }
  [[nodiscard]] bool supports(DataType type, Reduction /*reduction*/) const override {
    return nccl_type(type) && (reduces_fp8_ || (type != DataType::F8e4m3 && type != DataType::F8e5m2));
  }

  std::unique_ptr<Communicator> connect(Group& group, const ConnectOptions& options) override {
    return std::make_unique<NcclCommunicator>(group, options, log_);
  }

  std::shared_ptr<ProgramRunner> open_runner(Group& world) override {
    return make_program_runner(world, *info_.device_index);
  }

  std::string take_log() override { return std::exchange(first_lines_, {}) + log_.take(); }

 private:
  /// NCCL unloads its network plugin with the process's last communicator. From 2.27.3 to 2.29.7 it then forgets the
  /// plugin's name and falls back to TCP, and some plugins cannot start twice. A communicator of one rank prevents it.
  void hold_network_plugin() {
    ncclUniqueId id{};
    ncclComm_t comm = nullptr;
    ncclResult_t result = ncclGetUniqueId(&id);
    if (result == ncclSuccess) result = ncclCommInitRank(&comm, 1, id, 0);
    if (result != ncclSuccess) {
      throw RunError(
          fmt::format("NCCL cannot start: {}: {}", ncclGetErrorString(result), trim(ncclGetLastError(nullptr))));
    }
    plugin_holder_.reset(comm);
    // Its lines on the plugin and the NICs do not come again, but its channels are not those of any run.
    const std::string log = log_.take();
    for (const std::string_view line : split(log, '\n')) {
      if (line.find(" coll channels") == line.npos) first_lines_.append(line).push_back('\n');
    }
  }

  NcclLog& log_;
  Owned<ncclComm_t, ncclCommDestroy> plugin_holder_;
  std::string first_lines_;
  BackendInfo info_;
  bool reduces_fp8_ = false;
};

}  // namespace

WEFT_EXPORT const BackendModule* weft_backend_v3() {
  static constexpr BackendModule kModule{
      .status = nccl_status, .open = open_backend<NcclBackend>, .runs_on_gpus = true};
  return &kModule;
}

}  // namespace weft::nccl
