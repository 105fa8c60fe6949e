// The views of `calibrate` and `refit`, which both show fitted constants.

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "cluster/cluster_file.h"
#include "cluster/corrections.h"
#include "render/text/parts.h"

namespace weft::render {
namespace {
using namespace calibrate;
using namespace cluster;

constexpr std::size_t kMostStepsShown = 20;

std::string constants_table(std::span<const FittedConstant> constants) {
  Table table({"<of", "<constant", "from", "to", "<the runs fix it"});
  for (const FittedConstant& constant : constants) {
    const double spread = constant.remaining_spread;
    table.add_row({constant.owner, std::string(constant.spec.name), format_number(constant.start),
                   format_number(constant.value), spread < 0.4 ? "well" : (spread < 0.8 ? "in part" : "barely")});
  }
  return table.text(2);
}

std::string framework_fit_text(const FrameworkFit& fit) {
  const std::string held_out =
      fit.held_out_error ? fmt::format(", and is {} on steps left out of the fit", precise_percent(*fit.held_out_error))
                         : "; with so few, that says little of other layouts";
  const std::string text =
      paragraph(fmt::format("{}, fitted to {}: the mean error went from {} to {}{}.", fit.framework,
                            counted(std::ssize(fit.steps), "measured step"), precise_percent(fit.error_before),
                            precise_percent(fit.error_after), held_out));
  std::vector<FrameworkFit::Step> steps = fit.steps;
  keep_lowest(steps, kMostStepsShown, [](const auto& step) { return -std::abs(step.after / step.measured - 1); });
  Table table({steps.size() < fit.steps.size() ? "<worst runs" : "<run", "measured", "before", "after"});
  for (const FrameworkFit::Step& step : steps) {
    table.add_row({step.name, format_duration(step.measured), signed_percent(step.before / step.measured - 1),
                   signed_percent(step.after / step.measured - 1)});
  }
  const std::string warning = fit.slow_warning.empty() ? "" : paragraph(fit.slow_warning + ".", "Warning: ");
  return text + table.text(2) + warning + "\n" + constants_table(fit.constants);
}

std::string step_fit_text(const StepFit& fit) {
  std::string text;
  for (const FrameworkFit& framework : fit.frameworks)
    text += (text.empty() ? "" : "\n") + framework_fit_text(framework);
  return text;
}

constexpr std::size_t kMostFittedRunsShown = 30, kMostSkippedShown = 12;
constexpr std::string_view kCorrectionsLegend =
    "Measured time over the model's, by operation, nodes x ranks on each, and algorithm. A size has the factor that "
    "holds at other scales too, then any that holds only at this one. A '+' means 'and above'.";

std::string parameter_words(FittedParameter parameter, double value) {
  const ParameterInfo::Unit unit = fitted_parameter_info(parameter).unit;
  if (unit == ParameterInfo::Unit::Share) return fmt::format("{:.3g}%", 100 * value);
  return unit == ParameterInfo::Unit::Rate ? format_rate(BytesPerSecond(value)) : format_duration(Seconds(value));
}

std::string parameter_table(const NetworkFit& fit) {
  Table table({"<fitted", "start", "value", "<meaning"});
  std::vector<std::string> kept;
  for (const ParameterEstimate& each : fit.parameters) {
    const ParameterInfo& info = fitted_parameter_info(each.parameter);
    if (!each.determined) {
      kept.emplace_back(info.key);
      continue;
    }
    table.add_row({std::string(info.key), parameter_words(each.parameter, each.start),
                   parameter_words(each.parameter, each.value), std::string(info.meaning)});
  }
  std::string text = table.empty() ? "" : table.text(2) + "\n";
  if (!kept.empty())
    text += paragraph(fmt::format("Not determined by these runs, and left as they were: {}.", join(kept, ", ")));
  return text;
}

/// When there are many runs, only those that fit worst are shown.
std::string fitted_run_table(const NetworkFit& fit) {
  std::vector<FittedRun> shown = fit.runs;
  keep_lowest(shown, kMostFittedRunsShown, [](const FittedRun& run) { return -run.median_error; });
  Table table({"<run", "<operation", "nodes", "before", "median", "worst", "largest size"});
  for (const FittedRun& run : shown) {
    const std::string operation = fmt::format("{} {}", kOpNames.name(run.op), run.forced);
    table.add_row({std::filesystem::path(run.source).filename(), std::string(trim(operation)),
                   format_integer(run.nodes), format_percent(run.median_error_before), format_percent(run.median_error),
                   format_percent(run.worst_error), signed_percent(run.error_at_largest)});
  }
  std::string text =
      "Error in time (the median before the fit, then the median, the worst and the last after it):\n" + table.text(2);
  if (shown.size() < fit.runs.size())
    text += fmt::format("  and {} that fit better\n", counted(std::ssize(fit.runs) - std::ssize(shown), "run"));
  return text;
}

std::string fit_remarks(const NetworkFit& fit) {
  std::string text;
  if (!fit.set_aside.empty()) text += fmt::format("\nSkipped ({}):\n", fit.set_aside.size());
  for (std::size_t i = 0; i < std::min(fit.set_aside.size(), kMostSkippedShown); ++i) {
    const SkippedRun& run = fit.set_aside[i];
    const std::string name = std::filesystem::path(run.source).filename();
    text += paragraph(fmt::format("{}{}: {}", name, run.what.empty() ? "" : " (" + run.what + ")", run.reason), "  - ");
  }
  if (fit.set_aside.size() > kMostSkippedShown) text += "  - and more, which --json lists\n";
  if (!fit.notes.empty() || !fit.warnings.empty()) text += "\n";
  for (const std::string& note : fit.notes) text += paragraph(note + ".", "Note: ");
  for (const std::string& caution : fit.warnings) text += paragraph(caution + ".", "Warning: ");
  return text;
}

std::string fit_headline(const NetworkFit& fit) {
  std::string text = fmt::format(
      "Fitted to {}, with a median error of {} over all sizes. The cluster file keeps what is left as corrections.",
      counted(std::ssize(fit.runs), "run"), format_percent(fit.median_error));
  if (const auto& scale = fit.held_out) {
    text += fmt::format(" With the runs on {} left out, it predicted them with a median error of {}",
                        counted(scale->nodes, "node"), format_percent(scale->median_error));
    text +=
        scale->bandwidth_error ? fmt::format(", and {} at large sizes.", format_percent(*scale->bandwidth_error)) : ".";
  }
  return paragraph(text);
}

std::string as_yaml_comment(std::string_view text) {
  std::string comment;
  for (const std::string_view line : split(trim(text), '\n'))
    comment += line.empty() ? "#\n" : fmt::format("# {}\n", line);
  return comment;
}

/// Defaults are written as comments, so that a reader can tell assumed values from measured or given ones.
std::string achieved_section(const NetworkFit& fit) {
  std::string text = fit.cluster.achieved.empty() ? "# achieved:\n" : "achieved:\n";
  for (const ParameterEstimate& each : fit.parameters) {
    const ParameterInfo& info = fitted_parameter_info(each.parameter);
    const std::string line = fmt::format("{}{}: {}", fit.cluster.achieved.contains(each.parameter) ? "" : "# ",
                                         info.key, format_fitted_parameter(each.parameter, each.value));
    text += fmt::format("  {:34}  # {}: {}\n", line, each.determined ? "fitted" : "not determined, starting value",
                        info.meaning);
  }
  return text;
}

}  // namespace

std::string text_view(const api::RefitRecord& record) {
  const Score &fitted = record.fitted, &held_out = record.held_out;
  Table table({"<", "rows", "error", "model left out"});
  for (std::size_t i = 0; i < fitted.time.size(); ++i) {
    const SourceScore& source = fitted.time[i];
    table.add_row({source.source, std::to_string(source.time.rows), precise_percent(source.time.mean),
                   precise_percent(held_out.time[i].time.mean)});
  }
  const auto add = [&](const char* name, const std::optional<double> Score::* parameter) {
    table.add_row({name, "", cell_of(fitted.*parameter, precise_percent, "-"),
                   cell_of(held_out.*parameter, precise_percent, "-")});
  };
  add("mean over sources", &Score::mean_time_error);
  add("mean regret", &Score::mean_regret);
  add("worst regret", &Score::worst_regret);
  std::string text =
      fmt::format("{} constants, fitted to {} runs\n{}\nStep time, also with each model left out ({} fits)\n{}",
                  record.fit.constants.size(), record.fit.fitted_runs, constants_table(record.fit.constants),
                  record.fit.folds, table.text(2));
  for (const auto& [path, score] : record.held_out_by_file) {
    text += fmt::format("\n{}, with each model left out\n{}", printable(path), class_scores_table(score).text(2));
  }
  return text;
}

std::string text_view(const api::CalibrateRecord& record) {
  std::vector<std::string> parts;
  if (const auto& fit = record.network) {
    parts.push_back(fmt::format("{}\n{}\n{}{}", fit_headline(*fit), parameter_table(*fit), fitted_run_table(*fit),
                                fit_remarks(*fit)));
  }
  if (record.steps) parts.push_back(step_fit_text(*record.steps));
  return join(parts, "\n");
}

std::string calibrated_cluster_file(const api::CalibrateRecord& record) {
  const std::string heading =
      as_yaml_comment(paragraph(fmt::format("Written by 'weft calibrate', starting from {}.", record.cluster.name)));
  const std::string ending = record.steps ? "\n" + as_yaml_comment(step_fit_text(*record.steps)) : "";
  std::vector<SettingLine> lines = cluster_file_lines(record.cluster);
  const auto& fit = record.network;
  if (!fit) return heading + format_settings(lines) + ending;

  std::erase_if(lines, [](const SettingLine& line) { return line.key.starts_with("achieved."); });
  const auto corrections = std::ranges::stable_partition(
      lines, [](const SettingLine& line) { return !line.key.starts_with(kCorrectionsPrefix); });
  return fmt::format("{}{}{}{}{}{}\n{}{}", heading, as_yaml_comment(fit_headline(*fit)),
                     format_settings({lines.begin(), corrections.begin()}), achieved_section(*fit),
                     as_yaml_comment(paragraph(kCorrectionsLegend)), format_settings(corrections),
                     as_yaml_comment(fitted_run_table(*fit) + fit_remarks(*fit)), ending);
}

}  // namespace weft::render
