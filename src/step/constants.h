#pragma once

// The constants of the step model that no data sheet or source file gives. Each belongs to a GPU architecture, a GPU
// or a framework, starts from a physical estimate, and is fitted to measured steps.

#include <array>
#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "core/units.h"
#include "parallel/job.h"

namespace weft::step {

enum class Constant {
  GemmSpeed,
  Fp16Speed,
  Fp8Speed,
  BlockScaledSpeed,
  Fp4Speed,
  VendorAttention,
  PortableAttention,
  Fp8Attention,
  MemorySpeed,
  RampDepth,
  ClockPowerExponent,
  SpeedSpread,
  DeviceSpeed,
  DeviceAttention,
  HostTime,
  KernelTime,
  AttentionTime,
  GroupedGemmTime,
  ElementwiseTraffic,
  QuantizeTraffic,
  RoutingTraffic,
  OptimizerTraffic,
  HostOperator,
  HostExpert,
  HostMicroBatch,
  HostCollective,
  HostPipeline,
  HostRecompute,
  HostOverlap,
  HostSync,
  StepOverhead,
  PipelineHandoff,
  CollectiveWait,
  GraphResidue,
  TensorSlack,
  TensorNetworkSlack,
  OverlapCost,
  BackgroundCost,
  DataDelay,
  AllToAllSlack,
  TwoLevelSlack,
  ExchangeOverlapCost,
  OffloadCost,
};
inline constexpr std::size_t kConstants = static_cast<std::size_t>(Constant::OffloadCost) + 1;

/// `Device` is one GPU preset, whose constants correct what its file only estimates.
enum class ConstantOwner { Architecture, Device, Framework };

struct ConstantSpec {
  Constant id;
  ConstantOwner owner;
  std::string_view name;  ///< With its unit, if it has one.
  double prior;
  double spread;  ///< The standard deviation of its logarithm, before any measurement.
  double most;
  std::string_view meaning;
};

/// In the order of `Constant`.
std::span<const ConstantSpec> constant_specs();

/// The values for one job.
struct StepConstants {
  std::array<double, kConstants> values{};

  double& operator[](Constant id) { return values.at(static_cast<std::size_t>(id)); }
  double operator[](Constant id) const { return values.at(static_cast<std::size_t>(id)); }
  /// Of a constant whose name ends in `_us`.
  [[nodiscard]] Seconds time(Constant id) const { return microseconds((*this)[id]); }
};

/// Values by owner (an architecture, a GPU or a framework) and name. What is missing has its prior.
using ConstantTable = std::map<std::string, std::map<std::string, double>>;

/// The table that ships with weft.
const ConstantTable& fitted_constants();

/// The architecture, GPU preset or framework preset whose value of the constant the job uses. It is empty where the
/// prior holds: for a GPU that is no preset, and for the speed of one that was profiled.
std::string constant_owner(const parallel::Job& job, const ConstantSpec& spec);

/// The estimate before any fit.
double prior_value(const ConstantSpec& spec, std::string_view owner);

/// From `table`, and then from what the job's cluster was calibrated to. Throws InputError for a name or a value in
/// the cluster file that cannot be used.
StepConstants step_constants(const parallel::Job& job, const ConstantTable& table = fitted_constants());

}  // namespace weft::step
