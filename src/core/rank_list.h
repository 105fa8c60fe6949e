#pragma once

#include <string>
#include <vector>

namespace weft {

/// "rank 3", "ranks 1, 8-15"; `ranks` is in ascending order.
std::string rank_list_text(const std::vector<int>& ranks);

}  // namespace weft
