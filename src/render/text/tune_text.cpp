#include "diagnose/measures.h"
#include "render/text/parts.h"
#include "render/tune_views.h"

namespace weft::render {
namespace {
using namespace diagnose;
using namespace results;

/// More columns than this do not fit on a terminal.
constexpr std::size_t kMostCurvesInTable = 7;

std::string tune_line(const Cells& cells) {
  return fmt::format("{:>10}  {:<22} {:>8}  {:<22} {:>8} {:>10} {:>8} {:>6}\n", cells[0], cells[1], cells[2], cells[3],
                     cells[4], cells[5], cells[6], cells[7]);
}

std::string skipped_text(const Run& own) {
  std::string text;
  for (const std::string& remark : skipped_remarks(own)) text += paragraph(remark, "  ");
  return text;
}

std::string overlay_text(const Overlay& overlay) {
  std::string text;
  for (std::span curves(overlay.curves); !curves.empty();) {
    const auto part = curves.first(std::min(curves.size(), kMostCurvesInTable));
    text += "\n" + overlay_table({{part.begin(), part.end()}}).text(2);
    curves = curves.subspan(part.size());
  }
  return text;
}

}  // namespace

std::string tune_heading(const Run& run) {
  Cells titles = winners_titles();
  for (std::string& title : titles) std::erase(title, '<');
  return sweep_title(run) + tune_line(titles);
}

std::string tune_row(const Run& run, const Row& row) { return tune_line(winners_cells(run, tuned_size(run, row))); }

std::string tune_footer(const Run& run) { return skipped_text(run) + "\n"; }

std::string tune_conclusion(std::span<const TuneSweep> sweeps, const std::string& config) {
  std::string text;
  bool has_gain = false;
  for (const TuneSweep& sweep : sweeps) {
    text += paragraph(gains_remark(sweep), test_name(*sweep.own) + ": ");
    has_gain |= std::ranges::any_of(sweep.sizes, [](const TunedSize& size) { return size.gain.counts; });
  }
  if (std::ranges::all_of(sweeps, [](const TuneSweep& sweep) { return sweep.forced.empty(); })) return text;
  if (!has_gain) return text + "A tuner would gain nothing here.\n";
  if (config.empty()) return text + "--tuner-config FILE writes the winners for NCCL's example tuner plugin.\n";
  return text + "To apply the winners in a job with these nodes and ranks:\n" +
         printable("  export NCCL_TUNER_PLUGIN=libnccl-tuner-example.so NCCL_TUNER_CONFIG_FILE=" + shell_word(config)) +
         "\n" +
         paragraph(
             "That plugin also takes over the job's other communicators; the end of the file says what they get.");
}

std::string tuning_text(std::span<const Run> runs, bool all_rows) {
  std::string text;
  for (const TuneSweep& sweep : tune_sweeps(runs)) {
    text += "\n" + paragraph("Tuning of " + run_title(*sweep.own)) + paragraph(gains_remark(sweep), "  ") + "\n" +
            winners_table(sweep).text(2) + overlay_text(overlay_of(sweep, all_rows)) + skipped_text(*sweep.own);
  }
  for (const Overlay& overlay : overlays_by_environment(runs))
    text += "\n" + paragraph("Settings of " + run_title(*overlay.curves[0].run)) + overlay_text(overlay).substr(1);
  return text;
}

}  // namespace weft::render
