#pragma once

// Times every rank's link to the next host, and follows up the slow ones until it is clear which end is at fault.

#include <functional>
#include <vector>

#include "results/rehearsal.h"

namespace weft::rehearse {

struct ProbeHop {
  int from = 0, to = 0;
};

struct SurveyFabric {
  /// The ranks of each host, or of each NVLink domain. Those at the same place in two of them share a rail.
  std::vector<std::vector<int>> islands;
  /// Sends that much over all the hops at once, and returns each one's time. No rank is in two of them.
  std::function<std::vector<Seconds>(const std::vector<ProbeHop>& hops, Bytes bytes)> measure;
  std::function<std::optional<BytesPerSecond>(ProbeHop hop, Bytes bytes)> expect;
  bool expects_by_default = false;  ///< See `LinkProbe::rests_on_default`.
};

std::vector<results::LinkProbe> survey_links(const SurveyFabric& fabric);

}  // namespace weft::rehearse
