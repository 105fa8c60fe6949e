#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "nccl/tuner_abi.h"

namespace weft::nccl {

/// What NCCL gives a tuner for a new communicator.
struct TunerStart {
  int version = 0;  ///< Of the newest interface that NCCL knows.
  std::size_t ranks = 0, nodes = 0;
  TunerLogger log = nullptr;
  std::uint64_t id = 0;
  void *domains = nullptr, *constants = nullptr;
};

/// What NCCL asks a tuner before a collective.
struct TunerQuestion {
  int op = 0;
  std::size_t bytes = 0;
  int pipelined = 0;
  CostTable costs = nullptr;
  int algorithms = 0, protocols = 0, registered = 0;
  int* channels = nullptr;

  [[nodiscard]] float& cost(auto algorithm, auto protocol) const {
    return costs[static_cast<int>(algorithm) * protocols + static_cast<int>(protocol)];
  }
};

/// The tuner that NCCL would have loaded in place of weft's, such as the one in aws-ofi-nccl. Jobs on this platform run
/// with its choices, so gains are measured against them. Where there is none, its calls change nothing.
class DisplacedTuner {
 public:
  /// `wanted` is the user's NCCL_TUNER_PLUGIN.
  DisplacedTuner(const std::string& wanted, int newest_version);

  [[nodiscard]] std::string name() const;

  // These return NCCL's status.
  int init(const TunerStart& start);
  [[nodiscard]] int choose(const TunerQuestion& question) const;
  int chunk_size(int op, std::size_t bytes, int algorithm, int protocol, int channels, std::size_t* chunk_bytes) const;
  [[nodiscard]] int finalize() const;

 private:
  template <typename Interface>
  [[nodiscard]] const Interface& as() const {
    return *static_cast<const Interface*>(interface_);
  }
  [[nodiscard]] int choose_by_version_2(const TunerQuestion& question) const;

  const void* interface_ = nullptr;
  int version_ = 0;  ///< 0 if there is no tuner.
  void* context_ = nullptr;
};

}  // namespace weft::nccl
