#include "nccl/nccl_tuner.h"

#include <fmt/core.h>
#include <nccl.h>

#include <utility>

#include "bench/launch.h"
#include "nccl/tuner_plugin.h"

#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 22, 0)
#pragma weak ncclGroupSimulateEnd
#endif

namespace weft::nccl {
namespace {

/// Ends a group by having NCCL plan its calls, without running them. Empty if this NCCL cannot.
std::function<ncclResult_t()> group_simulator() {
#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 22, 0)
  if (ncclGroupSimulateEnd != nullptr) {
    return [] {
      ncclSimInfo_t estimate = NCCL_SIM_INFO_INITIALIZER;
      return ncclGroupSimulateEnd(&estimate);
    };
  }
#endif
  return {};
}

class NcclTuner : public bench::Tuner {
 public:
  NcclTuner(std::function<void(const bench::Call&)> enqueue, TunedCommunicator communicator)
      : enqueue_(std::move(enqueue)), communicator_(std::move(communicator)) {}

  bench::TunerOffer offer(const bench::Call& call) override {
    const Op op = std::get<Op>(call.operation);
    const std::size_t bytes =
        call.bytes() * static_cast<std::size_t>(is_split_over_ranks(op) ? communicator_.ranks : 1);
    ncclResult_t result = ncclSuccess;
    const auto offer = offer_during(op, bytes, [&] {
      ncclGroupStart();
      enqueue_(call);
      result = group_simulator()();
    });
    if (result == ncclInvalidUsage && !offer) {
      throw InputError(
          fmt::format("NCCL_ALGO and NCCL_PROTO leave NCCL no way to run {}; unset them, and narrow the sweep "
                      "with --algo and --proto",
                      kOpNames.name(op)));
    }
    if (result != ncclSuccess) {
      throw RunError(fmt::format("NCCL cannot plan {}: {}: {}", kOpNames.name(op), ncclGetErrorString(result),
                                 trim(ncclGetLastError(nullptr))));
    }
    if (!offer) throw InputError(fmt::format("this NCCL runs {} without asking its tuner", kOpNames.name(op)));
    return *offer;
  }

  void force(Op op, std::optional<results::TuneVariant> variant) override { force_variant(op, variant); }
  [[nodiscard]] int nodes() const override { return communicator_.nodes; }
  [[nodiscard]] std::string plugin() const override { return communicator_.displaced; }

 private:
  std::function<void(const bench::Call&)> enqueue_;
  TunedCommunicator communicator_;
};

}  // namespace

void prepare_to_tune() {
  if (!group_simulator()) throw InputError("weft tune needs NCCL 2.22 or later, when weft is built and when it runs");
  // NCCL reads nccl.conf, which may name a tuner, in its first call that consults a variable.
  if (void* memory = nullptr; ncclMemAlloc(&memory, 1) == ncclSuccess) ncclMemFree(memory);
  install_tuner_plugin();
}

std::unique_ptr<bench::Tuner> make_nccl_tuner(std::function<void(const bench::Call&)> enqueue) {
  const std::optional<TunedCommunicator> communicator = tuned_communicator();
  if (!communicator) {
    throw InputError(
        fmt::format("NCCL did not load weft's tuner plugin (NCCL_TUNER_PLUGIN is now {}); "
                    "NCCL_DEBUG=INFO shows why, in the lines that start with TUNER",
                    in_quotes(bench::process_variable("NCCL_TUNER_PLUGIN"))));
  }
  return std::make_unique<NcclTuner>(std::move(enqueue), *communicator);
}

}  // namespace weft::nccl
