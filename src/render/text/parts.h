#pragma once

// What the text views are built from.

#include "core/unit_text.h"
#include "render/table.h"
#include "render/views.h"

namespace weft::render {

/// The severity and the message, then the evidence and the next step. `where` follows the code.
std::string finding_text(const Finding& finding, std::string_view where = "");
/// Each finding follows an empty line.
std::string findings_text(std::span<const Finding> findings);
/// The verdict and the findings, without the report's tables.
std::string verdict_text(const diagnose::Report& report);

/// The line above a sweep that is being measured: the operation, the ranks and the back end.
std::string sweep_title(const results::Run& run);

/// It starts with an empty line, and is empty for a null job.
std::string own_job_text(const api::OwnJob* own, bool is_search);

Table class_scores_table(const calibrate::Score& score);

}  // namespace weft::render
