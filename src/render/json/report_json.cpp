// The JSON of `report` and `compare`, which is streamed.

#include "diagnose/measures.h"
#include "render/job_views.h"
#include "render/json/json_stream.h"
#include "render/rehearsal_views.h"
#include "render/report_tables.h"
#include "render/tune_views.h"
#include "render/views.h"
#include "results/nccl_facts.h"

namespace weft::render {
namespace {
using namespace diagnose;
using namespace results;

void stream_timing(JsonStream& json, const Timing& timing) {
  json.member("time_s", timing.time).member("algbw_bytes_per_s", timing.algbw);
  json.member("busbw_bytes_per_s", timing.busbw).member("wrong", timing.wrong);
  if (timing.slowest) json.member("slowest_s", timing.slowest).member("slowest_rank", timing.slowest_rank);
  if (const auto& times = timing.percentiles)
    json.member("p50_s", times->p50).member("p95_s", times->p95).member("p99_s", times->p99);
}

void stream_rows(JsonStream& json, const Run& run, const Assessment& assessment) {
  json.objects("rows", std::views::iota(std::size_t{0}, run.rows.size()), [&](std::size_t index) {
    const Row& row = run.rows[index];
    json.member("size_bytes", row.size);
    stream_timing(json, row.out_of_place);
    json.member("count", row.count).text_member("datatype", row.datatype).text_member("reduction", row.reduction);
    if (row.root) json.member("root", row.root);
    if (row.algorithm) {
      json.member("algorithm", kAlgorithmNames.name(*row.algorithm)).text_member("protocol", row.protocol);
      json.member("channels", row.channels);
    }
    if (row.in_place) json.object("in_place", [&] { stream_timing(json, *row.in_place); });
    if (!assessment.expected) return;
    json.object("expected", [&] {
      const ExpectedRow& expected = assessment.expected->rows[index];
      json.member("time_s", expected.time).member("busbw_bytes_per_s", rate_in_time(run, row.size, expected.time));
      json.member("fastest_s", expected.fastest).member("slowest_s", expected.slowest);
      json.member("algorithm", kAlgorithmNames.name(expected.algorithm));
    });
  });
}

void stream_assessment(JsonStream& json, const Assessment& assessment) {
  const auto& use = assessment.utilization;
  json.member("wire_utilization", use ? std::optional(use->likeliest) : assessment.counted_utilization);
  if (use) json.member("wire_utilization_range", std::vector{use->least, use->most});
  if (assessment.counted_utilization) json.member("counted_wire_utilization", assessment.counted_utilization);
  json.member("efficiency", assessment.efficiency);
  json.text_member("algorithm", assessment.algorithm ? kAlgorithmNames.name(*assessment.algorithm) : "");
  if (assessment.algorithm) json.member("algorithm_basis", kAlgorithmBasisNames.name(assessment.basis));
  json.text_member("cluster", assessment.expected ? assessment.hardware->name : "");
  if (assessment.expected) {
    std::vector<std::string_view> names;
    for (const Algorithm algorithm : assessment.possible_algorithms()) names.push_back(kAlgorithmNames.name(algorithm));
    json.member("possible_algorithms", names);
  }
  json.text_member("not_judged", assessment.is_judged ? "" : assessment.why_not_judged);
}

void stream_details(JsonStream& json, const Run& run) {
  if (!run.hops.empty()) {
    json.objects("hops", run.hops, [&](const Hop& hop) {
      json.member("from_rank", hop.from_rank).member("to_rank", hop.to_rank);
      json.member("latency_s", hop.latency).member("bandwidth_bytes_per_s", hop.bandwidth);
    });
  }
  if (!run.rank_info.empty() && run.rank_info.front().gemm_rate) {
    json.objects("gpus", run.rank_info, [&](const RankInfo& gpu) {
      json.member("host", gpu.host).member("index", gpu.device_index);
      json.member("matmul_flops_per_s", gpu.gemm_rate).text_member("throttled", gpu.throttled);
    });
  }
  if (!run.silent_hosts.empty()) json.member("silent_hosts", run.silent_hosts);
  if (!run.versions.empty()) json.member("versions", Json(run.versions));
  if (!run.settings.empty()) json.member("settings", Json(run.settings));
  if (!run.environment.empty()) json.member("environment", Json(run.environment));
  if (run.nccl) json.text_member("transport", run.nccl->transport());
}

void stream_run(JsonStream& json, const Run& run, const Assessment& assessment) {
  json.member("source", run.source).member("tool", run.tool).text_member("backend", run.backend);
  json.text_member("op", run.op ? kOpNames.name(*run.op) : "");
  if (!run.test.empty()) json.member("test", run.test);
  // A node count derived from the user's cluster is a fact. One derived from recognised hardware is only assumed.
  const bool follows_from_cluster = assessment.hardware && assessment.hardware->recognised_by.empty();
  json.member("ranks", run.ranks).member("nodes", follows_from_cluster ? assessment.nodes : run.nodes);
  if (!run.nodes && assessment.nodes) json.member("assumed_nodes", assessment.nodes);
  if (run.groups) json.member("groups", run.groups);
  json.member("hosts", run.hosts).member("complete", run.complete).text_member("failure", run.failure);
  if (run.log) json.member("line", run.log->line);
  if (run.pattern != Pattern::All) json.member("pattern", kPatternNames.name(run.pattern)).member("alone", run.alone);
  if (run.rail) json.member("rail", run.rail);
  stream_assessment(json, assessment);
  if (run.tune)
    json.member("forced", is_forced(run)).text_member("protocol", run.protocol).member("channels", run.channels);
  stream_details(json, run);
  stream_rows(json, run, assessment);
}

void stream_pair_set(JsonStream& json, const PairSet& set) {
  json.member("op", set.name).member("size_bytes", set.size).member("hosts", set.hosts);
  json.member("pairs", set.pairs.size()).member("failed_pairs", set.failed).member("passes", set.passes);
  json.member("typical_busbw_bytes_per_s", set.typical > BytesPerSecond(0) ? std::optional(set.typical) : std::nullopt);
  std::vector<std::span<const std::string>> groups;
  auto host = set.hosts.begin();
  for (const int size : set.group_sizes) {
    groups.emplace_back(host, size);
    host += size;
  }
  json.member("spread", set.spread).member("groups", groups);
}

void stream_scaling(JsonStream& json, const ScalingSeries& series) {
  json.member("op", kOpNames.name(series.op)).member("size_bytes", series.size);
  json.member("ranks_per_node", series.ranks_per_node);
  json.objects("points", series.points, [&](const ScalingSeries::Point& point) {
    json.member("ranks", point.ranks).member("nodes", point.nodes).member("busbw_bytes_per_s", point.busbw);
    json.member("expected_busbw_bytes_per_s", point.expected).member("retained", point.retained);
  });
  json.member("breaks_at_ranks",
              series.breaks_at ? std::optional(series.points[*series.breaks_at].ranks) : std::nullopt);
}

}  // namespace

void write_report_json(const Report& report, std::span<const std::string> warnings, const TextWriter& write,
                       std::span<const jobs::JobReport> jobs) {
  JsonStream json(write);
  json.member("verdict", kVerdictNames.name(report.verdict)).member("summary", report.summary);
  json.member("findings", Json(report.findings)).member("warnings", warnings);
  json.objects("jobs", jobs, [&](const jobs::JobReport& job) { stream_job(json, job); });
  if (const Json rehearsals = rehearsals_json(report); !rehearsals.empty()) json.member("rehearsals", rehearsals);
  json.objects("pair_sets", report.pair_sets, [&](const PairSet& set) { stream_pair_set(json, set); });
  json.objects("scaling", report.scaling, [&](const ScalingSeries& series) { stream_scaling(json, series); });
  stream_tuning(json, report.runs);
  json.objects("runs", std::views::iota(std::size_t{0}, report.runs.size()),
               [&](std::size_t index) { stream_run(json, report.runs[index], report.assessments[index]); });
  json.finish();
}

void write_comparison_json(const Comparison& comparison, const TextWriter& write) {
  JsonStream json(write);
  json.member("regression", comparison.has_regression()).member("tolerance", comparison.tolerance);
  json.member("findings", Json(comparison.findings));
  json.objects("differences", comparison.differences, [&](const Difference& difference) {
    json.member("kind", difference.kind).member("name", difference.name);
    json.member("base", difference.base).member("new", difference.next);
  });
  json.member("only_in_base", comparison.only_in_base).member("only_in_new", comparison.only_in_new);
  if (!comparison.steps.empty()) {
    json.objects("steps", comparison.steps, [&](const ComparedStep& step) {
      json.member("title", step.title).member("base_time_s", step.base_time).member("new_time_s", step.new_time);
      json.member("change", step.change).member("noise", step.noise).member("verdict", kChangeNames.name(step.verdict));
    });
  }
  json.objects("runs", comparison.runs, [&](const ComparedRuns& runs) {
    const Run& base = *runs.base;
    json.member("title", runs.title).text_member("op", base.op ? kOpNames.name(*base.op) : "");
    json.member("ranks", base.ranks).member("base_source", base.source).member("new_source", runs.next->source);
    json.member("base_runs", runs.base_repeats).member("new_runs", runs.new_repeats);
    json.objects("rows", runs.rows, [&](const ComparedRow& row) {
      json.member("size_bytes", row.size).member("base_time_s", row.base_time).member("new_time_s", row.new_time);
      json.member("base_busbw_bytes_per_s", row.base_rate).member("new_busbw_bytes_per_s", row.new_rate);
      if (!row.kind.empty()) json.member("kind", row.kind);
      json.member("change", row.change).member("noise", row.noise).member("verdict", kChangeNames.name(row.verdict));
    });
  });
  json.finish();
}

}  // namespace weft::render
