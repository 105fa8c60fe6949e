#include <map>

#include "core/statistics.h"
#include "render/text/parts.h"

namespace weft::render {
namespace {
using namespace results;

/// Longer lists show only their slowest entries.
constexpr std::size_t kMostBenchLines = 16;

std::string bench_title(const Run& run) { return run.op ? std::string(kOpNames.name(*run.op)) : run.test; }

std::string bench_setting(const Run& run, const std::string& key) {
  const auto found = run.settings.find(key);
  return found == run.settings.end() ? "" : found->second;
}

/// "nccl, NVIDIA H100 80GB HBM3, over IB"
std::string backend_summary(const Run& run) {
  std::string text = run.backend;
  if (const std::string device = bench_setting(run, "device"); !device.empty()) text += ", " + device;
  if (const std::string transport = bench_setting(run, "transport"); !transport.empty()) text += ", over " + transport;
  return text;
}

std::string bench_line(const Run& run, const std::array<std::string, 10>& cells) {
  const std::string kind = bench_setting(run, "varies").empty() ? "" : fmt::format("  {:<22}", cells[9]);
  const std::string line =
      fmt::format("{:>10}{} {:>10} {:>11} {:>11} {:>10} {:>10} {:>16} {:>10} {:>7}", cells[0], kind, cells[1], cells[2],
                  cells[3], cells[4], cells[5], cells[6], cells[7], cells[8]);
  return line + "\n";
}

std::string bench_wrong_cell(const Row& row) {
  if (!row.out_of_place.wrong) return "-";
  return format_integer(*row.out_of_place.wrong + (row.in_place ? row.in_place->wrong.value_or(0) : 0));
}

std::string bench_hop_name(const Run& run, const Hop& hop) {
  const RankInfo &from = run.rank_info.at(hop.from_rank), &to = run.rank_info.at(hop.to_rank);
  return fmt::format("{} on {} -> {} on {}", from.rank, from.host, to.rank, to.host);
}

const Hop& slowest_bench_hop(const Run& run) { return *std::ranges::min_element(run.hops, {}, &Hop::bandwidth); }

std::string bench_hops(const Run& run) {
  if (run.hops.empty()) return "";
  std::vector<Hop> hops = run.hops;
  keep_lowest(hops, kMostBenchLines, &Hop::bandwidth);
  Table table({hops.size() < run.hops.size() ? "<slowest hops" : "<hop", "latency", "bandwidth"});
  for (const Hop& hop : hops) {
    table.add_row({bench_hop_name(run, hop), format_duration(hop.latency), format_rate(hop.bandwidth)});
  }
  const Hop& slowest = slowest_bench_hop(run);
  return "\n" + table.text(2) +
         paragraph(fmt::format("The slowest hop is from rank {}, at {} ({}).", bench_hop_name(run, slowest),
                               format_rate(slowest.bandwidth), format_bit_rate(slowest.bandwidth)),
                   "  ");
}

std::string bench_traffic(const Run& run) {
  struct HostRates {
    BytesPerSecond sending, line;
  };
  std::map<std::string, HostRates> hosts;
  for (const NicTraffic& nic : run.traffic) {
    if (!nic.send_rate) continue;
    hosts[nic.host].sending += *nic.send_rate;
    hosts[nic.host].line += nic.line_rate.value_or(BytesPerSecond());
  }
  if (hosts.empty()) return "";
  const auto& [host, rates] =
      *std::ranges::max_element(hosts, {}, [](const auto& entry) { return entry.second.sending; });
  const std::string share = rates.line > BytesPerSecond()
                                ? fmt::format(", {} of the {} that they report",
                                              format_percent(rates.sending / rates.line), format_bit_rate(rates.line))
                                : "";
  return "\n" + paragraph(fmt::format("At the largest size, the NICs of {}, the busiest host, sent {}{}.", host,
                                      format_bit_rate(rates.sending), share),
                          "  ");
}

BytesPerSecond last_bus_bandwidth(const Run& run) {
  return run.rows.empty() ? BytesPerSecond() : run.rows.back().out_of_place.busbw.value_or(BytesPerSecond());
}

std::string bench_rate_cell(const Run& run) { return run.complete ? format_rate(last_bus_bandwidth(run)) : "failed"; }

std::string bench_time_cell(const Run& run) {
  return run.complete ? format_duration(run.rows.back().out_of_place.time) : "-";
}

/// The slowest first, if there are too many to show.
template <typename Key>
std::string bench_listing(Table table, std::vector<std::pair<Key, Cells>> lines, std::string_view noun) {
  const std::size_t all = lines.size();
  if (all > 2 * kMostBenchLines) keep_lowest(lines, kMostBenchLines, [](const auto& line) { return line.first; });
  for (auto& [key, cells] : lines) table.add_row(std::move(cells));
  return table.text(2) + (lines.size() < all ? fmt::format("  and {} faster {}\n", all - lines.size(), noun) : "");
}

std::string bench_pairs(std::span<const Run> runs) {
  struct Partners {
    std::vector<double> rates;
    const Run* slowest = nullptr;
    int failed = 0;
  };
  std::map<std::string_view, Partners> nodes;
  Table again({"<measured again, alone", "busbw"});
  for (const Run& run : runs) {
    if (run.alone) again.add_row({join(run.hosts, " and "), bench_rate_cell(run)});
    for (std::size_t i = 0; !run.alone && i < run.hosts.size(); ++i) {
      Partners& node = nodes[run.hosts[i]];
      node.failed += run.complete ? 0 : 1;
      if (!run.complete) continue;
      node.rates.push_back(last_bus_bandwidth(run).value());
      if (!node.slowest || last_bus_bandwidth(run) < last_bus_bandwidth(*node.slowest)) node.slowest = &run;
    }
  }
  std::vector<std::pair<double, Cells>> lines;
  for (const auto& [host, node] : nodes) {
    const double middle = node.rates.empty() ? 0 : median(node.rates);
    Cells cells{std::string(host), std::to_string(node.rates.size()), std::to_string(node.failed)};
    if (node.slowest) {
      cells.insert(cells.end(), {format_rate(BytesPerSecond(middle)), bench_rate_cell(*node.slowest),
                                 node.slowest->hosts[node.slowest->hosts[0] == host ? 1 : 0]});
    }
    lines.emplace_back(middle, std::move(cells));
  }
  const Table table({"<node", "pairs", "failed", "median busbw", "slowest", "<with"});
  return bench_listing(table, std::move(lines), "nodes") + (again.empty() ? "" : "\n" + again.text(2));
}

std::string bench_rails(std::span<const Run> runs) {
  const bool has_hops = std::ranges::any_of(runs, [](const Run& run) { return !run.hops.empty(); });
  Table table({"<rail", "<NIC", "<ran", "time", "busbw", has_hops ? "<slowest hop" : "<", ""});
  for (const Run& run : runs) {
    if (!run.complete && !run.rail && run.hosts.size() == 1) continue;  // A host that was skipped.
    Cells cells{run.rail ? std::to_string(*run.rail) : "all", run.rail ? bench_setting(run, "nic") : "",
                run.alone ? "alone" : "together", bench_time_cell(run), bench_rate_cell(run)};
    if (!run.hops.empty()) {
      const Hop& hop = slowest_bench_hop(run);
      cells.insert(cells.end(), {bench_hop_name(run, hop), format_rate(hop.bandwidth)});
    }
    table.add_row(std::move(cells));
  }
  return table.text(2);
}

std::string bench_nodes(std::span<const Run> runs) {
  const bool has_gpus = runs[0].rank_info.at(0).gemm_rate.has_value();
  const auto flop_rate = [](const RankInfo& gpu) {
    return format_number(gpu.gemm_rate.value_or(FlopsPerSecond()) / teraflops(1)) + " TFLOP/s";
  };
  std::vector<std::pair<BytesPerSecond, Cells>> lines;
  for (const Run& run : runs) {
    Cells cells{run.hosts.at(0), std::to_string(run.rank_info.size()), bench_time_cell(run), bench_rate_cell(run)};
    if (has_gpus) {
      const auto [slowest, fastest] = std::ranges::minmax(run.rank_info, {}, &RankInfo::gemm_rate);
      cells.insert(cells.end(), {flop_rate(fastest), flop_rate(slowest),
                                 fmt::format("GPU {} {}", slowest.device_index.value_or(0), slowest.throttled)});
    }
    lines.emplace_back(last_bus_bandwidth(run), std::move(cells));
  }
  Cells columns{"<node", "ranks", "time", "busbw"};
  if (has_gpus) columns.insert(columns.end(), {"fastest GPU", "slowest GPU", "<which"});
  return bench_listing(Table(columns), std::move(lines), "nodes");
}

}  // namespace

std::string sweep_title(const Run& run) {
  const std::string groups = run.groups ? counted(*run.groups, "group") + " of " : "";
  return paragraph(fmt::format("{}: {}{} on {} ({})", bench_title(run), groups, counted(run.ranks.value_or(0), "rank"),
                               counted(run.nodes.value_or(0), "node"), backend_summary(run)));
}

std::string bench_heading(const Run& run) {
  return sweep_title(run) + bench_line(run, {"size", "time", "algbw", "busbw", "p50", "p99", "slowest (rank)",
                                             "in place", "wrong", "data"});
}

std::string bench_row(const Run& run, const Row& row) {
  const Timing& timing = row.out_of_place;
  return bench_line(
      run, {format_size(row.size), format_duration(timing.time), format_rate(*timing.algbw), format_rate(*timing.busbw),
            timing.percentiles ? format_duration(timing.percentiles->p50) : "-",
            timing.percentiles ? format_duration(timing.percentiles->p99) : "-",
            fmt::format("{} ({})", format_duration(*timing.slowest), *timing.slowest_rank),
            row.in_place ? format_duration(row.in_place->time) : "-", bench_wrong_cell(row),
            fmt::format("{} {}{}", row.datatype, row.reduction, row.root ? fmt::format(" root {}", *row.root) : "")});
}

std::string bench_footer(const Run& run) { return bench_hops(run) + bench_traffic(run) + "\n"; }

std::string text_view(const api::BenchRecord& record) {
  std::span<const Run> runs = record.runs;
  // A pattern that was cut short ends with a run that only records the failure.
  if (!runs.empty() && !runs.back().complete && !runs.back().round && runs.back().rank_info.empty())
    runs = runs.first(runs.size() - 1);
  const std::string backend = runs.empty() ? "" : backend_summary(runs[0]);
  std::string text;
  while (!runs.empty()) {
    const Run& first = runs.front();
    const auto end =
        std::ranges::find_if(runs, [&](const Run& run) { return run.op != first.op || run.test != first.test; });
    const std::span<const Run> same(runs.begin(), end);
    const auto measured = std::ranges::find_if(same, &Run::complete);
    const std::string size = measured == same.end() ? "" : " of " + format_size(measured->rows.back().size);
    text +=
        paragraph(fmt::format("{}: {}{} ({})", kPatternNames.name(first.pattern), bench_title(first), size, backend));
    text += first.pattern == Pattern::Pairs ? bench_pairs(same)
                                            : (first.pattern == Pattern::Rails ? bench_rails(same) : bench_nodes(same));
    text += "\n";
    runs = runs.subspan(same.size());
  }
  return text + verdict_text(record.report);
}

}  // namespace weft::render
