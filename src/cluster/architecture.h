#pragma once

// What the GPUs of one generation share. Each architecture is a file in data/architectures; see docs/cluster.md.

#include <array>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/enum_names.h"
#include "core/units.h"

namespace weft::cluster {

/// What joins the GPUs of a node. Each has a file in network/scale_up.
enum class ScaleUpKind { NvSwitch, Mesh, Pcie };
inline constexpr EnumNames<ScaleUpKind, 3> kScaleUpNames{"scale-up network", {"nvswitch", "mesh", "pcie"}};
/// What their links are called.
inline constexpr EnumNames<ScaleUpKind, 3> kScaleUpLinkNames{"link", {"NVLink", "xGMI", "PCIe"}};
/// A GPU on a mesh has a link for each of seven peers, however many of them the node has.
inline constexpr int kMostMeshGpus = 8;

/// How the BLAS library runs a GEMM. step/costs/gemm.cpp has the formula.
struct GemmTable {
  struct Tile {
    double rows, columns;
  };
  std::vector<Tile> tiles;  ///< The blocks of the result that a multiprocessor may compute at once.
  double operand_cost = 0;  ///< How much a tile is slowed by loading more operands per result than the first does.
  double accumulation_stall = 0;  ///< The share of time that adding to an FP32 result costs at the end of each tile.
  double accumulation_speed = 1;  ///< The share of the memory's usual rate at which such a result moves.
  double roofline_order = 1;      ///< The order of the norm that joins arithmetic time and memory time.
  Bytes workspace;                ///< The library's scratch memory for each thread that calls it.
};

/// The tables by which the collective library chooses an algorithm. A path is a route that its topology search finds.
struct TunerTable {
  int most_paths = 1, local_paths = 1;       ///< The limit on paths, and how many it finds inside one island.
  BytesPerSecond fastest_path;               ///< A faster NIC carries several paths.
  double nic_share = 1, scale_up_share = 1;  ///< How much of each line rate the search counts on.
  Seconds posting;                           ///< The host's time to post a message between nodes.
  // Latencies, indexed by `Protocol`.
  std::vector<Seconds> ring_base, ring_scale_up_hop, ring_network_hop, tree_base, tree_scale_up_hop, tree_network_hop;
  // Bandwidth limits, in total for LL and otherwise per path. A list has the values for one island, for two, and for
  // more; `nvls_tree` has only the last two.
  BytesPerSecond ring_ll128;
  std::vector<BytesPerSecond> ll, tree, tree_ll128, nvls_tree;
  double nvls_efficiency = 0;  ///< 0 if the architecture has no NVLS.
  /// The share of its bandwidth that a tree is credited with, by protocol and by power of two from 512 bytes on.
  std::array<std::vector<double>, 3> tree_correction;
  bool corrects_nvls_tree = false;  ///< Whether that share also applies to NVLS-tree, on x86 hosts.
};

struct Architecture {
  std::string name;
  bool is_reference = false;
  std::vector<std::string> device_names;      ///< Patterns, as for `longest_match`.
  std::vector<std::string> arm_names;         ///< The same for its GPUs that are built on to an Arm processor.
  bool overlap_needs_one_connection = false;  ///< Whether Megatron needs CUDA_DEVICE_MAX_CONNECTIONS=1.
  bool fp8_needs_transposes = true;           ///< Whether its FP8 GEMMs take their operands in one order only.
  bool two_level_dispatch = false;            ///< Whether DeepEP and HybridEP run on it.
  BytesPerSecond scale_up_link_rate;          ///< One of a GPU's links to the other GPUs, in each direction.
  double scale_up_efficiency = 1;             ///< The share of their rate that collectives reach without a calibration.
  ScaleUpKind scale_up = ScaleUpKind::NvSwitch;  ///< A GPU may have another.
  GemmTable gemm;
  TunerTable tuner;
  std::map<std::string, double, std::less<>> priors;  ///< Step constants whose estimate differs here, by name.
};

/// Reads a shipped architecture by name, or a file in the same format. Throws InputError.
Architecture load_architecture(const std::string& name_or_path);

/// The shipped architectures, which stay in place for as long as the program runs.
std::span<const Architecture> architectures();
/// The one that was profiled. It also stands in for GPU files that name none, and for hosts without GPUs.
const Architecture& reference_architecture();

// These two return null if no architecture matches. `device` is the name that the GPU's driver reports.
const Architecture* find_architecture(std::string_view name);
const Architecture* architecture_of_device(std::string_view device);

/// The length of the longest of the shell patterns that occurs anywhere in `device`, or 0 if none does.
std::size_t longest_match(std::span<const std::string> patterns, std::string_view device);

}  // namespace weft::cluster
