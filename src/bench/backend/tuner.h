#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/backend/backend.h"
#include "results/tuning.h"

namespace weft::bench {

/// How the library could run one call.
struct TunerOffer {
  results::TuneVariant own;  ///< What it would choose by itself.
  /// Every algorithm and protocol that it may use, `own`'s included. Those that the hardware lacks, that the library
  /// holds to be unsafe here, or that the user or a plugin has turned off are not among them.
  std::vector<results::TuneVariant> allowed;
};

/// Overrides a communicator's choice of algorithm, protocol and channels, from one call to the next.
class Tuner {
 public:
  virtual ~Tuner() = default;

  /// All members call it, while nothing is forced. It moves no data, so the call may be larger than the buffers.
  virtual TunerOffer offer(const Call& call) = 0;
  /// From now on, calls of `op` run as `variant` where that is allowed; without one, the library chooses. All members
  /// call it, after a barrier, since the ranks of a process share the setting.
  virtual void force(Op op, std::optional<results::TuneVariant> variant) = 0;

  /// As the library counts them.
  [[nodiscard]] virtual int nodes() const = 0;
  /// The plugin that makes the library's own choice; empty if its cost model does.
  [[nodiscard]] virtual std::string plugin() const = 0;
};

}  // namespace weft::bench
