#include "step/costs/stalls.h"

#include <algorithm>
#include <cmath>

namespace weft::step {
namespace {

Seconds sum_of(const ByPass<Seconds>& times) { return times[0] + times[1] + times[2]; }

}  // namespace

// The host runs ahead of the GPU where it can, so a chunk takes about the longer of their two times. It is a little
// more where they are alike, since the lead runs out in the chunk's lighter parts: their norm of order 8.
Seconds host_stall(Seconds device, Seconds host) {
  if (host <= device * 0.25) return {};
  const Seconds longer = std::max(device, host);
  double ratio = std::min(device, host) / longer;
  for (int doubling = 0; doubling < 3; ++doubling) ratio *= ratio;
  return longer * std::sqrt(std::sqrt(std::sqrt(1 + ratio))) - device;
}

void add_pass_times(ChunkCosts& chunk, const BlockWork& work, const StageTimes& times, const HostCopies& copies) {
  const model::BlockCounts& blocks = chunk.contents.blocks;
  ByPass<Seconds> host{}, sync{};
  for (std::size_t block = 0; block < model::kBlocks; ++block) {
    if (blocks[block] == 0) continue;
    for (std::size_t pass = 0; pass < kPasses; ++pass) {
      chunk.passes[pass] += times.blocks[block][pass] * blocks[block];
      host[pass] += work.passes[block][pass].host * blocks[block];
      sync[pass] += work.passes[block][pass].sync * blocks[block];
    }
  }
  // A host that waits for the GPU in every layer cannot bring a lead from one pass into the next.
  const bool keeps_lead = sum_of(sync) <= Seconds();
  const Seconds shared = keeps_lead ? host_stall(sum_of(chunk.passes), sum_of(host)) : Seconds();
  for (std::size_t pass = 0; pass < kPasses; ++pass) {
    Seconds& stall = chunk.stalls[pass];
    if (shared > Seconds()) stall = shared * (host[pass] / sum_of(host));
    if (!keeps_lead) stall = sync[pass] + host_stall(chunk.passes[pass], host[pass]);
    if (pass != slot(parallel::Pass::WeightGradient)) {
      const Seconds busy = chunk.passes[pass] + stall;
      stall += std::max(copies.time - busy, Seconds()) + std::min(copies.time, busy) * copies.overlap_cost;
    }
    chunk.passes[pass] += stall;
  }
}

}  // namespace weft::step
