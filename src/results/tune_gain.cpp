#include "results/tune_gain.h"

#include <algorithm>
#include <vector>

#include "core/statistics.h"

namespace weft::results {
namespace {

/// The worst round comes first. A time that is missing or zero, as in a damaged file, makes no round.
std::vector<double> gains_by_round(const Confirmation& confirmation) {
  std::vector<double> gains;
  for (std::size_t i = 0; i < std::min(confirmation.own_times.size(), confirmation.variant_times.size()); ++i) {
    const Seconds own = confirmation.own_times[i], variant = confirmation.variant_times[i];
    if (own > Seconds() && variant > Seconds()) gains.push_back(own / variant - 1);
  }
  std::ranges::sort(gains);
  return gains;
}

}  // namespace

bool is_settled(const Confirmation& confirmation) {
  const std::vector<double> gains = gains_by_round(confirmation);
  return confirmation.own_times.size() >= kConfirmationRounds ||
         (gains.size() > kMostLostRounds && gains[kMostLostRounds] <= 0);
}

std::optional<TuneGain> gain_of(const Confirmation& confirmation) {
  const std::vector<double> gains = gains_by_round(confirmation);
  if (gains.size() <= kMostLostRounds) return std::nullopt;
  std::vector<double> own_times;
  for (const Seconds time : confirmation.own_times) own_times.push_back(time.value());
  const bool has_all_rounds = gains.size() >= kConfirmationRounds;
  const double gain = median(gains), least = gains[has_all_rounds ? kMostLostRounds : 0];
  const Seconds own_time(median(own_times));
  return TuneGain{.gain = gain,
                  .noise = gain - least,
                  .counts = has_all_rounds && least > 0 && gain >= kLeastGain,
                  .own_time = own_time,
                  .variant_time = own_time / (1 + gain)};
}

}  // namespace weft::results
