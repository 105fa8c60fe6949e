#include <filesystem>

#include "diagnose/rehearsal/step_time.h"
#include "render/html/page.h"
#include "render/rehearsal_views.h"

namespace weft::render {
namespace {

/// Each layout's measured step against its predicted one.
Chart ranking_chart(const Ranking& ranking) {
  XyChart chart{{"predicted step", ChartUnit::Duration},
                {"measured step", ChartUnit::Duration},
                {{"plans", {}, SeriesStyle::Points}, {"as predicted", {{0, 0}}, SeriesStyle::Dashed}}};
  double longest = 0;
  for (const auto& [run, planned] : ranking.places) {
    const results::Rehearsal& rehearsal = *run->rehearsal;
    const std::optional<diagnose::MeasuredStep> step = diagnose::measured_step(rehearsal);
    if (step)
      chart.series[0].points.push_back({rehearsal.predicted.value(), step->time.value(), rehearsal.layout_summary});
    longest = std::max(longest, rehearsal.predicted.value());
  }
  chart.series[1].points.push_back({longest, longest});
  return {"Measured and predicted steps", chart};
}

}  // namespace

void add_rehearsal_sections(HtmlPage& page, const diagnose::Report& report) {
  for (const Ranking& ranking : rehearsal_rankings(report)) {
    page.add_section("Rehearsal in " + std::filesystem::path(ranking.places.front().run->source).filename().string());
    page.add_paragraph(ranking.places.front().run->rehearsal->job);
    if (ranking.places.size() > 1) {
      page.add_table(ranking_table(ranking));
      page.add_paragraph(ranking_remark(ranking));
      page.add_chart(ranking_chart(ranking));
    }
    for (const auto& [run, planned] : ranking.places) {
      if (ranking.places.size() > 1) page.add_subheading(fmt::format("Plan {}", planned + 1));
      const Table facts = rehearsal_facts_table(*run);
      for (const auto& [fact, tone] : facts.rows()) page.add_definition(fact[0], fact[1]);
      if (run->rehearsal->compute.empty()) continue;
      page.add_table(rehearsal_work_table(*run));
      page.add_note(rehearsal_work_caption(*run));
      if (const Table groups = rehearsal_groups_table(*run, false); !groups.empty())
        page.add_folded_table("Process groups", groups);
    }
  }
}

}  // namespace weft::render
