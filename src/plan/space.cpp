#include "plan/space.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <numeric>
#include <ranges>

#include "core/error.h"
#include "core/unit_text.h"
#include "model/totals.h"
#include "parallel/domains.h"
#include "parallel/layout_rules.h"
#include "parallel/stages.h"

namespace weft::plan {
namespace {
using namespace parallel;

/// A context-parallel rank has two pieces of each sequence, and an attention kernel's tile has 128 tokens. Shorter
/// pieces are tried only where there are too few sequences to go round.
constexpr int kLeastContextTokens = 256;

/// A thinner slice of an expert does not fill a GEMM's tile.
constexpr int kLeastExpertWidth = 256;

using EndStages = std::pair<std::optional<int>, std::optional<int>>;

std::vector<int> divisors(int number) {
  std::vector<int> found;
  for (int low = 1; low <= number / low; ++low) {
    if (number % low != 0) continue;
    found.push_back(low);
    if (low != number / low) found.push_back(number / low);
  }
  std::ranges::sort(found);
  return found;
}

bool allowed_by(const std::vector<int>& chosen, int value) {
  return chosen.empty() || std::ranges::count(chosen, value) > 0;
}

/// How many layers an end stage may have more or fewer than the others: enough to make up for the output head, and for
/// each layer of multi-token prediction with its own pass through the head.
int end_stage_reach(const model::Model& model) {
  const model::ParameterCount count = count_parameters(model);
  const int mtp_layers = model.spec().mtp_layers;
  const double head = static_cast<double>(model.spec().vocab) * model.spec().hidden;
  const double layer = (count.active - count.embedding - count.head) / model.layers();
  return std::max(2, static_cast<int>(std::ceil(head * (1 + mtp_layers) / layer)) + mtp_layers);
}

/// Splits whose first stage is within `reach` layers of the middle ones, and whose last, which has the head, is
/// lighter than they are by at most as much, or heavier by what is over `least_reach`.
std::vector<EndStages> splits_within(int layers, int pp, int reach, int least_reach) {
  std::vector<EndStages> splits;
  if (pp == 2) {
    for (int last = layers / 2; last >= std::max(0, layers / 2 - reach); --last)
      splits.emplace_back(layers - last, last);
    return splits;
  }
  for (int middle = std::max(1, layers / pp - reach); middle <= layers / pp + reach; ++middle) {
    for (int last = std::max(0, middle - reach); last <= middle + reach - least_reach; ++last) {
      const int first = layers - (pp - 2) * middle - last;
      if (first >= 0 && std::abs(first - middle) <= reach) splits.emplace_back(first, last);
    }
  }
  return splits;
}

/// The framework's own split, and the uneven ones that are near to even.
std::vector<EndStages> end_stages(const Job& job, const LayoutChoices& choices, int pp) {
  std::vector<EndStages> splits;
  if (!choices.first_stage_layers.empty() || !choices.last_stage_layers.empty()) {
    const auto values = [](const std::vector<int>& chosen) {
      return chosen_or<std::optional<int>>({chosen.begin(), chosen.end()}, {std::nullopt});
    };
    for (const auto first : values(choices.first_stage_layers)) {
      for (const auto last : values(choices.last_stage_layers)) splits.emplace_back(first, last);
    }
    return splits;
  }
  const int layers = job.model.layers();
  if (pp > 1 && job.framework.runs.chosen_end_stages && !job.recipe.pipeline_layout) {
    const int least_reach = end_stage_reach(job.model);
    for (int reach = least_reach; splits.empty() && reach <= layers; ++reach) {
      splits = splits_within(layers, pp, reach, least_reach);
    }
    if (layers % pp == 0) std::erase(splits, EndStages(layers / pp, layers / pp));
  }
  splits.insert(splits.begin(), EndStages());
  return splits;
}

std::vector<int> micro_batch_sizes(const Job& job, const LayoutChoices& choices, const Layout& grid) {
  const int sequences = job.global_batch / grid.dp;
  std::vector<int> sizes = divisors(sequences);
  std::erase_if(sizes, [&](int size) {
    if (!choices.micro_batch.empty()) return !allowed_by(choices.micro_batch, size);
    // A common factor with cp is better spent on dp: each GPU then has as many tokens in as many passes, the same
    // replicas, and less traffic.
    if (choices.cp.empty() && choices.dp.empty() && std::gcd(size, grid.cp) > 1) return true;
    // With so few micro-batches, a pipeline is idle for about two thirds of the step.
    return size > 1 && choices.pp.empty() && 2 * (sequences / size) < grid.pp;
  });
  return sizes;
}

/// The order of the dimensions that are above 1, as digits.
int effective_order(RankOrder order, const Layout& grid) {
  // 1 is cp, 2 is dp and 3 is pp, in the sequence of `RankOrder`.
  constexpr std::array<std::array<int, 3>, 6> kDimensions{
      {{1, 2, 3}, {1, 3, 2}, {2, 1, 3}, {2, 3, 1}, {3, 1, 2}, {3, 2, 1}}};
  const std::array sizes{0, grid.cp, grid.dp, grid.pp};
  int digits = 0;
  for (const int dimension : kDimensions.at(static_cast<std::size_t>(order))) {
    if (sizes.at(dimension) > 1) digits = digits * 10 + dimension;
  }
  return digits;
}

StageBlocks stage_blocks(const Job& job, const Layout& layout) {
  const Stages stages(job, layout);
  const auto before = [&](int stage, const Chunk& own) {
    if (stage == 0 || schedule_of(layout.schedule).traits.splits_backward) return model::BlockCounts{};
    model::BlockCounts blocks = job.model.before(own.first_layer);
    blocks[slot(model::Block::Embedding)] = 1;
    return blocks;
  };
  const Chunk middle = stages.rank(layout.pp / 2), last = stages.rank(layout.pp - 1);
  return {middle.blocks, last.blocks, before(layout.pp / 2, middle), before(layout.pp - 1, last)};
}

void add_pipelining(Pipelinings& all, const Pipelining& pipelining) {
  if (all.list.empty()) all.least = pipelining.blocks;
  for (const auto part :
       {&StageBlocks::middle, &StageBlocks::last, &StageBlocks::before_middle, &StageBlocks::before_last}) {
    std::ranges::transform(all.least.*part, pipelining.blocks.*part, (all.least.*part).begin(), std::ranges::min);
  }
  ++all.by_schedule.at(static_cast<std::size_t>(pipelining.schedule));
  all.any_splits_backward |= schedule_of(pipelining.schedule).traits.splits_backward;
  all.list.push_back(pipelining);
}

std::uint64_t count_layouts(const LayoutClass& layout_class) {
  std::uint64_t count = 0;
  for (std::size_t schedule = 0; schedule < kSchedules.size(); ++schedule) {
    const std::uint64_t pipelinings = layout_class.pipelinings->by_schedule[schedule];
    if (pipelinings == 0) continue;
    for (const auto& [zero, shard_size] : layout_class.shardings) {
      count += pipelinings *
               layout_class.tunings->leaves[use_of(static_cast<Schedule>(schedule), zero, shard_size.has_value())];
    }
  }
  return count;
}

}  // namespace

Layout Pipelining::applied_to(Layout layout) const {
  layout.schedule = schedule;
  layout.vpp = vpp;
  layout.first_stage_layers = first_stage_layers;
  layout.last_stage_layers = last_stage_layers;
  return layout;
}

Layout Sharding::applied_to(Layout layout) const {
  layout.zero = zero;
  layout.shard_size = shard_size;
  return layout;
}

LayoutSpace::LayoutSpace(const Job& job, LayoutChoices choices, Workers* workers)
    : job_(&job), choices_(std::move(choices)) {
  if (job.global_batch / job.gpus > kMaxSequencesPerGpu) {
    throw InputError(fmt::format(
        "a global batch of {} sequences on {} is past the search's limit of {} for each GPU; --global-batch counts "
        "sequences, not tokens",
        format_integer(job.global_batch), counted(job.gpus, "GPU"), format_integer(kMaxSequencesPerGpu)));
  }
  const int most_cp = std::max(job.seq / kLeastContextTokens, (job.gpus + job.global_batch - 1) / job.global_batch);
  const std::vector<std::optional<int>> blocks = chosen_or<std::optional<int>>(
      {choices_.gpus_per_domain.begin(), choices_.gpus_per_domain.end()}, domain_blocks(job));
  std::vector<Layout> grids;
  for (const int tp : divisors(job.gpus)) {
    if (!allowed_by(choices_.tp, tp) || !job.model.can_split({.tp = tp}, {}, {})) continue;
    for (const int cp : divisors(job.gpus / tp)) {
      if (!allowed_by(choices_.cp, cp) || job.seq % cp != 0 || (choices_.cp.empty() && cp > most_cp)) continue;
      for (const int pp : divisors(job.gpus / tp / cp)) {
        const int dp = job.gpus / tp / cp / pp;
        if (!allowed_by(choices_.pp, pp) || !allowed_by(choices_.dp, dp)) continue;
        if (pp > job.model.layers() + 2 || job.global_batch % dp != 0) continue;
        for (const std::optional<int> block : blocks)
          grids.push_back({.dp = dp, .tp = tp, .pp = pp, .cp = cp, .gpus_per_domain = block});
      }
    }
  }
  Workers alone(1);
  add_grids(grids, workers != nullptr ? *workers : alone);
}

void LayoutSpace::add_grids(std::span<const Layout> grids, Workers& workers) {
  std::vector<int> depths;
  for (const Layout& grid : grids) {
    if (pipelinings_.try_emplace(grid.pp).second) depths.push_back(grid.pp);
  }
  workers.for_each(depths.size(), [&](std::size_t i) { pipelinings_.at(depths[i]) = list_pipelinings(depths[i]); });

  grids_.resize(grids.size());
  std::atomic<std::size_t> count = 0;
  workers.for_each(grids.size(), [&](std::size_t i) {
    grids_[i] = classes_of(grids[i]);
    count += grids_[i].classes.size();
    if (count <= kMaxLayoutClasses) return;
    throw InputError(
        fmt::format("this search is past the limit of {} layout classes; pin or list some of --tp, "
                    "--cp, --pp, --ep and --micro-batch",
                    format_integer(kMaxLayoutClasses)));
  });
  classes_.reserve(count);
  for (GridClasses& grid : grids_) {
    for (const LayoutClass& layout_class : grid.classes) size_ += layout_class.size;
    classes_.insert(classes_.end(), grid.classes.begin(), grid.classes.end());
    grid.classes = std::vector<LayoutClass>();
  }
}

LayoutSpace::GridClasses LayoutSpace::classes_of(Layout grid) {
  GridClasses found;
  const std::vector<int> micro_batches = micro_batch_sizes(*job_, choices_, grid);
  found.shardings.push_back(list_shardings(grid));
  const std::vector<RankOrder> orders = distinct_rank_orders(grid);
  const auto& experts = job_->model.spec().experts;
  std::vector<int> expert_splits{grid.tp};
  if (experts && grid.tp > 1) expert_splits.push_back(1);
  for (const int ep : chosen_or(choices_.ep, divisors(experts ? experts->count : 1))) {
    for (const int expert_tp : chosen_or(choices_.expert_tp, expert_splits)) {
      if (grid.replicas() * grid.tp % (static_cast<std::int64_t>(ep) * expert_tp) != 0) continue;
      const bool could_stay_whole = choices_.expert_tp.empty() && job_->framework.runs.separate_expert_tp && ep > 1;
      if (could_stay_whole && expert_tp > 1 && experts && experts->ffn < expert_tp * kLeastExpertWidth) continue;
      grid.ep = ep;
      grid.expert_tp = expert_tp == grid.tp ? std::nullopt : std::optional(expert_tp);
      // Without TP there is nothing to split, so `--sp` does not rule such layouts out.
      for (const bool sp : grid.tp > 1 ? chosen_or(choices_.sp, {true, false}) : std::vector{false}) {
        grid.sp = sp;
        for (const RankOrder order : orders) {
          grid.rank_order = order;
          add_classes(grid, micro_batches, found);
        }
      }
    }
  }
  return found;
}

// Without a tuning, the rules for pipelinings and those for shardings are independent. The former see only the stages
// and the micro-batches, and the latter do not see the micro-batches.
void LayoutSpace::add_classes(Layout shape, std::span<const int> micro_batches, GridClasses& found) {
  // A framework may lack even the plainest recomputation.
  while (!job_->framework.runs.recompute.contains(shape.recompute) && shape.recompute != Recompute::Full) {
    shape.recompute = static_cast<Recompute>(static_cast<int>(shape.recompute) + 1);
  }
  LayoutClass layout_class;
  for (const int micro_batch : micro_batches) {
    shape.micro_batch = micro_batch;
    const bool has_shardings = !layout_class.shardings.empty();
    const std::span<const Sharding> tried = has_shardings ? layout_class.shardings.first(1) : found.shardings.front();
    const auto [known, is_new] = found.pipelinings.try_emplace(micro_batch);
    if (is_new) known->second = legal_pipelinings(shape, tried);
    layout_class.pipelinings = known->second;
    if (known->second == nullptr) {
      if (is_new && !has_shardings) found.pipelinings.erase(known);  // The shape may be at fault.
      continue;
    }
    const Layout pipeline = known->second->list.front().applied_to(shape);
    if (!has_shardings) {
      std::vector<Sharding> legal = found.shardings.front();
      std::erase_if(legal, [&](const Sharding& each) { return !is_legal(*job_, each.applied_to(pipeline)); });
      if (legal.empty()) return;
      layout_class.shardings = found.shardings.emplace_back(std::move(legal));
      layout_class.tunings = tunings_of(layout_class.shardings.front().applied_to(pipeline));
    }
    layout_class.example = layout_class.shardings.front().applied_to(pipeline);
    layout_class.size = count_layouts(layout_class);
    if (layout_class.size > 0) found.classes.push_back(layout_class);
  }
}

const Pipelinings* LayoutSpace::legal_pipelinings(const Layout& shape, std::span<const Sharding> shardings) {
  const std::pair key(shape.pp, job_->micro_batches(shape));
  {
    const std::scoped_lock lock(mutex_);
    if (const auto known = legal_pipelinings_.find(key); known != legal_pipelinings_.end()) return &known->second;
  }
  Pipelinings legal;
  for (std::size_t i = 0; i < shardings.size() && legal.list.empty(); ++i) {
    for (const Pipelining& listed : pipelinings_.at(shape.pp)) {
      const Layout layout = listed.applied_to(shardings[i].applied_to(shape));
      if (!is_legal(*job_, layout)) continue;
      Pipelining pipelining = listed;
      pipelining.blocks = stage_blocks(*job_, layout);
      add_pipelining(legal, pipelining);
    }
  }
  if (legal.list.empty()) return nullptr;
  const std::scoped_lock lock(mutex_);
  return &legal_pipelinings_.try_emplace(key, std::move(legal)).first->second;
}

const Tunings* LayoutSpace::tunings_of(const Layout& example) {
  const Layout outline = outline_of(Pipelining{}.applied_to(Sharding{}.applied_to(example)));
  {
    const std::scoped_lock lock(mutex_);
    if (const auto known = tunings_.find(outline); known != tunings_.end()) return &known->second;
  }
  Tunings tunings = list_tunings(*job_, choices_, example);
  const std::scoped_lock lock(mutex_);
  return &tunings_.try_emplace(outline, std::move(tunings)).first->second;
}

std::vector<Pipelining> LayoutSpace::list_pipelinings(int pp) const {
  const int layers = job_->model.layers();
  const Framework& framework = job_->framework;
  std::vector<Schedule> schedules;
  for (std::size_t index = 0; index < kSchedules.size(); ++index) schedules.push_back(static_cast<Schedule>(index));
  std::erase_if(schedules, [&](Schedule schedule) { return framework.must_run_eagerly(schedule); });
  schedules = chosen_or(choices_.schedule, schedules);
  std::erase_if(schedules, [&](Schedule schedule) { return pp > 1 && !framework.runs.schedules.contains(schedule); });
  std::vector<Pipelining> list;
  for (const auto& [first, last] : end_stages(*job_, choices_, pp)) {
    // A middle rank's chunks are equal, unless the user asks for others.
    int per_rank = (layers + pp - 1) / pp;
    if (first && last) per_rank = pp > 2 ? (layers - *first - *last) / (pp - 2) : std::max(*first, *last);
    const std::optional<StageString>& string = job_->recipe.pipeline_layout;
    const std::vector<int> even = chosen_or(
        choices_.vpp, string ? std::vector{string->chunks() / pp} : divisors(pp > 1 ? std::max(per_rank, 1) : 1));
    const auto first_of_split = std::ssize(list);
    for (const Schedule schedule : schedules) {
      const std::optional<int> fixed = schedule_of(schedule).traits.vpp;
      for (const int vpp : fixed ? std::vector{*fixed} : even) {
        if (fixed ? allowed_by(choices_.vpp, vpp) : vpp > 1) list.push_back({schedule, vpp, first, last});
      }
    }
    std::ranges::stable_sort(list.begin() + first_of_split, list.end(), {}, &Pipelining::vpp);
  }
  return list;
}

std::vector<Sharding> LayoutSpace::list_shardings(const Layout& grid) const {
  const FrameworkAbilities& runs = job_->framework.runs;
  std::vector<int> sizes = divisors(grid.replicas());
  // A group that does not fill a node sends as much as one that does, and holds more.
  std::erase_if(sizes, [&](int size) {
    return size < grid.replicas() &&
           (!runs.hybrid_sharding || size == 1 || size * grid.tp < job_->cluster.gpus_per_node);
  });
  sizes = chosen_or(choices_.shard_size, sizes);

  std::vector<Sharding> list;
  for (const int zero : chosen_or(choices_.zero, {0, 1, 2, 3})) {
    if (!(grid.pp > 1 ? runs.zero_with_pipeline : runs.zero).contains(zero)) continue;
    if (zero == 0) {
      if (choices_.shard_size.empty()) list.push_back({});
      continue;
    }
    for (const int size : std::views::reverse(sizes)) {
      list.push_back({zero, size == grid.replicas() ? std::nullopt : std::optional(size)});
    }
  }
  // With one replica there is nothing to shard over, and all stages are the same, but that offload needs ZeRO.
  const std::size_t distinct = tries_optimizer_offload(*job_, choices_) ? 2 : 1;
  if (grid.replicas() == 1 && !job_->model.has_experts() && choices_.zero.empty() && list.size() > distinct)
    list.resize(distinct);
  return list;
}

std::vector<RankOrder> LayoutSpace::distinct_rank_orders(const Layout& grid) const {
  std::vector<RankOrder> orders;
  for (std::size_t i = 0; i < kRankOrderNames.names.size(); ++i) {
    const auto order = static_cast<RankOrder>(i);
    if (!job_->framework.runs.rank_orders.contains(order)) continue;
    if (!choices_.rank_order.empty() && std::ranges::count(choices_.rank_order, order) == 0) continue;
    const auto same = [&](RankOrder other) { return effective_order(other, grid) == effective_order(order, grid); };
    if (std::ranges::none_of(orders, same)) orders.push_back(order);
  }
  return orders;
}

std::vector<Layout> layouts_of(const LayoutClass& layout_class) {
  std::vector<Layout> list;
  for (const Pipelining& pipelining : layout_class.pipelinings->list) {
    for (const Sharding& sharding : layout_class.shardings) {
      const Layout layout = pipelining.applied_to(sharding.applied_to(layout_class.example));
      for (const Tuning& experts : layout_class.tunings->experts) {
        for (const Tuning& saver : experts.children) {
          for (const Tuning& leaf : saver.children) {
            if (leaf.suits(layout)) list.push_back(leaf.applied_to(layout));
          }
        }
      }
    }
  }
  return list;
}

}  // namespace weft::plan
