#include "rehearse/step_script.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <queue>

#include "core/unit_text.h"
#include "parallel/layout_rules.h"

namespace weft::rehearse {
namespace {
using namespace parallel;
using namespace step;

/// Over all stages. Each rank holds the graph, and a GPU has two events for each of its own tasks.
constexpr double kMostScriptedTasks = 2'000'000;

double scripted_tasks(const StepModel& model, const Layout& layout) {
  return estimate_tasks(model.job(), model.costs().costs(layout), true, GraphDetail::EveryTransfer);
}

Job with_micro_batches(Job job, const Layout& layout, int micro_batches) {
  job.global_batch = micro_batches * layout.dp * layout.micro_batch;
  return job;
}

/// The fewest micro-batches that fill the pipeline, and that the schedule allows both once and twice over. Zero if
/// running both would save nothing.
int shortened_length(const Job& job, const Layout& layout) {
  for (int count = std::max(2, layout.pp); 3 * count < job.micro_batches(layout); count += layout.pp) {
    const auto allows = [&](int times) { return is_legal(with_micro_batches(job, layout, times * count), layout); };
    if (allows(1) && allows(2)) return count;
  }
  return 0;
}

}  // namespace

StepScript::StepScript(const StepModel& model, const Layout& layout)
    : layout_(layout),
      network_(model.network(layout)),
      micro_batches_(model.job().micro_batches(layout)),
      predicted_(model.simulate(layout, {.breakdown = false}).time) {
  if (const double tasks = scripted_tasks(model, layout); tasks > kMostScriptedTasks) {
    throw InputError(
        fmt::format("this step has about {} tasks, and a rehearsal's limit is {}; use a smaller global batch",
                    format_count(tasks), format_count(kMostScriptedTasks)));
  }
  step_ = step_graph(model.costs(), model.costs().costs(layout), true, GraphDetail::EveryTransfer);
  timeline_ = sim::simulate(step_.graph);
  order_tasks();
  list_traffic();
}

void StepScript::order_tasks() {
  const std::size_t count = graph().tasks().size();
  std::vector<std::vector<sim::TaskId>> successors(count);
  std::vector<std::size_t> waiting(count);
  predecessors_.resize(count);
  for (const auto [before, after] : graph().edges()) {
    successors[before].push_back(after);
    predecessors_[after].push_back(before);
    ++waiting[after];
  }
  // Rounded, so that ranks whose processors differ in the last bit still agree.
  const auto key = [&](sim::TaskId task) {
    return std::pair(std::llround(timeline_.starts[task].value() * 1e7), task);
  };
  std::priority_queue<decltype(key(0)), std::vector<decltype(key(0))>, std::greater<>> ready;
  for (sim::TaskId task = 0; task < count; ++task) {
    if (waiting[task] == 0) ready.push(key(task));
  }
  while (!ready.empty()) {
    order_.push_back(ready.top().second);
    ready.pop();
    for (const sim::TaskId next : successors[order_.back()]) {
      if (--waiting[next] == 0) ready.push(key(next));
    }
  }
}

void StepScript::list_traffic() {
  struct Listed {
    TrafficKind kind;
    std::map<Bytes, Seconds> time_by_size;
  };
  std::map<std::pair<TransferPeers, sim::LabelId>, Listed> kinds;
  for (const sim::TaskId id : order_) {
    const sim::TaskGraph::Task& task = graph().tasks()[id];
    if (task.transfer == sim::kNoTransfer) continue;
    const sim::Message& message = graph().messages()[task.transfer];
    const auto [entry, is_new] = kinds.try_emplace({peers(task.transfer), task.label});
    auto& [kind, time_by_size] = entry->second;
    if (is_new) kind = {peers(task.transfer), graph().labels()[task.label], message.op};
    const Seconds time = timeline_.ends[id] - timeline_.starts[id];
    kind.tasks.push_back(id);
    kind.predicted += time;
    kind.bytes += message.size;
    time_by_size[message.size] += time;
  }
  for (auto& [key, listed] : kinds) {
    if (groups(listed.kind.peers).front().size() < 2) continue;
    const auto main = std::ranges::max_element(listed.time_by_size, {}, [](const auto& entry) { return entry.second; });
    listed.kind.main_size = main->first;
    traffic_.push_back(std::move(listed.kind));
  }
}

int StepScript::stage_of(int rank) const { return rank / stage_stride(layout_.grid()) % layout_.pp; }

bool StepScript::involves(const TransferPeers& peers, int stage) const {
  if (peers.group == layers::Peers::Pipeline) return true;
  if (peers.group == layers::Peers::Ends) return stage == 0 || stage + 1 == layout_.pp;
  return stage == peers.stage || (!peers.group && stage == peers.to_stage);
}

std::vector<std::vector<int>> StepScript::groups(const TransferPeers& peers) const {
  const RankGrid grid = layout_.grid();
  if (peers.group) return list_groups(groups_of(grid, *peers.group, peers.stage));
  std::vector<std::vector<int>> pairs = list_groups(stage_gpus(grid, peers.stage));
  for (std::vector<int>& pair : pairs) pair.push_back(pair[0] + (peers.to_stage - peers.stage) * stage_stride(grid));
  return pairs;
}

Seconds StepScript::solo_time(const TrafficKind& kind, const std::vector<int>& ranks) const {
  const RankGrid grid = layout_.grid();
  network::GroupSet set =
      kind.peers.group ? groups_of(grid, *kind.peers.group, kind.peers.stage) : stage_gpus(grid, kind.peers.stage);
  set.first = ranks[0];
  set.copies.clear();
  const network::Transfer transfer = kind.op ? network_.uncontended_collective(*kind.op, set, kind.main_size)
                                             : network_.uncontended_send(set, ranks[1] - ranks[0], kind.main_size);
  return transfer.uncontended_time();
}

Bytes StepScript::largest_size() const {
  Bytes largest;
  for (const sim::Message& message : graph().messages()) largest = std::max(largest, message.size);
  return largest;
}

ScriptedStep script_step(const Job& job, const Layout& layout, bool may_shorten) {
  const StepModel model(job);
  ScriptedStep step{model.simulate(layout, {.breakdown = false}).time, job.micro_batches(layout)};
  const bool is_long = step.predicted > kLongStep || scripted_tasks(model, layout) > kMostScriptedTasks;
  const int shorter = may_shorten && is_long ? shortened_length(job, layout) : 0;
  if (shorter == 0) {
    step.scripts.emplace_back(model, layout);
    return step;
  }
  for (const int count : {shorter, 2 * shorter})
    step.scripts.emplace_back(StepModel(with_micro_batches(job, layout, count)), layout);
  return step;
}

}  // namespace weft::rehearse
