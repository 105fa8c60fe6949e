#pragma once

// What one training step takes: the records that `StepModel` returns.

#include <array>
#include <cstddef>
#include <string>

#include "core/enum_names.h"
#include "core/units.h"
#include "parallel/placement.h"

namespace weft::step {

/// Where a step's time goes, seen from its busiest pipeline stage. Traffic counts only as far as it is not hidden.
enum class StepPart {
  Compute,     ///< Forward and backward kernels.
  Recompute,   ///< Forward kernels that run a second time.
  Host,        ///< The GPU waits for the host to launch kernels.
  Tensor,      ///< Tensor-parallel traffic.
  Context,     ///< Context-parallel traffic.
  Expert,      ///< Expert-parallel traffic.
  Pipeline,    ///< Sends between stages.
  Data,        ///< Gradient reduction and parameter gathering.
  Optimizer,   ///< The update, and the step's other fixed work.
  Bubble,      ///< Waiting for other stages.
  Congestion,  ///< What the step would gain if each transfer had its links to itself.
};
inline constexpr std::size_t kStepParts = 11;
inline constexpr EnumNames<StepPart, kStepParts> kStepPartNames{
    "part of a step",
    {"compute", "recompute", "host", "tp", "cp", "ep", "pp", "dp", "optimizer", "bubble", "congestion"}};

StepPart step_part(layers::Peers group);
/// "tp all-gather"
std::string traffic_name(const layers::Collective& collective);

struct StepBreakdown {
  std::array<Seconds, kStepParts> parts{};

  Seconds& operator[](StepPart part) { return parts.at(static_cast<std::size_t>(part)); }
  Seconds operator[](StepPart part) const { return parts.at(static_cast<std::size_t>(part)); }
  [[nodiscard]] Seconds total() const {
    Seconds sum;
    for (const Seconds part : parts) sum += part;
    return sum;
  }
};

/// Of the whole job, for one step.
struct StepEnergy {
  Joules gpu, host, network;
  Joules facility;  ///< Cooling and conversion, on top of the other three.

  [[nodiscard]] Joules total() const { return gpu + host + network + facility; }
};

/// No simulation of the layout, with congestion, gives less.
struct StepBounds {
  Seconds time;
  Joules energy;
};

/// How far to trust a step time.
struct StepError {
  double typical = 0;        ///< The mean relative error to expect of the figure itself.
  double ranking = 0;        ///< Layouts of one job that differ by less than this share are a tie.
  bool measured = false;     ///< Whether trusted runs have every trait of the job.
  std::string basis;         ///< Where the range comes from, as a clause.
  double low = 1, high = 1;  ///< Nine real runs in ten should take from this to that many times the prediction.
};

}  // namespace weft::step
