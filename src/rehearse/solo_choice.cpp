#include "rehearse/solo_choice.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "diagnose/rehearsal/thresholds.h"

namespace weft::rehearse {
namespace {
using namespace results;

/// Noise only slows a transfer, so a slow one runs up to this often, and its best time counts.
constexpr int kMostSoloRuns = 3;
/// How many of the slowest groups, and of the fastest like them, run by themselves.
constexpr std::size_t kMostSlowSolos = 3, kPeerSolos = 2;

struct GroupPlace {
  std::size_t kind = 0, group = 0;
  double excess = 0;  ///< Its measured time in the step, over the predicted one.
};

/// Whether the model gives the group the time of as many ranks on the first nodes, with as many on each.
bool lies_like_benchmark(const StepScript& script, const TrafficKind& kind, std::span<const int> nodes,
                         const RehearsedGroup& group) {
  std::map<int, int> by_node;
  for (const int rank : group.ranks) ++by_node[nodes[rank]];
  const int each = by_node.begin()->second;
  std::vector<int> first_ranks;
  std::map<int, int> taken;
  for (int rank = 0; rank < std::ssize(nodes); ++rank) {
    if (nodes[rank] < std::ssize(by_node) && taken[nodes[rank]]++ < each) first_ranks.push_back(rank);
  }
  if (first_ranks.size() != group.ranks.size()) return false;
  const Seconds time =
      script.network().collective(kind.op.value_or(Op::SendRecv), first_ranks, kind.main_size).uncontended_time();
  return std::abs(time / group.solo->predicted - 1) < 0.02;
}

class SoloChoice {
 public:
  SoloChoice(const StepScript& script, std::span<const int> nodes, Rehearsal& record,
             const std::function<Seconds(std::size_t, std::size_t)>& measure)
      : script_(script), nodes_(nodes), record_(record), measure_(measure) {}

  /// `places` are the groups of one kind of traffic over all stages, the slowest first.
  void measure_kind(const std::vector<GroupPlace>& places) {
    for (std::size_t slow = 0; slow < std::min(places.size(), kMostSlowSolos); ++slow) {
      if (!run(places[slow])) return;
      const Seconds predicted = group(places[slow]).solo->predicted;
      std::size_t peers = 0;
      for (std::size_t fast = places.size() - 1; fast > slow && peers < kPeerSolos; --fast) {
        if (std::abs(predict(places[fast]) / predicted - 1) > diagnose::kSameSoloTolerance) continue;
        run(places[fast]);
        ++peers;
      }
    }
  }

 private:
  RehearsedGroup& group(const GroupPlace& place) { return record_.traffic[place.kind].groups[place.group]; }
  Seconds predict(const GroupPlace& place) {
    return script_.solo_time(script_.traffic()[place.kind], group(place).ranks);
  }

  /// Returns whether it is slower than predicted.
  bool run(const GroupPlace& place) {
    std::optional<SoloTransfer>& solo = group(place).solo;
    const auto is_slow = [&] {
      return record_.mismatch.empty() && solo->measured > solo->predicted * (1 + diagnose::kSlowerStep);
    };
    if (solo) return is_slow();
    solo = {predict(place), measure_(place.kind, place.group)};
    for (int runs = 1; runs < kMostSoloRuns && is_slow(); ++runs)
      solo->measured = std::min(solo->measured, measure_(place.kind, place.group));
    solo->is_like_benchmark = lies_like_benchmark(script_, script_.traffic()[place.kind], nodes_, group(place));
    return is_slow();
  }

  const StepScript& script_;
  std::span<const int> nodes_;
  Rehearsal& record_;
  const std::function<Seconds(std::size_t, std::size_t)>& measure_;
};

}  // namespace

void measure_solos(const StepScript& script, std::span<const int> nodes, Rehearsal& record,
                   const std::function<Seconds(std::size_t, std::size_t)>& measure) {
  const Seconds step = std::ranges::min(record.steps.back().times);
  std::map<std::string, std::vector<GroupPlace>> by_name;
  for (std::size_t kind = 0; kind < record.traffic.size(); ++kind) {
    const RehearsedTraffic& traffic = record.traffic[kind];
    for (std::size_t group = 0; group < traffic.groups.size(); ++group) {
      const Seconds measured = traffic.groups[group].measured;
      if (measured < step * diagnose::kLeastTrafficShare && traffic.predicted < step * diagnose::kLeastTrafficShare)
        continue;
      by_name[traffic.name].push_back({kind, group, measured / traffic.predicted});
    }
  }
  SoloChoice choice(script, nodes, record, measure);
  for (auto& [name, places] : by_name) {
    std::ranges::stable_sort(places, std::greater(), &GroupPlace::excess);
    choice.measure_kind(places);
  }
}

}  // namespace weft::rehearse
