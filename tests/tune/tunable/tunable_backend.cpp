// A back end that loads and consults weft's tuner plugin as NCCL does. It moves no data, and its clock is a formula, so
// that tests know each size's winner. It has 8 channels, and rings and trees. Its cost model takes LL below 96 KiB and
// Simple from there, both on a ring. In truth a tree with LL128 is the fastest all-reduce from 256 KiB to 2 MiB, and
// larger ones do best on a ring with 4 channels. Its variables:
//
//   NCCL_PROTO=simple   only Simple is allowed
//   TUNABLE_EFA         the network plugin holds LL and LL128 to be unsafe, and sets NCCL_PROTO unless it is set
//   TUNABLE_NO_LL128    NCCL itself leaves LL128 off
//   TUNABLE_CORRUPT     an algorithm that gives wrong data
//   TUNABLE_IGNORED     an algorithm in whose place a ring runs
//   TUNABLE_CRAWLING    an algorithm that takes a thousand times as long
//   TUNABLE_SILENT      choices are not logged, as before NCCL 2.27
//   TUNABLE_INTERFACE   3 for the oldest version of the tuner interface that weft offers

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "bench/launch.h"
#include "nccl/tuner_abi.h"
#include "nccl/tuner_plugin.h"

namespace weft {
namespace {
using namespace bench;
using namespace results;
using enum NcclAlgorithm;
using enum NcclProtocol;

constexpr int kChannels = 8, kAlgorithms = 7, kProtocols = 3;

bool is_set(const char* name) { return !process_variable(name).empty(); }

bool names_algorithm(const char* variable, NcclAlgorithm algorithm) {
  return process_variable(variable) == kNcclAlgorithmNames.name(algorithm);
}

std::string logged(std::string_view text) { return fmt::format("{}:1:1 [0] NCCL INFO {}\n", host_name(), text); }

float modelled_cost(Op op, std::size_t bytes, NcclAlgorithm algorithm, NcclProtocol protocol) {
  const bool exists = algorithm == Ring || (algorithm == Tree && op == Op::AllReduce);
  const bool is_off = (protocol != Simple && lower(process_variable("NCCL_PROTO")) == "simple") ||
                      (protocol == LL128 && is_set("TUNABLE_NO_LL128"));
  if (!exists || is_off) return nccl::kIgnoredCost;
  return algorithm == Tree ? 4 : protocol == (bytes < (96 << 10) ? LL : Simple) ? 1 : protocol == Simple ? 2 : 3;
}

Seconds true_time(Op op, std::size_t bytes, const TuneVariant& ran) {
  const bool is_middle = op == Op::AllReduce && bytes >= (256 << 10) && bytes <= (2 << 20);
  const bool is_usual = ran.algorithm == Ring && ran.protocol == (bytes < (96 << 10) ? LL : Simple);
  double factor = is_middle && ran.algorithm == Tree && ran.protocol == LL128 ? 0.8 : is_usual ? 1 : 1.5;
  if (bytes >= (256 << 10) && ran.channels < kChannels) {
    factor *= op == Op::AllReduce && bytes > (2 << 20) && ran.channels == 4
                  ? 1 / 1.1
                  : static_cast<double>(kChannels) / ran.channels;
  }
  if (names_algorithm("TUNABLE_CRAWLING", ran.algorithm)) factor *= 1000;
  return (microseconds(10) + Bytes(bytes) / gigabytes_per_second(10)) * factor;
}

class TunableCommunicator : public Communicator, Tuner {
 public:
  explicit TunableCommunicator(Group& group) : group_(group) {
    void* library = dlopen(process_variable("NCCL_TUNER_PLUGIN").c_str(), RTLD_NOW);
    const auto ranks = static_cast<std::size_t>(group.size());
    if (is_set("TUNABLE_INTERFACE")) {
      old_ = static_cast<const nccl::TunerV3*>(dlsym(library, "ncclTunerPlugin_v3"));
      old_->init(ranks, 1, nullptr, &context_);
    } else {
      new_ = static_cast<const nccl::TunerV5*>(dlsym(library, "ncclTunerPlugin_v6"));
      new_->init(&context_, 0, ranks, 1, nullptr, nullptr, nullptr);
    }
    dlclose(library);
  }
  ~TunableCommunicator() override { old_ != nullptr ? old_->finalize(context_) : new_->finalize(context_); }

  void fill(BufferLocation /*location*/, const Contents& /*contents*/) override {}
  std::int64_t count_wrong(BufferLocation /*location*/, const Contents& /*contents*/) override {
    return names_algorithm("TUNABLE_CORRUPT", last_.algorithm) ? 1 : 0;
  }

  void enqueue(const Call& call) override {
    last_ = choose(call);
    clock_ += true_time(std::get<Op>(call.operation), size_of(call), last_);
  }
  void wait() override { group_.check(); }
  void mark() override { marks_.push_back(clock_); }
  std::vector<Seconds> take_intervals() override {
    std::vector<Seconds> intervals;
    for (std::size_t i = 1; i < marks_.size(); ++i) intervals.push_back(marks_[i] - marks_[i - 1]);
    marks_.clear();
    clock_ = {};
    return intervals;
  }

  std::string log_choice(const Call& call, const std::function<void()>& run) override {
    run();
    if (is_set("TUNABLE_SILENT")) return {};
    return logged(fmt::format("Collective: {} Bytes -> Algo {} proto {} channel{{Lo..Hi}}={{0..{}}}", call.bytes(),
                              kNcclAlgorithmNames.name(last_.algorithm), kNcclProtocolNames.name(last_.protocol),
                              last_.channels - 1));
  }

  Tuner* tuner() override { return this; }

 private:
  TunerOffer offer(const Call& call) override {
    return nccl::offer_during(std::get<Op>(call.operation), size_of(call), [&] { choose(call); }).value();
  }
  void force(Op op, std::optional<TuneVariant> variant) override { nccl::force_variant(op, variant); }
  [[nodiscard]] int nodes() const override { return nccl::tuned_communicator()->nodes; }
  [[nodiscard]] std::string plugin() const override { return nccl::tuned_communicator()->displaced; }

  [[nodiscard]] std::size_t size_of(const Call& call) const {
    return call.bytes() * (is_split_over_ranks(std::get<Op>(call.operation)) ? group_.members().size() : 1);
  }

  /// As in NCCL, the first cheapest entry runs, and each channel gets a least amount of data.
  TuneVariant choose(const Call& call) {
    const Op op = std::get<Op>(call.operation);
    const std::size_t bytes = size_of(call);
    const auto variant_at = [](auto index) {
      return TuneVariant{static_cast<NcclAlgorithm>(index / kProtocols), static_cast<NcclProtocol>(index % kProtocols)};
    };
    std::array<float, std::size_t{kAlgorithms} * kProtocols> costs{};
    for (std::size_t i = 0; i < costs.size(); ++i)
      costs[i] = modelled_cost(op, bytes, variant_at(i).algorithm, variant_at(i).protocol);
    const auto function = static_cast<int>(std::ranges::find(kTunedOps, op) - kTunedOps.begin());
    int channels = 0;
    if (old_ != nullptr) old_->choose(context_, function, bytes, 1, costs.data(), kAlgorithms, kProtocols, &channels);
    if (new_ != nullptr)
      new_->choose(context_, function, bytes, 1, costs.data(), kAlgorithms, kProtocols, 0, &channels);
    TuneVariant chosen = variant_at(
        std::ranges::min_element(costs, {}, [](float cost) { return std::pair(cost < 0, cost); }) - costs.begin());
    if (names_algorithm("TUNABLE_IGNORED", chosen.algorithm)) chosen.algorithm = Ring;
    const int useful = static_cast<int>(std::clamp<std::size_t>(bytes >> 15, 1, kChannels));
    chosen.channels = channels > 0 ? std::min(channels, useful) : useful;
    return chosen;
  }

  Group& group_;
  const nccl::TunerV3* old_ = nullptr;
  const nccl::TunerV5* new_ = nullptr;
  void* context_ = nullptr;
  TuneVariant last_;
  Seconds clock_;
  std::vector<Seconds> marks_;
};

class TunableBackend : public Backend {
 public:
  explicit TunableBackend(const BackendOptions& /*options*/) {
    nccl::install_tuner_plugin();
    if (!is_set("TUNABLE_EFA")) return;
    log_ += logged("NET/OFI Need to force simple protocol: byte delivery ordering not supported");
    if (is_set("NCCL_PROTO")) return;
    setenv("NCCL_PROTO", "simple", 0);
    log_ += logged("NET/OFI Adding NCCL_PROTO=simple to environment");
  }

  [[nodiscard]] BackendInfo info() const override { return {}; }
  [[nodiscard]] bool supports(Operation operation) const override { return std::holds_alternative<Op>(operation); }
  std::unique_ptr<Communicator> connect(Group& group, const ConnectOptions& /*options*/) override {
    return std::make_unique<TunableCommunicator>(group);
  }
  std::string take_log() override { return std::exchange(log_, {}); }

 private:
  std::string log_ = logged("Using network IB") + logged(fmt::format("{} coll channels, 0 nvls channels", kChannels));
};

}  // namespace

WEFT_EXPORT const BackendModule* weft_backend_v3() {
  static constexpr BackendModule kModule{[] { return BackendStatus{"a tunable mimic of NCCL for tests"}; },
                                         open_backend<TunableBackend>};
  return &kModule;
}

}  // namespace weft
