#include "calibrate/step/step_refit.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "calibrate/step/held_out.h"
#include "cluster/settings.h"
#include "step/step_error.h"

namespace weft::calibrate {
namespace {

/// Rows of one source share its machines and its software, so together they count as at most this many. Repeats
/// of a layout count as one.
constexpr double kMostRunsPerSource = 20;
// The weights of a row that is for ranking only, and of one that has an unknown setting.
constexpr double kRankingWeight = 1;
constexpr double kReferenceWeight = 0.08;
/// A layout that is this much slower than its sweep's best is no candidate, and is often slow for no known cause.
constexpr double kSlowestRanked = 2.5;
/// Rows that a source has beyond these are thinned out evenly, which saves time and loses little.
constexpr std::size_t kMostUntrustedRows = 200;

/// A reference row of a sweep is one that is known to be slow for no modelled cause.
bool is_set_apart(const MeasuredRun& run) { return run.use == RunUse::Reference && !run.sweep.empty(); }

std::vector<WeightedRun> weigh_runs(std::span<const MeasuredRun> runs) {
  std::map<std::string, Seconds> best;
  for (const MeasuredRun& run : runs) {
    if (!run.step_time) continue;
    Seconds& time = best.try_emplace(run.sweep, *run.step_time).first->second;
    time = std::min(time, *run.step_time);
  }
  std::map<std::pair<std::string, RunUse>, std::vector<const MeasuredRun*>> sources;
  for (const MeasuredRun& run : runs) {
    if (!run.job || !run.step_time) continue;
    if (is_set_apart(run)) continue;
    if (run.use == RunUse::Ranking && *run.step_time > best[run.sweep] * kSlowestRanked) continue;
    sources[{run.source, run.use}].push_back(&run);
  }
  std::vector<WeightedRun> weighted;
  for (const auto& [source, rows] : sources) {
    const RunUse use = source.second;
    const std::size_t kept = use == RunUse::Time ? rows.size() : std::min(rows.size(), kMostUntrustedRows);
    const double trust = use == RunUse::Time ? 1 : (use == RunUse::Ranking ? kRankingWeight : kReferenceWeight);
    std::map<std::string, int> repeats;
    for (std::size_t i = 0; i < kept; ++i) ++repeats[layout_key(*rows[i * rows.size() / kept])];
    const double share = std::min(1.0, kMostRunsPerSource / static_cast<double>(repeats.size()));
    for (std::size_t i = 0; i < kept; ++i) {
      const MeasuredRun* run = rows[i * rows.size() / kept];
      weighted.push_back({run, trust * share / repeats.at(layout_key(*run))});
    }
  }
  return weighted;
}

std::vector<StepUnknown> all_unknowns(std::span<const WeightedRun> runs) {
  std::set<std::tuple<step::ConstantOwner, std::string, step::Constant>> found;
  for (const WeightedRun& each : runs) {
    for (const step::ConstantSpec& spec : step::constant_specs()) {
      found.emplace(spec.owner, constant_owner(*each.run->job, spec), spec.id);
    }
  }
  std::vector<StepUnknown> unknowns;
  for (const auto& [kind, owner, id] : found) {
    const step::ConstantSpec& spec = step::constant_specs()[static_cast<std::size_t>(id)];
    if (!owner.empty()) unknowns.push_back({owner, spec, prior_value(spec, owner), spec.spread});
  }
  return unknowns;
}

}  // namespace

std::vector<FittedConstant> informed_constants(std::span<const StepUnknown> unknowns, std::span<const double> values,
                                               std::span<const double> remaining_spreads) {
  std::vector<FittedConstant> constants;
  for (std::size_t i = 0; i < unknowns.size(); ++i) {
    const StepUnknown& unknown = unknowns[i];
    if (std::abs(std::log(values[i] / unknown.prior)) < 0.005 && remaining_spreads[i] > 0.95) continue;
    constants.push_back({unknown.owner, unknown.spec, unknown.prior, values[i], remaining_spreads[i]});
  }
  return constants;
}

Refit refit_constants(std::span<const MeasuredRun> runs) {
  const std::vector<WeightedRun> fitted = weigh_runs(runs);
  if (fitted.empty()) throw InputError("no row both has a step time and can be modelled; 'weft validate' says why");
  const std::vector<StepUnknown> unknowns = all_unknowns(fitted);
  StepSolver solver(fitted, unknowns);
  const std::vector<double> values = solver.solve();
  Refit refit{informed_constants(unknowns, values, solver.remaining_spreads())};
  refit.fitted_runs = static_cast<int>(fitted.size());
  const HeldOut held = hold_out_runs(solver, runs, fitted);
  refit.errors = held.errors;
  refit.folds = held.folds;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const MeasuredRun& run = runs[i];
    refit.predictions.push_back(run.job ? prediction_of(solver.predict(run, values))
                                        : RunPrediction{.problem = run.problem});
    refit.held_out.push_back(held.predictions[i].step_time ? held.predictions[i] : refit.predictions[i]);
    if (run.job)
      refit.predictions[i].error = refit.held_out[i].error = step::step_error(*run.job, run.layout, held.errors);
  }
  return refit;
}

std::string fitted_file(const Refit& refit) {
  std::vector<cluster::SettingLine> lines{{"version", "1", ""}};
  for (const FittedConstant& constant : refit.constants) {
    lines.push_back({fmt::format("{}.{}", constant.owner, constant.spec.name), fmt::format("{:.5g}", constant.value),
                     fmt::format("from {:g}", constant.start)});
  }
  for (const auto& [section, values] : refit.errors) {
    for (const auto& [name, value] : values)
      lines.push_back({fmt::format("{}.{}", section, name), fmt::format("{:g}", std::round(value * 1000) / 1000), ""});
  }
  return "# Written by scripts/refit. docs/accuracy.md says what each constant means.\n" + format_settings(lines);
}

}  // namespace weft::calibrate
