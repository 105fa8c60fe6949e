#pragma once

// Which layers each chunk and each rank of a pipeline holds.

#include "parallel/job.h"
#include "parallel/layout.h"

namespace weft::parallel {

/// One chunk of the model, or all of a rank's chunks together.
struct Chunk {
  int first_layer = 0;
  int layers = 0;  ///< May be 0 in the first chunk, and from the head's chunk on.
  model::BlockCounts blocks{};
  int mtp_layers = 0;  ///< They count in `blocks`, but not in `layers`.

  [[nodiscard]] bool has(model::Block block) const { return blocks[slot(block)] > 0; }
};

/// Cheap to make and to ask: closed forms, and no allocation. It refers to the job and the layout, which must be legal.
class Stages {
 public:
  Stages(const Job& job, const Layout& layout);

  [[nodiscard]] Chunk chunk(int index) const;
  [[nodiscard]] Chunk chunk(int rank, int nth) const { return chunk(schedule_->chunk_at(rank, nth, layout_->pp)); }
  /// `first_layer` is that of the rank's first chunk. `Input` and `Output` blocks are not counted.
  [[nodiscard]] Chunk rank(int rank) const;
  /// Whether the output projection is the embedding's own matrix, in the same chunk. Two chunks are modules of
  /// their own even on one rank, and each has a copy.
  [[nodiscard]] bool head_shares_embedding() const { return model_->spec().tied_embeddings && head_chunk_ == 0; }
  /// The next rank after `rank` that may hold more than it does, or `pp`. Those between hold no more.
  [[nodiscard]] int next_heavier_rank(int rank) const;

 private:
  enum class Rule { Spread, SetEnds, ByCost, Listed };

  [[nodiscard]] int layers_before(int index) const;
  [[nodiscard]] int rank_layers(int rank) const;
  void add_layers(Chunk& chunk, int begin, int end) const;
  void add_mtp_layers(Chunk& chunk) const;

  const model::Model* model_;
  const StageString* listed_ = nullptr;
  const Layout* layout_;
  const PipelineSchedule* schedule_;
  Rule rule_ = Rule::Spread;
  int base_ = 0;                         ///< Layers in a chunk (with set ends, in one of a middle rank).
  int heavy_begin_ = 0, heavy_end_ = 0;  ///< Chunks with one layer more.
  int first_ = 0, last_ = 0;             ///< Layers on the end ranks, where the layout sets them.
  double layers_per_share_ = 0;          ///< Of the split by cost, with the head counted in layers.
  /// Nanotron's split can put the head before the last chunk, which has its loss. Measured runs show no logits crossing
  /// the pipeline, so here the loss stays with the head.
  int head_chunk_ = 0, head_rank_ = 0;
  int mtp_chunk_ = 0;
};

}  // namespace weft::parallel
