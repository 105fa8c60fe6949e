// Saved tensors are counted as in Korthikanti et al. 2022 (arXiv 2205.05198), section 4: values take 2 bytes, and
// dropout masks 1.

#include "layers/attention.h"

#include <algorithm>
#include <cmath>

#include "layers/kinds.h"

namespace weft::layers {
namespace {

// Two batched GEMMs around a softmax over the whole square of scores, which goes through memory at each step.
void add_unfused_attention(OperatorList& ops, const AttentionShape& shape) {
  const double queries = shape.queries, keys = ops.context.seq;
  const double scores = shape.heads * queries * keys;
  const auto gemm = [&](double m, double n, double k) { return ops.costs.gemm({m, n, k, shape.heads}); };
  const bool fused = ops.context.kernels.fused_softmax;
  KernelCost forward = gemm(queries, keys, shape.key_dim) + gemm(queries, shape.value_dim, keys) +
                       ops.costs.elementwise(Bytes(scores * (fused ? 3 : 13)), fused ? 1 : 3);
  KernelCost backward = gemm(queries, keys, shape.value_dim) + gemm(keys, shape.value_dim, queries) +
                        gemm(queries, shape.key_dim, keys) + gemm(keys, shape.key_dim, queries) +
                        ops.costs.elementwise(Bytes(scores * (fused ? 4 : 15)), fused ? 1 : 3);
  if (ops.model.attention_dropout) {
    forward += ops.costs.elementwise(Bytes(scores * 5), 1);
    backward += ops.costs.elementwise(Bytes(scores * 5), 1);
  }
  const KernelCost reorder = ops.costs.elementwise(Bytes(4 * shape.heads * queries * shape.value_dim), 1);
  ops.forward(forward + reorder);
  ops.backward(backward + reorder);
}

// Each rank passes keys and values on while it attends to the block at hand, and backward their gradients too. The
// sequence is dealt in 2 x cp slices, so every step has the same causal work (Transformer Engine's `p2p` scheme).
void add_ring_attention(OperatorList& ops, const AttentionShape& shape, Bytes keys_and_values, double reach) {
  const int steps = std::min(ops.split.cp, 1 + static_cast<int>(std::ceil(reach / shape.queries)));
  AttentionShape block = shape;
  block.keys /= steps;
  const Bytes output(2 * shape.heads * shape.queries * shape.value_dim);
  const KernelCost forward = ops.costs.attention_forward(block);
  const KernelCost backward = ops.costs.attention_backward(block);
  for (int step = 1; step < steps; ++step) {
    ops.forward(forward, Collective{Peers::Context, Op::SendRecv, keys_and_values});
    ops.backward(backward, Collective{Peers::Context, Op::SendRecv, keys_and_values * 2});
  }
  // The steps' partial results are then merged.
  ops.forward(forward + ops.costs.elementwise(output * 3 * steps, 2 * steps));
  ops.backward(backward + ops.costs.elementwise((output + keys_and_values) * 3 * steps, 2 * steps));
}

bool exchanges_context(const OperatorList& ops, ContextExchange kind) {
  return ops.split.cp > 1 && ops.context.context_exchange == kind;
}

/// Flash attention saves one FP32 sum for each query. Otherwise the probabilities are saved, with dropout's mask and
/// output.
void count_core_memory(OperatorList& ops, double heads, const HeadSizes& sizes) {
  const FrameworkKernels& kernels = ops.context.kernels;
  const double queries = ops.tokens * heads;
  const double per_score = (kernels.fused_softmax ? 2 : 6) + (ops.model.attention_dropout ? 3 : 0);
  Operator& core = ops.last();
  core.saved = Bytes(queries * (kernels.flash_attention ? 4 : ops.context.seq * per_score));
  core.saved_output = core.saved;
  core.gradients = Bytes(kernels.flash_attention ? 0 : 4 * queries * ops.context.seq);
  if (ops.split.cp == 1) return;
  // The buffers hold keys, values and their gradients: the whole sequence's, or the ring's current and next block.
  const double width = static_cast<double>(sizes.kv_heads) * (sizes.key_dim + sizes.value_dim) / ops.split.tp;
  core.buffers =
      Bytes(4 * ops.tokens * width * (exchanges_context(ops, ContextExchange::AllGather) ? ops.split.cp : 2));
}

/// The keys that a query attends to, on average, if it reaches back so far at most.
double mean_keys_in_reach(double seq, double reach, bool chunked) {
  if (!chunked) return reach - reach * reach / (2 * seq);
  const double last_chunk = std::fmod(seq, reach);
  return ((seq - last_chunk) * reach + last_chunk * last_chunk) / (2 * seq);
}

void add_attention_core(OperatorList& ops, double heads, double kv_heads, const HeadSizes& sizes, int window) {
  const double seq = ops.context.seq, ranks = ops.split.cp;
  const double document = std::min<double>(seq, ops.context.document.value_or(ops.context.seq));
  const double reach = window > 0 ? std::min<double>(window, document) : document;
  const bool chunked = window > 0 && ops.model.window && ops.model.window->chunked;
  const int value_dim = sizes.value_dim;
  AttentionShape shape{heads * ops.context.micro_batch,
                       seq / ranks,
                       mean_keys_in_reach(document, reach, chunked),
                       sizes.key_dim,
                       value_dim,
                       ops.context.quantization.attention};
  const Bytes keys_and_values(2 * ops.tokens * kv_heads * (shape.key_dim + value_dim));
  if (exchanges_context(ops, ContextExchange::AllToAll)) {
    swap_heads_for_tokens(ops, {heads * shape.key_dim, kv_heads * shape.key_dim, kv_heads * value_dim});
    shape.heads /= ranks;
    shape.queries = seq;
  }
  if (exchanges_context(ops, ContextExchange::AllGather)) {
    const Collective gather{Peers::Context, Op::AllGather, keys_and_values * ranks};
    ops.collective(gather, Op::ReduceScatter);
    ops.backward({}, gather);
  }
  ops.add().part = Module::CoreAttention;
  ops.last().result = Bytes(2 * ops.tokens * heads * value_dim);
  ops.last().mixing_flops = Flops(2 * shape.heads * shape.queries * shape.keys * (shape.key_dim + value_dim));
  count_core_memory(ops, heads, sizes);
  if (exchanges_context(ops, ContextExchange::Ring)) {
    add_ring_attention(ops, shape, keys_and_values, reach);
  } else if (ops.context.kernels.flash_attention) {
    ops.forward(ops.costs.attention_forward(shape));
    ops.backward(ops.costs.attention_backward(shape));
  } else {
    add_unfused_attention(ops, shape);
  }
  if (!exchanges_context(ops, ContextExchange::AllToAll)) return;
  swap_heads_for_tokens(ops, {heads * value_dim});
  ops.last().saved = Bytes(2 * ops.tokens * heads * value_dim);  // The output is saved on both sides of the exchange.
}

/// `saved` is the number of queries' and keys' values that the norm keeps for the backward pass.
void add_qk_norm(OperatorList& ops, double own_heads, const HeadSizes& sizes, double saved) {
  Operator& norm = ops.norm(ops.tokens * own_heads, sizes.key_dim);
  norm.saved = ops.norm_input(saved);
  if (!ops.model.qk_norm_across_heads) {
    norm.parameters.replicated *= 2;  // Queries and keys each have their own scale.
    return;
  }
  norm.parameters = {.split = norm.parameters.replicated * (ops.model.heads + sizes.kv_heads) / ops.split.tp};
  // TP ranks add up each token's two sums of squares.
  if (ops.split.tp > 1) ops.collective({Peers::Tensor, Op::AllReduce, Bytes(8 * ops.tokens)}, Op::AllReduce);
}

std::string head_words(int heads, const HeadSizes& sizes) {
  std::string words = fmt::format("{} of size {}", counted(heads, "head"), sizes.key_dim);
  if (sizes.kv_heads != heads) words += ", " + counted(sizes.kv_heads, "key-value head");
  if (sizes.value_dim != sizes.key_dim) words += fmt::format(", values of size {}", sizes.value_dim);
  return sizes.keys_are_values ? words + ", keys as values" : words;
}

constexpr Attention kAttention("attention");

}  // namespace

const Sublayer& attention() { return kAttention; }

HeadSizes head_sizes(const ModelSpec& model, bool windowed) {
  const auto either = [](int own, int usual) { return own > 0 ? own : usual; };
  if (!windowed || !model.window) {
    return {model.kv_heads, model.head_dim, either(model.value_dim, model.head_dim), model.keys_are_values};
  }
  const int key_dim = either(model.window->head_dim, model.head_dim);
  return {either(model.window->kv_heads, model.kv_heads), key_dim,
          either(model.window->value_dim, either(model.value_dim, key_dim))};
}

void swap_heads_for_tokens(OperatorList& ops, std::initializer_list<double> widths) {
  if (ops.split.cp == 1) return;
  for (const double width : widths) {
    ops.collective({Peers::Context, Op::AllToAll, Bytes(2 * ops.tokens * width)}, Op::AllToAll);
    ops.elementwise(ops.tokens * width, 8, 8, 2);
  }
}

std::string window_summary(const ModelSpec& model, int windowed_layers) {
  const SlidingWindow& window = *model.window;
  std::string words = fmt::format("{} of {} in {}", window.chunked ? "chunks" : "a window",
                                  counted(window.tokens, "token"), counted(windowed_layers, "layer"));
  if (!window.has_own_heads() && !model.keys_are_values) return words;
  return words + ", with " + head_words(model.heads, head_sizes(model, true));
}

std::vector<cluster::Field<ModelSpec>> Attention::fields() const {
  using M = ModelSpec;
  const auto flag = [](const char* key, bool M::* member) {
    return rare_field(cluster::field<M>(key, member, cluster::kinds::yes_or_no()), "false");
  };
  const auto of_window = [](const char* key, int SlidingWindow::* member) {
    return rare_field(section_field(key, &M::window, member, kMaxHeads), "0");
  };
  return {rare_field(cluster::field<M>("value_dim", &M::value_dim, cluster::kinds::whole(0, kMaxHeads)), "0"),
          flag("attention_gate", &M::attention_gate),
          flag("keys_are_values", &M::keys_are_values),
          flag("qk_norm_across_heads", &M::qk_norm_across_heads),
          of_window("window.kv_heads", &SlidingWindow::kv_heads),
          of_window("window.head_dim", &SlidingWindow::head_dim),
          of_window("window.value_dim", &SlidingWindow::value_dim)};
}

void Attention::validate(const ModelSpec& model) const {
  require_size("heads", model.heads, 1, kMaxHeads);
  if (model.window) require_size("window.tokens", model.window->tokens, 1, kMaxSeq);
  if (model.qk_norm_across_heads && !model.qk_norm) throw InputError("'qk_norm_across_heads' needs 'qk_norm: true'");
  for (const bool windowed : {false, true}) {
    const HeadSizes sizes = head_sizes(model, windowed);
    const std::string section = windowed ? "window." : "";
    require_size(section + "kv_heads", sizes.kv_heads, 1, model.heads);
    require_size(section + "head_dim", sizes.key_dim, 1, kMaxHeads);
    require_size(section + "value_dim", sizes.value_dim, 1, kMaxHeads);
    if (sizes.keys_are_values && sizes.value_dim != sizes.key_dim) {
      throw InputError("with 'keys_are_values', 'value_dim' must equal 'head_dim'");
    }
    if (model.heads % sizes.kv_heads == 0) continue;
    throw InputError(
        fmt::format("the heads ({}) must be divisible by the key-value heads ({})", model.heads, sizes.kv_heads));
  }
}

std::string Attention::summary(const ModelSpec& model) const {
  return head_words(model.heads, head_sizes(model, false)) + (model.attention_gate ? ", a gated output" : "");
}

bool Attention::can_split(const ModelSpec& model, const LayerSplit& split, const SplitAbilities& framework,
                          Broken broken) const {
  const int tp = split.tp;
  if (model.heads % tp != 0) return broken("the attention heads ({}) must be divisible by tp ({})", model.heads, tp);
  const auto divides = [&](int kv_heads) {
    if (kv_heads % tp != 0 && !(framework.tp_above_kv_heads && tp % kv_heads == 0)) {
      return broken("the key-value heads ({}) must be {} tp ({})", kv_heads,
                    framework.tp_above_kv_heads ? "a multiple or a divisor of" : "divisible by", tp);
    }
    if (split.cp == 1 || framework.context_exchange != ContextExchange::AllToAll) return true;
    return kv_heads % (tp * split.cp) == 0 ||
           broken("with all-to-all context parallelism, the key-value heads ({}) must be divisible by tp x cp ({})",
                  kv_heads, tp * split.cp);
  };
  return divides(model.kv_heads) && (!model.window || model.window->kv_heads == 0 || divides(model.window->kv_heads));
}

Attention::Projection Attention::project(OperatorList& ops, const Heads& heads) const {
  const ModelSpec& model = ops.model;
  const HeadSizes& sizes = heads.sizes;
  const double per_query_head = sizes.key_dim + (model.attention_gate ? sizes.value_dim : 0);
  const double per_kv_head = sizes.key_dim + (sizes.keys_are_values ? 0 : sizes.value_dim);
  Operator& qkv =
      ops.column_linear({ops.tokens, static_cast<double>(model.hidden),
                         heads.query * per_query_head + heads.kv * per_kv_head, model.qkv_bias, true, 0, 3});
  // Ranks that share a key-value head each compute all of it, but each stores only a slice of its weights.
  qkv.parameters.split = (model.hidden + (model.qkv_bias ? 1.0 : 0.0)) *
                         (model.heads * per_query_head + sizes.kv_heads * per_kv_head) / ops.split.tp;
  return {.value_dim = sizes.value_dim, .gated = model.attention_gate};
}

void Attention::describe(OperatorList& ops, int window) const {
  const ModelSpec& model = ops.model;
  const FrameworkKernels& kernels = ops.context.kernels;
  HeadSizes sizes = head_sizes(model, window > 0);
  const Heads heads{static_cast<double>(model.heads) / ops.split.tp,
                    std::max(1.0, static_cast<double>(sizes.kv_heads) / ops.split.tp), sizes};
  const auto [value_dim, concatenates, gated] = project(ops, heads);
  sizes.value_dim = value_dim;
  const double queries_and_keys = ops.tokens * (heads.query + heads.kv) * sizes.key_dim;
  // Without flash attention, keys and values are saved once for each query head.
  const double saved_kv_heads = kernels.flash_attention ? heads.kv : heads.query;
  const double saved_queries_and_keys = ops.tokens * (heads.query + saved_kv_heads) * sizes.key_dim;
  const double output = ops.tokens * heads.query * value_dim;

  if (model.qk_norm) add_qk_norm(ops, heads.query + heads.kv, sizes, saved_queries_and_keys);
  const bool fused = kernels.fused_rotary;
  // Latent attention can make its queries, keys and values again from their small latents.
  const std::optional<Module> part = concatenates ? std::optional(Module::MlaUpProjection) : std::nullopt;
  if (model.rotary) ops.elementwise(queries_and_keys, fused ? 4 : 22, fused ? 4 : 22, fused ? 2 : 10).part = part;
  // The gradients of queries, keys and values are joined again for the projection's backward pass.
  Operator& join = ops.elementwise(queries_and_keys + ops.tokens * heads.kv * value_dim, concatenates ? 4 : 0, 4);
  join.saved = Bytes(2 * (saved_queries_and_keys + ops.tokens * saved_kv_heads * value_dim + output));
  join.part = part;
  join.saved_output = join.saved - Bytes(2 * output);
  join.offloads = true;
  // torch.compile saves V as a view, which keeps Q and K from before their rotation, and it transposes the output.
  if (kernels.compiled) join.saved += Bytes(2 * (saved_queries_and_keys + output));

  add_attention_core(ops, heads.query, heads.kv, sizes, window);
  if (gated) ops.elementwise(output, 6, 10).saved = Bytes(2 * output);
  ops.row_linear({ops.tokens, heads.query * value_dim, static_cast<double>(model.hidden), model.output_bias});
  // In 16 bits and without a gate, it shares the core's output.
  if (ops.scaling() || gated) ops.last().saved = ops.gemm_input(output);
}

}  // namespace weft::layers
