#include "plan/tunings.h"

#include <optional>
#include <utility>

#include "model/totals.h"
#include "parallel/layout_rules.h"
#include "parallel/tuning_rules.h"

namespace weft::plan {
namespace {
using namespace parallel;
using layers::DispatcherKind;
using layers::Module;
using layers::Modules;

/// Offloading the optimizer is slow, so it is tried only where its state, spread over all GPUs, takes this share of
/// their memory.
constexpr double kLargeOptimizerShare = 0.25;

/// Each rung of the ladder of modules adds one of these sets. They are in the order of their cost for each byte saved:
/// element-wise kernels, small GEMMs, dense MLPs, and then the experts with their exchange.
constexpr std::array kModuleSteps{Modules::of(Module::LayerNorm, Module::MoeActivation),
                                  Modules::of(Module::MlaUpProjection), Modules::of(Module::Mlp, Module::SharedExperts),
                                  Modules::of(Module::Moe), Modules::of(Module::EveryNthLayer)};

constexpr auto kSaverExtras =
    Extras::of(Extra::Modules, Extra::LayerOffload, Extra::ModuleOffload, Extra::HostOptimizer);

struct Recomputing {
  Recompute kind = Recompute::None;
  Modules modules;
};

/// One value of a memory saver's setting. A value that the user named has nothing below it, and so is always tried.
template <typename Value>
struct Rung {
  Value value;
  std::optional<std::size_t> below;  ///< An index into the same ladder.
};

template <typename Value>
std::vector<Rung<Value>> named_or_ladder(const std::vector<Value>& named, const std::vector<Value>& ladder) {
  std::vector<Rung<Value>> rungs;
  for (const Value value : chosen_or(named, ladder)) {
    rungs.push_back({value, named.empty() && !rungs.empty() ? std::optional(rungs.size() - 1) : std::nullopt});
  }
  return rungs;
}

template <typename Value>
bool is_at_or_below(const std::vector<Rung<Value>>& ladder, std::size_t low, std::optional<std::size_t> high) {
  while (high && high != low) high = ladder[*high].below;
  return high.has_value();
}

class TuningLister {
 public:
  TuningLister(const Job& job, const LayoutChoices& choices, const Layout& example)
      : job_(job), runs_(job.framework.runs), choices_(choices), example_(example), outline_(outline_of(example)) {}

  [[nodiscard]] Tunings list() const {
    Tunings tunings;
    std::vector dispatchers{DispatcherKind::AllToAll, DispatcherKind::DeepEp, DispatcherKind::HybridEp};
    if (!deep_ep_suits_nodes(job_)) std::erase(dispatchers, DispatcherKind::DeepEp);
    for (const bool fused : chosen_or(choices_.fused_experts, {false, true})) {
      for (const DispatcherKind dispatcher : chosen_or(choices_.dispatcher, dispatchers)) {
        // Besides the rules for tunings, a framework may have a dispatcher for some models or precisions only.
        Layout dispatched = example_;
        dispatched.dispatcher = dispatcher;
        if (!is_legal(job_, dispatched)) continue;
        for (const bool ep_overlap : chosen_or(choices_.ep_overlap, {false, true})) {
          Tuning experts{.dispatcher = dispatcher, .ep_overlap = ep_overlap, .fused_experts = fused};
          if (legal_uses(experts) == 0) continue;
          adopt(experts, savers(experts));
          if (experts.uses != 0) tunings.experts.push_back(std::move(experts));
        }
      }
    }
    for (const Tuning& experts : tunings.experts) {
      for (const Tuning& saver : experts.children) {
        tunings.most_offloaded_layers = std::max(tunings.most_offloaded_layers, saver.offload_layers);
        tunings.offloads_optimizer |= saver.optimizer_offload;
        for (const Tuning& leaf : saver.children) {
          for (std::size_t use = 0; use < kUses; ++use) tunings.leaves[use] += leaf.uses >> use & 1U;
        }
      }
    }
    return tunings;
  }

 private:
  static void adopt(Tuning& parent, std::vector<Tuning> children) {
    parent.overlap = false;
    parent.extras.bits = ~0U;
    for (const Tuning& child : children) {
      parent.uses |= child.uses;
      parent.extras.bits &= child.extras.bits;
      parent.overlap |= child.overlap;
      parent.cuda_graphs = std::max(parent.cuda_graphs, child.cuda_graphs);
    }
    parent.children = std::move(children);
  }

  [[nodiscard]] std::uint64_t legal_uses(const Tuning& tuning) const {
    Layout layout = tuning.applied_to(outline_);
    const SmallSet<int> stages = layout.pp > 1 ? runs_.zero_with_pipeline : runs_.zero;
    // Sharding costs less than an extra does, so that comes first.
    const bool has_extra_saver = (extras_of(layout, choices_).bits & kSaverExtras.bits) != 0;
    const bool must_shard = has_extra_saver && choices_.zero.empty() && layout.replicas() > 1 && stages.bits > 1;
    const bool may_be_hybrid = !has_extra_saver || !choices_.shard_size.empty();
    std::uint64_t uses = 0;
    for (std::size_t index = 0; index < kSchedules.size(); ++index) {
      layout.schedule = static_cast<Schedule>(index);
      if (layout.pp > 1 ? !runs_.schedules.contains(layout.schedule) : layout.schedule != default_schedule(1)) continue;
      layout.vpp = schedule_of(layout.schedule).traits.vpp.value_or(2);
      for (layout.zero = must_shard ? 1 : 0; layout.zero <= 3; ++layout.zero) {
        if (!stages.contains(layout.zero) || !tuning_is_legal(job_, layout, {})) continue;
        uses |= std::uint64_t{may_be_hybrid ? 3U : 1U} << use_of(layout.schedule, layout.zero, false);
      }
    }
    return uses;
  }

  [[nodiscard]] std::vector<Rung<Recomputing>> recompute_ladder(const Tuning& experts) const {
    std::vector<Recompute> kinds =
        chosen_or(choices_.recompute, {Recompute::None, Recompute::Selective, Recompute::Full});
    std::erase_if(kinds, [&](Recompute kind) { return !runs_.recompute.contains(kind); });
    const auto has = [&](Recompute kind) { return std::ranges::count(kinds, kind) > 0; };
    std::vector<Rung<Recomputing>> rungs;
    for (const Modules modules : chosen_or(choices_.recompute_modules, {Modules{}})) {
      for (const Recompute kind : kinds) {
        // Modules make recomputation selective. Their other spelling, with none, is kept for a user who asks for it.
        if (!modules.empty() && kind == Recompute::None && has(Recompute::Selective)) continue;
        const bool climbs =
            choices_.recompute.empty() && modules.empty() && kind != Recompute::None && has(Recompute::None);
        rungs.push_back({{kind, modules}, climbs ? std::optional<std::size_t>(0) : std::nullopt});
      }
    }
    if (!choices_.recompute_modules.empty() || !has(Recompute::Selective)) return rungs;

    Modules offered;
    Tuning probe = experts;
    probe.recompute = Recompute::Selective;
    for (std::size_t index = 0; index < layers::kModuleNames.names.size(); ++index) {
      probe.recompute_modules = Modules::of(static_cast<Module>(index));
      if (legal_uses(probe) != 0) offered.bits |= probe.recompute_modules.bits;
    }
    Modules modules = has(Recompute::None) ? Modules{} : Modules::of(runs_.selective);
    std::size_t below = 0;
    for (const Modules step : kModuleSteps) {
      if ((step.bits & offered.bits) == 0) continue;
      modules.bits |= step.bits & offered.bits;
      rungs.push_back({{Recompute::Selective, modules}, std::exchange(below, rungs.size())});
    }
    return rungs;
  }

  /// Every legal combination of the four ladders' rungs, each after those that are lighter.
  [[nodiscard]] std::vector<Tuning> savers(const Tuning& experts) const {
    const int layers = job_.model.layers();
    std::vector quarters{0, layers / 4, layers / 2, 3 * layers / 4};
    quarters.erase(std::ranges::unique(quarters).begin(), quarters.end());
    const auto recomputes = recompute_ladder(experts);
    const auto by_layer = named_or_ladder(choices_.offload_layers, quarters);
    const auto by_module = named_or_ladder(choices_.module_offload, {false, true});
    const auto optimizer =
        named_or_ladder(choices_.optimizer_offload,
                        tries_optimizer_offload(job_, choices_) ? std::vector{false, true} : std::vector{false});

    std::vector<Tuning> list;
    std::vector<std::array<std::size_t, 4>> places;
    for (std::size_t i = 0; i < recomputes.size() * by_layer.size() * by_module.size() * optimizer.size(); ++i) {
      const std::size_t r = i % recomputes.size(), l = i / recomputes.size() % by_layer.size();
      const std::size_t rest = i / recomputes.size() / by_layer.size();
      const std::size_t m = rest % by_module.size(), o = rest / by_module.size();
      Tuning saver = experts;
      saver.recompute = recomputes[r].value.kind;
      saver.recompute_modules = recomputes[r].value.modules;
      saver.offload_layers = by_layer[l].value;
      saver.module_offload = by_module[m].value;
      saver.optimizer_offload = optimizer[o].value;
      if (legal_uses(saver) == 0) continue;
      adopt(saver, launches(saver));
      if (saver.uses == 0) continue;
      for (std::uint32_t other = 0; other < places.size(); ++other) {
        const std::array<std::size_t, 4>& place = places[other];
        if (is_at_or_below(recomputes, place[0], r) && is_at_or_below(by_layer, place[1], l) &&
            is_at_or_below(by_module, place[2], m) && is_at_or_below(optimizer, place[3], o)) {
          saver.lighter.push_back(other);
        }
      }
      places.push_back({r, l, m, o});
      list.push_back(std::move(saver));
    }
    return list;
  }

  [[nodiscard]] std::vector<Tuning> launches(Tuning leaf) const {
    const bool can_overlap = !job_.framework.sends.can_overlap.empty();
    std::vector<Tuning> list;
    for (const bool overlap : chosen_or(choices_.overlap, can_overlap ? std::vector{true, false} : std::vector{true})) {
      leaf.overlap = overlap;
      std::uint64_t fully_captured = 0;
      for (const CudaGraphs graphs :
           chosen_or(choices_.cuda_graphs, {CudaGraphs::None, CudaGraphs::Full, CudaGraphs::Partial})) {
        leaf.cuda_graphs = graphs;
        // Partial graphs are never faster than a full one. A user's list has the full one last, and so keeps both.
        leaf.uses = legal_uses(leaf) & ~fully_captured;
        if (graphs == CudaGraphs::Full) fully_captured = leaf.uses;
        leaf.extras = extras_of(leaf.applied_to(outline_), choices_);
        if (leaf.uses != 0) list.push_back(leaf);
      }
    }
    return list;
  }

  const Job& job_;
  const FrameworkAbilities& runs_;
  const LayoutChoices& choices_;
  const Layout& example_;
  Layout outline_;
};

}  // namespace

Extras extras_of(const Layout& layout, const LayoutChoices& choices) {
  Extras extras;
  const auto add = [&](Extra extra, bool is_present, const auto& named) {
    if (is_present && named.empty()) extras.insert(extra);
  };
  add(Extra::Dispatcher, layout.dispatcher != DispatcherKind::AllToAll, choices.dispatcher);
  add(Extra::EpOverlap, layout.ep_overlap, choices.ep_overlap);
  add(Extra::FusedExperts, layout.fused_experts, choices.fused_experts);
  add(Extra::CudaGraphs, layout.cuda_graphs != CudaGraphs::None, choices.cuda_graphs);
  add(Extra::Modules, !layout.recompute_modules.empty(), choices.recompute_modules);
  add(Extra::LayerOffload, layout.offload_layers > 0, choices.offload_layers);
  add(Extra::ModuleOffload, layout.module_offload, choices.module_offload);
  add(Extra::HostOptimizer, layout.optimizer_offload, choices.optimizer_offload);
  return extras;
}

Layout outline_of(Layout layout) {
  layout.expert_tp = std::min(layout.expert_tensor_ranks(), 2);
  for (int* degree : {&layout.dp, &layout.tp, &layout.pp, &layout.cp, &layout.vpp, &layout.ep}) {
    *degree = std::min(*degree, 2);
  }
  layout.micro_batch = 1;
  layout.rank_order = Layout{}.rank_order;
  layout.first_stage_layers = layout.last_stage_layers = layout.shard_size = layout.gpus_per_domain = std::nullopt;
  return layout;
}

std::size_t OutlineHash::operator()(const Layout& outline) const {
  std::uint64_t hash = extras_of(outline).bits;
  for (const int value : {outline.dp, outline.tp, outline.pp, outline.cp, outline.vpp, outline.ep, outline.zero,
                          outline.expert_tensor_ranks(), static_cast<int>(outline.recompute)}) {
    hash = (hash + static_cast<std::uint64_t>(value)) * 0x9E3779B97F4A7C15U;
  }
  return hash;
}

Layout Tuning::applied_to(Layout layout) const {
  layout.dispatcher = dispatcher;
  layout.ep_overlap = ep_overlap;
  layout.fused_experts = fused_experts;
  layout.recompute = recompute;
  layout.recompute_modules = recompute_modules;
  layout.offload_layers = offload_layers;
  layout.module_offload = module_offload;
  layout.optimizer_offload = optimizer_offload;
  layout.overlap = overlap;
  layout.cuda_graphs = cuda_graphs;
  return layout;
}

bool tries_optimizer_offload(const Job& job, const LayoutChoices& choices) {
  if (!choices.optimizer_offload.empty()) return std::ranges::count(choices.optimizer_offload, true) > 0;
  const Bytes state(count_parameters(job.model).total * job.state_bytes().optimizer);
  return job.framework.runs.optimizer_offload && !job.lora() &&
         state / job.gpus >= job.gpu().memory * kLargeOptimizerShare;
}

Tunings list_tunings(const Job& job, const LayoutChoices& choices, const Layout& example) {
  return TuningLister(job, choices, example).list();
}

}  // namespace weft::plan
