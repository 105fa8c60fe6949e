#include <numeric>

#include "parallel/job_text.h"
#include "render/text/parts.h"

namespace weft::render {
namespace {
using namespace calibrate;
using api::ValidateRecord;

std::string score_section(std::string_view title, const Table& table, std::size_t left_off = 0) {
  if (table.empty()) return "";
  const std::string more = left_off > 0 ? fmt::format("  and {} more; --worst N lists more\n", left_off) : "";
  return fmt::format("{}\n{}{}\n", title, table.text(2), more);
}

std::string worst_rows_text(const ValidateRecord& record, std::size_t most) {
  const Score& score = record.score;
  const bool has_times = !score.time.empty() || !score.ranking.empty() || !score.reference.empty();
  const bool lists_all = record.runs.size() <= most || !has_times;
  std::vector<std::size_t> listed = score.worst_runs;
  listed.resize(lists_all ? record.runs.size() : std::min(listed.size(), most));
  if (lists_all) std::iota(listed.begin(), listed.end(), 0);
  Table table({"<id", "measured", "predicted", "error", "tensors", "fits", "<layout"});
  for (const std::size_t index : listed) {
    const MeasuredRun& run = record.runs[index];
    const RunPrediction& predicted = record.predictions[index];
    if (!predicted.step_time) continue;
    table.add_row({run.id, cell_of(run.step_time, format_duration), format_duration(*predicted.step_time),
                   cell_of(step_time_error(run, predicted), signed_percent), format_size(predicted.peak_memory),
                   predicted.fits ? "yes" : "no", layout_summary(run.layout)});
  }
  return score_section(lists_all ? "Rows" : "The worst trusted rows", table);
}

std::string sources_text(const ValidateRecord& record, std::string_view title, const std::vector<SourceScore>& scores) {
  Table table({"<source", "rows", "mean error", "bias", "worst", "<in row"});
  for (const auto& [source, experts, time] : scores) {
    table.add_row({(source.empty() ? "(none)" : source) + (experts ? ", mixtures of experts" : ""),
                   format_integer(time.rows), precise_percent(time.mean), signed_percent(time.bias),
                   signed_percent(time.worst), record.runs[time.worst_run].id});
  }
  return score_section(title, table);
}

std::string sweeps_text(const ValidateRecord& record) {
  Table table({"<sweep", "layouts", "regret", "<predicted best"});
  for (const SweepScore& sweep : record.score.sweeps) {
    table.add_row(
        {sweep.sweep, format_integer(sweep.layouts), precise_percent(sweep.regret), record.runs[sweep.chosen_run].id});
  }
  return score_section("Regret: how much slower the layout predicted best really is than the best", table);
}

std::string wrong_fits_text(const ValidateRecord& record, std::string_view title,
                            const std::vector<std::size_t>& indices, std::size_t most) {
  Table table({"<id", "needs", "of", "<layout"});
  for (const std::size_t index : std::span(indices).first(std::min(indices.size(), most))) {
    const MeasuredRun& run = record.runs[index];
    table.add_row({run.id, format_size(record.predictions[index].needed_memory), format_size(run.job->gpu().memory),
                   layout_summary(run.layout)});
  }
  return score_section(title, table, indices.size() - std::min(indices.size(), most));
}

std::string unmodelled_text(const ValidateRecord& record, std::size_t most) {
  Table table({"line", "<id", "<reason"});
  std::size_t count = 0;
  for (std::size_t index = 0; index < record.runs.size(); ++index) {
    if (record.predictions[index].step_time || ++count > most) continue;
    table.add_row({std::to_string(record.runs[index].line), record.runs[index].id, record.predictions[index].problem});
  }
  return score_section("Rows that cannot be modelled", table, count - std::min(count, most));
}

std::string score_summary_text(const ValidateRecord& record) {
  const Score& score = record.score;
  Table table = label_table();
  const auto add_errors = [&](const char* label, const ErrorSummary& errors) {
    if (errors.rows == 0) return;
    table.add_row({label, fmt::format("{} mean error on {}; worst {} ({})", precise_percent(errors.mean),
                                      counted(errors.rows, "row"), signed_percent(errors.worst),
                                      record.runs[errors.worst_run].id)});
  };
  const auto rows = static_cast<long long>(record.runs.size());
  table.add_row({"Predicted", fmt::format("{} of {}", format_integer(rows - score.unmodelled), counted(rows, "row"))});
  if (score.mean_time_error && score.worst_source_error) {
    table.add_row({"Step time",
                   fmt::format("{} mean error over {}; the worst has {}", precise_percent(*score.mean_time_error),
                               counted(std::ssize(score.time), "source"), precise_percent(*score.worst_source_error))});
  }
  if (score.mean_regret && score.worst_regret) {
    table.add_row(
        {"Regret", fmt::format("{} on average over {}; worst {}", precise_percent(*score.mean_regret),
                               counted(std::ssize(score.sweeps), "sweep"), precise_percent(*score.worst_regret))});
  }
  add_errors("Reference, dense", score.dense_reference);
  add_errors("Reference, experts", score.expert_reference);
  add_errors("Peak memory", score.memory);
  add_errors("GPU power", score.power);
  const auto add_calls = [&](const char* label, int count, const std::vector<std::size_t>& wrong) {
    if (count > 0)
      table.add_row({label, fmt::format("{} of {} predicted correctly", format_integer(count - std::ssize(wrong)),
                                        format_integer(count))});
  };
  add_calls("Runs that fitted", score.fit.ran, score.fit.wrongly_refused);
  add_calls("Runs out of memory", score.fit.out_of_memory, score.fit.wrongly_accepted);
  return "Summary\n" + table.text(2);
}

}  // namespace

Table class_scores_table(const Score& score) {
  Table table({"<class", "rows", "mean error", "worst", "in range", "high / low", "memory"});
  for (const ClassScore& each : score.classes) {
    table.add_row({std::string(step::kRunClassNames.name(each.kind)), format_integer(each.time.rows),
                   precise_percent(each.mean_error), signed_percent(each.time.worst),
                   format_percent(static_cast<double>(each.in_range) / each.time.rows),
                   fmt::format("{:.2f}", each.range_ratio),
                   each.memory.rows > 0 ? precise_percent(each.memory.mean) : "-"});
  }
  return table;
}

std::string text_view(const ValidateRecord& record, std::size_t most_rows) {
  const Score& score = record.score;
  return worst_rows_text(record, most_rows) + sources_text(record, "Step time, on trusted rows", score.time) +
         sources_text(record, "Step time, on rows that only rank layouts", score.ranking) +
         sources_text(record, "Step time, on reference rows, where a setting is unknown", score.reference) +
         score_section("Trusted rows by class, as the mean over sources", class_scores_table(score)) +
         sweeps_text(record) +
         wrong_fits_text(record, "Ran, but predicted to run out of memory", score.fit.wrongly_refused, most_rows) +
         wrong_fits_text(record, "Ran out of memory, but predicted to fit", score.fit.wrongly_accepted, most_rows) +
         unmodelled_text(record, most_rows) + score_summary_text(record);
}

std::string text_view(std::span<const RunsColumn> columns) {
  std::string text = "Columns of a table of runs; those with * are required\n";
  for (const RunsColumn& column : columns) {
    const std::string name = fmt::format("{}{}", column.name, column.need == RunsColumn::Need::Required ? " *" : "");
    text += paragraph(column.meaning, fmt::format("  {:<25}", name));
  }
  return text;
}

}  // namespace weft::render
