#include "render/rehearsal_views.h"
#include "render/text/parts.h"
#include "results/rehearsal.h"

namespace weft::render {
namespace {

std::string one_rehearsal_text(const results::Run& run, bool all_rows) {
  std::string text;
  const Table facts = rehearsal_facts_table(run);
  for (const auto& [fact, tone] : facts.rows()) text += paragraph(fact[1], fmt::format("  {:<11}", fact[0]));
  if (run.rehearsal->compute.empty()) return text;
  text += "\n" + rehearsal_work_table(run).text(2) + paragraph(rehearsal_work_caption(run), "  ");
  const Table groups = rehearsal_groups_table(run, all_rows);
  return groups.empty() ? text : text + "\n" + groups.text(2);
}

}  // namespace

std::string rehearsals_text(const diagnose::Report& report, bool all_rows) {
  std::string text;
  for (const Ranking& ranking : rehearsal_rankings(report)) {
    text += "\n" + paragraph("Rehearsal of " + ranking.places.front().run->rehearsal->job);
    const bool has_several = ranking.places.size() > 1;
    if (has_several) text += "\n" + ranking_table(ranking).text(2) + paragraph(ranking_remark(ranking), "  ");
    for (const auto& [run, planned] : ranking.places) {
      if (has_several) text += fmt::format("\nPlan {}\n", planned + 1);
      text += one_rehearsal_text(*run, all_rows);
      if (!all_rows) break;
    }
    if (has_several && !all_rows) text += "\n  'weft report --rows' shows every plan of a saved rehearsal.\n";
  }
  return text;
}

std::string text_view(const api::RehearseRecord& record) {
  return verdict_text(record.report) + rehearsals_text(record.report, false);
}

}  // namespace weft::render
