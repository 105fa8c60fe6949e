#include "rehearse/rank_program.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "bench/sweep/call_plan.h"
#include "rehearse/legs.h"

namespace weft::rehearse {
namespace {
using namespace bench;
using sim::TaskId;
using step::TransferPeers;

class ProgramWriter {
 public:
  ProgramWriter(const StepScript& script, const RankPlace& place)
      : script_(script),
        graph_(script.graph()),
        place_(place),
        stage_(script.stage_of(place.rank)),
        groups_(process_groups(script, place.rank)),
        last_of_group_(groups_.size()) {
    for (const auto [task, stream] : graph_.joins()) {
      if (graph_.streams()[stream].rank == stage_) joined_[task] = stream;
    }
    for (const TrafficKind& kind : script.traffic()) {
      if (!kind.op) messages_[kind.peers] += static_cast<double>(kind.tasks.size());
    }
    stream_named("compute");
  }

  RankProgram write() && {
    for (const TaskId task : script_.order()) {
      const sim::TaskGraph::Task& source = graph_.tasks()[task];
      const bool is_own = source.transfer == sim::kNoTransfer
                              ? graph_.streams()[source.stream].rank == stage_
                              : script_.involves(script_.peers(source.transfer), stage_);
      if (is_own) add(task, source);
    }
    return std::move(out_);
  }

 private:
  std::size_t stream_named(const std::string& name) {
    const auto found = std::ranges::find(out_.streams, name);
    if (found != out_.streams.end()) return found - out_.streams.begin();
    out_.streams.push_back(name);
    return out_.streams.size() - 1;
  }

  void add(TaskId origin, const sim::TaskGraph::Task& source) {
    const auto index = static_cast<std::uint32_t>(out_.origins.size());
    const TransferPeers* peers = source.transfer == sim::kNoTransfer ? nullptr : &script_.peers(source.transfer);
    std::set<std::uint32_t> after;
    ProgramTask task{.duration = source.duration};
    if (peers != nullptr && !peers->group && peers->to_stage == stage_) {
      task.stream =
          stream_named(fmt::format("receive {} from stage {}", peers->forward ? "forward" : "backward", peers->stage));
      if (const auto trigger = receive_trigger(origin, *peers)) after.insert(*trigger);
    } else {
      const auto joined = joined_.find(origin);
      task.stream = stream_named(graph_.streams()[joined == joined_.end() ? source.stream : joined->second].name);
      for (const TaskId before : script_.predecessors(origin)) {
        if (const auto own = index_of_.find(before); own != index_of_.end()) after.insert(own->second);
      }
    }
    const auto group = peers == nullptr ? groups_.end() : std::ranges::find(groups_, *peers, &ProcessGroup::peers);
    if (group != groups_.end()) {
      task.transfer = transfer_of(source.transfer, group - groups_.begin());
      // A communicator runs its calls one after another, whatever their streams.
      if (const auto last = std::exchange(last_of_group_[group - groups_.begin()], index)) after.insert(*last);
    }
    if (task.stream == 0) on_compute_stream_.push_back(index);
    task.after.assign(after.begin(), after.end());
    index_of_[origin] = index;
    out_.origins.push_back(origin);
    out_.program.tasks.push_back(std::move(task));
  }

  /// A receive holds some SMs from when it is posted. Frameworks post it about half a micro-batch before it is sent.
  [[nodiscard]] std::optional<std::uint32_t> receive_trigger(TaskId send, const TransferPeers& peers) const {
    const sim::Timeline& timeline = script_.timeline();
    const Seconds posted = timeline.starts[send] - timeline.end / messages_.at(peers) / 2;
    const auto later = std::ranges::upper_bound(on_compute_stream_, posted, {},
                                                [&](std::uint32_t task) { return timeline.ends[out_.origins[task]]; });
    return later == on_compute_stream_.begin() ? std::nullopt : std::optional(*std::prev(later));
  }

  std::size_t transfer_of(sim::TransferId id, std::size_t group) {
    const sim::Message& message = graph_.messages()[id];
    std::vector<ProgramTransfer>& transfers = out_.program.transfers;
    const auto [entry, is_new] = transfer_index_.try_emplace({group, message.op, message.size}, transfers.size());
    if (is_new) {
      transfers.push_back(program_transfer(script_.network(), message.op, message.size, groups_[group].ranks, place_));
      transfers.back().communicator = group + 1;
    }
    return entry->second;
  }

  const StepScript& script_;
  const sim::TaskGraph& graph_;
  const RankPlace& place_;
  int stage_;
  std::vector<ProcessGroup> groups_;
  std::vector<std::optional<std::uint32_t>> last_of_group_;
  std::map<TaskId, sim::StreamId> joined_;
  std::map<TransferPeers, double> messages_;
  std::map<TaskId, std::uint32_t> index_of_;
  std::map<std::tuple<std::size_t, std::optional<Op>, Bytes>, std::size_t> transfer_index_;
  std::vector<std::uint32_t> on_compute_stream_;
  RankProgram out_;
};

}  // namespace

std::vector<ProcessGroup> process_groups(const StepScript& script, int rank) {
  std::vector<ProcessGroup> own;
  for (const TrafficKind& kind : script.traffic()) {
    if (!script.involves(kind.peers, script.stage_of(rank)) || (!own.empty() && own.back().peers == kind.peers))
      continue;
    std::vector<std::vector<int>> groups = script.groups(kind.peers);
    const auto group =
        std::ranges::find_if(groups, [&](const auto& ranks) { return std::ranges::count(ranks, rank) > 0; });
    own.push_back({kind.peers, static_cast<std::size_t>(group - groups.begin()), std::move(*group)});
  }
  // The even stages connect to their neighbours at once, and then the odd ones, so that no chain of waits forms.
  std::ranges::stable_sort(own, {}, [](const ProcessGroup& group) {
    return std::tuple(group.peers.group, group.peers.forward, group.peers.stage % 2);
  });
  return own;
}

std::size_t call_bytes(std::optional<Op> op, Bytes size, int ranks, DataType type) {
  constexpr std::size_t kPartAlignment = 16;
  const std::size_t least = op && is_split_over_ranks(*op) ? kPartAlignment * ranks : width_of(type);
  return std::max(static_cast<std::size_t>(std::ceil(size.value())), least);
}

ProgramTransfer program_message(int peer, bool sends, std::size_t bytes) {
  return {.call = {.operation = Op::SendRecv,
                   .output = {Buffer::Receive},
                   .count = bytes,
                   .type = DataType::Uint8,
                   .to = sends ? peer : kNoRank,
                   .from = sends ? kNoRank : peer},
          .legs = {message_leg(peer, sends, bytes)}};
}

ProgramTransfer program_transfer(const network::Network& network, std::optional<Op> op, Bytes size,
                                 const std::vector<int>& ranks, const RankPlace& place) {
  const auto own = static_cast<int>(std::ranges::find(ranks, place.rank) - ranks.begin());
  const std::size_t bytes = call_bytes(op, size, static_cast<int>(ranks.size()), place.type);
  if (!op) return program_message(1 - own, own == 0, bytes);
  const CallPlan plan = plan_call({*op, place.type}, bytes, {own, static_cast<int>(ranks.size())});
  std::vector<int> nodes;
  nodes.reserve(ranks.size());
  for (const int rank : ranks) nodes.push_back(place.nodes[rank]);
  const Algorithm algorithm = network.collective(*op, ranks, size).algorithm;
  return {.call = plan.call, .legs = collective_legs(*op, algorithm, plan.size_bytes, nodes, own)};
}

Program repeated_transfer(ProgramTransfer transfer, int repeats) {
  Program program{{std::move(transfer)}, std::vector<ProgramTask>(repeats, {.transfer = 0})};
  for (std::uint32_t task = 1; task < program.tasks.size(); ++task) program.tasks[task].after = {task - 1};
  return program;
}

RankProgram rank_program(const StepScript& script, const RankPlace& place) {
  return ProgramWriter(script, place).write();
}

}  // namespace weft::rehearse
