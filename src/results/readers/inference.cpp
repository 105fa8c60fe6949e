#include "results/readers/parse_state.h"

#include <fmt/core.h>

#include <ranges>
#include <utility>

#include "core/wire_bytes.h"

namespace weft::results {
namespace {

std::optional<int> element_width(std::string_view type) {
  if (type == "half") return 2;
  if (type == "float" || type == "int") return 4;
  if (type == "double") return 8;
  if (type == "char" || type.starts_with("f8") || type.starts_with("fp8")) return 1;
  const auto bits = scan::leading_integer(scan::tail(type, scan::is_digit));
  return bits >= 8 ? std::optional(*bits / 8) : std::nullopt;
}

/// The size over the printed element count. That is the rank count for an operation that splits its buffer, or else 1.
std::optional<int> parts_of_size(const Run& run) {
  for (const Row& row : std::views::reverse(run.rows)) {
    const auto width = element_width(row.datatype);
    if (!width || row.count.value_or(0) <= 0) continue;
    const double parts = row.size.value() / (static_cast<double>(*row.count) * *width);
    if (parts >= 1 && parts <= kMostLogRanks && parts == std::floor(parts)) return static_cast<int>(parts);
  }
  return std::nullopt;
}

/// All-reduce's factor is 2(n-1)/n, so n = 2 / (2 - factor).
std::optional<int> all_reduce_ranks(FactorRange factor) {
  if (factor.empty() || factor.high >= 2) return std::nullopt;
  const double least = std::ceil(2 / (2 - factor.low) - 1e-9);
  const double most = std::floor(2 / (2 - factor.high) + 1e-9);
  return least == most && most <= kMostLogRanks ? std::optional(static_cast<int>(most)) : std::nullopt;
}

bool columns_allow(Op op, const ParseState& state) {
  const Row& row = state.run.rows.back();
  if (has_root(op) != row.root.has_value()) return false;
  const bool names_reduction = !row.reduction.empty() && row.reduction != "none";
  // Send/receive prints "sum" where there is such a column, and so did all-to-all at first.
  if (op == Op::SendRecv) return names_reduction || (state.old_columns && row.reduction.empty());
  if (op == Op::AllToAll && state.old_columns) return true;
  return is_reduction(op) == names_reduction;
}

bool figures_allow(Op op, const ParseState& state) {
  const auto parts = parts_of_size(state.run);
  if (parts > 1 && !is_split_over_ranks(op)) return false;
  const std::optional<int> ranks = is_split_over_ranks(op) && parts ? parts : state.run.ranks;
  if (ranks && state.run.ranks && is_split_over_ranks(op) && ranks < state.run.ranks) return false;
  if (state.factor.empty()) return true;
  if (is_split_over_ranks(op)) return !ranks || state.factor.holds(bus_factor(op, *ranks));
  if (op != Op::AllReduce) return state.factor.holds(1);
  // The rank list may be cut short or pasted from another run, so it is trusted only to show one, two or more ranks.
  const double least = bus_factor(op, std::min(ranks.value_or(1), 3));
  return state.factor.holds(least) || (state.factor.high >= std::max(least, 1.0) && state.factor.low < 2);
}

/// All-to-all and send/receive have no in-place form. nccl-tests times them in place anyway, but checks no data there.
bool checks_allow(Op op, const ParseState& state) {
  const std::vector<Row>& rows = state.run.rows;
  const bool is_checked = std::ranges::any_of(rows, [](const Row& row) { return row.out_of_place.wrong.has_value(); });
  if (state.old_columns || !is_checked || !rows.back().in_place) return true;
  const auto is_checked_in_place = [](const Row& row) { return row.in_place && row.in_place->wrong; };
  return std::ranges::any_of(rows, is_checked_in_place) == (op != Op::AllToAll && op != Op::SendRecv);
}

std::vector<Op> possible_ops(const ParseState& state) {
  std::vector<Op> ops;
  if (state.run.rows.empty()) return ops;
  for (const Op op : kAllOps) {
    if (op != Op::Ring && columns_allow(op, state) && figures_allow(op, state) && checks_allow(op, state)) {
      ops.push_back(op);
    }
  }
  // The old tables differ in their header: only all-to-all has a reduction column that it leaves blank.
  if (state.old_columns && ops.size() == 2 && ops[1] == Op::AllToAll) {
    ops = {state.blank_reduction ? Op::AllToAll : ops[0]};
  }
  return ops;
}

void warn_of_ignored_hint(const Run& run, std::string_view flag, std::string_view shown,
                          std::vector<std::string>& warnings) {
  std::string message = fmt::format("{}: {} is ignored for a run that shows {}", printable(run.source), flag, shown);
  if (warnings.empty() || warnings.back() != message) warnings.push_back(std::move(message));
}

void infer_op(ParseState& state, const RunHints& hints, std::vector<std::string>& warnings) {
  Run& run = state.run;
  if (!run.op && run.test.empty()) {
    std::vector<Op> ops = possible_ops(state);
    const auto allowed = [&](std::optional<Op> op) {
      return op && (ops.empty() || std::ranges::count(ops, op == Op::Ring ? Op::SendRecv : *op) > 0);
    };
    if (ops.size() == 1) {
      run.op = ops[0];
      state.log.op_inferred = true;
    } else if (allowed(hints.op) || allowed(state.command_op)) {
      run.op = allowed(hints.op) ? hints.op : state.command_op;
    } else {
      if (hints.op) warn_of_ignored_hint(run, "--op", "another operation's figures", warnings);
      state.log.possible_ops = std::move(ops);
    }
  }
  if (hints.op && run.op && run.op != hints.op) warn_of_ignored_hint(run, "--op", kOpNames.name(*run.op), warnings);
}

/// Takes hosts, groups and counts from the rank list, which a paste may have cut anywhere. Returns whether it is whole.
bool read_rank_list(ParseState& state) {
  Run& run = state.run;
  if (run.rank_info.empty()) return false;
  std::ranges::stable_sort(run.rank_info, {}, &RankInfo::rank);
  const auto repeats = std::ranges::unique(run.rank_info, {}, &RankInfo::rank);
  run.rank_info.erase(repeats.begin(), repeats.end());
  run.rank_info.shrink_to_fit();
  std::set<std::string_view> seen;
  std::set<int> groups;
  for (const RankInfo& rank : run.rank_info) {
    if (seen.insert(rank.host).second) run.hosts.push_back(rank.host);
    groups.insert(rank.group.value_or(0));
  }
  const int listed = static_cast<int>(run.rank_info.size());
  const bool is_whole = state.gpus_per_entry > 1 || run.rank_info.back().rank + 1 == listed;
  run.ranks = is_whole ? listed * state.gpus_per_entry : run.rank_info.back().rank + 1;
  if (groups.size() > 1) {
    run.groups = static_cast<int>(groups.size());
    run.ranks = std::max(1, *run.ranks / *run.groups);
  } else {
    for (RankInfo& rank : run.rank_info) rank.group.reset();
  }
  return is_whole;
}

std::optional<int> ranks_from_bandwidth(const ParseState& state) {
  const auto parts = parts_of_size(state.run);
  if (parts > 1) return parts;
  if (state.run.op == Op::AllReduce) return all_reduce_ranks(state.factor);
  const bool is_split = state.run.op && is_split_over_ranks(*state.run.op);
  if ((is_split || !state.run.op) && state.factor.high < 0.5 && !state.factor.empty()) return 1;
  return std::nullopt;
}

/// Returns whether the rank list still covers every rank.
bool infer_ranks(ParseState& state, bool list_is_whole, std::vector<std::string>& warnings) {
  Run& run = state.run;
  const std::optional<int> listed = run.ranks;
  const auto shown = ranks_from_bandwidth(state);
  // Fewer ranks than are listed make sense only as one of several equal groups.
  if (shown && shown < listed && *listed % *shown != 0) {
    warnings.push_back(fmt::format("{}:{}: the log lists {}, but its bus bandwidths are those of {}",
                                   printable(run.source), state.log.line, counted(*listed, "rank"), *shown));
  } else if (shown && shown != listed) {
    run.ranks = shown;
    state.log.ranks_inferred = true;
  } else if (state.facts.ranks && (!listed || state.facts.ranks > listed)) {
    run.ranks = state.facts.ranks;
  } else {
    const bool too_few = listed && !state.fits_ranks(*listed) && run.op == Op::AllReduce &&
                         state.factor.low > bus_factor(*run.op, *listed);
    // If no printed figure depends on the rank count, a list that ends in an ellipsis gives only a lower bound.
    const bool may_go_on = state.list_trails_off && !shown && !state.facts.ranks && run.op != Op::AllReduce;
    if (too_few || may_go_on) run.ranks.reset();
  }
  return list_is_whole && run.ranks == listed;
}

void infer_nodes(ParseState& state, bool list_is_whole) {
  Run& run = state.run;
  int completed = 0;
  for (const auto& [name, host] : state.facts.hosts) {
    if (name.empty()) continue;
    completed += host.inits_completed;
    if (run.rank_info.empty()) run.hosts.push_back(name);
  }
  if (run.nodes) return;
  const auto hosts = static_cast<int>(run.hosts.size());
  if (list_is_whole || (run.ranks && (*run.ranks == hosts || (run.rank_info.empty() && completed == *run.ranks)))) {
    run.nodes = hosts;
  } else if (state.facts.nodes && !state.facts.nvlink_spans_hosts && state.facts.ranks == run.ranks) {
    run.nodes = state.facts.nodes;
  } else if (run.ranks == 1) {
    run.nodes = 1;
  }
}

void apply_counts(ParseState& state, const RunHints& hints, std::vector<std::string>& warnings) {
  Run& run = state.run;
  if (hints.ranks && !run.ranks && state.fits_ranks(*hints.ranks)) run.ranks = hints.ranks;
  if (hints.ranks && run.ranks != hints.ranks) {
    warn_of_ignored_hint(run, "--ranks", run.ranks ? counted(*run.ranks, "rank") : "another count's bus bandwidth",
                         warnings);
  }
  if (hints.nodes && !run.nodes && run.ranks.value_or(0) % *hints.nodes == 0) run.nodes = hints.nodes;
  if (hints.nodes && run.nodes != hints.nodes) {
    const std::string shown =
        run.nodes ? counted(*run.nodes, "node") : counted(*run.ranks, "rank") + ", which it does not divide";
    warn_of_ignored_hint(run, "--nodes", shown, warnings);
  }
}

/// With the operation and the rank count known, rows that lack them get nccl-tests' size and bus bandwidth.
void complete_rows(ParseState& state) {
  Run& run = state.run;
  run.rows.shrink_to_fit();
  if (!run.op || !run.ranks) return;
  const double scale = std::exchange(state.log.size_is_per_rank, false) ? *run.ranks : 1;
  for (Row& row : run.rows) {
    Timing& timing = row.out_of_place;
    if (timing.busbw || !timing.algbw) continue;
    row.size *= scale;
    *timing.algbw *= scale;
    timing.busbw = *timing.algbw * bus_factor(*run.op, *run.ranks);
  }
}

/// The one algorithm that NCCL_ALGO leaves for `op`, as in `Ring` or `ring,tree;allreduce:tree`.
std::optional<Algorithm> forced_algorithm(std::string_view setting, Op op) {
  std::optional<Algorithm> forced;
  for (std::string_view entry : split(setting, ';')) {
    if (scan::has(entry, ":") && kOpNames.find(scan::until(entry, ":")) != op) continue;
    entry = scan::after(entry, ":").value_or(entry);
    const bool is_collnet = lower(entry).starts_with("collnet") && !scan::has(entry, ",");
    forced = is_collnet ? Algorithm::CollNet : kAlgorithmNames.find(entry);
  }
  return forced;
}

}  // namespace

FactorRange FactorRange::of(double size, Rounded time, Rounded algbw, Rounded busbw) {
  if (size <= 0 || time.value <= time.error) return {};
  double least = size / 1e3 / (time.value + time.error);
  double most = size / 1e3 / (time.value - time.error);
  // The printed algorithm bandwidth may have more digits than the time. Early versions defined it otherwise.
  if (algbw.value - algbw.error <= most && algbw.value + algbw.error >= least && algbw.value != busbw.value) {
    least = std::max(least, algbw.value - algbw.error);
    most = std::min(most, algbw.value + algbw.error);
  }
  constexpr double kFloatingPointError = 1e-9;
  return {std::max(0.0, busbw.value - busbw.error) / most * (1 - kFloatingPointError),
          (busbw.value + busbw.error) / least * (1 + kFloatingPointError)};
}

std::string nccl_version_text(int code) {
  const int major_step = code < 10000 ? 1000 : 10000;  // The code gained a digit in NCCL 2.9.
  return fmt::format("{}.{}.{}", code / major_step, code % major_step / 100, code % 100);
}

void name_program(Run& run, std::string_view program) {
  program = program.substr(program.rfind('/') + 1);
  program = scan::until(program, "_perf").substr(0, 40);
  run.op = kOpNames.find(program);
  run.test = run.op ? "" : lower(program);
}

void apply_algorithm(Run& run, const RunHints& hints, std::vector<std::string>& warnings) {
  if (!run.op || run.tune) return;
  const std::vector<Algorithm> possible = algorithms_of(*run.op);
  const auto applies = [&](std::optional<Algorithm> algorithm) {
    return algorithm && possible.size() > 1 && std::ranges::count(possible, *algorithm) > 0;
  };
  if (const auto setting = run.environment.find("NCCL_ALGO");
      !run.algorithm && run.on_gpus && setting != run.environment.end()) {
    if (const auto forced = forced_algorithm(setting->second, *run.op); applies(forced)) run.algorithm = forced;
  }
  if (!applies(hints.algorithm)) return;
  if (!run.algorithm) run.algorithm = hints.algorithm;
  if (run.algorithm != hints.algorithm)
    warn_of_ignored_hint(run, "--algo", kAlgorithmNames.name(*run.algorithm), warnings);
}

Run infer_run(ParseState state, const RunHints& hints, std::vector<std::string>& warnings) {
  Run& run = state.run;
  bool list_is_whole = read_rank_list(state);
  infer_op(state, hints, warnings);
  list_is_whole = infer_ranks(state, list_is_whole, warnings);
  infer_nodes(state, list_is_whole);
  apply_counts(state, hints, warnings);
  complete_rows(state);
  for (const auto& [name, value] : state.facts.variables) run.environment[name] = value;
  for (const auto& [name, value] : state.facts.versions) run.versions[name] = value;
  apply_algorithm(run, hints, warnings);
  if (!state.facts.empty()) run.nccl = std::make_shared<NcclFacts>(std::move(state.facts));
  run.log = std::make_shared<LogDetails>(std::move(state.log));
  return std::move(run);
}

}  // namespace weft::results
