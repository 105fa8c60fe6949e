#include "core/host_list.h"
#include "diagnose/measures.h"
#include "render/report_tables.h"
#include "render/views.h"
#include "results/tuning.h"

namespace weft::render {
namespace {

/// A spreadsheet would evaluate a cell that starts like a formula, so such text gets a leading apostrophe.
std::string csv_text_cell(std::string_view text) {
  std::string cell = printable(text);
  if (const std::string_view start = trim(cell);
      !start.empty() && std::string_view("=+-@").find(start[0]) != std::string_view::npos) {
    cell.insert(0, "'");
  }
  if (cell.find_first_of(",\";") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char c : cell) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

template <typename T>
std::string csv_number_cell(const std::optional<T>& number) {
  if (!number) return "";
  if constexpr (std::is_arithmetic_v<T>) {
    return fmt::format("{:.10g}", static_cast<double>(*number));
  } else {
    return fmt::format("{:.12g}", number->value());
  }
}

std::string csv_timing_cells(const std::optional<results::Timing>& timing) {
  if (!timing) return ",,,";
  return fmt::format("{:.10g},{},{},{}", timing->time.value(), csv_number_cell(timing->algbw),
                     csv_number_cell(timing->busbw), csv_number_cell(timing->wrong));
}

/// What `weft tune` forced and what NCCL ran, with the comma before them and the end of the line.
std::string csv_variant_cells(const results::Run& run, const results::Row& row) {
  return fmt::format(",{},{},{},{}\n", diagnose::is_forced(run) ? variant_name(*run.tune->forced) : "",
                     row.algorithm ? kAlgorithmNames.name(*row.algorithm) : "", csv_text_cell(row.protocol),
                     csv_number_cell(row.channels));
}

}  // namespace

std::string report_csv(const diagnose::Report& report) {
  std::string csv =
      "source,run,op,ranks,nodes,hosts,complete,size_bytes,datatype,time_s,algbw_bytes_per_s,busbw_bytes_per_s,wrong,"
      "in_place_time_s,in_place_algbw_bytes_per_s,in_place_busbw_bytes_per_s,in_place_wrong,expected_time_s,"
      "expected_busbw_bytes_per_s,expected_algorithm,forced,algorithm,protocol,channels\n";
  for (std::size_t index = 0; index < report.runs.size(); ++index) {
    const results::Run& run = report.runs[index];
    const diagnose::Assessment& assessment = report.assessments[index];
    // A spreadsheet's cell holds at most 32,767 characters.
    const std::string hosts =
        run.hosts.size() <= 16 ? join(run.hosts, " ") : compress_host_list(run.hosts).substr(0, 30000);
    const std::string start =
        fmt::format("{},{},{},{},{},{},{}", csv_text_cell(run.source), index + 1,
                    run.op || !run.test.empty() ? csv_text_cell(diagnose::test_name(run)) : "",
                    csv_number_cell(run.ranks), csv_number_cell(assessment.nodes), csv_text_cell(hosts), run.complete);
    if (run.rows.empty()) csv += start + ",,,,,,,,,,,,,,,,,\n";
    for (std::size_t i = 0; i < run.rows.size(); ++i) {
      const results::Row& row = run.rows[i];
      csv += fmt::format("{},{:.0f},{},{},{},", start, row.size.value(), csv_text_cell(row.datatype),
                         csv_timing_cells(row.out_of_place), csv_timing_cells(row.in_place));
      if (!assessment.expected || assessment.expected->rows[i].time <= Seconds(0)) {
        csv += ",," + csv_variant_cells(run, row);
        continue;
      }
      const diagnose::ExpectedRow& expected = assessment.expected->rows[i];
      csv +=
          fmt::format("{:.6g},{:.0f},{}{}", expected.time.value(), rate_in_time(run, row.size, expected.time).value(),
                      kAlgorithmNames.name(expected.algorithm), csv_variant_cells(run, row));
    }
  }
  return csv;
}

}  // namespace weft::render
