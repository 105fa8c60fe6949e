// The three kinds of attention in DeepSeek-V4, with the weights of modeling_deepseek_v4.py in huggingface/transformers.
// Each attends to a short window. Heavily compressed attention (HCA) also attends to one pooled key for each block of
// earlier tokens. Compressed sparse attention (CSA) pools smaller blocks, and an indexer chooses among them.

#include <algorithm>
#include <iterator>

#include "core/unit_text.h"
#include "layers/kinds.h"
#include "layers/sparse_core.h"

namespace weft::layers {
namespace {

enum class Compression { None, Sparse, Heavy };

/// Pools every `ratio` tokens into one key, by a softmax over gates. Each token counts towards `overlap` keys.
void add_compressor(OperatorList& ops, double key_dim, double ratio, double overlap) {
  const double width = overlap * key_dim, values_and_gates = 2 * ops.tokens * width;
  ops.local_linear({ops.tokens, static_cast<double>(ops.model.hidden), 2 * width});
  Operator& pool = ops.elementwise(values_and_gates, 2, 4, 2);
  pool.parameters.replicated = ratio * width;  // The gates have a bias for each place in the block.
  pool.saved = Bytes(2 * values_and_gates);
  ops.norm(ops.tokens / ratio, key_dim).saved += Bytes(2 * ops.tokens / ratio * key_dim);
  gather_keys(ops, ops.tokens / ratio * key_dim);
}

class Compressed final : public Sublayer {
 public:
  constexpr Compressed(std::string_view name, std::string_view title, Compression compression)
      : Sublayer({.name = name, .title = title, .parameter_group = "attention", .unmeasured = true, .emits = false}),
        compression_(compression) {}

  [[nodiscard]] std::vector<cluster::Field<ModelSpec>> fields() const override {
    using C = CompressedAttention;
    constexpr auto kSection = &ModelSpec::compressed;
    std::vector<cluster::Field<ModelSpec>> all{
        section_field("compressed.query_rank", kSection, &C::query_rank, kMaxWidth),
        section_field("compressed.output_groups", kSection, &C::output_groups, kMaxHeads),
        section_field("compressed.output_rank", kSection, &C::output_rank, kMaxWidth),
        section_field("compressed.rope_dim", kSection, &C::rope_dim, kMaxHeads),
        section_field("compressed.window", kSection, &C::window, kMaxSeq),
        section_field("compressed.sparse_ratio", kSection, &C::sparse_ratio, kMaxSeq),
        section_field("compressed.heavy_ratio", kSection, &C::heavy_ratio, kMaxSeq)};
    if (compression_ == Compression::Sparse) std::ranges::move(indexer_fields(), std::back_inserter(all));
    return all;
  }

  void validate(const ModelSpec& model) const override {
    const CompressedAttention sizes = model.compressed.value_or(CompressedAttention{});
    require_size("heads", model.heads, 1, kMaxHeads);
    require_size("head_dim", model.head_dim, 1, kMaxHeads);
    require_size("compressed.query_rank", sizes.query_rank, 1, kMaxWidth);
    require_size("compressed.output_groups", sizes.output_groups, 1, model.heads);
    require_size("compressed.output_rank", sizes.output_rank, 1, kMaxWidth);
    require_size("compressed.rope_dim", sizes.rope_dim, 0, model.head_dim);
    require_size("compressed.window", sizes.window, 1, kMaxSeq);
    require_size("compressed.sparse_ratio", sizes.sparse_ratio, 1, kMaxSeq);
    require_size("compressed.heavy_ratio", sizes.heavy_ratio, 1, kMaxSeq);
    if (compression_ == Compression::Sparse) validate_indexer(model);
    if (model.kv_heads != 1) throw InputError(fmt::format("with '{}' layers, kv_heads must be 1", traits.name));
    if (model.heads % sizes.output_groups == 0) return;
    throw InputError(fmt::format("the heads ({}) must be divisible by 'compressed.output_groups' ({})", model.heads,
                                 sizes.output_groups));
  }

  [[nodiscard]] std::string summary(const ModelSpec& model) const override {
    const CompressedAttention& sizes = *model.compressed;
    std::string words = fmt::format("{} of size {} with one key, a window of {}", counted(model.heads, "head"),
                                    model.head_dim, counted(sizes.window, "token"));
    if (compression_ != Compression::None) words += ", and a key for every " + counted(ratio(sizes), "token");
    return compression_ == Compression::Sparse ? words + "; " + indexer_summary(model) : words;
  }

  /// Megatron-Core's rule, in transformer_config.py.
  [[nodiscard]] bool can_split(const ModelSpec& /*model*/, const LayerSplit& split, const SplitAbilities& /*framework*/,
                               Broken broken) const override {
    return split.tp == 1 || broken("DeepSeek-V4's kinds of attention run only with tp 1, not {}", split.tp);
  }

  void describe(OperatorList& ops, int /*window*/) const override {
    const ModelSpec& model = ops.model;
    const CompressedAttention& sizes = *model.compressed;
    const double hidden = model.hidden, heads = model.heads, head_dim = model.head_dim, rank = sizes.query_rank;
    const double queries = ops.tokens * heads * head_dim, rotated = ops.tokens * heads * sizes.rope_dim;

    ops.local_linear({ops.tokens, hidden, rank + head_dim});
    ops.norm(ops.tokens, rank).saved += ops.gemm_input(ops.tokens * rank);
    ops.norm(ops.tokens, head_dim);
    ops.column_linear({ops.tokens, rank, heads * head_dim});
    ops.norm(ops.tokens * heads, head_dim).parameters = {};
    ops.elementwise(rotated, 4, 4, 2).saved = Bytes(2 * (queries + ops.tokens * head_dim));
    if (ops.split.cp > 1) {
      const Bytes window(2 * head_dim * sizes.window * ops.context.micro_batch);
      ops.collective({Peers::Context, Op::SendRecv, window}, Op::SendRecv);
    }
    add_sparse_attention(ops, add_keys(ops)).parameters.split = heads;  // Each head has a sink.
    // The keys are also the values, so the output is rotated back.
    ops.elementwise(rotated, 4, 4).saved = Bytes(2 * queries);
    // Each group of heads has its own matrix. They are timed as one GEMM of the same arithmetic.
    const double grouped = static_cast<double>(sizes.output_groups) * sizes.output_rank;
    ops.column_linear({ops.tokens, heads * head_dim / sizes.output_groups, grouped});
    if (ops.scaling()) ops.last().saved = ops.gemm_input(queries);
    ops.row_linear({ops.tokens, grouped, hidden}).saved = ops.gemm_input(ops.tokens * grouped);
  }

 private:
  [[nodiscard]] int ratio(const CompressedAttention& sizes) const {
    return compression_ == Compression::Sparse ? sizes.sparse_ratio : sizes.heavy_ratio;
  }

  /// Adds the operators that make and choose the compressed keys, and returns all that a token attends to.
  SparseShape add_keys(OperatorList& ops) const {
    const ModelSpec& model = ops.model;
    const CompressedAttention& sizes = *model.compressed;
    // Context ranks hold consecutive slices, so the last has the most keys before it and sets the pace.
    const double seq = ops.context.seq, first = seq - seq / ops.split.cp, pooled = ratio(sizes);
    const KeysBefore keys{first / pooled, seq / pooled};
    SparseShape shape{static_cast<double>(model.heads), KeysBefore{first, seq}.mean(sizes.window), model.head_dim,
                      model.head_dim};
    if (compression_ == Compression::Heavy) {
      add_compressor(ops, model.head_dim, pooled, 1);
      shape.keys += keys.mean();
    } else if (compression_ == Compression::Sparse) {
      add_compressor(ops, model.head_dim, pooled, 2);
      add_compressor(ops, model.indexer->head_dim, pooled, 2);
      add_indexer(ops, sizes.query_rank, keys, shape);
      shape.keys += keys.mean(model.indexer->top_k);
    }
    return shape;
  }

  Compression compression_;
};

constexpr Compressed kLocalMqa("local_mqa", "Local MQA", Compression::None);
constexpr Compressed kCsa("csa", "CSA", Compression::Sparse);
constexpr Compressed kHca("hca", "HCA", Compression::Heavy);

}  // namespace

const Sublayer& local_mqa() { return kLocalMqa; }
const Sublayer& csa() { return kCsa; }
const Sublayer& hca() { return kHca; }

}  // namespace weft::layers
