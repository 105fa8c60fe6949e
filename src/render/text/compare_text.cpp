#include "render/text/parts.h"

namespace weft::render {
namespace {
using namespace diagnose;

std::size_t rows_changed(const Comparison& comparison, Change change) {
  std::size_t count = 0;
  for (const ComparedRuns& runs : comparison.runs)
    count += std::ranges::count(runs.rows, change, &ComparedRow::verdict);
  return count + std::ranges::count(comparison.steps, change, &ComparedStep::verdict);
}

std::string compared_runs_text(const ComparedRuns& runs, bool all_rows) {
  Table table({"size", "<type", "base time", "new time", "base busbw", "new busbw", "change", "noise", "<"});
  for (const ComparedRow& row : runs.rows) {
    if (!all_rows && row.verdict == Change::Same) continue;
    table.add_row({format_size(row.size), row.kind, format_duration(row.base_time), format_duration(row.new_time),
                   format_rate(row.base_rate), format_rate(row.new_rate), signed_percent(row.change),
                   precise_percent(row.noise),
                   row.verdict == Change::Same ? "" : std::string(kChangeNames.name(row.verdict))});
  }
  if (table.empty()) return "";
  const std::string repeats = fmt::format(": medians of {} and {} runs", runs.base_repeats, runs.new_repeats);
  return "\n" + paragraph(runs.title + (runs.base_repeats + runs.new_repeats > 2 ? repeats : "")) +
         table.without_blank_columns().text(2);
}

std::string compared_step_text(const ComparedStep& step) {
  Table table({"base time", "new time", "change", "noise", "<"});
  table.add_row({format_duration(step.base_time), format_duration(step.new_time), signed_percent(step.change),
                 precise_percent(step.noise),
                 step.verdict == Change::Same ? "" : std::string(kChangeNames.name(step.verdict))});
  return "\n" + paragraph(step.title) + table.text(2);
}

std::string unmatched_text(const std::vector<std::string>& titles, std::string_view lead) {
  constexpr std::size_t kMostTitles = 10;
  if (titles.empty()) return "";
  const std::string more = titles.size() > kMostTitles ? fmt::format("; and {} more", titles.size() - kMostTitles) : "";
  return "\n" + paragraph(join(std::span(titles).first(std::min(titles.size(), kMostTitles)), "; ") + more, lead);
}

}  // namespace

std::string text_view(const api::CompareRecord& record, bool all_rows) {
  const Comparison& comparison = record.comparison;
  const std::size_t slower = rows_changed(comparison, Change::Regression);
  const std::size_t faster = rows_changed(comparison, Change::Improvement);
  const char* noun = comparison.steps.empty() ? "size" : comparison.runs.empty() ? "step" : "result";
  const auto cause = std::ranges::find_if(comparison.findings,
                                          [](const Finding& finding) { return finding.severity == Severity::Error; });
  std::string text =
      fmt::format("Verdict: {}. {}Of {} compared, {} slower and {} faster by more than both {} and their noise.\n",
                  comparison.is_only_incomplete() ? "incomplete"
                  : comparison.has_regression()   ? "regression"
                                                  : "no regression",
                  cause == comparison.findings.end() ? "" : printable(cause->message) + " ",
                  counted(slower + faster + rows_changed(comparison, Change::Same), noun),
                  format_integer(slower) + (slower == 1 ? " is" : " are"), format_integer(faster),
                  format_percent(comparison.tolerance));
  text += findings_text(comparison.findings);
  Table differences({"<What else differs", "<base", "<new"});
  for (const Difference& difference : comparison.differences) {
    differences.add_row({"  " + difference.name + (difference.kind == "version" ? " version" : ""),
                         difference.base.value_or("(not shown)"), difference.next.value_or("(not shown)")});
  }
  if (!differences.empty()) text += "\n" + differences.text(0);
  text += unmatched_text(comparison.only_in_base, "Only in the base: ") +
          unmatched_text(comparison.only_in_new, "Only in the new: ");
  for (const ComparedStep& step : comparison.steps) text += compared_step_text(step);
  constexpr std::size_t kMostRunsCompared = 6;
  for (const ComparedRuns& runs : comparison.runs)
    text += compared_runs_text(runs, all_rows || comparison.runs.size() <= kMostRunsCompared);
  return text;
}

}  // namespace weft::render
