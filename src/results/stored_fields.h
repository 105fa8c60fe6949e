#pragma once

// The keys of a result file, in the order in which they are written. Each record lists its fields once, by calling
// `field(key, member, rule)`, and both the writer and the reader walk that list.

#include <concepts>
#include <limits>
#include <type_traits>

#include "results/nccl_facts.h"
#include "results/record.h"
#include "results/rehearsal.h"
#include "results/tuning.h"

namespace weft::results {

/// By default a field is left out when it is empty, and may be absent or null when it is read.
struct FieldRule {
  bool always = false;  ///< It is written even when it is empty.
  bool required = false;
  bool lenient = false;           ///< A value that cannot be read, in it or below it, is skipped.
  std::optional<bool> implied;    ///< A flag with this value is left out.
  int least = 0, most = 1 << 24;  ///< The range of an `int`.
};

template <typename T, typename Record>
concept MaybeConst = std::same_as<std::remove_const_t<T>, Record>;

/// A map that is stored as an object. One whose keys are numbers is stored as a list of pairs.
template <typename T>
concept NamedMap = requires { typename T::mapped_type; } && !std::is_arithmetic_v<typename T::key_type>;

constexpr const auto& stored_names(Op /*type*/) { return kOpNames; }
constexpr const auto& stored_names(Algorithm /*type*/) { return kAlgorithmNames; }
constexpr const auto& stored_names(Pattern /*type*/) { return kPatternNames; }
constexpr const auto& stored_names(NcclSign /*type*/) { return kNcclSignNames; }
constexpr const auto& stored_names(NcclAlgorithm /*type*/) { return kNcclAlgorithmNames; }
constexpr const auto& stored_names(NcclProtocol /*type*/) { return kNcclProtocolNames; }

void for_each_field(MaybeConst<Timing> auto& timing, auto& field) {
  field("time_s", timing.time, {.required = true});
  field("algbw_bytes_per_s", timing.algbw);
  field("busbw_bytes_per_s", timing.busbw);
  field("wrong", timing.wrong);
  field("slowest_s", timing.slowest);
  field("slowest_rank", timing.slowest_rank);
  if (field.is_present("p50_s", timing.percentiles)) {
    field("p50_s", timing.percentiles->p50, {.required = true});
    field("p95_s", timing.percentiles->p95, {.required = true});
    field("p99_s", timing.percentiles->p99, {.required = true});
  }
  field("rank_times_s", timing.rank_times);
}

void for_each_field(MaybeConst<Row> auto& row, auto& field) {
  field("size_bytes", row.size, {.required = true});
  field("count", row.count);
  field("datatype", row.datatype);
  field("reduction", row.reduction);
  field("root", row.root);
  field("iterations", row.iterations, {.most = std::numeric_limits<int>::max()});
  field("algorithm", row.algorithm, {.lenient = true});
  field("protocol", row.protocol);
  field("channels", row.channels, {.least = 1});
  for_each_field(row.out_of_place, field);
  field("in_place", row.in_place);
}

void for_each_field(MaybeConst<RankInfo> auto& rank, auto& field) {
  field("rank", rank.rank);
  field("host", rank.host, {.always = true});
  field("device", rank.device);
  field("device_index", rank.device_index);
  field("bus_id", rank.bus_id);
  field("group", rank.group, {.most = std::numeric_limits<int>::max()});
  field("pid", rank.pid);
  field("matmul_flops_per_s", rank.gemm_rate);
  field("throttled", rank.throttled);
}

void for_each_field(MaybeConst<Hop> auto& hop, auto& field) {
  field("from_rank", hop.from_rank);
  field("to_rank", hop.to_rank);
  field("latency_s", hop.latency, {.required = true});
  field("bandwidth_bytes_per_s", hop.bandwidth, {.required = true});
}

void for_each_field(MaybeConst<NicTraffic> auto& traffic, auto& field) {
  field("host", traffic.host, {.always = true});
  field("nic", traffic.nic, {.always = true});
  field("elapsed_s", traffic.elapsed);
  field("line_rate_bytes_per_s", traffic.line_rate);
  field("sent_bytes", traffic.sent);
  field("received_bytes", traffic.received);
  field("send_rate_bytes_per_s", traffic.send_rate);
  field("receive_rate_bytes_per_s", traffic.receive_rate);
  field("errors", traffic.errors);
  field("congestion", traffic.congestion);
}

void for_each_field(MaybeConst<NcclWarning> auto& warning, auto& field) {
  field("text", warning.text);
  field("source", warning.source);
  field("advice", warning.advice);
  field("raised", warning.raised, {.implied = false});
}

void for_each_field(MaybeConst<NcclHostFacts> auto& host, auto& field) {
  field("network", host.network);
  field("nics_found", host.nics_found);
  field("devices_used", host.devices_used);
  field("gdr_used", host.gdr_used);
  field("inits_started", host.inits_started);
  field("inits_completed", host.inits_completed);
  field("signs", host.signs);
  field("devices_direct", host.devices_direct);
  field("nics_with_gdr", host.nics_with_gdr);
  field("nics_without_gdr", host.nics_without_gdr);
  field("addresses", host.addresses);
  field("warnings", host.warnings);
}

void for_each_field(MaybeConst<NcclFacts> auto& facts, auto& field) {
  field("versions", facts.versions);
  field("instance_type", facts.instance_type);
  field("provider", facts.provider);
  field("link_layer", facts.link_layer);
  field("ranks", facts.ranks);
  field("nodes", facts.nodes);
  field("channels", facts.channels);
  field("nic_groups", facts.nic_groups);
  field("nvlink_spans_hosts", facts.nvlink_spans_hosts);
  field("connected", facts.connected);
  field("chosen", facts.chosen);
  field("variables", facts.variables);
  field("set_by_plugin", facts.set_by_plugin);
  field("hosts", facts.hosts);
  field("made_progress", facts.made_progress);
}

void for_each_field(MaybeConst<TuneVariant> auto& variant, auto& field) {
  field("algorithm", variant.algorithm, {.required = true});
  field("protocol", variant.protocol, {.required = true});
  field("channels", variant.channels, {.most = kMostNcclChannels});
}

void for_each_field(MaybeConst<Confirmation> auto& confirmation, auto& field) {
  field("size_bytes", confirmation.size, {.required = true});
  for_each_field(confirmation.variant, field);
  field("own_times_s", confirmation.own_times);
  field("times_s", confirmation.variant_times);
}

void for_each_field(MaybeConst<OwnChoice> auto& choice, auto& field) {
  field("op", choice.op, {.required = true});
  field("least_bytes", choice.least, {.required = true});
  for_each_field(choice.variant, field);
}

void for_each_field(MaybeConst<SkippedVariant> auto& skipped, auto& field) {
  for_each_field(skipped.variant, field);
  field("reason", skipped.reason);
}

void for_each_field(MaybeConst<TuneDetails> auto& tune, auto& field) {
  field("forced", tune.forced);
  field("tuner", tune.tuner);
  field("nccl_nodes", tune.nccl_nodes);
  field("own_choices", tune.own_choices);
  field("confirmations", tune.confirmations);
  field("skipped", tune.skipped);
}

void for_each_field(MaybeConst<RehearsedSteps> auto& steps, auto& field) {
  field("micro_batches", steps.micro_batches, {.required = true, .least = 1});
  field("predicted_s", steps.predicted, {.required = true});
  field("times_s", steps.times);
}

void for_each_field(MaybeConst<SoloTransfer> auto& solo, auto& field) {
  field("predicted_s", solo.predicted, {.required = true});
  field("measured_s", solo.measured, {.required = true});
  field("like_benchmark", solo.is_like_benchmark, {.implied = false});
}

void for_each_field(MaybeConst<RehearsedGroup> auto& group, auto& field) {
  field("ranks", group.ranks, {.required = true});
  field("measured_s", group.measured, {.required = true});
  field("alone", group.solo);
}

void for_each_field(MaybeConst<RehearsedTraffic> auto& traffic, auto& field) {
  field("name", traffic.name, {.required = true});
  field("op", traffic.op);
  field("stage", traffic.stage);
  field("calls", traffic.calls);
  field("total_bytes", traffic.bytes);
  field("size_bytes", traffic.solo_size, {.required = true});
  field("predicted_s", traffic.predicted, {.required = true});
  field("groups", traffic.groups, {.required = true});
}

void for_each_field(MaybeConst<RehearsedCompute> auto& compute, auto& field) {
  field("stage", compute.stage);
  field("predicted_s", compute.predicted, {.required = true});
  field("measured_s", compute.measured, {.required = true});
}

void for_each_field(MaybeConst<LinkProbe> auto& probe, auto& field) {
  field("from_rank", probe.from, {.required = true});
  field("to_rank", probe.to, {.required = true});
  field("rate_bytes_per_s", probe.rate, {.required = true});
  field("expected_bytes_per_s", probe.expected);
  field("expected_by_default", probe.rests_on_default, {.implied = false});
  field("in_survey", probe.in_survey, {.implied = true});
  field("alone", probe.alone, {.implied = false});
}

void for_each_field(MaybeConst<WrongData> auto& wrong, auto& field) {
  field("name", wrong.name);
  field("rank", wrong.rank);
  field("elements", wrong.elements);
}

void for_each_field(MaybeConst<Rehearsal> auto& rehearsal, auto& field) {
  field("job", rehearsal.job);
  field("layout", rehearsal.layout);
  field("layout_summary", rehearsal.layout_summary);
  field("cluster", rehearsal.cluster);
  field("calibrated", rehearsal.is_calibrated);
  field("line_rate_bytes_per_s", rehearsal.line_rate);
  field("mismatch", rehearsal.mismatch);
  field("micro_batches", rehearsal.micro_batches, {.required = true, .least = 1});
  field("predicted_s", rehearsal.predicted, {.required = true});
  field("steps", rehearsal.steps, {.required = true});
  field("traffic", rehearsal.traffic);
  field("compute", rehearsal.compute);
  field("links", rehearsal.links);
  field("lone_host_bytes_per_s", rehearsal.lone_host_rate);
  field("checks", rehearsal.checked_transfers, {.most = std::numeric_limits<int>::max()});
  field("wrong", rehearsal.wrong);
}

void for_each_field(MaybeConst<Run> auto& run, auto& field) {
  field("tool", run.tool, {.always = true});
  field("backend", run.backend, {.always = true});
  field("on_gpus", run.on_gpus, {.implied = implies_gpus(run.backend)});
  field("op", run.op);
  field("test", run.test);
  field("algorithm", run.algorithm, {.lenient = true});
  field("protocol", run.protocol);
  field("channels", run.channels, {.least = 1});
  field("pattern", run.pattern);
  field("round", run.round);
  field("alone", run.alone, {.implied = false});
  field("rail", run.rail);
  field("nvlink_between_hosts", run.nvlink_between_hosts);
  field("groups", run.groups, {.least = 1});
  field("ranks", run.ranks, {.least = 1});
  field("nodes", run.nodes, {.least = 1});
  field("hosts", run.hosts, {.always = true});
  field("complete", run.complete);
  field("failure", run.failure);
  field("silent_hosts", run.silent_hosts);
  field("rows", run.rows, {.always = true});
  field("hops", run.hops);
  field("rank_info", run.rank_info);
  field("traffic", run.traffic);
  field("versions", run.versions);
  field("settings", run.settings);
  field("environment", run.environment);
  field("nccl", run.nccl);
  field("tune", run.tune);
  field("rehearsal", run.rehearsal);
}

}  // namespace weft::results
