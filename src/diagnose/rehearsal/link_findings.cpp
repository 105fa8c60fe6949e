// The findings that a rehearsal's link probes give.

#include <algorithm>
#include <array>
#include <cmath>

#include "core/unit_text.h"
#include "diagnose/commands.h"
#include "diagnose/rehearsal/links.h"
#include "diagnose/rehearsal/rehearsals.h"
#include "diagnose/rehearsal/thresholds.h"

namespace weft::diagnose {
namespace {
using namespace results;

constexpr const char* kProbeName = "a rehearsal's sends";

/// Of the groups that have all of these ranks, the one that lost most time. Empty if none lost any that matters.
std::string worst_group_with(const Run& run, std::initializer_list<int> ranks) {
  std::string evidence;
  if (!run.rehearsal->mismatch.empty() || run.rehearsal->steps.empty()) return evidence;
  Seconds most = run.rehearsal->steps.back().predicted * kLeastTrafficShare;
  for (const RehearsedTraffic& traffic : run.rehearsal->traffic) {
    for (const RehearsedGroup& group : traffic.groups) {
      const auto is_member = [&](int rank) { return std::ranges::count(group.ranks, rank) > 0; };
      if (group.measured - traffic.predicted <= most || !std::ranges::all_of(ranks, is_member)) continue;
      most = group.measured - traffic.predicted;
      evidence = group_evidence(run, traffic, group);
    }
  }
  return evidence;
}

/// "gpu07", or "rank 58 on gpu07" where the host has several.
std::string end_text(const Run& run, int rank) {
  const std::string& host = run.rank_info[rank].host;
  return run.ranks == run.nodes ? host : fmt::format("rank {} on {}", rank, host);
}

void report_slow_end(const Run& run, const SlowEnd& end, const LinkJudgement& links, Report& report,
                     FindingList& findings) {
  const auto other = std::ranges::find_if(
      links.ends, [&](const SlowEnd& each) { return each.rank == end.rank && each.sends != end.sends; });
  const bool is_both_ways = other != links.ends.end();
  if (is_both_ways && !end.sends) return;
  const std::string& host = run.rank_info[end.rank].host;
  const std::string evidence =
      fmt::format("{} {} at {} at best with each of {}, where others reach {}", end_text(run, end.rank),
                  is_both_ways ? "sends and receives"
                  : end.sends  ? "sends"
                               : "receives",
                  format_rate(is_both_ways ? std::max(end.rate, other->rate) : end.rate),
                  counted(end.partners, "partner"), format_rate(end.typical));
  const std::optional<BytesPerSecond>& uplink = run.rehearsal->lone_host_rate;
  if (uplink && std::abs(end.rate / *uplink - 1) < kLeastProbeDeficit) {
    findings.add("slow_link", Severity::Warning, host)
        .blames({host})
        .says(
            "{} reaches the other hosts at {} of their rate, which is what an uplink gives. Either it is alone on its "
            "leaf, or its link is slow.",
            host, format_percent(end.rate / end.typical))
        .evidence(evidence)
        .evidence(worst_group_with(run, {end.rank}))
        .next_step("List the `hosts` in the cluster file, leaf by leaf, and run it again.");
    return;
  }
  auto finding = findings.add("slow_node", Severity::Error, host);
  finding.blames({host})
      .says("{} has a slow link: it reaches {} of its peers' rate, while nothing else runs.", host,
            format_percent(end.rate / end.typical))
      .evidence(evidence)
      .evidence(worst_group_with(run, {end.rank}))
      .next_step("Drain it. `srun -w {host} weft check` shows a NIC, a cable or a PCIe link that is below its rate.");
  report.slow_parts.push_back({kProbeName, {host}, end.rate, end.typical});
}

void report_slow_path(const Run& run, const JudgedProbe& path, Report& report, FindingList& findings) {
  const LinkProbe& probe = *path.probe;
  std::vector<std::string> hosts = hosts_of_ranks(run, std::array{probe.from, probe.to});
  std::ranges::sort(hosts);
  findings.add("slow_link", Severity::Warning, join(hosts, " "))
      .blames(hosts)
      .says("The path between {} reaches {} of the rate of others like it, while nothing else runs. {}",
            join_words(hosts, "and"), format_percent(probe.rate / path.typical),
            run.nodes > 2
                ? "Neither host is shown to be at fault: it may be a switch, or an uplink that the cluster file lacks."
                : "With only two hosts, it cannot be told which is at fault.")
      .evidence("from {} to {}: {}, where others reach {}", end_text(run, probe.from), end_text(run, probe.to),
                format_rate(probe.rate), format_rate(path.typical))
      .evidence(worst_group_with(run, {probe.from, probe.to}))
      .next_step("To map the fabric, run " + bench_command(run, "--pattern pairs", hosts_argument(run.hosts)) +
                 (run.nodes > 2 ? "." : " with a third host added."));
  report.slow_parts.push_back({kProbeName, hosts, probe.rate, path.typical});
}

void report_links_below_model(const Run& run, std::span<const JudgedProbe> slow, FindingList& findings) {
  const auto share = [](const JudgedProbe& judged) { return judged.probe->rate / *judged.probe->expected; };
  const JudgedProbe& worst = *std::ranges::min_element(slow, {}, share);
  findings.add("below_expected", Severity::Warning, "rehearsed links")
      .involves(run.hosts)
      .says(
          "Links between hosts reach only {} of the predicted rate, while nothing else runs. No host stands out, so "
          "either all such links are slow, or {} does not describe them.",
          format_percent(share(worst)), run.rehearsal->cluster)
      .evidence("from {} to {}: {}, and {} was predicted", end_text(run, worst.probe->from),
                end_text(run, worst.probe->to), format_rate(worst.probe->rate), format_rate(*worst.probe->expected))
      .evidence(worst_group_with(run, {worst.probe->from, worst.probe->to}))
      .next_step("Run " + bench_command(run, "--pattern pairs") + (run.nodes > 2 ? "" : " with a third host added") +
                 ". If that is healthy, calibrate the cluster file from `--ops sendrecv`.");
}

}  // namespace

void check_probed_links(const Run& run, Report& report, LinkOutcome& outcome, FindingList& findings) {
  const LinkJudgement links = judge_links(run.rehearsal->links, std::max(report.tolerance, kLeastProbeDeficit));
  for (const SlowEnd& end : links.ends) report_slow_end(run, end, links, report, findings);
  // Without a description of the fabric, a slower path may be one that is meant to be slower.
  for (const JudgedProbe& path : links.paths) {
    if (path.probe->expected) report_slow_path(run, path, report, findings);
  }
  if (!links.below_model.empty()) report_links_below_model(run, links.below_model, findings);
  outcome.has_fault |= links.has_fault();
  outcome.is_unsettled |= links.unsettled > 0;
}

}  // namespace weft::diagnose
