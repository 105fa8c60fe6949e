#pragma once

// What NCCL allows and would choose, learned without running anything.

#include <cstddef>
#include <vector>

#include "bench/backend/tuner.h"
#include "bench/patterns/split_groups.h"
#include "bench/sweep/call_plan.h"

namespace weft::bench {

class Offers {
 public:
  Offers(Session& session, SplitGroups& groups, Tuner& tuner) : session_(session), groups_(groups), tuner_(tuner) {}

  /// All ranks, and all get the same: rank 0's choice, and the variants that every group allows. Throws InputError if
  /// the ranks of a group disagree, or if NCCL allows a protocol that its network plugin holds to be unsafe.
  TunerOffer agreed(const Workload& workload, std::size_t bytes);

  /// All ranks. NCCL's own choices from the smallest size up, exact at `sizes` and to about 2% between them.
  std::vector<results::OwnChoice> own_choices(const Workload& workload, const std::vector<std::size_t>& sizes);

  /// On rank 0: the variants that NCCL has for `op` and did not offer, with the likely cause.
  [[nodiscard]] std::vector<results::SkippedVariant> refused(Op op, const TunerOffer& offer) const;

  /// On rank 0: the user's value of one of NCCL's variables, from the environment or nccl.conf. Empty if there is none.
  [[nodiscard]] std::string users_setting(const std::string& name) const;

 private:
  TunerOffer ask(const Workload& workload, std::size_t bytes);
  [[nodiscard]] std::string disagreement(const std::vector<std::string>& offers) const;
  [[nodiscard]] std::string unsafe_protocol(const TunerOffer& offer) const;
  [[nodiscard]] std::string why_refused(const results::TuneVariant& variant, const TunerOffer& offer) const;

  Session& session_;
  SplitGroups& groups_;
  Tuner& tuner_;
};

}  // namespace weft::bench
