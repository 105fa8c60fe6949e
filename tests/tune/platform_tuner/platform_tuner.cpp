// A platform's tuner, in versions 2 and 4 of NCCL's interface. It wants every all-reduce to be a ring with the Simple
// protocol, on two channels. In version 4 it also turns LL128 off.

#include "nccl/tuner_abi.h"
#include "node/module.h"

namespace weft::nccl {
namespace {

constexpr int kAllReduceFunction = 4, kRingIndex = 1, kLl128Index = 1, kSimpleIndex = 2, kWantedChannels = 2;

int start(std::size_t /*ranks*/, std::size_t /*nodes*/, TunerLogger /*log*/, void** /*context*/) { return 0; }
int stop(void* /*context*/) { return 0; }

int name_choice(void* /*context*/, int op, std::size_t /*bytes*/, int /*has_collnet*/, int /*has_nvls*/,
                int /*pipelined*/, int* algorithm, int* protocol, int* channels) {
  if (op != kAllReduceFunction) return 0;
  *algorithm = kRingIndex;
  *protocol = kSimpleIndex;
  *channels = kWantedChannels;
  return 0;
}

int mark_choice(void* /*context*/, int op, std::size_t /*bytes*/, int /*pipelined*/, CostTable costs, int algorithms,
                int protocols, int /*registered*/, int* channels) {
  for (int algorithm = 0; algorithm < algorithms; ++algorithm)
    costs[algorithm * protocols + kLl128Index] = kIgnoredCost;
  if (op != kAllReduceFunction) return 0;
  costs[kRingIndex * protocols + kSimpleIndex] = 0;
  *channels = kWantedChannels;
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): NCCL's names.
WEFT_EXPORT const TunerV2 ncclTunerPlugin_v2{"platform 2", start, name_choice, stop};
WEFT_EXPORT const TunerV4 ncclTunerPlugin_v4{"platform 4", start, mark_choice, stop};
// NOLINTEND(readability-identifier-naming)

}  // namespace weft::nccl
