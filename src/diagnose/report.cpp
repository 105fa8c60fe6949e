#include "diagnose/report.h"

#include <algorithm>
#include <set>

#include "diagnose/checks/checks.h"
#include "diagnose/rehearsal/rehearsals.h"

namespace weft::diagnose {
namespace {

bool has_problem(const FindingList& findings) {
  return findings.any([](const Finding& finding) { return finding.severity != Severity::Info; });
}

/// Only a set's typical pair is compared with the model, since the others have been compared with that one.
void check_speeds(Report& report, FindingList& findings) {
  for (const PairSet& set : report.pair_sets) check_collapse(report, set, findings);
  for (Assessment& assessment : report.assessments) {
    if (assessment.in_pair_set && !assessment.is_typical_pair) continue;
    check_speed(assessment, findings);
    check_collapse(*assessment.run, findings);
  }
}

/// Peers that scatter widely hide a slow pair from each other, but not from the model.
void check_slowest_pairs(const Report& report, FindingList& findings) {
  for (const PairSet& set : report.pair_sets) {
    const Assessment& slowest = report.assessments[set.slowest_run];
    const bool is_clear = set.pairs.size() < kManyPairs || slowest.efficiency < kLeastSlowestPairShare;
    if (!has_problem(findings) && is_clear && is_below_band(slowest)) check_speed(slowest, findings);
  }
}

}  // namespace

Report diagnose(std::span<const results::Run> runs, const cluster::Cluster* cluster, const Criteria& criteria) {
  Report report{.runs = runs, .assessments = assess_runs(runs, cluster), .tolerance = criteria.tolerance};
  FindingList findings;
  // Causes come first, since they decide whether a symptom is a host's fault.
  for (const Finding& finding : criteria.jobs.findings)
    findings.add(finding, std::to_string(&finding - criteria.jobs.findings.data()));
  check_failures(runs, findings, criteria.jobs.explained_sources);
  check_pairs(report, findings);
  for (const Assessment& assessment : report.assessments) {
    const bool is_explained =
        assessment.run->rows.empty() && criteria.jobs.explained_sources.contains(assessment.run->source);
    if (!is_explained) check_outcome(*assessment.run, findings);
    // To let ranks share a GPU, weft itself sends NCCL over sockets.
    if (!assessment.run->rehearsal || !assessment.run->settings.contains("shared_gpu"))
      check_causes(assessment, findings);
  }
  check_nodes(report, findings);
  check_speeds(report, findings);
  check_hops(report, findings);
  check_rails(report, findings);
  check_scaling(report, findings);
  check_deepep(report, findings);
  check_rehearsals(report, findings);
  check_slowest_pairs(report, findings);
  check_coverage(report, cluster, criteria, findings);
  report.findings = findings.sorted();
  decide_verdict(report, criteria.jobs);
  return report;
}

std::vector<std::string> hosts_to_exclude(const Report& report) {
  std::set<std::string> hosts;
  for (const Finding& finding : report.findings) {
    if (finding.code->excludes_host && finding.severity != Severity::Info)
      hosts.insert(finding.nodes.begin(), finding.nodes.end());
  }
  return {hosts.begin(), hosts.end()};
}

}  // namespace weft::diagnose
