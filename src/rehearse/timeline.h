#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/units.h"

namespace weft::rehearse {

/// One rank's tasks in a measured step.
struct RankTimeline {
  struct Slice {
    std::uint32_t stream = 0, label = 0;
    Seconds start, end;
    Seconds predicted;  ///< Its length.
    Bytes size;         ///< Of a transfer.
  };
  int rank = 0;
  std::string host;
  std::vector<std::string> streams, labels;
  std::vector<Slice> slices;
};

}  // namespace weft::rehearse
