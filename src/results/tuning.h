#pragma once

// What `weft tune` records beside its runs' rows. Each operation has one run of NCCL's own choice, and one for each
// variant that was forced.

#include <compare>
#include <optional>
#include <string>
#include <vector>

#include "core/collective.h"
#include "core/units.h"

namespace weft::results {

/// In the order of NCCL's tuner interface, and with the names of its example plugin. Unlike `Algorithm`, it keeps the
/// two CollNet algorithms apart.
enum class NcclAlgorithm { Tree, Ring, CollNetDirect, CollNetChain, Nvls, NvlsTree, Pat };
inline constexpr EnumNames<NcclAlgorithm, 7> kNcclAlgorithmNames{
    "algorithm", {"tree", "ring", "collnet_direct", "collnet_chain", "nvls", "nvls_tree", "pat"}};

/// Likewise in NCCL's order.
enum class NcclProtocol { LL, LL128, Simple };
inline constexpr EnumNames<NcclProtocol, 3> kNcclProtocolNames{"protocol", {"LL", "LL128", "Simple"}};

/// The collectives for which NCCL asks a tuner, in the order of its `ncclFunc_t`.
inline constexpr std::array kTunedOps{Op::Broadcast, Op::Reduce, Op::AllGather, Op::ReduceScatter, Op::AllReduce};

inline constexpr int kMostNcclChannels = 64;

constexpr Algorithm algorithm_kind(NcclAlgorithm algorithm) {
  constexpr std::array kKinds{Algorithm::Tree, Algorithm::Ring,     Algorithm::CollNet, Algorithm::CollNet,
                              Algorithm::Nvls, Algorithm::NvlsTree, Algorithm::Pat};
  return kKinds.at(static_cast<std::size_t>(algorithm));
}

/// One way for NCCL to run a collective.
struct TuneVariant {
  NcclAlgorithm algorithm = NcclAlgorithm::Ring;
  NcclProtocol protocol = NcclProtocol::Simple;
  int channels = 0;  ///< 0 leaves the number to NCCL.

  auto operator<=>(const TuneVariant&) const = default;
};

/// "tree LL128", "ring Simple 8ch".
std::string variant_name(const TuneVariant& variant);

/// The fastest variant at one size, timed again in turns with NCCL's own choice. The times are the slowest rank's.
struct Confirmation {
  Bytes size;
  TuneVariant variant;
  std::vector<Seconds> own_times, variant_times;  ///< One of each for every round.
};

/// What NCCL runs by itself, from this size up to that of the operation's next entry.
struct OwnChoice {
  Op op = Op::AllReduce;
  Bytes least;
  TuneVariant variant;
};

struct SkippedVariant {
  TuneVariant variant;
  std::string reason;
};

struct TuneDetails {
  std::optional<TuneVariant> forced;   ///< Empty in the run of NCCL's own choice, which alone has the fields below.
  std::string tuner;                   ///< The tuner plugin that makes NCCL's own choice, if there is one.
  std::optional<int> nccl_nodes;       ///< NCCL counts an NVLink domain as one node.
  std::vector<OwnChoice> own_choices;  ///< For each tuned collective, in the order of their sizes.
  std::vector<Confirmation> confirmations;
  std::vector<SkippedVariant> skipped;

  [[nodiscard]] std::optional<TuneVariant> own_choice(Op op, Bytes size) const;
};

}  // namespace weft::results
