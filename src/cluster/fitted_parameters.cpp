#include "cluster/fitted_parameters.h"

#include <algorithm>

#include "cluster/cluster.h"
#include "cluster/fields.h"

namespace weft::cluster {
namespace {

using Unit = ParameterInfo::Unit;

constexpr std::array<ParameterInfo, kFittedParameterCount> kParameterTable{{
    {FittedParameter::NicEfficiency, "nic_efficiency", Unit::Share, false, "share of the NICs' line rate"},
    {FittedParameter::ScaleUpEfficiency, "nvlink_efficiency", Unit::Share, true, "share of NVLink's rate"},
    {FittedParameter::SharedMemoryRate, "shared_memory_rate", Unit::Rate, false, "from one rank to others on its host"},
    {FittedParameter::NvlsEfficiency, "nvls_efficiency", Unit::Share, true, "NVLS against a ring, on NVLink"},
    {FittedParameter::TreeEfficiency, "tree_efficiency", Unit::Share, true, "a tree against a ring, on the same links"},
    {FittedParameter::AllToAllEfficiency, "alltoall_efficiency", Unit::Share, false,
     "all-to-all against a ring, on NICs"},
    {FittedParameter::PeerRate, "peer_rate", Unit::Rate, true, "the most from one GPU to one remote peer"},
    {FittedParameter::RelayEfficiency, "relay_efficiency", Unit::Share, true,
     "share of peer_rate through another GPU (PXN)"},
    {FittedParameter::FabricEfficiency, "fabric_efficiency", Unit::Share, false,
     "share of the rate of links between switches"},
    {FittedParameter::NicLatency, "nic_latency", Unit::Duration, false, "one hop between nodes, small messages"},
    {FittedParameter::LaunchLatency, "launch_latency", Unit::Duration, false, "once for each operation"},
    {FittedParameter::MessageOverhead, "message_overhead", Unit::Duration, true,
     "host time per small message of a ring"},
    {FittedParameter::BulkMessageOverhead, "bulk_message_overhead", Unit::Duration, true,
     "the same for large messages"},
    {FittedParameter::PeerOverhead, "peer_overhead", Unit::Duration, false, "per remote peer of an all-to-all"},
    {FittedParameter::NicBulkLatency, "nic_bulk_latency", Unit::Duration, true,
     "one hop between nodes, large messages"},
    {FittedParameter::ScaleUpLatency, "nvlink_latency", Unit::Duration, true, "one hop inside a node, small messages"},
    {FittedParameter::ScaleUpBulkLatency, "nvlink_bulk_latency", Unit::Duration, true,
     "one hop inside a node, large messages"},
}};

/// Times are in microseconds.
struct NicDefaults {
  double efficiency, alltoall, latency, bulk_latency, overhead, bulk_overhead, peer_overhead;
};

// These are rounded fits to public nccl-tests logs; docs/calibrate.md has the sources and the errors.
NicDefaults nic_defaults(const Cluster& cluster) {
  // TCP carries 1,448 bytes in a frame of 1,514.
  if (!cluster.gpu && cluster.nic_kind.value_or(NicKind::Ethernet) == NicKind::Ethernet) {
    return {0.95, 1, 15, 15, 0, 0, 5};
  }
  switch (cluster.nic_kind.value_or(NicKind::InfiniBand)) {
    case NicKind::InfiniBand: return {0.93, 0.97, 5, 12, 2, 4.5, 4.5};
    case NicKind::Roce: return {0.90, 0.95, 7, 15, 2, 4.5, 4.5};
    case NicKind::Efa: return {0.92, 0.85, 28, 80, 2, 4.5, 8};
    case NicKind::Slingshot:
    case NicKind::OmniPath: return {0.85, 0.85, 8, 20, 4, 8, 8};
    case NicKind::Ethernet: break;
  }
  return {0.60, 0.80, 40, 80, 10, 20, 20};
}

struct ScaleUpDefaults {
  double efficiency;
  Seconds latency, bulk_latency;
};

/// The latencies are those of NCCL's tuner. PCIe's efficiency is an estimate, which makes 12.6 GB/s of Gen 4 and 25 of
/// Gen 5. NCCL counts on 10 to 40 GB/s between sockets, depending on the processor (src/graph/topo.h).
ScaleUpDefaults scale_up_defaults(const Cluster& cluster) {
  if (cluster.scale_up_kind() == ScaleUpKind::Pcie) return {0.4, Seconds(1e-6), Seconds(5.7e-6)};
  return {cluster.architecture().scale_up_efficiency, Seconds(0.6e-6), Seconds(3.4e-6)};
}

}  // namespace

std::span<const ParameterInfo> all_fitted_parameters() { return kParameterTable; }

const ParameterInfo& fitted_parameter_info(FittedParameter parameter) {
  return kParameterTable.at(static_cast<std::size_t>(parameter));
}

bool parameter_applies(FittedParameter parameter, const Cluster& cluster) {
  if (parameter == FittedParameter::SharedMemoryRate) return !cluster.gpu;
  if (parameter == FittedParameter::FabricEfficiency) return cluster.fabric.kind != FabricKind::Switch;
  if (parameter == FittedParameter::NvlsEfficiency)
    return cluster.gpu && cluster.scale_up_kind() == ScaleUpKind::NvSwitch &&
           cluster.architecture().tuner.nvls_efficiency > 0;
  return cluster.gpu || !fitted_parameter_info(parameter).needs_gpu;
}

double parse_fitted_parameter(FittedParameter parameter, const std::string& text) {
  const Unit unit = fitted_parameter_info(parameter).unit;
  if (unit == Unit::Share) {
    const double share = kinds::share().parse(text);
    if (share < 1e-6) throw InputError(in_quotes(text) + " is too small; give at least 0.000001");
    return share;
  }
  if (unit == Unit::Rate) return kinds::byte_rate().parse(text).value();
  const Seconds time = kinds::duration().parse(text);
  if (time > Seconds(10)) throw InputError(in_quotes(text) + " is too long; give at most 10s, with a unit such as us");
  return time.value();
}

std::string format_fitted_parameter(FittedParameter parameter, double value) {
  const Unit unit = fitted_parameter_info(parameter).unit;
  if (unit == Unit::Share) return kinds::share().format(value);
  return unit == Unit::Rate ? kinds::byte_rate().format(BytesPerSecond(value))
                            : kinds::duration().format(Seconds(value));
}

FittedParameters::FittedParameters(const Cluster& cluster) {
  const auto set = [&](FittedParameter parameter, double fallback) {
    const auto given = cluster.achieved.find(parameter);
    values_.at(static_cast<std::size_t>(parameter)) = given == cluster.achieved.end() ? fallback : given->second;
  };
  const NicDefaults nic = nic_defaults(cluster);
  const ScaleUpDefaults scale_up = scale_up_defaults(cluster);

  set(FittedParameter::NicEfficiency, nic.efficiency);
  set(FittedParameter::ScaleUpEfficiency, scale_up.efficiency);
  set(FittedParameter::SharedMemoryRate, 5e9);
  set(FittedParameter::NvlsEfficiency, cluster.architecture().tuner.nvls_efficiency);
  set(FittedParameter::TreeEfficiency, 0.92);  // NCCL's own value, from graph/tuning.cc.
  set(FittedParameter::AllToAllEfficiency, nic.alltoall);
  // NCCL gives a peer more channels on faster NICs.
  set(FittedParameter::PeerRate, std::max(25e9, cluster.port_rate().value() / 2));
  set(FittedParameter::RelayEfficiency, 0.61);
  set(FittedParameter::FabricEfficiency, (*this)[FittedParameter::NicEfficiency]);
  set(FittedParameter::NicLatency, nic.latency * 1e-6);
  set(FittedParameter::LaunchLatency, cluster.gpu ? 6.6e-6 : 1e-6);
  set(FittedParameter::MessageOverhead, nic.overhead * 1e-6);
  // The same host thread posts all messages, so where small ones take it longer than usual, the others do too.
  const bool posts = cluster.gpu && cluster.achieved.contains(FittedParameter::MessageOverhead);
  const double host_slowdown = posts ? (*this)[FittedParameter::MessageOverhead] / (nic.overhead * 1e-6) : 1;
  set(FittedParameter::BulkMessageOverhead, nic.bulk_overhead * 1e-6 * host_slowdown);
  set(FittedParameter::PeerOverhead, nic.peer_overhead * 1e-6 * host_slowdown);
  set(FittedParameter::NicBulkLatency, nic.bulk_latency * 1e-6);
  set(FittedParameter::ScaleUpLatency, scale_up.latency.value());
  set(FittedParameter::ScaleUpBulkLatency, scale_up.bulk_latency.value());
}

}  // namespace weft::cluster
