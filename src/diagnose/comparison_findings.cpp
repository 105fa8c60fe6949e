#include "diagnose/comparison_findings.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <set>

#include "diagnose/checks/checks.h"
#include "diagnose/commands.h"
#include "diagnose/survey/structure.h"

namespace weft::diagnose {
namespace {
using results::Run;

std::set<std::string> hosts_in(std::span<const Run> runs) {
  std::set<std::string> hosts;
  for (const Run& run : runs) hosts.insert(run.hosts.begin(), run.hosts.end());
  return hosts;
}

bool got_slower(const ComparedRuns& compared) {
  return std::ranges::count(compared.rows, Change::Regression, &ComparedRow::verdict) > 0;
}

std::string regression_evidence(const ComparedRuns& compared) {
  std::vector<ComparedRow> slower = compared.rows;
  std::erase_if(slower, [](const ComparedRow& row) { return row.verdict != Change::Regression; });
  const ComparedRow worst = std::ranges::min(slower, {}, &ComparedRow::change);
  const auto [least, most] = std::ranges::minmax(slower, {}, &ComparedRow::size);
  const std::string sizes = slower.size() == 1 ? format_size(least.size)
                                               : fmt::format("{} from {} to {}", counted(slower.size(), "size"),
                                                             format_size(least.size), format_size(most.size));
  return fmt::format("{}: at {}; worst at {}, from {} to {} ({} less bandwidth)", compared.title, sizes,
                     format_size(worst.size), format_duration(worst.base_time), format_duration(worst.new_time),
                     format_percent(-worst.change));
}

/// The hosts that got slower with most of their partners, or by themselves, while most others did not.
std::vector<std::string> hosts_that_slowed(const std::vector<const ComparedRuns*>& survey) {
  std::map<std::string, int> numbers;
  std::vector<std::string> names, slowed;
  std::vector<PairRate> slower;
  std::map<int, std::size_t> measured;
  std::size_t pairs = 0;
  for (const ComparedRuns* compared : survey) {
    std::vector<int> ends;
    for (const std::string& host : compared->next->hosts) {
      const auto [entry, is_new] = numbers.try_emplace(host, names.size());
      if (is_new) names.push_back(host);
      ends.push_back(entry->second);
    }
    if (ends.size() == 1 && got_slower(*compared)) slowed.push_back(names[ends[0]]);
    if (ends.size() != 2) continue;
    ++pairs;
    for (const int end : ends) ++measured[end];
    if (got_slower(*compared)) slower.push_back({ends[0], ends[1]});
  }
  if (2 * slowed.size() > names.size()) slowed.clear();
  std::set<int> shared;
  for (const SharedHost& each : find_shared_hosts(static_cast<int>(names.size()), slower, names.size() / 2)) {
    const std::size_t own = std::ranges::count_if(
        slower, [&](const PairRate& pair) { return pair.first == each.host || pair.second == each.host; });
    if (own >= kMostPairsShare * measured[each.host]) shared.insert(each.host);
  }
  const auto has_shared = [&](int first, int second) { return shared.contains(first) || shared.contains(second); };
  const std::size_t unexplained =
      std::ranges::count_if(slower, [&](const PairRate& pair) { return !has_shared(pair.first, pair.second); });
  const std::size_t others = pairs - (slower.size() - unexplained);
  if (kOneLinkIn * unexplained >= others) return slowed;
  for (const int host : shared) slowed.push_back(names[host]);
  return slowed;
}

std::string part_text(const SlowPart& part) {
  if (part.hosts.empty()) return "Traffic between groups of hosts";
  return (part.hosts.size() == 2 ? "The link between " : "") + join_words(part.hosts, "and");
}

double share_of_peers(const SlowPart& part) { return part.rate / part.typical; }

bool has_only(const SlowPart& part, const std::set<std::string>& hosts) {
  return !part.hosts.empty() && std::ranges::all_of(part.hosts, [&](const auto& host) { return hosts.contains(host); });
}

/// The slow parts that have a host which the other side lacks, by test and kind of part, the slowest first.
using UnmatchedParts = std::map<std::pair<std::string, std::size_t>, std::vector<SlowPart>>;
UnmatchedParts unmatched_parts(const Report& report, const std::set<std::string>& other_hosts) {
  UnmatchedParts parts;
  for (const SlowPart& part : report.slow_parts) {
    if (!has_only(part, other_hosts)) parts[{part.test, part.hosts.size()}].push_back(part);
  }
  for (auto& [kind, alike] : parts) std::ranges::sort(alike, {}, share_of_peers);
  return parts;
}

void report_slow_part(const SlowPart& part, std::string_view in_base, FindingList& findings) {
  findings.add("regression", Severity::Error, part.test + join(part.hosts, " "))
      .blames(part.hosts)
      .says("{} reaches {} of its peers' rate in {}, and {}.", part_text(part), format_percent(share_of_peers(part)),
            part.test, in_base)
      .evidence("{}, where its peers reach {}", format_rate(part.rate), format_rate(part.typical))
      .next_step(part.hosts.empty() ? "`weft report` of the new results lists the groups."
                                    : "Run `srun -w {hosts} weft check`.");
}

}  // namespace

void report_new_failures(std::span<const Run> base, std::span<const Run> next, FindingList& findings) {
  const auto for_each_failure = [](std::span<const Run> runs, auto visit) {
    FindingList errors;
    check_failures(runs, errors);
    for (const Finding& finding : errors.sorted()) {
      if ((finding.code->fails_run || finding.code->excludes_host) && finding.severity != Severity::Info)
        visit(std::string(finding.code->name), finding);
    }
    for (const Run& run : runs) {
      FindingList list;
      check_outcome(run, list);
      for (const Finding& finding : list.sorted()) {
        std::vector<std::string> hosts = run.hosts.size() <= 2 ? run.hosts : std::vector<std::string>();
        std::ranges::sort(hosts);
        if (finding.severity == Severity::Error)
          visit(std::string(finding.code->name) + test_name(run) + join(hosts, " "), finding);
      }
    }
  };
  std::set<std::string> known;
  for_each_failure(base, [&](const std::string& kind, const Finding&) { known.insert(kind); });
  for_each_failure(next, [&](const std::string& kind, Finding finding) {
    finding.severity = Severity::Error;
    if (!known.contains(kind)) findings.add(finding);
  });
}

void report_regressions(std::span<const ComparedRuns> compared, FindingList& findings) {
  std::map<std::string, std::vector<const ComparedRuns*>> surveys;
  for (const ComparedRuns& runs : compared) {
    if (runs.is_of_a_survey && !is_forced(*runs.base)) surveys[test_name(*runs.base)].push_back(&runs);
  }
  std::map<std::string, std::vector<std::string>> slowed;
  for (const auto& [test, survey] : surveys) slowed[test] = hosts_that_slowed(survey);
  for (const ComparedRuns& runs : compared) {
    if (!got_slower(runs)) continue;
    const std::string test = test_name(*runs.base);
    if (is_forced(*runs.base)) {
      findings.add("regression", Severity::Info, test + " forced")
          .says("Forced variants of {} got slower, which matters only to jobs that force them.", test)
          .evidence(regression_evidence(runs))
          .next_step("If a tuner's file came from the base, write it again with `weft tune --tuner-config FILE`.");
      continue;
    }
    std::vector<std::string> hosts = slowed[test];
    const auto is_in_run = [&](const std::string& host) { return std::ranges::count(runs.next->hosts, host) > 0; };
    if (!runs.is_of_a_survey || std::ranges::none_of(hosts, is_in_run)) hosts.clear();
    // A host that is newly slow beside its peers has a finding already.
    const std::string subject = hosts.size() == 1 ? hosts[0] : hosts.empty() ? "" : " on hosts";
    auto finding = findings.add("regression", Severity::Error, test + subject);
    finding.blames(hosts).evidence(regression_evidence(runs));
    if (hosts.empty()) {
      finding.involves(runs.next->hosts)
          .says("{} got slower{{ on hosts}}.", test)
          .next_step("Look at what else differs, and at `weft report` of the new results. To measure again, run " +
                     repeat_command(*runs.next) + ".");
    } else {
      finding.says("{} got slower on {}, which the slower runs share.", test, hosts_text(hosts))
          .next_step("Run `srun -w {hosts} weft check`.");
    }
  }
}

void report_newly_faulty(std::span<const Run> base, std::span<const Run> next, double tolerance,
                         FindingList& findings) {
  const double least = std::max(tolerance, kDefaultTolerance);
  const Report after = diagnose(next, nullptr, {.tolerance = least});
  if (after.slow_parts.empty() && after.verdict != Verdict::Failed) return;
  // A part that was nearly as slow before, just short of being named, has not changed.
  const Report earlier = diagnose(base, nullptr, {.tolerance = least * kLevelWidth});
  for (const Finding& finding : after.findings) {
    const auto is_alike = [&](const Finding& old) { return old.code == finding.code && old.nodes == finding.nodes; };
    const bool is_of_a_run = finding.code == "incomplete_run" || finding.code == "wrong_results";
    if (is_of_a_run && !after.pair_sets.empty() && !finding.nodes.empty() &&
        std::ranges::none_of(earlier.findings, is_alike))
      findings.add(finding, finding.code == "wrong_results" ? "" : join(finding.nodes, " "));
  }
  const std::set<std::string> old_hosts = hosts_in(base);
  for (const SlowPart& part : after.slow_parts) {
    const auto accounts_for_it = [&](const SlowPart& old) {
      return old.test == part.test && std::ranges::find_first_of(old.hosts, part.hosts) != old.hosts.end() &&
             share_of_peers(part) >= share_of_peers(old) * (1 - tolerance);
    };
    if (has_only(part, old_hosts) && std::ranges::none_of(earlier.slow_parts, accounts_for_it))
      report_slow_part(part, "was not that slow in the base", findings);
  }
  UnmatchedParts before = unmatched_parts(earlier, hosts_in(next));
  for (const auto& [kind, parts] : unmatched_parts(after, old_hosts)) {
    const std::vector<SlowPart>& old = before[kind];
    std::vector<SlowPart> worse;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const double was = i < old.size() ? share_of_peers(old[i]) : 1;
      if (share_of_peers(parts[i]) < was * (1 - tolerance)) worse.push_back(parts[i]);
    }
    if (worse.empty()) continue;
    // With slow parts on both sides, new names do not say which of them is the new one.
    for (const SlowPart& part : old.empty() ? worse : parts) {
      report_slow_part(part,
                       old.empty() ? "nothing was slow like that in the base"
                                   : "the base, under other names, had fewer or milder such faults",
                       findings);
    }
  }
}

void report_missing_hosts(std::span<const Run> base, std::span<const Run> next, FindingList& findings) {
  const std::set<std::string> before = hosts_in(base), after = hosts_in(next);
  if (after.empty() || after.size() >= before.size()) return;
  std::vector<std::string> missing;
  std::ranges::set_difference(before, after, std::back_inserter(missing));
  findings.add("runs_missing", Severity::Info, "hosts")
      .involves(missing)
      .says("The new results cover {}, where the base has {}.", counted(after.size(), "host"),
            format_integer(before.size()))
      .evidence("only in the base: {}", hosts_text(missing))
      .next_step("If they should be in service, see why they are not with `sinfo -R -n {hosts}`.");
}

}  // namespace weft::diagnose
