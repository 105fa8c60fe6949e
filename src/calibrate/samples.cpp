#include "calibrate/samples.h"

#include <fmt/core.h>

#include <cmath>
#include <set>
#include <tuple>

#include "cluster/wiring.h"
#include "core/statistics.h"
#include "core/unit_text.h"
#include "diagnose/hardware.h"
#include "diagnose/measures.h"
#include "network/collectives/cost.h"
#include "results/nccl_facts.h"

namespace weft::calibrate {
namespace {
using namespace results;

/// Healthy repeats of a benchmark differ by a few percent.
constexpr double kSlowerThanItsPeers = 1.5;
/// A shaped link lets a first burst through unshaped.
constexpr double kFasterThanPossible = 1.15;
constexpr std::size_t kMostSizesFitted = 64;
/// A size up to this one is small while its time is within this factor of the smallest sizes'.
constexpr Bytes kLargestSmallSize = kibibytes(256);
constexpr double kSmallSizeGrowth = 1.5;
/// NCCL has been seen to choose a method that weft's copy of its tuner estimates at up to this many times the best.
constexpr double kPossibleChoice = 3;
/// A size met a passing disturbance if it took this many times as long out of place as in place, and its neighbours
/// did not.
constexpr double kDisturbed = 1.5;

/// What is wrong with the run itself, or an empty text.
std::string defect_of(const Run& run) {
  if (!run.test.empty()) return "it tests one link, and is not one of the operations";
  if (std::ranges::any_of(run.rows, [](const Row& row) { return diagnose::wrong_elements(row) > 0; }))
    return "its data check failed";
  if (!run.complete) return "it did not finish" + (run.failure.empty() ? "" : ": " + run.failure);
  if (measured_sizes(run).empty()) return "it has no timed rows";
  if (!run.op) return "it does not name its operation; give --op";
  if (!run.ranks) return "it does not say how many ranks ran; give --ranks";
  if (*run.ranks < 2) return "one rank sends nothing";
  if (run.groups.value_or(1) > 1 || run.rail) return "it ran on part of each node's links (split groups or rails)";
  return "";
}

/// Why the run cannot be of this cluster in good health, or an empty text.
std::string mismatch_of(const Run& run, const cluster::Cluster& cluster) {
  if (cluster.gpu && !run.on_gpus) return "it did not run on NCCL; calibrate it with a cluster file that has no 'gpu'";
  if (!cluster.gpu && run.on_gpus) return "it ran on GPUs, and the cluster has no 'gpu'";
  if (diagnose::has_other_gpus(run, cluster)) {
    return fmt::format("it ran on {}, and the cluster has {}", diagnose::device_name(run), cluster.gpu->name);
  }
  if (!run.nodes) return fmt::format("its {} do not fill whole nodes; give --nodes", counted(*run.ranks, "rank"));
  if (run.nccl && *run.nodes > 1 && cluster.nic_kind != cluster::NicKind::Ethernet &&
      !run.nccl->hosts_with(NcclSign::SocketNetwork).empty()) {
    return "NCCL fell back on TCP; fix that, or set 'nic_kind: ethernet' if it is all there is";
  }
  return "";
}

/// The run's nodes, if the cluster names all its hosts. The many runs of a pattern get none, so that they are pooled.
std::vector<int> placement_of(const Run& run, const cluster::Wiring& wiring) {
  if (run.pattern != Pattern::All || std::ssize(run.hosts) != run.nodes) return {};
  std::vector<int> nodes;
  for (const std::string& host : run.hosts) {
    const std::optional<int> node = wiring.find_host(host);
    if (!node) return {};
    nodes.push_back(*node);
  }
  return nodes;
}

/// Explains a run that is faster than lossless links would allow, and otherwise returns an empty text.
std::string impossibility_of(const Sample& sample, const cluster::Cluster& ideal) {
  const MeasuredSize& largest = sample.sizes.back();
  const network::Prediction best = sample.model.retuned(ideal).predict(largest.size);
  if (largest.size < mebibytes(1) || best.time < largest.time * kFasterThanPossible) return "";
  if (best.limit == network::Limit::Latency || best.limit == network::Limit::Channels) return "";
  const char* keys = best.limit == network::Limit::Nic ? "nic_rate, nics_per_node, nvlink_domain and fabric.sharp"
                                                       : "the fabric's keys";
  return fmt::format("at {} it is {:.2g} times as fast as '{}' allows; check {}, and the run's nodes",
                     format_size(largest.size), best.time / largest.time, best.limiting_link,
                     best.limit == network::Limit::NodeLink ? "gpu" : keys);
}

cluster::Cluster without_losses(cluster::Cluster cluster) {
  for (const cluster::ParameterInfo& info : cluster::all_fitted_parameters()) {
    cluster.achieved[info.parameter] = info.unit == cluster::ParameterInfo::Unit::Share ? 1 : 0;
    if (info.unit == cluster::ParameterInfo::Unit::Rate) cluster.achieved[info.parameter] = 1e15;
  }
  cluster.calibration.corrections.reset();
  cluster.nccl = {.tuner = cluster::Tuner::Fastest};
  return cluster;
}

/// The model has NCCL's own number of channels. Of runs that differ only in that, this keeps those that left it to
/// NCCL, or else those with the number that was fastest at its largest size. Returns how many it dropped.
std::size_t keep_usual_channels(std::vector<const Run*>& runs) {
  const auto merit = [](const Run* run) {
    const MeasuredSize largest = measured_sizes(*run).back();
    return std::tuple(!run->channels, largest.size, largest.size / largest.time);
  };
  const std::optional<int> channels = (*std::ranges::max_element(runs, {}, merit))->channels;
  return std::erase_if(runs, [&](const Run* run) { return run->channels != channels; });
}

/// Compares each run, at its own largest size, with the fastest tenth of the runs.
void skip_slow_runs(std::vector<const Run*>& runs, std::vector<SkippedRun>& skipped) {
  std::map<Bytes, std::vector<double>> times;
  for (const Run* run : runs) {
    for (const MeasuredSize& each : measured_sizes(*run)) times[each.size].push_back(each.time.value());
  }
  std::map<Bytes, Seconds> fast;
  for (auto& [size, all] : times) fast[size] = Seconds(percentile(std::move(all), 0.1));
  std::erase_if(runs, [&](const Run* run) {
    const MeasuredSize largest = measured_sizes(*run).back();
    const double ratio = largest.time / fast.at(largest.size);
    if (ratio <= kSlowerThanItsPeers) return false;
    skipped.push_back(skipped_run(*run, "it took " + format_number(ratio) + " times as long as another run like it"));
    return true;
  });
}

/// The out-of-place time of a row, unless the same size in place shows that it was disturbed.
Seconds undisturbed_time(std::span<const Row> rows, std::size_t at) {
  const auto excess = [&](std::size_t i) {
    const std::optional<Timing>& in_place = rows[i].in_place;
    return in_place && in_place->time > Seconds() ? rows[i].out_of_place.time / in_place->time : 1.0;
  };
  const double around = std::max({1.0, at > 0 ? excess(at - 1) : 1, at + 1 < rows.size() ? excess(at + 1) : 1});
  const bool is_disturbed = rows.size() > 1 && excess(at) > around * kDisturbed;
  return rows[at].out_of_place.time / (is_disturbed ? excess(at) : 1);
}

void mark_small_sizes(std::vector<MeasuredSize>& sizes) {
  std::vector<double> first;
  for (std::size_t i = 0; i < std::min<std::size_t>(3, sizes.size()) && sizes[i].size <= kLargestSmallSize; ++i)
    first.push_back(sizes[i].time.value());
  if (first.empty()) return;
  const Seconds longest = Seconds(median(first)) * kSmallSizeGrowth;
  for (MeasuredSize& each : sizes)
    each.is_small = !each.is_bulk && each.size <= kLargestSmallSize && each.time < longest;
}

/// Keeps evenly spaced sizes, with the first and the last.
std::vector<MeasuredSize> thinned(std::vector<MeasuredSize> sizes) {
  if (sizes.size() <= kMostSizesFitted) return sizes;
  std::vector<MeasuredSize> kept;
  for (std::size_t i = 0; i < kMostSizesFitted; ++i)
    kept.push_back(sizes[i * (sizes.size() - 1) / (kMostSizesFitted - 1)]);
  return kept;
}

}  // namespace

std::optional<OtherMethod> likelier_method(const network::BenchmarkModel& model, const MeasuredSize& measured,
                                           Seconds expected) {
  double to_beat = std::abs(std::log(expected / measured.time));
  if (measured.is_small || measured.is_bulk || to_beat < kOtherMethodPenalty) return std::nullopt;
  const network::Benchmark& benchmark = model.benchmark();
  std::optional<OtherMethod> best;
  for (const network::Cost& rival : model.costs().rivals(benchmark.op, model.profile(), measured.size,
                                                         {benchmark.algorithm, benchmark.protocol}, kPossibleChoice)) {
    const double miss = std::log(rival.time(measured.size) / measured.time);
    // A method that is merely less wrong explains nothing.
    if (std::abs(miss) > kOtherMethodPenalty || std::hypot(miss, kOtherMethodPenalty) >= to_beat) continue;
    to_beat = std::hypot(miss, kOtherMethodPenalty);
    best = OtherMethod{rival.method.algorithm, miss};
  }
  return best;
}

SkippedRun skipped_run(const Run& run, std::string reason) {
  std::string what = run.op ? std::string(kOpNames.name(*run.op)) : run.test;
  if (run.nodes && !what.empty()) what += " on " + counted(*run.nodes, "node");
  return {run.source, what, std::move(reason)};
}

std::vector<MeasuredSize> measured_sizes(std::span<const Run* const> runs) {
  std::map<Bytes, std::vector<double>> times;
  for (const Run* run : runs) {
    for (std::size_t i = 0; i < run->rows.size(); ++i) {
      const double time = undisturbed_time(run->rows, i).value();
      if (run->rows[i].size > Bytes() && time > 0 && std::isfinite(time)) times[run->rows[i].size].push_back(time);
    }
  }
  std::vector<MeasuredSize> sizes;
  for (auto& [size, all] : times) sizes.push_back({size, Seconds(median(std::move(all)))});
  if (sizes.empty()) return sizes;

  // The sweep has reached its bandwidth if time has risen well above the latency, and still rises with the size.
  const MeasuredSize top = sizes.back();
  const bool risen = top.time > sizes.front().time * 4 || top.size < sizes.front().size * 16;
  const bool flat = sizes.size() > 1 && sizes[sizes.size() - 2].size <= top.size / 1.9 &&
                    top.time < sizes[sizes.size() - 2].time * 1.4;
  for (MeasuredSize& each : sizes) {
    each.is_bulk = top.size >= kibibytes(256) && risen && !flat && each.size >= top.size / 8.5 &&
                   each.size / each.time > top.size / top.time * 0.75 &&
                   each.size / each.time < top.size / top.time * 1.05;
  }
  mark_small_sizes(sizes);
  return sizes;
}

std::vector<MeasuredSize> measured_sizes(const Run& run) { return measured_sizes(std::vector{&run}); }

Samples gather_samples(const cluster::Cluster& cluster, std::span<Run> runs) {
  using Key = std::tuple<Op, int, int, std::vector<int>, std::optional<Algorithm>, std::optional<cluster::Protocol>>;
  Samples result;
  const cluster::Wiring wiring(cluster);
  std::map<Key, std::vector<const Run*>> alike;
  std::set<std::string> assumptions;
  for (Run& run : runs) {
    std::string reason = defect_of(run);
    if (reason.empty() && !run.nodes && diagnose::nodes_if_full(run, cluster.gpus_per_node)) {
      run.nodes = diagnose::nodes_if_full(run, cluster.gpus_per_node);
      assumptions.insert(fmt::format("{} names no hosts; its {} are taken to fill {}", run.source,
                                     counted(*run.ranks, "rank"), counted(*run.nodes, "node")));
    }
    if (reason.empty()) reason = mismatch_of(run, cluster);
    if (reason.empty()) {
      alike[{*run.op, *run.nodes, *run.ranks, placement_of(run, wiring), run.algorithm,
             cluster::kProtocolNames.find(run.protocol)}]
          .push_back(&run);
    } else {
      result.skipped.push_back(skipped_run(run, reason));
    }
  }
  result.assumptions.assign(assumptions.begin(), assumptions.end());

  std::size_t with_other_channels = 0;
  const cluster::Cluster ideal = without_losses(cluster);
  for (auto& [key, like] : alike) {
    with_other_channels += keep_usual_channels(like);
    skip_slow_runs(like, result.skipped);
    const auto& [op, nodes, ranks, placement, algorithm, protocol] = key;
    // NCCL_ALGO means nothing to sends and receives.
    const bool is_direct = !is_reduction(op) && op != Op::AllGather && op != Op::Broadcast;
    const network::Benchmark benchmark{op, ranks, nodes, placement, is_direct ? std::nullopt : algorithm, protocol};
    std::string reason;
    try {
      Sample sample{benchmark, network::BenchmarkModel(cluster, benchmark), like, thinned(measured_sizes(like))};
      for (MeasuredSize& each : sample.sizes) each.is_bulk = each.is_bulk && !sample.is_limited_by_protocol();
      reason = impossibility_of(sample, ideal);
      if (reason.empty()) result.samples.push_back(std::move(sample));
    } catch (const InputError& error) {
      reason = error.what();
    }
    for (const Run* run : like) {
      if (!reason.empty()) result.skipped.push_back(skipped_run(*run, reason));
    }
  }
  if (with_other_channels > 0) {
    result.assumptions.push_back(fmt::format(
        "each algorithm is fitted with NCCL's own number of channels, or else with the fastest, which leaves out {}",
        counted(static_cast<long long>(with_other_channels), "run")));
  }
  return result;
}

}  // namespace weft::calibrate
