#include "api/predict.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/training/job_flags.h"
#include "cluster/cluster_file.h"
#include "cluster/wiring.h"
#include "core/host_list.h"
#include "core/number_lists.h"
#include "core/unit_text.h"

namespace weft::api {
namespace {
using namespace cluster;
using namespace network;

constexpr std::size_t kMostPredictedSizes = 10'000, kMostPredictedRuns = 256;

std::vector<Bytes> predicted_sizes(const Arguments& arguments) {
  const auto given_first = arguments.parsed("-b", parse_size), given_last = arguments.parsed("-e", parse_size);
  const Bytes first = given_first.value_or(std::min(kibibytes(1), given_last.value_or(kibibytes(1))));
  const Bytes last = given_last.value_or(std::max(gibibytes(4), first));
  if (first > last) throw InputError(fmt::format("-b ({}) is above -e ({})", format_size(first), format_size(last)));
  if (last > gibibytes(1 << 20)) throw InputError("-e: sizes are limited to 1 PiB");
  // As in nccl-tests, a factor above 1 wins over a step.
  const int factor = arguments.integer("-f", 1).value_or(arguments.has("-i") ? 1 : 2);
  const Bytes step = arguments.parsed("-i", parse_size).value_or(mebibytes(1));
  std::vector<Bytes> sizes{first};
  while (true) {
    const Bytes next = factor > 1 ? std::max(Bytes(1), sizes.back() * factor) : sizes.back() + step;
    if (next > last || first == last) return sizes;
    if (sizes.size() == kMostPredictedSizes)
      throw InputError("the sweep is past the limit of 10,000 sizes; raise -i or -f");
    sizes.push_back(next);
  }
}

/// Reads node indices, ranges of them, or the names of the cluster's hosts.
std::vector<int> read_placement(const std::string& text, const Cluster& cluster) {
  const Wiring wiring(cluster);
  std::vector<int> nodes;
  for (const std::string& word : expand_host_list(text)) {
    if (word.find_first_not_of("0123456789-") != std::string::npos) {
      const Part part = wiring.find_part(word);
      if (part.kind != Part::Kind::Node) throw InputError(in_quotes(word) + " is not a node");
      nodes.push_back(part.index);
      continue;
    }
    // The numbers of a range such as [08-11] are padded on purpose.
    if (text.find('[') == std::string::npos) refuse_leading_zero(word, text);
    if (word.starts_with('-')) throw InputError("nodes count from 0");
    for (const std::string& index : expand_host_list("[" + word + "]")) {
      nodes.push_back(static_cast<int>(std::min<std::int64_t>(parse_integer(index), kMaxGpus)));
    }
    if (std::ssize(nodes) > kMaxGpus) throw InputError("the list is past the limit of 1,048,576 nodes");
  }
  if (nodes.empty()) throw InputError("give node indices in rank order, such as 0,4,1,5");
  if (const int last = std::ranges::max(nodes);
      last >= std::max(cluster.nodes, cluster.installed_nodes) && !cluster.is_preset) {
    throw InputError(
        fmt::format("there is no node {}; {} has nodes 0 to {}", last, printable(cluster.name), cluster.nodes - 1));
  }
  return nodes;
}

/// One benchmark for each scale that was asked for. The caller fills in the operation.
std::vector<Benchmark> predicted_scales(const Arguments& arguments, const Cluster& cluster, Notes& notes) {
  const int per_node = arguments.integer("--ranks-per-node", 1, cluster.gpus_per_node).value_or(cluster.gpus_per_node);
  std::vector<int> ranks = arguments.integers("--gpus", 1, kMaxGpus);
  std::vector<int> nodes = arguments.integers("--nodes", 1, kMaxGpus);
  const auto placement =
      arguments.parsed("--placement", [&](const std::string& text) { return read_placement(text, cluster); });
  if (placement) {
    const int placed = static_cast<int>(placement->size());
    if (!nodes.empty() && nodes != std::vector{placed}) {
      throw InputError(fmt::format("--placement names {}, which is not what --nodes says; leave --nodes out",
                                   counted(placed, "node")));
    }
    nodes = {placed};
  }
  if (!ranks.empty() && !nodes.empty() && (ranks.size() != nodes.size() || arguments.has("--ranks-per-node"))) {
    throw InputError(
        "--gpus contradicts or repeats the other counts; give it alone, or with as many values of --nodes");
  }
  if (ranks.empty() && nodes.empty()) nodes = {nodes_up(cluster)};
  std::vector<Benchmark> scales;
  for (std::size_t i = 0; i < std::max(ranks.size(), nodes.size()); ++i) {
    const int count = nodes.empty() ? (ranks[i] + per_node - 1) / per_node : nodes[i];
    with_nodes(cluster, count, notes);  // Refuses too many nodes, and notes more than the file has.
    scales.push_back({.ranks = ranks.empty() ? count * per_node : ranks[i],
                      .nodes = count,
                      .placement = placement.value_or(std::vector<int>())});
  }
  return scales;
}

PredictedRow predicted_row(const Cluster& cluster, const Benchmark& benchmark, const Prediction& prediction,
                           TimeRange range) {
  PredictedRow row{prediction};
  row.range = range;
  if (row.time > Seconds()) {
    row.algbw = row.size / row.time;
    row.busbw = *row.algbw * bus_factor(benchmark.op, benchmark.ranks);
  }
  if (row.wire_bytes > Bytes()) row.wire_utilization = row.wire_bytes / row.time / cluster.line_rate();
  return row;
}

}  // namespace

std::vector<Flag> predict_flags() {
  return {cluster_flag(),
          {"--op,--ops", "OP,...", "The operations (default all_reduce)", "Options", kOpNames.all()},
          {"--nodes", "N,...", "How many nodes (default: all of the cluster's)"},
          {"--gpus", "N,...", "How many ranks, spread evenly over the nodes"},
          {"--ranks-per-node", "N", "Use only the first N GPUs of each node"},
          {"--placement", "NODE,...", "Node indices from 0, ranges or host names, in rank order"},
          {"--algo", "ALGORITHM", join_words(kAlgorithmNames.all(), "or") + " (default: as NCCL chooses)", "Options",
           kAlgorithmNames.all()},
          {"--protocol", "PROTOCOL", join_words(kProtocolNames.all(), "or") + " (default: as NCCL chooses)", "Options",
           kProtocolNames.all()},
          {"-b,--minbytes", "SIZE", "The first size (default 1K)"},
          {"-e,--maxbytes", "SIZE", "The last size (default 4G)"},
          {"-f,--stepfactor", "N", "Multiply the size by this (default 2)"},
          {"-i,--stepbytes", "SIZE", "Add this to the size instead"}};
}

PredictRequest read_predict_request(const Arguments& arguments, Notes& notes) {
  PredictRequest request{required_cluster(arguments, notes)};
  std::vector<Op> ops = arguments.choices("--op", kOpNames);
  if (ops.empty()) ops = {Op::AllReduce};
  request.sizes = predicted_sizes(arguments);
  const std::vector<Benchmark> scales = predicted_scales(arguments, request.cluster, notes);
  request.list_remarks = remark_on_lists(arguments, {"--gpus", "--nodes"}, notes);
  if (ops.size() * scales.size() > kMostPredictedRuns)
    throw InputError("the lists give more than the limit of 256 runs");
  for (const Op op : ops) {
    for (Benchmark benchmark : scales) {
      benchmark.op = op;
      benchmark.algorithm = arguments.choice("--algo", kAlgorithmNames);
      benchmark.protocol = arguments.choice("--protocol", kProtocolNames);
      request.benchmarks.push_back(std::move(benchmark));
    }
  }
  return request;
}

PredictRecord run_predict(const PredictRequest& request, const Notes::Listener& /*on_note*/) {
  PredictRecord record{.cluster = request.cluster, .list_remarks = request.list_remarks};
  const auto largest = std::ranges::max_element(request.benchmarks, {}, &Benchmark::nodes);
  for (const Benchmark& benchmark : request.benchmarks) {
    Forecast result = forecast(request.cluster, benchmark, request.sizes);
    PredictedRun& run = record.runs.emplace_back(PredictedRun{benchmark, std::move(result.hosts)});
    for (std::size_t i = 0; i < result.rows.size(); ++i)
      run.rows.push_back(predicted_row(request.cluster, benchmark, result.rows[i], result.ranges[i]));
    for (const Finding& caveat : result.caveats) {
      // The warning about the largest scale covers the smaller ones.
      if (caveat.code == "beyond_calibration" && &benchmark != &*largest) continue;
      if (std::ranges::count(record.findings, caveat.message, &Finding::message) == 0)
        record.findings.push_back(caveat);
    }
  }
  return record;
}

}  // namespace weft::api
