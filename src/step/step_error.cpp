// A range is the prediction times exp(-faster) to exp(slower). Its sources of error are taken as independent, so their
// reaches add as squares: that of measured runs like this one, and one more for each thing that no such run has.

#include "step/step_error.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/text.h"
#include "core/unit_text.h"

namespace weft::step {
namespace {

/// Errors that all layouts of a job share cancel in a comparison, which leaves about this share of the whole.
constexpr double kRankingShare = 0.5;

// Judgements, since no run can be left out to measure them.
constexpr double kUnfittedReach = 0.3;  ///< Where the fit has recorded nothing.
constexpr double kPairingReach = 0.1;
constexpr double kModeReach = 0.12;
constexpr double kLayerReach = 0.2;
/// For each doubling of the GPUs past the usual. Such jobs suffer more from stragglers, and get more tuning.
constexpr double kScaleReach = 0.1;

std::optional<double> recorded(const ConstantTable& table, const char* section, std::string_view name) {
  const auto values = table.find(section);
  if (values == table.end()) return std::nullopt;
  const auto value = values->second.find(std::string(name));
  return value == values->second.end() ? std::nullopt : std::optional(value->second);
}

double reach_of(const ConstantTable& table, const char* side, RunTrait::Kind kind) {
  switch (kind) {
    case RunTrait::Kind::Gpu: return recorded(table, side, kNewGpuKey).value_or(kUnfittedReach);
    case RunTrait::Kind::Architecture: return kUnfittedReach;
    case RunTrait::Kind::Framework: return recorded(table, side, kNewFrameworkKey).value_or(kUnfittedReach);
    case RunTrait::Kind::Pairing: return kPairingReach;
    case RunTrait::Kind::Layer: return kLayerReach;
    default: return kModeReach;
  }
}

std::string basis_of(const parallel::Job& job, std::span<const RunTrait> traits,
                     const std::optional<std::string>& scale) {
  constexpr std::array kClassWords{"dense models", "mixtures of experts", "LoRA"};
  std::vector<std::string> parts, reasons;
  for (const RunTrait& trait : traits) {
    if (trait.kind == RunTrait::Kind::Gpu)
      reasons.push_back(fmt::format("the GPU ({}) is unmeasured", printable(job.gpu().name)));
    if (trait.kind > RunTrait::Kind::Architecture) parts.push_back(trait.words);
  }
  if (!parts.empty()) reasons.push_back("no measured run has " + join_words(parts, "or"));
  if (scale) reasons.push_back(*scale);
  if (!reasons.empty()) return "that is wider than usual, because " + join_words(reasons, "and");
  return fmt::format("nine in ten measured runs of {} fell in such a range, when they were left out of the fit",
                     kClassWords.at(static_cast<std::size_t>(run_class(job))));
}

}  // namespace

std::vector<RunTrait> unmeasured_traits(const parallel::Job& job, const parallel::Layout& layout,
                                        const ConstantTable& table) {
  std::vector<RunTrait> traits = run_traits(job, layout);
  std::erase_if(traits, [&](const RunTrait& trait) { return recorded(table, kTrustedRunsKey, trait.key).has_value(); });
  // What is new only because the framework or the architecture is, has been counted with that.
  const auto has = [&](RunTrait::Kind kind) { return std::ranges::count(traits, kind, &RunTrait::kind) > 0; };
  const bool new_framework = has(RunTrait::Kind::Framework), new_architecture = has(RunTrait::Kind::Architecture);
  std::erase_if(traits, [&](const RunTrait& trait) {
    if (trait.kind == RunTrait::Kind::Pairing) return new_framework || new_architecture;
    const bool names_architecture =
        trait.kind > RunTrait::Kind::Pairing && trait.key.find(job.gpu().architecture->name) != std::string::npos;
    if (new_architecture && names_architecture) return true;
    return new_framework && trait.kind == RunTrait::Kind::Mode;
  });
  return traits;
}

StepError step_error(const parallel::Job& job, const parallel::Layout& layout, const ConstantTable& table) {
  const std::string_view kind = kRunClassNames.name(run_class(job));
  const std::vector<RunTrait> traits = unmeasured_traits(job, layout, table);
  const auto usual = [&](const char* side) { return recorded(table, side, kind).value_or(kUnfittedReach); };
  const auto widened = [&](const char* side) {
    double reach = usual(side);
    for (const RunTrait& trait : traits) reach = std::hypot(reach, reach_of(table, side, trait.kind));
    return reach;
  };

  const double usual_gpus =
      std::max<double>(recorded(table, kUsualGpusKey, kind).value_or(1), job.cluster.gpus_per_node);
  const double doublings = std::max(0.0, std::log2(job.gpus / usual_gpus));
  const double faster = std::hypot(widened(kFasterKey), kScaleReach * doublings);
  const double slower = std::hypot(widened(kSlowerKey), kScaleReach * doublings);
  std::optional<std::string> scale;
  if (doublings > 0)
    scale = fmt::format("few measured runs of its kind have over {}", counted(std::llround(usual_gpus), "GPU"));

  const double widening = (faster + slower) / (usual(kFasterKey) + usual(kSlowerKey));
  const double typical = recorded(table, kErrorsKey, kind).value_or(kUnfittedReach / 2) * widening;
  return {typical,           typical * kRankingShare, traits.empty(), basis_of(job, traits, scale),
          std::exp(-faster), std::exp(slower)};
}

}  // namespace weft::step
