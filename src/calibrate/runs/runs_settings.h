#pragma once

// A row's layout and recipe. A switch may stand in a column of its own, or as a word in the column `flags`.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "calibrate/runs/runs_table.h"
#include "parallel/layout_choices.h"

namespace weft::calibrate {

/// Whether one of the row's flags starts with this word.
bool has_run_flag(const CsvTable& table, const CsvRecord& row, std::string_view flag);
/// The flags that change a prediction and are not the name of a column.
std::vector<std::string> run_flag_names();

// These throw InputError for a cell that cannot be read.
parallel::LayoutChoices layout_choices_of_row(const CsvTable& table, const CsvRecord& row);
/// `job` has the row's model and precision.
parallel::Recipe recipe_of_row(const CsvTable& table, const CsvRecord& row, const parallel::Job& job);
std::optional<Watts> power_cap_of_row(const CsvTable& table, const CsvRecord& row);

}  // namespace weft::calibrate
