#include "diagnose/measures.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>
#include <utility>

#include "diagnose/thresholds.h"
#include "results/nccl_facts.h"
#include "results/tuning.h"

namespace weft::diagnose {
using namespace results;

Seconds exact_time(Bytes size, const Timing& timing) {
  const bool is_rough = timing.time >= kLeastRoughTime && timing.algbw >= kTwoDigitRate;
  if (!is_rough || std::abs(size / *timing.algbw / timing.time - 1) > kRoughTimeError) return timing.time;
  return size / *timing.algbw;
}

BytesPerSecond rate_of(const Run& run, Bytes size, const Timing& timing) {
  if (timing.time <= Seconds(0)) return timing.busbw.value_or(BytesPerSecond(0));
  const BytesPerSecond algbw = size / exact_time(size, timing);
  if (run.ranks == 1) return algbw;
  if (timing.busbw >= kThreeDigitRate || (timing.busbw && !run.log)) return *timing.busbw;
  if (run.op && run.ranks) return algbw * bus_factor(*run.op, *run.ranks);
  return timing.busbw > BytesPerSecond(0) ? *timing.busbw : algbw;
}

Seconds better_time(const Row& row) {
  const Seconds time = exact_time(row.size, row.out_of_place);
  return row.in_place && row.in_place->time > Seconds(0) ? std::min(time, exact_time(row.size, *row.in_place)) : time;
}

std::vector<std::span<const Row>> sweeps_of(const Run& run) {
  std::vector<std::span<const Row>> sweeps;
  const std::vector<Row>& rows = run.rows;
  for (std::size_t first = 0, end = 1; first < rows.size(); ++end) {
    // The smallest sizes can all be rounded down to nothing.
    if (end < rows.size() && (rows[end].size > rows[end - 1].size || rows[end - 1].size == Bytes(0))) continue;
    sweeps.push_back(std::span(rows).subspan(first, end - first));
    first = end;
  }
  return sweeps;
}

const Row* largest_row(const Run& run) {
  const Row* largest = nullptr;
  for (const Row& row : run.rows) {
    if (row.out_of_place.time > Seconds(0) && row.size > (largest ? largest->size : Bytes(0))) largest = &row;
  }
  return largest;
}

const Row* row_near(const Run& run, Bytes size) {
  const auto row = std::ranges::find_if(run.rows, [&](const Row& candidate) {
    return std::abs(candidate.size / size - 1) < kSameSizeTolerance && candidate.out_of_place.time > Seconds(0);
  });
  return row == run.rows.end() ? nullptr : &*row;
}

std::int64_t wrong_elements(const Row& row) {
  return std::max(row.out_of_place.wrong, row.in_place ? row.in_place->wrong : std::nullopt).value_or(0);
}

std::string test_name(const Run& run) {
  if (!run.test.empty()) return run.test;
  return run.op ? std::string(kOpNames.name(*run.op)) : "an unnamed operation";
}

std::string run_title(const Run& run, std::optional<int> nodes) {
  std::string title = test_name(run);
  if (run.ranks && run.groups) {
    title += fmt::format(" in {} of {}", counted(*run.groups, "group"), counted(*run.ranks, "rank"));
  } else if (run.ranks) {
    title += " on " + counted(*run.ranks, "rank");
  }
  if (run.nodes || nodes) title += ", " + counted(run.nodes ? *run.nodes : *nodes, "node");
  if (run.rail) title += fmt::format(", rail {}{}", *run.rail, run.alone ? " alone" : " beside the others");
  if (is_forced(run)) title += ", forced to " + variant_name(*run.tune->forced);
  return title;
}

std::string run_place(const Run& run) {
  return run.log && run.log->line > 1 ? fmt::format("{}:{}", run.source, run.log->line) : run.source;
}

std::optional<int> nodes_if_full(const Run& run, int ranks_per_node) {
  if (!run.ranks || run.groups || (*run.ranks > ranks_per_node && *run.ranks % ranks_per_node != 0)) return {};
  const int nodes = std::max(1, *run.ranks / ranks_per_node);
  // The hosts that the log does name, or a connection through a NIC, may show that the nodes were not full. Two
  // ranks are as often on two nodes as on one.
  const bool may_cross_nodes = *run.ranks == 2 || (run.nccl && run.nccl->uses_nics());
  if (std::cmp_less(nodes, run.hosts.size()) || (nodes == 1 && may_cross_nodes)) return {};
  return nodes;
}

bool is_forced(const Run& run) { return run.tune && run.tune->forced; }

bool sends_in_other_order(const Run& run, int nodes) {
  if ((run.op != Op::SendRecv && run.op != Op::Ring) || run.ranks <= nodes || nodes < 2 || run.groups) return false;
  if (run.pattern == Pattern::Pairs || run.pattern == Pattern::Rails) return true;
  int crossings = 0;
  for (std::size_t i = 1; i < run.rank_info.size(); ++i)
    crossings += run.rank_info[i].host != run.rank_info[i - 1].host ? 1 : 0;
  return crossings >= nodes;
}

std::string_view short_host_name(std::string_view host) {
  const bool is_address = host.find_first_not_of("0123456789.") == std::string_view::npos;
  return is_address ? host : host.substr(0, host.find('.'));
}

std::string device_name(const Run& run) {
  if (!run.rank_info.empty()) return run.rank_info.front().device;
  const auto named = run.settings.find("gpu");
  return named == run.settings.end() ? "" : named->second;
}

bool shares_gpus(const Run& run) {
  std::set<std::tuple<std::string_view, int, std::string_view>> seen;
  // In a container of its own, every rank's GPU is number 0; the bus id then tells them apart.
  return run.on_gpus && std::ranges::any_of(run.rank_info, [&](const RankInfo& rank) {
           return rank.device_index && !seen.emplace(rank.host, *rank.device_index, rank.bus_id).second;
         });
}

}  // namespace weft::diagnose
