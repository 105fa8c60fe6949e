#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/io/json.h"
#include "results/environment.h"
#include "results/result_file.h"
#include "results/stored_fields.h"

namespace weft::results {
namespace {

[[noreturn]] void refuse(const char* key, std::string_view kind) {
  throw InputError(fmt::format("'{}' must be {}", key, kind));
}

/// Reads the fields of one object. A value of the wrong type is an error that names its key; null counts as absent.
struct FieldReader {
  const Json& json;
  bool lenient = false;

  [[nodiscard]] const Json* find(const char* key) const {
    const auto found = json.find(key);
    return found == json.end() || found->is_null() ? nullptr : &*found;
  }

  template <typename T>
  void operator()(const char* key, T& target, FieldRule rule = {}) const {
    if constexpr (std::same_as<T, bool>) target = rule.implied.value_or(target);
    rule.lenient = rule.lenient || lenient;
    const Json* value = find(key);
    if (value == nullptr && rule.required) throw InputError(fmt::format("'{}' is missing", key));
    if (value != nullptr) attempt(rule, [&] { target = loaded<T>(*value, key, rule); });
  }
  bool is_present(const char* key, auto& group) const {
    if (find(key) != nullptr) group.emplace();
    return group.has_value();
  }

  static void attempt(const FieldRule& rule, auto load) {
    try {
      load();
    } catch (const InputError&) {
      if (!rule.lenient) throw;
    }
  }

  template <typename T>
  static T loaded(const Json& value, const char* key, const FieldRule& rule = {}) {
    if constexpr (std::same_as<T, std::shared_ptr<const NcclFacts>>) {
      return std::make_shared<NcclFacts>(nccl_facts_from_json(value));
    } else if constexpr (requires { typename T::element_type; }) {
      using Record = std::remove_const_t<typename T::element_type>;
      return std::make_shared<Record>(loaded<Record>(value, key, rule));
    } else if constexpr (requires(T optional) { *optional; }) {
      return loaded<typename T::value_type>(value, key, rule);
    } else if constexpr (std::same_as<T, bool>) {
      if (!value.is_boolean()) refuse(key, "true or false");
      return value.get<bool>();
    } else if constexpr (std::same_as<T, std::string>) {
      if (!value.is_string()) refuse(key, "text");
      return value.get<std::string>();
    } else if constexpr (std::is_enum_v<T>) {
      return stored_names(T()).parse(loaded<std::string>(value, key));
    } else if constexpr (std::is_integral_v<T>) {
      const double number = loaded<double>(value, key), most = std::same_as<T, int> ? rule.most : 9e18;
      if (number != std::floor(number) || number < rule.least || number > most)
        refuse(key, fmt::format("a whole number from {} to {}", rule.least, most));
      return static_cast<T>(number);
    } else if constexpr (std::same_as<T, double> || requires(T quantity) { quantity.value(); }) {
      if (!value.is_number() || value.get<double>() < 0 || value.get<double>() > 1e30)
        refuse(key, "a number, 0 or more");
      return T(value.get<double>());
    } else if constexpr (std::ranges::range<T>) {
      return loaded_container<T>(value, key, rule);
    } else if constexpr (requires(T pair) { pair.second; }) {
      if (!value.is_array() || value.size() < 2) refuse(key, "a list of pairs");
      return {loaded<double>(value[0], key), loaded<typename T::second_type>(value[1], key)};
    } else {
      if (!value.is_object()) refuse(key, "made of objects");
      T record;
      const FieldReader reader{value, rule.lenient};
      for_each_field(record, reader);
      return record;
    }
  }

  template <typename T>
  static T loaded_container(const Json& value, const char* key, const FieldRule& rule) {
    if (NamedMap<T> ? !value.is_object() : !value.is_array()) refuse(key, NamedMap<T> ? "an object" : "a list");
    T items;
    if constexpr (requires { items.capacity(); }) items.reserve(value.size());
    for (auto item = value.begin(); item != value.end(); ++item) {
      attempt(rule, [&] {
        if constexpr (NamedMap<T>) {
          items.emplace(loaded<typename T::key_type>(item.key(), key),
                        loaded<typename T::mapped_type>(*item, key, rule));
        } else {
          items.insert(items.end(), loaded<typename T::value_type>(*item, key, rule));
        }
      });
    }
    return items;
  }
};

/// A line of `more_pairs`: two hosts, the mean time and the slowest rank's. The rest is as in the entry's own pair.
Run loaded_sibling(const Run& first, const Json& line) {
  constexpr const char* kKey = "more_pairs";
  if (first.rows.size() != 1 || !line.is_array() || line.size() < 4 ||
      FieldReader::loaded<double>(line[2], kKey) == 0) {
    refuse(kKey, "a list of [host, host, time, slowest time], beside one row");
  }
  const Row& like = first.rows[0];
  Timing timing{.time = Seconds(line[2].get<double>()),
                .wrong = like.out_of_place.wrong,
                .slowest = Seconds(FieldReader::loaded<double>(line[3], kKey))};
  const double speedup = like.out_of_place.time / timing.time;
  if (like.out_of_place.algbw) timing.algbw = *like.out_of_place.algbw * speedup;
  if (like.out_of_place.busbw) timing.busbw = *like.out_of_place.busbw * speedup;
  Run run{first.source, first.tool, first.backend, first.on_gpus, first.op, first.test};
  run.pattern = first.pattern;
  run.round = first.round;
  run.alone = first.alone;
  run.ranks = first.ranks;
  run.nodes = first.nodes;
  run.nvlink_between_hosts = first.nvlink_between_hosts;
  run.hosts = {FieldReader::loaded<std::string>(line[0], kKey), FieldReader::loaded<std::string>(line[1], kKey)};
  run.rows.push_back({like.size, like.count, like.datatype, like.reduction, like.root, like.iterations, like.algorithm,
                      like.protocol, like.channels, timing});
  return run;
}

void require_whole_rehearsal(const Rehearsal& rehearsal, std::size_t ranks) {
  const auto is_rank = [&](int rank) { return std::cmp_less(rank, ranks); };
  const auto is_time = [](Seconds time) { return time > Seconds(); };
  const auto is_whole = [&](const RehearsedSteps& steps) {
    return is_time(steps.predicted) && std::ranges::all_of(steps.times, is_time) &&
           steps.micro_batches <= rehearsal.micro_batches;
  };
  if (!is_time(rehearsal.predicted) || rehearsal.steps.empty() || !std::ranges::all_of(rehearsal.steps, is_whole))
    refuse("steps", "a list of parts of the step, with times above zero");
  bool has_ranks = rehearsal.compute.empty() || rehearsal.compute.size() == ranks;
  for (const RehearsedTraffic& traffic : rehearsal.traffic) {
    has_ranks &= !traffic.groups.empty();
    for (const RehearsedGroup& group : traffic.groups)
      has_ranks &= !group.ranks.empty() && std::ranges::all_of(group.ranks, is_rank);
  }
  for (const LinkProbe& probe : rehearsal.links) has_ranks &= is_rank(probe.from) && is_rank(probe.to);
  if (!has_ranks) throw InputError("the rehearsal's ranks are not those of 'rank_info'");
}

void load_entry(Json& entry, const std::string& source, std::vector<Run>& runs) {
  const std::size_t first = runs.size();
  Run& run = runs.emplace_back(FieldReader::loaded<Run>(entry, "runs"));
  run.source = source;
  for (const Hop& hop : run.hops) {
    if (std::cmp_greater_equal(std::max(hop.from_rank, hop.to_rank), run.rank_info.size())) {
      throw InputError("a hop names a rank that 'rank_info' lacks");
    }
  }
  if (run.rehearsal) require_whole_rehearsal(*run.rehearsal, run.rank_info.size());
  if (const Json* siblings = FieldReader{entry}.find("more_pairs")) {
    for (const Json& line : *siblings) runs.push_back(loaded_sibling(runs[first], line));
  }
  entry = nullptr;  // Freeing the entry's tree leaves its memory to the runs that follow.
}

void require_known_version(const FieldReader& file) {
  std::string format;
  int version = 0;
  file("format", format);
  if (format != "weft-result") throw InputError("it is not one of weft's result files");
  file("version", version, {.required = true, .least = 1});
  if (version > kResultFileVersion) {
    throw InputError(fmt::format("it is a result file of version {}, and this weft reads up to {}; use a newer weft",
                                 version, kResultFileVersion));
  }
}

}  // namespace

NcclFacts nccl_facts_from_json(const Json& json) {
  auto facts = json.is_object() ? FieldReader::loaded<NcclFacts>(json, "nccl", {.lenient = true}) : NcclFacts();
  std::erase_if(facts.variables, [](const auto& entry) { return !is_recorded_variable(entry.first); });
  return facts;
}

std::vector<Run> parse_result_file(std::string_view text, const std::string& source) {
  Json json = parse_json(text, source);
  std::vector<Run> runs;
  std::size_t entry_number = 0;
  try {
    require_known_version({json});
    Json& entries = json["runs"];
    if (!entries.is_array()) refuse("runs", "a list");
    std::size_t count = entries.size();
    for (const Json& entry : entries) count += entry.contains("more_pairs") ? entry["more_pairs"].size() : 0;
    runs.reserve(count);
    for (Json& entry : entries) {
      ++entry_number;
      load_entry(entry, source, runs);
    }
  } catch (const InputError& error) {
    const std::string place = entry_number > 0 ? fmt::format("entry {} of 'runs': ", entry_number) : "";
    throw InputError(fmt::format("{}: {}{}", printable(source), place, error.what()));
  }
  return runs;
}

}  // namespace weft::results
