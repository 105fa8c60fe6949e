#include "diagnose/comparison.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "core/statistics.h"
#include "diagnose/checks/checks.h"
#include "diagnose/commands.h"
#include "diagnose/comparison_findings.h"
#include "diagnose/rehearsal/rehearsals.h"
#include "results/nccl_facts.h"

namespace weft::diagnose {
namespace {

using namespace results;
using Repeats = std::vector<const Run*>;

/// The runs of one side by title, and the titles in the order of the input.
struct Side {
  std::map<std::string, Repeats> runs;
  std::vector<std::string> titles;
  std::set<std::string> with_hosts;  ///< The titles of surveys.
};

std::string hosts_of(const Run& run) {
  std::vector<std::string> hosts = run.hosts;
  std::ranges::sort(hosts);
  return hosts_text(hosts);
}

std::string shape_title(const Run& run, bool with_nodes) {
  Run shape{
      .op = run.op, .test = run.test, .alone = run.alone, .rail = run.rail, .groups = run.groups, .ranks = run.ranks};
  shape.tune = run.tune;
  if (with_nodes) shape.nodes = run.nodes;
  return run_title(shape);
}

/// Groups each side's runs by title. A title has the node count only if every run knows it. It has the hosts only in a
/// survey, where a side measures several sets of hosts that the other side has too; elsewhere, the same job on other
/// hosts counts as a repeat.
std::array<Side, 2> sort_sides(std::span<const Run> base, std::span<const Run> next) {
  const auto has_nodes = [](const Run& run) { return run.nodes || run.rows.empty(); };
  const bool with_nodes = std::ranges::all_of(base, has_nodes) && std::ranges::all_of(next, has_nodes);
  std::map<std::string, std::array<std::set<std::string>, 2>> host_sets;
  const std::array inputs{base, next};
  for (const std::size_t side : {0, 1}) {
    for (const Run& run : inputs[side]) host_sets[shape_title(run, with_nodes)][side].insert(hosts_of(run));
  }
  std::set<std::string> surveys;
  for (const auto& [title, sets] : host_sets) {
    const auto& in_base = sets[0];
    const std::size_t shared =
        std::ranges::count_if(sets[1], [&](const auto& hosts) { return in_base.contains(hosts); });
    if (2 * shared >= sets[1].size() && in_base.size() + sets[1].size() > 2) surveys.insert(title);
  }
  std::array<Side, 2> sides;
  for (const std::size_t side : {0, 1}) {
    for (const Run& run : inputs[side]) {
      // Which channel counts `weft tune` tries at a size depends on chance.
      if (run.rows.empty() || run.channels) continue;
      std::string title = shape_title(run, with_nodes);
      if (surveys.contains(title)) sides[side].with_hosts.insert(title += " (" + hosts_of(run) + ")");
      Repeats& repeats = sides[side].runs[title];
      if (repeats.empty()) sides[side].titles.push_back(title);
      repeats.push_back(&run);
    }
  }
  return sides;
}

/// The logarithms of all the times that one side has for one size.
struct Samples {
  std::vector<double> out_of_place, in_place;
};
using SamplesBySize = std::map<std::pair<std::string, Bytes>, Samples>;

std::string kind_of(const Row& row) {
  return row.datatype + " " + row.reduction + (row.root ? fmt::format(" root {}", *row.root) : "");
}

bool has_several_kinds(const Repeats& repeats) {
  const std::string first = kind_of(repeats[0]->rows[0]);
  return std::ranges::any_of(repeats, [&](const Run* run) {
    return std::ranges::any_of(run->rows, [&](const Row& row) { return kind_of(row) != first; });
  });
}

SamplesBySize samples_of(const Repeats& repeats, bool by_kind) {
  SamplesBySize all;
  for (const Run* run : repeats) {
    for (const Row& row : run->rows) {
      if (row.size <= Bytes(0) || row.out_of_place.time <= Seconds(0)) continue;
      Samples& samples = all[{by_kind ? kind_of(row) : "", row.size}];
      samples.out_of_place.push_back(std::log(exact_time(row.size, row.out_of_place).value()));
      // In place, one rank has nothing to do.
      if (row.in_place && row.in_place->time > Seconds(0) && run->ranks != 1) {
        samples.in_place.push_back(std::log(exact_time(row.size, *row.in_place).value()));
      }
    }
  }
  return all;
}

/// The standard error of the median of repeats.
double repeat_error(const std::vector<double>& logs) {
  if (logs.size() < 2) return 0;
  const double deviation = logs.size() == 2 ? std::abs(logs[0] - logs[1]) / std::sqrt(2) : robust_deviation(logs);
  return deviation / std::sqrt(static_cast<double>(logs.size()));
}

/// One size's slowdown as the logarithm of new over base time, in each placement.
struct Shift {
  double first = 0;
  std::optional<double> second;
  double repeat_error = 0;
  double base_error = 0;  ///< The base's part of that.
  Seconds base_in_place;
};

/// The standard error of one size's shift. The two placements measure the same thing twice, so the gaps between them
/// at nearby sizes show the scatter. Without them, the steps from each size to the next do.
double scatter_near(const std::vector<Shift>& shifts, std::size_t at) {
  std::vector<double> gaps, steps;
  for (std::size_t i = at - std::min(at, kScatterReach); i < std::min(shifts.size(), at + kScatterReach + 1); ++i) {
    if (shifts[i].second) gaps.push_back(std::abs(shifts[i].first - *shifts[i].second));
    if (i > 0 && i != at && i != at + 1) steps.push_back(std::abs(shifts[i].first - shifts[i - 1].first));
  }
  const std::vector<double>& used = gaps.empty() ? steps : gaps;
  // The median of |a - b| for two normal draws is 0.95 deviations.
  return used.empty() ? 0 : median(used) / 0.95;
}

/// How large a shift the scatter could make.
double noise_at(const std::vector<Shift>& shifts, std::size_t at, bool is_latency_bound) {
  const Shift& shift = shifts[at];
  double noise = kNoiseErrors * std::max(scatter_near(shifts, at), shift.repeat_error);
  if (is_latency_bound && shift.repeat_error == 0) noise = std::max(noise, kLeastLatencyNoise);
  return std::min(noise, std::max(kNoiseErrors * shift.base_error, is_latency_bound ? kMostLatencyNoise : kMostNoise));
}

/// Whether a change in one placement alone is real. It must last over several sizes, which an accident does not, or be
/// twofold where there are too few sizes to tell. `sign` is 1 for a slowdown and -1 for a speed-up.
bool lasts(const std::vector<Shift>& shifts, std::size_t at, bool in_place, int sign, double tolerance) {
  const std::size_t length = shifts.size() >= kLastingSizes ? kLastingSizes : 1;
  const std::size_t from = std::min(at - std::min(at, length / 2), shifts.size() - length);
  const double least =
      std::max(kOnePlacementTolerances * tolerance, length == 1 ? kLeastSingleLoss : kLeastLastingLoss);
  return std::ranges::all_of(std::span(shifts).subspan(from, length), [&](const Shift& near) {
    const double size = sign * (in_place ? near.second.value_or(0) : near.first);
    return 1 - std::exp(-size) > least &&
           size > std::min(kNoiseErrors * near.repeat_error, std::max(kNoiseErrors * near.base_error, kMostNoise));
  });
}

void show_in_place(ComparedRow& row, const Shift& shift) {
  const Seconds new_time = shift.base_in_place * std::exp(*shift.second);
  row.kind += row.kind.empty() ? "in place" : ", in place";
  row.base_rate *= std::exchange(row.base_time, shift.base_in_place) / shift.base_in_place;
  row.new_rate *= std::exchange(row.new_time, new_time) / new_time;
  row.change = row.base_time / row.new_time - 1;
}

void judge_rows(std::vector<ComparedRow>& rows, const std::vector<Shift>& shifts, double tolerance) {
  Seconds quickest(INFINITY);
  for (const ComparedRow& row : rows) quickest = std::min(quickest, row.base_time);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    ComparedRow& row = rows[i];
    const Shift& shift = shifts[i];
    const bool is_latency_bound = row.size < kLeastBandwidthSize && row.base_time < quickest * kLatencyBoundFactor;
    const double noise = noise_at(shifts, i, is_latency_bound);
    row.noise = 1 - std::exp(-noise);
    const auto changed = [&](int sign) {
      const double least = std::min(sign * shift.first, sign * shift.second.value_or(shift.first));
      return (least > noise && 1 - std::exp(-least) > tolerance) ||
             (!is_latency_bound && lasts(shifts, i, false, sign, tolerance));
    };
    if (changed(1)) {
      row.verdict = Change::Regression;
    } else if (!is_latency_bound && lasts(shifts, i, true, 1, tolerance)) {
      row.verdict = Change::Regression;
      show_in_place(row, shift);
    } else if (changed(-1)) {
      row.verdict = Change::Improvement;
    }
  }
}

ComparedRuns compare_repeats(const std::string& title, const Repeats& base, const Repeats& next, double tolerance) {
  ComparedRuns compared{title, base[0], next[0], base.size(), next.size()};
  const bool by_kind = has_several_kinds(base) || has_several_kinds(next);
  const SamplesBySize after = samples_of(next, by_kind);
  const double factor = base[0]->op && base[0]->ranks > 1 ? bus_factor(*base[0]->op, *base[0]->ranks) : 1;
  std::vector<Shift> shifts;
  for (const auto& [key, old] : samples_of(base, by_kind)) {
    const auto match = after.lower_bound({key.first, key.second * (1 - kSizeMatchTolerance)});
    const auto found = after.contains(key) ? after.find(key) : match;
    if (found == after.end() || found->first.first != key.first ||
        found->first.second > key.second * (1 + kSizeMatchTolerance))
      continue;
    const Samples& now = found->second;
    const Seconds base_time(std::exp(median(old.out_of_place))), new_time(std::exp(median(now.out_of_place)));
    compared.rows.push_back({key.second, key.first, base_time, new_time, key.second / base_time * factor,
                             key.second / new_time * factor, base_time / new_time - 1});
    Shift shift{.first = std::log(new_time / base_time),
                .repeat_error = std::hypot(repeat_error(old.out_of_place), repeat_error(now.out_of_place)),
                .base_error = repeat_error(old.out_of_place)};
    if (!old.in_place.empty() && !now.in_place.empty()) {
      shift.second = median(now.in_place) - median(old.in_place);
      shift.base_in_place = Seconds(std::exp(median(old.in_place)));
    }
    shifts.push_back(shift);
  }
  judge_rows(compared.rows, shifts, tolerance);
  return compared;
}

void report_unmatched_sizes(const ComparedRuns& compared, FindingList& findings) {
  const Bytes compared_up_to = std::ranges::max(compared.rows, {}, &ComparedRow::size).size;
  const Row* largest = largest_row(*compared.base);
  if (largest == nullptr || largest->size < compared_up_to * (1 + kSameSizeTolerance)) return;
  findings.add("sizes_not_compared", Severity::Info)
      .says("The new results lack the base's largest sizes, which say most about bandwidth.")
      .evidence("{}: compared up to {}, of {}", compared.title, format_size(compared_up_to), format_size(largest->size))
      .involves(compared.next->hosts)
      .next_step("Run " + bench_command(*compared.next, fmt::format("-e {:.0f}", largest->size.value())) + ".");
}

/// A survey may measure other pairs each time, so only an operation with no counterpart at all is missing.
void report_missing_runs(const Side& before, const Comparison& comparison, Severity severity, FindingList& findings) {
  std::set<std::string> compared;
  for (const ComparedRuns& runs : comparison.runs) compared.insert(shape_title(*runs.base, true));
  std::vector<std::string> missing;
  const Run* example = nullptr;
  for (const std::string& title : comparison.only_in_base) {
    const Run& run = *before.runs.at(title).front();
    if (is_forced(run) || !compared.insert(shape_title(run, true)).second) continue;
    missing.push_back(shape_title(run, true));
    if (example == nullptr) example = &run;
  }
  if (example == nullptr) return;
  auto finding = findings.add("runs_missing", severity);
  finding.involves(example->hosts)
      .says("The new results lack {}{}, so a regression there would go unseen.", missing[0],
            missing.size() > 1 ? " and " + counted(missing.size() - 1, "other kind") + " of run" : "")
      .evidence("the base has it in {}", run_place(*example))
      .next_step("Run " + repeat_command(*example) +
                 " with the base's sizes. If it was left out on purpose, give --allow-missing.");
}

/// Every value that the runs have for each version, setting, variable and system property.
std::map<std::pair<std::string, std::string>, std::set<std::string>> circumstances(std::span<const Run> runs) {
  std::map<std::pair<std::string, std::string>, std::set<std::string>> all;
  std::set<std::string> hosts;
  for (const Run& run : runs) {
    for (const auto& [name, value] : run.versions) all[{"version", name}].insert(value);
    for (const auto& [name, value] : run.settings) all[{"setting", name}].insert(value);
    for (const auto& [name, value] : run.environment) all[{"environment", name}].insert(value);
    if (!run.rows.empty() && !run.rows[0].datatype.empty()) all[{"setting", "datatype"}].insert(run.rows[0].datatype);
    all[{"system", "tool"}].insert(run.tool);
    all[{"system", "backend"}].insert(run.backend);
    if (!device_name(run).empty()) all[{"system", "gpu"}].insert(device_name(run));
    if (run.nccl && !run.nccl->transport().empty()) all[{"system", "transport"}].insert(run.nccl->transport());
    if (run.nccl && run.nccl->channels) all[{"system", "channels"}].insert(std::to_string(*run.nccl->channels));
    hosts.insert(run.hosts.begin(), run.hosts.end());
  }
  if (!hosts.empty()) all[{"system", "hosts"}] = {hosts_text({hosts.begin(), hosts.end()})};
  // These differ between any two jobs.
  all.erase({"environment", "SLURM_JOB_ID"});
  all.erase({"setting", "command"});
  return all;
}

std::vector<Difference> differences_between(std::span<const Run> base, std::span<const Run> next) {
  std::map<std::pair<std::string, std::string>, Difference> all;
  for (const auto& [runs, side] : {std::pair(base, &Difference::base), std::pair(next, &Difference::next)}) {
    for (const auto& [key, values] : circumstances(runs))
      all[key].*side = join(std::vector(values.begin(), values.end()), " or ");
  }
  std::vector<Difference> differences;
  for (const auto& [key, both] : all) {
    if (both.base != both.next) differences.push_back({key.first, key.second, both.base, both.next});
  }
  return differences;
}

std::string some_titles(const Side& side) {
  if (side.titles.empty()) return "no results";
  return join(std::span(side.titles).first(std::min<std::size_t>(3, side.titles.size())), "; ") +
         (side.titles.size() > 3 ? "; ..." : "");
}

}  // namespace

bool Comparison::has_regression() const {
  return std::ranges::any_of(findings, [](const Finding& finding) { return finding.severity == Severity::Error; });
}

bool Comparison::is_only_incomplete() const {
  return has_regression() && std::ranges::none_of(findings, [](const Finding& finding) {
           return finding.severity == Severity::Error && finding.code != FindingCode("runs_missing") &&
                  !finding.code->lacks_evidence;
         });
}

Comparison compare_runs(std::span<const Run> base, std::span<const Run> next, double tolerance, const Gaps& gaps) {
  Comparison comparison{.tolerance = tolerance, .differences = differences_between(base, next)};
  FindingList findings;
  report_newly_faulty(base, next, tolerance, findings);
  report_new_failures(base, next, findings);
  const auto [before, after] = sort_sides(base, next);
  std::set<std::string> matched;
  for (const std::string& title : before.titles) {
    const auto found = after.runs.find(title);
    ComparedRuns compared;
    if (found != after.runs.end()) compared = compare_repeats(title, before.runs.at(title), found->second, tolerance);
    if (compared.rows.empty()) {
      comparison.only_in_base.push_back(title);
      continue;
    }
    compared.is_of_a_survey = before.with_hosts.contains(title);
    if (!is_forced(*compared.base)) report_unmatched_sizes(compared, findings);
    matched.insert(title);
    comparison.runs.push_back(std::move(compared));
  }
  std::ranges::copy_if(after.titles, std::back_inserter(comparison.only_in_new),
                       [&](const std::string& title) { return !matched.contains(title); });
  const Severity of_gaps = gaps.are_allowed ? Severity::Info : Severity::Error;
  const bool has_failures = findings.any([](const Finding& finding) { return finding.severity == Severity::Error; });
  const std::vector<std::string> missing_steps = compare_rehearsals(base, next, comparison, findings);
  if (comparison.runs.empty() && comparison.steps.empty() && !has_failures) {
    if (!missing_steps.empty()) {
      throw InputError(fmt::format("nothing can be compared, since the new results do not rehearse {}",
                                   printable(missing_steps[0])));
    }
    throw InputError(
        fmt::format("nothing can be compared, since no operation has the same ranks and size on both sides.\n  base: "
                    "{}\n  new:  {}\n"
                    "If a log leaves its operation or ranks open, give --op or --ranks",
                    printable(some_titles(before)), printable(some_titles(after))));
  }
  report_regressions(comparison.runs, findings);
  report_missing_runs(before, comparison, of_gaps, findings);
  report_missing_steps(missing_steps, of_gaps, comparison, findings);
  report_unread(gaps.unread, of_gaps, findings);
  if (!before.with_hosts.empty()) report_missing_hosts(base, next, findings);
  comparison.findings = findings.sorted();
  return comparison;
}

}  // namespace weft::diagnose
