// The example plugin is in NCCL's plugins/tuner/example. It matches a call by the size that nccl-tests prints. It gives
// one channel to a call that no line matches, and to one whose line has -1 channels; with 0, NCCL picks the count.

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numbers>
#include <ranges>

#include "diagnose/tune_sweeps.h"

namespace weft::diagnose {
namespace {
using namespace results;

constexpr std::uint64_t kNoLargestSize = std::numeric_limits<std::uint64_t>::max();
/// Up to this size one channel costs little, and NCCL's own algorithm and protocol matter more.
constexpr std::uint64_t kMostBytesOnOneChannel = std::uint64_t{64} << 10;

std::uint64_t whole_bytes(Bytes size) { return static_cast<std::uint64_t>(size.value()); }

/// A gain reaches to the next measured size if the same variant won there. Otherwise it reaches halfway on a
/// logarithmic scale, and at most half a doubling.
std::vector<TunerRule> gain_rules(const TuneSweep& sweep) {
  std::vector<TunerRule> rules;
  const std::vector<TunedSize>& sizes = sweep.sizes;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (!sizes[i].gain.counts) continue;
    const double size = sizes[i].row->size.value();
    double low = size / std::numbers::sqrt2, high = size * std::numbers::sqrt2;
    if (i > 0) low = std::max(low, std::sqrt(size * sizes[i - 1].row->size.value()));
    if (i + 1 < sizes.size()) high = std::min(high, std::sqrt(size * sizes[i + 1].row->size.value()));
    const bool continues = i > 0 && sizes[i - 1].gain.counts && sizes[i - 1].finalist == sizes[i].finalist;
    if (!continues) rules.push_back({*sweep.own->op, whole_bytes(Bytes(low)) + 1, 0, *sizes[i].finalist, true});
    rules.back().most_bytes = whole_bytes(Bytes(high));
  }
  return rules;
}

/// NCCL's own choices for `op`, with the gains laid over them.
void add_rules(Op op, const TuneDetails& details, const std::vector<TunerRule>& gains, std::vector<TunerRule>& rules) {
  std::map<std::uint64_t, TunerRule> by_start;
  const auto start_own = [&](std::uint64_t bytes) {
    if (const auto own = details.own_choice(op, Bytes(bytes)))
      by_start.try_emplace(bytes, TunerRule{op, bytes, 0, *own});
  };
  for (const OwnChoice& choice : details.own_choices) {
    if (choice.op == op) start_own(whole_bytes(choice.least));
  }
  for (const TunerRule& gain : gains) {
    by_start.erase(by_start.lower_bound(gain.least_bytes), by_start.upper_bound(gain.most_bytes));
    by_start[gain.least_bytes] = gain;
    start_own(gain.most_bytes + 1);
  }
  for (auto rule = by_start.begin(); rule != by_start.end(); ++rule) {
    const auto next = std::next(rule);
    rules.emplace_back(rule->second).most_bytes = next == by_start.end() ? kNoLargestSize : next->first - 1;
  }
}

}  // namespace

std::vector<TunerRule> tuner_rules(std::span<const TuneSweep> sweeps) {
  std::vector<TunerRule> rules;
  for (const Op op : std::ranges::reverse_view(kTunedOps)) {
    const auto sweep = std::ranges::find(sweeps, op, [](const TuneSweep& each) { return *each.own->op; });
    add_rules(op, *sweeps.front().own->tune, sweep == sweeps.end() ? std::vector<TunerRule>() : gain_rules(*sweep),
              rules);
  }
  return rules;
}

std::vector<TunerRule> fallback_rules(const TuneSweep& sweep) {
  std::vector<TunerRule> rules;
  for (const Op op : std::ranges::reverse_view(kTunedOps)) {
    // Every communicator has a ring. NCCL takes Simple for the largest sizes unless that is turned off.
    if (const auto largest = sweep.own->tune->own_choice(op, Bytes(INFINITY)))
      rules.push_back({op, kMostBytesOnOneChannel + 1, kNoLargestSize, {NcclAlgorithm::Ring, largest->protocol}});
  }
  return rules;
}

}  // namespace weft::diagnose
