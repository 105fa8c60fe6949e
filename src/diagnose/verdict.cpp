// Turns the findings into a verdict, and says in a line what it rests on.

#include <algorithm>
#include <unordered_set>

#include "diagnose/checks/checks.h"
#include "diagnose/rehearsal/rehearsals.h"

namespace weft::diagnose {
namespace {

bool is_problem(const Finding& finding) { return finding.severity != Severity::Info; }

/// Whether the run could show a slow network that no judged run rules out.
bool leaves_doubt(const Assessment& assessment, const std::unordered_set<std::string_view>& judged_hosts) {
  const results::Run& run = *assessment.run;
  const results::Row* largest = largest_row(run);
  if (largest == nullptr || run.ranks == 1) return false;
  if (run.hosts.empty()) return run.test.empty() && largest->size >= kLeastBandwidthSize;
  return !std::ranges::all_of(run.hosts, [&](const std::string& host) { return judged_hosts.contains(host); });
}

/// The first unjudged run that keeps the verdict from being healthy. Judging single nodes is not enough if other runs
/// crossed the network.
const Assessment* decisive_unjudged(const Report& report) {
  std::unordered_set<std::string_view> judged_at_all, judged_across;
  bool any_judged = false, any_across = false;
  for (const Assessment& assessment : report.assessments) {
    if (!assessment.is_judged) continue;
    any_judged = true;
    any_across |= assessment.nodes != 1;
    judged_at_all.insert(assessment.run->hosts.begin(), assessment.run->hosts.end());
    if (assessment.nodes != 1) judged_across.insert(assessment.run->hosts.begin(), assessment.run->hosts.end());
  }
  for (const Assessment& assessment : report.assessments) {
    if (!assessment.is_judged && assessment.run->rehearsal && assessment.run->ranks != 1) return &assessment;
    if (assessment.is_judged || assessment.run->rows.empty()) continue;
    const bool crosses = assessment.nodes != 1;
    if ((crosses && !any_across) || leaves_doubt(assessment, crosses ? judged_across : judged_at_all))
      return &assessment;
  }
  return any_judged ? nullptr : report.assessments.data();
}

std::string peers_only_summary(const Report& report) {
  const auto described = std::ranges::find_if(report.assessments, [](const Assessment& assessment) {
    return assessment.is_judged && known_cluster(assessment) != nullptr && *assessment.why_not_judged != '\0';
  });
  return "No part is slower than the others like it. " +
         (described == report.assessments.end()
              ? "Whether all are as fast as they should be takes --cluster."
              : fmt::format("The model of {} was not used: {}.", described->hardware->name, described->why_not_judged));
}

std::string healthy_summary(const Report& report) {
  std::set<std::string> hardware;
  std::vector<double> efficiencies;
  const auto add = [&](const Assessment& assessment) {
    if (!assessment.is_judged || !assessment.efficiency) return;
    hardware.insert(assessment.hardware->name);
    // DeepEP is compared with its link, and has no rows from the model.
    if (!assessment.expected) return efficiencies.push_back(*assessment.efficiency);
    const results::Row& largest = *largest_row(*assessment.run);
    const ExpectedRow& expected = assessment.expected_for(largest);
    const bool had_accident = exact_time(largest.size, largest.out_of_place) > expected.slowest;
    const Seconds time = better_time(largest);
    if (time <= expected.slowest) efficiencies.push_back(had_accident ? expected.time / time : *assessment.efficiency);
  };
  for (const Assessment& assessment : report.assessments) {
    if (!assessment.in_pair_set) add(assessment);
  }
  for (const PairSet& set : report.pair_sets) {
    for (const std::size_t run : {set.typical_run, set.slowest_run}) add(report.assessments[run]);
  }
  if (efficiencies.empty())
    return hardware.empty() ? peers_only_summary(report) : "Bandwidth is normal in most sweeps.";
  const auto [least, most] = std::ranges::minmax(efficiencies);
  std::string range = format_percent(least);
  if (range != format_percent(most)) range += " to " + format_percent(most);
  return fmt::format("Bandwidth is {} of what is expected of {}{}.", range,
                     join_words(std::vector(hardware.begin(), hardware.end()), "and"),
                     most > kFarAboveModel ? "" : ", which is normal");
}

/// Where the pairs scatter widely, `healthy` promises less than the tolerance does.
std::string blind_spot(const Report& report) {
  double widest = 0;
  for (const PairSet& set : report.pair_sets) {
    if (set.size >= kLeastBandwidthSize) widest = std::max(widest, set.least_deficit);
  }
  return widest <= report.tolerance
             ? ""
             : fmt::format(" The pairs differ so much that a host could lose {} unseen.", format_percent(widest));
}

/// The first sentence of the finding, with its hosts. Findings of the same code about one host each are told together.
std::string headline(const Finding& finding, std::span<const Finding> all) {
  std::vector<std::string> hosts;
  for (const Finding& other : all) {
    if (other.code == finding.code && is_problem(other) && other.nodes.size() == 1) hosts.push_back(other.nodes[0]);
  }
  const std::size_t end = finding.message.find(". ");
  std::string sentence = finding.message.substr(0, end == std::string::npos ? end : end + 1);
  if (finding.code == FindingCode("slow_node") && hosts.size() > 1) {
    const bool some_recover = std::ranges::any_of(all, [&](const Finding& other) {
      return other.code == finding.code && other.message.find("intermittent") != std::string::npos;
    });
    return hosts_text(hosts) + " are slower than their peers" + (some_recover ? ", some intermittently." : ".");
  }
  const auto is_named = [&](const std::string& host) { return sentence.find(host) != std::string::npos; };
  if (!std::ranges::all_of(finding.nodes, is_named) && !is_named(hosts_text(finding.nodes)))
    sentence = "On " + hosts_text(finding.nodes) + ": " + sentence;
  std::erase_if(hosts, [&](const std::string& host) { return std::ranges::count(finding.nodes, host) > 0; });
  return hosts.empty() || !finding.code->excludes_host ? sentence
                                                       : sentence + " Also blamed: " + hosts_text(hosts) + ".";
}

std::string with_problem_count(const std::string& summary, std::size_t problems) {
  return problems == 1 ? summary : fmt::format("{} {} in all.", summary, counted(problems, "problem"));
}

/// A job's own account, and the hosts to drain that it does not name.
std::string job_summary(const Report& report, const JobFindings& jobs) {
  const auto blame = std::ranges::find_if(report.findings, [&](const Finding& finding) {
    const auto is_named = [&](const std::string& host) { return jobs.problem.find(host) != std::string::npos; };
    return is_problem(finding) && finding.code->excludes_host && !std::ranges::all_of(finding.nodes, is_named) &&
           jobs.problem.find(finding.message) == std::string::npos;
  });
  return with_problem_count(
      jobs.problem + (blame == report.findings.end() ? "" : " " + headline(*blame, report.findings)),
      std::ranges::count_if(report.findings, is_problem));
}

std::string problem_summary(const Report& report) {
  std::vector<const Finding*> problems;
  for (const Finding& finding : report.findings) {
    if (is_problem(finding)) problems.push_back(&finding);
  }
  // What decided the verdict comes first, and a cause before the symptoms that it explains.
  std::ranges::stable_sort(problems, {}, [](const Finding* finding) {
    const bool is_symptom =
        finding->code == FindingCode("incomplete_run") || finding->code == FindingCode("below_expected");
    const bool is_fatal = finding->code->fails_run || finding->code == FindingCode("link_down");
    return std::tuple(!is_fatal, is_symptom && finding->nodes.empty(), is_symptom);
  });
  const Finding& first = *problems[0];
  std::string summary = headline(first, report.findings);
  // Hosts to drain belong in the first line too.
  const auto blame = std::ranges::find_if(problems, [&](const Finding* finding) {
    return finding->code != first.code && finding->code->excludes_host && !finding->nodes.empty() &&
           finding->nodes != first.nodes;
  });
  if (blame != problems.end()) summary += " " + headline(**blame, report.findings);
  return with_problem_count(summary, problems.size());
}

}  // namespace

void decide_verdict(Report& report, const JobFindings& jobs) {
  const std::vector<Finding>& findings = report.findings;
  if (std::ranges::any_of(findings, is_problem)) {
    const auto fails = [](const Finding& finding) { return is_problem(finding) && finding.code->fails_run; };
    report.verdict = std::ranges::any_of(findings, fails) ? Verdict::Failed : Verdict::Degraded;
    const bool job_leads = !jobs.problem.empty() && (jobs.is_failure || report.verdict == Verdict::Degraded);
    report.summary = job_leads ? job_summary(report, jobs) : problem_summary(report);
    return;
  }
  report.verdict = Verdict::Unknown;
  const auto gap = std::ranges::find_if(findings, [](const Finding& finding) { return finding.code->lacks_evidence; });
  const auto unjudged = static_cast<std::size_t>(std::ranges::count(report.assessments, false, &Assessment::is_judged));
  if (gap != findings.end()) {
    report.summary = gap->message;
  } else if (!jobs.summary.empty() &&
             std::ranges::all_of(report.runs, [](const results::Run& run) { return run.tool == "nccl"; })) {
    report.verdict = jobs.are_judged ? Verdict::Healthy : Verdict::Unknown;
    report.summary = jobs.summary;
  } else if (report.runs.empty()) {
    report.summary = "Nothing was measured.";
  } else if (const Assessment* open = decisive_unjudged(report)) {
    report.summary = unjudged == report.runs.size()
                         ? fmt::format("No fault shows, but speed is not judged: {}.", open->why_not_judged)
                         : fmt::format("No fault shows, but the speed of {} is not judged: {}.",
                                       run_title(*open->run, open->nodes), open->why_not_judged);
  } else {
    report.verdict = Verdict::Healthy;
    const auto is_judged_benchmark = [](const Assessment& each) { return each.is_judged && !each.run->rehearsal; };
    std::vector sentences{std::ranges::any_of(report.assessments, is_judged_benchmark)
                              ? healthy_summary(report) + blind_spot(report)
                              : "",
                          rehearsals_summary(report)};
    std::erase(sentences, "");
    report.summary = join(sentences, " ");
    if (unjudged == 0) return;
    report.summary += fmt::format(" {} of {} not judged: {}.", format_integer(unjudged),
                                  counted(report.runs.size(), "run") + (unjudged == 1 ? " is" : " are"),
                                  std::ranges::find(report.assessments, false, &Assessment::is_judged)->why_not_judged);
  }
}

}  // namespace weft::diagnose
