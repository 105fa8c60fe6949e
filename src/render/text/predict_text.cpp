#include "cluster/wiring.h"
#include "render/text/parts.h"

namespace weft::render {
namespace {

std::string limit_words(const network::Prediction& row) {
  if (row.limit == network::Limit::Latency) return "latency";
  return row.limit == network::Limit::Channels ? "channels and protocol" : row.limiting_link;
}

/// "1.20 to 1.55 ms", or "950 us to 1.55 ms".
std::string likely_range_cell(network::TimeRange range) {
  if (range.high == Seconds()) return "-";
  std::string low = format_duration(range.low);
  const std::string high = format_duration(range.high);
  if (const std::size_t unit = low.rfind(' '); high.ends_with(low.substr(unit))) low.erase(unit);
  return low + " to " + high;
}

std::string predicted_rows_table(const api::PredictedRun& run) {
  Table table({"size", "time", "likely", "algbw", "busbw", "NICs used", "<algorithm", "<limit"});
  const auto rate = [](std::optional<BytesPerSecond> value) { return cell_of(value, format_rate, "-"); };
  for (const api::PredictedRow& row : run.rows) {
    std::string method(kAlgorithmNames.name(row.algorithm));
    if (row.protocol.starts_with("LL")) method += " " + row.protocol;
    table.add_row({format_size(row.size), format_duration(row.time), likely_range_cell(row.range), rate(row.algbw),
                   rate(row.busbw), cell_of(row.wire_utilization, format_percent, "-"), method, limit_words(row)});
  }
  return table.text(2);
}

}  // namespace

std::string text_view(const api::PredictRecord& record) {
  const cluster::Cluster& cluster = record.cluster;
  std::string text =
      paragraph(fmt::format("Predicted for {}: {} x {} per node; {}.", cluster.name, cluster.nics_per_node,
                            format_bit_rate(cluster.nic_rate), describe_fabric(cluster)));
  for (const std::string& remark : record.list_remarks) text += paragraph(remark);
  for (const api::PredictedRun& run : record.runs) {
    text += fmt::format("\n{}, {} on {}\n{}", kOpNames.name(run.benchmark.op), counted(run.benchmark.ranks, "rank"),
                        counted(run.benchmark.nodes, "node"), predicted_rows_table(run));
  }
  text += "\n" + paragraph("The likely range is meant to hold nine in ten measurements on a healthy cluster.");
  if (const cluster::CalibrationRange& reach = cluster.calibration; reach.nodes && reach.error) {
    text +=
        paragraph(fmt::format("Calibrated on up to {}, where the median error was {}{}.", counted(*reach.nodes, "node"),
                              format_percent(*reach.error), reach.corrections ? " before corrections" : ""));
  }
  for (const Finding& finding : record.findings) text += paragraph(trim(finding.message + " " + finding.next_step));
  return text;
}

}  // namespace weft::render
