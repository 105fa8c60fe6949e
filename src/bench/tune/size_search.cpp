#include "bench/tune/size_search.h"

#include <algorithm>

#include "results/tune_gain.h"

namespace weft::bench {
namespace {
using namespace results;

/// A variant that takes this many times as long as the fastest is not tried with other channel counts.
constexpr double kHopelessSlowdown = 2;
/// Once a channel count is this much slower than another, those further away are not tried.
constexpr double kChannelSlowdown = 1.25;
/// A variant that seems this much slower than NCCL's choice may still be faster, since one measurement is noisy.
constexpr double kFinalistSlowdown = 1.05;
constexpr std::size_t kMostFinalists = 3;
constexpr int kFinalRounds = 3;

struct Screened {
  TuneVariant variant;
  Screening result;
};

class SizeSearch {
 public:
  SizeSearch(VariantTimer& timer, const SearchSpace& space)
      : timer_(timer), space_(space), own_{space.own, timer.screen(std::nullopt)} {}

  std::optional<Confirmation> run() {
    Seconds fastest = own_.result.time;
    for (const TuneVariant& variant : space_.variants) {
      if (const Screening result = screen(variant); result.usable) fastest = std::min(fastest, result.time);
    }
    for (const Screened& base : std::vector(screened_)) {
      if (!space_.channels.empty()) {
        try_given_channels(base);
      } else if (base.result.time < fastest * kHopelessSlowdown) {
        try_other_channels(base);
      }
    }
    const std::vector<TuneVariant> finalists = pick_finalists();
    if (finalists.empty() || !own_.result.usable) return std::nullopt;
    return confirm(finalists.size() == 1 ? finalists[0] : fastest_of(finalists));
  }

 private:
  Screening screen(const TuneVariant& variant) {
    const Screening result = timer_.screen(variant);
    if (result.usable) screened_.push_back({variant, result});
    return result;
  }

  Screening screen(const Screened& base, int channels) {
    return screen({base.variant.algorithm, base.variant.protocol, channels});
  }

  /// NCCL cuts a tuner's count down to the channels that exist, except where the network reduces (src/enqueue.cc).
  /// There, only the count that it chose itself is known to exist.
  [[nodiscard]] int most_channels(const Screened& base) const {
    const Algorithm kind = algorithm_kind(base.variant.algorithm);
    const bool uses_collnet = kind == Algorithm::CollNet || (kind == Algorithm::Nvls && space_.nodes > 1);
    return uses_collnet ? base.result.channels : space_.most_channels;
  }

  void try_given_channels(const Screened& base) {
    for (const int channels : space_.channels) {
      if (channels <= most_channels(base)) screen(base, channels);
    }
  }

  /// Walks up from NCCL's count, then down, through the powers of two.
  void try_other_channels(const Screened& base) {
    const int most = most_channels(base), usual = base.result.channels;
    std::vector<int> more, fewer;
    const auto add = [&](int count) {
      if (count != usual) (usual > 0 && count > usual ? more : fewer).push_back(count);
    };
    for (int count = 1; count < most; count *= 2) add(count);
    if (most > 0) add(most);
    std::ranges::reverse(fewer);
    walk(base, more);
    walk(base, fewer);
  }

  void walk(const Screened& base, const std::vector<int>& counts) {
    std::optional<Seconds> fastest;
    if (base.result.channels > 0) fastest = base.result.time;
    for (const int count : counts) {
      const Screening result = screen(base, count);
      fastest = std::min(fastest.value_or(result.time), result.time);
      // NCCL gives each channel a least amount of data, so a small size stops taking more of them.
      const bool has_no_use_for_more = count > base.result.channels && result.channels > 0 && result.channels < count;
      if (!result.usable || has_no_use_for_more || result.time > *fastest * kChannelSlowdown) return;
    }
  }

  static bool ran_alike(const Screened& a, const Screened& b) {
    const bool same_channels =
        a.variant.channels == b.variant.channels || (a.result.channels > 0 && a.result.channels == b.result.channels);
    return a.variant.algorithm == b.variant.algorithm && a.variant.protocol == b.variant.protocol && same_channels;
  }

  /// Of variants that ran alike, the first stands for all: it leaves the most to NCCL.
  [[nodiscard]] std::vector<TuneVariant> pick_finalists() const {
    std::vector<Screened> distinct;
    for (const Screened& each : screened_) {
      const auto twin = std::ranges::find_if(distinct, [&](const Screened& other) { return ran_alike(each, other); });
      if (twin != distinct.end()) {
        twin->result.time = std::min(twin->result.time, each.result.time);
      } else if (!ran_alike(each, own_)) {
        distinct.push_back(each);
      }
    }
    std::ranges::stable_sort(distinct, {}, [](const Screened& each) { return each.result.time; });
    std::vector<TuneVariant> finalists;
    for (const Screened& each : distinct) {
      if (finalists.size() < kMostFinalists && each.result.time < own_.result.time * kFinalistSlowdown)
        finalists.push_back(each.variant);
    }
    return finalists;
  }

  TuneVariant fastest_of(const std::vector<TuneVariant>& finalists) {
    std::vector<std::vector<Seconds>> times(finalists.size());
    for (int round = 0; round < kFinalRounds; ++round) {
      for (std::size_t i = 0; i < finalists.size(); ++i) times[i].push_back(timer_.time_again(finalists[i]));
    }
    for (std::vector<Seconds>& own : times) std::ranges::sort(own);
    const auto middle = [](const std::vector<Seconds>& own) { return own[own.size() / 2]; };
    return finalists[std::ranges::min_element(times, {}, middle) - times.begin()];
  }

  /// The two take turns at going first, so that neither gains from a drift or from following the other.
  Confirmation confirm(const TuneVariant& variant) {
    Confirmation confirmation{.variant = variant};
    for (bool own_first = true; !is_settled(confirmation); own_first = !own_first) {
      if (own_first) confirmation.own_times.push_back(timer_.time_again(std::nullopt));
      confirmation.variant_times.push_back(timer_.time_again(variant));
      if (!own_first) confirmation.own_times.push_back(timer_.time_again(std::nullopt));
    }
    return confirmation;
  }

  VariantTimer& timer_;
  const SearchSpace& space_;
  Screened own_;
  std::vector<Screened> screened_;  ///< The usable ones.
};

}  // namespace

std::optional<Confirmation> search_size(VariantTimer& timer, const SearchSpace& space) {
  return SizeSearch(timer, space).run();
}

}  // namespace weft::bench
