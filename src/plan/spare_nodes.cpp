#include "plan/spare_nodes.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "cluster/cluster_file.h"
#include "plan/advice.h"
#include "plan/recommend.h"
#include "plan/shortlist.h"

namespace weft::plan {
namespace {

/// No more than one GPU in so many is left spare, or else one node.
constexpr int kMostSpareOneIn = 8;
/// Of the rounder counts, only so many of the roundest are tried.
constexpr std::size_t kMostCounts = 3;

bool leaves_headroom(const PlannedJob& planned) {
  return planned.best() != nullptr && memory_headroom(planned.job, *planned.best()) >= planned.headroom;
}

}  // namespace

std::vector<int> rounder_counts(const parallel::Job& job) {
  const int per_node = job.cluster.gpus_per_node;
  const int fewest = std::max(per_node, job.gpus - std::max(per_node, job.gpus / kMostSpareOneIn));
  const auto twos_in = [](int gpus) { return std::countr_zero(static_cast<unsigned>(gpus)); };
  int twos = twos_in(job.gpus), common = std::gcd(job.gpus, job.global_batch);
  std::vector<int> counts;
  for (int gpus = (job.gpus - 1) / per_node * per_node; gpus >= fewest; gpus -= per_node) {
    if (twos_in(gpus) > twos || std::gcd(gpus, job.global_batch) > common) counts.push_back(gpus);
    twos = std::max(twos, twos_in(gpus));
    common = std::max(common, std::gcd(gpus, job.global_batch));
  }
  if (counts.size() > kMostCounts) counts.erase(counts.begin(), counts.end() - kMostCounts);
  return counts;
}

std::optional<PlannedJob> plan_on_fewer_nodes(const PlannedJob& asked, SearchOptions options,
                                              const std::function<bool()>& should_stop) {
  options.top = 1;
  options.frontier = options.exhaustive = false;
  std::optional<PlannedJob> best;
  for (const int gpus : rounder_counts(asked.job)) {
    parallel::Job job = asked.job;
    Notes none;
    job.gpus = gpus;
    job.cluster = with_nodes(job.cluster, gpus / job.cluster.gpus_per_node, none);
    const step::StepModel model(job);
    const PlannedJob& rival = best ? *best : asked;
    std::optional<Seconds> longest;
    if (rival.best() != nullptr) {
      // Bounds end this search early where no layout is fast enough, as is usual.
      SearchOptions probe = options;
      probe.longest_step = longest = rival.best()->time / (1 + kLeastGain);
      probe.prefers_measured = false;
      if (!leaves_headroom(rival)) probe.headroom = 0;
      if (search(model, probe, {.should_stop = should_stop}).plans.empty()) continue;
    }
    PlannedJob planned = plan_job(model, options, {.should_stop = should_stop});
    if (!planned.result.complete) break;
    if (planned.best() != nullptr && (!longest || planned.best()->time <= *longest)) best = std::move(planned);
  }
  return best;
}

}  // namespace weft::plan
