#include "render/json/json_stream.h"
#include "render/report_tables.h"
#include "render/tune_views.h"

namespace weft::render {
namespace {
using namespace diagnose;
using namespace results;

void stream_variant(JsonStream& json, const std::optional<TuneVariant>& variant) {
  json.text_member("algorithm", variant ? kNcclAlgorithmNames.name(variant->algorithm) : "");
  json.text_member("protocol", variant ? kNcclProtocolNames.name(variant->protocol) : "");
  json.member("channels", variant && variant->channels > 0 ? std::optional(variant->channels) : std::nullopt);
}

void stream_tuned_size(JsonStream& json, const Run& own, const TunedSize& size) {
  const auto stream_timed = [&](const std::optional<TuneVariant>& variant, Seconds time) {
    stream_variant(json, variant);
    json.member("time_s", time).member("busbw_bytes_per_s", rate_in_time(own, size.row->size, time));
  };
  json.member("size_bytes", size.row->size);
  json.object("default", [&] { stream_timed(size.own, size.own_time); });
  json.object("winner", [&] { stream_timed(size.winner(), size.winning_time()); });
  json.member("gain", size.gain.counts ? size.gain.gain : 0.0);
  json.member("noise", size.finalist ? std::optional(size.gain.noise) : std::nullopt);
  if (!size.finalist || size.gain.counts) return;
  json.object("unconfirmed", [&] {
    stream_timed(size.finalist, size.gain.variant_time);
    json.member("gain", size.gain.gain);
  });
}

}  // namespace

void stream_tuning(JsonStream& json, std::span<const Run> runs) {
  const std::vector<TuneSweep> sweeps = tune_sweeps(runs);
  if (sweeps.empty()) return;
  json.objects("tuning", sweeps, [&](const TuneSweep& sweep) {
    const Run& own = *sweep.own;
    json.member("op", kOpNames.name(*own.op)).member("ranks", own.ranks).member("nodes", own.nodes);
    json.member("run", &own - runs.data()).text_member("tuner", own.tune->tuner).member("summary", gains_remark(sweep));
    json.objects("sizes", sweep.sizes, [&](const TunedSize& size) { stream_tuned_size(json, own, size); });
    json.objects("skipped", own.tune->skipped, [&](const SkippedVariant& skipped) {
      stream_variant(json, skipped.variant);
      json.member("reason", skipped.reason);
    });
  });
}

}  // namespace weft::render
