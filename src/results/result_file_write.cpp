#include <fmt/core.h>

#include <cmath>

#include "core/io/json.h"
#include "results/result_file.h"
#include "results/stored_fields.h"

namespace weft::results {
namespace {

struct FieldWriter {
  Json json = Json::object();
  bool keeps_empty = false;

  template <typename T>
  void operator()(const char* key, const T& value, FieldRule rule = {}) {
    bool is_empty = false;
    if constexpr (std::same_as<T, bool>) is_empty = rule.implied == value;
    if constexpr (requires { *value; }) is_empty = !value;
    if constexpr (std::ranges::range<T>) is_empty = value.empty();
    if (!is_empty || rule.always || keeps_empty) json[key] = stored(value);
  }
  static bool is_present(const char* /*key*/, const auto& group) { return group.has_value(); }

  static Json stored(const std::string& text) { return text; }

  template <typename T>
  static Json stored(const T& value) {
    if constexpr (requires { *value; }) {
      return value ? stored(*value) : Json();
    } else if constexpr (std::is_enum_v<T>) {
      return stored_names(value).name(value);
    } else if constexpr (requires(FieldWriter& writer) { for_each_field(value, writer); }) {
      FieldWriter writer{.keeps_empty = std::same_as<T, NcclFacts> || std::same_as<T, NcclHostFacts>};
      for_each_field(value, writer);
      if constexpr (std::same_as<T, Row>) writer.json["size_bytes"] = std::llround(value.size.value());
      return std::move(writer.json);
    } else if constexpr (NamedMap<T>) {
      Json members = Json::object();
      for (const auto& [name, item] : value) members[stored(name).template get<std::string>()] = stored(item);
      return members;
    } else if constexpr (std::same_as<T, std::vector<Seconds>>) {
      // Rounding to the nanosecond halves the file of a job with thousands of ranks.
      Json times = Json::array();
      for (const Seconds time : value) times.push_back(std::round(time.value() * 1e9) / 1e9);
      return times;
    } else if constexpr (std::ranges::range<T>) {
      Json items = Json::array();
      for (const auto& item : value) items.push_back(stored(item));
      return items;
    } else if constexpr (requires { value.second; }) {
      return Json::array({stored(value.first), stored(value.second)});
    } else {
      return value;
    }
  }
};

/// Whether a line of `more_pairs` can hold everything that is particular to this pair.
bool is_plain_pair(const Run& run) {
  if (run.pattern != Pattern::Pairs || !run.complete || run.hosts.size() != 2 || run.rows.size() != 1) return false;
  const Timing& timing = run.rows[0].out_of_place;
  return timing.time > Seconds() && timing.slowest && timing.wrong.value_or(0) == 0 && !timing.slowest_rank &&
         !timing.percentiles && timing.rank_times.empty() && !run.rows[0].in_place && run.rank_info.empty() &&
         run.hops.empty() && run.traffic.empty() && run.versions.empty() && run.settings.empty() &&
         run.environment.empty() && !run.nccl;
}

bool is_sibling_pair(const Run& first, const Run& run) {
  if (!is_plain_pair(first) || !is_plain_pair(run)) return false;
  const Row &a = first.rows[0], &b = run.rows[0];
  return first.op == run.op && first.test == run.test && first.round == run.round && first.alone == run.alone &&
         first.ranks == run.ranks && first.backend == run.backend && first.on_gpus == run.on_gpus && a.size == b.size &&
         a.count == b.count && a.datatype == b.datatype && a.reduction == b.reduction && a.root == b.root &&
         a.iterations == b.iterations && a.out_of_place.wrong == b.out_of_place.wrong && a.algorithm == b.algorithm &&
         a.protocol == b.protocol && a.channels == b.channels && first.nvlink_between_hosts == run.nvlink_between_hosts;
}

}  // namespace

Json nccl_facts_json(const NcclFacts& facts) { return FieldWriter::stored(facts); }

std::string result_entries(std::span<const Run> runs) {
  std::string text;
  for (std::size_t i = 0; i < runs.size();) {
    const Run& first = runs[i++];
    Json json = FieldWriter::stored(first);
    Json siblings = Json::array();
    for (; i < runs.size() && is_sibling_pair(first, runs[i]); ++i) {
      const Timing& timing = runs[i].rows[0].out_of_place;
      siblings.push_back(Json::array({runs[i].hosts[0], runs[i].hosts[1], timing.time, *timing.slowest}));
    }
    if (!siblings.empty()) json["more_pairs"] = std::move(siblings);
    if (!text.empty()) text += ",\n";
    text += dump_json(json, -1);
    text.pop_back();
  }
  return text;
}

std::string result_file_from_entries(std::span<const std::string> entries) {
  std::string text = fmt::format(R"({{"format":"weft-result","version":{},"runs":[)", kResultFileVersion);
  const char* separator = "\n";
  for (const std::string& entry : entries) {
    if (entry.empty()) continue;
    text.append(separator).append(entry);
    separator = ",\n";
  }
  return text += "\n]}\n";
}

std::string result_file_text(std::span<const Run> runs) {
  return result_file_from_entries(std::array{result_entries(runs)});
}

}  // namespace weft::results
