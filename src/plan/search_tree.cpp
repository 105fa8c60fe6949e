#include "plan/search_tree.h"

#include <algorithm>
#include <cmath>

#include "parallel/stages.h"
#include "plan/fitting.h"
#include "plan/shortlist.h"

namespace weft::plan {
using parallel::Layout;

/// With fewer, finding a route takes less time than handing it to a thread.
constexpr int kFewestGpusToRouteAhead = 4096;

SearchTree::SearchTree(const step::StepModel& model, const SearchOptions& options, Workers& workers)
    : model_(model),
      job_(model.job()),
      options_(options),
      workers_(workers),
      space_(job_, options.choices, &workers),
      bounds_(model, options.congestion) {}

const Tuning& SearchTree::tuning_of(const SearchNode& node) const {
  const Tuning& experts = class_of(node).tunings->experts[node.experts];
  if (node.level < BoundLevel::Saver) return experts;
  const Tuning& saver = experts.children[node.saver];
  return node.level == BoundLevel::Saver ? saver : saver.children[node.launch];
}

Layout SearchTree::layout_of(const SearchNode& node) const {
  const LayoutClass& layout_class = class_of(node);
  Layout layout = layout_class.example;
  if (node.level >= BoundLevel::Experts) layout = tuning_of(node).applied_to(layout);
  if (node.level >= BoundLevel::Pipeline) layout = layout_class.pipelinings->list[node.pipelining].applied_to(layout);
  if (node.level >= BoundLevel::Layout) layout = layout_class.shardings[node.sharding].applied_to(layout);
  return layout;
}

bool SearchTree::may_be_measured(const SearchNode& node) const {
  // What is undecided must bring no mode with it.
  Layout outline = outline_of(layout_of(node));
  if (node.level < BoundLevel::Experts) outline.ep = 1;
  if (node.level < BoundLevel::Pipeline) outline.pp = 1;
  if (node.level < BoundLevel::Tuned) outline.cuda_graphs = parallel::CudaGraphs::None;
  if (node.level < BoundLevel::Layout) outline.zero = 0;
  return *measured_outlines_.get(
      outline, job_, [](const parallel::Job& job, const Layout& each) { return unmeasured_modes(job, each).empty(); });
}

step::StepResult SearchTree::simulate(const Layout& layout) const {
  return model_.simulate(layout, {.congestion = options_.congestion, .breakdown = false});
}

std::vector<SearchNode> SearchTree::roots(std::size_t begin, std::size_t end) const {
  std::vector<SearchNode> nodes;
  Layout shape;
  std::vector<int> too_large;  // The shape's micro-batch sizes that do not fit, which rule out their multiples.
  for (std::size_t i = begin; i < end; ++i) {
    const LayoutClass& layout_class = space_.classes()[i];
    const Layout& example = layout_class.example;
    if (example.layer_split() != shape.layer_split() || example.pp != shape.pp) too_large.clear();
    shape = example;
    if (std::ranges::any_of(too_large, [&](int size) { return example.micro_batch % size == 0; })) continue;
    if (!options_.exhaustive && !may_fit(model_, options_, layout_class)) {
      too_large.push_back(example.micro_batch);
      continue;
    }
    const step::StepBounds bounds = class_bounds(layout_class);
    nodes.push_back(
        {bounds, layout_score(options_.objective, bounds), layout_class.size, static_cast<std::uint32_t>(i)});
  }
  return nodes;
}

step::StepBounds SearchTree::class_bounds(const LayoutClass& layout_class) const {
  const std::vector<Tuning>& all = layout_class.tunings->experts;
  step::StepBounds least{Seconds(INFINITY), Joules(INFINITY)};
  for (const Tuning& experts : all) {
    // The floors of an exchange that is hidden hold for one that is not.
    const auto covers_it = [&](const Tuning& other) {
      return other.ep_overlap && !experts.ep_overlap && other.dispatcher == experts.dispatcher &&
             other.fused_experts == experts.fused_experts && other.cuda_graphs == experts.cuda_graphs &&
             other.overlap == experts.overlap;
    };
    if (std::ranges::any_of(all, covers_it)) continue;
    const Layout layout = experts.applied_to(layout_class.example);
    const step::StepBounds bounds = bounds_.of_class(layout, *layout_class.pipelinings, bounds_.floors(layout));
    least = {std::min(least.time, bounds.time), std::min(least.energy, bounds.energy)};
  }
  return least;
}

SearchNode SearchTree::descend(SearchNode node, step::StepBounds bounds) const {
  node.level = static_cast<BoundLevel>(static_cast<int>(node.level) + 1);
  node.bounds = {std::max(node.bounds.time, bounds.time), std::max(node.bounds.energy, bounds.energy)};
  node.extras = tuning_of(node).extras;
  node.score = layout_score(options_.objective, node.bounds) * handicap(node.extras, options_);
  return node;
}

Refinement SearchTree::refine(SearchNode node) const {
  Refinement result;
  switch (node.level) {
    case BoundLevel::Class: result.nodes = split_by_experts(node); break;
    case BoundLevel::Experts: result.nodes = split_by_pipelining(node); break;
    case BoundLevel::Pipeline: result.nodes = split_by_saver(node); break;
    case BoundLevel::Saver: result.nodes = split_by_launch(node); break;
    case BoundLevel::Tuned:
      result.nodes = {descend(node, bounds_.of_placed_pipeline(layout_of(node), node.bounds))};
      break;
    case BoundLevel::PlacedPipeline: result.nodes = split_by_sharding(node); break;
    case BoundLevel::Layout: result.nodes = {descend(node, bounds_.of_timeline(layout_of(node)))}; break;
    case BoundLevel::Timeline: result.step = simulate(layout_of(node));
  }
  for (SearchNode& child : result.nodes) child.size /= result.nodes.size();
  return result;
}

std::vector<SearchNode> SearchTree::split_by_experts(SearchNode node) const {
  const LayoutClass& layout_class = class_of(node);
  std::vector<SearchNode> nodes;
  nodes.reserve(layout_class.tunings->experts.size());
  for (const Tuning& experts : layout_class.tunings->experts) {
    const Layout layout = experts.applied_to(layout_class.example);
    nodes.push_back(descend(node, bounds_.of_class(layout, *layout_class.pipelinings, bounds_.floors(layout))));
    ++node.experts;
  }
  return nodes;
}

std::vector<SearchNode> SearchTree::split_by_pipelining(SearchNode node) const {
  const Layout layout = layout_of(node);
  const Floors floors = bounds_.floors(layout);
  std::vector<SearchNode> nodes;
  for (const Pipelining& pipelining : class_of(node).pipelinings->list) {
    if (tuning_of(node).suits(pipelining.schedule)) {
      nodes.push_back(descend(node, bounds_.of_pipeline(layout, pipelining.blocks, floors)));
    }
    ++node.pipelining;
  }
  return nodes;
}

step::StepBounds SearchTree::pipeline_bounds(const SearchNode& node, const Tuning& tuning) const {
  const Layout layout = tuning.applied_to(class_of(node).example);
  return bounds_.of_pipeline(layout, class_of(node).pipelinings->list[node.pipelining].blocks, bounds_.floors(layout));
}

std::vector<SearchNode> SearchTree::split_by_saver(SearchNode node) const {
  const Tuning& experts = tuning_of(node);
  std::vector<SearchNode> nodes;
  SaverLadder(model_, options_, experts)
      .for_each_sharding(layout_of(node), class_of(node).shardings, [&](std::uint32_t, std::uint32_t saver) {
        if (std::ranges::count(nodes, saver, &SearchNode::saver) > 0) return;
        node.saver = saver;
        nodes.push_back(descend(node, pipeline_bounds(node, experts.children[saver])));
      });
  return nodes;
}

std::vector<SearchNode> SearchTree::split_by_launch(SearchNode node) const {
  const parallel::Schedule schedule = class_of(node).pipelinings->list[node.pipelining].schedule;
  std::vector<SearchNode> nodes;
  for (const Tuning& leaf : tuning_of(node).children) {
    if (leaf.suits(schedule)) nodes.push_back(descend(node, pipeline_bounds(node, leaf)));
    ++node.launch;
  }
  return nodes;
}

std::vector<std::uint32_t> SearchTree::fitting_shardings(const SearchNode& node) const {
  const LayoutClass& layout_class = class_of(node);
  const Layout pipeline = layout_of(node);
  std::vector<std::uint32_t> fitting;
  SaverLadder(model_, options_, layout_class.tunings->experts[node.experts])
      .for_each_sharding(pipeline, layout_class.shardings, [&](std::uint32_t sharding, std::uint32_t saver) {
        if (saver == node.saver && tuning_of(node).suits(layout_class.shardings[sharding].applied_to(pipeline)))
          fitting.push_back(sharding);
      });
  return fitting;
}

std::vector<SearchNode> SearchTree::split_by_sharding(SearchNode node) const {
  const Layout pipeline = layout_of(node);
  std::vector<SearchNode> nodes;
  for (const std::uint32_t sharding : fitting_shardings(node)) {
    node.sharding = sharding;
    nodes.push_back(descend(node, bounds_.of_layout(class_of(node).shardings[sharding].applied_to(pipeline))));
  }
  return nodes;
}

std::vector<Layout> SearchTree::fitting_layouts(const SearchNode& root) const {
  const LayoutClass& layout_class = class_of(root);
  std::vector<Layout> list;
  for (const Tuning& experts : layout_class.tunings->experts) {
    SaverLadder ladder(model_, options_, experts);
    for (const Pipelining& pipelining : layout_class.pipelinings->list) {
      for (const Sharding& sharding : layout_class.shardings) {
        const Layout layout = pipelining.applied_to(sharding.applied_to(layout_class.example));
        for (const std::uint32_t saver : ladder.needed_by(layout)) {
          for (const Tuning& leaf : experts.children[saver].children) {
            if (leaf.suits(layout)) list.push_back(leaf.applied_to(layout));
          }
        }
      }
    }
  }
  return list;
}

std::vector<SearchTree::Route> SearchTree::data_routes(const SearchNode& node) const {
  const Layout pipeline = layout_of(node);
  const auto sizes = model_.costs().footprints({pipeline.layer_split()});
  const step::ChunkContents chunk{parallel::Stages(job_, pipeline).chunk(0).blocks};
  std::vector<Route> routes;
  if (pipeline.pp > 1) routes.push_back({pipeline.grid(), {layers::Peers::Pipeline, Op::AllReduce, Bytes(4)}});
  for (const std::uint32_t index : fitting_shardings(node)) {
    const Layout layout = class_of(node).shardings[index].applied_to(pipeline);
    for (const step::Bucket& bucket : cut_buckets(job_, *sizes, chunk, layout.grid(), step::data_plan(job_, layout))) {
      for (const auto* transfers : {&bucket.gathers, &bucket.reduces}) {
        for (const step::DataTransfer& transfer : *transfers) {
          const auto is_alike = [&](const Route& other) {
            return other.ranks == layout.grid() && other.collective.group == transfer.collective.group &&
                   other.collective.op == transfer.collective.op;
          };
          if (std::ranges::none_of(routes, is_alike)) routes.push_back({layout.grid(), transfer.collective});
        }
      }
    }
  }
  return routes;
}

void SearchTree::route_new_grids(std::span<const SearchNode> round) {
  if (options_.threads == 1 || job_.gpus < kFewestGpusToRouteAhead) return;
  std::vector<SearchNode> firsts;
  for (const SearchNode& node : round) {
    if (node.level == BoundLevel::PlacedPipeline && routed_.insert(class_of(node).example.unsharded_grid()).second)
      firsts.push_back(node);
  }
  std::vector<std::vector<Route>> by_grid(firsts.size());
  workers_.for_each(firsts.size(), [&](std::size_t i) { by_grid[i] = data_routes(firsts[i]); });
  std::vector<Route> routes;
  for (const std::vector<Route>& some : by_grid) routes.insert(routes.end(), some.begin(), some.end());
  // The largest groups go first, so that the threads finish together.
  std::ranges::stable_sort(routes, {}, [](const Route& route) { return route.ranks.pp; });
  const auto contention = options_.congestion ? step::Contention::GroupSet : step::Contention::Uncontended;
  workers_.for_each(routes.size(), [&](std::size_t i) {
    static_cast<void>(model_.costs().collective_time(routes[i].ranks, routes[i].collective, 0, contention));
  });
}

}  // namespace weft::plan
