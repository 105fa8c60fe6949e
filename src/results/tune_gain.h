#pragma once

// Whether a variant is faster than NCCL's own choice.
//
// The fastest of many noisy measurements looks better than it is, so the sweep only picks a variant. Its gain comes
// from new rounds, each of which times it and NCCL's choice back to back, so that drift hits both. A sign test then
// needs no assumption about the noise: a variant that is no faster wins 13 of 14 rounds once in 1,092 times.

#include <cstddef>

#include "results/tuning.h"

namespace weft::results {

inline constexpr std::size_t kConfirmationRounds = 14, kMostLostRounds = 1;
/// A smaller gain is not worth a tuner, and may not survive another set of nodes.
inline constexpr double kLeastGain = 0.02;

struct TuneGain {
  double gain = 0;   ///< Of bandwidth, as the median over the rounds: 0.25 is a quarter more.
  double noise = 0;  ///< How far below that the worst round but one was; the worst, if the rounds stopped early.
  bool counts = false;
  Seconds own_time, variant_time;  ///< The median for NCCL's choice, and the time that the gain implies.
};

/// Whether more rounds could no longer change the outcome.
bool is_settled(const Confirmation& confirmation);

/// Empty unless there are at least two rounds.
std::optional<TuneGain> gain_of(const Confirmation& confirmation);

}  // namespace weft::results
