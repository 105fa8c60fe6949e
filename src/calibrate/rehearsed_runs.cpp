#include "calibrate/rehearsed_runs.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "diagnose/rehearsal/rehearsals.h"

namespace weft::calibrate {
namespace {
using namespace results;

/// Why a launch's transfers do not show the cluster in good health, or an empty text.
std::string flaw_of_launch(std::span<const Run> launch) {
  for (const Run& run : launch) {
    if (!run.rehearsal->mismatch.empty()) return run.rehearsal->mismatch;
  }
  for (const Finding& finding : diagnose::diagnose(launch).findings) {
    const bool is_fault = finding.code->fails_run || finding.code->taints_calibration || !finding.nodes.empty();
    if (is_fault && finding.severity != Severity::Info)
      return fmt::format("'weft report' finds a fault in it ({})", finding.code->name);
  }
  return "";
}

void add_solo_runs(const Run& rehearsed, bool on_gpus, std::vector<Run>& runs) {
  for (const RehearsedTraffic& traffic : rehearsed.rehearsal->traffic) {
    for (const RehearsedGroup& group : traffic.groups) {
      if (!group.solo || !group.solo->is_like_benchmark) continue;
      Run run{rehearsed.source, rehearsed.tool, rehearsed.backend, on_gpus, traffic.op.value_or(Op::SendRecv)};
      run.hosts = diagnose::hosts_of_ranks(rehearsed, group.ranks);
      run.ranks = static_cast<int>(group.ranks.size());
      run.nodes = static_cast<int>(run.hosts.size());
      for (const int rank : group.ranks) run.rank_info.push_back(rehearsed.rank_info[rank]);
      run.rows.push_back({.size = traffic.solo_size, .out_of_place = {group.solo->measured}});
      run.nccl = rehearsed.nccl;
      runs.push_back(std::move(run));
    }
  }
}

}  // namespace

std::vector<Run> with_rehearsed_transfers(std::vector<Run> runs, const cluster::Cluster* cluster, Notes& notes) {
  std::map<std::string, std::vector<Run>> launches;
  for (const Run& run : runs) {
    if (run.rehearsal) launches[run.source].push_back(run);
  }
  if (launches.empty()) return runs;
  std::erase_if(runs, [](const Run& run) { return run.rehearsal != nullptr; });
  for (const auto& [source, launch] : launches) {
    const std::size_t before = runs.size();
    std::string flaw = flaw_of_launch(launch);
    // A rehearsal on hosts runs NCCL's algorithms, and its cluster file has a GPU for the sake of the compute.
    const bool stands_in = !launch[0].on_gpus && cluster != nullptr && cluster->gpu;
    for (std::size_t i = 0; flaw.empty() && i < launch.size(); ++i)
      add_solo_runs(launch[i], launch[i].on_gpus || stands_in, runs);
    if (flaw.empty() && runs.size() == before)
      flaw = "none of its groups lies on the fabric as a benchmark's ranks would";
    if (!flaw.empty()) {
      notes.warning(fmt::format("{}: the rehearsal is left out, since {}", printable(source), printable(flaw)));
    } else if (stands_in) {
      notes.warning(printable(source) +
                    ": the rehearsal ran on host memory, so the fit does not describe NCCL on GPUs");
    }
  }
  if (runs.empty())
    throw InputError("there is nothing to calibrate from; run 'weft bench --out FILE', and give that file");
  return runs;
}

}  // namespace weft::calibrate
