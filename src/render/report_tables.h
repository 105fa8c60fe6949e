#pragma once

// The tables and captions of a report, which the text and the page share.

#include "diagnose/report.h"
#include "render/table.h"

namespace weft::render {

/// The runs that are shown one by one: all but those in a pair survey, and the variants that `weft tune` forced.
std::vector<std::size_t> listed_runs(const diagnose::Report& report);
/// The bus bandwidth that the run would have had if `size` had taken `time`.
BytesPerSecond rate_in_time(const results::Run& run, Bytes size, Seconds time);

Table runs_table(const diagnose::Report& report, std::span<const std::size_t> runs);
/// Labels and values: where the run is from, on what it ran, and what was assumed.
Table run_facts_table(const results::Run& run, const diagnose::Assessment& assessment);
Table sizes_table(const results::Run& run, const diagnose::Assessment& assessment);
Table scaling_table(const diagnose::ScalingSeries& series);
std::string scaling_title(const diagnose::ScalingSeries& series);
std::string pair_set_title(const diagnose::PairSet& set);
std::string pair_set_summary(const diagnose::PairSet& set);
Table slowest_pairs_table(const diagnose::PairSet& set);

}  // namespace weft::render
