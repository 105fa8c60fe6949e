#include "network/benchmark.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "cluster/cluster_file.h"
#include "core/unit_text.h"
#include "network/collectives/traffic.h"

namespace weft::network {
namespace {

/// A protocol or a per-peer cap is named as the limit when it leaves more than this much of the fullest link idle.
constexpr double kIdleForChannelLimit = 0.15;

Limit limit_of(Link link) {
  if (link.is_scale_up()) return Limit::NodeLink;
  return link.is_nic() ? Limit::Nic : Limit::Fabric;
}

int nodes_to_hold(const cluster::Cluster& cluster, const Benchmark& benchmark) {
  const long long down = std::ranges::count_if(cluster.faults, [](const auto& fault) { return fault.second == 0; });
  long long needed = benchmark.nodes + (cluster.fabric.kind == cluster::FabricKind::Torus ? 0 : down);
  if (!benchmark.placement.empty()) needed = std::ranges::max(benchmark.placement) + 1LL;
  if (needed * cluster.gpus_per_node > cluster::kMaxGpus + down * cluster.gpus_per_node) {
    throw InputError(
        fmt::format("{} are past the limit of {} GPUs", counted(needed, "node"), format_integer(cluster::kMaxGpus)));
  }
  return std::max(cluster.nodes, static_cast<int>(needed));
}

std::vector<int> benchmark_gpus(const Topology& topology, const Benchmark& benchmark) {
  const int per_node = topology.gpus_per_node();
  const int nodes = benchmark.placement.empty() ? benchmark.nodes : static_cast<int>(benchmark.placement.size());
  if (nodes < 1 || benchmark.ranks < nodes || benchmark.ranks > 1LL * nodes * per_node) {
    throw InputError(fmt::format("{} do not go on {} with 1 to {} on each", counted(benchmark.ranks, "rank"),
                                 counted(nodes, "node"), per_node));
  }
  std::set<int> placed;
  for (const int node : benchmark.placement) {
    if (node < 0) throw InputError("nodes count from 0");
    if (!placed.insert(node).second)
      throw InputError(fmt::format("the placement has node {} twice; name it once", node));
    if (!topology.is_down(node)) continue;
    throw InputError(fmt::format("the placement has {}, which the cluster file says is down; choose another node",
                                 printable(topology.wiring().node_name(node))));
  }
  std::vector<int> gpus;
  gpus.reserve(benchmark.ranks);
  for (int i = 0; i < nodes; ++i) {
    const int first =
        benchmark.placement.empty() ? topology.machine_gpu(i * per_node) : benchmark.placement[i] * per_node;
    const int ranks = benchmark.ranks / nodes + (i < benchmark.ranks % nodes ? 1 : 0);
    for (int local = 0; local < ranks; ++local) gpus.push_back(first + local);
  }
  return gpus;
}

/// The most that one node's NICs carry in one direction.
double busiest_node_share(std::span<const LinkLoad> loads) {
  std::vector<double> shares;
  for (const LinkLoad& load : loads) {
    const Link link = Link::from(load.link);
    if (!link.is_nic()) continue;
    const std::size_t at = 2 * static_cast<std::size_t>(link.index) + (link.kind == LinkKind::NicIn ? 1 : 0);
    if (at >= shares.size()) shares.resize(2 * at + 1);
    shares[at] += load.share;
  }
  return shares.empty() ? 0 : std::ranges::max(shares);
}

}  // namespace

/// Links of one kind have one efficiency, so only the fullest of each kind is kept.
struct BenchmarkModel::Loads {
  struct OfAlgorithm {
    std::map<Limit, LinkLoad> fullest;
    std::map<Limit, std::string> names;
    double wire_share = 0;
  };

  Benchmark benchmark;
  bool has_protocols = false;
  GroupProfile profile;
  std::map<Algorithm, OfAlgorithm> by_algorithm;
};

BenchmarkModel::BenchmarkModel(const cluster::Cluster& cluster, const Benchmark& benchmark,
                               std::shared_ptr<const ScaleUp> scale_up)
    : scale_up_(scale_up ? std::move(scale_up) : make_scale_up(cluster)),
      costs_(std::make_shared<CollectiveCosts>(cluster, *scale_up_)) {
  cluster::Cluster grown = cluster;
  grown.nodes = nodes_to_hold(cluster, benchmark);
  const Topology topology(grown, scale_up_);
  RankGroup group(topology);
  group.assign(benchmark_gpus(topology, benchmark));
  Loads result{benchmark, cluster.gpu.has_value(), group.profile(benchmark.op)};
  // A send to the next rank already goes round a ring, so asking for that algorithm changes nothing.
  const Op op = benchmark.op;
  std::optional<Algorithm>& forced = result.benchmark.algorithm;
  if (forced == Algorithm::Ring && (op == Op::SendRecv || op == Op::Ring)) forced.reset();
  costs_->require(op, {forced, benchmark.protocol}, result.profile);

  for (const Algorithm algorithm : costs_->algorithms(op, result.profile)) {
    if (forced && algorithm != forced) continue;
    Tally tally(topology, {});
    add_collective(tally, op, algorithm, group);
    const std::vector<LinkLoad> loads = line_loads(tally, *costs_);
    Loads::OfAlgorithm& summary = result.by_algorithm[algorithm];
    summary.wire_share = busiest_node_share(loads);
    for (const LinkLoad& load : loads) {
      LinkLoad& fullest = summary.fullest.try_emplace(limit_of(Link::from(load.link)), load).first->second;
      if (load.share * fullest.capacity > fullest.share * load.capacity * (1 + 1e-9)) fullest = load;
    }
    for (const auto& [kind, fullest] : summary.fullest) summary.names[kind] = topology.name(Link::from(fullest.link));
  }
  loads_ = std::make_shared<Loads>(std::move(result));
}

Prediction BenchmarkModel::predict(Bytes size) const {
  const auto outcome = [&](int repaired) { return predict_for(profile().repaired(repaired), size); };
  return slowest_choice(profile().ports_down, outcome, &Prediction::time);
}

Prediction BenchmarkModel::predict_for(const GroupProfile& group, Bytes size) const {
  const Cost cost = costs_->cost(benchmark().op, group, size, {benchmark().algorithm, benchmark().protocol});
  const Loads::OfAlgorithm& loads = loads_->by_algorithm.at(cost.method.algorithm);
  Prediction result{.size = size, .latency = cost.latency, .algorithm = cost.method.algorithm};
  if (loads_->has_protocols) result.protocol = cluster::kProtocolNames.name(cost.method.protocol);
  result.wire_bytes = size * loads.wire_share;
  result.correction = cost.correction.time;

  BytesPerSecond links = Cost().rate, line_rate = links;
  for (const auto& [kind, fullest] : loads.fullest) {
    const BytesPerSecond rate = fullest.capacity * costs_->efficiency(Link::from(fullest.link)) / fullest.share;
    line_rate = std::min(line_rate, fullest.capacity / fullest.share);
    if (rate >= links * (1 - 1e-9)) continue;
    links = rate;
    result.limit = kind;
    result.limiting_link = loads.names.at(kind);
  }
  const Seconds streaming = size / std::min({links / cost.correction.loads, line_rate, cost.rate});
  result.time = cost.latency + streaming;
  // A correction does not say what its cause is, so the limit is that of the physical model.
  const BytesPerSecond uncorrected = cost.rate * cost.correction.time;
  // NVLS never reaches the rate that its loads would allow, but it is still the scale-up network that limits it.
  const bool multicasts = result.algorithm == Algorithm::Nvls || result.algorithm == Algorithm::NvlsTree;
  if (uncorrected < links * (1 - kIdleForChannelLimit) && !multicasts) result.limit = Limit::Channels;
  if (multicasts && uncorrected < links * (1 - 1e-9)) {
    result.limit = Limit::NodeLink;
    result.limiting_link = loads.names.at(Limit::NodeLink);
  }
  if (cost.latency >= streaming) result.limit = Limit::Latency;
  return result;
}

std::vector<Algorithm> BenchmarkModel::algorithms() const { return costs_->algorithms(benchmark().op, profile()); }

const Benchmark& BenchmarkModel::benchmark() const { return loads_->benchmark; }

const GroupProfile& BenchmarkModel::profile() const { return loads_->profile; }

BenchmarkModel BenchmarkModel::retuned(const cluster::Cluster& cluster) const {
  BenchmarkModel model = *this;
  model.costs_ = std::make_shared<CollectiveCosts>(cluster, *scale_up_);
  return model;
}

}  // namespace weft::network
