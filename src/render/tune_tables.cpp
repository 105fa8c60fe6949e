#include <map>

#include "core/unit_text.h"
#include "diagnose/measures.h"
#include "render/report_tables.h"
#include "render/tune_views.h"

namespace weft::render {
using namespace diagnose;
using namespace results;

Cells winners_titles() { return {"size", "<NCCL's choice", "time", "<winner", "time", "busbw", "gain", "noise"}; }

Cells winners_cells(const Run& own, const TunedSize& size) {
  const Bytes bytes = size.row->size;
  return {format_size(bytes),
          cell_of(size.own, variant_name, "?"),
          format_duration(size.own_time),
          size.gain.counts ? variant_name(*size.finalist) : "the same",
          format_duration(size.winning_time()),
          format_rate(rate_in_time(own, bytes, size.winning_time())),
          size.gain.counts ? signed_percent(size.gain.gain) : "-",
          size.finalist ? precise_percent(size.gain.noise) : "-"};
}

Table winners_table(const TuneSweep& sweep) {
  Table table(winners_titles());
  for (const TunedSize& size : sweep.sizes)
    table.add_row(winners_cells(*sweep.own, size), size.gain.counts ? Tone::Good : Tone::Plain);
  return table;
}

std::string gains_remark(const TuneSweep& sweep) {
  if (sweep.has_wrong_data) return "Wrong data arrived, so no variant is advised.";
  if (sweep.forced.empty()) return "No variant was tried: NCCL offers none of those that were asked for.";
  const std::string& tuner = sweep.own->tune->tuner;
  const std::string own = "NCCL's choice" + (tuner.empty() ? "" : ", made by the tuner " + in_quotes(tuner) + ",");
  std::vector<TunedSize> gains = sweep.sizes;
  std::erase_if(gains, [](const TunedSize& size) { return !size.gain.counts; });
  if (gains.empty()) return own + " is not beaten by more than the noise at any size.";
  const TunedSize best = std::ranges::max(gains, {}, [](const TunedSize& size) { return size.gain.gain; });
  return fmt::format("{} is beaten at {} of {}, most at {}, where {} has {} more bandwidth.", own, gains.size(),
                     counted(sweep.sizes.size(), "size"), format_size(best.row->size), variant_name(*best.finalist),
                     format_percent(best.gain.gain));
}

std::vector<std::string> skipped_remarks(const Run& own) {
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const SkippedVariant& skipped : own.tune->skipped)
    by_reason[skipped.reason].push_back(variant_name(skipped.variant));
  std::vector<std::string> remarks;
  for (const auto& [reason, names] : by_reason)
    remarks.push_back(fmt::format("Skipped {}: {}.", join_words(names, "and"), reason));
  return remarks;
}

Table overlay_table(const Overlay& overlay) {
  Cells titles{"size"};
  std::map<Bytes, Cells> lines;
  for (const Overlay::Curve& curve : overlay.curves) {
    for (const Row& row : curve.run->rows) {
      if (row.size <= Bytes(0) || row.out_of_place.time <= Seconds(0)) continue;
      Cells& cells = lines.try_emplace(row.size, overlay.curves.size() + 1, "-").first->second;
      cells[titles.size()] = wrong_elements(row) > 0 ? "wrong data" : format_rate(rate_of(*curve.run, row));
    }
    titles.push_back(curve.name);
  }
  Table table(titles);
  for (auto& [size, cells] : lines) {
    cells[0] = format_size(size);
    table.add_row(std::move(cells));
  }
  return table;
}

}  // namespace weft::render
