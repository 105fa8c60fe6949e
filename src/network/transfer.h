#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

#include "core/collective.h"
#include "core/units.h"

namespace weft::network {

/// A directed link. Only the network that gave the id knows what it means.
using LinkId = std::uint64_t;

struct LinkLoad {
  LinkId link = 0;
  double share = 0;         ///< Bytes on this link per byte of payload.
  BytesPerSecond capacity;  ///< What the link achieves, not its line rate. The same wherever the id appears.
};

/// A collective or a message as the simulator sees it: one latency, then one fluid that loads all its links at once.
struct Transfer {
  Seconds latency;
  Bytes payload;
  /// The most that the payload's rate can be, given the limits that no other transfer shares: channels, the protocol
  /// and per-peer caps.
  BytesPerSecond rate_limit{std::numeric_limits<double>::infinity()};
  std::vector<LinkLoad> loads;  ///< No link appears twice.
  /// Bytes of payload per byte on one of its connections. Switches are fair to connections, so on a contended link
  /// payload rates stand in the ratio of the weights. Folding must not change it.
  double weight = 1;
  Algorithm algorithm = Algorithm::Direct;  ///< The one that gives these loads.

  /// The payload's rate when nothing else is in flight.
  [[nodiscard]] BytesPerSecond uncontended_rate() const {
    BytesPerSecond rate = rate_limit;
    for (const LinkLoad& load : loads) {
      if (load.share > 0) rate = std::min(rate, load.capacity / load.share);
    }
    return rate;
  }
  [[nodiscard]] Seconds uncontended_time() const { return latency + payload / uncontended_rate(); }
};

}  // namespace weft::network
