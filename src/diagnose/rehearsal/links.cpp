#include "diagnose/rehearsal/links.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/statistics.h"
#include "diagnose/rehearsal/thresholds.h"

namespace weft::diagnose {
namespace {
using results::LinkProbe;

/// Paths for which the model expects the same rate, to two digits, are of one kind.
long path_kind(const LinkProbe& probe) {
  return probe.expected > BytesPerSecond() ? std::lround(std::log(probe.expected->value()) * 50) : 0;
}

std::vector<JudgedProbe> compare_probes(std::span<const LinkProbe> probes, double deficit) {
  std::map<long, std::vector<double>> surveyed, followed_up;
  for (const LinkProbe& probe : probes)
    (probe.in_survey ? surveyed : followed_up)[path_kind(probe)].push_back(probe.rate.value());
  std::map<long, BytesPerSecond> typical;
  for (auto& [kind, rates] : surveyed)
    typical[kind] = BytesPerSecond(percentile(std::move(rates), kTypicalProbePercentile));
  // Where every other host is slow, so is every hop of the survey, and only follow-ups join two healthy hosts.
  for (auto& [kind, rates] : followed_up) {
    std::ranges::sort(rates, std::greater());
    if (rates.size() > 1) typical[kind] = std::max(typical[kind], BytesPerSecond(rates[1]));
  }
  std::vector<JudgedProbe> judged;
  for (const LinkProbe& probe : probes) {
    const BytesPerSecond reference = typical[path_kind(probe)];
    judged.push_back({&probe, reference, probe.rate < reference * (1 - deficit),
                      probe.rate < least_expected_rate(probe) && probe.expected > probe.rate / (1 - deficit)});
  }
  return judged;
}

}  // namespace

BytesPerSecond least_expected_rate(const LinkProbe& probe) {
  return probe.expected.value_or(BytesPerSecond()) *
         (1 - (probe.rests_on_default ? kProbeDeficitToDefault : kProbeDeficitToModel));
}

bool LinkJudgement::explains(const LinkProbe& probe) const {
  return std::ranges::any_of(ends, [&](const SlowEnd& end) { return end.rank == (end.sends ? probe.from : probe.to); });
}

LinkJudgement judge_links(std::span<const LinkProbe> probes, double deficit) {
  LinkJudgement judgement{compare_probes(probes, deficit)};
  std::map<std::pair<int, bool>, std::vector<const JudgedProbe*>> by_end;
  std::map<int, BytesPerSecond> best_of_rank;
  for (const JudgedProbe& judged : judgement.probes) {
    for (const auto& [rank, sends] : {std::pair(judged.probe->from, true), std::pair(judged.probe->to, false)}) {
      by_end[{rank, sends}].push_back(&judged);
      best_of_rank[rank] = std::max(best_of_rank[rank], judged.probe->rate);
    }
  }
  for (const auto& [end, all] : by_end) {
    SlowEnd slow{end.first, end.second};
    for (const JudgedProbe* judged : all) slow.rate = std::max(slow.rate, judged->probe->rate);
    for (const JudgedProbe* judged : all) {
      // A witness has shown elsewhere that it is not the slow side, on a path that should be faster than the rank's
      // best.
      const BytesPerSecond partner = best_of_rank[slow.sends ? judged->probe->to : judged->probe->from];
      if (!judged->probe->alone || slow.rate >= std::min(judged->typical, partner) * (1 - deficit)) continue;
      ++slow.partners;
      slow.typical = std::max(slow.typical, judged->typical);
    }
    if (slow.partners >= kLeastProbePartners) judgement.ends.push_back(slow);
  }
  for (const JudgedProbe& judged : judgement.probes) {
    // A follow-up runs only once, and is there to tell a slow host from a slow path.
    if (!judged.probe->in_survey || judgement.explains(*judged.probe)) continue;
    if (!judged.probe->alone) {
      judgement.unsettled += judged.is_slow ? 1 : 0;
    } else if (judged.is_slow) {
      judgement.paths.push_back(judged);
    } else if (judged.is_below_model) {
      judgement.below_model.push_back(judged);
    }
  }
  return judgement;
}

}  // namespace weft::diagnose
