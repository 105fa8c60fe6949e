#include "parallel/stage_string.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <string_view>

#include "cluster/fields.h"
#include "layers/spec.h"

namespace weft::parallel {
namespace {

/// Each of the most layers in a chunk of its own, twice over.
constexpr std::size_t kMostStageLetters = std::size_t{4} * layers::kMaxLayers;

/// Writes out the repeats. As in Megatron, brackets do not nest.
std::string expand_repeats(std::string_view text) {
  std::string letters;
  constexpr std::size_t kNone = std::string::npos;
  std::size_t bracket = kNone, repeatable = kNone;  // Where the open bracket and the latest item start in `letters`.
  for (std::size_t at = 0; at < text.size();) {
    const char c = text[at++];
    if (c == ',' || std::isspace(static_cast<unsigned char>(c)) != 0) continue;
    if (c == '(' && bracket == kNone) {
      bracket = letters.size();
      repeatable = kNone;
    } else if (c == ')' && bracket != kNone) {
      repeatable = std::exchange(bracket, kNone);
    } else if (c == '*' && repeatable != kNone) {
      const std::size_t end = std::min(text.find_first_not_of("0123456789", at), text.size());
      if (end == at) throw InputError("a * needs a count after it");
      const int count = cluster::kinds::whole(0, layers::kMaxLayers).parse(std::string(text.substr(at, end - at)));
      const std::string item = letters.substr(repeatable);
      letters.resize(std::exchange(repeatable, kNone));
      for (int i = 0; i < count && letters.size() <= kMostStageLetters; ++i) letters += item;
      at = end;
    } else if (std::string_view("EtmL|").find(c) != kNone) {
      repeatable = letters.size();
      letters += c;
    } else {
      throw InputError(fmt::format("character {} is out of place; the parts are E, t, m, L, |, (...) and *n", at));
    }
    if (letters.size() > kMostStageLetters) {
      throw InputError(fmt::format("it is past the limit of {} layers", layers::kMaxLayers));
    }
  }
  if (bracket != kNone) throw InputError("a bracket is never closed");
  return letters;
}

}  // namespace

StageString parse_stage_string(const std::string& text) {
  const std::string letters = expand_repeats(text);
  if (!letters.starts_with('E') || !letters.ends_with('L') || std::ranges::count(letters, 'E') > 1 ||
      std::ranges::count(letters, 'L') > 1) {
    throw InputError("it must start with its one E and end with its one L, as in 'Et*3|(t*4|)*2t*3L'");
  }
  StageString stages{text, {0}};
  int layers = 0;
  for (const char letter : letters) {
    if (letter == '|' || letter == 'L') stages.layers_before.push_back(layers);
    if (letter == 't' && stages.mtp_layers > 0) throw InputError("every t must come before the first m");
    if (letter == 't') ++layers;
    if (letter != 'm') continue;
    if (stages.mtp_layers++ > 0 && stages.mtp_chunk != stages.chunks()) throw InputError("all m must be in one stage");
    stages.mtp_chunk = stages.chunks();
  }
  return stages;
}

}  // namespace weft::parallel
