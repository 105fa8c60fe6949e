#include "bench/patterns/patterns.h"
#include "bench/patterns/split_groups.h"
#include "bench/sweep/sweep.h"

namespace weft::bench {
namespace {
using namespace results;

/// One operation's share of the job.
struct SweepTask {
  Operation operation;
  std::vector<Workload> workloads;
  std::vector<std::size_t> sizes;
};

std::vector<std::size_t> default_sweep(const SizeRange& range, Operation operation) {
  const auto* test = std::get_if<LinkTest>(&operation);
  if (test == nullptr) return range.sizes(std::size_t{1} << 10, std::size_t{4} << 30);
  return is_latency(*test) ? range.sizes(8, std::size_t{4} << 10)
                           : range.sizes(std::size_t{4} << 10, std::size_t{64} << 20);
}

std::vector<SweepTask> sweep_tasks(Session& session, const SplitGroups& groups) {
  using enum LinkTest;
  std::vector<SweepTask> tasks;
  for (const Operation operation :
       session.operations({{Op::AllReduce}, {WriteLat, ReadLat, SendLat, WriteBw, ReadBw, SendBw}})) {
    for (const auto& [colour, members] : groups.all()) {
      if (!is_link_test(operation) || members.size() % 2 == 0) continue;
      throw InputError(fmt::format("--ops {} pairs ranks up, and there {}; start an even number, such as with --np 2",
                                   operation_name(operation),
                                   members.size() == 1 ? "is one" : fmt::format("are {}", members.size())));
    }
    tasks.push_back({operation, session.workloads(operation, groups.smallest()),
                     session.fit_in_memory(default_sweep(session.options.range, operation))});
  }
  return tasks;
}

/// For estimating the time left: a size costs its bytes, plus a fixed overhead.
double sweep_effort(std::size_t size) { return static_cast<double>(size) + mebibytes(1).value(); }

Run describe_task(const Session& session, const SweepTask& task, SplitGroups& groups) {
  Run run = session.empty_run(task.operation, session.world.members());
  session.describe(run);
  if (task.workloads.size() > 1) run.settings["varies"] = "data type, reduction or root";
  run.settings["least_bytes"] = std::to_string(task.sizes.front());
  run.settings["most_bytes"] = std::to_string(task.sizes.back());
  groups.describe(run);
  return run;
}

void run_sweep_tasks(Session& session, const std::vector<SweepTask>& tasks, SplitGroups& groups,
                     Communicator& communicator, std::size_t largest) {
  Team& group = groups.own();
  Sweep sweep(*session.backend, communicator, group, session.world, session.options.loop, largest);
  Recorder* const recorder = session.recorder;
  Progress progress{session.notes};
  double effort = 0, done = 0;
  for (const SweepTask& task : tasks) {
    for (const std::size_t size : task.sizes) effort += sweep_effort(size) * static_cast<double>(task.workloads.size());
  }
  const int cycles = session.options.cycles;
  effort *= cycles;
  const bool spans_hosts = session.link.roster().hosts.size() > 1;
  session.learn_transport(communicator.describe());
  for (const SweepTask& task : tasks) {
    if (recorder != nullptr) recorder->begin(describe_task(session, task, groups));
    session.announce_emulation(task.operation);
    node::TrafficMeter meter = session.start_meter();
    for (const Workload& workload : task.workloads) {
      for (std::size_t i = 0; cycles == 0 || i < task.sizes.size() * cycles; ++i) {
        const std::size_t size = task.sizes[i % task.sizes.size()];
        Row row = sweep.measure(workload, size, spans_hosts && size == task.sizes.back() ? &meter : nullptr);
        if (recorder == nullptr) continue;
        recorder->add_row(std::move(row));
        done += sweep_effort(size);
        progress.update(fmt::format("{} has reached {}", operation_name(task.operation), format_size(Bytes(size))),
                        done, effort);
      }
    }
    const bool has_hops = task.operation == Operation(Op::Ring) && group.size() == session.world.size();
    const std::vector<Hop> hops = has_hops ? measure_hops(communicator, group, task.sizes.back()) : std::vector<Hop>();
    session.learn_transport(communicator.describe());  // NCCL connects on first use, so it has logged more by now.
    const std::vector<NicTraffic> traffic = session.gather_traffic(meter);
    if (recorder == nullptr) continue;
    recorder->amend([&](Run& run) {
      session.describe(run);
      run.hops = hops;
      run.traffic = traffic;
    });
    recorder->end();
  }
  session.saw_wrong_data = sweep.saw_wrong_data();
}

}  // namespace

void measure_all(Session& session) {
  SplitGroups groups(session);
  const std::vector<SweepTask> tasks = sweep_tasks(session, groups);
  if (session.world.leads() && groups.differ_in_size()) {
    session.notes.warning(
        "the groups differ in size; the times are means over all of them, and the bandwidths take rank 0's size");
  }
  if (session.recorder != nullptr) {
    session.recorder->amend([&](Run& run) { run = session.empty_run(tasks[0].operation, session.world.members()); });
  }
  std::size_t largest = 0;
  for (const SweepTask& task : tasks) largest = std::max(largest, task.sizes.back());
  session.link.set_activity("connecting", Session::kGraceToSetUp);
  const std::unique_ptr<Communicator> communicator = session.backend->connect(
      groups.own(), {.buffer_bytes = Sweep::buffer_bytes(largest), .registration = session.options.registration});
  session.link.fail_on_error([&] { run_sweep_tasks(session, tasks, groups, *communicator, largest); });
  session.link.set_activity("disconnecting", Session::kGraceToSetUp);
}

}  // namespace weft::bench
