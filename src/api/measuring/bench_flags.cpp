#include <fmt/chrono.h>

#include "api/measuring/bench.h"
#include "bench/backend/backend.h"
#include "bench/launch.h"
#include "core/io/files.h"
#include "core/unit_text.h"
#include "results/environment.h"

namespace weft::api {
namespace {
using namespace bench;
using namespace results;

constexpr int kMostBenchIterations = 10'000'000;

/// nccl-tests reads 010 as eight, so a script that was written for it must not get ten.
std::optional<int> bench_integer(const Arguments& arguments, std::string_view flag, int least,
                                 int most = std::numeric_limits<int>::max()) {
  const std::optional<int> value = arguments.integer(flag, least, most);
  const std::string text(trim(arguments.text(flag).value_or("")));
  if (value > 7 && text.starts_with('0')) {
    throw InputError(fmt::format("{}: {} could be octal; write it without the leading zero", flag, in_quotes(text)));
  }
  return value;
}

template <typename Enum, std::size_t Count>
std::vector<Enum> one_or_all(const Arguments& arguments, std::string_view flag, const EnumNames<Enum, Count>& names,
                             Enum usual) {
  if (!arguments.has(flag)) return {usual};
  if (lower(*arguments.text(flag)) != "all") return arguments.choices(flag, names);
  std::vector<Enum> all;
  for (std::size_t i = 0; i < Count; ++i) all.push_back(static_cast<Enum>(i));
  return all;
}

std::optional<std::size_t> bench_size(const Arguments& arguments, std::string_view flag) {
  return arguments.parsed(flag, [](const std::string& text) {
    const Bytes size = parse_size(text);
    if (size > gibibytes(1 << 20)) throw InputError(fmt::format("{} is past the limit of 1 PiB", in_quotes(text)));
    return static_cast<std::size_t>(size.value());
  });
}

SizeRange bench_range(const Arguments& arguments) {
  SizeRange range{bench_size(arguments, "-b"), bench_size(arguments, "-e")};
  range.factor = bench_integer(arguments, "-f", 1, 1024).value_or(arguments.has("-i") ? 1 : range.factor);
  range.step = bench_size(arguments, "-i").value_or(range.step);
  if (range.least && range.most) static_cast<void>(range.sizes(0, 0));  // Refused once, before any rank starts.
  return range;
}

LoopOptions bench_loop(const Arguments& arguments) {
  LoopOptions loop{.iterations = bench_integer(arguments, "-n", 1, kMostBenchIterations)};
  loop.batch = bench_integer(arguments, "-m", 1, 10'000).value_or(loop.batch);
  loop.warmups = bench_integer(arguments, "-w", 0, kMostBenchIterations).value_or(loop.warmups);
  loop.checks = bench_integer(arguments, "-c", 0, kMostBenchIterations).value_or(loop.checks);
  loop.graph_launches = bench_integer(arguments, "-G", 0, kMostBenchIterations).value_or(0);
  loop.blocking = static_cast<Blocking>(bench_integer(arguments, "-z", 0, 3).value_or(0));
  if (const auto average = bench_integer(arguments, "-a", 0, 3)) loop.average = static_cast<Average>(*average);
  if (loop.graph_launches > 0 && (loop.blocking == Blocking::Wait || loop.blocking == Blocking::WaitAndBarrier)) {
    throw InputError("-z waits for each operation, which a CUDA graph (-G) cannot; leave one of the two out");
  }
  return loop;
}

Seconds bench_timeout(const Arguments& arguments) {
  constexpr Seconds kLeast = milliseconds(100), kEndless{1e8};
  const auto parse = [](const std::string& text) {
    // nccl-tests' flag of the same name is in seconds, and its 0 is no limit.
    const bool is_bare = text.find_first_not_of("0123456789.") == text.npos;
    return is_bare ? Seconds(parse_number(text)) : parse_duration(text);
  };
  const Seconds timeout = arguments.parsed("--timeout", parse).value_or(BenchOptions().timeout);
  return timeout == Seconds() ? kEndless : std::clamp(timeout, kLeast, kEndless);
}

/// Empty if the variable is not set.
std::optional<double> number_variable(const char* name) {
  const std::string text = process_variable(name);
  try {
    return trim(text).empty() ? std::nullopt : std::optional(parse_number(text));
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", name, error.what()));
  }
}

UnevenTraffic read_uneven_traffic() {
  if (number_variable("NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY").value_or(0) != 0) {
    throw InputError("weft has no NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY; unset it. --out saves each rank's time");
  }
  UnevenTraffic traffic{.spread = std::clamp(number_variable("NCCL_TESTS_ALLTOALLV_SPREAD").value_or(1), 0.0, 1.0)};
  if (const std::string path = process_variable("NCCL_TESTS_ALLTOALLV_MATRIX_FILE"); !path.empty()) {
    const double scale = std::max(number_variable("NCCL_TESTS_ALLTOALLV_MATRIX_SCALE").value_or(1), 0.0);
    traffic.matrix = parse_traffic_matrix(read_text_file(path, mebibytes(64)), scale, path);
  }
  return traffic;
}

void read_bench_variables(BenchOptions& options) {
  if (const auto least = number_variable("NCCL_TESTS_MIN_BW"); least && *least >= 0) {
    options.least_bus_bandwidth = gigabytes_per_second(*least);
  }
  if (std::ranges::count(options.operations, Operation(AllToAllV())) > 0) options.uneven = read_uneven_traffic();
  options.split = parse_rank_split(process_variable("NCCL_TESTS_SPLIT"), process_variable("NCCL_TESTS_SPLIT_MASK"));
  if (options.split && options.pattern != Pattern::All) {
    throw InputError("NCCL_TESTS_SPLIT and --pattern both divide the ranks; unset the one, or leave the other out");
  }
  if (const std::string device = process_variable("NCCL_TESTS_DEVICE"); !device.empty()) {
    if (device.size() > 4 || device.find_first_not_of("0123456789") != device.npos) {
      throw InputError(fmt::format("NCCL_TESTS_DEVICE is {}; give a GPU's number", in_quotes(device)));
    }
    options.backend_options.device = std::stoi(device);
  }
  options.environment = recorded_environment();
}

std::vector<std::string> choices_and(std::vector<std::string> names, const char* extra) {
  names.emplace_back(extra);
  return names;
}

}  // namespace

std::vector<Flag> bench_flags() {
  const std::string general = "Options", sweep = "The sweep, as in nccl-tests", rdma = "The ofi back end";
  return {
      {"--backend", "NAME", "auto (the default), nccl, mpi or ofi", general,
       choices_and({kBackendNames.begin(), kBackendNames.end()}, "auto")},
      {"--np", "N", "Start N ranks on this machine"},
      {"--ops", "A,B", "Operations, or all (default all_reduce); ofi also has write_bw, read_lat and so on", general,
       choices_and(operation_names(), "all")},
      {"--pattern", "NAME", "all (the default), nodes, pairs or rails", general, kPatternNames.all()},
      {"--quick", "", "With --pattern pairs: four rounds instead of every pair"},
      {"-T,--timeout", "TIME", "How long one operation may go without ending (default 5m)"},
      {"--out", "FILE", "Save the results, as they come"},
      {"-b,--minbytes", "SIZE", "The first size (default 1K)", sweep},
      {"-e,--maxbytes", "SIZE", "The last size (default 4G)", sweep},
      {"-f,--stepfactor", "N", "Multiply the size by N (default 2)", sweep},
      {"-i,--stepbytes", "SIZE", "Add this to the size instead", sweep},
      {"-n,--iters", "N", "Timed iterations (default 20, or as time requires)", sweep},
      {"-w,--warmup_iters", "N", "Untimed operations before them (default 1)", sweep},
      {"-m,--agg_iters", "N", "Operations fused into one iteration (default 1)", sweep},
      {"-N,--run_cycles", "N", "Run the sweep N times, or with 0 until it is stopped (default 1)", sweep},
      {"-c,--check", "N", "Checked operations for each size (default 1)", sweep},
      {"-d,--datatype", "TYPE", "float (the default), half, bfloat16, int8 and so on, or all", sweep,
       choices_and(kDataTypeNames.all(), "all")},
      {"-o,--op", "NAME", "sum (the default), prod, max, min, avg, mulsum or all", sweep,
       choices_and(kReductionNames.all(), "all")},
      {"-r,--root", "RANK", "The root (default 0), or -1 for each in turn", sweep},
      {"-a,--average", "N", "Whose time is shown: 0 rank 0's, 1 the mean (default), 2 the least, 3 the most", sweep},
      {"-z,--blocking", "N", "After each iteration: 1 wait and barrier, 2 wait, 3 wait and untimed barrier", sweep},
      {"-g,--ngpus", "N", "GPUs for each thread (default 1)", sweep},
      {"-t,--nthreads", "N", "Threads in each process (default 1)", sweep},
      {"-G,--cudagraph", "N", "Capture the iterations as a CUDA graph, and launch it N times", sweep},
      {"-R,--local_register", "N", "Register the buffers: 1 locally, 2 as symmetric windows", sweep},
      {"-J,--output_file", "FILE", "Also write the results as nccl-tests' JSON", sweep},
      {"--provider",
       "NAME",
       "efa, verbs, tcp or shm (default: the fastest here)",
       rdma,
       {"efa", "cxi", "verbs", "tcp", "shm"}},
      {"--nic", "A,B", "Use only these NICs", rdma},
      {"--memory", "KIND", "host or gpu", rdma, {"host", "gpu"}},
  };
}

BenchRequest read_bench_request(const Arguments& given_arguments) {
  const Arguments arguments = given_arguments.declaring(bench_flags());
  BenchOptions options{.backend = lower(arguments.text("--backend").value_or("auto"))};
  options.all_operations = lower(arguments.text("--ops").value_or("")) == "all";
  if (const auto given = arguments.text("-o"); given && kOpNames.find(*given)) {
    throw InputError(
        fmt::format("-o and --op choose the reduction, as in nccl-tests; use --ops {}", printable(*given)));
  }
  if (!options.all_operations) options.operations = arguments.parsed_list("--ops", parse_operation);
  options.pattern = arguments.choice("--pattern", kPatternNames).value_or(Pattern::All);
  options.quick = arguments.has("--quick");
  if (options.quick && options.pattern != Pattern::Pairs) throw InputError("--quick goes with --pattern pairs");
  options.range = bench_range(arguments);
  options.loop = bench_loop(arguments);
  options.types = one_or_all(arguments, "-d", kDataTypeNames, DataType::Float);
  options.reductions = one_or_all(arguments, "-o", kReductionNames, Reduction::Sum);
  options.root = arguments.text("-r") == "all" ? kEveryRoot : bench_integer(arguments, "-r", kEveryRoot).value_or(0);
  options.registration = bench_integer(arguments, "-R", 0, 2).value_or(0);
  options.ranks_per_process =
      bench_integer(arguments, "-g", 1, 32).value_or(1) * bench_integer(arguments, "-t", 1, 32).value_or(1);
  options.cycles = bench_integer(arguments, "-N", 0, kMostBenchIterations).value_or(1);
  for (const char* flag : {"-N", "-J"}) {
    if (arguments.has(flag) && options.pattern != Pattern::All)
      throw InputError(fmt::format("{} is for one sweep over all ranks, and does not go with --pattern", flag));
  }
  options.timeout = bench_timeout(arguments);
  options.out = arguments.text("--out").value_or("");
  if (arguments.has("--out") && options.out.empty()) throw InputError("--out: the file's name is empty");
  options.backend_options.provider = arguments.text("--provider").value_or("");
  options.backend_options.nics = arguments.list("--nic");
  options.backend_options.memory = lower(arguments.text("--memory").value_or(""));
  for (const char* flag : {"--provider", "--nic", "--memory"}) {
    if (arguments.has(flag) && options.backend == "auto") options.backend = "ofi";
    if (arguments.has(flag) && options.backend != "ofi")
      throw InputError(fmt::format("{} goes with --backend ofi", flag));
  }
  read_bench_variables(options);
  options.command = "weft";
  for (std::size_t i = 1; i < arguments.words().size(); ++i) options.command += " " + shell_word(arguments.words()[i]);
  options.started = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)));
  BenchRequest request{std::move(options), bench_integer(arguments, "-t", 1, 32).value_or(1),
                       bench_integer(arguments, "--np", 1, 1024)};
  if (!arguments.has("-J")) return request;
  const std::string& file = request.options.nccl_tests_file = *arguments.text("-J");
  if (!lower(file).ends_with(".json")) throw InputError("-J: the file's name must end in .json");
  if (file == request.options.out) throw InputError("-J and --out name one file; give two");
  match_nccl_tests(request);
  return request;
}

void match_nccl_tests(BenchRequest& request) {
  if (request.options.pattern != Pattern::All) {
    throw InputError("--format nccl-tests is for one sweep over all ranks; with --pattern, use --json or --out");
  }
  LoopOptions& loop = request.options.loop;
  loop.always_twice = true;
  loop.iterations = loop.iterations.value_or(kUsualIterations);
}

}  // namespace weft::api
