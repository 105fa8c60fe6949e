#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cluster/fitted_parameters.h"
#include "cluster/gpu.h"
#include "core/collective.h"
#include "core/enum_names.h"
#include "core/units.h"

namespace weft::cluster {

enum class FabricKind { Switch, FatTree, Rail, Dragonfly, Torus };
inline constexpr EnumNames<FabricKind, 5> kFabricNames{"fabric", {"switch", "fat-tree", "rail", "dragonfly", "torus"}};

enum class Routing { Adaptive, Ecmp };
inline constexpr EnumNames<Routing, 2> kRoutingNames{"routing", {"adaptive", "ecmp"}};

enum class NicKind { Efa, InfiniBand, Roce, Slingshot, OmniPath, Ethernet };
inline constexpr EnumNames<NicKind, 6> kNicNames{"NIC kind",
                                                 {"efa", "infiniband", "roce", "slingshot", "omni-path", "ethernet"}};

/// A switch that was listed by name, with the hosts or the leaves below it.
struct NamedSwitch {
  std::string name;
  std::vector<std::string> members;
};

/// The scale-out network. An empty member has a default that depends on the others, which `Wiring` works out.
struct Fabric {
  FabricKind kind = FabricKind::Switch;
  std::optional<int> nodes_per_leaf;
  double oversubscription = 1;  ///< A leaf's downlink capacity over its uplink capacity.
  Routing routing = Routing::Adaptive;
  std::optional<int> uplinks_per_leaf;
  std::optional<int> nodes_per_pod;  ///< Below one set of spines, or in one group of a dragonfly.
  double pod_oversubscription = 1;   ///< The uplinks of a pod's leaves over the links that leave the pod.
  std::vector<int> dimensions;       ///< The sides of a torus; node numbers vary fastest along the first.
  std::optional<int> flows_per_nic;  ///< Between two NICs; ECMP hashes each by itself.
  int seed = 1;                      ///< The seed of ECMP's hash.
  bool sharp = false;                ///< The switches can reduce.
  std::vector<NamedSwitch> leaves, pods;
};

enum class Protocol { Ll, Ll128, Simple };
inline constexpr EnumNames<Protocol, 3> kProtocolNames{"protocol", {"LL", "LL128", "Simple"}};

/// `Fastest` stands for a tuner plugin that was fitted to the machine, such as AWS's.
enum class Tuner { Nccl, Fastest };
inline constexpr EnumNames<Tuner, 2> kTunerNames{"tuner", {"nccl", "fastest"}};

/// How NCCL is set up.
struct NcclSetup {
  std::vector<Algorithm> algorithms;  ///< The algorithms that NCCL may choose; empty for all.
  std::vector<Protocol> protocols;    ///< The protocols that it may choose; empty for all.
  Tuner tuner = Tuner::Nccl;
  bool pxn = true;
  Seconds plugin_latency;  ///< What the network plugin tells NCCL's tuner. It steers choices and costs nothing.
};

struct Corrections;

/// The range of the benchmarks that a cluster was fitted to.
struct CalibrationRange {
  std::optional<int> nodes;
  std::optional<Bytes> size;
  std::vector<Op> operations;
  std::optional<double> error;  ///< The median over all sizes and runs, as a share of the measured time.
  std::shared_ptr<const Corrections> corrections;  ///< What the fitted parameters leave unexplained; may be null.
};

/// What a node draws beside its GPUs while it trains. The defaults are estimates.
struct NodePower {
  Watts host;
  Watts per_nic{60};          ///< With its optics and its share of the switches.
  double facility_pue = 1.2;  ///< Power into the building over power into the machines.
};

/// How often jobs fail here, and how they recover. `plan::failure_model` adds the defaults.
struct Reliability {
  std::optional<Seconds> mtbf;             ///< Of one GPU, with its share of every other cause; infinite for never.
  std::optional<Seconds> checkpoint_time;  ///< For which a checkpoint pauses training.
  std::optional<Seconds> restart_time;     ///< From a failure until training resumes.
};

/// What the scale-out network's parts cost to buy, in the currency of `price_per_gpu_hour`.
struct NetworkPrices {
  std::optional<double> per_nic, per_switch, per_optic;
  std::optional<int> switch_ports;        ///< Of the NIC's rate.
  std::optional<BytesPerSecond> at_rate;  ///< If given, the prices are for this NIC rate, and scale with it.
  std::optional<Seconds> lifetime;
};

struct Cluster {
  std::string name;
  std::string description;
  std::optional<Gpu> gpu;  ///< Empty for hosts without GPUs; `gpus_per_node` then counts ranks.
  int gpus_per_node = 1;
  int nodes = 1;
  int nics_per_node = 1;
  BytesPerSecond nic_rate;  ///< Per NIC and direction.
  std::optional<NicKind> nic_kind;
  std::optional<int> nvlink_domain;  ///< The GPUs of one scale-up domain; by default, those of one node.
  Fabric fabric;
  std::vector<std::string> hosts;        ///< The names of the first nodes, in order; may be empty.
  std::map<std::string, double> faults;  ///< The share of its rate that a named part keeps; 0 when it is down.
  NcclSetup nccl;
  std::map<FittedParameter, double> achieved;  ///< Only what was given or fitted; `FittedParameters` adds the defaults.
  NodePower power;
  std::optional<double> price_per_gpu_hour;
  NetworkPrices prices;
  Reliability reliability;
  /// Constants of a training framework that were fitted to steps measured on this cluster, by framework and name.
  std::map<std::string, std::map<std::string, double>> framework_constants;
  std::vector<std::string> calibrated_from;  ///< Empty for a cluster that rests on data sheets.
  CalibrationRange calibration;
  bool is_preset = false;
  int installed_nodes = 0;  ///< The nodes in a user's file. A job on fewer nodes does not shrink the fabric.

  [[nodiscard]] BytesPerSecond line_rate() const { return nic_rate * nics_per_node; }
  /// A port is the NICs that one GPU uses together, or one NIC that several GPUs share.
  [[nodiscard]] int ports() const { return std::min(nics_per_node, gpus_per_node); }
  [[nodiscard]] BytesPerSecond port_rate() const { return line_rate() / ports(); }
  /// How many GPUs reach one another over the scale-up network.
  [[nodiscard]] int domain_size() const { return nvlink_domain.value_or(gpus_per_node); }
  [[nodiscard]] const Architecture& architecture() const { return gpu ? *gpu->architecture : reference_architecture(); }
  /// The kind that the GPU has, except that a domain too large for a mesh must have a switch.
  [[nodiscard]] ScaleUpKind scale_up_kind() const {
    const ScaleUpKind kind = gpu ? gpu->scale_up_kind() : ScaleUpKind::NvSwitch;
    const bool fits_mesh = domain_size() <= gpus_per_node && gpus_per_node <= kMostMeshGpus;
    return kind == ScaleUpKind::Mesh && !fits_mesh ? ScaleUpKind::NvSwitch : kind;
  }
};

}  // namespace weft::cluster
