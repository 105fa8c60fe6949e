#include "core/rank_list.h"

#include <fmt/core.h>

#include "core/text.h"

namespace weft {

std::string rank_list_text(const std::vector<int>& ranks) {
  constexpr std::size_t kMostRanges = 12;
  std::vector<std::string> ranges;
  for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    if (ranges.size() == kMostRanges) {
      ranges.push_back(fmt::format("and {} more", ranks.size() - first));
      break;
    }
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    ranges.push_back(first == last ? std::to_string(ranks[first]) : fmt::format("{}-{}", ranks[first], ranks[last]));
  }
  return (ranks.size() == 1 ? "rank " : "ranks ") + join(ranges, ", ");
}

}  // namespace weft
