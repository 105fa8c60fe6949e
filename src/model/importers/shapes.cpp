#include "model/importers/shapes.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/text.h"

namespace weft::model {
using namespace layers;
namespace {

/// The evenly spaced full-attention layers that the first two suggest.
SlidingWindow spaced_window(int tokens, int layers, const LayerTest& windowed) {
  const auto next = [&](int layer, bool wanted) {
    while (layer < layers && windowed(layer) != wanted) ++layer;
    return layer;
  };
  SlidingWindow window{.tokens = tokens, .first_layer = next(0, true)};
  const int full = next(window.first_layer, false);
  if (full == layers) return window;
  const int second = next(full + 1, false), place = full + 1;
  window.full_every = second == layers ? std::max(place, layers - full) : second - full;
  window.full_shift = (window.full_every - place % window.full_every) % window.full_every;
  return window;
}

bool covers_exactly(const SlidingWindow& window, int layers, const LayerTest& windowed) {
  for (int layer = 0; layer < layers; ++layer) {
    if (window.covers(layer) != windowed(layer)) return false;
  }
  return true;
}

void keep_one_period(std::vector<std::string>& pattern) {
  for (std::ptrdiff_t period = 1; period < std::ssize(pattern); ++period) {
    if (std::ssize(pattern) % period != 0 || !std::equal(pattern.begin() + period, pattern.end(), pattern.begin()))
      continue;
    return pattern.resize(static_cast<std::size_t>(period));
  }
}

}  // namespace

int scaled_width(int width, double factor) { return static_cast<int>(std::clamp(width * factor, 0.0, 2e9)); }

int read_period(const ModelConfig& config, const char* key, int fallback) {
  const int period = config.whole({key}).value_or(fallback);
  if (period == 0) throw InputError(fmt::format("'{}' is 0, and must be at least 1", key));
  return period;
}

int head_size(const ModelConfig& config, const ModelSpec& model) {
  if (const auto size = config.whole({"head_dim"})) return *size;
  if (model.heads > 0 && model.hidden % model.heads == 0) return model.hidden / model.heads;
  throw InputError(fmt::format("the hidden size ({}) is not divisible by the heads ({}), and there is no 'head_dim'",
                               model.hidden, model.heads));
}

ModelSpec basic_shape(const ModelConfig& config) {
  ModelSpec model;
  model.layers = config.required({"num_hidden_layers", "n_layer", "n_layers"});
  require_size("layers", model.layers, 1, kMaxLayers);
  model.hidden = config.required({"hidden_size", "n_embd", "n_embed", "d_model"});
  model.heads = config.required({"num_attention_heads", "n_head", "n_heads"});
  model.kv_heads = config.whole({"num_key_value_heads"}).value_or(model.heads);
  model.vocab = config.required({"vocab_size"});
  return model;
}

ModelSpec llama_without_mlp(const ModelConfig& config, int head_dim) {
  ModelSpec model = basic_shape(config);
  model.head_dim = head_dim > 0 ? config.whole({"head_dim"}).value_or(head_dim) : head_size(config, model);
  model.gated_mlp = true;
  model.tied_embeddings = config.flag({"tie_word_embeddings"}, false);
  model.qkv_bias = model.output_bias = config.flag({"attention_bias"}, false);
  model.mlp_bias = config.flag({"mlp_bias"}, false);
  model.attention_dropout = config.number({"attention_dropout"}, 0) > 0;
  return model;
}

ModelSpec llama_with_head_size(const ModelConfig& config, int head_dim) {
  ModelSpec model = llama_without_mlp(config, head_dim);
  model.ffn = config.required({"intermediate_size"});
  return model;
}

ModelSpec llama(const ModelConfig& config) { return llama_with_head_size(config, 0); }

ModelSpec latent_shape(const ModelConfig& config) {
  ModelSpec model = llama_without_mlp(config, 1);
  model.latent =
      LatentAttention{.query_rank = config.mentions("q_lora_rank") ? config.whole({"q_lora_rank"}).value_or(0) : 1536,
                      .kv_rank = config.required({"kv_lora_rank"}),
                      .nope_dim = config.required({"qk_nope_head_dim"}),
                      .rope_dim = config.required({"qk_rope_head_dim"}),
                      .value_dim = config.required({"v_head_dim"})};
  model.head_dim = model.latent->nope_dim + model.latent->rope_dim;
  model.kv_heads = model.heads;
  return model;
}

std::vector<std::string> layer_list(const ModelConfig& config, const char* key, const ModelSpec& model,
                                    std::initializer_list<std::string_view> known) {
  std::vector<std::string> list = config.items(key);
  for (const std::string& item : list) {
    if (std::ranges::count(known, item) > 0) continue;
    throw InputError(fmt::format("weft cannot model the layer {} in '{}'", in_quotes(item), key));
  }
  if (std::ssize(list) >= model.layers) return list;
  throw InputError(fmt::format("'num_hidden_layers' is {}, but '{}' has {}; make them agree", model.layers, key,
                               counted(std::ssize(list), "layer")));
}

LayerTest layers_with(std::vector<std::string> list, std::vector<std::string> wanted) {
  return [list = std::move(list), wanted = std::move(wanted)](int layer) {
    return std::ranges::count(wanted, list.at(static_cast<std::size_t>(layer))) > 0;
  };
}

LayerTest listed_layers(const ModelConfig& config, const char* key, int first_number) {
  std::vector<std::string> numbers = config.items(key);
  for (const std::string& number : numbers) {
    if (!number.empty() && number.find_first_not_of("0123456789") == std::string::npos) continue;
    throw InputError(fmt::format("'{}' has {}, and must list the numbers of layers", key, in_quotes(number)));
  }
  return [numbers = std::move(numbers), first_number](int layer) {
    return std::ranges::count(numbers, std::to_string(layer + first_number)) > 0;
  };
}

void read_window(const ModelConfig& config, ModelSpec& model, SlidingWindow pattern) {
  if (config.mentions("sliding_window")) pattern.tokens = config.whole({"sliding_window"}).value_or(0);
  if (pattern.tokens == 0) return;
  const int listed = static_cast<int>(config.items("layer_types").size());
  if (listed == 0) {
    if (pattern.first_layer < model.layers) model.window = pattern;
    return;
  }
  const auto windowed = [&](int layers) {
    return layers_with(layer_list(config, "layer_types", {.layers = layers}, {"full_attention", "sliding_attention"}),
                       {"sliding_attention"});
  };
  // An evenly spaced list also serves for a model that was given more layers.
  const SlidingWindow spaced = spaced_window(pattern.tokens, listed, windowed(listed));
  if (!covers_exactly(spaced, listed, windowed(listed)))
    return set_window(model, pattern.tokens, windowed(model.layers));
  if (spaced.first_layer < listed) model.window = spaced;
}

void set_window(ModelSpec& model, int tokens, const LayerTest& windowed) {
  SlidingWindow window = spaced_window(tokens, model.layers, windowed);
  if (tokens == 0 || window.first_layer == model.layers) return;
  if (!covers_exactly(window, model.layers, windowed)) {
    window = {.tokens = tokens};
    for (int layer = 0; layer < model.layers; ++layer) {
      if (!windowed(layer)) window.full_layers.push_back(layer);
    }
  }
  model.window = window;
}

LayerTest qwen_expert_layers(const ModelConfig& config) {
  return [step = read_period(config, "decoder_sparse_step", 1), dense = listed_layers(config, "mlp_only_layers")](
             int layer) { return (layer + 1) % step == 0 && !dense(layer); };
}

LayerTest deepseek_expert_layers(const ModelConfig& config, const ModelSpec& model) {
  if (config.has("mlp_layer_types")) {
    return layers_with(layer_list(config, "mlp_layer_types", model, {"dense", "sparse"}), {"sparse"});
  }
  if (config.is_list("moe_layer_freq"))
    return layers_with(layer_list(config, "moe_layer_freq", model, {"0", "1"}), {"1"});
  return [first = config.whole({"first_k_dense_replace"}).value_or(0),
          step = read_period(config, "moe_layer_freq", 1)](int layer) { return layer >= first && layer % step == 0; };
}

Experts qwen_experts(const ModelConfig& config) {
  return {.count = config.required({"num_experts", "num_local_experts"}),
          .top_k = config.required({"num_experts_per_tok"}),
          .ffn = config.required({"moe_intermediate_size"}),
          .shared_ffn = config.whole({"shared_expert_intermediate_size"}).value_or(0)};
}

Experts deepseek_experts(const ModelConfig& config) {
  const int width = config.required({"moe_intermediate_size"});
  Experts experts{
      .count = config.required({"n_routed_experts", "num_experts", "num_local_experts"}),
      .top_k = config.required({"num_experts_per_tok", "num_experts_per_token"}),
      .ffn = width,
      .shared_ffn = scaled_width(width, config.whole({"num_shared_experts", "n_shared_experts"}).value_or(0))};
  const int groups = config.whole({"n_group", "num_expert_group"}).value_or(1);
  const int top_groups = config.whole({"topk_group"}).value_or(groups);
  if (top_groups > 0 && top_groups < groups) {
    experts.groups = groups;
    experts.top_groups = top_groups;
  }
  return experts;
}

void arrange_layers(const ModelConfig& config, ModelSpec& model, const LayerTest& has_experts,
                    const std::function<std::string(int)>& mixer, const char* dense_key) {
  const char* usual_mixer = model.indexer ? "dsa" : model.latent ? "mla" : "attention";
  int dense_layers = 0;
  bool interleaved = false;
  for (int layer = 0; layer < model.layers; ++layer) {
    const bool dense = !model.experts || !has_experts(layer);
    interleaved = interleaved || (dense && dense_layers < layer);
    dense_layers += dense ? 1 : 0;
    model.pattern.push_back((mixer ? mixer(layer) : usual_mixer) + (dense ? "+mlp" : "+moe"));
  }
  model.ffn = dense_layers > 0 ? config.required({dense_key}) : 0;
  if (dense_layers == model.layers) model.experts.reset();
  if (mixer || interleaved) return keep_one_period(model.pattern);
  model.pattern.clear();
  if (model.experts) model.experts->dense_layers = dense_layers;
}

}  // namespace weft::model
