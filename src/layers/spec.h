#pragma once

// The sizes and switches of a model, as a model file or an importer gives them. Layer kinds read theirs from here.

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/fields.h"
#include "core/enum_names.h"

namespace weft::layers {

// Stated limits, set well above any model so far.
inline constexpr int kMaxLayers = 4096;
inline constexpr int kMaxWidth = 1 << 22;  ///< Also of the vocabulary.
inline constexpr int kMaxHeads = 1 << 14;  ///< Also of a head's size, and of the number of experts.
inline constexpr int kMaxSeq = 1 << 24;
inline constexpr int kMaxResidualStreams = 64;

/// Multi-head latent attention, as in DeepSeek-V2 and V3.
struct LatentAttention {
  int query_rank = 0;  ///< 0 when queries are not compressed.
  int kv_rank = 0;
  int nope_dim = 0, rope_dim = 0, value_dim = 0;  ///< Per head.
};

/// The small attention that chooses which keys each token of a sparse attention layer attends to.
struct Indexer {
  int heads = 0, head_dim = 128;
  int top_k = 0;
};

/// The attention of DeepSeek-V4, whose defaults these are. All heads share one key, which is also the value.
struct CompressedAttention {
  int query_rank = 0;
  int output_groups = 8, output_rank = 0;   ///< Each group of heads is projected to this rank, and then to the output.
  int rope_dim = 64;                        ///< The part of each head that is rotated.
  int window = 128;                         ///< The latest tokens, which every layer attends to uncompressed.
  int sparse_ratio = 4, heavy_ratio = 128;  ///< The tokens that make one key, in a `csa` layer and in an `hca` layer.
};

/// Linear attention by the gated delta rule.
struct GatedDelta {
  int key_heads = 0, value_heads = 0;
  int key_dim = 128, value_dim = 128;
  int conv = 4;  ///< The tokens that the convolution spans.
  /// Above 0 in Kimi Delta Attention, where each key dimension has its own decay, and both gates have this rank.
  int gate_rank = 0;
};

/// The Mamba-2 mixer. The defaults are those of Megatron-Core.
struct StateSpace {
  int heads = 0, head_dim = 64;
  int groups = 8;   ///< The heads of a group share their B and C matrices.
  int state = 128;  ///< The state's size for each of a head's values.
  int conv = 4;     ///< The tokens that the convolution spans.
  int chunk = 128;  ///< The tokens that the scan takes at a time.
  bool conv_bias = true;
  bool bias = false;  ///< In the two GEMMs.
};

struct Experts {
  int count = 0;
  int top_k = 0;
  int ffn = 0;           ///< The width of one expert.
  int shared_ffn = 0;    ///< The width of all shared experts together.
  int dense_layers = 0;  ///< Leading layers that have the dense MLP instead.
  int latent = 0;        ///< The narrower width that tokens have on their way through the routed experts; 0 for none.
  /// A token first picks `top_groups` of so many equal groups, and then experts within those; 0 for no such limit.
  int groups = 0, top_groups = 0;
};

struct SlidingWindow {
  int tokens = 0;
  int full_every = 0;            ///< Every so many layers, one attends to the whole sequence; 0 for none.
  int full_shift = 0;            ///< The first such layer comes this many earlier than `full_every`.
  int first_layer = 0;           ///< The layers before this one attend to the whole sequence too.
  std::vector<int> full_layers;  ///< And so do these, which count from 0.
  bool chunked = false;          ///< A token attends within its own chunk of `tokens`, not to the latest so many.
  int kv_heads = 0, head_dim = 0, value_dim = 0;  ///< Of the windowed layers; 0 where they are the model's.

  [[nodiscard]] bool has_own_heads() const { return kv_heads > 0 || head_dim > 0 || value_dim > 0; }
  [[nodiscard]] bool covers(int layer) const {
    return layer >= first_layer && (full_every == 0 || (layer + 1 + full_shift) % full_every != 0) &&
           std::ranges::count(full_layers, layer) == 0;
  }
};

enum class Norm { Rms, Layer };
inline constexpr EnumNames<Norm, 2> kNormNames{"norm", {"rms", "layer"}};

struct ModelSpec {
  std::string name;
  std::string description;
  std::string family;  ///< Its Hugging Face `model_type`, where a framework has rules for that type alone.
  int layers = 0, hidden = 0;
  int heads = 0, kv_heads = 0;
  int head_dim = 0;   ///< Of queries and keys; with latent attention, `nope_dim + rope_dim`.
  int value_dim = 0;  ///< Of values, where it is not `head_dim`.
  int ffn = 0;        ///< 0 when no layer has a dense MLP.
  bool gated_mlp = false;
  int vocab = 0;
  bool tied_embeddings = false;
  /// The kinds in each layer, such as "attention+mlp", repeated to fill the model. If it is empty, every layer has
  /// attention and an MLP, of the kinds that `latent`, `indexer` and `experts` imply.
  std::vector<std::string> pattern;
  std::optional<LatentAttention> latent;
  std::optional<Indexer> indexer;
  std::optional<CompressedAttention> compressed;
  std::optional<GatedDelta> delta;
  std::optional<StateSpace> mamba2;
  std::optional<Experts> experts;
  std::optional<SlidingWindow> window;

  Norm norm = Norm::Rms;
  int norms_per_layer = 2;            ///< In a layer with a mixer and an MLP: 1 in Falcon, 4 in Gemma 2 and 3.
  bool qk_norm = false;               ///< A norm on each head's queries and keys.
  bool qk_norm_across_heads = false;  ///< That norm takes all of a token's heads together.
  bool attention_gate = false;        ///< A projection as wide as attention's output gates it.
  bool keys_are_values = false;       ///< In layers without a window, one projection makes both.
  int residual_streams = 1;           ///< Above 1, hyper-connections mix so many copies of the hidden state.
  bool qkv_bias = false, output_bias = false, mlp_bias = false;
  bool rotary = true;
  int learned_positions = 0;       ///< Rows of the position embedding.
  bool dropout = false;            ///< After attention and after the MLP.
  bool attention_dropout = false;  ///< On the attention probabilities.
  int mtp_layers = 0;              ///< For multi-token prediction. A job's recipe sets it; files do not.
  std::optional<int> trained_seq;  ///< The default sequence length.
  std::string left_out;            ///< Parts of the published model that are not counted, such as a vision tower.
  std::string assumed;             ///< What its config could not settle, for a warning.

  /// The values of each token that pass from one layer to the next.
  [[nodiscard]] double residual_width() const { return static_cast<double>(hidden) * residual_streams; }
};

/// A model file's key in a section that only some models have. Setting the key makes the section.
template <typename Section, typename Value>
cluster::Field<ModelSpec> section_field(std::string key, std::optional<Section> ModelSpec::* section,
                                        Value Section::* member, const cluster::ValueKind<Value>& kind) {
  return {std::move(key),
          [=](ModelSpec& spec, const cluster::Setting& setting) {
            Section value = (spec.*section).value_or(Section{});
            value.*member = kind.parse(setting.value);
            spec.*section = value;
          },
          [=](const ModelSpec& spec) { return spec.*section ? kind.format(*(spec.*section).*member) : ""; }};
}

template <typename Section>
cluster::Field<ModelSpec> section_field(std::string key, std::optional<Section> ModelSpec::* section,
                                        int Section::* member, int most) {
  return section_field(std::move(key), section, member, cluster::kinds::whole(0, most));
}

/// The same key, left out of a file while it has its usual value, which is spelt as in a file.
cluster::Field<ModelSpec> rare_field(const cluster::Field<ModelSpec>& field, const std::string& usual);

/// Throws InputError with the key if its value is out of this range.
void require_size(std::string_view key, int value, int least, int most);

}  // namespace weft::layers
