#pragma once

// The search for the fastest variant at one size. It sees only times, which all ranks have alike, so all take the same
// steps.

#include <optional>
#include <vector>

#include "results/tuning.h"

namespace weft::bench {

/// A first measurement.
struct Screening {
  Seconds time;
  int channels = 0;    ///< As NCCL logged them; 0 if it did not.
  bool usable = true;  ///< The data was right, and NCCL ran what was asked.
};

/// An empty variant stands for NCCL's own choice.
class VariantTimer {
 public:
  virtual ~VariantTimer() = default;

  /// Checks the data, times the variant and records it.
  virtual Screening screen(const std::optional<results::TuneVariant>& variant) = 0;
  /// Only times it, with the same number of iterations for every variant.
  virtual Seconds time_again(const std::optional<results::TuneVariant>& variant) = 0;
};

struct SearchSpace {
  results::TuneVariant own;
  std::vector<results::TuneVariant> variants;      ///< Algorithms and protocols, with the channels left to NCCL.
  std::vector<int> channels;                       ///< To try with each of them. If empty, the search chooses.
  int most_channels = results::kMostNcclChannels;  ///< The communicator's.
  int nodes = 1;
};

/// Empty if no other variant came near NCCL's own choice. The caller fills in the size.
std::optional<results::Confirmation> search_size(VariantTimer& timer, const SearchSpace& space);

}  // namespace weft::bench
