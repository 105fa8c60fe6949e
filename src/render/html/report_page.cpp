#include <cmath>
#include <set>

#include "core/unit_text.h"
#include "diagnose/measures.h"
#include "render/html/page.h"
#include "render/job_views.h"
#include "render/rehearsal_views.h"
#include "render/report_tables.h"
#include "render/tune_views.h"
#include "render/views.h"

namespace weft::render {
namespace {
using namespace diagnose;
using namespace results;

constexpr std::size_t kMostRunsCharted = 24;
constexpr std::size_t kMostRunsOnPage = 500;
/// With more hosts than this, a cell of the map stands for a block of them.
constexpr int kMostHeatMapSide = 128;

std::vector<KeyFigure> report_key_figures(const api::ReportRecord& record) {
  const Report& report = record.report;
  constexpr std::array kTones{Tone::Good, Tone::Warning, Tone::Bad, Tone::Plain};
  std::vector<KeyFigure> figures{{"Verdict", std::string(kVerdictNames.name(report.verdict)),
                                  counted(report.findings.size(), "finding"),
                                  kTones.at(static_cast<std::size_t>(report.verdict))}};
  if (record.jobs.size() == 1) {
    const jobs::JobReport& job = record.jobs[0];
    figures.push_back(
        {"Job", std::string(jobs::kOutcomeNames.name(job.outcome)), job.ranks ? counted(*job.ranks, "rank") : ""});
    if (!job.culprits.empty())
      figures.push_back({"Culprit", jobs::ranks_text(job.culprits), std::string((*job.cause)->name)});
  }
  if (is_of_jobs_alone(record)) return figures;
  const Row* largest = report.runs.size() == 1 ? largest_row(report.runs[0]) : nullptr;
  if (largest == nullptr) {
    std::set<std::string_view> hosts;
    for (const Run& run : report.runs) hosts.insert(run.hosts.begin(), run.hosts.end());
    const auto unfinished = std::ranges::count_if(report.runs, [](const Run& run) { return !run.failure.empty(); });
    figures.push_back({"Runs", format_integer(report.runs.size()),
                       unfinished > 0 ? format_integer(unfinished) + " did not finish" : ""});
    if (!hosts.empty()) figures.push_back({"Hosts", format_integer(hosts.size()), ""});
    return figures;
  }
  const Assessment& assessment = report.assessments[0];
  figures.push_back({"Bandwidth", format_rate(rate_of(report.runs[0], *largest)), "at " + format_size(largest->size)});
  if (assessment.efficiency)
    figures.push_back({"Of expected", format_percent(*assessment.efficiency), assessment.hardware->name});
  if (const auto& use = assessment.utilization) {
    figures.push_back(
        {"Wire use", format_percent(use->likeliest),
         fmt::format("of {}, as {}", format_bit_rate(use->line_rate), kAlgorithmNames.name(*assessment.algorithm))});
  }
  return figures;
}

void add_run_charts(HtmlPage& page, const Run& run, const Assessment& assessment) {
  const ChartAxis sizes{"size", ChartUnit::Size, true};
  XyChart bandwidth{sizes, {run.op && run.ranks > 1 ? "bus bandwidth" : "bandwidth", ChartUnit::Rate}, {{"measured"}}};
  XyChart latency{sizes, {"time", ChartUnit::Duration, true}, {{"measured"}}};
  ChartBand rate_band{"normal range"}, time_band{"normal range"};
  ChartSeries expected_rate{"expected", {}, SeriesStyle::Dashed}, expected_time = expected_rate;
  for (std::size_t i = 0; i < run.rows.size(); ++i) {
    const Row& row = run.rows[i];
    const double size = row.size.value();
    if (size <= 0 || row.out_of_place.time <= Seconds(0)) continue;
    const auto& drawn = latency.series[0].points;
    if (!drawn.empty() && size < drawn.back().x) break;  // A second sweep starts here; only the table shows it.
    bandwidth.series[0].points.push_back({size, rate_of(run, row).value()});
    latency.series[0].points.push_back({size, exact_time(row.size, row.out_of_place).value()});
    if (!assessment.expected) continue;
    const ExpectedRow& expected = assessment.expected->rows[i];
    const auto rate = [&](Seconds time) { return rate_in_time(run, row.size, time).value(); };
    expected_rate.points.push_back({size, rate(expected.time), std::string(kAlgorithmNames.name(expected.algorithm))});
    expected_time.points.push_back({size, expected.time.value()});
    rate_band.points.push_back({size, rate(expected.slowest), rate(expected.fastest)});
    time_band.points.push_back({size, expected.fastest.value(), expected.slowest.value()});
  }
  const auto points = latency.series[0].points;
  if (points.size() < 2) return;
  std::string caption;
  if (assessment.expected) {
    bandwidth.series.push_back(expected_rate);
    bandwidth.bands = {rate_band};
    latency.series.push_back(expected_time);
    latency.bands = {time_band};
  }
  if (const auto& use = assessment.utilization; use && use->likeliest > 0) {
    const double ceiling = rate_of(run, *largest_row(run)).value() / use->likeliest;
    bandwidth.series.push_back(
        {"line rate", {{points.front().x, ceiling}, {points.back().x, ceiling}}, SeriesStyle::Dashed});
    caption = fmt::format("The line rate is drawn as the bus bandwidth that would fill {} under the {} algorithm.",
                          format_bit_rate(use->line_rate), kAlgorithmNames.name(*assessment.algorithm));
  }
  page.add_chart({"Bandwidth", bandwidth, caption, true});
  page.add_chart({"Latency", latency, "", true});
}

void add_run_section(HtmlPage& page, const Run& run, const Assessment& assessment) {
  page.add_subheading((assessment.in_pair_set ? "A typical pair: " : "") + run_title(run, assessment.nodes));
  add_run_charts(page, run, assessment);
  page.add_table(run_facts_table(run, assessment));
  if (!run.rows.empty()) page.add_folded_table("Every size", sizes_table(run, assessment));
}

Chart pair_heat_map(const PairSet& set) {
  const int hosts = static_cast<int>(set.hosts.size());
  const int block = (hosts + kMostHeatMapSide - 1) / kMostHeatMapSide;
  const int side = (hosts + block - 1) / block;
  HeatMap map{.scale = {"bus bandwidth", ChartUnit::Rate}};
  for (int host = 0; host < hosts; host += block) map.rows.push_back(set.hosts[host] + (block > 1 ? " ..." : ""));
  map.columns = map.rows;
  std::vector<float> slowest(static_cast<std::size_t>(side) * side, INFINITY);
  for (const PairSet::Pair& pair : set.pairs) {
    for (const int at :
         {pair.first / block * side + pair.second / block, pair.second / block * side + pair.first / block}) {
      slowest[at] = std::min(slowest[at], pair.rate);
    }
  }
  for (int at = 0; at < side * side; ++at) {
    if (std::isfinite(slowest[at]))
      (slowest[at] > 0 ? map.cells : map.failed).push_back({at / side, at % side, slowest[at]});
  }
  std::string caption = set.group_sizes.empty() ? "" : "Hosts are ordered by group. ";
  if (block > 1) caption += fmt::format("A cell is the slowest pair between two blocks of {} hosts. ", block);
  return {pair_set_title(set), map,
          caption + pair_set_summary(set) + (set.failed > 0 ? " Those that failed are black." : ""), true};
}

Chart scaling_chart(const ScalingSeries& series) {
  XyChart chart{{series.ranks_per_node ? "nodes" : "ranks", ChartUnit::Number, true},
                {"bus bandwidth", ChartUnit::Rate},
                {{"measured"}}};
  ChartSeries expected{"expected", {}, SeriesStyle::Dashed};
  for (const ScalingSeries::Point& point : series.points) {
    const double x = series.ranks_per_node ? point.nodes.value_or(0) : point.ranks;
    chart.series[0].points.push_back({x, point.busbw.value()});
    if (point.expected) expected.points.push_back({x, point.expected->value()});
  }
  if (!expected.points.empty()) chart.series.push_back(expected);
  return {scaling_title(series), chart, "", true};
}

}  // namespace

std::string html_view(const api::ReportRecord& record) {
  const Report& report = record.report;
  std::set<std::string_view> sources;
  for (const Run& run : report.runs) sources.insert(run.source);
  const bool has_benchmarks = !is_of_jobs_alone(record);
  if (!has_benchmarks) sources.clear();
  for (const jobs::JobReport& job : record.jobs) sources.insert(job.source);
  HtmlPage page(has_benchmarks ? "Fabric report" : "Job report",
                sources.size() == 1 ? std::string(*sources.begin())
                : sources.empty()   ? ""
                                    : counted(sources.size(), has_benchmarks ? "file" : "job"));
  page.add_figures(report_key_figures(record));
  page.add_paragraph(report.summary);
  if (!report.findings.empty()) page.add_section("Findings");
  for (const Finding& finding : report.findings) page.add_finding(finding);
  add_job_sections(page, record.jobs);
  add_rehearsal_sections(page, report);
  const auto is_rehearsal = [](const Run& run) { return run.rehearsal != nullptr; };
  if (!has_benchmarks || std::ranges::all_of(report.runs, is_rehearsal)) return page.html();
  if (!report.pair_sets.empty()) page.add_section("Pairs");
  for (const PairSet& set : report.pair_sets) {
    if (set.failed < set.pairs.size()) page.add_chart(pair_heat_map(set));
  }
  if (!report.scaling.empty()) page.add_section("Scaling");
  for (const ScalingSeries& series : report.scaling) page.add_chart(scaling_chart(series));
  for (const ScalingSeries& series : report.scaling)
    page.add_folded_table(scaling_title(series), scaling_table(series));
  add_tuning_section(page, report.runs);
  page.add_section("Runs");
  std::vector<std::size_t> listed = listed_runs(report);
  const std::size_t all = listed.size();
  if (all > 1) page.add_table(runs_table(report, std::span(listed).first(std::min(all, kMostRunsOnPage))));
  if (all > kMostRunsCharted) {
    page.add_note(
        fmt::format("Of {} runs, the {} that fall furthest below what is expected are drawn; --csv has them all.",
                    format_integer(all), kMostRunsCharted));
    keep_lowest(listed, kMostRunsCharted,
                [&](std::size_t run) { return report.assessments[run].efficiency.value_or(1e9); });
  }
  for (const PairSet& set : report.pair_sets) listed.push_back(set.typical_run);
  for (const std::size_t run : listed) add_run_section(page, report.runs[run], report.assessments[run]);
  return page.html();
}

}  // namespace weft::render
