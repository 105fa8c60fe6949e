#include <fmt/core.h>

#include "cli/output.h"
#include "core/unit_text.h"

namespace weft::cli {
namespace {

constexpr int kDefaultWorstRows = 10;

ExitStatus check_error_limit(const calibrate::Score& score, double limit) {
  if (!score.mean_time_error) throw InputError("--max-error: no trusted row has a measured and a predicted step time");
  if (*score.mean_time_error <= limit) return ExitStatus::Done;
  print_error(fmt::format("the mean step-time error, {}, is above --max-error {}",
                          format_percent(*score.mean_time_error), format_percent(limit)));
  return ExitStatus::CheckFailed;
}

/// A bare 10 would be 1,000%, which nothing fails.
double parse_error_limit(const std::string& text) {
  const double limit = parse_fraction(text);
  if (limit < 1 || trim(text).ends_with('%')) return limit;
  throw InputError(fmt::format("{} could be a percentage or a factor; write {}% or {:g}%", in_quotes(text), trim(text),
                               100 * limit));
}

ExitStatus print_validation(const api::Arguments& arguments) {
  if (arguments.has("--columns")) {
    print_view(arguments, calibrate::runs_columns());
    return ExitStatus::Done;
  }
  Notes notes(print_note);
  const api::ValidateRequest request = read_validate_request(arguments, notes);
  const auto limit = arguments.parsed("--max-error", parse_error_limit);
  const int most_rows = arguments.integer("--worst", 1).value_or(kDefaultWorstRows);
  const auto plot = output_path(arguments, "--plot");
  const api::ValidateRecord record = run_validate(request, print_note);
  print_view(arguments, record, static_cast<std::size_t>(most_rows));
  if (plot) write_file(*plot, render::validate_svg(record));
  return limit ? check_error_limit(record.score, *limit) : ExitStatus::Done;
}

ExitStatus print_refit(const api::Arguments& arguments) {
  const auto out = output_path(arguments, "--out");
  const api::RefitRecord record = run_refit(read_refit_request(arguments), print_note);
  if (out) write_file(*out, record.file);
  print_view(arguments, record);
  return ExitStatus::Done;
}

}  // namespace

Command validate_command() {
  const std::vector<api::Flag> flags{
      {"--worst", "N", "How many rows each list shows (default 10)"},
      {"--max-error", "PERCENT", "Exit 1 if the mean step-time error over sources is above this"},
      {"--plot", "FILE", "Write an SVG plot of predicted against measured step time"},
      {"--columns", "", "Describe the columns of the CSV file"}};
  return {.name = "validate",
          .summary = "Score the step-time, memory and power predictions on measured training runs",
          .operands = "[RUNS.csv]",
          .flags = api::concat_flags({api::validate_flags(), flags}),
          .examples = {"weft validate data/runs/runs.csv", "weft validate ours.csv --cluster ours.yaml --max-error 5%"},
          .run = print_validation};
}

Command refit_command() {
  return {.name = "refit",
          .summary = "Fit the constants that weft is built with (for your own cluster, use calibrate)",
          .operands = "RUNS.csv...",
          .flags = {{"--out", "FILE", "Write them; the build reads data/fitted/constants.yaml"}},
          .examples = {"weft refit data/runs/runs.csv data/runs/runs-2026.csv --out constants.yaml"},
          .run = print_refit};
}

}  // namespace weft::cli
