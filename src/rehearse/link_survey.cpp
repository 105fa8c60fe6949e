#include "rehearse/link_survey.h"

#include <algorithm>
#include <map>

#include "diagnose/rehearsal/links.h"
#include "diagnose/rehearsal/thresholds.h"

namespace weft::rehearse {
namespace {
using results::LinkProbe;

/// Long enough to hide a barrier's skew, and the first burst that a shaped link lets through.
constexpr Seconds kProbeTime = milliseconds(60);
constexpr Bytes kConnectingBytes = kibibytes(64), kLeastProbeBytes = mebibytes(1), kMostProbeBytes = gibibytes(16);
/// Noise only slows a probe, so a slow one runs again this often, and its best time counts.
constexpr int kProbeRetries = 2;
/// These bound the survey's time on a fabric where much is slow.
constexpr std::size_t kMostRetested = 128, kMostFollowedUp = 16, kMostBelowModel = 8;

class LinkSurvey {
 public:
  explicit LinkSurvey(const SurveyFabric& fabric) : fabric_(fabric), islands_(static_cast<int>(fabric.islands.size())) {
    for (int island = 0; island < islands_; ++island) {
      for (std::size_t rail = 0; const int rank : fabric.islands[island]) places_[rank] = {island, rail++};
    }
  }

  std::vector<LinkProbe> run() && {
    if (islands_ < 2) return {};
    const std::size_t rails = std::ranges::max(fabric_.islands, {}, &std::vector<int>::size).size();
    // One rail at a time, and each rank in one hop, so that the hops of a round seldom share a link.
    for (std::size_t rail = 0; rail < rails; ++rail) {
      for (int round = 0; round < 3; ++round) run_round(hops_of_round(rail, round));
    }
    follow_up_slow_probes();
    return std::move(probes_);
  }

 private:
  [[nodiscard]] std::optional<int> rank_at(int island, std::size_t rail) const {
    const std::vector<int>& ranks = fabric_.islands[(island % islands_ + islands_) % islands_];
    return rail < ranks.size() ? std::optional(ranks[rail]) : std::nullopt;
  }

  /// Even islands send first, then odd ones. With an odd count, the last one needs a round of its own.
  [[nodiscard]] std::vector<ProbeHop> hops_of_round(std::size_t rail, int round) const {
    std::vector<ProbeHop> hops;
    for (int island = 0; island < islands_; ++island) {
      const int own_round = island + 1 == islands_ && islands_ % 2 == 1 ? 2 : island % 2;
      const std::optional<int> from = rank_at(island, rail), to = rank_at(island + 1, rail);
      if (own_round == round && from && to) hops.push_back({*from, *to});
    }
    return hops;
  }

  void run_round(const std::vector<ProbeHop>& hops) {
    if (hops.empty()) return;
    fabric_.measure(hops, kConnectingBytes);
    std::vector<Seconds> times = fabric_.measure(hops, bytes_);
    // The first round finds the size at which the fastest hop takes long enough.
    while (probes_.empty() && std::ranges::min(times) < kProbeTime * 0.7 && bytes_ < kMostProbeBytes) {
      bytes_ = std::min(bytes_ * std::min(kProbeTime / std::ranges::min(times), 64.0), kMostProbeBytes);
      times = fabric_.measure(hops, bytes_);
    }
    for (std::size_t i = 0; i < hops.size(); ++i)
      probes_.push_back({hops[i].from, hops[i].to, bytes_ / times[i], fabric_.expect(hops[i], bytes_), true, false,
                         fabric_.expects_by_default});
  }

  /// Returns whether the hop is fast enough to be healthy.
  bool run_alone(ProbeHop hop, BytesPerSecond enough) {
    auto probe =
        std::ranges::find_if(probes_, [&](const LinkProbe& p) { return p.from == hop.from && p.to == hop.to; });
    if (probe == probes_.end()) {
      fabric_.measure({hop}, kConnectingBytes);
      probe = probes_.insert(
          probe, {hop.from, hop.to, {}, fabric_.expect(hop, bytes_), false, true, fabric_.expects_by_default});
    }
    probe->alone = true;
    probe->rate = std::max(probe->rate, bytes_ / fabric_.measure({hop}, bytes_).front());
    return probe->rate >= enough;
  }

  /// Tries one end with other partners, near ones and then far ones, until one is fast.
  void try_partners(ProbeHop slow, bool sends, BytesPerSecond enough) {
    const int rank = sends ? slow.from : slow.to, away = sends ? -1 : 1;
    const auto [island, rail] = places_.at(rank);
    std::vector<int> tried{slow.from, slow.to};
    for (const int distance : {1, 2, -2, 3, -3, islands_ / 2}) {
      const std::optional<int> partner = rank_at(island + away * distance, rail);
      if (!partner || std::ranges::count(tried, *partner) > 0) continue;
      tried.push_back(*partner);
      if (run_alone(sends ? ProbeHop{rank, *partner} : ProbeHop{*partner, rank}, enough)) return;
    }
  }

  void follow_up_slow_probes() {
    struct Suspect {
      ProbeHop hop;
      BytesPerSecond enough;
      double share;
    };
    std::vector<Suspect> suspects;
    std::size_t below_model = 0;
    for (const auto& [probe, typical, is_slow, is_below_model] :
         diagnose::judge_links(probes_, diagnose::kLeastProbeDeficit).probes) {
      if (!is_slow && (!is_below_model || ++below_model > kMostBelowModel)) continue;
      const BytesPerSecond enough =
          std::max(typical * (1 - diagnose::kLeastProbeDeficit), diagnose::least_expected_rate(*probe));
      suspects.push_back({{probe->from, probe->to}, enough, probe->rate / enough});
    }
    std::ranges::stable_sort(suspects, {}, &Suspect::share);
    suspects.resize(std::min(suspects.size(), kMostRetested));
    std::size_t followed_up = 0;
    for (const auto& [hop, enough, share] : suspects) {
      bool has_recovered = false;
      for (int retry = 0; retry < kProbeRetries && !has_recovered; ++retry) has_recovered = run_alone(hop, enough);
      if (has_recovered || ++followed_up > kMostFollowedUp) continue;
      for (const bool sends : {true, false}) try_partners(hop, sends, enough);
    }
  }

  const SurveyFabric& fabric_;
  int islands_;
  std::map<int, std::pair<int, std::size_t>> places_;  ///< Each rank's island and rail.
  Bytes bytes_ = kLeastProbeBytes;
  std::vector<LinkProbe> probes_;
};

}  // namespace

std::vector<LinkProbe> survey_links(const SurveyFabric& fabric) { return LinkSurvey(fabric).run(); }

}  // namespace weft::rehearse
