#pragma once

// What a job takes from NCCL's log while it runs.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "results/nccl_facts.h"
#include "results/record.h"

namespace weft::bench {

/// What one host's ranks have logged over some time.
struct LogDigest {
  results::NcclFacts facts;
  std::map<int, std::string> device_names;  ///< Of NCCL's network devices. One that joins NICs is "mlx5_0+mlx5_1".

  /// The NICs that carry a connection. A device whose name was not logged is given by its number.
  [[nodiscard]] std::vector<std::string> used_nics() const;
  /// The other NICs that NCCL found.
  [[nodiscard]] std::vector<std::string> unused_nics() const;

  void merge(const LogDigest& other);
};

using HostDigests = std::map<std::string, LogDigest>;

/// The facts are filed under `host`, weft's name for it, which may differ from NCCL's.
LogDigest digest_log(std::string_view log, const std::string& host);

/// For another rank. An empty digest has no bytes.
std::string pack_digest(const LogDigest& digest);
LogDigest unpack_digest(std::string_view bytes);

/// Sets the row's algorithm, protocol and channels from
/// `AllReduce: 1024 Bytes -> Algo RING proto LL channel{Lo..Hi}={0..1}`. Other text changes nothing.
void read_logged_choice(std::string_view line, results::Row& row);

/// Sets `nvlink_between_hosts` of a run of several hosts, if the facts of its communicator tell.
void read_logged_nvlink(const results::NcclFacts& facts, results::Run& run);

}  // namespace weft::bench
