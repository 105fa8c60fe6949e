#pragma once

// Megatron-Core's --pipeline-model-parallel-layout, such as "Et*4|(t*4|)*14tmL": E is the embedding, t a layer, m a
// multi-token prediction layer and L the loss. A bar ends a chunk, and *n repeats a letter or a bracket.

#include <string>
#include <vector>

namespace weft::parallel {

struct StageString {
  std::string text;
  std::vector<int> layers_before;  ///< For each chunk, and then the model's layers.
  int mtp_layers = 0, mtp_chunk = 0;

  [[nodiscard]] int chunks() const { return static_cast<int>(layers_before.size()) - 1; }
};

/// Throws InputError with the rule that the text breaks.
StageString parse_stage_string(const std::string& text);

}  // namespace weft::parallel
