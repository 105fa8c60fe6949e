#pragma once

// The views of `weft tune`'s sweeps, for the command itself and for a report.

#include <span>
#include <string>

#include "diagnose/tune_sweeps.h"
#include "render/table.h"

namespace weft::render {

class HtmlPage;
class JsonStream;

// The parts that the text and the page share.

Cells winners_titles();
Cells winners_cells(const results::Run& own, const diagnose::TunedSize& size);
Table winners_table(const diagnose::TuneSweep& sweep);
/// A sentence on the gains.
std::string gains_remark(const diagnose::TuneSweep& sweep);
/// A sentence for each reason why variants were skipped.
std::vector<std::string> skipped_remarks(const results::Run& own);
/// Bus bandwidth, with a line for each size and a column for each curve.
Table overlay_table(const diagnose::Overlay& overlay);

// A sweep is printed size by size as it is measured. The run is that of NCCL's own choice.
std::string tune_heading(const results::Run& run);
std::string tune_row(const results::Run& run, const results::Row& row);
std::string tune_footer(const results::Run& run);
/// What to do next. `config` is the path of the tuner's file, if one was asked for.
std::string tune_conclusion(std::span<const diagnose::TuneSweep> sweeps, const std::string& config);

/// The file that NCCL's example tuner plugin reads. There must be at least one sweep.
std::string tuner_config(std::span<const diagnose::TuneSweep> sweeps);

// A report's parts on the sweeps and overlays among its runs. They add nothing if there are none.
std::string tuning_text(std::span<const results::Run> runs, bool all_rows);
void stream_tuning(JsonStream& json, std::span<const results::Run> runs);
void add_tuning_section(HtmlPage& page, std::span<const results::Run> runs);

}  // namespace weft::render
