// Megatron-Core's `alltoall` dispatcher: sort by expert, exchange over EP, gather over expert TP, and sort again.

#include "layers/dispatchers/dispatcher.h"
#include "layers/operators.h"

namespace weft::layers {
namespace {

class AllToAllDispatcher final : public Dispatcher {
 public:
  /// NCCL's sends and receives take one multiprocessor for each of their channels.
  constexpr AllToAllDispatcher() : Dispatcher({.multiprocessors = 32}) {}

  void dispatch(OperatorList& ops, const RoutedTokens& tokens) const override {
    permute(ops, tokens, 1);
    exchange(ops, tokens);
    if (ops.split.expert_tp > 1) ops.collective(over_expert_tp(ops, tokens, Op::AllGather), Op::ReduceScatter);
    permute_received(ops, tokens);
  }

  void combine(OperatorList& ops, const RoutedTokens& tokens) const override {
    permute_received(ops, tokens);
    if (ops.split.expert_tp > 1) ops.collective(over_expert_tp(ops, tokens, Op::ReduceScatter), Op::AllGather);
    exchange(ops, tokens);
    permute(ops, tokens, 1);
  }

 private:
  static Bytes size_of(const RoutedTokens& tokens) { return Bytes(2 * tokens.rows * tokens.width); }

  static void permute(OperatorList& ops, const RoutedTokens& tokens, int senders) {
    const KernelCost cost = ops.costs.permute(size_of(tokens) * 2 * senders, 3);
    ops.add();
    ops.forward(cost);
    ops.backward(cost);
  }

  /// Tokens arrive in the order of their senders, and the GEMMs need them in the order of their experts.
  static void permute_received(OperatorList& ops, const RoutedTokens& tokens) {
    if (tokens.local_experts > 1 && ops.split.ep * ops.split.expert_tp > 1) permute(ops, tokens, ops.split.expert_tp);
  }

  static void exchange(OperatorList& ops, const RoutedTokens& tokens) {
    if (ops.split.ep > 1) ops.collective({Peers::Expert, Op::AllToAll, size_of(tokens)}, Op::AllToAll);
  }

  static Collective over_expert_tp(const OperatorList& ops, const RoutedTokens& tokens, Op op) {
    return {Peers::ExpertTensor, op, size_of(tokens) * ops.split.expert_tp};
  }
};

constexpr AllToAllDispatcher kAllToAllDispatcher;

}  // namespace

const Dispatcher& all_to_all_dispatcher() { return kAllToAllDispatcher; }

}  // namespace weft::layers
