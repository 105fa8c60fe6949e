#include "diagnose/tune_sweeps.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "diagnose/measures.h"

namespace weft::diagnose {
namespace {
using namespace results;

bool has_wrong_row(const Run* run) {
  return std::ranges::any_of(run->rows, [](const Row& row) { return wrong_elements(row) > 0; });
}

/// "NCCL_ALGO=Tree NCCL_PROTO=LL", or nothing.
std::string forcing_variables(const Run& run) {
  std::vector<std::string> settings;
  for (const char* name :
       {"NCCL_ALGO", "NCCL_PROTO", "NCCL_MIN_NCHANNELS", "NCCL_MAX_NCHANNELS", "NCCL_MIN_CTAS", "NCCL_MAX_CTAS"}) {
    if (const auto found = run.environment.find(name); found != run.environment.end())
      settings.push_back(found->first + "=" + found->second);
  }
  return join(settings, " ");
}

}  // namespace

TunedSize tuned_size(const Run& own, const Row& row) {
  TunedSize tuned{.row = &row,
                  .own = own.tune->own_choice(*own.op, row.size),
                  .own_time = row.out_of_place.slowest.value_or(row.out_of_place.time)};
  if (tuned.own && row.channels) tuned.own->channels = *row.channels;
  const auto& confirmations = own.tune->confirmations;
  const auto confirmation = std::ranges::lower_bound(confirmations, row.size, {}, &Confirmation::size);
  const bool has_one = confirmation != confirmations.end() && confirmation->size == row.size;
  if (const auto gain = has_one ? gain_of(*confirmation) : std::nullopt) {
    tuned.finalist = confirmation->variant;
    tuned.gain = *gain;
    tuned.own_time = gain->own_time;
  }
  return tuned;
}

std::vector<TuneSweep> tune_sweeps(std::span<const Run> runs) {
  std::vector<TuneSweep> sweeps;
  std::map<std::tuple<std::string_view, Op>, std::size_t> places;
  for (const Run& run : runs) {
    if (!run.tune || !run.op) continue;
    auto [place, is_new] = places.try_emplace({run.source, *run.op}, sweeps.size());
    // A file may be named twice, or hold the runs of several launches.
    if (!is_new && !is_forced(run) && sweeps[place->second].own != nullptr) place->second = sweeps.size();
    TuneSweep& sweep = place->second == sweeps.size() ? sweeps.emplace_back() : sweeps[place->second];
    if (is_forced(run)) {
      sweep.forced.push_back(&run);
    } else {
      sweep.own = &run;
    }
    sweep.has_wrong_data |= has_wrong_row(&run);
  }
  std::erase_if(sweeps, [](const TuneSweep& sweep) { return sweep.own == nullptr || sweep.own->rows.empty(); });
  for (TuneSweep& sweep : sweeps) {
    for (const Row& row : sweep.own->rows) {
      if (row.out_of_place.time <= Seconds()) continue;
      sweep.sizes.emplace_back(tuned_size(*sweep.own, row)).gain.counts &= !sweep.has_wrong_data;
    }
  }
  return sweeps;
}

Overlay overlay_of(const TuneSweep& sweep, bool with_channels) {
  Overlay overlay{{{"NCCL's choice", sweep.own}}};
  for (const Run* run : sweep.forced) {
    const TuneVariant& variant = *run->tune->forced;
    if (with_channels || variant.channels == 0) overlay.curves.push_back({variant_name(variant), run});
  }
  return overlay;
}

std::vector<Overlay> overlays_by_environment(std::span<const Run> runs) {
  using Job = std::tuple<Op, std::optional<int>, std::optional<int>, std::vector<std::string>>;
  std::map<Job, std::map<std::string, const Run*>> jobs;
  for (const Run& run : runs) {
    if (run.tune || !run.op || !run.on_gpus || run.pattern != Pattern::All || run.rows.size() < 2) continue;
    std::vector<std::string> hosts = run.hosts;
    std::ranges::sort(hosts);
    jobs[{*run.op, run.ranks, run.groups, std::move(hosts)}].try_emplace(forcing_variables(run), &run);
  }
  std::vector<Overlay> overlays;
  for (const auto& [job, by_setting] : jobs) {
    if (by_setting.size() < 2) continue;
    Overlay& overlay = overlays.emplace_back();
    for (const auto& [setting, run] : by_setting)
      overlay.curves.push_back({setting.empty() ? "no setting shown" : setting, run});
  }
  return overlays;
}

}  // namespace weft::diagnose
