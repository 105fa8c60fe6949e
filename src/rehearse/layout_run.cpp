#include "rehearse/layout_run.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "bench/sweep/call_plan.h"
#include "rehearse/solo_choice.h"
#include "rehearse/step_tally.h"

namespace weft::rehearse {
namespace {
using namespace bench;
using namespace results;

/// On hosts the check runs MPI's own collectives, which need no warming up and may be slow, so it stays small.
constexpr std::size_t kLargestHostCheck = std::size_t{256} << 10;
/// A solo is repeated until it lasts about this long, so that the barrier before it does not count.
constexpr Seconds kSoloTime = milliseconds(30);
constexpr int kMostSoloRepeats = 200;

std::int64_t count_wrong_elements(Communicator& communicator, const CallPlan& plan) {
  Contents poison = plan.output->contents;
  poison.inverted = true;
  communicator.fill(plan.output->location, poison);
  for (const BufferSegment& input : plan.inputs) communicator.fill(input.location, input.contents);
  communicator.enqueue(plan.call);
  communicator.wait();
  return communicator.count_wrong(plan.output->location, plan.output->contents);
}

/// Differs between any two groups of a layout.
std::uint64_t group_number(const StepScript& script, const ProcessGroup& group) {
  const auto kind = std::ranges::find(script.traffic(), group.peers, &TrafficKind::peers) - script.traffic().begin();
  return static_cast<std::uint64_t>(kind) * (script.layout().gpus() / script.layout().pp) + group.index;
}

}  // namespace

LayoutRun::LayoutRun(RankEngine& engine, const ScriptedStep& step)
    : engine_(engine),
      session_(engine.session),
      scripts_(step.scripts),
      place_{session_.world.rank(), session_.link.roster().node_of, engine.type},
      groups_(process_groups(scripts_.back(), place_.rank)) {
  for (const StepScript& script : scripts_) programs_.push_back(rank_program(script, place_));
  const std::uint64_t first_id = session_.next_team_id();
  session_.link.fail_on_error([&] {
    for (const ProcessGroup& group : groups_) {
      Team& team = teams_.emplace_back(session_.link, first_id + group_number(scripts_.back(), group), group.ranks);
      communicators_.push_back(owned_.emplace_back(engine.connect(team)).get());
    }
  });
}

void LayoutRun::check_data(Rehearsal& record) {
  const StepScript& script = scripts_.back();
  std::string wrong;
  int checked = 0;
  for (std::size_t index = 0; index < groups_.size(); ++index) {
    CallSite site{teams_[index].rank(), teams_[index].size(), false, session_.info.mpi_placement};
    for (const TrafficKind& kind : script.traffic()) {
      if (kind.peers != groups_[index].peers) continue;
      std::set<std::size_t> sizes;
      for (const sim::TaskId task : kind.tasks) {
        const std::size_t size = call_bytes(
            kind.op, script.graph().messages()[script.graph().tasks()[task].transfer].size, site.ranks, engine_.type);
        sizes.insert(session_.info.free_device_memory ? size : std::min(size, kLargestHostCheck));
      }
      session_.link.set_activity("checking the data of " + kind.name, Session::kGraceToSetUp);
      for (const std::size_t size : sizes) {
        site.seed = size;
        const CallPlan plan = plan_call({kind.op.value_or(Op::SendRecv), engine_.type}, size, site);
        ++checked;
        if (const auto count = count_wrong_elements(*communicators_[index], plan); count > 0)
          wrong += pack(kind.name, count);
      }
    }
  }
  session_.saw_wrong_data |= !wrong.empty();
  const std::vector<std::string> parts = session_.world.gather(pack(checked) + wrong);
  for (int rank = 0; session_.world.leads() && rank < std::ssize(parts); ++rank) {
    Unpacker message(parts[rank]);
    record.checked_transfers += message.next<int>();
    while (!message.empty()) record.wrong.push_back({message.next<std::string>(), rank, message.next<std::int64_t>()});
  }
}

std::vector<NicTraffic> LayoutRun::run_steps(int steps, Rehearsal& record, const std::function<void()>& save) {
  std::vector<StepTally> tallies;
  for (const StepScript& script : scripts_) {
    if (session_.world.leads()) tallies.emplace_back(script, session_.info.free_device_memory.has_value());
  }
  node::TrafficMeter meter = session_.start_meter();
  // The lengths take turns, so that a drift does not pass for the cost of the added micro-batches.
  for (int step = 0; step < steps; ++step) {
    for (std::size_t index = 0; index < scripts_.size(); ++index) {
      const StepScript& script = scripts_[index];
      meter.open_window();
      last_times_ =
          engine_.run(programs_[index].program, communicators_, fmt::format("step {}", step + 1), script.predicted());
      const std::vector<std::string> parts =
          session_.world.gather(pack_step_times(script, groups_, programs_[index], last_times_));
      if (session_.world.leads()) tallies[index].add_step(parts);
      meter.close_window(session_.world.broadcast(tallies.empty() ? Seconds() : tallies[index].steps().times.back()));
      if (!session_.world.leads()) continue;
      record.steps[index] = tallies[index].steps();
      if (index + 1 < scripts_.size()) continue;
      record.traffic = tallies[index].traffic();
      record.compute = tallies[index].compute();
      save();
    }
  }
  return session_.gather_traffic(meter);
}

Seconds LayoutRun::time_solo(const Solo& solo) {
  const StepScript& script = scripts_.back();
  const TrafficKind& kind = script.traffic()[solo.kind];
  const auto own = std::ranges::find(groups_, kind.peers, &ProcessGroup::peers);
  Program program;
  if (own != groups_.end() && own->index == solo.group) {
    ProgramTransfer transfer = program_transfer(script.network(), kind.op, kind.main_size, own->ranks, place_);
    transfer.communicator = own - groups_.begin() + 1;
    program = repeated_transfer(std::move(transfer), solo.repeats);
  }
  const std::vector<Seconds> ends = engine_.time(program, communicators_, kind.name + " by itself");
  return ends.empty() ? Seconds() : std::ranges::max(ends) / solo.repeats;
}

void LayoutRun::run_solos(Rehearsal& record) {
  const auto obey = [&](const std::vector<Solo>& solos) { return time_solo(solos.front()); };
  engine_.follow_rank_zero<Solo>(obey, [&](const auto& give) {
    measure_solos(scripts_.back(), place_.nodes, record, [&](std::size_t kind, std::size_t group) {
      const Seconds each = record.traffic[kind].groups[group].measured / record.traffic[kind].calls;
      const double repeats =
          std::clamp(std::ceil(kSoloTime / std::max(each, microseconds(1))), 1.0, 1.0 * kMostSoloRepeats);
      return give({{kind, group, static_cast<int>(repeats)}});
    });
  });
}

std::vector<RankTimeline> LayoutRun::gather_timelines(const std::vector<int>& ranks) {
  const std::vector<int> chosen = session_.world.broadcast(ranks);
  const StepScript& script = scripts_.back();
  const RankProgram& program = programs_.back();
  std::vector<RankTimeline::Slice> slices;
  const bool is_chosen = std::ranges::count(chosen, place_.rank) > 0;
  for (std::size_t index = 0; is_chosen && index < last_times_.size(); ++index) {
    const sim::TaskId origin = program.origins[index];
    const sim::TaskGraph::Task& task = script.graph().tasks()[origin];
    slices.push_back({static_cast<std::uint32_t>(program.program.tasks[index].stream), task.label,
                      last_times_[index].start, last_times_[index].end,
                      script.timeline().ends[origin] - script.timeline().starts[origin],
                      task.transfer == sim::kNoTransfer ? Bytes() : script.graph().messages()[task.transfer].size});
  }
  const std::vector<std::string> parts = session_.world.gather(is_chosen ? pack(program.streams, slices) : "");
  std::vector<RankTimeline> timelines;
  if (!session_.world.leads()) return timelines;
  for (const int rank : chosen) {
    RankTimeline& timeline = timelines.emplace_back(RankTimeline{rank, session_.world.host_of(rank)});
    timeline.labels.assign(script.graph().labels().begin(), script.graph().labels().end());
    Unpacker(parts[rank]) >> timeline.streams >> timeline.slices;
  }
  return timelines;
}

}  // namespace weft::rehearse
