#include "bench/job.h"

#include "bench/patterns/patterns.h"
#include "core/io/files.h"

namespace weft::bench {
namespace {
using namespace results;

/// `index` counts the ranks of this process.
BackendOptions placed_options(const BenchOptions& options, const HubLink& link, int index) {
  const std::vector<int>& machines = link.roster().machine_of;
  const int machine = machines[link.rank()];
  BackendOptions placed = options.backend_options;
  placed.local_rank = static_cast<int>(std::count(machines.begin(), machines.begin() + link.rank(), machine));
  placed.local_ranks = static_cast<int>(std::ranges::count(machines, machine));
  placed.tests_nics = options.pattern == Pattern::Pairs || options.pattern == Pattern::Rails;
  if (placed.device) *placed.device += index;
  return placed;
}

void measure_pattern(Session& session) {
  switch (session.options.pattern) {
    case Pattern::All: return measure_all(session);
    case Pattern::Nodes: return measure_nodes(session);
    case Pattern::Pairs: return measure_pairs(session);
    case Pattern::Rails: return measure_rails(session);
  }
}

/// On rank 0: the first run that misses NCCL_TESTS_MIN_BW, if any does.
std::string bandwidth_shortfall(const Session& session) {
  const std::optional<BytesPerSecond>& least = session.options.least_bus_bandwidth;
  std::string message;
  session.recorder->inspect([&](const Run& run) {
    if (!least || !message.empty() || !run.complete || run.rows.empty() || reaches_bus_bandwidth(run, *least)) return;
    message = fmt::format("the average bus bandwidth of {} on {} is {}, more than 10% below NCCL_TESTS_MIN_BW ({})",
                          run.op ? kOpNames.name(*run.op) : run.test, host_list_text(run.hosts),
                          format_rate(average_bus_bandwidth(run)), format_rate(*least));
  });
  return message;
}

/// Rank 0 saves and prints before any rank exits, since a launcher may then kill the rest. Returns the exit status.
int conclude_job(Session& session) {
  const std::vector<std::string> parts = session.world.gather(session.saw_wrong_data ? "wrong" : "");
  int status = 0;
  if (session.recorder != nullptr) {
    std::vector<int> wrong;
    for (const int rank : session.world.members()) {
      if (!parts[rank].empty()) wrong.push_back(rank);
    }
    if (!wrong.empty()) {
      session.errors.push_back(
          fmt::format("the data check failed: {} received wrong data; find the node or link "
                      "that corrupts it with --pattern pairs and --pattern nodes",
                      session.link.roster().describe(wrong)));
    }
    const std::map<int, std::string> lost = session.link.lost_ranks();
    if (session.errors.empty() && !lost.empty()) session.errors.push_back(lost.begin()->second);
    const std::string shortfall = bandwidth_shortfall(session);
    if (!shortfall.empty()) status = 1;
    const JobNotes::Writing writing(session.notes);
    try {
      session.recorder->finish();
    } catch (const InputError& error) {
      session.notes.hooks.error(error.what());
      status = 2;
    }
    if (!shortfall.empty()) session.notes.hooks.error(shortfall);
    for (const std::string& error : session.errors) session.notes.hooks.error(error);
    if (!session.errors.empty()) status = 3;
  }
  return session.world.broadcast(status);
}

/// Also replaces the back end `auto` with the one that it stands for.
Launch resolve_launch(BenchOptions& options, JobNotes& notes) {
  Launch launch = detect_launch(process_variable);
  if (launch.launcher == Launcher::Mpi && options.backend != "mpi" && !backend_status("mpi").obstacle.empty()) {
    launch = detect_launch(process_variable, false);
  }
  if (options.backend == "auto")
    options.backend = choose_backend(launch.launcher == Launcher::Mpi || launch.processes == 1, notes);
  if (options.backend == "mpi" && launch.launcher != Launcher::Mpi && launch.processes > 1) {
    throw InputError(
        fmt::format("{} ranks were started ({}), but not by an MPI launcher, so each would run alone "
                    "(standalone ranks); use mpirun or srun --mpi=pmix, or --backend nccl or ofi",
                    launch.processes, launch.source));
  }
  if (options.backend == "mpi" && options.ranks_per_process > 1) {
    throw InputError("-g and -t give a process several GPUs, which the mpi back end does not use; start more ranks");
  }
  return launch;
}

Run placeholder_run(const BenchOptions& options, const BackendModule& module, const Launch& launch) {
  Run run{.tool = "weft", .backend = options.backend, .on_gpus = module.runs_on_gpus, .pattern = options.pattern};
  if (const Op* op = options.operations.empty() ? nullptr : std::get_if<Op>(&options.operations.front())) run.op = *op;
  run.ranks = launch.processes * options.ranks_per_process;
  run.settings["command"] = options.command;
  return run;
}

}  // namespace

Measurement pattern_measurement(Pattern pattern) {
  const bool has_rounds = pattern != Pattern::All;
  return {.measure = measure_pattern, .fault_tolerant = has_rounds, .connects_repeatedly = has_rounds};
}

std::string choose_backend(bool mpi_can_launch, JobNotes& notes) {
  const std::string no_nccl = backend_status("nccl").obstacle;
  if (no_nccl.empty()) return "nccl";
  if (access("/dev/nvidia0", F_OK) == 0) notes.warning("this host has a GPU, but NCCL cannot use it: " + no_nccl);
  const std::string no_mpi =
      mpi_can_launch ? backend_status("mpi").obstacle : "it needs mpirun, or srun --mpi=pmix, to start the ranks";
  if (no_mpi.empty()) return "mpi";
  const std::string no_ofi = backend_status("ofi").obstacle;
  if (no_ofi.empty()) return "ofi";
  throw InputError(fmt::format("no back end can run here\n  nccl: {}\n  mpi: {}\n  ofi: {}", no_nccl, no_mpi, no_ofi));
}

int run_job(BenchOptions options, const Measurement& measurement, const SweepListener& sweep, const JobEnded& job_ended,
            JobNotes& notes) {
  std::optional<Recorder> recorder;
  std::atomic<Recorder*> results = nullptr;  // The shutdown's thread starts before the recorder exists.
  Shutdown shutdown(notes, [&](const Failure& failure) {
    if (Recorder* ready = results) ready->fail(failure);
  });
  const Launch launch = resolve_launch(options, notes);
  const BackendModule& module = backend_module(options.backend);
  options.backend_options.log = notes.hooks.library_log;
  options.backend_options.connects_repeatedly = measurement.connects_repeatedly;
  if (launch.process == 0) {
    results = &recorder.emplace(options.out, placeholder_run(options, module, launch), sweep, job_ended, notes);
  }
  const std::uint64_t flags = fingerprint(pack(options.fingerprint(), measurement.fingerprint));
  const Rendezvous rendezvous(
      {options.timeout, flags, options.ranks_per_process, options.backend == "mpi", measurement.fault_tolerant}, launch,
      shutdown, notes);
  if (HubLink& first = *rendezvous.links().front(); recorder) {
    for (const std::string& path : {options.out, options.nccl_tests_file}) {
      if (!path.empty()) first.fail_on_error([&] { require_writable(path); });
    }
    if (first.roster().ranks() == 1)
      notes.notice("there is one rank, so no link is measured; use --np N, mpirun or srun");
    recorder->amend([&](Run& run) {
      run.hosts = first.roster().hosts;
      run.nodes = static_cast<int>(run.hosts.size());
    });
  }
  const auto run_rank = [&](int index) {
    HubLink& link = *rendezvous.links()[index];
    std::optional<Session> session;  // Not destroyed after an error, when closing the back end could hang.
    int status = 0;
    link.fail_on_error([&] {
      session.emplace(options, rendezvous, link, index == 0 ? results.load() : nullptr, notes, module,
                      placed_options(options, link, index));
      measurement.measure(*session);
      status = conclude_job(*session);
    });
    return status;
  };
  std::vector<std::jthread> threads;
  for (int index = 1; index < options.ranks_per_process; ++index) threads.emplace_back(run_rank, index);
  const int status = run_rank(0);
  threads.clear();
  rendezvous.prepare_to_leave(status);
  return status;
}

}  // namespace weft::bench
