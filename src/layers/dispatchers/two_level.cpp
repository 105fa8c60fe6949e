// DeepEP and HybridEP. A token crosses the network once for each NVLink domain that has one of its experts, and NVLink
// once for each such rank. Only the receiver makes a copy for each expert.

#include <algorithm>

#include "layers/dispatchers/dispatcher.h"
#include "layers/operators.h"

namespace weft::layers {
namespace {

/// The chance that none of `draws` different items out of `pool` is among `marked` given ones.
double chance_of_missing(double pool, double marked, int draws) {
  double chance = 1;
  for (int drawn = 0; drawn < draws && chance > 0; ++drawn) chance *= std::max(0.0, 1 - marked / (pool - drawn));
  return chance;
}

double binomial(int n, int k) {
  double ways = k >= 0 && k <= n ? 1 : 0;
  for (int i = 0; i < k; ++i) ways *= static_cast<double>(n - i) / (i + 1);
  return ways;
}

class TwoLevelDispatcher final : public Dispatcher {
 public:
  /// `host_operators` prepare one exchange. With `worst_case_buffer`, there is room for all the group's tokens.
  constexpr TwoLevelDispatcher(const Traits& its_traits, double host_operators, bool worst_case_buffer)
      : Dispatcher(its_traits), host_operators_(host_operators), worst_case_buffer_(worst_case_buffer) {}

  void dispatch(OperatorList& ops, const RoutedTokens& tokens) const override {
    exchange(ops, tokens);
    if (worst_case_buffer_ && ops.split.ep > 1) {
      ops.last().buffers = Bytes(2 * ops.own_tokens * ops.split.ep * tokens.width);
    }
    if (ops.split.expert_tp > 1) ops.collective(over_expert_tp(ops, tokens, Op::AllGather), Op::ReduceScatter);
    permute(ops, tokens);
  }

  void combine(OperatorList& ops, const RoutedTokens& tokens) const override {
    permute(ops, tokens);
    if (ops.split.expert_tp > 1) ops.collective(over_expert_tp(ops, tokens, Op::ReduceScatter), Op::AllGather);
    exchange(ops, tokens);
  }

 private:
  static Bytes copies_for(const OperatorList& ops, const RoutedTokens& tokens, int destinations) {
    const Experts& experts = *ops.model.experts;
    return Bytes(2 * tokens.rows * tokens.width * destinations_per_token(experts, destinations) / experts.top_k);
  }

  // The two levels run as a pipeline. NVLink is some nine times as fast as a NIC, and carries at most top-k times as
  // much, so between domains the NICs set the pace.
  static void exchange(OperatorList& ops, const RoutedTokens& tokens) {
    if (ops.split.ep == 1) return;
    const int domains = ops.context.expert_domains;
    ops.collective({Peers::Expert, Op::AllToAll, copies_for(ops, tokens, domains > 1 ? domains : ops.split.ep)},
                   Op::AllToAll);
  }

  void permute(OperatorList& ops, const RoutedTokens& tokens) const {
    const Bytes traffic = copies_for(ops, tokens, ops.split.ep) + Bytes(2 * tokens.rows * tokens.width);
    const KernelCost cost = ops.costs.permute(traffic * ops.split.expert_tp, host_operators_);
    ops.add();
    ops.forward(cost);
    ops.backward(cost);
  }

  static Collective over_expert_tp(const OperatorList& ops, const RoutedTokens& tokens, Op op) {
    return {Peers::ExpertTensor, op, copies_for(ops, tokens, ops.split.ep) * ops.split.expert_tp};
  }

  double host_operators_;
  bool worst_case_buffer_;
};

// The multiprocessors are Megatron-Core's default and the recipes' choice. The times are from deepseek-ai/DeepEP
// (94a9f8f, docs/README_Hybrid-EP.md; v1.2.1, README.md): 457 against 534 GB/s on a B200's NVLink, and 54 against
// 47 GB/s between four or eight Hopper nodes.
constexpr TwoLevelDispatcher kDeepEp({.multiprocessors = 20, .time_in_domain = 534.0 / 457}, 8, false);
constexpr TwoLevelDispatcher kHybridEp({.multiprocessors = 32, .time_across_domains = 54.0 / 47}, 3, true);

}  // namespace

const Dispatcher& deep_ep_dispatcher() { return kDeepEp; }
const Dispatcher& hybrid_ep_dispatcher() { return kHybridEp; }

double destinations_per_token(const Experts& experts, int destinations) {
  const int groups = std::max(1, experts.groups), chosen = experts.top_groups > 0 ? experts.top_groups : groups;
  // A destination is part of one group, or holds several. Any number of those may be among the chosen ones.
  const int held = std::max(1, groups / destinations);
  const double pool = static_cast<double>(experts.count) * chosen / groups;
  const double per_group = static_cast<double>(experts.count) / destinations / held;
  double missed = 0;
  for (int hits = 0; hits <= std::min(held, chosen); ++hits) {
    const double chance = binomial(held, hits) * binomial(groups - held, chosen - hits) / binomial(groups, chosen);
    missed += chance * chance_of_missing(pool, hits * per_group, experts.top_k);
  }
  return destinations * (1 - missed);
}

}  // namespace weft::layers
