// Compares single nodes, and single GPUs, with each other.

#include <algorithm>
#include <map>
#include <tuple>

#include "diagnose/checks/checks.h"
#include "diagnose/hardware.h"
#include "diagnose/peer_reference.h"

namespace weft::diagnose {
namespace {
using namespace results;

void judge_gpus(const Report& report, FindingList& findings) {
  std::map<std::string, std::vector<const RankInfo*>> by_device;
  for (const Run& run : report.runs) {
    for (const RankInfo& rank : run.rank_info) {
      if (rank.gemm_rate > FlopsPerSecond(0)) by_device[rank.device].push_back(&rank);
    }
  }
  for (const auto& [device, gpus] : by_device) {
    const auto rate = [](const RankInfo* gpu) { return *gpu->gemm_rate / teraflops(1); };
    std::vector<double> rates;
    for (const RankInfo* gpu : gpus) rates.push_back(rate(gpu));
    const PeerReference reference = reference_of(rates, std::max(report.tolerance, kLeastGpuDeficit));
    for (const RankInfo* gpu : gpus) {
      if (rate(gpu) >= reference.floor && gpu->throttled.empty()) continue;
      findings.add("throttled_gpu", Severity::Error, gpu->host)
          .blames({gpu->host})
          .says("{} has a GPU that is throttled or slow, and a training step waits for its slowest GPU.", gpu->host)
          .evidence("GPU {} of {}: {} TFLOP/s in a GEMM, where others reach {}{}", gpu->device_index.value_or(0),
                    gpu->host, format_number(rate(gpu)), format_number(reference.typical),
                    gpu->throttled.empty() ? "" : "; it reports " + gpu->throttled)
          .next_step(
              "See its temperature, power limit and clocks with `srun -w {host} nvidia-smi -q -d "
              "TEMPERATURE,POWER,CLOCK,PERFORMANCE`.");
    }
  }
}

/// A host's rates over its runs. One slow placement is an accident, so each run counts with its better one.
struct NodeRates {
  std::vector<double> rates;

  void add(const Run& run) {
    const Row& row = *largest_row(run);
    rates.push_back(rate_of(run, row).value() * (exact_time(row.size, row.out_of_place) / better_time(row)));
  }
};

void judge_nodes(const std::vector<Assessment*>& members, Report& report, FindingList& findings) {
  std::map<std::string, NodeRates> hosts;
  for (const Assessment* member : members) hosts[member->run->hosts[0]].add(*member->run);
  if (hosts.size() < 2) return;
  std::vector<double> best;
  for (const auto& [host, node] : hosts) best.push_back(std::ranges::max(node.rates));
  const PeerReference reference = reference_of(best, report.tolerance);
  for (Assessment* member : members) member->is_judged = member->in_node_set = true;
  const Run& run = *members[0]->run;
  for (const auto& [host, node] : hosts) {
    if (std::ranges::max(node.rates) == reference.leader) {
      findings.add("faster_peer", Severity::Warning, host)
          .says(
              "The other nodes reach {} of the rate of {} between their own GPUs. Either they are all slow, or it "
              "differs from them.",
              format_percent(reference.typical / reference.leader), host)
          .evidence("{} inside the node: {}, where others reach {}", test_name(run), rate_text(reference.leader),
                    rate_text(reference.typical))
          .involves({host, hosts.begin()->first, hosts.rbegin()->first})
          .next_step("Compare their drivers, clocks and NVLinks with `srun -w {hosts} weft check`.");
    }
    const std::size_t slow = std::ranges::count_if(node.rates, [&](double rate) { return rate < reference.floor; });
    if (slow == 0) continue;
    const double rate = std::ranges::min(node.rates);
    findings.add("slow_node", Severity::Error, host)
        .blames({host})
        .says("{} is {}, at {} of the other nodes' rate: a weak NVLink, or a slow GPU.", host,
              slow == node.rates.size()
                  ? "slow between its own GPUs"
                  : fmt::format("intermittent: it was slow between its own GPUs in {} of {} passes", slow,
                                node.rates.size()),
              format_percent(rate / reference.typical))
        .evidence("{} inside the node at {}: {}, where others reach {}", test_name(run),
                  format_size(largest_row(run)->size), rate_text(rate), rate_text(reference.typical))
        .next_step("Look for inactive links with `srun -w {host} weft check`, then drain it.");
    report.slow_parts.push_back(
        {test_name(run) + " inside a node", {host}, BytesPerSecond(rate), BytesPerSecond(reference.typical)});
  }
}

}  // namespace

void check_nodes(Report& report, FindingList& findings) {
  judge_gpus(report, findings);
  using Kind = std::tuple<std::string, int, std::string, Bytes, std::optional<Algorithm>, bool>;
  std::map<Kind, std::vector<Assessment*>> sets;
  for (Assessment& assessment : report.assessments) {
    const Run& run = *assessment.run;
    if (run.nodes != 1 || run.hosts.size() != 1 || run.ranks < 2 || !run.on_gpus || shares_gpus(run)) continue;
    if (is_forced(run)) continue;
    if (const Row* largest = largest_row(run); largest != nullptr && largest->size >= kLeastNodeSize)
      sets[{test_name(run), *run.ranks, device_name(run), largest->size, run.algorithm,
            has_nvls_off(*assessment.context)}]
          .push_back(&assessment);
  }
  for (const auto& [key, members] : sets) judge_nodes(members, report, findings);
}

}  // namespace weft::diagnose
