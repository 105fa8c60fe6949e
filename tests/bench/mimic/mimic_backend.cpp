// A back end that sets up, chooses and logs as NCCL does on a cluster, and moves no data; run it with -c 0. Each host
// has two NICs. Unless it is told that it will connect repeatedly, it loses its plugin with its first communicator, and
// then uses sockets. Its variables:
//
//   MIMIC_EVENTS        a file that gets the line `connected` or `timing` whenever a rank gets that far
//   MIMIC_SLOW_HOST     its first connection takes two seconds
//   MIMIC_RACK          the hosts, with commas, that NVLink joins unless the job tests NICs
//   MIMIC_FORCE_NVLINK  NVLink joins them even then
//   MIMIC_TCP_HOST      from its second connection on, it uses sockets

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <thread>
#include <utility>

#include "bench/backend/host_memory.h"
#include "bench/launch.h"
#include "core/text.h"

namespace weft {
namespace {
using namespace bench;

void note_event(const char* event) {
  if (const std::string path = process_variable("MIMIC_EVENTS"); !path.empty()) {
    std::ofstream(path, std::ios::app) << std::string(event) + "\n";
  }
}

std::string info_line(std::string_view text) { return fmt::format("{}:1:1 [0] NCCL INFO {}\n", host_name(), text); }

class MimicCommunicator : public HostCommunicator {
 public:
  /// As in NCCL, `connection_line` is logged when the first operation makes the connection.
  MimicCommunicator(Group& group, std::size_t bytes, std::string connection_line, std::string& log)
      : HostCommunicator(bytes), group_(group), connection_line_(std::move(connection_line)), log_(log) {}

  void enqueue(const Call& /*call*/) override {
    log_ += std::exchange(connection_line_, {});
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }

  void wait() override {}

  void mark() override {
    if (!std::exchange(is_timing_, true)) note_event("timing");
    HostCommunicator::mark();
  }

  std::string log_choice(const Call& call, const std::function<void()>& run) override {
    if (call.operation != Operation(Op::AllReduce)) return {};
    run();
    if (group_.rank() != 0) return {};
    return info_line(fmt::format("AllReduce: {} Bytes -> Algo {} channel{{Lo..Hi}}={{0..7}}", call.bytes(),
                                 call.bytes() < 4096 ? "TREE proto LL" : "NVLS_TREE proto SIMPLE"));
  }

 private:
  Group& group_;
  std::string connection_line_;
  std::string& log_;
  bool is_timing_ = false;
};

class MimicBackend : public Backend {
 public:
  explicit MimicBackend(const BackendOptions& options)
      : gpu_(options.local_rank),
        holds_plugin_(options.connects_repeatedly),
        avoids_nvlink_(options.tests_nics && process_variable("MIMIC_FORCE_NVLINK").empty()),
        rack_(avoids_nvlink_ ? "" : process_variable("MIMIC_RACK")) {}

  [[nodiscard]] BackendInfo info() const override {
    return {.shares_nics_by_group = true, .avoids_nvlink_between_hosts = avoids_nvlink_};
  }
  [[nodiscard]] bool supports(Operation operation) const override { return std::holds_alternative<Op>(operation); }

  std::unique_ptr<Communicator> connect(Group& group, const ConnectOptions& options) override {
    const bool is_first = connections_++ == 0;
    if (is_first && process_variable("MIMIC_SLOW_HOST") == host_name())
      std::this_thread::sleep_for(std::chrono::seconds(2));
    group.all_gather({});
    std::set<std::string> domains;
    int local_gpus = 0;
    for (int member = 0; member < group.size(); ++member) {
      const std::string& host = group.host_of(member);
      domains.insert(std::ranges::count(split(rack_, ','), host) > 0 ? "the rack" : host);
      local_gpus += host == host_name() ? 1 : 0;
    }
    const bool has_plugin = is_first || (holds_plugin_ && process_variable("MIMIC_TCP_HOST") != host_name());
    const char* network = has_plugin ? "IB" : "Socket";
    log_ += info_line(fmt::format("Using network {}", network));
    log_ += info_line(fmt::format("comm 0x1 rank {} nRanks {} nNodes {} localRanks {} localRank 0 MNNVL {}",
                                  group.rank(), group.size(), domains.size(), local_gpus, rack_.empty() ? 0 : 1));
    const std::string route =
        domains.size() == 1 ? "P2P/MNNVL" : fmt::format("NET/{}/{}/GDRDMA", network, gpu_ % local_gpus);
    note_event("connected");
    return std::make_unique<MimicCommunicator>(group, options.buffer_bytes,
                                               info_line("Channel 00/1 : 0[0] -> 1[0] [send] via " + route), log_);
  }

  std::string take_log() override { return std::exchange(log_, {}); }

 private:
  int gpu_;
  bool holds_plugin_;
  bool avoids_nvlink_;
  std::string rack_;
  int connections_ = 0;
  std::string log_ = info_line("NET/IB : Using [0]mlx5_0:1/IB [1]mlx5_1:1/IB [RO]; OOB eth0:10.0.0.1<0>");
};

}  // namespace

WEFT_EXPORT const BackendModule* weft_backend_v3() {
  static constexpr BackendModule kModule{[] { return BackendStatus{"a mimic of NCCL for tests"}; },
                                         open_backend<MimicBackend>};
  return &kModule;
}

}  // namespace weft
