#include "diagnose/measures.h"
#include "render/job_views.h"
#include "render/rehearsal_views.h"
#include "render/report_tables.h"
#include "render/text/parts.h"
#include "render/tune_views.h"

namespace weft::render {
namespace {
using namespace diagnose;

constexpr std::size_t kMostRunsInFull = 6;
constexpr std::size_t kMostRunsListed = 60;
constexpr std::size_t kMostHostsInMatrix = 20;

/// Each pair as a percentage of the typical one.
std::string pair_matrix_text(const PairSet& set) {
  Cells columns{"<% of typical"};
  std::vector<Cells> rows;
  for (std::size_t host = 0; host < set.hosts.size(); ++host) {
    columns.push_back(std::to_string(host + 1));
    rows.emplace_back(set.hosts.size() + 1, ".")[0] = fmt::format("{:>2} {}", host + 1, set.hosts[host]);
  }
  for (const PairSet::Pair& pair : set.pairs) {
    const std::string cell = pair.rate > 0 ? fmt::format("{:.0f}", 100 * pair.rate / set.typical.value()) : "X";
    rows[pair.first][pair.second + 1] = rows[pair.second][pair.first + 1] = cell;
  }
  Table table(columns);
  for (const auto& row : rows) table.add_row(row);
  return table.text(2);
}

std::string survey_text(const Report& report) {
  std::string text;
  for (const PairSet& set : report.pair_sets) {
    text += "\n" + paragraph(pair_set_title(set)) + paragraph(pair_set_summary(set), "  ");
    if (set.typical <= BytesPerSecond(0)) continue;
    text += set.hosts.size() <= kMostHostsInMatrix ? pair_matrix_text(set) : slowest_pairs_table(set).text(2);
  }
  for (const ScalingSeries& series : report.scaling) {
    text += "\n" + paragraph("Scaling of " + scaling_title(series)) + scaling_table(series).text(2);
  }
  return text;
}

}  // namespace

std::string finding_text(const Finding& finding, std::string_view where) {
  std::string text = paragraph(fmt::format("{}{}: {}", finding.code->name, where, finding.message),
                               fmt::format("{:<9}", kSeverityNames.name(finding.severity)));
  for (const std::string& line : finding.evidence) text += paragraph(line, "         - ");
  return finding.next_step.empty() ? text : text + paragraph(finding.next_step, "         Next: ");
}

std::string findings_text(std::span<const Finding> findings) {
  std::string text;
  for (const Finding& finding : findings) text += "\n" + finding_text(finding);
  return text;
}

std::string verdict_text(const Report& report) {
  // The line is not wrapped, so that `head -1` and `grep` get all of it.
  return fmt::format("Verdict: {}. {}\n", kVerdictNames.name(report.verdict), printable(report.summary)) +
         findings_text(report.findings);
}

std::string text_view(const api::ReportRecord& record, bool all_rows) {
  const Report& report = record.report;
  std::string text = verdict_text(report) + jobs_text(record.jobs) + rehearsals_text(report, all_rows) +
                     survey_text(report) + tuning_text(report.runs, all_rows);
  if (!all_rows && is_of_jobs_alone(record)) return text;
  std::vector<std::size_t> listed = listed_runs(report);
  const bool in_full = all_rows || listed.size() <= kMostRunsInFull;
  if (listed.size() > 1) {
    const std::size_t shown = all_rows ? listed.size() : std::min(listed.size(), kMostRunsListed);
    text += "\nRuns\n" + runs_table(report, std::span(listed).first(shown)).text(2);
    if (shown < listed.size()) text += fmt::format("  and {}\n", counted(listed.size() - shown, "more run"));
    if (!in_full) text += "  --rows shows every run with its sizes.\n";
  }
  if (!in_full) return text;
  for (const PairSet& set : report.pair_sets) {
    if (all_rows) listed.push_back(set.typical_run);
  }
  for (const std::size_t index : listed) {
    const results::Run& run = report.runs[index];
    const Assessment& assessment = report.assessments[index];
    std::string title = run.rows.empty() && !run.op ? "A run without results" : run_title(run, assessment.nodes);
    text += "\n" + paragraph(assessment.in_pair_set ? "A typical pair: " + title : title);
    const Table facts = run_facts_table(run, assessment);
    for (const auto& [fact, tone] : facts.rows()) text += paragraph(fact[1], fmt::format("  {:<14}", fact[0]));
    if (!run.rows.empty()) text += "\n" + sizes_table(run, assessment).text(2);
  }
  return text;
}

}  // namespace weft::render
