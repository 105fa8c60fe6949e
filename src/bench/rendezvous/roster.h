#pragma once

#include <string>
#include <vector>

#include "core/rank_list.h"

namespace weft::bench {

/// Where each rank of the job runs.
struct Roster {
  std::vector<std::string> hosts;  ///< Each once, in the order of their first rank.
  std::vector<int> node_of;        ///< Each rank's index in `hosts`.
  /// Each rank's physical machine, whose GPUs it shares. It differs from the host where NCCL_HOSTID splits a machine.
  std::vector<int> machine_of;

  static Roster of(const std::vector<std::string>& rank_hosts, const std::vector<std::string>& rank_machines);

  [[nodiscard]] int ranks() const { return static_cast<int>(node_of.size()); }
  [[nodiscard]] const std::string& host_of(int rank) const { return hosts.at(node_of.at(rank)); }
  [[nodiscard]] std::vector<std::vector<int>> ranks_by_node() const;
  /// The hosts of these ranks, each once.
  [[nodiscard]] std::vector<std::string> hosts_of(const std::vector<int>& some) const;
  /// "rank 3 on gpu01", "ranks 8-15 on gpu02"
  [[nodiscard]] std::string describe(const std::vector<int>& some) const;
};

/// A few hosts by their full names, which can be searched for, and many in Slurm's notation.
std::string host_list_text(const std::vector<std::string>& hosts);

}  // namespace weft::bench
