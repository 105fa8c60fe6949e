#include "plan/shortfall.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <set>
#include <utility>

#include "cluster/cluster_file.h"
#include "cluster/gpu_file.h"
#include "core/text.h"
#include "core/unit_text.h"
#include "parallel/layout_fields.h"
#include "parallel/layout_rules.h"
#include "parallel/recipe_fields.h"
#include "plan/space.h"

namespace weft::plan {
namespace {
using namespace parallel;

struct Smallest {
  std::optional<Layout> layout;
  std::pair<bool, Bytes> need;  ///< Whether the host lacks room for what is offloaded, and what the GPU needs.

  [[nodiscard]] bool is_within(Bytes enough) const { return layout && need <= std::pair(false, enough); }
};

void look_for_smaller(const Job& job, const LayoutClass& layout_class, const Tuning& saver, Smallest& smallest) {
  const Layout example = saver.applied_to(layout_class.example);
  const step::Footprints footprints(job, step::FootprintKey::of(job, example));
  std::optional<int> zero;
  for (const Sharding& sharding : layout_class.shardings) {
    if (std::exchange(zero, sharding.zero) == sharding.zero) continue;  // The one before it shards further.
    for (const Pipelining& pipelining : layout_class.pipelinings->list) {
      const Layout layout = pipelining.applied_to(sharding.applied_to(example));
      const auto leaf = std::ranges::find_if(saver.children, [&](const Tuning& each) { return each.suits(layout); });
      if (leaf == saver.children.end()) continue;
      const step::MemoryUse peak = peak_memory(job, layout, footprints);
      const std::pair need(peak.host > step::kHostMemoryPerGpu, peak.needed());
      if (!smallest.layout || need < smallest.need) smallest = {leaf->applied_to(layout), need};
    }
  }
}

/// The layout that needs least memory, or one that needs no more than `enough`.
std::optional<Layout> smallest_layout(const Job& job, LayoutChoices choices, Bytes enough) {
  if (choices.micro_batch.empty()) choices.micro_batch = {1};
  // Full recomputation keeps least, unless a pinned setting may rule it out.
  const bool may_exclude_it = !choices.recompute.empty() || !choices.recompute_modules.empty() ||
                              !choices.offload_layers.empty() || !choices.module_offload.empty() ||
                              !choices.ep_overlap.empty() || !choices.cuda_graphs.empty();
  if (!may_exclude_it && job.framework.runs.recompute.contains(Recompute::Full)) choices.recompute = {Recompute::Full};
  const LayoutSpace space(job, std::move(choices));
  Smallest smallest;
  for (const LayoutClass& layout_class : space.classes()) {
    // The plainest way to run the experts comes first, and has the fewest buffers.
    for (const Tuning& saver : layout_class.tunings->experts.front().children) {
      look_for_smaller(job, layout_class, saver, smallest);
      if (smallest.is_within(enough)) return smallest.layout;
    }
  }
  return smallest.layout;
}

bool some_layout_fits(const Job& job, const LayoutChoices& choices) {
  try {
    require_runnable(job);
    const auto layout = smallest_layout(job, choices, job.gpu().memory);
    return layout && fits(job, step::peak_memory(job, *layout));
  } catch (const InputError&) {
    return false;  // A change that cannot be run or searched is no remedy.
  }
}

/// The flags that are pinned, and of those the ones that are each enough to leave out.
struct Pins {
  std::vector<std::string> all, enough;
};

Pins examine_pins(const Job& job, const LayoutChoices& choices) {
  Pins pins;
  for (const LayoutField& field : layout_fields()) {
    if (field.allowed(choices) == 0) continue;
    pins.all.push_back(field.flag(field.type != LayoutField::Type::Switch || choices.sp != std::vector{false}));
    LayoutChoices freed = choices;
    field.unpin(freed);
    if (some_layout_fits(job, freed)) pins.enough.push_back(pins.all.back());
  }
  return pins;
}

/// The settings that shrink the training state, and that the search does not try or that change the numerics.
std::vector<std::string> savers_that_fit(const Job& job, const LayoutChoices& choices) {
  std::vector<std::string> flags;
  if (choices.optimizer_offload.empty() && !tries_optimizer_offload(job, choices)) {
    LayoutChoices offloaded = choices;
    offloaded.optimizer_offload = {true};
    if (some_layout_fits(job, offloaded)) flags.emplace_back("--optimizer-offload on");
  }
  const auto try_recipe = [&](auto Recipe::* member, auto value) {
    if (job.recipe.*member) return;
    Job changed = job;
    changed.recipe.*member = value;
    Recipe alone;
    alone.*member = value;
    try {
      apply_recipe(changed);
    } catch (const InputError&) {
      return;  // It contradicts another setting.
    }
    if (some_layout_fits(changed, choices)) flags.push_back(join(recipe_as_flags(alone), " "));
  };
  try_recipe(&Recipe::grad_dtype, GradientType::Bf16);
  try_recipe(&Recipe::bf16_adam_moments, true);
  try_recipe(&Recipe::qlora, true);
  return flags;
}

/// The value nearest to `current` with which a layout fits.
template <typename Change>
std::optional<int> nearest_that_fits(Job job, const LayoutChoices& choices, int current, const std::set<int>& values,
                                     Change change) {
  std::vector<int> nearest_first(values.begin(), values.end());
  std::ranges::stable_sort(nearest_first, {}, [&](int value) { return std::abs(value - current); });
  for (const int value : nearest_first) {
    if (value < 1 || value == current) continue;
    change(job, value);
    if (some_layout_fits(job, choices)) return value;
  }
  return std::nullopt;
}

/// Whole nodes: the counts close by, and round ones further off.
std::optional<int> gpus_that_fit(const Job& job, const LayoutChoices& choices) {
  const int per_node = job.cluster.gpus_per_node;
  std::set<int> counts;
  for (int nodes = job.gpus / per_node - 8; nodes <= job.gpus / per_node + 8; ++nodes) counts.insert(nodes * per_node);
  for (int count = 1; count < per_node; count *= 2) counts.insert(count);
  for (int count = per_node; count <= cluster::kMaxGpus / 8; count *= 2) counts.insert({count, 3 * count});
  return nearest_that_fits(job, choices, job.gpus, counts, [&](Job& changed, int gpus) {
    changed.gpus = gpus;
    changed.cluster.nodes = (gpus + per_node - 1) / per_node;
  });
}

/// Batches that let data parallelism take a degree that this one does not.
std::optional<int> batch_that_fits(const Job& job, const LayoutChoices& choices) {
  const int micro_batch = choices.micro_batch.empty() ? 1 : std::ranges::min(choices.micro_batch);
  std::set<int> batches;
  for (int dp = 1; dp <= job.gpus; ++dp) {
    const std::int64_t unit = static_cast<std::int64_t>(dp) * micro_batch;
    if (job.gpus % dp != 0 || job.global_batch % unit == 0 || unit > 2 * job.global_batch) continue;
    const std::int64_t below = job.global_batch / unit * unit;
    batches.insert({static_cast<int>(below), static_cast<int>(below + unit)});
  }
  return nearest_that_fits(job, choices, job.global_batch, batches,
                           [](Job& changed, int batch) { changed.global_batch = batch; });
}

std::optional<int> seq_that_fits(const Job& job, const LayoutChoices& choices) {
  std::set<int> lengths;
  for (int seq = 512; seq < job.seq; seq *= 2) lengths.insert(seq);
  return nearest_that_fits(job, choices, job.seq, lengths, [](Job& changed, int seq) { changed.seq = seq; });
}

std::optional<std::string> framework_that_fits(Job job, const LayoutChoices& choices) {
  for (const char* name : {kDefaultFramework, "torchtitan"}) {
    job.framework = load_framework(name);
    apply_recipe(job);
    if (some_layout_fits(job, choices)) return name;
  }
  return std::nullopt;
}

std::optional<cluster::Gpu> gpu_that_fits(Job job, const LayoutChoices& choices, Bytes needed) {
  std::vector<cluster::Gpu> gpus;
  for (const std::string& name : cluster::gpu_preset_names()) gpus.push_back(cluster::load_gpu(name));
  // Another maker's GPU or a PCIe card would change much more than the memory.
  std::erase_if(gpus, [own = job.gpu().scale_up_kind()](const cluster::Gpu& gpu) {
    return gpu.scale_up_kind() != own && gpu.scale_up_kind() != cluster::ScaleUpKind::NvSwitch;
  });
  std::ranges::stable_sort(gpus, {}, &cluster::Gpu::memory);
  for (const cluster::Gpu& gpu : gpus) {
    job.cluster.gpu = gpu;
    if (gpu.memory >= needed && some_layout_fits(job, choices)) return gpu;
  }
  return std::nullopt;
}

std::string why_none_is_legal(const Job& job, const LayoutChoices& choices, bool pinned) {
  if (pinned) {
    // Of several values, the rule would be that of the first alone.
    const bool single = std::max({choices.dp.size(), choices.tp.size(), choices.pp.size(), choices.cp.size()}) <= 1;
    if (const auto rule = broken_rule(job, complete_layout(job, choices)); rule && single) return *rule;
  }
  return fmt::format(
      "dp x tp x pp x cp must be {}, where dp divides the global batch of {}, tp the {} heads and 2 x cp the sequence, "
      "pp suits the {} layers, and {} can run the result",
      format_integer(job.gpus), format_integer(job.global_batch), job.model.spec().heads, job.model.layers(),
      job.framework.name);
}

}  // namespace

Shortfall find_shortfall(const Job& job, const LayoutChoices& choices) {
  Shortfall shortfall;
  const Pins pins = examine_pins(job, choices);
  shortfall.smallest = smallest_layout(job, choices, Bytes(0));
  if (shortfall.smallest) {
    shortfall.memory = step::peak_memory(job, *shortfall.smallest);
  } else {
    shortfall.broken_rule = why_none_is_legal(job, choices, !pins.all.empty());
  }

  std::vector<std::string>& remedies = shortfall.remedies;
  if (!pins.enough.empty()) {
    remedies.push_back("leave out " + join_words(pins.enough, "or"));
  } else if (pins.all.size() > 1 && some_layout_fits(job, {})) {
    remedies.push_back("leave out " + join_words(pins.all, "and"));
  }
  for (std::string& flag : savers_that_fit(job, choices)) remedies.push_back(std::move(flag));
  if (const auto batch = batch_that_fits(job, choices)) remedies.push_back(fmt::format("--global-batch {}", *batch));
  if (const auto gpus = gpus_that_fit(job, choices)) remedies.push_back(fmt::format("--gpus {}", *gpus));
  if (const auto seq = seq_that_fits(job, choices)) remedies.push_back(fmt::format("--seq {}", *seq));
  if (const auto framework = framework_that_fits(job, choices)) remedies.push_back("--framework " + *framework);
  if (shortfall.smallest) {
    if (const auto gpu = gpu_that_fits(job, choices, shortfall.memory.needed())) {
      remedies.push_back(fmt::format("a cluster of {} GPUs ({})", gpu->name, format_size(gpu->memory)));
    }
  }
  return shortfall;
}

}  // namespace weft::plan
