#include "parallel/stages.h"

#include <algorithm>
#include <cmath>

namespace weft::parallel {
namespace {

/// How many of the chunks below `end` run on this rank, if they are dealt round-robin.
int chunks_on_rank(int end, int rank, int ranks) { return (end - rank + ranks - 1) / ranks; }

/// Nanotron weighs a layer 4hq + 3hf and the head Vh, whatever the model.
double head_cost_in_layers(const layers::ModelSpec& model) {
  return model.vocab / std::max(1.0, 4.0 * model.heads * model.head_dim + 3.0 * model.ffn);
}

}  // namespace

Stages::Stages(const Job& job, const Layout& layout)
    : model_(&job.model), layout_(&layout), schedule_(&schedule_of(layout.schedule)), head_chunk_(layout.chunks() - 1) {
  const int layers = job.model.layers();
  const int chunks = layout.chunks();
  const StageSplit split = job.framework.stage_split;
  if (job.recipe.pipeline_layout) {
    rule_ = Rule::Listed;
    listed_ = &*job.recipe.pipeline_layout;
  } else if (layout.first_stage_layers || layout.last_stage_layers) {
    rule_ = Rule::SetEnds;
    const int free_ranks = layout.pp - (layout.first_stage_layers ? 1 : 0) - (layout.last_stage_layers ? 1 : 0);
    const int rest = layers - layout.first_stage_layers.value_or(0) - layout.last_stage_layers.value_or(0);
    const int middle = free_ranks > 0 ? rest / free_ranks : 0;
    base_ = middle / layout.vpp;
    first_ = layout.first_stage_layers.value_or(middle);
    last_ = layout.last_stage_layers.value_or(middle);
  } else if (split == StageSplit::ByCost && layout.vpp == 1 && layout.pp > 1) {
    rule_ = Rule::ByCost;
    layers_per_share_ = (layers + head_cost_in_layers(job.model.spec())) / chunks;
    // The head goes to the stage after the last one whose share the layers alone exceed.
    while (head_chunk_ > 0 && (layers <= layers_per_share_ * head_chunk_ || head_chunk_ > layers)) --head_chunk_;
  } else {
    base_ = layers / chunks;
    heavy_end_ = split == StageSplit::HeavyFront ? layers % chunks : chunks - 1;
    heavy_begin_ = heavy_end_ - layers % chunks;
  }
  mtp_chunk_ = listed_ != nullptr ? listed_->mtp_chunk : head_chunk_;
  head_rank_ = schedule_->rank_of(head_chunk_, layout.pp);
}

int Stages::layers_before(int index) const {
  const int layers = model_->layers();
  if (index >= layout_->chunks()) return layers;
  if (rule_ == Rule::Spread) return base_ * index + std::clamp(index, heavy_begin_, heavy_end_) - heavy_begin_;
  if (rule_ == Rule::Listed) return listed_->layers_before[static_cast<std::size_t>(index)];
  if (rule_ == Rule::ByCost) {
    // A stage ends with the layer that takes the running sum strictly past its share.
    if (index == 0) return 0;
    return std::min(layers, std::max(index, static_cast<int>(std::floor(layers_per_share_ * index)) + 1));
  }
  // An end rank's short chunks are those next to the embedding and the head.
  const int ranks = layout_->pp;
  const int vpp = layout_->vpp;
  const int of_first = chunks_on_rank(index, 0, ranks);
  const int of_last = chunks_on_rank(index, ranks - 1, ranks);
  return base_ * (index - of_first - of_last) + first_ / vpp * of_first + std::max(0, of_first - (vpp - first_ % vpp)) +
         last_ / vpp * of_last + std::min(of_last, last_ % vpp);
}

int Stages::rank_layers(int rank) const {
  const int ranks = layout_->pp;
  if (rule_ >= Rule::ByCost || !schedule_->traits.round_robin) {
    int layers = 0;
    for (int nth = 0; nth < layout_->vpp; ++nth) layers += chunk(rank, nth).layers;
    return layers;
  }
  if (rule_ == Rule::SetEnds && rank == 0) return first_;
  if (rule_ == Rule::SetEnds && rank == ranks - 1) return last_;
  return base_ * layout_->vpp + chunks_on_rank(heavy_end_, rank, ranks) - chunks_on_rank(heavy_begin_, rank, ranks);
}

void Stages::add_layers(Chunk& chunk, int begin, int end) const {
  const model::BlockCounts &before = model_->before(begin), &through = model_->before(end);
  for (std::size_t block = 0; block < model::kBlocks; ++block) chunk.blocks[block] += through[block] - before[block];
}

void Stages::add_mtp_layers(Chunk& chunk) const {
  chunk.mtp_layers = model_->spec().mtp_layers;
  chunk.blocks[slot(model_->block_of(model_->layers()))] += chunk.mtp_layers;
}

Chunk Stages::chunk(int index) const {
  const int begin = layers_before(index), end = layers_before(index + 1);
  Chunk chunk{begin, end - begin};
  add_layers(chunk, begin, end);
  if (index == mtp_chunk_) add_mtp_layers(chunk);
  chunk.blocks[slot(index == 0 ? model::Block::Embedding : model::Block::Input)] = 1;
  chunk.blocks[slot(model::Block::Head)] = chunk.blocks[slot(model::Block::Loss)] = index == head_chunk_ ? 1 : 0;
  chunk.blocks[slot(model::Block::Output)] = index + 1 < layout_->chunks() ? 1 : 0;
  return chunk;
}

Chunk Stages::rank(int rank) const {
  Chunk all{layers_before(schedule_->chunk_at(rank, 0, layout_->pp)), rank_layers(rank)};
  // Only the chunks before the model's uniform tail need a look.
  int uniform = all.layers;
  for (int nth = 0; nth < layout_->vpp && all.first_layer < model_->uniform_from(); ++nth) {
    const int index = schedule_->chunk_at(rank, nth, layout_->pp);
    const int begin = layers_before(index), end = layers_before(index + 1);
    if (begin >= model_->uniform_from()) break;
    add_layers(all, begin, end);
    uniform -= end - begin;
  }
  all.blocks[slot(model_->block_of(model_->layers() - 1))] += uniform;
  if (model_->spec().mtp_layers > 0 && rank == schedule_->rank_of(mtp_chunk_, layout_->pp)) add_mtp_layers(all);
  all.blocks[slot(model::Block::Embedding)] = rank == 0 ? 1 : 0;
  all.blocks[slot(model::Block::Head)] = all.blocks[slot(model::Block::Loss)] = rank == head_rank_ ? 1 : 0;
  return all;
}

int Stages::next_heavier_rank(int rank) const {
  const int last = layout_->pp - 1;
  if (rank == 0 || rank == last || rule_ >= Rule::ByCost || !schedule_->traits.round_robin) return rank + 1;
  if (layers_before(rank) < model_->same_size_from()) return rank + 1;
  const int first_heavy = schedule_->rank_of(heavy_begin_, layout_->pp);
  return first_heavy > rank ? first_heavy : last;
}

}  // namespace weft::parallel
