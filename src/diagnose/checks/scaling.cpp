#include <algorithm>
#include <tuple>

#include "core/wire_bytes.h"
#include "diagnose/checks/checks.h"
#include "diagnose/commands.h"

namespace weft::diagnose {
namespace {

/// The largest size that every run has.
std::optional<Bytes> common_size(const Report& report, const std::map<int, std::size_t>& runs) {
  int tries_left = 64;
  std::set<Bytes, std::greater<>> sizes;
  for (const results::Row& row : report.runs[runs.begin()->second].rows) sizes.insert(row.size);
  for (const Bytes size : sizes) {
    if (size <= Bytes(0) || --tries_left < 0) break;
    if (std::ranges::all_of(runs, [&](const auto& run) { return row_near(report.runs[run.second], size); }))
      return size;
  }
  return std::nullopt;
}

/// The range of a node's send rate. It is a range because the run may have used a ring or a tree, and a tree on two or
/// three nodes sends less than bus bandwidth says. Without a node count, it is the bus bandwidth.
std::pair<BytesPerSecond, BytesPerSecond> sent_range(Op op, const ScalingSeries::Point& point) {
  if (!point.nodes) return {point.busbw, point.busbw};
  const auto sent = [&](Algorithm algorithm) {
    return point.busbw / bus_factor(op, point.ranks) * wire_share(op, algorithm, {point.ranks, *point.nodes});
  };
  const BytesPerSecond plain = sent(algorithms_of(op).front());
  return {op == Op::AllReduce ? std::min(plain, sent(Algorithm::Tree)) : plain, plain};
}

void find_break(ScalingSeries& series) {
  BytesPerSecond best(0);
  for (std::size_t i = 0; i < series.points.size(); ++i) {
    ScalingSeries::Point& point = series.points[i];
    if (point.nodes ? *point.nodes < 2 : point.ranks <= kMostRanksOnOneNode || series.op == Op::AllToAll) continue;
    // The larger job gets the benefit of the doubt: the most that it may have sent, over the least that others did.
    const auto [least, most] = sent_range(series.op, point);
    point.retained = most < best ? most / best : 1;
    best = std::max(best, least);
    if (!series.breaks_at && *point.retained < kLeastRetained) series.breaks_at = i;
  }
}

std::string job_text(const ScalingSeries::Point& point) {
  return point.nodes ? counted(*point.nodes, "node") : counted(point.ranks, "rank");
}

void report_break(const Report& report, const ScalingSeries& series, FindingList& findings) {
  const ScalingSeries::Point& after = series.points[*series.breaks_at];
  const ScalingSeries::Point& before = series.points[*series.breaks_at - 1];
  const results::Run& run = report.runs[after.run];
  const results::Row* half = row_near(run, series.size / 2);
  const bool still_climbs = half != nullptr && after.busbw > rate_of(run, *half) * kClimbOverOneDoubling;
  const std::string subject = fmt::format("{} {}", kOpNames.name(series.op), series.ranks_per_node.value_or(0));
  findings
      .add("scaling_break", is_below_band(report.assessments[after.run]) ? Severity::Warning : Severity::Info, subject)
      .involves(run.hosts)
      .says("{} stops scaling between {} and {}, where it keeps {} of its bandwidth.", kOpNames.name(series.op),
            job_text(before), job_text(after), format_percent(*after.retained))
      .evidence("at {}: {} on {}, {} on {} ({})", format_size(series.size), format_rate(before.busbw), job_text(before),
                format_rate(after.busbw), job_text(after), run_place(run))
      .evidence(after.expected ? "the model expects " + format_rate(*after.expected) + " there" : "")
      .evidence(still_climbs ? "bandwidth there still climbs with the size, so latency holds it down" : "")
      .next_step(still_climbs
                     ? "At this scale, send larger messages or keep the operation within smaller groups of ranks. " +
                           bench_command(run, "-e 16G") + " shows what larger ones reach."
                     : "To tell one slow node from thin links between switches, run " +
                           bench_command(run, "--pattern pairs") + ".");
}

}  // namespace

void check_scaling(Report& report, FindingList& findings) {
  using Key = std::tuple<Op, int, std::string, std::string>;
  std::map<Key, std::map<int, std::size_t>> best_by_ranks;
  for (std::size_t i = 0; i < report.runs.size(); ++i) {
    const results::Run& run = report.runs[i];
    const results::Row* largest = run.pattern == results::Pattern::All ? largest_row(run) : nullptr;
    if (largest == nullptr || !run.op || run.ranks < 2 || run.groups || is_forced(run)) continue;
    const int nodes = report.assessments[i].nodes.value_or(0);
    const Key key{*run.op, nodes > 0 ? *run.ranks / nodes : 0, run.backend, run.nodes ? device_name(run) : ""};
    std::size_t& best = best_by_ranks[key].try_emplace(*run.ranks, i).first->second;
    if (rate_of(run, *largest) > rate_of(report.runs[best], *largest_row(report.runs[best]))) best = i;
  }
  for (const auto& [key, by_ranks] : best_by_ranks) {
    const auto size = by_ranks.size() < 2 ? std::nullopt : common_size(report, by_ranks);
    if (!size) continue;
    ScalingSeries series{.op = std::get<0>(key), .size = *size};
    if (std::get<1>(key) > 0) series.ranks_per_node = std::get<1>(key);
    for (const auto& [ranks, index] : by_ranks) {
      const Assessment& assessment = report.assessments[index];
      const results::Row& row = *row_near(*assessment.run, *size);
      std::optional<BytesPerSecond> expected;
      if (assessment.expected) expected = row.size / assessment.expected_for(row).time * bus_factor(series.op, ranks);
      series.points.push_back({ranks, assessment.nodes, rate_of(*assessment.run, row), expected, std::nullopt, index});
    }
    find_break(series);
    if (series.breaks_at && series.size >= kLeastBandwidthSize) report_break(report, series, findings);
    report.scaling.push_back(std::move(series));
  }
}

}  // namespace weft::diagnose
