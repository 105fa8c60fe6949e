// DeepSeek Sparse Attention: latent attention in which an indexer chooses each token's keys. The weights are those of
// modeling_deepseek_v32.py in huggingface/transformers. It runs in Megatron-Core's absorbed form: the heads attend to
// the compressed keys themselves, and the matrix that would expand those is applied to the queries and the output.

#include <algorithm>
#include <iterator>

#include "layers/kinds.h"
#include "layers/sparse_core.h"

namespace weft::layers {
namespace {

/// A matrix for each head, between its own size and the compressed one. It is timed as one GEMM of the same arithmetic.
void add_absorbed_linear(OperatorList& ops, double heads, double head_dim, double kv_rank) {
  const double compressed = heads * kv_rank;
  ops.local_linear({.tokens = ops.tokens, .in = head_dim, .out = compressed, .low_precision = false}).parameters = {
      .split = head_dim * compressed};
}

class Dsa final : public Sublayer {
 public:
  constexpr Dsa()
      : Sublayer({.name = "dsa", .title = "DSA", .parameter_group = "attention", .unmeasured = true, .emits = false}) {}

  [[nodiscard]] std::vector<cluster::Field<ModelSpec>> fields() const override {
    std::vector<cluster::Field<ModelSpec>> all = mla().fields();
    std::ranges::move(indexer_fields(), std::back_inserter(all));
    return all;
  }

  void validate(const ModelSpec& model) const override {
    mla().validate(model);
    require_size("latent.query_rank", model.latent->query_rank, 1, kMaxWidth);
    validate_indexer(model);
  }

  [[nodiscard]] std::string summary(const ModelSpec& model) const override {
    return mla().summary(model) + "; " + indexer_summary(model);
  }

  /// Context parallelism always gathers the keys, so it puts no limit on the heads.
  [[nodiscard]] bool can_split(const ModelSpec& model, const LayerSplit& split, const SplitAbilities& /*framework*/,
                               Broken broken) const override {
    return mla().can_split(model, split, {.context_exchange = ContextExchange::AllGather}, broken);
  }

  void describe(OperatorList& ops, int /*window*/) const override {
    const ModelSpec& model = ops.model;
    const LatentAttention& latent = *model.latent;
    const double hidden = model.hidden, query_rank = latent.query_rank, kv_rank = latent.kv_rank;
    const double heads = static_cast<double>(model.heads) / ops.split.tp, index_dim = model.indexer->head_dim;
    const KeysBefore keys{0, static_cast<double>(ops.context.seq)};
    const SparseShape shape{heads, keys.mean(model.indexer->top_k), latent.kv_rank + latent.rope_dim, latent.kv_rank};

    ops.local_linear({ops.own_tokens, hidden, query_rank + shape.key_dim});
    ops.norm(ops.own_tokens, query_rank).saved += ops.gemm_input(ops.own_tokens * query_rank);
    ops.norm(ops.own_tokens, kv_rank);
    ops.column_linear({ops.tokens, query_rank, heads * model.head_dim});
    add_absorbed_linear(ops, heads, latent.nope_dim, kv_rank);
    // The rotated part of each query is joined to the absorbed part.
    ops.elementwise(ops.tokens * heads * shape.key_dim, 4, 4, 3).saved =
        Bytes(2 * ops.tokens * (heads * (latent.nope_dim + shape.key_dim) + shape.key_dim + index_dim));
    // Every TP rank needs all tokens' keys, and the indexer their hidden states.
    if (ops.split.sp) ops.collective(ops.tensor_collective(Op::AllGather, hidden + shape.key_dim), Op::ReduceScatter);
    ops.local_linear({ops.tokens, hidden, index_dim});
    ops.norm(ops.tokens, index_dim).parameters.replicated = 2 * index_dim;  // It is a layer norm.
    gather_keys(ops, ops.tokens * (shape.key_dim + index_dim));
    add_indexer(ops, query_rank, keys, shape);

    Operator& core = add_sparse_attention(ops, shape);
    core.part = Module::CoreAttention;
    // The absorbed form does more arithmetic than the model needs, and MFU does not credit it.
    core.mixing_flops = Flops(2 * ops.tokens * heads * shape.keys * (model.head_dim + latent.value_dim));
    add_absorbed_linear(ops, heads, latent.value_dim, kv_rank);
    ops.last().saved = Bytes(2 * ops.tokens * heads * kv_rank);
    const double output = heads * latent.value_dim;
    ops.row_linear({ops.tokens, output, hidden, model.output_bias}).saved = ops.gemm_input(ops.tokens * output);
  }
};

constexpr Dsa kDsa;

}  // namespace

const Sublayer& dsa() { return kDsa; }

}  // namespace weft::layers
