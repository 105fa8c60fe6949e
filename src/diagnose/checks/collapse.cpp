// Finds sizes at which a run is far slower than at its other sizes, which needs no model.

#include <algorithm>
#include <cmath>

#include "diagnose/checks/checks.h"
#include "diagnose/commands.h"

namespace weft::diagnose {
namespace {
using namespace results;

struct Collapse {
  const Row* fell_from = nullptr;
  std::vector<const Row*> fallen;
  bool lasts = false;  ///< It continues to the end of the sweep.
};

BytesPerSecond better_speed(const Row* row) { return row->size / better_time(*row); }

std::optional<Collapse> collapse_in(std::span<const Row> sweep, Bytes least_size) {
  std::vector<const Row*> rows;
  for (const Row& row : sweep) {
    if (row.size >= least_size && row.out_of_place.time > Seconds(0)) rows.push_back(&row);
  }
  if (rows.size() < kLeastCollapseSizes) return std::nullopt;
  const BytesPerSecond peak = better_speed(std::ranges::max(rows, {}, better_speed));
  std::vector<Seconds> quickest_from(rows.size() + 1, Seconds(INFINITY));
  for (std::size_t i = rows.size(); i-- > 0;) quickest_from[i] = std::min(quickest_from[i + 1], better_time(*rows[i]));

  const Row* best = rows.front();
  Collapse collapse;
  for (std::size_t i = 1; i < rows.size(); ++i) {
    const bool halved = better_speed(best) > peak * kNearPeakShare &&
                        better_speed(rows[i]) < better_speed(best) * kCollapseShare &&
                        best->size >= kLeastBandwidthSize;
    if (halved || better_time(*rows[i]) > quickest_from[i + 1] * kCollapseTimeFactor) {
      if (collapse.fallen.empty()) collapse.fell_from = best;
      collapse.fallen.push_back(rows[i]);
    }
    if (better_speed(rows[i]) > better_speed(best)) best = rows[i];
  }
  if (collapse.fallen.empty()) return std::nullopt;
  collapse.lasts = collapse.fallen.back() == rows.back();
  return collapse;
}

/// The first collapse in the run, if enough of its sweeps have one.
std::optional<Collapse> collapse_of(const Run& run) {
  // Copies within a host's memory slow down when they outgrow its caches, which is no fault.
  if (run.ranks == 1 || shares_gpus(run) || is_forced(run) || (!run.on_gpus && run.nodes == 1)) return std::nullopt;
  std::optional<Collapse> first;
  std::size_t found = 0;
  const std::vector<std::span<const Row>> sweeps = sweeps_of(run);
  for (const std::span<const Row> sweep : sweeps) {
    std::optional<Collapse> collapse = collapse_in(sweep, run.on_gpus ? Bytes(1) : kLeastHostCollapseSize);
    if (collapse && ++found == 1) first = std::move(collapse);
  }
  return kOneSweepIn * found >= sweeps.size() ? first : std::nullopt;
}

void report_collapse(const Run& run, const Collapse& collapse, const std::string& host, FindingList& findings) {
  const std::vector<const Row*>& fallen = collapse.fallen;
  const Row& worst = *std::ranges::min(fallen, {}, better_speed);
  const std::string first = format_size(fallen.front()->size), last = format_size(fallen.back()->size);
  std::string sizes = collapse.lasts ? "from " + first + " up" : "between " + first + " and " + last;
  if (fallen.size() == 1) sizes = "at " + first;
  const std::string again = repeat_command(run);
  findings.add("bandwidth_collapse", Severity::Warning, test_name(run) + host + (collapse.lasts ? " lasts" : ""))
      .blames({host})
      .involves(run.hosts)
      .says("The bandwidth of {} collapses {}{}.", test_name(run), sizes,
            host.empty() ? "" : ", between " + host + " and most of its partners")
      .evidence("{}: {} at {}, but {} at {} ({})", run_title(run), format_rate(rate_of(run, *collapse.fell_from)),
                format_size(collapse.fell_from->size), format_rate(rate_of(run, worst)), format_size(worst.size),
                run_place(run))
      .next_step(collapse.lasts
                     ? "Long transfers that slow down point to loss, congestion or heat. Run " + again +
                           ", which watches the NICs' retransmission and pause counters, and watch the GPUs' clocks."
                     : "Run " + again +
                           ". If it returns at the same sizes, NCCL picks a poor algorithm or protocol there: "
                           "`weft tune` finds a better one. If it moves, other traffic got in the way.");
}

}  // namespace

void check_collapse(const Run& run, FindingList& findings) {
  if (const auto collapse = collapse_of(run)) report_collapse(run, *collapse, "", findings);
}

void check_collapse(const Report& report, const PairSet& set, FindingList& findings) {
  struct HostRuns {
    std::size_t all = 0, collapsed = 0;
    const Run* example = nullptr;
  };
  std::vector<HostRuns> hosts(set.hosts.size());
  std::size_t collapsed = 0;
  for (const PairSet::Pair& pair : set.pairs) {
    const Run& run = report.runs[pair.run];
    const bool has_collapse = collapse_of(run).has_value();
    collapsed += has_collapse ? 1 : 0;
    for (const int host : {pair.first, pair.second}) {
      ++hosts[host].all;
      if (has_collapse && ++hosts[host].collapsed == 1) hosts[host].example = &run;
    }
  }
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    const HostRuns& host = hosts[i];
    const bool others_are_healthy = 2 * (collapsed - host.collapsed) < set.pairs.size() - host.all;
    if (host.collapsed >= kLeastCollapsedPairs && host.collapsed >= kMostPairsShare * host.all && others_are_healthy)
      report_collapse(*host.example, *collapse_of(*host.example), set.hosts[i], findings);
  }
}

}  // namespace weft::diagnose
