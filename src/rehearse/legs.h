#pragma once

// NCCL's algorithms as streams of bytes between ranks, for a library that has only sends and receives.

#include <span>
#include <vector>

#include "bench/backend/program.h"

namespace weft::rehearse {

/// The legs of the member `own` of a group. `nodes` has each member's node. Algorithms that reduce in switches cannot
/// be run this way, and become the ring or the tree that is nearest to them.
std::vector<bench::Leg> collective_legs(Op op, Algorithm algorithm, std::size_t bytes, std::span<const int> nodes,
                                        int own);

/// One end of a send.
bench::Leg message_leg(int peer, bool sends, std::size_t bytes);

}  // namespace weft::rehearse
