#include "calibrate/runs/runs_settings.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "cluster/fields.h"
#include "parallel/layout_fields.h"
#include "parallel/recipe_fields.h"

namespace weft::calibrate {
namespace {
using namespace parallel;

/// A flag that stands for one value of a column.
struct FlagMeaning {
  std::string_view flag, column, value;
};
constexpr std::array<FlagMeaning, 10> kFlagMeanings{{{"async_tp", "tp_overlap", "on"},
                                                     {"tp_overlap_off", "tp_overlap", "off"},
                                                     {"cudnn_attention_off", "cudnn_attention", "off"},
                                                     {"flex_attention", "cudnn_attention", "off"},
                                                     {"no_grouped_gemm", "grouped_gemm", "off"},
                                                     {"muon", "optimizer", "muon"},
                                                     {"fused_grouped_mlp", "fused_experts", "on"},
                                                     {"dp_ranks_outermost", "rank_order", "tp-cp-pp-dp"},
                                                     {"token_drop_capacity_", "capacity_factor", ""},
                                                     {"pipeline_drains_every_", "drain_every", ""}}};

/// What follows this start in one of the row's flags.
std::optional<std::string> rest_of_flag(const CsvTable& table, const CsvRecord& row, std::string_view start) {
  std::string flags = lower(table.text(row, "flags"));
  std::ranges::replace_if(flags, [](char c) { return c == ',' || c == ' ' || c == '|'; }, ';');
  for (const std::string_view flag : split(flags, ';')) {
    if (flag.starts_with(start)) return std::string(flag.substr(start.size()));
  }
  return std::nullopt;
}

std::string leading_number(const std::string& text) { return text.substr(0, text.find_first_not_of("0123456789.")); }

/// The value that the row's flags give a column.
std::optional<std::string> flagged_value(const CsvTable& table, const CsvRecord& row, std::string_view column,
                                         bool is_switch) {
  if (is_switch && rest_of_flag(table, row, column) == "") return "on";
  for (const FlagMeaning& meaning : kFlagMeanings) {
    const std::optional<std::string> rest =
        meaning.column == column ? rest_of_flag(table, row, meaning.flag) : std::nullopt;
    if (rest && meaning.value.empty()) return leading_number(*rest);
    if (rest == "") return std::string(meaning.value);
  }
  return std::nullopt;
}

/// A cell as a flag would spell it; the table knows how spreadsheets spell numbers and switches.
std::optional<std::string> cell_value(const CsvTable& table, const CsvRecord& row, const std::string& column,
                                      RecipeField::Type type) {
  using Type = RecipeField::Type;
  if (table.text(row, column).empty()) return flagged_value(table, row, column, type == Type::Switch);
  if (type == Type::Text) return std::string(table.text(row, column));
  if (type == Type::Switch) {
    const std::optional<bool> is_on = table.yes_or_no(row, column);
    return is_on ? std::optional<std::string>(*is_on ? "on" : "off") : std::nullopt;
  }
  const std::optional<double> number = table.number(row, column, type == Type::Count);
  return number ? std::optional(fmt::format("{}", *number)) : std::nullopt;
}

}  // namespace

bool has_run_flag(const CsvTable& table, const CsvRecord& row, std::string_view flag) {
  return rest_of_flag(table, row, flag).has_value();
}

std::vector<std::string> run_flag_names() {
  std::vector<std::string> names{"expert_tp_is_1",
                                 "cp_is_all_to_all",
                                 "embeddings_take_a_layer_slot",
                                 "mla_attention_not_in_columns",
                                 "sliding_window_not_in_columns",
                                 "no_reshard_after_forward",
                                 "power_capped_NW"};
  for (const FlagMeaning& meaning : kFlagMeanings)
    names.push_back(std::string(meaning.flag) + (meaning.value.empty() ? "N" : ""));
  return names;
}

LayoutChoices layout_choices_of_row(const CsvTable& table, const CsvRecord& row) {
  using Type = LayoutField::Type;
  LayoutChoices choices;
  for (const LayoutField& field : layout_fields()) {
    if (field.type == Type::Count || field.type == Type::OptionalCount) {
      const std::optional<int> count = table.whole(row, field.column, field.least, field.most);
      if (count) field.allow(choices, std::to_string(*count));
    } else if (const auto value = cell_value(table, row, field.column,
                                             field.is_switch() ? RecipeField::Type::Switch : RecipeField::Type::Text)) {
      field.allow(choices, *value);
    }
  }
  if (choices.zero == std::vector{3} && has_run_flag(table, row, "no_reshard_after_forward")) choices.zero = {2};
  return choices;
}

Recipe recipe_of_row(const CsvTable& table, const CsvRecord& row, const Job& job) {
  Recipe recipe;
  for (const RecipeField& field : recipe_fields()) {
    const std::optional<std::string> value = cell_value(table, row, field.key, field.type);
    try {
      if (value) field.set(recipe, *value);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", field.key, error.what()));
    }
  }
  if (const auto is_balanced = table.yes_or_no(row, "balanced_routing"); is_balanced && job.model.has_experts()) {
    const ExpertRouting routing = *is_balanced ? ExpertRouting::Balanced : ExpertRouting::Learned;
    if (recipe.routing.value_or(routing) != routing) throw InputError("routing contradicts balanced_routing");
    recipe.routing = routing;
  }
  // A launcher's settings are recorded even where they have no effect.
  if (!job.scaling())
    recipe.fp8_param_gather = recipe.fp8_attention = recipe.fp8_output_layer = recipe.fp8_experts_only = std::nullopt;
  if (job.precision == Precision::Nvfp4 || recipe.fp8_recipe == layers::Scaling::Nvfp4) recipe.fp8_param_gather.reset();
  if (recipe.fp8_experts_only == true) recipe.fp8_output_layer.reset();
  if (recipe.optimizer == Optimizer::Muon) recipe.bf16_adam_moments.reset();
  // A row that knows its FP8 recipe would also have said that it gathers in FP8.
  if (recipe.fp8_recipe && !recipe.fp8_param_gather && table.has("flags")) recipe.fp8_param_gather = false;
  return recipe;
}

std::optional<Watts> power_cap_of_row(const CsvTable& table, const CsvRecord& row) {
  const std::optional<std::string> rest = rest_of_flag(table, row, "power_capped_");
  return rest ? std::optional(cluster::kinds::power().parse(leading_number(*rest) + "W")) : std::nullopt;
}

}  // namespace weft::calibrate
