// Symbols: S the size, n ranks, m islands, g ranks per island.

#include "network/collectives/cost.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "network/collectives/correction.h"

namespace weft::network {
namespace {
using namespace cluster;

constexpr std::array kEveryAlgorithm{Algorithm::Ring,    Algorithm::Tree, Algorithm::Nvls,  Algorithm::NvlsTree,
                                     Algorithm::CollNet, Algorithm::Pat,  Algorithm::Direct};
constexpr BytesPerSecond kUnlimited{std::numeric_limits<double>::infinity()};

// For LL, LL128 and Simple: how much data makes NCCL use one more channel, and how much a channel forwards at once.
constexpr std::array kChannelThreshold{kibibytes(4), kibibytes(5), kibibytes(32)};
constexpr std::array kChunk{kibibytes(32), kibibytes(64), kibibytes(512)};

/// A host thread posts the sends and the receives of its NIC's two channels, one after another.
constexpr double kMostMessagesPerStep = 4;
/// MPI libraries stop using their logarithmic all-reduce at about this size.
constexpr Bytes kLargestHostTree = kibibytes(64);
/// The number of peers that NCCL sends to at once.
constexpr double kConcurrentPeers = 8;
// Measured on H100: NVLS on two nodes compared with one, and all-to-all compared with a ring inside a node.
constexpr double kNvlsAcrossNodes = 0.95, kLocalAllToAll = 0.95;

/// NVLS reduces on at most this many of an island's GPUs, each with its own NIC (NCCL_MAX_NVLS_ARITY).
constexpr int kMostNvlsHeads = 32;
/// A send of up to this size goes by LL: 16 KiB on each of a peer's two channels.
constexpr Bytes kLargestLlSend = kibibytes(32);

bool has_fast_protocols(Algorithm algorithm) { return algorithm == Algorithm::Ring || algorithm == Algorithm::Tree; }

double tree_levels(int islands) { return std::bit_width(static_cast<unsigned>(islands - 1)); }

/// What the busiest island of a double tree sends, per byte of payload.
double tree_share(int islands) { return std::min(islands, 4) / 2.0; }

/// The time of two things that go on at once but never quite hide each other: their p-norm, for p of 2 or 4.
Seconds overlapped(Seconds a, Seconds b, int p) {
  if (p == 2) return Seconds(std::sqrt((a * a + b * b).value()));
  return Seconds(std::sqrt(std::sqrt((a * a * a * a + b * b * b * b).value())));
}

template <typename T>
bool allows(const std::vector<T>& allowed, T value) {
  return allowed.empty() || std::ranges::find(allowed, value) != allowed.end();
}

}  // namespace

CollectiveCosts::CollectiveCosts(const Cluster& cluster, const ScaleUp& scale_up)
    : parameters_(cluster),
      scale_up_(&scale_up),
      local_(scale_up.achieved(parameters_)),
      tuner_(cluster),
      nccl_(cluster.nccl),
      corrections_(usable_corrections(cluster) != nullptr ? cluster.calibration.corrections : nullptr),
      has_gpus_(cluster.gpu.has_value()),
      has_nvls_(scale_up.description().multicasts && parameter_applies(FittedParameter::NvlsEfficiency, cluster)),
      has_sharp_(cluster.fabric.sharp),
      port_rate_(cluster.port_rate() * parameters_[FittedParameter::NicEfficiency]) {}

double CollectiveCosts::efficiency(Link link) const {
  if (link.is_scale_up()) return local_.efficiency;
  return parameters_[link.is_nic() ? FittedParameter::NicEfficiency : FittedParameter::FabricEfficiency];
}

bool CollectiveCosts::can_run(Op op, Algorithm algorithm, const GroupProfile& group) const {
  const bool sharded = op == Op::AllGather || op == Op::ReduceScatter;
  const bool has_ring = sharded || op == Op::AllReduce || op == Op::Broadcast || op == Op::Reduce;
  const bool multicast = has_nvls_ && group.least_local > 2;
  switch (algorithm) {
    case Algorithm::Ring: return has_ring;
    case Algorithm::Tree: return op == Op::AllReduce;
    case Algorithm::Nvls: return multicast && group.islands == 1 && (sharded || op == Op::AllReduce);
    case Algorithm::NvlsTree: return multicast && group.islands > 1 && op == Op::AllReduce;
    case Algorithm::CollNet: return has_sharp_ && group.islands > 1 && op == Op::AllReduce;
    case Algorithm::Pat: return has_gpus_ && sharded && group.islands > 1 && group.most_local == 1;
    case Algorithm::Direct: break;
  }
  return !has_ring;
}

std::vector<Algorithm> CollectiveCosts::algorithms(Op op, const GroupProfile& group) const {
  std::vector<Algorithm> result(kEveryAlgorithm.begin(), kEveryAlgorithm.end());
  std::erase_if(result, [&](Algorithm algorithm) { return !can_run(op, algorithm, group); });
  return result;
}

void CollectiveCosts::require(Op op, Forced forced, const GroupProfile& group) const {
  if (forced.protocol && (!has_gpus_ || can_run(op, Algorithm::Direct, group))) {
    throw InputError(has_gpus_ ? fmt::format("NCCL's protocol cannot be chosen for {}", kOpNames.name(op))
                               : "a protocol is a choice of NCCL's, and the cluster has no 'gpu'");
  }
  if (!forced.algorithm) return;
  const Algorithm algorithm = *forced.algorithm;
  if (forced.protocol.value_or(Protocol::Simple) != Protocol::Simple && !has_fast_protocols(algorithm))
    throw InputError(fmt::format("the algorithm {} has only the protocol Simple", kAlgorithmNames.name(algorithm)));
  if (can_run(op, algorithm, group)) return;
  std::vector<std::string> names;
  for (const Algorithm other : algorithms(op, group)) names.emplace_back(kAlgorithmNames.name(other));
  const bool lacks_sharp = algorithm == Algorithm::CollNet && !has_sharp_;
  throw InputError(fmt::format("the algorithm {} cannot run {} on these {} of this cluster{}; choose {}",
                               kAlgorithmNames.name(algorithm), kOpNames.name(op), counted(group.ranks, "rank"),
                               lacks_sharp ? ", which does not set fabric.sharp" : "", join_words(names, "or")));
}

bool CollectiveCosts::may_choose(Op op, Method method, const GroupProfile& group, Bytes size, Forced forced) const {
  if (method.protocol != Protocol::Simple && !(has_gpus_ && has_fast_protocols(method.algorithm))) return false;
  if (forced.protocol) {
    if (method.protocol != forced.protocol) return false;
  } else if (has_gpus_ && (has_fast_protocols(method.algorithm) || !forced.algorithm)) {
    // NCCL_PROTO can still ask for LL128 where it is unsafe.
    const bool is_unsafe = method.protocol == Protocol::Ll128 && !scale_up_->description().has_ll128;
    if (nccl_.protocols.empty() ? is_unsafe : !allows(nccl_.protocols, method.protocol)) return false;
  }
  if (forced.algorithm) return true;
  if (!has_gpus_ && method.algorithm == Algorithm::Tree && size > kLargestHostTree) return false;
  return can_run(op, method.algorithm, group) && allows(nccl_.algorithms, method.algorithm);
}

template <typename Visit>
void CollectiveCosts::for_each_method(Op op, const GroupProfile& group, Bytes size, Forced forced, Visit visit) const {
  const bool by_estimate = has_gpus_ && nccl_.tuner == Tuner::Nccl;
  const BytesPerSecond scale_up = scale_up_->group_rate(group.most_local);
  for (const Algorithm candidate : kEveryAlgorithm) {
    if (forced.algorithm && candidate != forced.algorithm) continue;
    for (const Protocol protocol : {Protocol::Ll, Protocol::Ll128, Protocol::Simple}) {
      const Method method{candidate, protocol};
      if (!may_choose(op, method, group, size, forced)) continue;
      visit(method, by_estimate ? tuner_.estimate(op, method, group, size, scale_up)
                                : cost_of(op, method, group, size).time(size));
    }
  }
}

Cost CollectiveCosts::physical_cost(Op op, const GroupProfile& group, Bytes size, Forced forced) const {
  if (can_run(op, Algorithm::Direct, group)) return direct(op, group, size);
  if (group.ranks == 1) return {{forced.algorithm.value_or(Algorithm::Ring)}};
  std::optional<Method> best;
  Seconds least;
  for_each_method(op, group, size, forced, [&](Method method, Seconds time) {
    if (best && time >= least) return;
    best = method;
    least = time;
  });
  // Where none of the allowed algorithms can run, NCCL falls back on a ring.
  return best ? cost_of(op, *best, group, size) : physical_cost(op, group, size, {Algorithm::Ring, forced.protocol});
}

Cost CollectiveCosts::cost(Op op, const GroupProfile& group, Bytes size, Forced forced) const {
  Cost cost = physical_cost(op, group, size, forced);
  if (!corrections_ || group.ranks == 1) return cost;
  const bool is_forced = cost.method.algorithm != Algorithm::Direct && (forced.algorithm || forced.protocol);
  cost.correction = correction_for(*corrections_, op, cost.method, group, size, is_forced);
  cost.latency *= cost.correction.time;
  cost.rate /= cost.correction.time;
  return cost;
}

std::vector<Cost> CollectiveCosts::rivals(Op op, const GroupProfile& group, Bytes size, Forced forced,
                                          double margin) const {
  if (can_run(op, Algorithm::Direct, group) || group.ranks == 1) return {};
  using Estimate = std::pair<Method, Seconds>;
  std::vector<Estimate> estimates;
  for_each_method(op, group, size, forced, [&](Method method, Seconds time) { estimates.emplace_back(method, time); });
  const auto chosen = std::ranges::min_element(estimates, {}, &Estimate::second);
  std::vector<Cost> result;
  for (const Estimate& each : estimates) {
    if (&each != &*chosen && each.second <= chosen->second * margin)
      result.push_back(cost_of(op, each.first, group, size));
  }
  return result;
}

Cost CollectiveCosts::cost_of(Op op, Method method, const GroupProfile& group, Bytes size) const {
  if (method.algorithm == Algorithm::Direct) return direct(op, group, size);
  if (method.algorithm == Algorithm::Ring) return ring(op, method, group, size);
  if (method.algorithm == Algorithm::Tree) return tree(method, group, size);
  return method.algorithm == Algorithm::Pat ? aggregated_trees(method, group) : in_switches(op, method, group, size);
}

double CollectiveCosts::weight(Op op, Algorithm algorithm, const GroupProfile& group) const {
  if (group.ranks == 1) return 1;
  if (algorithm == Algorithm::Direct) {
    // Only so many of the peers' connections are busy at once.
    const double peers = group.ranks - 1;
    return is_split_over_ranks(op) ? std::min(peers, kConcurrentPeers) * group.ranks / peers : 1;
  }
  const double paths = has_gpus_ ? tuner_.paths(group) : 1;
  if (algorithm == Algorithm::Tree || algorithm == Algorithm::NvlsTree) return 2 * paths;
  return algorithm == Algorithm::Ring ? paths / bus_factor(op, group.ranks) : paths;
}

/// LL and Simple have fitted latencies. LL128 lies between them, in the proportion that NCCL's tables give it.
CollectiveCosts::Hops CollectiveCosts::hops(Method method) const {
  const Hops small{parameters_.time(FittedParameter::LaunchLatency), local_.latency,
                   parameters_.time(FittedParameter::NicLatency), parameters_.time(FittedParameter::MessageOverhead)};
  if (!has_gpus_) return {small.launch, small.local, small.remote, {}};
  if (method.protocol == Protocol::Ll) return small;
  const Hops bulk{small.launch + microseconds(1.8), local_.bulk_latency,
                  parameters_.time(FittedParameter::NicBulkLatency),
                  parameters_.time(FittedParameter::BulkMessageOverhead)};
  if (method.protocol == Protocol::Simple) return bulk;
  const bool tree = method.algorithm == Algorithm::Tree;
  return {small.launch + microseconds(7.4), small.local + (bulk.local - small.local) * (tree ? 0.23 : 0.46),
          small.remote + (bulk.remote - small.remote) * (tree ? 0.39 : 0.12), small.overhead};
}

BytesPerSecond CollectiveCosts::with_protocol(Method method, const GroupProfile& group, BytesPerSecond links) const {
  return has_gpus_ ? tuner_.protocol_rate(method, group, links) : links;
}

/// The time to fill a pipeline. A stream of duration D that is cut into k chunks loses D / k at the start, and a hop's
/// latency a on each chunk. The best k makes that about sqrt(D a).
Seconds CollectiveCosts::ramp(Seconds streaming) const {
  return Seconds(std::sqrt((streaming * local_.bulk_latency).value()));
}

/// A ring takes the longest of three times: the busiest link's time; the path of one shard of S / n, stored and
/// forwarded at every step; and, between nodes, the host's time to post each step's messages.
Cost CollectiveCosts::ring(Op op, Method method, const GroupProfile& group, Bytes size) const {
  const Hops hop = hops(method);
  const double n = group.ranks, g = group.most_local, steps = ring_steps(op, group.ranks);
  const bool remote = group.islands > 1;
  const BytesPerSecond nics = remote ? port_rate_ * group.least_ports : kUnlimited;
  const BytesPerSecond local = local_rate(group.most_local);
  const BytesPerSecond inside = remote ? local * g / std::max(g - 1, 1e-9) : local;
  const BytesPerSecond bus = with_protocol(method, group, std::min(nics, inside));
  const BytesPerSecond rate = bus / bus_factor(op, group.ranks);
  const Seconds streaming = size / rate;

  const double crossings = remote ? std::ceil(steps * group.islands / n) : 0;
  const Bytes shard = size / n;
  const Seconds path = crossings * (hop.remote + shard / bus) +
                       (steps - crossings) * (hop.local + shard / (remote ? std::max(bus, inside) : bus));
  Seconds time = std::max(path, streaming + (remote ? hop.remote : hop.local)) + ramp(streaming);
  if (remote && has_gpus_) {
    const auto protocol = static_cast<std::size_t>(method.protocol);
    const double wanted = (method.protocol == Protocol::Ll ? shard : size) / kChannelThreshold.at(protocol);
    const double channels = std::clamp(wanted, 1.0, std::min(kMostMessagesPerStep, 2.0 * tuner_.paths(group)));
    time = overlapped(time, steps * channels * hop.overhead, 4);
  }
  return {method, hop.launch + time - streaming, rate};
}

/// Data goes up a chain of g GPUs and ceil(log2 m) levels of nodes, and down again. Each hop holds back one chunk per
/// channel.
Cost CollectiveCosts::tree(Method method, const GroupProfile& group, Bytes size) const {
  const Hops hop = hops(method);
  const double g = group.most_local;
  const bool remote = group.islands > 1;
  const BytesPerSecond nics = remote ? port_rate_ * group.least_ports / tree_share(group.islands) : kUnlimited;
  const BytesPerSecond local = local_rate(group.most_local);
  const BytesPerSecond inside = local / (remote ? std::max(2 * (g - 1) / g, 1e-9) : std::min(2.0, g - 1));
  const BytesPerSecond rate =
      with_protocol(method, group, std::min(nics, inside) * 2 * parameters_[FittedParameter::TreeEfficiency]) / 2;

  const Bytes window = std::min(size, kChunk.at(static_cast<std::size_t>(method.protocol)) * 2 * tuner_.paths(group));
  const BytesPerSecond chain = with_protocol({Algorithm::Ring, method.protocol}, {}, local);
  const double crossings = 2 * tree_levels(group.islands);
  const Seconds fill = std::max(0.0, crossings - 1) * window / rate + 2 * (g - 1) * window / chain;
  return {method, hop.launch + 2 * (g - 1) * hop.local + crossings * hop.remote + fill, rate};
}

/// The algorithms that reduce in switches: NVLS, NVLS with a tree between the nodes, and CollNet (SHARP).
Cost CollectiveCosts::in_switches(Op op, Method method, const GroupProfile& group, Bytes size) const {
  // NCCL counts 25 us for NVLS where it counts 3.4 for a hop.
  constexpr double kHopsPerMulticast = 25 / 3.4;
  const Hops hop = hops(method);
  const double g = group.most_local;
  const BytesPerSecond local = local_rate(group.most_local);
  BytesPerSecond rate = local / std::max(2 * (g - 1) / g, 1e-9);
  Seconds latency = hop.launch + 2 * (g - 1) * hop.local;
  if (has_nvls_ && group.least_local > 2) {
    rate =
        local * parameters_[FittedParameter::NvlsEfficiency] / (op == Op::AllReduce ? 1 + 1.0 / group.least_local : 1);
    // Past eight GPUs the pipeline is slower to fill: by half a millisecond on a rack of 72.
    const Bytes window = std::min(size, mebibytes(3) * std::max(0.0, g - 8));
    latency = hop.launch + kHopsPerMulticast * hop.local + window / rate;
  }
  if (group.islands > 1) {
    const bool tree = method.algorithm == Algorithm::NvlsTree;
    rate = std::min(rate * kNvlsAcrossNodes, port_rate_ * group.least_ports / (tree ? tree_share(group.islands) : 1));
    // Each hop holds back a chunk of every channel of every head, and a rack has more heads than a ring has paths.
    const int heads = std::max(tuner_.paths(group), std::min(group.least_ports, kMostNvlsHeads));
    const Bytes window = std::min(size, kChunk.back() * 2 * heads);
    latency += (tree ? 2 * tree_levels(group.islands) : 2) * (hop.remote + window / rate);
  }
  return {method, latency + ramp(size / rate), rate};
}

/// NCCL's own estimate for PAT: log2 m hops, some work for each rank, and three quarters of a ring's bandwidth.
Cost CollectiveCosts::aggregated_trees(Method method, const GroupProfile& group) const {
  const Hops hop = hops(method);
  return {method, hop.launch + tree_levels(group.islands) * hop.remote + group.ranks * microseconds(2.8),
          port_rate_ * 0.75};
}

/// The operations that are made of sends and receives. One pair has few channels, and a host takes some time over each
/// remote peer.
Cost CollectiveCosts::direct(Op op, const GroupProfile& group, Bytes size) const {
  const Method method{Algorithm::Direct, Protocol::Simple};
  if (group.ranks == 1) return {method};
  const bool split = is_split_over_ranks(op);
  const Bytes message = split ? size / group.ranks : size;
  const Hops hop = hops({Algorithm::Direct, message <= kLargestLlSend ? Protocol::Ll : Protocol::Simple});
  if (group.islands == 1) {
    const BytesPerSecond rate =
        local_rate(split ? group.ranks : 2) * (split && has_gpus_ ? kLocalAllToAll : 1) / bus_factor(op, group.ranks);
    const double rounds = split ? group.ranks - 1 : 1;
    return {method, hop.launch + rounds * hop.local + ramp(size / rate), rate};
  }
  const BytesPerSecond peer = has_gpus_ ? parameters_.rate(FittedParameter::PeerRate) : kUnlimited;
  if (!split) {
    const double relay = group.relayed ? parameters_[FittedParameter::RelayEfficiency] : 1;
    return {method, hop.launch + hop.remote, std::min(port_rate_, peer * relay)};
  }
  const double peers = group.ranks - group.least_local;
  const BytesPerSecond nic = op == Op::AllToAll
                                 ? port_rate_ * parameters_[FittedParameter::AllToAllEfficiency] / group.ranks_per_port
                                 : port_rate_;
  const BytesPerSecond rate = std::min(nic, peer * std::min(peers, kConcurrentPeers)) * group.ranks / peers;
  const Seconds time = overlapped(size / rate, peers * parameters_.time(FittedParameter::PeerOverhead), 2);
  return {method, hop.launch + hop.remote + time - size / rate, rate};
}

}  // namespace weft::network
