// Compares each run with the network model.

#include <algorithm>
#include <cstring>
#include <functional>

#include "cluster/fitted_parameters.h"
#include "core/wire_bytes.h"
#include "diagnose/checks/checks.h"
#include "diagnose/expectation.h"
#include "diagnose/hardware.h"
#include "results/nccl_facts.h"

namespace weft::diagnose {
namespace {
using namespace results;

/// The algorithm that NCCL's own lines show for the largest size.
std::optional<Algorithm> logged_algorithm(const Run& run, const Row& largest) {
  if (largest.algorithm || !run.nccl || run.nccl->chosen.empty()) return largest.algorithm;
  const auto& [bytes, algorithm] = *run.nccl->chosen.rbegin();
  if (bytes * run.ranks.value_or(1) < largest.size.value() * (1 - kSameSizeTolerance)) return std::nullopt;
  return algorithm;
}

/// From 2.22 on NCCL connects an algorithm when it first uses it, so one that was never connected did not run.
bool was_ruled_out(Algorithm algorithm, const Run& context) {
  if (!context.nccl || context.nccl->connected.empty()) return false;
  const bool is_announced =
      algorithm == Algorithm::Ring || algorithm == Algorithm::Tree || algorithm == Algorithm::NvlsTree;
  return is_announced && !context.nccl->connected.contains(algorithm);
}

/// Missing lines excuse a slow run only if the log is whole, and from a release that connects nothing unused.
std::vector<Algorithm> never_used(const Run& context) {
  if (!context.nccl || (context.log && context.log->is_excerpt)) return {};
  const auto version = context.nccl->versions.find("nccl");
  if (version == context.nccl->versions.end() || strverscmp(version->second.c_str(), "2.22") < 0) return {};
  if (context.nccl->hosts_where([](const NcclHostFacts& host) { return host.inits_completed > 0; }).empty()) return {};
  std::vector<Algorithm> unused{Algorithm::Tree, Algorithm::NvlsTree};
  std::erase_if(unused, [&](Algorithm algorithm) { return !was_ruled_out(algorithm, context); });
  return unused;
}

/// Prefers the cluster's line rate to the sum of the NICs', which includes storage NICs and ignores rate limits.
std::optional<double> counted_utilization(const Run& run, const Hardware* hardware) {
  struct Totals {
    BytesPerSecond sent, received, line_rate;
  };
  std::map<std::string_view, Totals> hosts;
  for (const NicTraffic& nic : run.traffic) {
    if (!nic.send_rate) continue;
    Totals& totals = hosts[nic.host];
    totals.sent += *nic.send_rate;
    totals.received += nic.receive_rate.value_or(BytesPerSecond(0));
    totals.line_rate += nic.line_rate.value_or(BytesPerSecond(0));
    if (hardware != nullptr && hardware->network_is_known) totals.line_rate = hardware->cluster->line_rate();
  }
  std::optional<double> busiest;
  for (const auto& [name, totals] : hosts) {
    if (totals.line_rate <= BytesPerSecond(0)) continue;
    busiest = std::max(busiest.value_or(0), std::max(totals.sent, totals.received) / totals.line_rate);
  }
  return busiest;
}

/// Empty unless the cluster names all of the run's hosts.
std::vector<int> placement_of(const Run& run, const cluster::Cluster& cluster) {
  std::vector<int> placement;
  // Pairs are compared with each other, and only the typical one with the model.
  const bool is_marked = std::ranges::any_of(
      run.hosts, [&](const std::string& host) { return cluster.faults.contains(std::string(short_host_name(host))); });
  if (run.groups || (run.nodes <= 2 && !is_marked) || std::ssize(run.hosts) != run.nodes) return {};
  for (const std::string& host : run.hosts) {
    const auto found = std::ranges::find(cluster.hosts, short_host_name(host), short_host_name);
    if (found == cluster.hosts.end()) return {};
    placement.push_back(static_cast<int>(found - cluster.hosts.begin()));
  }
  return placement;
}

/// perftest, OSU and weft's own link tests stream one way through one NIC, which needs no model of a collective.
bool assess_link_test(const Run& run, Assessment& assessment) {
  const Row* largest = largest_row(run);
  if (!run.test.ends_with("_bw") || run.ranks != 2 || largest == nullptr || largest->size < kLeastLinkTestSize)
    return false;
  if (!assessment.hardware || !assessment.hardware->network_is_known) return false;
  const cluster::Cluster& cluster = *assessment.hardware->cluster;
  const bool is_perftest = run.tool == "perftest";
  const bool on_one_nic = is_perftest || run.rail || cluster.nics_per_node == 1;
  if (!on_one_nic || (run.nodes != 2 && !is_perftest)) return false;
  auto expectation = std::make_shared<Expectation>(
      Expectation{.possible_algorithms = {Algorithm::Direct}, .is_bandwidth_bound = true, .limit = "one NIC"});
  const BytesPerSecond nic_rate =
      cluster.nic_rate * cluster::FittedParameters(cluster)[cluster::FittedParameter::NicEfficiency];
  // Messages are in flight together, so each costs the time to post it and no latency.
  const Seconds posting = is_perftest ? kPerftestPostTime : kLinkTestPostTime;
  for (const Row& row : run.rows) {
    const Seconds moving = row.size / nic_rate;
    expectation->rows.push_back({std::max(posting, moving),
                                 std::max(posting * kFastestLinkTest.latency, moving / kFastestLinkTest.bandwidth),
                                 kLinkTestAllowance.time(posting, moving), Algorithm::Direct});
  }
  const double share = rate_of(run, *largest) / cluster.nic_rate;
  assessment.expected = std::move(expectation);
  assessment.efficiency = assessment.expected_for(*largest).time / largest->out_of_place.time;
  assessment.algorithm = Algorithm::Direct;
  assessment.basis = AlgorithmBasis::OnlyOne;
  assessment.utilization = {share, share, share, cluster.nic_rate};
  return true;
}

/// Why the run's bytes on the wire cannot be computed, or null if they can.
const char* obstacle(const Run& run, const Assessment& assessment) {
  if (largest_row(run) == nullptr) return "it has no results";
  if (is_forced(run)) return "weft tune forced a variant, which may be slow on a healthy cluster";
  if (run.ranks == 1) return "one rank sends nothing";
  if (shares_gpus(run)) return "its ranks share a GPU";
  if (!run.op && !run.test.empty()) return "the model has no such test";
  if (!run.op) return "the figures do not settle the operation; give --op";
  if (!run.ranks) return "the figures do not settle the rank count; give --ranks";
  if (!assessment.hardware) return "the hardware is not known; give --cluster";
  if (!assessment.nodes) return "the log does not give the node count; give --nodes";
  if (!assessment.hardware->network_is_known && *assessment.nodes > 1)
    return "the network is not known; give --cluster";
  if (sends_in_other_order(run, *assessment.nodes))
    return "its ranks alternate between nodes, which the model does not cover";
  return nullptr;
}

/// Why the model does not cover a run whose bytes on the wire are known, or null if it does.
const char* model_obstacle(const Run& run, const Assessment& assessment) {
  const cluster::Cluster& cluster = *assessment.hardware->cluster;
  if (run.rail && cluster.nics_per_node > 1) return "it ran on one rail";
  if (cluster.gpu && !run.on_gpus) return "it ran on host memory, and the cluster describes GPUs";
  if (!cluster.gpu && run.on_gpus && run.ranks > assessment.nodes)
    return "it ran on several GPUs a node, and the cluster has no 'gpu' to say how they are joined";
  if (has_other_gpus(run, cluster)) return "it ran on another kind of GPU than the cluster has";
  if (*assessment.nodes == 1 && lacks_clusters_nvlink(run, cluster))
    return "it ran on PCIe cards, and the cluster's GPUs have NVLink";
  if (rests_on_unmeasured_pcie(cluster, *run.ranks / *assessment.nodes))
    return "no data sheet covers the host's PCIe paths; calibrate the cluster on a good run";
  if (!cluster.gpu && *assessment.nodes == 1 && cluster.calibrated_from.empty())
    return "no data sheet covers shared memory";
  if (run.settings.contains("nic") && cluster.nics_per_node > 1) return "it ran on one NIC";
  return nullptr;
}

Shape shape_of(const Run& run, const Assessment& assessment) {
  Shape shape{assessment.hardware.get(), *run.op, *run.ranks, *assessment.nodes, 1, run.on_gpus, run.algorithm};
  if (run.groups && !run.rank_info.empty()) {
    std::map<std::string_view, int> first_group;
    for (const RankInfo& rank : run.rank_info) {
      if (rank.group == run.rank_info.front().group) ++first_group[rank.host];
    }
    shape.nodes = static_cast<int>(first_group.size());
    shape.groups_per_node = std::max(1, *run.groups * shape.nodes / *assessment.nodes);
  }
  shape.nvls_off = has_nvls_off(*assessment.context);
  shape.placement = placement_of(run, *shape.hardware->cluster);
  shape.nvlink_ends_at_host = assessment.path == Path::Nics;
  const Row* largest = largest_row(run);
  for (const Row& row : run.rows) {
    shape.sizes.push_back(row.size.value());
    shape.logged.push_back(row.size == largest->size ? logged_algorithm(run, row) : row.algorithm);
  }
  // A pattern's log covers all of its runs, so what it never connected was unused in each.
  shape.never_used = never_used(*assessment.context);
  return shape;
}

/// Why the cluster cannot hold ranks of this shape, or null if it can.
const char* shape_obstacle(const Shape& shape) {
  const cluster::Cluster& cluster = *shape.hardware->cluster;
  if (shape.nodes < 1 || shape.ranks % shape.nodes != 0) return "its ranks are not spread evenly over its nodes";
  const bool is_crowded = cluster.gpu && shape.ranks / shape.nodes * shape.groups_per_node > cluster.gpus_per_node;
  return is_crowded ? "it has more ranks on a node than the cluster has GPUs" : nullptr;
}

void set_utilization(const Run& run, const Shape& shape, Assessment& assessment) {
  const Row& largest = *largest_row(run);
  const Algorithm expected = assessment.expected ? assessment.expected_for(largest).algorithm
                                                 : run.algorithm.value_or(algorithms_of(shape.op).front());
  const cluster::Cluster& cluster = *shape.hardware->cluster;
  // Where NVLink spans hosts, only what leaves its domain is on the wire.
  const int hosts_per_domain =
      shape.nvlink_ends_at_host ? 1 : std::max(1, cluster.domain_size() / cluster.gpus_per_node);
  const Spread spread{shape.ranks, (shape.nodes + hosts_per_domain - 1) / hosts_per_domain};
  const BytesPerSecond line_rate = cluster.line_rate() * (static_cast<double>(shape.nodes) / spread.nodes);
  const BytesPerSecond algbw = largest.size / exact_time(largest.size, largest.out_of_place) * shape.groups_per_node;
  const auto share = [&](Algorithm algorithm) {
    return wire_utilization(shape.op, algorithm, spread, algbw, line_rate);
  };

  std::vector<Algorithm> candidates = assessment.possible_algorithms();
  const auto keep = [&](auto test) {
    if (std::ranges::any_of(candidates, test)) std::erase_if(candidates, std::not_fn(test));
  };
  const auto logged = logged_algorithm(run, largest);
  const bool is_only = candidates.size() == 1 || algorithms_of(shape.op).size() == 1;
  using enum AlgorithmBasis;
  assessment.basis = run.algorithm ? Stated : logged ? Logged : is_only ? OnlyOne : Assumed;
  if (assessment.basis == Logged) candidates = {*logged};
  if (candidates.empty()) candidates = {expected};
  // A run that beats every other algorithm must have reduced in the switches (SHARP), if NCCL logged setting that up.
  const NcclFacts* facts = assessment.context->nccl.get();
  if (assessment.basis == Assumed && facts != nullptr && facts->connected.contains(Algorithm::CollNet) &&
      assessment.expected && exact_time(largest.size, largest.out_of_place) < assessment.expected_for(largest).fastest)
    candidates = {Algorithm::CollNet};
  keep([&](Algorithm algorithm) { return !was_ruled_out(algorithm, *assessment.context); });
  keep([&](Algorithm algorithm) { return share(algorithm) <= kMostAlgorithmUtilization; });
  assessment.algorithm = std::ranges::count(candidates, expected) > 0 ? expected : candidates.front();
  if (spread.nodes < 2) return;
  const auto [least, most] = std::ranges::minmax(candidates, {}, share);
  if (share(least) > kMostAlgorithmUtilization) assessment.algorithm = least;
  assessment.utilization = {share(*assessment.algorithm), share(least), share(most), line_rate};
}

/// Whether a run that is too slow for NCCL's best algorithm is just right for a ring, which job scripts often force.
bool fits_ring(const Assessment& assessment, const Row& largest) {
  const std::optional<Seconds> as_ring = assessment.expected->time_as_ring;
  const ExpectedRow& expected = assessment.expected_for(largest);
  const Seconds time = exact_time(largest.size, largest.out_of_place);
  if (!as_ring || time <= expected.slowest || assessment.basis != AlgorithmBasis::Assumed ||
      was_ruled_out(Algorithm::Ring, *assessment.context))
    return false;
  const double least_share = assessment.hardware->cluster->is_preset ? kPresetRingShare : kFileRingShare;
  return *as_ring >= time * least_share && *as_ring < expected.time * kMostRingSlowdown;
}

/// Returns why there is no expectation, or an empty text if there is one.
const char* compare_with_model(const Run& run, Assessment& assessment, Expectations& cache) {
  if (const char* reason = obstacle(run, assessment)) return reason;
  const Shape shape = shape_of(run, assessment);
  if (const char* reason = shape_obstacle(shape)) return reason;
  const char* reason = model_obstacle(run, assessment);
  if (reason == nullptr) assessment.expected = cache.of(shape);
  if (!assessment.expected) {
    set_utilization(run, shape, assessment);
    return reason != nullptr ? reason
                             : "the cluster as described cannot run it with that algorithm or on so many nodes";
  }
  const Row& largest = *largest_row(run);
  assessment.efficiency = assessment.expected_for(largest).time / exact_time(largest.size, largest.out_of_place);
  set_utilization(run, shape, assessment);
  assessment.fits_ring = fits_ring(assessment, largest);
  return "";
}

void assess(const Run& run, Assessment& assessment, Expectations& cache) {
  if (run.algorithm) assessment.basis = AlgorithmBasis::Stated;
  if (!run.nodes && assessment.hardware)
    assessment.nodes = nodes_if_full(run, assessment.hardware->cluster->gpus_per_node);
  if (run.pattern == Pattern::All && run.nodes > 1)
    assessment.counted_utilization = counted_utilization(run, assessment.hardware.get());
  if (!assess_link_test(run, assessment)) assessment.why_not_judged = compare_with_model(run, assessment, cache);
  if (!assessment.expected) return;
  if (!assessment.expected->is_bandwidth_bound) {
    assessment.why_not_judged = kTooSmallToJudge;
  } else if (assessment.utilization && assessment.utilization->least > kMostPlausibleUtilization) {
    assessment.why_not_judged = "it is faster than the cluster's NICs allow";
  } else {
    assessment.is_judged = true;
  }
}

}  // namespace

std::vector<Algorithm> Assessment::possible_algorithms() const {
  return expected ? expected->possible_algorithms : std::vector<Algorithm>();
}

std::vector<Assessment> assess_runs(std::span<const Run> runs, const cluster::Cluster* cluster) {
  HardwareFinder finder(cluster);
  Expectations cache;
  std::vector<Assessment> assessments;
  assessments.reserve(runs.size());
  const Run* context = nullptr;
  for (const Run& run : runs) {
    // A pattern stores its versions and NCCL facts only in its first run.
    const bool follows = context != nullptr && run.pattern != Pattern::All && run.pattern == context->pattern &&
                         run.versions.empty() && !run.nccl && run.source == context->source;
    if (!follows) context = &run;
    const auto hardware = follows ? assessments.back().hardware : finder.find(run);
    assessments.push_back(
        {.run = &run, .context = context, .hardware = hardware, .nodes = run.nodes, .algorithm = run.algorithm});
  }
  find_paths(assessments);
  for (Assessment& assessment : assessments) assess(*assessment.run, assessment, cache);
  return assessments;
}

}  // namespace weft::diagnose
