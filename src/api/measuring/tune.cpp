#include "api/measuring/tune.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "bench/launch.h"

namespace weft::api {
namespace {

std::vector<std::string> tuned_op_names() {
  std::vector<std::string> names;
  for (const Op op : kAllOps) {
    if (std::ranges::count(results::kTunedOps, op) > 0) names.emplace_back(kOpNames.name(op));
  }
  return names;
}

void choose_tuned_operations(bench::BenchOptions& options) {
  std::vector<bench::Operation> wanted = std::exchange(options.operations, {});
  if (std::exchange(options.all_operations, false)) {
    for (const std::string& name : tuned_op_names()) wanted.emplace_back(kOpNames.parse(name));
  }
  for (const bench::Operation operation : wanted) {
    const Op* op = std::get_if<Op>(&operation);
    if (op == nullptr || std::ranges::count(results::kTunedOps, *op) == 0) {
      throw InputError(fmt::format("--ops: NCCL has no algorithms to choose among for {}; tune {}",
                                   bench::operation_name(operation), join_words(tuned_op_names(), "or")));
    }
    if (std::ranges::count(options.operations, operation) == 0) options.operations.push_back(operation);
  }
}

/// In a job of several hosts, the job itself says which of them cannot start NCCL.
void choose_tuned_backend(bench::BenchOptions& options) {
  if (options.backend == "auto") options.backend = "nccl";
  if (options.backend == "mpi" || options.backend == "ofi")
    throw InputError(fmt::format("--backend: {} has none of NCCL's algorithms to tune; use nccl", options.backend));
  if (options.backend != "nccl" || bench::detect_launch(bench::process_variable).processes > 1) return;
  const std::string obstacle = bench::backend_status("nccl").obstacle;
  if (!obstacle.empty())
    throw InputError("tune needs NCCL and a GPU, and " + obstacle.substr(0, obstacle.find("; without")));
}

bool is_same_file(const std::string& first, const std::string& second) {
  std::error_code ignored;
  const auto resolved = [&](const std::string& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
  };
  return !first.empty() && resolved(first) == resolved(second);
}

}  // namespace

std::vector<Flag> tune_flags() {
  const std::set<std::string> left_out{"--pattern",        "--quick",    "-m,--agg_iters", "-N,--run_cycles",
                                       "-J,--output_file", "--provider", "--nic",          "--memory"};
  const std::map<std::string, std::string> own_help{
      {"--backend", "nccl (the default)"},
      {"--ops", join(tuned_op_names(), ", ") + ", or all (default all_reduce)"},
      {"-e,--maxbytes", "The last size (default 1G)"},
      {"-n,--iters", "Timed iterations (default: as many as take 20 ms)"},
      {"-d,--datatype", "float (the default), half, bfloat16, int8 and so on"},
      {"-o,--op", "sum (the default), prod, max, min, avg or mulsum"},
      {"-r,--root", "The root (default 0)"},
      {"-a,--average", "Whose time is saved: 0 rank 0's, 1 the mean (default), 2 the least, 3 the most"},
      {"-R,--local_register", "1 registers the buffers"}};
  std::vector<Flag> flags;
  for (Flag& flag : bench_flags()) {
    if (left_out.contains(flag.names)) continue;
    if (own_help.contains(flag.names)) flag.help = own_help.at(flag.names);
    if (flag.names == "--backend") flag.choices = {"nccl"};
    if (flag.names == "--ops") flag.choices = tuned_op_names();
    std::erase(flag.choices, "all");
    flags.push_back(std::move(flag));
  }
  const std::string group = "What to try (default: all that NCCL allows)";
  const std::vector<std::string> algorithms = results::kNcclAlgorithmNames.all();
  return concat_flags({flags,
                       {{"--tuner-config", "FILE", "Write the file that NCCL's example tuner plugin reads"},
                        {"--algo", "A,B", join(algorithms, ", "), group, algorithms},
                        {"--proto", "A,B", "LL, LL128, Simple", group, results::kNcclProtocolNames.all()},
                        {"--channels", "N,M", "Channel counts, beside NCCL's own", group}}});
}

TuneRequest read_tune_request(const Arguments& arguments) {
  TuneRequest request{
      read_bench_request(arguments),
      {arguments.choices("--algo", results::kNcclAlgorithmNames),
       arguments.choices("--proto", results::kNcclProtocolNames),
       arguments.integers("--channels", 1, results::kMostNcclChannels), arguments.text("--tuner-config").value_or("")}};
  std::vector<int>& channels = request.options.channels;
  std::ranges::sort(channels);
  channels.erase(std::ranges::unique(channels).begin(), channels.end());
  bench::BenchOptions& options = request.job.options;
  choose_tuned_operations(options);
  if (options.types.size() > 1 || options.reductions.size() > 1 || options.root == bench::kEveryRoot)
    throw InputError("a tuner cannot tell data types, reductions or roots apart; give one each to -d, -o and -r");
  if (options.registration == 2)
    throw InputError("-R 2: with symmetric windows NCCL runs kernels that no tuner chooses; use -R 1 or leave it out");
  if (arguments.has("--tuner-config")) {
    const std::string& path = request.options.tuner_config;
    if (path.empty()) throw InputError("--tuner-config: the file's name is empty");
    if (is_same_file(options.out, path)) throw InputError("--tuner-config and --out name one file; give two");
    if (options.loop.checks == 0)
      throw InputError("--tuner-config advises only what gave the right data; leave -c 0 out");
  }
  choose_tuned_backend(options);
  options.least_bus_bandwidth.reset();  // Forced variants are meant to differ in speed.
  options.backend_options.tunes = true;
  return request;
}

TuneRecord run_tune(const TuneRequest& request, const bench::JobHooks& hooks, const bench::SweepListener& sweep,
                    const std::function<void(const TuneRecord&)>& finished) {
  bench::JobNotes notes(hooks);
  TuneRecord record;
  const auto job_ended = [&](std::vector<results::Run> runs) {
    record.job.runs = std::move(runs);
    record.job.report = diagnose::diagnose(record.job.runs);
    record.job.notes = notes.all();
    record.sweeps = diagnose::tune_sweeps(record.job.runs);
    record.is_conclusive = !record.sweeps.empty() && std::ranges::all_of(record.job.runs, &results::Run::complete) &&
                           std::ranges::none_of(record.sweeps, &diagnose::TuneSweep::has_wrong_data);
    finished(record);
  };
  record.job.status = run_job(request.job.options, tune_measurement(request.options), sweep, job_ended, notes);
  record.job.notes = notes.all();
  return record;
}

}  // namespace weft::api
