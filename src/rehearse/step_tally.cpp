#include "rehearse/step_tally.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "bench/wire/packing.h"
#include "core/statistics.h"

namespace weft::rehearse {
namespace {
using namespace bench;
using namespace results;

/// Evenly spaced, and so few that rank 0 receives some megabytes of each kind, however large the job is.
std::vector<sim::TaskId> sampled_tasks(const StepScript& script, const TrafficKind& kind) {
  constexpr std::size_t kSamplesOfJob = std::size_t{1} << 18, kFewestSamples = 16;
  const std::size_t count =
      std::min(kind.tasks.size(), std::max(kSamplesOfJob / script.layout().gpus(), kFewestSamples));
  std::vector<sim::TaskId> sampled;
  for (std::size_t i = 0; i < count; ++i) sampled.push_back(kind.tasks[(2 * i + 1) * kind.tasks.size() / (2 * count)]);
  return sampled;
}

/// One transfer, over the ranks of its group.
struct JoinedTime {
  Seconds last_start, last_end, shortest{1e30};

  void add(const TaskTime& time) {
    last_start = std::max(last_start, time.start);
    last_end = std::max(last_end, time.end);
    shortest = std::min(shortest, time.end - time.start);
  }
};

/// What the sum over a kind's sampled transfers must be multiplied by, to stand for all of them.
double sampling_factor(const StepScript& script, const TrafficKind& kind) {
  Seconds sampled;
  for (const sim::TaskId task : sampled_tasks(script, kind))
    sampled += script.timeline().ends[task] - script.timeline().starts[task];
  return sampled > Seconds() ? kind.predicted / sampled : 1;
}

}  // namespace

std::string pack_step_times(const StepScript& script, std::span<const ProcessGroup> groups, const RankProgram& program,
                            std::span<const TaskTime> times) {
  Seconds end, compute;
  std::unordered_map<sim::TaskId, TaskTime> by_origin;
  for (std::size_t task = 0; task < times.size(); ++task) {
    end = std::max(end, times[task].end);
    if (program.program.tasks[task].transfer) {
      by_origin[program.origins[task]] = times[task];
    } else {
      compute += times[task].end - times[task].start;
    }
  }
  std::string bytes = pack(end, compute);
  for (std::size_t index = 0; index < script.traffic().size(); ++index) {
    const TrafficKind& kind = script.traffic()[index];
    const auto group = std::ranges::find(groups, kind.peers, &ProcessGroup::peers);
    if (group == groups.end()) continue;
    std::vector<TaskTime> sampled;
    for (const sim::TaskId task : sampled_tasks(script, kind)) sampled.push_back(by_origin.at(task));
    bytes += pack(index, group->index, sampled);
  }
  return bytes;
}

StepTally::StepTally(const StepScript& script, bool ends_together)
    : script_(script),
      ends_together_(ends_together),
      steps_{script.micro_batches(), script.predicted()},
      compute_(script.layout().gpus()) {
  for (const TrafficKind& kind : script.traffic()) traffic_.emplace_back(script.groups(kind.peers).size());
}

void StepTally::add_step(std::span<const std::string> parts) {
  Seconds end;
  std::map<std::pair<std::size_t, std::size_t>, std::vector<JoinedTime>> joined;
  for (std::size_t rank = 0; rank < parts.size(); ++rank) {
    Unpacker message(parts[rank]);
    end = std::max(end, message.next<Seconds>());
    compute_.at(rank).push_back(message.next<Seconds>().value());
    while (!message.empty()) {
      const auto kind = message.next<std::size_t>(), group = message.next<std::size_t>();
      const auto times = message.next<std::vector<TaskTime>>();
      std::vector<JoinedTime>& transfers = joined[{kind, group}];
      transfers.resize(times.size());
      for (std::size_t i = 0; i < times.size(); ++i) transfers[i].add(times[i]);
    }
  }
  steps_.times.push_back(end);
  std::vector<double> factors;
  for (const TrafficKind& kind : script_.traffic()) factors.push_back(sampling_factor(script_, kind));
  for (const auto& [key, transfers] : joined) {
    Seconds sum;
    for (const JoinedTime& time : transfers) sum += ends_together_ ? time.shortest : time.last_end - time.last_start;
    traffic_.at(key.first).at(key.second).push_back(sum.value() * factors[key.first]);
  }
}

std::vector<RehearsedTraffic> StepTally::traffic() const {
  std::vector<RehearsedTraffic> all;
  for (const TrafficKind& kind : script_.traffic()) {
    RehearsedTraffic traffic{kind.name,  kind.op,        kind.peers.stage, static_cast<int>(kind.tasks.size()),
                             kind.bytes, kind.main_size, kind.predicted};
    for (std::vector<int>& ranks : script_.groups(kind.peers))
      traffic.groups.push_back({std::move(ranks), Seconds(median(traffic_[all.size()][traffic.groups.size()]))});
    all.push_back(std::move(traffic));
  }
  return all;
}

std::vector<RehearsedCompute> StepTally::compute() const {
  std::vector<Seconds> by_stage(script_.layout().pp);
  for (const sim::TaskGraph::Task& task : script_.graph().tasks())
    by_stage[script_.graph().streams()[task.stream].rank] += task.duration;
  std::vector<RehearsedCompute> all;
  for (int rank = 0; rank < std::ssize(compute_); ++rank) {
    const int stage = script_.stage_of(rank);
    all.push_back({stage, by_stage[stage], Seconds(median(compute_[rank]))});
  }
  return all;
}

}  // namespace weft::rehearse
