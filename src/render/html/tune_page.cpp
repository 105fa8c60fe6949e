#include "diagnose/measures.h"
#include "render/html/page.h"
#include "render/tune_views.h"

namespace weft::render {
namespace {
using namespace diagnose;
using namespace results;

/// The first curve is the reference, and is dashed, since others often lie on it.
void add_overlay_charts(HtmlPage& page, const Overlay& overlay) {
  const ChartAxis sizes{"size", ChartUnit::Size, true};
  XyChart bandwidth{sizes, {"bus bandwidth", ChartUnit::Rate}}, latency{sizes, {"time", ChartUnit::Duration, true}};
  for (const Overlay::Curve& curve : overlay.curves) {
    ChartSeries rates{curve.name, {}, bandwidth.series.empty() ? SeriesStyle::Dashed : SeriesStyle::Line};
    ChartSeries times = rates;
    for (const Row& row : curve.run->rows) {
      if (!rates.points.empty() && row.size.value() <= rates.points.back().x) break;  // A second sweep starts here.
      if (row.size <= Bytes(0) || row.out_of_place.time <= Seconds(0) || wrong_elements(row) > 0) continue;
      const std::string label = row.channels ? counted(*row.channels, "channel") : "";
      rates.points.push_back({row.size.value(), rate_of(*curve.run, row).value(), label});
      times.points.push_back({row.size.value(), exact_time(row.size, row.out_of_place).value(), label});
    }
    bandwidth.series.push_back(std::move(rates));
    latency.series.push_back(std::move(times));
  }
  page.add_chart({"Bandwidth", bandwidth, "", true});
  page.add_chart({"Latency", latency, "", true});
}

}  // namespace

void add_tuning_section(HtmlPage& page, std::span<const Run> runs) {
  const std::vector<TuneSweep> sweeps = tune_sweeps(runs);
  const std::vector<Overlay> overlays = overlays_by_environment(runs);
  if (!sweeps.empty() || !overlays.empty()) page.add_section("Tuning");
  for (const TuneSweep& sweep : sweeps) {
    page.add_subheading(run_title(*sweep.own));
    page.add_paragraph(gains_remark(sweep));
    add_overlay_charts(page, overlay_of(sweep, false));
    page.add_table(winners_table(sweep));
    for (const std::string& remark : skipped_remarks(*sweep.own)) page.add_note(remark);
    page.add_folded_table("Every variant's bus bandwidth", overlay_table(overlay_of(sweep, true)));
  }
  for (const Overlay& overlay : overlays) {
    page.add_subheading(run_title(*overlay.curves[0].run));
    add_overlay_charts(page, overlay);
    page.add_folded_table("Every setting's bus bandwidth", overlay_table(overlay));
  }
}

}  // namespace weft::render
