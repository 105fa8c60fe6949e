// A send ends when its buffer may be used again, and the target of RMA sees no completion at all, though with manual
// progress it must keep polling. So `wait` ends with a signal from the end that knows that the data has arrived (a
// receiver, or the initiator of RMA) to the end that does not.

#include <sys/mman.h>

#include <algorithm>
#include <chrono>

#include "bench/backend/host_memory.h"
#include "bench/backend/numa_binding.h"
#include "core/unit_text.h"
#include "node/devices.h"
#include "node/gpu/gpu_probe.h"
#include "ofi/transport.h"

namespace weft::ofi {
namespace {

using namespace bench;
using namespace node;
using Kind = Transfer::Kind;

/// Byte N of the signal region holds the value N, and is the send buffer for signal N.
enum class Signal : std::uint8_t { Finished, Working };
constexpr std::size_t kSignalInbox = 64;
/// How often the initiator of RMA tells its target, whose time-out runs meanwhile, that operations are completing.
constexpr std::chrono::milliseconds kWorkingPeriod{250};

/// A bandwidth test keeps this much in flight on each NIC, far more than a round trip holds at 400 Gbit/s.
constexpr std::size_t kWindowBytes = 8 << 20;
constexpr std::size_t kWindowPieces = 64;
constexpr std::size_t kMostPiecesInFlight = 512;

/// The data pattern is computed on the host, so a GPU's buffer is staged through host memory in pieces of this size.
constexpr std::size_t kStagingBytes = 16 << 20;

/// `gpu` is null for host memory.
Region allocate_region(std::size_t bytes, GpuMemory* gpu) {
  const std::size_t size = padded_buffer_bytes(bytes);
  if (gpu != nullptr) {
    if (auto memory = gpu->allocate(size)) return {std::move(memory), size, gpu->index()};
    throw RunError("there is no room for a buffer of " + format_size(Bytes(bytes)) + " in GPU memory; lower -e");
  }
  Region region{map_host_memory(size), size};
  // Huge pages make address translation cheaper for the NIC and the kernel. Touching them keeps faults out of timings.
  madvise(region.data(), size, MADV_HUGEPAGE);
  std::fill_n(region.data(), size, std::byte{0});
  return region;
}

void remember(std::vector<int>& peers, int peer) {
  if (std::ranges::find(peers, peer) == peers.end()) peers.push_back(peer);
}

std::optional<NumaNode> numa_node_of(const std::vector<FabricDevice>& devices) {
  std::vector<std::string> names;
  for (const FabricDevice& device : devices) names.push_back(device.name);
  return common_numa_node(names);
}

class OfiCommunicator : public Communicator {
 public:
  OfiCommunicator(Group& group, const std::vector<FabricDevice>& devices, std::size_t buffer_bytes, GpuMemory* gpu)
      : group_(group),
        gpu_(gpu),
        binding_(numa_node_of(devices)),
        regions_{allocate_region(buffer_bytes, gpu), allocate_region(buffer_bytes, gpu),
                 allocate_region(kSignalInbox + 1, nullptr)},
        transport_(group, devices, regions_) {
    for (const Signal signal : {Signal::Finished, Signal::Working}) {
      regions_[kSignalRegion].data()[static_cast<std::size_t>(signal)] = static_cast<std::byte>(signal);
    }
  }

  void fill(BufferLocation location, const Contents& contents) override {
    if (gpu_ == nullptr) return fill_host(at(location), contents);
    std::vector<std::byte> staging;
    for_each_piece(contents, kStagingBytes, [&](std::size_t start, const Contents& piece) {
      staging.resize(piece.count * width_of(piece.type));
      fill_host(staging.data(), piece);
      gpu_->copy(at(location) + start, staging.data(), staging.size());
    });
  }

  std::int64_t count_wrong(BufferLocation location, const Contents& contents) override {
    if (gpu_ == nullptr) return count_wrong_host(at(location), contents);
    std::int64_t wrong = 0;
    std::vector<std::byte> staging;
    for_each_piece(contents, kStagingBytes, [&](std::size_t start, const Contents& piece) {
      staging.resize(piece.count * width_of(piece.type));
      gpu_->copy(staging.data(), at(location) + start, staging.size());
      wrong += count_wrong_host(staging.data(), piece);
    });
    return wrong;
  }

  void enqueue(const Call& call) override {
    const LinkTest* test = std::get_if<LinkTest>(&call.operation);
    if (call.operation == Operation(LinkTest::SendLat)) return ping_pong(call);
    if (test != nullptr && (is_read(*test) || is_write(*test))) {
      access(is_read(*test) ? Kind::Read : Kind::Write, call);
    } else {
      // The receive goes first, so that the peer's data finds it posted.
      if (call.from != kNoRank) receive(call);
      if (call.to != kNoRank) send(call);
    }
    if (test == nullptr || is_latency(*test)) return drain_to(0);
    ++turn_;
    overlapping_ = true;
    drain_to(window_of(call));
  }

  void wait() override {
    drain_to(0);
    targets_.clear();
    for (const int peer : owed_) send_signal(peer, Signal::Finished);
    for (const int peer : awaited_) {
      while (receive_signal(peer) != Signal::Finished) group_.progress();
    }
    drain_to(0);
    owed_.clear();
    awaited_.clear();
    turn_ = 0;
    overlapping_ = false;
  }

  [[nodiscard]] std::map<std::string, std::string> describe() const override {
    std::vector<std::string> nics;
    for (const Lane& lane : transport_.lanes()) nics.push_back(lane.device().name);
    nics.erase(std::unique(nics.begin(), nics.end()), nics.end());
    const Lane& first = transport_.lanes().front();
    return {{"transport", first.device().info->fabric_attr->prov_name},
            {"provider", first.device().provider},
            {"nic", join(nics, ",")},
            {"rdma", first.rdma_support()},
            {"near_nic", binding_.binds_cpus() ? (binding_.binds_memory() ? "cpus and memory" : "cpus")
                                               : (binding_.binds_memory() ? "memory" : "no")},
            {"memory", gpu_ != nullptr ? "gpu" : "host"}};
  }

 private:
  static std::size_t region_of(BufferLocation location) { return static_cast<std::size_t>(location.buffer); }
  std::byte* at(BufferLocation location) { return regions_[region_of(location)].data() + location.offset; }

  void receive(const Call& call) {
    transport_.post({Kind::Receive, call.from, region_of(call.output), call.output.offset, call.bytes()}, turn_);
    remember(owed_, call.from);
  }

  void send(const Call& call) {
    transport_.post({Kind::Send, call.to, region_of(call.input), call.input.offset, call.bytes()}, turn_);
    remember(awaited_, call.to);
  }

  void ping_pong(const Call& call) {
    const bool starts = group_.rank() <= call.to;
    if (starts) send(call);
    receive(call);
    drain_to(0);
    if (!starts) send(call);
  }

  void access(Kind kind, const Call& call) {
    const bool writes = kind == Kind::Write;
    const int target = writes ? call.to : call.from;
    const int initiator = writes ? call.from : call.to;
    if (initiator != kNoRank) remember(awaited_, initiator);
    if (target == kNoRank) return;
    if (targets_.empty()) last_working_ = std::chrono::steady_clock::now();
    remember(targets_, target);
    remember(owed_, target);
    const BufferLocation local = writes ? call.input : call.output;
    const std::size_t bytes = std::max<std::size_t>(call.bytes(), 1);  // On shm, an empty one never ends.
    transport_.post({kind, target, region_of(local), local.offset, bytes, writes ? call.output : call.input}, turn_);
  }

  /// The pieces that may stay in flight while the next call is posted: at least one call's, so the link is never idle.
  [[nodiscard]] std::size_t window_of(const Call& call) const {
    const int peer = call.to != kNoRank ? call.to : call.from;
    if (peer == kNoRank) return 0;
    const std::size_t pieces = transport_.pieces_of({.peer = peer, .bytes = call.bytes()});
    const std::size_t each = std::min(kWindowBytes / (call.bytes() / pieces + 1), kWindowPieces);
    const std::size_t directions = call.to != kNoRank && call.from != kNoRank && targets_.empty() ? 2 : 1;
    return directions * std::max(pieces, std::min(each * transport_.stripes_to(peer), kMostPiecesInFlight));
  }

  void drain_to(std::size_t pieces) {
    while (transport_.in_flight() > pieces) {
      transport_.await_any();
      if (overlapping_) group_.progress();
      if (targets_.empty() || std::chrono::steady_clock::now() - last_working_ < kWorkingPeriod) continue;
      for (const int target : targets_) send_signal(target, Signal::Working);
      last_working_ = std::chrono::steady_clock::now();
    }
  }

  void send_signal(int peer, Signal signal) {
    transport_.post({Kind::Send, peer, kSignalRegion, static_cast<std::size_t>(signal), 1});
  }

  Signal receive_signal(int peer) {
    transport_.post({Kind::Receive, peer, kSignalRegion, kSignalInbox, 1});
    drain_to(0);
    return static_cast<Signal>(regions_[kSignalRegion].data()[kSignalInbox]);
  }

  Group& group_;
  GpuMemory* gpu_;
  NumaBinding binding_;  // It comes before the buffers, whose pages it places.
  Regions regions_;
  Transport transport_;
  // The rest covers the calls since the last `wait`.
  std::vector<int> owed_, awaited_;  // The peers to send a Finished signal to, and to receive one from.
  std::vector<int> targets_;         // Of this rank's RMA.
  std::chrono::steady_clock::time_point last_working_;
  std::size_t turn_ = 0;  // Messages that are too small to cut take the NICs in turn.
  bool overlapping_ = false;
};

bool is_on_one_host(const Group& group) {
  for (int member = 1; member < group.size(); ++member) {
    if (group.host_of(member) != group.host_of(0)) return false;
  }
  return true;
}

std::unique_ptr<GpuMemory> open_gpu_memory(const BackendOptions& options) {
  if (options.memory != "gpu") return nullptr;
  auto* const open = WEFT_IMPORT("cuda", weft_open_gpu_memory);
  return std::unique_ptr<GpuMemory>(open(options.device.value_or(options.local_rank), !options.device));
}

class OfiBackend : public Backend {
 public:
  explicit OfiBackend(const BackendOptions& options)
      : options_(options),
        gpu_(open_gpu_memory(options)),
        devices_(choose_devices(options.provider, options.nics, gpu_ != nullptr)) {}

  [[nodiscard]] BackendInfo info() const override {
    BackendInfo info{.versions = {{"libfabric", libfabric_version()}}, .marks_are_free = false};
    for (const FabricDevice& device : devices_) info.nics.push_back(device.name);
    if (gpu_) {
      const GpuDevice device = gpu_->device();
      info.device = device.name;
      info.device_index = gpu_->index();
      info.bus_id = device.pci_address;
      info.free_device_memory = gpu_->free_memory();
    }
    return info;
  }

  [[nodiscard]] bool supports(Operation operation) const override {
    return std::holds_alternative<LinkTest>(operation) || operation == Operation(Op::SendRecv);
  }

  std::unique_ptr<Communicator> connect(Group& group, const ConnectOptions& options) override {
    return std::make_unique<OfiCommunicator>(group, devices_for(group, options), options.buffer_bytes, gpu_.get());
  }

 private:
  [[nodiscard]] std::vector<FabricDevice> devices_for(const Group& group, const ConnectOptions& options) const {
    if (options.nic) {
      if (*options.nic < static_cast<int>(devices_.size())) return {devices_[static_cast<std::size_t>(*options.nic)]};
      throw RunError(fmt::format("{} has {}, so it has none on rail {}; run 'weft check' there",
                                 printable(group.host_of(group.rank())),
                                 counted(static_cast<long long>(devices_.size()), "NIC"), *options.nic));
    }
    // The kernel sends TCP within one host over loopback anyway, so the result must not name a NIC.
    if (devices_.front().is_over_sockets() && options_.nics.empty() && is_on_one_host(group)) {
      for (const FabricDevice& device : provider_devices(devices_.front().provider, gpu_ != nullptr)) {
        if (device.name == "lo") return {device};
      }
    }
    // NICs and GPUs are both in PCI order, so a rank's contiguous share of the NICs is near its GPU.
    const auto boundary = [&](int local_rank) {
      return static_cast<std::ptrdiff_t>(devices_.size()) * local_rank / options_.local_ranks;
    };
    const std::ptrdiff_t first = boundary(options_.local_rank);
    return {devices_.begin() + first, devices_.begin() + std::max(first + 1, boundary(options_.local_rank + 1))};
  }

  BackendOptions options_;
  std::unique_ptr<GpuMemory> gpu_;
  std::vector<FabricDevice> devices_;
};

BackendStatus ofi_status() {
  const std::vector<std::string> providers = present_providers();
  // Whether a provider is missing depends on --provider, so that is left to `open`.
  return {.description = fmt::format("libfabric {}, with {}", libfabric_version(),
                                     providers.empty() ? "none of the usual providers" : join_words(providers, "and"))};
}

}  // namespace

WEFT_EXPORT const BackendModule* weft_backend_v3() {
  static constexpr BackendModule kModule{ofi_status, open_backend<OfiBackend>};
  return &kModule;
}

WEFT_EXPORT void weft_read_fabric_facts(const char* provider, FabricFacts* facts) {
  *facts = {.version = libfabric_version(), .gpu_memory = !provider_devices(provider, true).empty()};
  for (const FabricDevice& device : provider_devices(provider, false)) facts->devices.push_back(device.name);
}

}  // namespace weft::ofi
