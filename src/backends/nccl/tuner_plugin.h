#pragma once

// This module is also a tuner plugin for NCCL. NCCL shows a tuner its table of costs before each collective, with the
// entries that must not run crossed out, and then runs the cheapest. So one communicator can run every variant, and
// nothing can be forced that NCCL, its network plugin or the user has turned off. NCCL_PROTO would override all three.
//
// NCCL has one tuner for the process, so these functions are the process's too. They need nothing of NCCL's.

#include <cstddef>
#include <functional>
#include <optional>
#include <string>

#include "bench/backend/tuner.h"

namespace weft::nccl {

/// Names this module in NCCL_TUNER_PLUGIN. The tuner that NCCL would have loaded still makes the choices that are not
/// forced. Call it before the first communicator, and after NCCL has read nccl.conf.
void install_tuner_plugin();

void force_variant(Op op, std::optional<results::TuneVariant> variant);

/// What NCCL offered for `op` of that size while `ask` ran. Empty if it did not consult the plugin, or allowed nothing.
std::optional<bench::TunerOffer> offer_during(Op op, std::size_t bytes, const std::function<void()>& ask);

/// What NCCL said when it last started the plugin.
struct TunedCommunicator {
  int ranks = 0, nodes = 0;
  std::string displaced;  ///< The name of the tuner that NCCL would have loaded, if any.
};

std::optional<TunedCommunicator> tuned_communicator();

}  // namespace weft::nccl
