#include "plan/fitting.h"

#include <algorithm>

namespace weft::plan {
using parallel::Layout;

// No saver keeps less of a layer than its input, which is what full recomputation keeps, unless it offloads the layer.
bool may_fit(const step::StepModel& model, const SearchOptions& options, const LayoutClass& layout_class) {
  const parallel::Job& job = model.job();
  Layout layout = layout_class.example;
  layout.recompute = parallel::Recompute::Full;
  layout.optimizer_offload = layout_class.tunings->offloads_optimizer;
  step::Footprints least = *model.costs().footprints(step::FootprintKey::of(job, layout));
  for (step::Footprint& block : least.blocks) {
    block.saved *= 1 - static_cast<double>(layout_class.tunings->most_offloaded_layers) / job.model.layers();
    block.working = Bytes();
  }
  for (std::size_t i = layout_class.shardings.size(); i-- > 0;) {
    const Sharding& sharding = layout_class.shardings[i];
    if (i > 0 && layout_class.shardings[i - 1].zero == sharding.zero) continue;  // That one shards further.
    for (const Pipelining& pipelining : layout_class.pipelinings->list) {
      step::MemoryUse peak = peak_memory(job, pipelining.applied_to(sharding.applied_to(layout)), least);
      peak.host = Bytes();
      if (options.has_room(job, peak)) return true;
    }
  }
  return false;
}

SaverLadder::SaverLadder(const step::StepModel& model, const SearchOptions& options, const Tuning& experts)
    : costs_(model.costs()), options_(options), savers_(experts.children), footprints_(savers_.size()) {}

const std::vector<std::uint32_t>& SaverLadder::needed_by(const Layout& layout) {
  const parallel::Job& job = costs_.job();
  needed_.clear();
  for (std::uint32_t index = 0; index < savers_.size(); ++index) {
    const Tuning& saver = savers_[index];
    if (!saver.suits(layout) || std::ranges::find_first_of(needed_, saver.lighter) != needed_.end()) continue;
    const Layout saving = saver.applied_to(layout);
    if (!footprints_[index]) footprints_[index] = costs_.footprints(step::FootprintKey::of(job, saving));
    if (options_.has_room(job, peak_memory(job, saving, *footprints_[index]))) needed_.push_back(index);
  }
  return needed_;
}

}  // namespace weft::plan
