#include <fmt/core.h>

#include "core/io/files.h"
#include "core/io/json.h"
#include "node/profile/gpu_profile.h"

namespace weft::node {
namespace {

constexpr const char* kProfileFormat = "weft-profile";
constexpr int kProfileVersion = 1;
constexpr std::size_t kMostProfileRows = 10'000;
constexpr EnumNames<std::size_t, 10> kShapeGroups{
    "group", {"layer", "square", "waves", "depth", "unaligned", "attention", "long", "experts", "scaled", "adapter"}};

// The format, described once. `file` is a ProfileWriter or a ProfileReader.

void timing_fields(auto& file, KernelTiming& timing) {
  file.field("time_s", timing.time);
  file.field("power_watts", timing.power);
  file.field("clock_mhz", timing.clock_mhz);
}

void row_fields(auto& file, ElementwiseTiming& timing) { file.field("traffic_bytes", timing.traffic); }

void row_fields(auto& file, MixTiming& timing) { file.field("matmul_share", timing.gemm_share); }

void row_fields(auto& file, GemmTiming& timing) {
  file.choice("group", timing.group, kShapeGroups);
  file.choice("precision", timing.gemm.type, kGemmPrecisionNames);
  file.choice("pass", timing.gemm.pass, kGemmPassNames);
  file.field("m", timing.gemm.m);
  file.field("n", timing.gemm.n);
  file.field("k", timing.gemm.k);
  file.field("batch", timing.gemm.batch);
  timing.gemm.grouped = timing.group == "experts";
}

void profile_fields(auto& file, GpuProfile& profile) {
  auto device = file.object("device");
  device.field("name", profile.device.name);
  device.field("pci_address", profile.device.pci_address);
  device.field("compute_capability", profile.device.compute_capability);
  device.field("multiprocessors", profile.device.multiprocessors);
  device.field("memory_bytes", profile.device.memory);
  device.field("l2_cache_bytes", profile.device.l2_cache);
  device.field("power_cap_watts", profile.power_cap);
  device.field("driver_version", profile.driver_version);
  device.field("cuda_version", profile.device.cuda_version);
  device.field("cublas_version", profile.device.cublas_version);
  file.field("highest_temperature_c", profile.highest_temperature_c);
  file.field("throttle_reasons", profile.throttle_reasons);
  file.field("queued_launch_s", profile.queued_launch);
  file.field("host_launch_s", profile.host_launch);
  auto power = file.object("power");
  power.field("idle_watts", profile.power.idle);
  power.field("launch_bound_watts", profile.power.launch_bound);
  power.field("memory_bound_watts", profile.power.memory_bound);
  power.field("bf16_watts", profile.power.bf16);
  power.field("fp8_watts", profile.power.fp8);
  file.rows("elementwise", profile.elementwise);
  file.rows("mixes", profile.mixes);
  file.rows("bursts", profile.bursts);
  file.rows("sustained", profile.sustained);
  // These came later, and a file need not have them.
  if (file.has("host_copies", profile.to_host || profile.from_host)) {
    auto copies = file.object("host_copies");
    copies.field("to_host_bytes_per_s", profile.to_host);
    copies.field("from_host_bytes_per_s", profile.from_host);
  }
  if (file.has("variants", !profile.variants.empty())) file.rows("variants", profile.variants);
}

struct ProfileWriter {
  Json& json;

  static bool has(const char* /*key*/, bool is_measured) { return is_measured; }
  /// The result is valid until this object gets another key.
  ProfileWriter object(const char* key) { return {json[key]}; }
  void field(const char* key, const auto& value) { json[key] = value; }
  template <typename Value>
  void field(const char* key, const std::optional<Value>& value) {
    json[key] = or_null(value);
  }
  void choice(const char* key, const std::string& name, const auto& /*names*/) { json[key] = name; }
  void choice(const char* key, const auto& value, const auto& names) { json[key] = names.name(value); }

  void rows(const char* key, auto& timings) {
    Json& list = json[key] = Json::array();
    for (auto& timing : timings) {
      ProfileWriter row{list.emplace_back()};
      row_fields(row, timing);
      timing_fields(row, timing);
    }
  }
};

/// Reads one object of the file. Its errors name the key.
struct ProfileReader {
  const Json& json;
  std::string where;

  [[nodiscard]] bool has(const char* key, bool /*is_measured*/) const { return json.contains(key); }

  [[nodiscard]] ProfileReader object(const char* key) const {
    if (!at(key).is_object()) refuse(key, "an object");
    return {at(key), where + key + "."};
  }

  void rows(const char* key, auto& timings) const {
    if (!at(key).is_array() || at(key).size() > kMostProfileRows) refuse(key, "a list of at most 10,000 rows");
    for (const Json& item : at(key)) {
      const ProfileReader row{item, fmt::format("{}{}[{}].", where, key, timings.size())};
      timing_fields(row, timings.emplace_back());
      row_fields(row, timings.back());
    }
  }

  void field(const char* key, std::string& text) const {
    if (!at(key).is_string()) refuse(key, "text");
    at(key).get_to(text);
  }

  void field(const char* key, std::vector<std::string>& texts) const {
    const auto is_text = [](const Json& item) { return item.is_string(); };
    if (!at(key).is_array() || !std::all_of(at(key).begin(), at(key).end(), is_text)) refuse(key, "a list of texts");
    at(key).get_to(texts);
  }

  /// An `int`, a `double` or a quantity, which must be above 0.
  template <typename Value>
  void field(const char* key, Value& number) const {
    constexpr bool kWhole = std::is_same_v<Value, int>;
    const double value = (kWhole ? at(key).is_number_integer() : at(key).is_number()) ? at(key).get<double>() : 0;
    if (value < 1e-9 || value > (kWhole ? 1e7 : 1e15))
      refuse(key, kWhole ? "a whole number above 0" : "a number above 0");
    number = static_cast<Value>(value);
  }

  template <typename Value>
  void field(const char* key, std::optional<Value>& value) const {
    if (json.contains(key) && !at(key).is_null()) field(key, value.emplace());
  }

  template <typename Value>
  void choice(const char* key, Value& value, const auto& names) const {
    std::string name;
    field(key, name);
    const auto found = names.find(name);
    if (!found) refuse(key, join_words(names.all(), "or"));
    if constexpr (std::is_enum_v<Value>) {
      value = *found;
    } else {
      value = names.name(*found);
    }
  }

  [[nodiscard]] const Json& at(const char* key) const {
    if (!json.contains(key)) throw InputError(fmt::format("{}{} is missing", where, key));
    return json[key];
  }

  [[noreturn]] void refuse(const char* key, std::string_view wanted) const {
    throw InputError(fmt::format("{}{} must be {}", where, key, wanted));
  }
};

}  // namespace

Json profile_json(GpuProfile profile) {
  Json json = {{"format", kProfileFormat}, {"version", kProfileVersion}};
  ProfileWriter file{json};
  profile_fields(file, profile);
  return json;
}

GpuProfile parse_profile(std::string_view text, const std::string& source) {
  const Json json = parse_json(text, source);
  const std::string name = printable(source);
  if (!json.contains("format") || json["format"] != kProfileFormat) {
    throw InputError(name + ": not a GPU profile; give the output of 'weft profile --json'");
  }
  const ProfileReader file{json, name + ": "};
  int version = 0;
  file.field("version", version);
  if (version > kProfileVersion) {
    throw InputError(fmt::format("{}: profile format {} is newer than this weft reads; upgrade weft", name, version));
  }
  GpuProfile profile;
  profile_fields(file, profile);
  return profile;
}

GpuProfile read_profile(const std::string& path) { return parse_profile(read_text_file(path, mebibytes(16)), path); }

}  // namespace weft::node
