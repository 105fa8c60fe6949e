#pragma once

#include <cstdint>

#include "core/enum_names.h"

namespace weft::layers {

class OperatorList;
struct Experts;

/// What one rank sends to the experts for one micro-batch.
struct RoutedTokens {
  double rows = 0;           ///< One for each of a token's top-k experts, on the busiest rank.
  double width = 0;          ///< The 16-bit values in a row.
  double local_experts = 0;  ///< The experts on each rank.
};

/// How a mixture of experts takes tokens to the ranks that hold their experts, and brings the results back.
class Dispatcher {
 public:
  struct Traits {
    int multiprocessors = 0;  ///< That its kernels take from the compute beside them.
    /// Its transfers' time over that of the quickest two-level dispatcher, on the same links.
    double time_in_domain = 1, time_across_domains = 1;
  };

  constexpr explicit Dispatcher(const Traits& its_traits) : traits(its_traits) {}
  const Traits traits;

  /// Adds the operators between the router and the experts' first GEMM.
  virtual void dispatch(OperatorList& ops, const RoutedTokens& tokens) const = 0;
  /// Adds the operators after the experts' last GEMM.
  virtual void combine(OperatorList& ops, const RoutedTokens& tokens) const = 0;

 protected:
  ~Dispatcher() = default;
};

enum class DispatcherKind : std::uint8_t { AllToAll, DeepEp, HybridEp };
inline constexpr EnumNames<DispatcherKind, 3> kDispatcherNames{"dispatcher", {"alltoall", "deepep", "hybridep"}};

const Dispatcher& all_to_all_dispatcher();
const Dispatcher& deep_ep_dispatcher();
const Dispatcher& hybrid_ep_dispatcher();

inline const Dispatcher& dispatcher_of(DispatcherKind kind) {
  if (kind == DispatcherKind::AllToAll) return all_to_all_dispatcher();
  return kind == DispatcherKind::DeepEp ? deep_ep_dispatcher() : hybrid_ep_dispatcher();
}

/// How many of so many equal, consecutive shares of the experts a token is sent to, on average, if its choices are
/// random within the groups that the routing allows.
double destinations_per_token(const Experts& experts, int destinations);

}  // namespace weft::layers
