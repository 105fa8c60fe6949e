#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "core/io/json.h"
#include "render/rehearsal_views.h"
#include "render/views.h"

namespace weft::render {
namespace {
using namespace sim;

/// Written as text, since a document of millions of events would take many times the memory.
class TraceEvents {
 public:
  void name_rank(int rank, std::string_view noun, std::string_view place = "") {
    add(fmt::format(R"({{"ph":"M","name":"process_name","pid":{},"args":{{"name":{}}}}})", rank + 1,
                    quote(fmt::format("{} {}{}", noun, rank, place))));
    add(fmt::format(R"({{"ph":"M","name":"process_sort_index","pid":{0},"args":{{"sort_index":{0}}}}})", rank + 1));
  }

  void name_track(int rank, std::size_t track, std::string_view name) {
    add(fmt::format(R"({{"ph":"M","name":"thread_name","pid":{},"tid":{},"args":{{"name":{}}}}})", rank + 1,
                    kFirstTrack + track, quote(name)));
  }

  /// `details` are the members of a JSON object. Both ends are rounded alike, so that neighbours never overlap.
  void slice(int rank, std::size_t track, std::string_view name, Seconds start, Seconds end, std::string_view details) {
    const double from = std::round(start.value() * 1e9), to = std::round(end.value() * 1e9);
    if (to <= from) return;
    add(fmt::format(R"({{"ph":"X","name":{},"pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f},"args":{{{}}}}})", quote(name),
                    rank + 1, kFirstTrack + track, from / 1e3, (to - from) / 1e3, details));
  }

  std::string finish() { return std::move(text_) + "\n]}\n"; }

 private:
  /// Above every process id, since Perfetto treats a track with the id of its process as the main thread.
  static constexpr std::size_t kFirstTrack = 1'000'000;

  static std::string quote(std::string_view text) {
    return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
  }

  void add(const std::string& event) {
    text_ += text_.empty() ? "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n" : ",\n";
    text_ += event;
  }

  std::string text_;
};

std::string transfer_details(Bytes size, Seconds alone) {
  return fmt::format(R"("size_bytes":{:.0f},"time_alone_us":{:.3f})", size.value(), alone / microseconds(1));
}

std::string_view track_kind(const chakra::Node& node) {
  if (node.type == chakra::NodeType::Compute) return node.on_cpu ? "cpu" : "compute";
  return node.type == chakra::NodeType::Receive ? "receive" : "communication";
}

/// A trace has no streams, so nodes of one kind that run at once are laid on as many tracks as they need.
void add_rank_slices(TraceEvents& events, const chakra::RankTrace& rank, const chakra::TraceRun& run,
                     std::size_t& next_track) {
  const std::uint32_t first = run.program.first_of_rank[rank.rank];
  std::vector<std::uint32_t> order(rank.nodes.size());
  std::iota(order.begin(), order.end(), first);
  std::ranges::stable_sort(order, {}, [&](std::uint32_t id) { return run.replay.starts[id]; });
  std::map<std::string_view, std::set<std::pair<Seconds, std::size_t>>> tracks;  // By kind, then by when they are free.
  for (const std::uint32_t id : order) {
    const Seconds start = run.replay.starts[id], end = run.replay.ends[id];
    if (end <= start) continue;
    const chakra::Node& node = rank.nodes[id - first];
    auto& of_kind = tracks[track_kind(node)];
    const auto later = of_kind.upper_bound({start, SIZE_MAX});
    const std::size_t track =
        later == of_kind.begin() ? next_track++ : of_kind.extract(std::prev(later)).value().second;
    of_kind.emplace(end, track);
    std::string details = fmt::format(R"("node":{})", node.id);
    if (const std::uint32_t channel = run.program.instructions[id].channel; channel != chakra::kNoChannel) {
      const LinkTable::Entry& transfer = run.program.transfers[run.program.channels[channel].transfer];
      details += "," + transfer_details(transfer.payload, transfer.uncontended_time());
    }
    events.slice(rank.rank, track, rank.text(node.name).empty() ? track_kind(node) : rank.text(node.name), start, end,
                 details);
  }
  for (const auto& [kind, of_kind] : tracks) {
    for (const auto& [end, track] : of_kind) events.name_track(rank.rank, track, kind);
  }
}

}  // namespace

std::string timeline_trace(const api::StepRecord& record) {
  const TaskGraph& graph = record.timeline->graph;
  const Timeline& timeline = record.timeline->timeline;
  TraceEvents events;
  std::set<int> named;
  for (StreamId stream = 0; stream < graph.streams().size(); ++stream) {
    const int rank = graph.streams()[stream].rank;
    if (named.insert(rank).second) events.name_rank(rank, record.folded ? "stage" : "rank");
    events.name_track(rank, stream, graph.streams()[stream].name);
  }
  std::vector<std::string> details;
  for (TransferId id = 0; id < graph.transfers().size(); ++id) {
    const network::Transfer& transfer = graph.transfers()[id];
    details.push_back(transfer_details(transfer.payload, transfer.uncontended_time()));
  }
  const auto add = [&](TaskId id, StreamId stream) {
    const TaskGraph::Task& task = graph.tasks()[id];
    events.slice(graph.streams()[stream].rank, stream, graph.labels()[task.label], timeline.starts[id],
                 timeline.ends[id], task.transfer == kNoTransfer ? std::string_view() : details[task.transfer]);
  };
  for (TaskId id = 0; id < graph.tasks().size(); ++id) add(id, graph.tasks()[id].stream);
  for (const TaskGraph::Placement& placement : graph.joins()) add(placement.task, placement.stream);
  return events.finish();
}

std::string timeline_trace(const api::RehearseRecord& record) {
  const std::vector<Ranking::Place> places = rehearsal_rankings(record.report).front().places;
  const auto shown = std::ranges::find_if(
      places, [&](const Ranking::Place& place) { return place.planned < record.timelines.size(); });
  TraceEvents events;
  std::size_t first_track = 0;
  for (const rehearse::RankTimeline& rank : record.timelines[shown->planned]) {
    events.name_rank(rank.rank, "rank", " on " + rank.host);
    for (std::size_t stream = 0; stream < rank.streams.size(); ++stream)
      events.name_track(rank.rank, first_track + stream, rank.streams[stream]);
    for (const rehearse::RankTimeline::Slice& slice : rank.slices) {
      std::string details = fmt::format(R"("predicted_us":{:.3f})", slice.predicted / microseconds(1));
      if (slice.size > Bytes()) details += fmt::format(R"(,"size_bytes":{:.0f})", slice.size.value());
      events.slice(rank.rank, first_track + slice.stream, rank.labels[slice.label], slice.start, slice.end, details);
    }
    first_track += rank.streams.size();
  }
  return events.finish();
}

std::string timeline_trace(const api::TraceRecord& record) {
  TraceEvents events;
  std::size_t next_track = 0;
  for (const chakra::RankTrace& rank : record.trace.ranks) {
    events.name_rank(rank.rank, "rank");
    add_rank_slices(events, rank, record.run, next_track);
  }
  return events.finish();
}

}  // namespace weft::render
