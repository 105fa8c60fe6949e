#include "nccl/tuner_plugin.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "bench/launch.h"
#include "nccl/displaced_tuner.h"

namespace weft::nccl {
namespace {
using results::NcclAlgorithm;
using results::NcclProtocol;
using results::TuneVariant;

/// NCCL's interface has no way to pass a plugin anything but the environment, so this is a static.
struct PluginState {
  std::mutex mutex;
  std::string users_plugin;
  std::optional<TunedCommunicator> communicator;
  int forced_op = -1;
  TuneVariant forced;
  int listeners = 0;  ///< The threads that are in `offer_during`.
  std::map<std::pair<int, std::size_t>, bench::TunerOffer> offers;
};

PluginState& plugin_state() {
  static PluginState state;
  return state;
}

int nccl_function(Op op) {
  return static_cast<int>(std::ranges::find(results::kTunedOps, op) - results::kTunedOps.begin());
}

bool is_allowed(const TunerQuestion& question, const TuneVariant& variant) {
  return static_cast<int>(variant.algorithm) < question.algorithms &&
         static_cast<int>(variant.protocol) < question.protocols &&
         question.cost(variant.algorithm, variant.protocol) >= 0;
}

std::vector<TuneVariant> allowed_variants(const TunerQuestion& question) {
  std::vector<TuneVariant> allowed;
  for (std::size_t algorithm = 0; algorithm < results::kNcclAlgorithmNames.names.size(); ++algorithm) {
    for (std::size_t protocol = 0; protocol < results::kNcclProtocolNames.names.size(); ++protocol) {
      const TuneVariant variant{static_cast<NcclAlgorithm>(algorithm), static_cast<NcclProtocol>(protocol)};
      if (is_allowed(question, variant)) allowed.push_back(variant);
    }
  }
  return allowed;
}

/// `by_nccl` is what was allowed before the displaced tuner saw the table. As in NCCL, the first cheapest entry runs.
std::optional<bench::TunerOffer> read_offer(const TunerQuestion& question, std::vector<TuneVariant> by_nccl) {
  std::erase_if(by_nccl, [&](const TuneVariant& variant) { return !is_allowed(question, variant); });
  if (by_nccl.empty()) return std::nullopt;
  TuneVariant own = std::ranges::min(
      by_nccl, {}, [&](const TuneVariant& variant) { return question.cost(variant.algorithm, variant.protocol); });
  own.channels = std::clamp(*question.channels, 0, results::kMostNcclChannels);
  return bench::TunerOffer{own, std::move(by_nccl)};
}

int answer_question(void* context, const TunerQuestion& question) {
  PluginState& state = plugin_state();
  const std::lock_guard lock(state.mutex);
  const bool forces = state.forced_op == question.op && is_allowed(question, state.forced);
  std::vector<TuneVariant> by_nccl;
  if (state.listeners > 0) by_nccl = allowed_variants(question);
  if (const int status = static_cast<DisplacedTuner*>(context)->choose(question); status != 0) return status;
  if (auto offer = read_offer(question, std::move(by_nccl))) state.offers[{question.op, question.bytes}] = *offer;
  if (!forces || !is_allowed(question, state.forced)) return 0;
  std::fill_n(question.costs, question.algorithms * question.protocols, kIgnoredCost);
  question.cost(state.forced.algorithm, state.forced.protocol) = 0;
  *question.channels = state.forced.channels;
  return 0;
}

int start_plugin(const TunerStart& start, void** context) {
  PluginState& state = plugin_state();
  const std::lock_guard lock(state.mutex);
  auto displaced = std::make_unique<DisplacedTuner>(state.users_plugin, start.version);
  if (const int status = displaced->init(start); status != 0) return status;
  state.communicator = {static_cast<int>(start.ranks), static_cast<int>(start.nodes), displaced->name()};
  *context = displaced.release();
  return 0;
}

template <int Version>
int init_before_5(std::size_t ranks, std::size_t nodes, TunerLogger log, void** context) {
  return start_plugin({Version, ranks, nodes, log}, context);
}

template <int Version>
int init_from_5(void** context, std::uint64_t id, std::size_t ranks, std::size_t nodes, TunerLogger log, void* domains,
                void* constants) {
  return start_plugin({Version, ranks, nodes, log, id, domains, constants}, context);
}

int choose_from_4(void* context, int op, std::size_t bytes, int pipelined, CostTable costs, int algorithms,
                  int protocols, int registered, int* channels) {
  return answer_question(context, {op, bytes, pipelined, costs, algorithms, protocols, registered, channels});
}

int choose_in_3(void* context, int op, std::size_t bytes, int pipelined, CostTable costs, int algorithms, int protocols,
                int* channels) {
  return choose_from_4(context, op, bytes, pipelined, costs, algorithms, protocols, 0, channels);
}

int choose_chunk_size(void* context, int op, std::size_t bytes, int algorithm, int protocol, int channels,
                      std::size_t* chunk_bytes) {
  return static_cast<DisplacedTuner*>(context)->chunk_size(op, bytes, algorithm, protocol, channels, chunk_bytes);
}

int finalize_plugin(void* context) {
  return std::unique_ptr<DisplacedTuner>(static_cast<DisplacedTuner*>(context))->finalize();
}

}  // namespace

void install_tuner_plugin() {
  static std::once_flag once;
  std::call_once(once, [] {
    Dl_info module{};
    dladdr(reinterpret_cast<void*>(&finalize_plugin), &module);
    plugin_state().users_plugin = bench::process_variable("NCCL_TUNER_PLUGIN");
    setenv("NCCL_TUNER_PLUGIN", module.dli_fname, 1);
  });
}

void force_variant(Op op, std::optional<TuneVariant> variant) {
  PluginState& state = plugin_state();
  const std::lock_guard lock(state.mutex);
  state.forced_op = variant ? nccl_function(op) : -1;
  state.forced = variant.value_or(TuneVariant());
}

std::optional<bench::TunerOffer> offer_during(Op op, std::size_t bytes, const std::function<void()>& ask) {
  PluginState& state = plugin_state();
  std::unique_lock lock(state.mutex);
  if (state.listeners++ == 0) state.offers.clear();
  lock.unlock();
  ask();  // An error here ends the job, so the count need not survive one.
  lock.lock();
  --state.listeners;
  const auto found = state.offers.find({nccl_function(op), bytes});
  return found == state.offers.end() ? std::nullopt : std::optional(found->second);
}

std::optional<TunedCommunicator> tuned_communicator() {
  const std::lock_guard lock(plugin_state().mutex);
  return plugin_state().communicator;
}

// NOLINTBEGIN(readability-identifier-naming): NCCL looks these names up.
WEFT_EXPORT const TunerV3 ncclTunerPlugin_v3{"weft", init_before_5<3>, choose_in_3, finalize_plugin};
WEFT_EXPORT const TunerV4 ncclTunerPlugin_v4{"weft", init_before_5<4>, choose_from_4, finalize_plugin};
WEFT_EXPORT const TunerV5 ncclTunerPlugin_v5{"weft", init_from_5<5>, choose_from_4, finalize_plugin};
WEFT_EXPORT const TunerV6 ncclTunerPlugin_v6{{"weft", init_from_5<6>, choose_from_4, finalize_plugin},
                                             choose_chunk_size};
// NOLINTEND(readability-identifier-naming)

}  // namespace weft::nccl
