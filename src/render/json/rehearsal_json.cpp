#include "diagnose/rehearsal/rehearsals.h"
#include "diagnose/rehearsal/step_time.h"
#include "render/json/parts.h"
#include "render/rehearsal_views.h"

namespace weft::render {
namespace {
using namespace results;

Json rehearsed_traffic_json(const Run& run, const RehearsedTraffic& traffic) {
  const auto group_json = [&](const RehearsedGroup& group) {
    return Json{{"ranks", group.ranks},
                {"hosts", diagnose::hosts_of_ranks(run, group.ranks)},
                {"measured_s", group.measured},
                {"alone_s", group.solo ? Json(group.solo->measured) : Json()},
                {"predicted_alone_s", group.solo ? Json(group.solo->predicted) : Json()}};
  };
  return {{"name", traffic.name},
          {"stage", traffic.stage},
          {"calls", traffic.calls},
          {"total_bytes", traffic.bytes},
          {"size_bytes", traffic.solo_size},
          {"predicted_s", traffic.predicted},
          {"measured_s", diagnose::slowest_group(traffic).measured},
          {"groups", json_array(traffic.groups, group_json)}};
}

void add_rehearsed_parts(Json& json, const Run& run) {
  const Rehearsal& rehearsal = *run.rehearsal;
  json["steps"] = json_array(rehearsal.steps, [](const RehearsedSteps& steps) {
    return Json{{"micro_batches", steps.micro_batches}, {"predicted_s", steps.predicted}, {"times_s", steps.times}};
  });
  json["compute"] = json_array(rehearsal.compute, [&](const RehearsedCompute& compute) {
    const RankInfo& rank = run.rank_info[&compute - rehearsal.compute.data()];
    return Json{{"rank", rank.rank},
                {"host", rank.host},
                {"stage", compute.stage},
                {"predicted_s", compute.predicted},
                {"measured_s", compute.measured},
                {"matmul_flops_per_s", or_null(rank.gemm_rate)}};
  });
  json["traffic"] =
      json_array(rehearsal.traffic, [&](const auto& traffic) { return rehearsed_traffic_json(run, traffic); });
  json["links"] = json_array(rehearsal.links, [&](const LinkProbe& probe) {
    return Json{{"from_rank", probe.from},
                {"to_rank", probe.to},
                {"from_host", run.rank_info[probe.from].host},
                {"to_host", run.rank_info[probe.to].host},
                {"rate_bytes_per_s", probe.rate},
                {"expected_bytes_per_s", or_null(probe.expected)}};
  });
  json["nics"] = json_array(rehearsal_host_traffic(run), [](const HostTraffic& host) {
    return Json{{"host", host.host},
                {"send_rate_bytes_per_s", host.sent},
                {"receive_rate_bytes_per_s", host.received},
                {"wire_utilization", or_null(host.utilization)}};
  });
}

Json rehearsal_json(const Ranking::Place& place) {
  const Run& run = *place.run;
  const Rehearsal& rehearsal = *run.rehearsal;
  const std::optional<diagnose::MeasuredStep> step = diagnose::measured_step(rehearsal);
  std::int64_t wrong = 0;
  for (const WrongData& each : rehearsal.wrong) wrong += each.elements;
  Json json{{"layout_flags", rehearsal.layout},
            {"planned_place", place.planned + 1},
            {"step_time_s", rehearsal.predicted},
            {"measured_step_time_s", step ? Json(step->time) : Json()},
            {"measured_step_time_range_s", step && step->steps > 1 ? Json::array({step->low, step->high}) : Json()},
            {"micro_batches", rehearsal.micro_batches},
            {"extrapolated", rehearsal.steps.size() > 1},
            {"cluster_mismatch", text_or_null(rehearsal.mismatch)},
            {"complete", run.complete},
            {"failure", text_or_null(run.failure)},
            {"checks", rehearsal.checked_transfers},
            {"wrong", rehearsal.checked_transfers > 0 ? Json(wrong) : Json()}};
  add_rehearsed_parts(json, run);
  return json;
}

}  // namespace

Json rehearsals_json(const diagnose::Report& report) {
  Json all = Json::array();
  for (const Ranking& ranking : rehearsal_rankings(report)) {
    for (const Ranking::Place& place : ranking.places) {
      Json json{{"source", place.run->source}, {"job", place.run->rehearsal->job}};
      json.update(rehearsal_json(place));
      all.push_back(std::move(json));
    }
  }
  return all;
}

Json json_view(const api::RehearseRecord& record) {
  Json plans = Json::array();
  for (const Ranking& ranking : rehearsal_rankings(record.report)) {
    for (const Ranking::Place& place : ranking.places) {
      Json json{{"layout", layout_json(record.job, record.layouts.at(place.planned))}};
      json.update(rehearsal_json(place));
      plans.push_back(std::move(json));
    }
  }
  const diagnose::Report& report = record.report;
  return {{"verdict", kVerdictNames.name(report.verdict)},
          {"summary", report.summary},
          {"findings", report.findings},
          {"job", job_json(record.job)},
          {"backend", record.runs.at(0).backend},
          {"hosts", record.runs.at(0).hosts},
          {"plans", std::move(plans)}};
}

}  // namespace weft::render
