#include "diagnose/checks/tcp_rate.h"

#include <algorithm>

#include "cluster/gpu_file.h"
#include "core/wire_bytes.h"
#include "diagnose/checks/checks.h"
#include "diagnose/commands.h"
#include "diagnose/hardware.h"
#include "results/nccl_facts.h"
#include "results/readers/scan.h"

namespace weft::diagnose {
namespace {
using namespace results;

int ranks_per_host(const Assessment& assessment) {
  const Run& run = *assessment.run;
  return std::max(1, *run.ranks * run.groups.value_or(1) / *assessment.nodes);
}

/// Whether the GPUs are sold with an RDMA network, or the run says that it used one.
bool has_rdma(const Assessment& assessment) {
  const std::string device = device_name(*assessment.run);
  const Run& context = *assessment.context;
  if ((cluster::gpu_preset_of_device(device) && !is_pcie_card(device)) ||
      scan::has_any(device, {"Instinct", "SXM", "H800", "H20", "A800", "B300"}))
    return true;
  const auto setting = context.settings.find("transport");
  const std::string transport = context.nccl                        ? context.nccl->transport()
                                : setting != context.settings.end() ? setting->second
                                                                    : "";
  return scan::has_any(transport, {"IB", "RoCE", "RDMA", "efa", "verbs", "cxi"});
}

/// The line rate of the NICs that the run's ranks could have used.
BytesPerSecond usable_line_rate(const Assessment& assessment, const cluster::Cluster& cluster) {
  const Run& run = *assessment.run;
  const bool has_one_sender =
      (run.op == Op::SendRecv || run.op == Op::Ring) && !sends_in_other_order(run, *assessment.nodes);
  if (!run.on_gpus || run.settings.contains("nic")) return cluster.nic_rate;
  if (has_one_sender) return cluster.port_rate();
  return cluster.port_rate() *
         std::max(
             1, cluster.ports() * std::min(ranks_per_host(assessment), cluster.gpus_per_node) / cluster.gpus_per_node);
}

}  // namespace

bool has_levelled_off(const Run& run) {
  const Row& largest = *largest_row(run);
  const Row* smaller = row_near(run, largest.size / 4);
  return smaller == nullptr || rate_of(run, largest) < rate_of(run, *smaller) * kClimbOverTwoDoublings;
}

std::optional<BytesPerSecond> settled_send_rate(const Assessment& assessment) {
  const Run& run = *assessment.run;
  const Row* largest = largest_row(run);
  if (largest == nullptr || !run.op || !run.ranks || assessment.nodes < 2 || !has_levelled_off(run))
    return std::nullopt;
  const bool is_long_pair =
      assessment.nodes == 2 && largest->size >= kLeastBandwidthSize && better_time(*largest) >= kLeastTcpPairTime;
  if (largest->size < kLeastTcpSize && !is_long_pair) return std::nullopt;
  const double share = sends_in_other_order(run, *assessment.nodes)
                           ? ranks_per_host(assessment)
                           : wire_share(*run.op, algorithms_of(*run.op).front(), {*run.ranks, *assessment.nodes}) *
                                 run.groups.value_or(1);
  BytesPerSecond best(0);
  for (const Row& row : run.rows) {
    if (row.out_of_place.time > Seconds(0)) best = std::max(best, row.size / exact_time(row.size, row.out_of_place));
  }
  return best * share;
}

std::string step_to_see_transport(const Run& run) {
  if (!run.on_gpus) return "Run `srun -w {hosts} weft check`, and see that MPI or libfabric is built for the fabric.";
  return "Run " + bench_command(run, "--out transport.json") +
         ", which records NCCL's transport, and report on that file. If it is TCP, install or load the fabric's NCCL "
         "plugin.";
}

void check_floor(const Assessment& assessment, FindingList& findings) {
  const Run& run = *assessment.run;
  const std::optional<BytesPerSecond> rate = settled_send_rate(assessment);
  // Rails that run together may share a NIC.
  if (!rate || shares_gpus(run) || is_forced(run) || (run.rail && !run.alone)) return;
  const cluster::Cluster* cluster = known_cluster(assessment);
  if (cluster == nullptr || has_other_gpus(run, *cluster)) {
    if (*rate >= kMostOverTcp || !has_rdma(assessment)) return;
    findings.add("slow_for_hardware", Severity::Info)
        .involves(run.hosts)
        .says("{} has the rate of TCP sockets, far under that of the RDMA networks that such machines have.",
              test_name(run))
        .evidence("{}: a node sends {} ({})", run_title(run), format_rate(*rate), run_place(run))
        .next_step("Give --cluster to have it judged. " + step_to_see_transport(run));
    return;
  }
  const BytesPerSecond usable = usable_line_rate(assessment, *cluster);
  if (*rate >= usable * kMostTcpUtilization) return;
  // A CPU that adds up the data may be what holds a run on host memory down, and PCIe a run on cards without NVLink.
  const bool may_be_host = !run.on_gpus || cluster->scale_up_kind() == cluster::ScaleUpKind::Pcie;
  findings.add("slow_for_hardware", may_be_host ? Severity::Info : Severity::Warning, "known")
      .involves(run.hosts)
      .says("{} uses {} of the NICs of {}{}.", test_name(run), format_percent(*rate / usable),
            assessment.hardware->name, *rate < kMostOverTcp ? ", which is the rate of TCP sockets" : "")
      .evidence("{}: a node sends {}, of {} ({})", run_title(run), format_rate(*rate), format_rate(usable),
                run_place(run))
      .next_step(step_to_see_transport(run));
}

}  // namespace weft::diagnose
