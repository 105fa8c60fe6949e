#pragma once

#include <optional>
#include <string>

#include "cluster/cluster.h"

namespace weft::calibrate {

/// The hardware columns of a row.
struct RunHardware {
  std::string gpu;
  std::optional<int> gpus_per_node;
  std::optional<BytesPerSecond> line_rate;  ///< The sum over a node's NICs.
  std::optional<cluster::NicKind> nic_kind;
  std::optional<int> nvlink_domain;
  std::optional<Watts> power_cap;

  auto operator<=>(const RunHardware&) const = default;
};

/// Parses a kind of NIC, and also accepts `ib` and `opa`.
cluster::NicKind parse_run_fabric(std::string_view text);

/// The most similar cluster preset, overridden with every value that the row states.
cluster::Cluster cluster_of_run(const RunHardware& hardware);

}  // namespace weft::calibrate
