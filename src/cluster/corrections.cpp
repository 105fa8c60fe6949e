#include "cluster/corrections.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <utility>

#include "cluster/cluster_file.h"
#include "cluster/fields.h"
#include "core/unit_text.h"

namespace weft::cluster {
namespace {

constexpr std::size_t kMostCurves = 10'000, kMostCurvePoints = 1000;

/// "64KiB 1.1", "64KiB 1.1 2.3" or "1GiB+ 1.02". Returns whether the size has the plus.
bool read_point(const std::string& text, CorrectionPoint& point) {
  std::vector<std::string_view> words = split(text, ' ');
  std::erase(words, std::string_view());
  if (words.size() < 2 || words.size() > 3) {
    throw InputError(in_quotes(text) + " is not a size and one or two factors, such as '64KiB 1.1'");
  }
  const bool holds_above = words[0].ends_with('+');
  if (holds_above) words[0].remove_suffix(1);
  const auto factor = kinds::number(1 / kLargestCorrection, kLargestCorrection).parse;
  point = {parse_size(words[0]), factor(std::string(words[1])), factor(std::string(words.back()))};
  return holds_above;
}

/// `shape` is such as "8x4", and `method` such as "tree/LL" or "nvls".
CorrectionCurve read_curve(Op op, std::string_view shape, std::string_view method, const Setting& setting) {
  const std::vector<std::string_view> counts = split(shape, 'x'), names = split(method, '/');
  if (counts.size() != 2) throw InputError(in_quotes(shape) + " is not nodes and ranks on each, such as 8x4");
  if (names.size() > 2) throw InputError(in_quotes(method) + " is not an algorithm and a protocol, such as tree/LL");
  const auto count = kinds::whole(1, kMaxGpus).parse;
  CorrectionCurve curve{op, count(std::string(counts[0])), count(std::string(counts[1])),
                        kAlgorithmNames.parse(names[0])};
  if (curve.islands > kMaxGpus / curve.ranks_per_island)
    throw InputError(fmt::format("{} is past the limit of {} ranks", in_quotes(shape), format_integer(kMaxGpus)));
  if (names.size() == 2) curve.protocol = kProtocolNames.parse(names[1]);
  if (setting.items.empty() || setting.items.size() > kMostCurvePoints)
    throw InputError(fmt::format("give from 1 to {} sizes", format_integer(kMostCurvePoints)));
  for (const std::string& item : setting.items) {
    if (curve.holds_above) throw InputError("only the last size may have a '+'");
    const Bytes before = curve.points.empty() ? Bytes() : curve.points.back().size;
    curve.holds_above = read_point(item, curve.points.emplace_back());
    if (curve.points.back().size <= before)
      throw InputError(in_quotes(item) + " is out of order; sizes must be above zero, and rise");
  }
  return curve;
}

/// Sizes must read back exactly, or two that are close could become one.
std::string exact_size(Bytes size) {
  const auto bytes = static_cast<long long>(size.value());
  for (const auto& [shift, unit] : {std::pair{30, "GiB"}, {20, "MiB"}, {10, "KiB"}}) {
    if (bytes % (1LL << shift) == 0) return fmt::format("{}{}", bytes >> shift, unit);
  }
  return std::to_string(bytes);
}

SettingLine curve_line(const CorrectionCurve& curve) {
  std::string key = fmt::format("{}{}.{}x{}.{}", kCorrectionsPrefix, kOpNames.name(curve.op), curve.islands,
                                curve.ranks_per_island, kAlgorithmNames.name(curve.algorithm));
  if (curve.protocol != Protocol::Simple) key += fmt::format("/{}", kProtocolNames.name(curve.protocol));
  std::vector<std::string> items;
  for (const CorrectionPoint& point : curve.points) {
    const bool holds_above = curve.holds_above && &point == &curve.points.back();
    items.push_back(fmt::format("{}{} {:.4g}", exact_size(point.size), holds_above ? "+" : "", point.factor));
    if (point.as_chosen != point.factor) items.back() += fmt::format(" {:.4g}", point.as_chosen);
  }
  return {key, "[" + join(items, ", ") + "]"};
}

}  // namespace

void Corrections::add(CorrectionCurve curve) {
  const auto place = std::ranges::lower_bound(curves, curve.key(), {}, &CorrectionCurve::key);
  if (place != curves.end() && place->key() == curve.key()) {
    *place = std::move(curve);
  } else {
    curves.insert(place, std::move(curve));
  }
}

const Corrections* usable_corrections(const Cluster& cluster) {
  const Corrections* corrections = cluster.calibration.corrections.get();
  return corrections != nullptr && corrections->on_gpus == cluster.gpu.has_value() ? corrections : nullptr;
}

void mark_changed_hardware(const Cluster& before, const Cluster& after, Corrections& corrections) {
  if (before.gpu && after.gpu && before.gpu->architecture != after.gpu->architecture) corrections.changed_since = "gpu";
  std::string of_network = before.nic_kind != after.nic_kind ? "nic_kind" : "";
  for (const auto& [parameter, value] : before.achieved) {
    const ParameterInfo& info = fitted_parameter_info(parameter);
    const auto now = after.achieved.find(parameter);
    if (info.unit == ParameterInfo::Unit::Duration || now == after.achieved.end()) continue;
    if (std::max(now->second / value, value / now->second) > kOtherNetworkFactor) of_network = info.key;
  }
  if (!of_network.empty()) corrections = {.on_gpus = corrections.on_gpus, .changed_since = of_network};
}

void read_correction(Corrections& corrections, const Setting& setting) {
  const std::string_view key = std::string_view(setting.key).substr(kCorrectionsPrefix.size());
  const std::vector<std::string_view> path = split(key, '.');
  if (key == "on_gpus") {
    corrections.on_gpus = kinds::yes_or_no().parse(setting.value);
  } else if (key == "nic_load") {
    corrections.nic_load = kinds::share().parse(setting.value);
  } else if (path.size() == 2 && (path[1] == "faster" || path[1] == "slower")) {
    Misses& both = corrections.misses[kOpNames.parse(path[0])];
    BySizeClass& misses = path[1] == "faster" ? both.faster : both.slower;
    std::ranges::copy(kinds::list(kinds::number(0, 10), misses.size()).parse(setting.value), misses.begin());
  } else if (path.size() == 2 && path[1] == "by_whole_size") {
    const Op op = kOpNames.parse(path[0]);
    corrections.by_whole_size.erase(op);
    if (kinds::yes_or_no().parse(setting.value)) corrections.by_whole_size.insert(op);
  } else if (path.size() == 3) {
    corrections.add(read_curve(kOpNames.parse(path[0]), path[1], path[2], setting));
    if (corrections.curves.size() > kMostCurves)
      throw InputError(fmt::format("there are more than the limit of {} corrections", format_integer(kMostCurves)));
  } else {
    throw InputError(
        "the keys here are on_gpus, nic_load, OP.faster, OP.slower, OP.by_whole_size and such as all_reduce.8x4.ring");
  }
}

std::vector<SettingLine> correction_lines(const Corrections& corrections) {
  const std::string prefix(kCorrectionsPrefix);
  std::vector<SettingLine> lines{{prefix + "on_gpus", kinds::yes_or_no().format(corrections.on_gpus)}};
  if (corrections.nic_load) lines.push_back({prefix + "nic_load", kinds::share().format(*corrections.nic_load)});
  for (const auto& [op, misses] : corrections.misses) {
    const auto list = kinds::list(kinds::number(0, 10)).format;
    const std::string parent = fmt::format("{}{}.", prefix, kOpNames.name(op));
    lines.push_back({parent + "faster", list({misses.faster.begin(), misses.faster.end()})});
    lines.push_back({parent + "slower", list({misses.slower.begin(), misses.slower.end()})});
  }
  for (const Op op : corrections.by_whole_size)
    lines.push_back({fmt::format("{}{}.by_whole_size", prefix, kOpNames.name(op)), "true"});
  for (const CorrectionCurve& curve : corrections.curves) lines.push_back(curve_line(curve));
  return lines;
}

}  // namespace weft::cluster
