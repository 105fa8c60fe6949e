#include "model/totals.h"

#include <algorithm>
#include <cmath>

namespace weft::model {
namespace {

double active_parameters(const layers::Operator& op) {
  return op.parameters.split + op.parameters.replicated + op.parameters.experts * op.active_share;
}

/// Calls `visit(block, op, count)` for each operator of one sequence, with the number of times that the model runs it.
template <typename Visit>
void for_each_operator(const Model& model, int seq, Visit visit) {
  const layers::LayerContext whole{.seq = seq, .vocab = model.spec().vocab};
  const layers::KernelCosts free;
  layers::OperatorList ops(model.spec(), whole, free);
  BlockCounts counts = model.all_layers();
  counts[slot(Block::Embedding)] = counts[slot(Block::Head)] = 1;
  for (std::size_t block = 0; block < kBlocks; ++block) {
    if (counts[block] == 0) continue;
    model.describe(ops, static_cast<Block>(block));
    for (const layers::Operator& op : ops.operators()) visit(static_cast<Block>(block), op, counts[block]);
  }
}

}  // namespace

ParameterCount count_parameters(const Model& model) {
  ParameterCount count;
  for_each_operator(model, 1, [&](Block block, layers::Operator op, int times) {
    auto& [split, replicated, experts] = op.parameters;
    if (block == Block::Head && model.spec().tied_embeddings) split = 0;
    count.total += times * (split + replicated + experts);
    count.active += times * active_parameters(op);
    count.experts += times * experts;
    (block == Block::Embedding ? count.embedding : count.other) += times * replicated;
    if (block == Block::Embedding) count.embedding += split;
    if (block == Block::Head) count.head += split;
    if (op.owner == nullptr) return;
    const std::string_view name = op.owner->traits.parameter_group;
    auto group = std::ranges::find(count.layers, name, &std::pair<std::string_view, double>::first);
    if (group == count.layers.end()) group = count.layers.emplace(group, name, 0);
    group->second += times * split;
  });
  count.active = std::round(count.active);
  return count;
}

Flops flops_per_token(const Model& model, int seq, bool frozen) {
  Flops all;
  for_each_operator(model, seq, [&](Block block, const layers::Operator& op, int times) {
    // The embedding only looks rows up, and of the head only its GEMM counts.
    if (block == Block::Embedding) return;
    const double weights = block == Block::Head ? op.parameters.split : active_parameters(op);
    all += (Flops(2 * weights) * (frozen ? 2 : 3) + op.mixing_flops / seq * 3) * times;
  });
  return all;
}

}  // namespace weft::model
