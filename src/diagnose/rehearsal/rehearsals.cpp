#include "diagnose/rehearsal/rehearsals.h"

#include <algorithm>
#include <map>

#include "core/rank_list.h"
#include "core/unit_text.h"
#include "diagnose/measures.h"
#include "diagnose/rehearsal/links.h"
#include "diagnose/rehearsal/step_time.h"
#include "diagnose/rehearsal/thresholds.h"

namespace weft::diagnose {
namespace {
using namespace results;

/// Empty if the run can vouch for its hosts.
const char* rehearsal_obstacle(const Run& run, double tolerance, bool has_unsettled_links) {
  const Rehearsal& rehearsal = *run.rehearsal;
  const std::optional<MeasuredStep> step = measured_step(rehearsal);
  if (!step) return "no step ended";
  if (!rehearsal.mismatch.empty()) return rehearsal.mismatch.c_str();
  if (run.ranks == 1) return "one rank sends nothing";
  if (has_unsettled_links) return "too many links were slow to time each by itself; run weft bench --pattern pairs";
  const double allowed = 1 + step_allowance(rehearsal, tolerance);
  const bool was_ever_slow = step->time > rehearsal.predicted * allowed || has_slow_moment(rehearsal, tolerance);
  if (was_ever_slow && step->low <= rehearsal.predicted * allowed)
    return "some steps or transfers were slow and some were not; run it again with more --steps";
  // A model that is far too slow would also pass a cluster that is.
  if (step->time * kMostSpeedOverModel < rehearsal.predicted)
    return "it is far faster than predicted, so the cluster file does not describe this fabric; calibrate it";
  return "";
}

std::set<std::string> hosts_found_slow(const FindingList& findings) {
  std::set<std::string> hosts;
  for (const Finding& finding : findings.sorted()) {
    if (finding.code == "slow_node" || finding.code == "slow_link" || finding.code == "throttled_gpu")
      hosts.insert(finding.nodes.begin(), finding.nodes.end());
  }
  return hosts;
}

}  // namespace

std::vector<std::string> hosts_of_ranks(const Run& run, std::span<const int> ranks) {
  std::vector<std::string> hosts;
  std::set<std::string_view> seen;
  for (const int rank : ranks) {
    if (seen.insert(run.rank_info[rank].host).second) hosts.push_back(run.rank_info[rank].host);
  }
  return hosts;
}

std::string group_text(const Run& run, const RehearsedGroup& group) {
  std::vector<int> ranks = group.ranks;
  std::ranges::sort(ranks);
  return fmt::format("{} on {}", rank_list_text(ranks), hosts_text(hosts_of_ranks(run, group.ranks)));
}

std::string group_evidence(const Run& run, const RehearsedTraffic& traffic, const RehearsedGroup& group) {
  std::string text =
      fmt::format("{} of {} took {} in a step", traffic.name, group_text(run, group), format_duration(group.measured));
  if (!run.rehearsal->mismatch.empty()) return text;
  text += fmt::format(", and {} was predicted", format_duration(traffic.predicted));
  if (!group.solo) return text;
  return text + fmt::format("; by itself, {} took {}, and {} was predicted", format_size(traffic.solo_size),
                            format_duration(group.solo->measured), format_duration(group.solo->predicted));
}

void check_rehearsals(Report& report, FindingList& findings) {
  std::map<std::string_view, LinkOutcome> links;  // By source.
  for (const Run& run : report.runs) {
    if (run.rehearsal) check_probed_links(run, report, links[run.source], findings);
  }
  std::optional<std::set<std::string>> explained;
  for (Assessment& assessment : report.assessments) {
    const Run& run = *assessment.run;
    if (!run.rehearsal) continue;
    if (!explained) explained = hosts_found_slow(findings);

    assessment.why_not_judged = rehearsal_obstacle(run, report.tolerance, links[run.source].is_unsettled);
    assessment.is_judged = *assessment.why_not_judged == '\0';
    if (measured_step(*run.rehearsal))
      check_rehearsed_step(run, report.tolerance, *explained, links[run.source].has_fault, findings);
  }
}

std::string rehearsals_summary(const Report& report) {
  std::vector<double> shares;
  bool has_links = false;
  for (const Assessment& assessment : report.assessments) {
    const Rehearsal* rehearsal = assessment.run->rehearsal.get();
    if (rehearsal == nullptr || !assessment.is_judged) continue;
    shares.push_back(measured_step(*rehearsal)->time / rehearsal->predicted);
    has_links |= !rehearsal->links.empty();
  }
  if (shares.empty()) return "";
  const auto [least, most] = std::ranges::minmax(shares);
  std::string range = format_percent(least);
  if (range != format_percent(most)) range += " to " + format_percent(most);
  const std::string links = fmt::format(", and no link between hosts is more than {} slower than its peers",
                                        format_percent(std::max(report.tolerance, kLeastProbeDeficit)));
  return fmt::format("{} {} of the predicted time{}.{}", shares.size() == 1 ? "The step takes" : "The steps take",
                     range, has_links ? links : "",
                     least * (1 + kSlowerThanDataSheets) < 1
                         ? " The cluster file promises too little; calibrate it for a stricter test."
                         : "");
}

}  // namespace weft::diagnose
