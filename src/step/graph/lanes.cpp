#include "step/graph/lanes.h"

#include <algorithm>
#include <string_view>

namespace weft::step {
namespace {
using namespace network;
using namespace sim;

constexpr std::array<std::string_view, 5> kStreamNames{"compute", "overlapped traffic", "data parallel", "send forward",
                                                       "send backward"};

Transfer repeated(Transfer transfer, int repeats) {
  transfer.latency *= repeats;
  transfer.payload *= repeats;
  return transfer;
}

}  // namespace

Lanes::Lanes(const CostModel& model, const StepCosts& costs, bool fold, StepGraph& out)
    : model_(model), costs_(costs), fold_(fold), graph_(out.graph), label_parts_(out.label_parts), peers_(out.peers) {
  const parallel::Layout& layout = costs.layout;
  if (!fold) {
    per_stage_ = layout.gpus() / layout.pp;
    lane_of_gpu_.resize(static_cast<std::size_t>(layout.gpus()));
  }
  for (int stage = 0; stage < layout.pp; ++stage) {
    if (fold) {
      lanes_.push_back({stage});
      continue;
    }
    for (const std::vector<GpuIndex>& gpu : parallel::list_groups(stage_gpus(layout.grid(), stage))) {
      lane_of_gpu_[static_cast<std::size_t>(gpu[0])] = static_cast<int>(lanes_.size());
      lanes_.push_back({gpu[0]});
    }
  }
}

void Lanes::slow_down(int node, double speed) {
  const parallel::Layout& layout = costs_.layout;
  const int per_node = model_.job().cluster.gpus_per_node;
  for (GpuIndex gpu = node * per_node; gpu < std::min((node + 1) * per_node, layout.gpus()); ++gpu) {
    const int lane =
        fold_ ? gpu / stage_stride(layout.grid()) % layout.pp : lane_of_gpu_[static_cast<std::size_t>(gpu)];
    double& slowness = lanes_[static_cast<std::size_t>(lane)].slowness;
    slowness = std::max(slowness, 1 / speed);
  }
}

double Lanes::slowness(int stage) const {
  const auto first = lanes_.begin() + static_cast<std::ptrdiff_t>(stage) * per_stage_;
  return std::ranges::max_element(first, first + per_stage_, {}, &Lane::slowness)->slowness;
}

LabelId Lanes::label(const std::string& name, StepPart part) {
  const auto known = std::ranges::find(graph_.labels(), name);
  if (known != graph_.labels().end()) return static_cast<LabelId>(known - graph_.labels().begin());
  label_parts_.push_back(part);
  return graph_.add_label(name);
}

TransferId Lanes::add_transfer(Transfer transfer, Message message, const TransferPeers& peers) {
  peers_.push_back(peers);
  return graph_.add_transfer(std::move(transfer), std::move(message));
}

Lanes::Traffic Lanes::collective(const layers::Collective& collective, int stage, int repeats) {
  const parallel::Layout& layout = costs_.layout;
  Traffic traffic{label(traffic_name(collective), step_part(collective.group))};
  const Bytes size = collective.size * repeats;
  const TransferPeers peers{collective.group, stage};
  if (fold_) {
    std::vector<int> lanes{stage};
    for (int other = 1; other < layout.pp; ++other) {
      const bool last = other + 1 == layout.pp;
      if (collective.group == layers::Peers::Pipeline || (collective.group == layers::Peers::Ends && last))
        lanes.push_back(other);
    }
    Transfer transfer = repeated(model_.collective(layout.grid(), collective, stage, costs_.contention), repeats);
    traffic.groups.push_back({add_transfer(std::move(transfer), {collective.op, {}, size}, peers), std::move(lanes)});
    return traffic;
  }
  for (std::vector<GpuIndex>& gpus : parallel::list_groups(groups_of(layout.grid(), collective.group, stage))) {
    std::vector<int> lanes;
    lanes.reserve(gpus.size());
    for (const GpuIndex gpu : gpus) lanes.push_back(lane_of_gpu_[static_cast<std::size_t>(gpu)]);
    Transfer transfer = repeated(
        model_.network(costs_.layout.gpus_per_domain).collective(collective.op, gpus, collective.size), repeats);
    traffic.groups.push_back(
        {add_transfer(std::move(transfer), {collective.op, std::move(gpus), size}, peers), std::move(lanes)});
  }
  return traffic;
}

Lanes::Traffic Lanes::send(int from_stage, int to_stage, Bytes size, bool forward) {
  Traffic traffic{label(forward ? "pp activations" : "pp gradients", StepPart::Pipeline)};
  const TransferPeers peers{std::nullopt, from_stage, to_stage, forward};
  if (fold_) {
    Transfer transfer = model_.send(costs_.layout.grid(), from_stage, to_stage, size, costs_.contention);
    traffic.groups.push_back({add_transfer(std::move(transfer), {std::nullopt, {}, size}, peers), {from_stage}});
    return traffic;
  }
  const int offset = (to_stage - from_stage) * stage_stride(costs_.layout.grid());
  for (int lane = from_stage * per_stage_; lane < (from_stage + 1) * per_stage_; ++lane) {
    const GpuIndex from = lanes_[static_cast<std::size_t>(lane)].rank;
    const Message message{std::nullopt, {from, from + offset}, size};
    traffic.groups.push_back(
        {add_transfer(model_.network(costs_.layout.gpus_per_domain).send(from, from + offset, size), message, peers),
         {lane}});
  }
  return traffic;
}

Lanes::Line& Lanes::line(int lane, StreamRole stream) {
  Lane& owner = lanes_[static_cast<std::size_t>(lane)];
  const auto index = static_cast<std::size_t>(stream);
  Line& line = owner.lines[index];
  if (line.stream == kUnused) line.stream = graph_.add_stream(owner.rank, std::string(kStreamNames[index]));
  return line;
}

TaskId Lanes::last(int lane, StreamRole stream) const {
  const StreamId id = lanes_[static_cast<std::size_t>(lane)].lines[static_cast<std::size_t>(stream)].stream;
  return id == kUnused ? kNoTask : graph_.last_task(id);
}

void Lanes::settle(Line& line, TaskId task) {
  for (const TaskId before : line.awaited) graph_.order(before, task);
  line.awaited.clear();
}

void Lanes::compute(int stage, LabelId label, Seconds duration) {
  for (int lane = stage * per_stage_; lane < (stage + 1) * per_stage_; ++lane) {
    Line& main = line(lane, StreamRole::Compute);
    settle(main, graph_.compute(main.stream, label, duration * lanes_[static_cast<std::size_t>(lane)].slowness));
  }
}

void Lanes::run(const Traffic& traffic, StreamRole stream) {
  for (const Traffic::Group& group : traffic.groups) {
    TaskId task = kNoTask;
    for (const int lane : group.lanes) {
      Line& own = line(lane, stream);
      if (task == kNoTask) {
        task = graph_.communicate(own.stream, traffic.label, group.transfer);
      } else {
        graph_.join(task, own.stream);
      }
      settle(own, task);
    }
  }
}

void Lanes::follow(int stage, StreamRole stream, StreamRole other) {
  for (int lane = stage * per_stage_; lane < (stage + 1) * per_stage_; ++lane) {
    if (const TaskId task = last(lane, other); task != kNoTask) line(lane, stream).awaited.push_back(task);
  }
}

void Lanes::follow(int stage, StreamRole stream, const TaskId* marks) {
  for (int index = 0; index < per_stage_; ++index) {
    if (marks[index] != kNoTask) line(stage * per_stage_ + index, stream).awaited.push_back(marks[index]);
  }
}

void Lanes::mark(int stage, StreamRole stream, TaskId* marks) const {
  for (int index = 0; index < per_stage_; ++index) marks[index] = last(stage * per_stage_ + index, stream);
}

}  // namespace weft::step
