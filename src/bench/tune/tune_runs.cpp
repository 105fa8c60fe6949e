#include "bench/tune/tune_runs.h"

#include <algorithm>
#include <memory>
#include <utility>

namespace weft::bench {
using namespace results;

TuneRuns::TuneRuns(Recorder& recorder, Run empty, TuneDetails details)
    : recorder_(recorder), empty_(std::move(empty)), details_(std::move(details)) {
  Run own = empty_;
  own.tune = std::make_shared<TuneDetails>(details_);
  recorder_.begin(std::move(own));
}

void TuneRuns::add_forced(const TuneVariant& variant, Row row) {
  const bool is_wrong = row.out_of_place.wrong > 0;
  row.out_of_place.rank_times = {};  // They would multiply the file's size by the number of variants.
  forced_[variant].push_back(std::move(row));
  if (is_wrong) hand_over();  // A crash may follow, and must not hide this.
}

void TuneRuns::skip(const SkippedVariant& skipped) {
  if (std::ranges::count(details_.skipped, skipped.variant, &SkippedVariant::variant) == 0)
    details_.skipped.push_back(skipped);
}

void TuneRuns::hand_over() {
  std::vector<Run> runs;
  for (const auto& [variant, rows] : forced_) {
    Run& run = runs.emplace_back(empty_);
    run.algorithm = algorithm_kind(variant.algorithm);
    run.protocol = kNcclProtocolNames.name(variant.protocol);
    if (variant.channels > 0) run.channels = variant.channels;
    run.tune = std::make_shared<TuneDetails>(TuneDetails{.forced = variant});
    run.rows = rows;
  }
  recorder_.set_companions(std::move(runs));
  recorder_.amend([&](Run& own) { own.tune = std::make_shared<TuneDetails>(details_); });
}

void TuneRuns::end_size(Row own, const std::optional<Confirmation>& confirmation) {
  if (confirmation) details_.confirmations.emplace_back(*confirmation).size = own.size;
  hand_over();
  recorder_.add_row(std::move(own));
}

void TuneRuns::end(const std::function<void(Run&)>& describe) {
  describe(empty_);
  hand_over();
  recorder_.amend(describe);
  recorder_.end();
}

}  // namespace weft::bench
