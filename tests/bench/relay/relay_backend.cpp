// A back end that sends its data through the hub, and sums floats. On the host that RELAY_HOST names, RELAY_FAULT makes
// it `corrupt` one element of each result, `drop` the results, `hang` at sizes past 4 KiB, `refuse` to start,
// `fail` to connect, or, where RELAY_NICS gives hosts two NICs, `lack` one or `lose-rail-0`.

#include <cstring>
#include <thread>

#include "bench/backend/host_memory.h"
#include "bench/launch.h"

namespace weft {
namespace {
using namespace bench;

class RelayCommunicator : public HostCommunicator {
 public:
  RelayCommunicator(Group& group, std::size_t bytes) : HostCommunicator(bytes), group_(group) {
    if (group.host_of(group.rank()) == process_variable("RELAY_HOST")) fault_ = process_variable("RELAY_FAULT");
  }

  void enqueue(const Call& call) override {
    const Op op = std::get<Op>(call.operation);
    const std::size_t part = call.bytes(), own = part * static_cast<std::size_t>(group_.rank());
    while (fault_ == "hang" && part > 4096) {
      group_.check();
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    const bool gives_whole = op == Op::ReduceScatter || op == Op::AllToAll || op == Op::Scatter;
    const std::vector<std::string> inputs = group_.all_gather(
        {reinterpret_cast<const char*>(at(call.input)), gives_whole ? part * group_.members().size() : part});
    std::string result;
    if (is_reduction(op)) result = sum(inputs).substr(gives_whole ? own : 0, part);
    if (op == Op::Broadcast || op == Op::Scatter) result = inputs.at(call.root).substr(gives_whole ? own : 0, part);
    if (op == Op::SendRecv) result = inputs.at(call.from);
    if (op == Op::AllGather || op == Op::Gather || op == Op::AllToAll) {
      for (const std::string& input : inputs) result += input.substr(gives_whole ? own : 0, part);
    }
    if (fault_ == "drop" || ((op == Op::Reduce || op == Op::Gather) && group_.rank() != call.root)) return;
    if (fault_ == "corrupt" && !result.empty()) result.back() ^= 1;
    result.copy(reinterpret_cast<char*>(at(call.output)), result.size());
  }

  void wait() override {}

 private:
  static std::string sum(const std::vector<std::string>& inputs) {
    std::vector<float> total(inputs[0].size() / sizeof(float)), addend(total.size());
    for (const std::string& input : inputs) {
      input.copy(reinterpret_cast<char*>(addend.data()), input.size());
      for (std::size_t i = 0; i < total.size(); ++i) total[i] += addend[i];
    }
    return {reinterpret_cast<const char*>(total.data()), inputs[0].size()};
  }

  Group& group_;
  std::string fault_;
};

class RelayBackend : public Backend {
 public:
  RelayBackend() {
    if (fault_ == "refuse") throw InputError("the relay is not installed");
  }
  [[nodiscard]] BackendInfo info() const override {
    BackendInfo info;
    if (!process_variable("RELAY_NICS").empty()) info.nics.resize(fault_ == "lack" ? 1 : 2);
    return info;
  }
  [[nodiscard]] bool supports(Operation operation) const override { return std::holds_alternative<Op>(operation); }
  std::unique_ptr<Communicator> connect(Group& group, const ConnectOptions& options) override {
    if (fault_ == "fail" || (fault_ == "lose-rail-0" && options.nic == 0)) throw RunError("the relay is stuck");
    return std::make_unique<RelayCommunicator>(group, options.buffer_bytes);
  }

 private:
  std::string fault_ = process_variable("RELAY_HOST") == host_name() ? process_variable("RELAY_FAULT") : "";
};

}  // namespace

WEFT_EXPORT const BackendModule* weft_backend_v3() {
  static constexpr BackendModule kModule{
      [] { return BackendStatus{"a relay for tests"}; },
      [](const BackendOptions&) -> std::unique_ptr<Backend> { return std::make_unique<RelayBackend>(); }};
  return &kModule;
}

}  // namespace weft
