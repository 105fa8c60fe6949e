#include "render/report_tables.h"

#include <limits>

#include "core/unit_text.h"
#include "diagnose/finding_list.h"
#include "diagnose/measures.h"
#include "results/nccl_facts.h"

namespace weft::render {
namespace {
using namespace diagnose;
using namespace results;

std::string algorithm_word(Algorithm algorithm) { return std::string(kAlgorithmNames.name(algorithm)); }

std::string inferred_fact(const Run& run) {
  if (!run.log) return "";
  std::vector<std::string> inferred;
  if (run.log->op_inferred) inferred.emplace_back("the operation");
  if (run.log->ranks_inferred) inferred.emplace_back("the rank count");
  return inferred.empty() ? "" : join_words(inferred, "and") + ", from the log's numbers";
}

std::string open_questions(const Run& run, const Assessment& assessment) {
  std::vector<std::string> open;
  if (!run.op && run.test.empty()) {
    std::vector<std::string> names;
    for (const Op op : run.log ? run.log->possible_ops : std::vector<Op>()) names.emplace_back(kOpNames.name(op));
    open.push_back(names.empty() ? "the operation (--op)" : "the operation (--op " + join_words(names, "or") + ")");
  }
  if (!run.ranks) open.emplace_back("the rank count (--ranks)");
  if (!assessment.nodes) open.emplace_back("the node count (--nodes)");
  return join_words(open, "and");
}

std::string algorithm_fact(const Run& run, const Assessment& assessment) {
  if (!assessment.algorithm || assessment.basis == AlgorithmBasis::OnlyOne) return "";
  const std::string name = algorithm_word(*assessment.algorithm);
  if (assessment.basis == AlgorithmBasis::Stated) return name + ", as stated";
  if (assessment.basis == AlgorithmBasis::Logged) return name + ", as NCCL logged";
  std::vector<std::string> possible;
  for (const Algorithm algorithm : assessment.possible_algorithms()) possible.push_back(algorithm_word(algorithm));
  if (possible.empty()) return name + " assumed (--algo)";
  return fmt::format("{} assumed at the largest size; {} were possible{}", name, join_words(possible, "and"),
                     run.on_gpus ? " (--algo)" : "");
}

std::string utilization_fact(const Assessment& assessment) {
  std::vector<std::string> parts;
  if (const auto& use = assessment.utilization) {
    parts.push_back(
        fmt::format("{} of {} at the largest size", format_percent(use->likeliest), format_bit_rate(use->line_rate)));
    if (use->most - use->least > 0.01) {
      parts.push_back(
          fmt::format("{} to {} under other algorithms", format_percent(use->least), format_percent(use->most)));
    }
  }
  if (assessment.counted_utilization)
    parts.push_back(format_percent(*assessment.counted_utilization) + " by the NICs' counters");
  return join(parts, "; ");
}

std::string reference_fact(const Assessment& assessment) {
  if (!assessment.expected) return "";
  const Hardware& hardware = *assessment.hardware;
  return hardware.name + (hardware.recognised_by.empty() ? "" : ", recognised by " + hardware.recognised_by);
}

std::string slowest_hop_fact(const Run& run) {
  if (run.hops.empty()) return "";
  const Hop hop = std::ranges::min(run.hops, {}, &Hop::bandwidth);
  const auto end = [&](int rank) {
    const auto place = static_cast<std::size_t>(rank);
    return place < run.rank_info.size()
               ? fmt::format("rank {} on {}", run.rank_info[place].rank, run.rank_info[place].host)
               : fmt::format("rank {}", rank);
  };
  return fmt::format("{} to {}: {}, {}", end(hop.from_rank), end(hop.to_rank), format_rate(hop.bandwidth),
                     format_duration(hop.latency));
}

std::optional<Seconds> least_latency(const Run& run) {
  std::optional<Seconds> least;
  for (const Row& row : run.rows) {
    // Empty operations return at once, and large ones measure bandwidth rather than latency.
    if (row.size <= Bytes(0) || row.size > kibibytes(64) || row.out_of_place.time <= Seconds(0)) continue;
    least = std::min(least.value_or(row.out_of_place.time), row.out_of_place.time);
  }
  return least;
}

}  // namespace

std::vector<std::size_t> listed_runs(const Report& report) {
  std::vector<std::size_t> listed;
  for (std::size_t i = 0; i < report.runs.size(); ++i) {
    if (!report.assessments[i].in_pair_set && !is_forced(report.runs[i]) && !report.runs[i].rehearsal)
      listed.push_back(i);
  }
  return listed;
}

BytesPerSecond rate_in_time(const Run& run, Bytes size, Seconds time) {
  return size / time * (run.op && run.ranks > 1 ? bus_factor(*run.op, *run.ranks) : 1);
}

Table runs_table(const Report& report, std::span<const std::size_t> runs) {
  Table table({"<operation", "ranks", "nodes", "rail", "latency", "largest", "busbw", "of expected", "of wire",
               "<state", "<source"});
  for (const std::size_t index : runs) {
    const Run& run = report.runs[index];
    const Assessment& assessment = report.assessments[index];
    const Row* largest = largest_row(run);
    // Some of DeepEP's results have a rate and no size.
    const Row* rated = largest == nullptr && run.tool == "deepep" && !run.rows.empty() ? run.rows.data() : largest;
    const bool died = !run.complete && !(run.log && run.log->is_excerpt);
    const std::string file = run.source.substr(run.source.rfind('/') + 1);
    table.add_row({run.op || !run.test.empty() ? test_name(run) : "?", cell_of(run.ranks, format_integer),
                   cell_of(assessment.nodes, format_integer),
                   run.rail ? fmt::format("{} {}", *run.rail, run.alone ? "alone" : "loaded") : "",
                   cell_of(least_latency(run), format_duration), largest ? format_size(largest->size) : "",
                   rated && run.ranks != 1 ? format_rate(rate_of(run, *rated)) : "",
                   cell_of(assessment.efficiency, format_percent),
                   assessment.utilization ? format_percent(assessment.utilization->likeliest) : "", died ? "died" : "",
                   run.pattern == Pattern::Nodes ? hosts_text(run.hosts) : file},
                  died ? Tone::Warning : Tone::Plain);
  }
  return table.without_blank_columns();
}

Table run_facts_table(const Run& run, const Assessment& assessment) {
  Table table = label_table();
  const auto add = [&](const char* label, std::string value) {
    if (!value.empty()) table.add_row({label, std::move(value)});
  };
  add("source", run.source.empty() ? "" : fmt::format("{} ({})", run_place(run), run.tool));
  if (!run.hosts.empty()) add(run.nodes ? "hosts" : "hosts named", hosts_text(run.hosts));
  add("GPUs", device_name(run));
  const auto transport = run.settings.find("transport");
  add("transport", run.nccl && !run.nccl->transport().empty() ? run.nccl->transport()
                   : transport != run.settings.end()          ? transport->second
                                                              : "");
  add("inferred", inferred_fact(run));
  if (!run.nodes && assessment.nodes) add("assumed", counted(*assessment.nodes, "full node") + " (--nodes)");
  add("not known", run.rows.empty() ? "" : open_questions(run, assessment));
  add("compared with", reference_fact(assessment));
  add("not judged", assessment.is_judged || run.rows.empty() ? "" : assessment.why_not_judged);
  add("algorithm", algorithm_fact(run, assessment));
  add("latency", cell_of(least_latency(run), format_duration));
  if (assessment.efficiency) {
    add("efficiency", fmt::format("{} of the expected bandwidth{}", format_percent(*assessment.efficiency),
                                  assessment.expected ? ", which is bound by " + assessment.expected->limit : ""));
  }
  add("wire use", utilization_fact(assessment));
  add("slowest hop", slowest_hop_fact(run));
  add("stopped", run.failure);
  return table;
}

Table sizes_table(const Run& run, const Assessment& assessment) {
  Table table({"size", "<type", "time", "slowest rank", "p99", "algbw", "busbw", "expected", "ratio", "<algorithm",
               "wrong", "<"});
  const auto kind = [](const Row& row) {
    return row.datatype + " " + row.reduction + (row.root ? fmt::format(" root {}", *row.root) : "");
  };
  const bool kinds_differ =
      std::ranges::any_of(run.rows, [&](const Row& row) { return kind(row) != kind(run.rows[0]); });
  for (std::size_t i = 0; i < run.rows.size(); ++i) {
    const Row& row = run.rows[i];
    const Timing& timing = row.out_of_place;
    const bool has_rate = row.size > Bytes(0) && timing.time > Seconds(0);
    if (!has_rate && run.tool == "deepep") {
      table.add_row({"", "", "", "", "", "", format_rate(rate_of(run, row)), "", "", "", "", ""});
      continue;
    }
    const Seconds time = exact_time(row.size, timing);
    const auto wrong = std::max(timing.wrong, row.in_place ? row.in_place->wrong : std::nullopt);
    const bool has_busbw = timing.busbw && run.ranks != 1 && run.op && (run.ranks || timing.busbw > BytesPerSecond(0));
    const ExpectedRow* expected = assessment.expected && has_rate ? &assessment.expected->rows[i] : nullptr;
    const bool is_low = expected && time > expected->slowest;
    table.add_row(
        {format_size(row.size), kinds_differ ? kind(row) : "", format_duration(time),
         cell_of(timing.slowest, format_duration), timing.percentiles ? format_duration(timing.percentiles->p99) : "",
         has_rate ? format_rate(row.size / time) : "", has_rate && has_busbw ? format_rate(rate_of(run, row)) : "",
         expected ? format_rate(rate_in_time(run, row.size, expected->time)) : "",
         expected ? format_percent(expected->time / time) : "",
         expected && assessment.expected->possible_algorithms.size() > 1 ? algorithm_word(expected->algorithm) : "",
         wrong > 0 ? format_integer(*wrong) : "", is_low ? "low" : ""},
        is_low ? Tone::Warning : Tone::Plain);
  }
  return table.without_blank_columns();
}

std::string scaling_title(const ScalingSeries& series) {
  return fmt::format("{} at {}{}", kOpNames.name(series.op), format_size(series.size),
                     series.ranks_per_node ? ", " + counted(*series.ranks_per_node, "rank") + " a node" : "");
}

Table scaling_table(const ScalingSeries& series) {
  Table table({"nodes", "ranks", "busbw", "expected", "retained", "<"});
  for (std::size_t i = 0; i < series.points.size(); ++i) {
    const ScalingSeries::Point& point = series.points[i];
    table.add_row({cell_of(point.nodes, format_integer), format_integer(point.ranks), format_rate(point.busbw),
                   cell_of(point.expected, format_rate), cell_of(point.retained, format_percent),
                   series.breaks_at == i ? "breaks here" : ""},
                  series.breaks_at == i ? Tone::Warning : Tone::Plain);
  }
  return table.without_blank_columns();
}

std::string pair_set_title(const PairSet& set) {
  return fmt::format("{} between pairs of {}{}", set.name, counted(set.hosts.size(), "host"),
                     set.size > Bytes(0) ? ", at " + format_size(set.size) : "");
}

std::string pair_set_summary(const PairSet& set) {
  std::string text = fmt::format("{} of {} measured", format_integer(set.pairs.size() - set.failed),
                                 counted(set.hosts.size() * (set.hosts.size() - 1) / 2, "pair"));
  if (set.passes > 1) text += fmt::format(" in {} passes, of which each pair's worst is shown", set.passes);
  if (set.failed > 0) text += fmt::format(", and {} failed", format_integer(set.failed));
  if (set.typical > BytesPerSecond(0)) {
    text +=
        fmt::format(". Healthy pairs reach {}, give or take {}", format_rate(set.typical), format_percent(set.spread));
  }
  if (set.recovered > 0)
    text += fmt::format(". {} slow only under contention",
                        counted(set.recovered, "pair") + (set.recovered == 1 ? " was" : " were"));
  return text + ".";
}

Table slowest_pairs_table(const PairSet& set) {
  std::vector<PairSet::Pair> slowest(std::min<std::size_t>(5, set.pairs.size() - set.failed));
  const auto rate = [](const PairSet::Pair& pair) {
    return pair.rate > 0 ? pair.rate : std::numeric_limits<float>::max();
  };
  std::ranges::partial_sort_copy(set.pairs, slowest, {}, rate, rate);
  Table table({"<slowest pairs", "<", "busbw", "of typical", "<"});
  for (const PairSet::Pair& pair : slowest) {
    table.add_row({set.hosts[pair.first], set.hosts[pair.second], format_rate(BytesPerSecond(pair.rate)),
                   set.typical > BytesPerSecond(0) ? format_percent(pair.rate / set.typical.value()) : "",
                   pair.was_alone ? "alone" : ""});
  }
  return table;
}

}  // namespace weft::render
