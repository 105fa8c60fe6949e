#include "step/graph/pass_steps.h"

#include <algorithm>

namespace weft::step {
namespace {
using namespace model;

void append_step(std::vector<PassStep>& steps, const PassStep& step) {
  if (step.collective != kNoCollective) return steps.push_back(step);
  if (steps.back().collective == kNoCollective) {
    steps.back().compute += step.compute;
  } else if (step.compute > Seconds()) {
    steps.push_back(step);
  }
}

class StepLister {
 public:
  StepLister(const BlockWork& work, const StageTimes& times, const PassDetail& detail)
      : work_(work), times_(times), detail_(detail), lumps_(2 * work.collectives.size()) {
    result_.steps.emplace_back();
    for (PassStep& lump : lumps_) lump.repeats = 0;
  }

  void add_idle(Seconds time, StepPart part) {
    result_.parts[part] += time;
    add_plain(time);
  }

  /// `count` is 1 where every transfer is a task.
  void add_block(const PassWork& block, int count) {
    add_idle(block.handoff * count, StepPart::Pipeline);
    result_.parts[StepPart::Recompute] += block.recompute * count;
    result_.parts[StepPart::Compute] -= block.recompute * count;
    for (const Segment& segment : block.segments) {
      result_.parts[StepPart::Compute] += segment.compute * count;
      if (segment.collective == kNoCollective) {
        add_plain(segment.compute * count);
      } else {
        add_transfer(segment, count);
      }
    }
  }

  PassSteps finish() && {
    // The lumps go in the middle of the pass, where their traffic is on average.
    append_step(result_.steps, {plain_ / 2});
    for (const PassStep& lump : lumps_) {
      if (lump.repeats == 0) continue;
      const auto index = static_cast<std::size_t>(lump.collective);
      const PassStep merged{std::max(lump.compute, times_.collectives[index] * lump.repeats)};
      append_step(result_.steps, detail_.contended[index] ? lump : merged);
    }
    append_step(result_.steps, {plain_ / 2});
    const PassStep& last = result_.steps.back();
    if (last.collective != kNoCollective && last.compute > Seconds()) result_.steps.emplace_back();
    return std::move(result_);
  }

 private:
  void add_plain(Seconds time) {
    if (detail_.every_transfer) {
      append_step(result_.steps, {time});
    } else {
      plain_ += time;
    }
  }

  void add_transfer(const Segment& segment, int count) {
    const auto index = static_cast<std::size_t>(segment.collective);
    const Seconds traffic = times_.collectives[index];
    const StepPart part = step_part(work_.collectives[index].group);
    add_idle(segment.interference(traffic) * count, part);
    result_.parts[part] += std::max(traffic - segment.compute, Seconds()) * count;
    if (detail_.every_transfer) return append_step(result_.steps, {segment.compute, segment.collective});
    // Hidden transfers are lumped apart from those that outlast their kernels, so that the longer side of each sum is
    // the sum of the longer sides.
    PassStep& lump = lumps_[2 * index + (traffic < segment.compute ? 1 : 0)];
    lump = {lump.compute + segment.compute * count, segment.collective, lump.repeats + count};
  }

  const BlockWork& work_;
  const StageTimes& times_;
  const PassDetail& detail_;
  std::vector<PassStep> lumps_;
  Seconds plain_;
  PassSteps result_;
};

}  // namespace

PassSteps pass_steps(const BlockWork& work, const StageTimes& times, std::span<const Block> blocks, parallel::Pass pass,
                     Seconds stall, const PassDetail& detail) {
  StepLister lister(work, times, detail);
  const auto size = static_cast<double>(blocks.size());
  BlockCounts counts{};
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    const Block block = blocks[pass == parallel::Pass::Forward ? i : blocks.size() - 1 - i];
    lister.add_idle(stall / size, StepPart::Host);
    if (detail.every_transfer) {
      lister.add_block(work.passes[slot(block)][slot(pass)], 1);
    } else {
      ++counts[slot(block)];
    }
  }
  for (std::size_t block = 0; block < kBlocks; ++block) {
    if (counts[block] > 0) lister.add_block(work.passes[block][slot(pass)], counts[block]);
  }
  return std::move(lister).finish();
}

}  // namespace weft::step
