#include <cublasLt.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <functional>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include "core/unit_text.h"
#include "cuda/cublas_gemm.h"
#include "cuda/handles.h"
#include "cuda/kernels.h"
#include "node/gpu/expert_gemms.h"
#include "node/gpu/gpu_probe.h"

namespace weft::cuda {
namespace {

int count_devices() {
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    throw InputError(fmt::format("no GPU can be used: {} ({}); run this on a GPU node whose driver supports CUDA {}",
                                 cudaGetErrorString(status), cudaGetErrorName(status), CUDART_VERSION / 1000));
  }
  return count;
}

/// Makes it the thread's current device. Throws InputError when there is no such GPU.
node::GpuDevice select_device(int index) {
  const int count = count_devices();
  if (index >= count) throw InputError(fmt::format("there is no GPU {}: CUDA sees {}", index, counted(count, "GPU")));
  check_cuda(cudaSetDevice(index), "open the GPU");
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, index), "describe the GPU");
  const std::size_t cublas = cublasLtGetVersion();
  return {properties.name,
          fmt::format("{:04x}:{:02x}:{:02x}.0", properties.pciDomainID, properties.pciBusID, properties.pciDeviceID),
          properties.major * 10 + properties.minor,
          properties.multiProcessorCount,
          Bytes(static_cast<double>(properties.totalGlobalMem)),
          Bytes(properties.l2CacheSize),
          fmt::format("{}.{}", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10),
          fmt::format("{}.{}.{}", cublas / 10000, cublas / 100 % 100, cublas % 100)};
}

/// Use it only from the thread that made it: the constructor sets that thread's current device.
class CudaMemory : public node::GpuMemory {
 public:
  explicit CudaMemory(int index) : index_(index), device_(select_device(index)) {}

  [[nodiscard]] node::GpuDevice device() const override { return device_; }
  [[nodiscard]] int index() const override { return index_; }

  [[nodiscard]] Bytes free_memory() const override {
    std::size_t free = 0;
    std::size_t total = 0;
    check_cuda(cudaMemGetInfo(&free, &total), "read the free memory");
    return Bytes(static_cast<double>(free));
  }

  std::shared_ptr<std::byte> allocate(std::size_t bytes) override { return allocate_on_device(bytes); }

  void copy(void* to, const void* from, std::size_t bytes) override {
    check_cuda(cudaMemcpy(to, from, bytes, cudaMemcpyDefault), "copy a buffer");
    // A copy from pageable memory returns once it is staged, and a NIC does not wait for the stream.
    check_cuda(cudaDeviceSynchronize(), "copy a buffer");
  }

 private:
  int index_;
  node::GpuDevice device_;
};

/// Some launches kept as a CUDA graph, so that the host's launch rate does not limit short kernels.
struct CapturedGraph {
  CudaGraph graph;
  int launches = 0;
};

/// A stream of the current device, and its clock.
class TimedStream {
 public:
  [[nodiscard]] cudaStream_t get() const { return stream_.get(); }

  /// The device's time for what `enqueue` launches. It starts `head_start_us` late, so that the host is ahead.
  Seconds time(unsigned head_start_us, const std::function<void()>& enqueue) {
    launch_hold(head_start_us, get());
    check_cuda(cudaEventRecord(start_.get(), get()), "record an event");
    enqueue();
    check_cuda(cudaGetLastError(), "launch a kernel");
    check_cuda(cudaEventRecord(end_.get(), get()), "record an event");
    check_cuda(cudaEventSynchronize(end_.get()), "finish a kernel");
    return time_between(start_, end_);
  }

  /// `launch` is called with 0 to `launches` - 1.
  CapturedGraph capture(int launches, const std::function<void(int)>& launch) {
    launch(0);  // A kernel loads at its first launch, which is best kept out of a capture.
    begin_graph(get());
    for (int i = 0; i < launches; ++i) launch(i);
    CapturedGraph captured{end_graph(get()), launches};
    check_cuda(cudaGraphUpload(captured.graph.get(), get()), "upload a graph");
    return captured;
  }

  /// The mean time of one launch, over whole replays that make at least `repeats` launches.
  Seconds replay(const CapturedGraph& captured, int repeats) {
    constexpr unsigned kGraphLaunchMicroseconds = 40;
    const int rounds = (repeats + captured.launches - 1) / captured.launches;
    const Seconds total = time(kGraphLaunchMicroseconds, [&] {
      for (int round = 0; round < rounds; ++round)
        check_cuda(cudaGraphLaunch(captured.graph.get(), get()), "run a graph");
    });
    return total / (rounds * captured.launches);
  }

 private:
  CudaStream stream_ = make_stream();
  CudaEvent start_ = make_event(), end_ = make_event();
};

std::size_t aligned_bytes(double bytes) {
  constexpr std::size_t kAlignment = 1024;
  return (static_cast<std::size_t>(bytes) + kAlignment - 1) / kAlignment * kAlignment;
}

/// Device memory that only grows.
struct Pool {
  DeviceMemory memory;
  std::size_t bytes = 0;
  void (*fill)(void*, std::size_t, cudaStream_t) = nullptr;
};

/// One of the streams over which a grouped GEMM is spread.
struct Lane {
  Cublas cublas;
  CudaStream stream = make_stream();
  CudaEvent event = make_event();
};

void wait_for(cudaStream_t waiter, cudaStream_t other, const CudaEvent& event) {
  check_cuda(cudaEventRecord(event.get(), other), "record an event");
  check_cuda(cudaStreamWaitEvent(waiter, event.get(), 0), "wait for an event");
}

/// A GEMM, and the offsets of its matrices.
struct PlacedGemm {
  CublasGemm kernel;
  std::size_t activations, weights, result;
};

class CudaProbe : public node::GpuProbe {
 public:
  explicit CudaProbe(int index) : index_(index), device_(select_device(index)) {}

  [[nodiscard]] node::GpuDevice device() const override { return device_; }

  std::optional<Seconds> time_gemm(const node::GemmProblem& gemm, int repeats) override {
    make_current();
    if (!(gemm_graph_.graph && gemm == gemm_)) capture_gemm(gemm);
    return gemm_graph_.graph ? std::optional(stream_.replay(gemm_graph_, repeats)) : std::nullopt;
  }

  Seconds time_elementwise(Bytes traffic, int repeats) override {
    make_current();
    if (!(elementwise_graph_.graph && traffic == traffic_)) capture_elementwise(traffic);
    return stream_.replay(elementwise_graph_, repeats);
  }

  std::optional<Seconds> time_host_copy(Bytes size, node::CopyDirection direction, int repeats) override {
    make_current();
    const std::size_t bytes = aligned_bytes(size.value());
    void* host = nullptr;
    if (!reserve(results_, bytes)) return std::nullopt;
    if (cudaMallocHost(&host, bytes) != cudaSuccess) {
      cudaGetLastError();  // Clears the error.
      return std::nullopt;
    }
    const Owned<void*, cudaFreeHost> owner(host);
    void* to = host;
    void* from = results_.memory.get();
    if (direction == node::CopyDirection::FromHost) std::swap(to, from);
    const auto copy = [&] {
      check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_.get()), "copy a buffer");
    };
    copy();  // The first touch of the pages is not timed.
    const Seconds total = stream_.time(0, [&] {
      for (int i = 0; i < repeats; ++i) copy();
    });
    return total / repeats;
  }

  Seconds time_empty_kernel(int repeats, bool queued) override {
    make_current();
    // A stream queues about a thousand launches, and a slow host takes 20 us for each.
    const int launches = queued ? 500 : repeats;
    const int rounds = (repeats + launches - 1) / launches;
    Seconds total;
    for (int round = 0; round < rounds; ++round) {
      total += stream_.time(queued ? 10'000 : 0, [&] {
        for (int i = 0; i < launches; ++i) launch_empty(stream_.get());
      });
    }
    return total / (rounds * launches);
  }

  void rest(Seconds duration) override { std::this_thread::sleep_for(std::chrono::duration<double>(duration.value())); }

 private:
  void make_current() const { check_cuda(cudaSetDevice(index_), "open the GPU"); }

  /// Launches rotate over copies of their data, so that a copy has left the L2 cache before it is used again.
  [[nodiscard]] int copies_of(std::size_t bytes) const {
    return static_cast<int>(std::clamp(8 * device_.l2_cache.value() / static_cast<double>(bytes), 1.0, 256.0));
  }

  bool reserve(Pool& pool, std::size_t bytes) {
    if (bytes <= pool.bytes) return true;
    gemm_graph_ = {};  // The graphs point into the pools.
    elementwise_graph_ = {};
    pool.memory.reset();
    pool.memory = allocate_on_device(bytes);
    pool.bytes = pool.memory ? bytes : 0;
    if (pool.memory) pool.fill(pool.memory.get(), bytes, stream_.get());
    return pool.memory != nullptr;
  }

  void capture_gemm(const node::GemmProblem& gemm) {
    gemm_graph_ = {};
    const bool fp8 = gemm.type != node::GemmPrecision::Bf16;
    if (device_.compute_capability < (fp8 ? 89 : 80)) return;
    // A float for each 128 values, with room for an expert's extra tokens and for padding.
    if (fp8 && !reserve(scales_, aligned_bytes(std::max(gemm.m, gemm.n) * (gemm.k + 1024.0) / 8))) return;
    std::vector<PlacedGemm> parts;
    std::size_t inputs = 0;
    std::size_t results = 0;
    for (const node::GemmProblem& part : gemm.grouped ? node::expert_gemms(gemm) : std::vector{gemm}) {
      const double depth_bytes = (fp8 ? 1.0 : 2.0) * part.k * part.batch;
      const std::size_t weights = inputs + aligned_bytes(depth_bytes * part.m);
      const Cublas& cublas = lanes_[parts.size() % lanes_.size()].cublas;
      parts.push_back({CublasGemm(cublas, part, scales_.memory.get()), inputs, weights, results});
      if (!parts.back().kernel.has_kernel()) return;
      inputs = weights + aligned_bytes(depth_bytes * part.n);
      results += aligned_bytes((part.accumulates() ? 4.0 : 2.0) * part.m * part.n * part.batch);
    }
    const int copies = copies_of(inputs + results);
    Pool& pool = fp8 ? fp8_ : bf16_;
    if (!reserve(pool, inputs * copies) || !reserve(results_, results * copies)) return;
    gemm_graph_ = stream_.capture(copies, [&](int copy) {
      launch_parts(parts, pool.memory.get() + copy * inputs, results_.memory.get() + copy * results);
    });
    gemm_ = gemm;
  }

  /// Several GEMMs are dealt to the lanes in turn, and the timed stream waits for them all.
  void launch_parts(const std::vector<PlacedGemm>& parts, const std::byte* inputs, std::byte* results) {
    const auto lanes = std::span(lanes_).first(parts.size() > 1 ? std::min(parts.size(), lanes_.size()) : 0);
    for (const Lane& lane : lanes) wait_for(lane.stream.get(), stream_.get(), lane.event);
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const auto& [kernel, activations, weights, result] = parts[i];
      kernel.launch(inputs + activations, inputs + weights, results + result,
                    lanes.empty() ? stream_.get() : lanes[i % lanes.size()].stream.get());
    }
    for (const Lane& lane : lanes) wait_for(stream_.get(), lane.stream.get(), lane.event);
  }

  void capture_elementwise(Bytes traffic) {
    const std::size_t array = aligned_bytes(traffic.value() / 3);
    const int copies = copies_of(3 * array);
    if (!reserve(bf16_, 2 * array * copies) || !reserve(results_, array * copies)) {
      throw RunError(
          fmt::format("the GPU has no room for {}; end the job that holds its memory", format_size(traffic)));
    }
    elementwise_graph_ = stream_.capture(copies, [&](int copy) {
      const std::byte* input = bf16_.memory.get() + 2 * array * copy;
      launch_add(input, input + array, results_.memory.get() + array * copy, array, stream_.get());
    });
    traffic_ = traffic;
  }

  int index_;
  node::GpuDevice device_;
  TimedStream stream_;
  std::array<Lane, 4> lanes_;                // Transformer Engine has four.
  Pool scales_{.fill = launch_random_bf16};  // Two BF16 values read as a float that is close to one of them.
  Pool bf16_{.fill = launch_random_bf16}, fp8_{.fill = launch_random_fp8}, results_{.fill = launch_random_bf16};
  CapturedGraph gemm_graph_, elementwise_graph_;  // The latest of each, for `gemm_` and `traffic_`.
  node::GemmProblem gemm_;
  Bytes traffic_;
};

}  // namespace

WEFT_EXPORT node::GpuProbe* weft_open_gpu_probe(int device) { return new CudaProbe(device); }

WEFT_EXPORT node::GpuMemory* weft_open_gpu_memory(int device, bool wrap) {
  return new CudaMemory(wrap ? device % count_devices() : device);
}

}  // namespace weft::cuda
