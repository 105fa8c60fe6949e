#include "calibrate/runs/runs_file.h"

#include <fmt/core.h>

#include <algorithm>

#include "calibrate/runs/runs_settings.h"
#include "calibrate/runs/runs_setup.h"
#include "core/io/files.h"
#include "parallel/layout_fields.h"
#include "parallel/recipe_fields.h"

namespace weft::calibrate {
namespace {
using namespace parallel;

constexpr Bytes kMaxRunsFile = mebibytes(64);
constexpr EnumNames<bool, 2> kRunStatusNames{"status", {"oom", "ok"}};

using Need = RunsColumn::Need;

/// What stands in for an empty cell. Three settings that sources often leave out are inferred, in runs_unknowns.cpp.
std::string layout_column_default(const LayoutField& field) {
  if (field.key == "recompute") return "the least that fits";
  if (field.key == "micro_batch" || field.key == "vpp") return "1, and in an empty cell the fastest that fits";
  return field.usual;
}

std::vector<RunsColumn> make_runs_columns() {
  std::vector<RunsColumn> columns{
      {"id", Need::Score, false, "A name for the row"},
      {"source", Need::Score, false, "Errors are averaged within each source, then over sources"},
      {"use", Need::Score, false,
       "time (the default), ranking (only within its sweep) or reference (a setting is unknown)"},
      {"sweep", Need::Score, false, "Names a group of rows that differ only in layout"},
      {"framework", Need::Optional, false, "A framework preset or file; megatron-core by default"},
      {"gpu", Need::Required, false, "A GPU preset or file; not needed with --cluster"},
      {"gpus", Need::Optional, true, "GPUs in the job; dp x tp x pp x cp by default"},
      {"gpus_per_node", Need::Optional, true, "By default, as in the cluster preset with that GPU"},
      {"internode_gbps_per_node", Need::Optional, true, "Gigabits per second over all of a node's NICs; likewise"},
      {"fabric", Need::Optional, false, "ib, roce, efa, opa, slingshot or ethernet; likewise"},
      {"nvlink_domain", Need::Optional, true, "GPUs in one NVLink domain; likewise"},
      {"model", Need::Score, false, "A label; the shape comes from the next columns"},
      {"model_preset", Need::Optional, false, "A model preset or file, for what the columns cannot say; they win"},
      {"layers", Need::Required, true, "Transformer layers"},
      {"hidden", Need::Required, true, "The hidden size"},
      {"heads", Need::Required, true, "Attention heads"},
      {"kv_heads", Need::Optional, true, "Key-value heads; heads by default"},
      {"head_dim", Need::Optional, true, "hidden / heads by default"},
      {"ffn", Need::Required, true, "The dense MLP's width; empty if every layer has experts"},
      {"gated_mlp", Need::Required, true, "1 for three MLP matrices, 0 for two"},
      {"vocab", Need::Required, true, "The vocabulary's size"},
      {"tied_embeddings", Need::Optional, true, "1 if input and output share a matrix"},
      {"experts", Need::Optional, true, "Routed experts per layer"},
      {"top_k", Need::Optional, true, "Experts per token"},
      {"expert_ffn", Need::Optional, true, "One expert's width"},
      {"shared_expert_ffn", Need::Optional, true, "The width of all shared experts together"},
      {"dense_layers", Need::Optional, true, "Leading layers that have no experts"},
      {"balanced_routing", Need::Optional, true, "0 for a learned router; the same as the column routing"},
      {"seq", Need::Required, true, "Tokens per sequence"},
      {"global_batch", Need::Required, true, "Sequences per step"},
      {"flash_attention", Need::Optional, true, "1 or 0; the framework's own by default"},
      {"precision", Need::Optional, false, "bf16 (the default), fp16, fp8, mxfp8 or nvfp4"},
      {"status", Need::Score, false, "ok, or oom for a run that ran out of memory"},
      {"step_time_s", Need::Score, true, "Measured seconds per step"},
      {"peak_mem_gib", Need::Score, true, "Measured memory on the fullest GPU"},
      {"mem_kind", Need::Score, false, "That memory is scored only if this is torch_max_allocated"},
      {"gpu_watts", Need::Score, true, "Measured mean power of one GPU"},
      {"assumed", Need::Score, false, "Not read: the columns that the source does not state"},
      {"software", Need::Score, false, "Not read: the release that ran"},
      {"origin", Need::Score, false, "Not read: where the row comes from"},
      {"flags", Need::Optional, false,
       "Settings that are on, joined by ';': the name of any column of 1 or 0, or " +
           join_words(run_flag_names(), "or")},
  };
  auto place = std::ranges::find(columns, "flash_attention", &RunsColumn::name);
  for (const LayoutField& field : layout_fields()) {
    const std::string meaning = fmt::format("{}{}; by default {}", field.help, field.is_switch() ? ", 1 or 0" : "",
                                            layout_column_default(field));
    place = columns.insert(place, {field.column, Need::Optional,
                                   field.type != LayoutField::Type::Name && field.type != LayoutField::Type::NameSet,
                                   meaning, true}) +
            1;
  }
  for (const RecipeField& field : recipe_fields()) {
    const std::string meaning = fmt::format("{}{}; by default {}", field.help,
                                            field.type == RecipeField::Type::Switch ? ", 1 or 0" : "", field.usual);
    place = columns.insert(place, {field.key, Need::Optional, field.type != RecipeField::Type::Text, meaning}) + 1;
  }
  return columns;
}

void check_runs_header(const CsvTable& table, const std::string& source, bool has_cluster, Notes& notes) {
  std::vector<std::string> absent;
  std::vector<std::string> missing;
  for (const RunsColumn& column : runs_columns()) {
    if (table.has(column.name)) continue;
    absent.emplace_back(column.name);
    if (column.need == Need::Required && !(has_cluster && column.name == "gpu")) missing.emplace_back(column.name);
  }
  // A misspelt column would leave its setting at the default.
  for (const std::string& title : table.unknown_columns()) {
    const std::string guess = unknown_name_message("column", title, absent);
    const bool has_guess = guess.find("did you mean") != std::string::npos;
    notes.warning(fmt::format("{}: skipping the {}", source, has_guess ? guess : "unknown column " + in_quotes(title)));
  }
  if (!missing.empty()) {
    throw InputError(fmt::format("{}: the header has no column {} ('weft validate --columns' describes them)",
                                 printable(source), join_words(missing, "or")));
  }
  if (table.rows().empty()) throw InputError(printable(source) + ": there are no rows below the header");
}

/// A value outside `least` to `most` is in another unit than the column's.
template <typename Quantity>
std::optional<Quantity> measurement(const CsvTable& table, const CsvRecord& row, std::string_view column, Quantity unit,
                                    double least, double most) {
  const std::optional<double> value = table.number(row, column);
  if (!value) return std::nullopt;
  if (*value >= least && *value <= most) return *value * unit;
  throw InputError(fmt::format("{}: {} cannot have been measured; check its unit, and leave an unknown value empty",
                               column, in_quotes(table.text(row, column))));
}

/// If a measurement cannot be read, the row is still predicted, but not scored.
void read_measurements(const CsvTable& table, const CsvRecord& row, MeasuredRun& run, const std::string& source,
                       Notes& notes) {
  try {
    MeasuredRun read = run;
    if (const auto use = table.text(row, "use"); !use.empty()) read.use = kRunUseNames.parse(use);
    if (const auto status = table.text(row, "status"); !status.empty()) read.ran = kRunStatusNames.parse(status);
    if (read.ran != false) {
      read.step_time = measurement(table, row, "step_time_s", Seconds(1), 1e-5, 1e5);
      read.peak_memory = measurement(table, row, "peak_mem_gib", gibibytes(1), 1e-3, 2048);
      read.gpu_power = measurement(table, row, "gpu_watts", Watts(1), 5, 10'000);
    }
    read.memory_is_allocated = lower(table.text(row, "mem_kind")) == "torch_max_allocated";
    if (read.step_time) read.ran = true;
    run = std::move(read);
  } catch (const InputError& error) {
    run.notes.push_back(fmt::format("not scored: {}", error.what()));
    notes.warning(fmt::format("{}:{}: {}", source, row.line, run.notes.back()));
  }
}

}  // namespace

std::span<const RunsColumn> runs_columns() {
  static const std::vector<RunsColumn> columns = make_runs_columns();
  return columns;
}

bool is_runs_table(std::string_view text) {
  constexpr std::size_t kHeadLength = 1 << 16;
  std::string head(text.substr(0, kHeadLength));
  std::erase(head, '"');  // The cut may fall inside a quoted cell.
  try {
    const CsvTable table(head, "", runs_columns());
    return table.has("layers") || table.has("hidden") || table.has("step_time_s");
  } catch (const InputError&) {
    return false;
  }
}

std::vector<MeasuredRun> parse_runs(std::string_view text, const std::string& source, Notes& notes,
                                    const std::optional<cluster::Cluster>& cluster) {
  const CsvTable table(text, source, runs_columns());
  check_runs_header(table, source, cluster.has_value(), notes);
  RunSetups setups(table, cluster, notes);
  std::vector<MeasuredRun> runs;
  runs.reserve(table.rows().size());
  for (const CsvRecord& row : table.rows()) {
    MeasuredRun& run = runs.emplace_back();
    run.line = row.line;
    run.id = table.text(row, "id");
    if (run.id.empty()) run.id = fmt::format("line-{}", row.line);
    run.source = table.text(row, "source");
    run.sweep = table.text(row, "sweep");
    run.model = table.text(row, "model");
    try {
      table.require_aligned(row);
      read_measurements(table, row, run, source, notes);
      setups.read(row, run);
    } catch (const InputError& error) {
      run.problem = error.what();
    }
  }
  return runs;
}

std::vector<MeasuredRun> read_runs(const std::string& path, Notes& notes,
                                   const std::optional<cluster::Cluster>& cluster) {
  const std::string extension = lower(path.substr(std::min(path.rfind('.'), path.size())));
  if (extension == ".xlsx" || extension == ".xls" || extension == ".ods") {
    throw InputError(printable(path) + " is a workbook; save its sheet as CSV, and give that file");
  }
  return parse_runs(read_text_file(path, kMaxRunsFile), path, notes, cluster);
}

}  // namespace weft::calibrate
