#include "calibrate/network_fit.h"

#include <fmt/core.h>

#include <cmath>
#include <filesystem>
#include <memory>
#include <set>

#include "calibrate/correction_fit.h"
#include "calibrate/held_out_scale.h"
#include "cluster/cluster_file.h"
#include "core/statistics.h"
#include "core/unit_text.h"
#include "core/wire_bytes.h"
#include "diagnose/hardware.h"

namespace weft::calibrate {
namespace {
using namespace cluster;

/// A run that takes this much longer than the others imply met some fault of its own.
constexpr double kUnexplained = 2.5;
constexpr double kPoorFit = 0.15, kLowEfficiency = 0.6;
/// Healthy clusters reach from half of a ring's rate up in an all-to-all.
constexpr double kLowAllToAllEfficiency = 0.4;
constexpr std::size_t kMostSourcesKept = 20, kMostReasonsShown = 8, kMostSamples = 512;

[[noreturn]] void refuse_all(const std::vector<SkippedRun>& skipped) {
  std::string text = "no run can be used for a calibration:";
  for (std::size_t i = 0; i < std::min(skipped.size(), kMostReasonsShown); ++i) {
    text += printable(skipped[i].source + ": " + skipped[i].reason).insert(0, "\n  ");
  }
  if (skipped.size() > kMostReasonsShown) text += fmt::format("\n  and {} more", skipped.size() - kMostReasonsShown);
  throw InputError(text);
}

ParameterFit fit_without_outliers(const Cluster& start, Samples& gathered) {
  while (true) {
    ParameterFit fit = fit_parameters(start, gathered.samples);
    const auto is_outlier = [&](const Sample& sample) {
      return !sample.is_limited_by_protocol() && sample.slowdown(fit.cluster) > kUnexplained;
    };
    if (std::ranges::none_of(gathered.samples, is_outlier) || std::ranges::all_of(gathered.samples, is_outlier))
      return fit;
    for (const Sample& sample : gathered.samples) {
      if (!is_outlier(sample)) continue;
      const std::string ratio = format_number(sample.slowdown(fit.cluster));
      for (const results::Run* run : sample.runs) {
        gathered.skipped.push_back(skipped_run(*run, "it took " + ratio + " times as long as the other runs imply"));
      }
    }
    std::erase_if(gathered.samples, is_outlier);
  }
}

std::string forced_words(const network::Benchmark& benchmark) {
  std::vector<std::string> words;
  if (benchmark.algorithm) words.emplace_back(kAlgorithmNames.name(*benchmark.algorithm));
  if (benchmark.protocol) words.emplace_back(kProtocolNames.name(*benchmark.protocol));
  return join(words, " ");
}

void score_runs(std::span<const Sample> samples, NetworkFit& fit) {
  std::map<const results::Run*, FittedRun> in_order;
  std::vector<double> errors;
  for (const Sample& sample : samples) {
    const network::BenchmarkModel model = sample.model.retuned(fit.cluster);
    for (const results::Run* run : sample.runs) {
      const std::vector<MeasuredSize> sizes = measured_sizes(*run);
      std::vector<double> before, after;
      for (const MeasuredSize& each : sizes) {
        before.push_back(std::abs(sample.model.predict(each.size).time / each.time - 1));
        after.push_back(std::abs(model.predict(each.size).time / each.time - 1));
      }
      errors.insert(errors.end(), after.begin(), after.end());
      const network::Prediction largest = model.predict(sizes.back().size);
      in_order[run] = {run->source,
                       *run->op,
                       *run->ranks,
                       *run->nodes,
                       static_cast<int>(sizes.size()),
                       median(before),
                       median(after),
                       std::ranges::max(after),
                       largest.size,
                       largest.time / sizes.back().time - 1,
                       largest.algorithm,
                       forced_words(sample.benchmark)};
    }
  }
  for (auto& [run, scored] : in_order) fit.runs.push_back(std::move(scored));
  fit.median_error = median(errors);
}

/// Widens the recorded range of an earlier calibration to cover these runs.
void record_reach(NetworkFit& fit) {
  const auto add_once = [](auto& list, const auto& item) {
    if (std::ranges::find(list, item) == list.end()) list.push_back(item);
  };
  CalibrationRange& reach = fit.cluster.calibration;
  std::set<std::string> sources;
  for (const FittedRun& run : fit.runs) {
    sources.insert(run.source);
    add_once(reach.operations, run.op);
    reach.nodes = std::max(reach.nodes.value_or(0), run.nodes);
    reach.size = std::max(reach.size.value_or(Bytes()), run.largest_size);
  }
  reach.error = std::round(fit.median_error * 1000) / 1000;
  const bool by_folder = sources.size() > kMostSourcesKept;
  for (const std::filesystem::path source : sources) {
    add_once(fit.cluster.calibrated_from,
             by_folder && source.has_parent_path() ? source.parent_path().string() : source.string());
  }
  fit.cluster.nodes = std::max(fit.cluster.nodes, *reach.nodes);
}

void add_remarks(const Cluster& start, NetworkFit& fit) {
  const auto note_change = [&](const char* change, const auto& before, const auto& after, const auto& table) {
    std::vector<std::string> names;
    for (const auto value : after) names.emplace_back(table.name(value));
    if (before != after)
      fit.notes.push_back(fmt::format("the runs fit best if NCCL {} {} here", change, join_words(names, "and")));
  };
  note_change("uses only", start.nccl.protocols, fit.cluster.nccl.protocols, kProtocolNames);
  note_change("chooses only among", start.nccl.algorithms, fit.cluster.nccl.algorithms, kAlgorithmNames);
  for (const ParameterEstimate& each : fit.parameters) {
    const bool is_link = each.parameter == FittedParameter::NicEfficiency ||
                         each.parameter == FittedParameter::ScaleUpEfficiency ||
                         (each.parameter == FittedParameter::FabricEfficiency && each.determined);
    const double least = is_link                                                 ? kLowEfficiency
                         : each.parameter == FittedParameter::AllToAllEfficiency ? kLowAllToAllEfficiency
                                                                                 : 0;
    if (each.parameter == FittedParameter::NicEfficiency && !each.determined) {
      fit.notes.emplace_back(
          "no run was limited by the NICs; add an all-gather of large sizes that leaves the NVLink domain");
    } else if (each.determined && each.value < least) {
      fit.warnings.push_back(
          fmt::format("{} is only {}. Either the cluster file overstates the hardware, or the runs met a "
                      "fault that plans will now assume; 'weft report' looks for one",
                      fitted_parameter_info(each.parameter).key, format_percent(each.value)));
    }
  }
  const auto poor = std::ranges::count_if(fit.runs, [](const FittedRun& run) {
    // The rates of LL and LL128 are those of NCCL's tables, and only the corrections follow them.
    return std::abs(run.error_at_largest) > kPoorFit && run.forced.find("LL") == std::string::npos;
  });
  if (poor > 0) {
    fit.warnings.push_back(
        fmt::format("the model misses {} by more than {} at the largest size, which only the corrections make up for",
                    counted(poor, "run"), format_percent(kPoorFit)));
  }
}

/// A tree on NICs at half their rate takes as long as a ring on healthy ones. With no other run to tell the two apart,
/// the fit takes the cluster to be healthy, as the user's choice to calibrate on it implies. Returns what was assumed.
std::string assume_rings(std::span<results::Run> runs, const diagnose::Report& report) {
  std::vector<results::Run*> rings;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const diagnose::Assessment& assessment = report.assessments[i];
    if (!assessment.utilization || assessment.algorithm == Algorithm::Direct) continue;
    if (!assessment.fits_ring) return "";
    rings.push_back(&runs[i]);
  }
  for (results::Run* run : rings) run->algorithm = Algorithm::Ring;
  if (rings.empty()) return "";
  return rings[0]->source + " fits a ring, not NCCL's usual choice, and is taken as one; --algo says otherwise";
}

}  // namespace

NetworkFit fit_network(const Cluster& given, std::vector<results::Run> runs) {
  Cluster start = given;
  start.calibration.corrections.reset();
  if (parameter_applies(FittedParameter::NvlsEfficiency, start) && std::ranges::all_of(runs, diagnose::has_nvls_off))
    diagnose::switch_nvls_off(start);
  const diagnose::Report report = diagnose::diagnose(runs, &start);
  const std::string ring_note = assume_rings(runs, report);
  Samples gathered = gather_samples(start, runs);
  if (!ring_note.empty()) gathered.assumptions.push_back(ring_note);
  if (gathered.samples.empty()) refuse_all(gathered.skipped);
  if (gathered.samples.size() > kMostSamples) {
    throw InputError(
        fmt::format("the runs are of {} different benchmarks, past the limit of {}; a few at each scale are enough",
                    gathered.samples.size(), kMostSamples));
  }
  const ParameterFit fitted = fit_without_outliers(start, gathered);
  NetworkFit fit{.cluster = fitted.cluster, .set_aside = gathered.skipped, .notes = gathered.assumptions};
  for (const Finding& finding : report.findings) {
    if (finding.code->taints_calibration && finding.severity != Severity::Info)
      fit.warnings.push_back(finding.message + " Plans will assume that; 'weft report' says how to fix it");
  }
  const FittedParameters before(start), after(fit.cluster);
  for (const ParameterInfo& info : all_fitted_parameters()) {
    if (!parameter_applies(info.parameter, start)) continue;
    fit.parameters.push_back({info.parameter, before[info.parameter], after[info.parameter],
                              std::ranges::count(fitted.fitted, info.parameter) > 0});
  }
  score_runs(gathered.samples, fit);
  const bool is_outdated = outdates_corrections(given, fit.cluster);
  if (is_outdated) {
    fit.cluster.calibration = {};
    fit.cluster.calibrated_from.clear();
    fit.warnings.emplace_back(
        "the earlier calibration is of other hardware, or of a network in another state, so its corrections are "
        "dropped. "
        "The parameters that these runs leave open are still its own; start from a file that was never calibrated");
  }
  Corrections corrections = fit_corrections(is_outdated ? start : given, fit.cluster, gathered.samples);
  fit.held_out = hold_out_largest_scale(start, gathered.samples, corrections);
  fit.cluster.calibration.corrections = std::make_shared<const Corrections>(std::move(corrections));
  record_reach(fit);
  add_remarks(start, fit);
  return fit;
}

Cluster guess_cluster(std::span<const results::Run> runs, Notes& notes) {
  diagnose::HardwareFinder finder(nullptr);
  for (const results::Run& run : runs) {
    if (const auto hardware = finder.find(run); hardware && hardware->network_is_known) {
      notes.notice(fmt::format("starting from the preset {}, known in {} by {}", hardware->name, run.source,
                               hardware->recognised_by));
      return *hardware->cluster;
    }
  }
  Cluster hosts{.name = "measured hosts", .description = "Hosts without GPUs; nic_rate is a guess from the runs"};
  BytesPerSecond fastest;  // On the wire.
  for (const results::Run& run : runs) {
    if (run.backend != "mpi" || !run.ranks || !run.nodes || *run.nodes < 1) {
      throw InputError(
          "the runs do not say what the cluster has; give --cluster with a preset such as dgx-h100 ('weft show' "
          "lists them) or a cluster file to start from");
    }
    hosts.nodes = std::max(hosts.nodes, *run.nodes);
    hosts.gpus_per_node = std::max(hosts.gpus_per_node, (*run.ranks + *run.nodes - 1) / *run.nodes);
    const std::vector<MeasuredSize> sizes = measured_sizes(run);
    if (!run.op || sizes.empty()) continue;
    const double share = wire_share(*run.op, Algorithm::Ring, {*run.ranks, *run.nodes});
    fastest = std::max(fastest, sizes.back().size * share / sizes.back().time);
  }
  for (const double gigabits : {0.01, 0.1, 0.2, 0.4, 1.0, 2.5, 10.0, 25.0, 50.0, 100.0, 200.0, 400.0, 800.0, 3200.0}) {
    hosts.nic_rate = gigabits_per_second(fastest > BytesPerSecond() ? gigabits : 10);
    if (hosts.nic_rate * 1.05 >= fastest) break;
  }
  notes.notice(fmt::format("without --cluster, taking the hosts to be on one switch, with one NIC of {} each",
                           format_bit_rate(hosts.nic_rate)));
  return hosts;
}

}  // namespace weft::calibrate
