#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "layers/layer.h"

namespace weft::model {

/// A stated limit on the different layers of one model. Costs are kept in arrays of this size.
inline constexpr int kMaxLayerTypes = 6;

/// A part of a model whose costs are worked out once, in the order of a forward pass. The model's nth distinct layer is
/// the block `FirstLayer + n`.
enum class Block : std::uint8_t {
  Input,  ///< Takes activations from the pipeline's previous chunk.
  Embedding,
  FirstLayer,
  Head = FirstLayer + kMaxLayerTypes,
  Loss,
  Output,  ///< Takes gradients from the pipeline's next chunk.
};
constexpr std::size_t slot(Block block) { return static_cast<std::size_t>(block); }
inline constexpr std::size_t kBlocks = slot(Block::Output) + 1;

template <typename Value>
using ByBlock = std::array<Value, kBlocks>;
using BlockCounts = ByBlock<int>;

/// A decoder-only language model, as a list of layers between an embedding and a head.
class Model {
 public:
  Model() = default;
  /// Throws InputError for sizes that are missing, impossible or past the stated limits.
  explicit Model(layers::ModelSpec spec);

  [[nodiscard]] const layers::ModelSpec& spec() const { return spec_; }
  [[nodiscard]] const std::string& name() const { return spec_.name; }
  [[nodiscard]] int layers() const { return spec_.layers; }
  [[nodiscard]] bool has_experts() const { return spec_.experts.has_value(); }

  /// Layers count from 0. Those for multi-token prediction come after the last, and are like it.
  [[nodiscard]] Block block_of(int layer) const {
    return blocks_[static_cast<std::size_t>(std::min(layer, layers() - 1))];
  }
  [[nodiscard]] const layers::Layer& layer(Block block) const { return types_[slot(block) - slot(Block::FirstLayer)]; }
  /// The blocks of the distinct layers.
  [[nodiscard]] std::span<const Block> layer_blocks() const { return layer_blocks_; }
  /// The kinds of mixer and MLP in use, each once.
  [[nodiscard]] std::span<const layers::Sublayer* const> sublayers() const { return sublayers_; }
  /// How many of each block the layers before this one are.
  [[nodiscard]] const BlockCounts& before(int layer) const { return before_[static_cast<std::size_t>(layer)]; }
  /// The same for all its layers, with those for multi-token prediction.
  [[nodiscard]] BlockCounts all_layers() const {
    BlockCounts counts = before_.back();
    counts[slot(blocks_.back())] += spec_.mtp_layers;
    return counts;
  }
  /// From this layer on, all layers are the same.
  [[nodiscard]] int uniform_from() const { return uniform_from_; }
  /// From this layer on, layers differ at most in how far they attend, and so hold the same weights and activations.
  [[nodiscard]] int same_size_from() const { return same_size_from_; }
  /// What it has that no measured run has, in words that follow "has".
  [[nodiscard]] std::vector<std::string> unmeasured_parts() const;

  /// Whether every layer can be split in this way.
  [[nodiscard]] bool can_split(const layers::LayerSplit& split, const layers::SplitAbilities& framework,
                               layers::Broken broken) const;
  /// Replaces the list's operators with those of one block.
  void describe(layers::OperatorList& ops, Block block) const;

 private:
  void add_layer(const layers::Layer& layer);

  layers::ModelSpec spec_;
  std::vector<layers::Layer> types_;
  std::vector<Block> layer_blocks_, blocks_;
  std::vector<const layers::Sublayer*> sublayers_;
  std::vector<BlockCounts> before_{BlockCounts{}};
  int uniform_from_ = 0, same_size_from_ = 0;
};

}  // namespace weft::model
