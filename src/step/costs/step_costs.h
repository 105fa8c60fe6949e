#pragma once

// What each part of a step costs under one layout, as plain data. The task graph and the lower bounds both read it.

#include <memory>
#include <optional>
#include <vector>

#include "step/costs/blocks.h"
#include "step/costs/buckets.h"

namespace weft::step {

/// Whether a transfer's time counts the groups that run beside it (all of a stage's TP groups, say), or has one group
/// alone on its links.
enum class Contention { GroupSet, Uncontended };

/// The collectives inside the blocks, on one stage's links.
struct StageTimes {
  std::vector<Seconds> collectives;  ///< By place in `BlockWork::collectives`.
  /// The time for which a block holds its rank, unless other traffic slows it or the host is late.
  model::ByBlock<ByPass<Seconds>> blocks{};
  model::ByBlock<Seconds> hidden_exchange{};  ///< What each block's passes gain by hiding their exchanges.
};

/// A block's work in its place on the network. Stages with the same times share them.
struct PlacedWork {
  std::shared_ptr<const BlockWork> work;
  struct Stage {
    std::size_t times = 0;
    Seconds to_next, to_previous;  ///< To send `BlockWork::boundary`. The first and the last stage are neighbours.
  };
  std::vector<Stage> stages;
  std::vector<StageTimes> distinct;

  [[nodiscard]] const StageTimes& times(int stage) const {
    return distinct[stages[static_cast<std::size_t>(stage)].times];
  }
};

struct ChunkCosts {
  ChunkContents contents;
  int stage = 0;
  Seconds send_forward, send_backward;  ///< Zero where no message leaves the stage.
  ByPass<Seconds> passes{};  ///< The blocks' times and `stalls`. Data-parallel traffic beside a pass adds to it.
  ByPass<Seconds> stalls{};  ///< Waiting for the host, and for copies to its memory.
};

struct StageCosts {
  Seconds update;  ///< The optimizer and the step's fixed overhead.
  Joules energy;   ///< Of one GPU for the whole step, above idle.
};

/// What delays the whole step, and has no place in one pass.
struct StepDelays {
  Seconds data;      ///< Copies and waits around exposed data-parallel traffic.
  Seconds exchange;  ///< The exchanges of passes that have no other pass to hide under.
  Seconds drains;    ///< The bubbles of a pipeline that empties within the step.

  [[nodiscard]] Seconds total() const { return data + exchange + drains; }
};

/// A step: each stage runs its passes, and reduces its gradients. Then come the tied embedding's all-reduce, and the
/// gradient norm's, which all stages wait for. Then each stage updates, and may gather the new weights.
struct StepCosts {
  parallel::Layout layout;
  Contention contention = Contention::GroupSet;
  int micro_batches = 1;
  DataPlan data;
  bool sends_block = true;  ///< A stage does nothing else while it sends.
  std::shared_ptr<const PlacedWork> placed;
  std::vector<ChunkCosts> chunks;  ///< In the model's order.
  std::vector<StageCosts> stages;
  std::optional<layers::Collective> tied_embedding, gradient_norm;
  StepDelays delays;  ///< They are part of the first stage's `update`.

  [[nodiscard]] const parallel::PipelineSchedule& schedule() const { return schedule_of(layout.schedule); }
  [[nodiscard]] int chunk_at(int stage, int nth) const { return schedule().chunk_at(stage, nth, layout.pp); }
  /// The stage of the chunk after (1) or before (-1) this one, if there is such a chunk on another stage.
  [[nodiscard]] std::optional<int> peer_stage(int chunk, int direction) const {
    const int peer = chunk + direction;
    if (peer < 0 || peer >= std::ssize(chunks) || chunks[peer].stage == chunks[static_cast<std::size_t>(chunk)].stage)
      return {};
    return chunks[peer].stage;
  }
};

/// Works out a job's costs, and remembers what layouts have in common. It may be called from several threads.
class CostModel {
 public:
  CostModel(parallel::Job job, const StepConstants& constants);
  /// The same job, with the link loads that are already known.
  [[nodiscard]] CostModel with_constants(const StepConstants& constants) const;

  [[nodiscard]] const parallel::Job& job() const;
  /// As a job sees it that takes this many GPUs of each NVLink domain.
  [[nodiscard]] const network::Network& network(std::optional<int> gpus_per_domain) const;
  [[nodiscard]] const StepConstants& constants() const { return constants_; }

  [[nodiscard]] StepCosts costs(const parallel::Layout& layout, Contention contention = Contention::GroupSet) const;
  /// Only what no sharding changes: no data-parallel traffic, no update and no collective at the end of the step.
  [[nodiscard]] StepCosts pass_costs(const parallel::Layout& layout, Contention contention) const;
  [[nodiscard]] std::shared_ptr<const Footprints> footprints(const FootprintKey& key) const;
  [[nodiscard]] std::shared_ptr<const BlockWork> work(const BlockKey& key) const;
  /// Of one chunk, with their transfers' times.
  [[nodiscard]] std::shared_ptr<const std::vector<Bucket>> buckets(const StepCosts& costs, int chunk) const;

  // Folded transfers.
  [[nodiscard]] network::Transfer collective(const parallel::RankGrid& ranks, const layers::Collective& collective,
                                             int stage, Contention contention = Contention::GroupSet) const;
  /// Its time alone, which is remembered.
  [[nodiscard]] Seconds collective_time(const parallel::RankGrid& ranks, const layers::Collective& collective,
                                        int stage, Contention contention) const;
  [[nodiscard]] network::Transfer send(const parallel::RankGrid& ranks, int from_stage, int to_stage, Bytes size,
                                       Contention contention = Contention::GroupSet) const;

 private:
  struct Shared;
  struct Memos;

  CostModel(std::shared_ptr<Shared> shared, const StepConstants& constants);
  void add_chunks(StepCosts& costs, const parallel::Stages& stages, const Footprints& sizes) const;
  [[nodiscard]] Seconds exposed_data_time(const StepCosts& costs) const;

  std::shared_ptr<Shared> shared_;
  StepConstants constants_;
  std::shared_ptr<Memos> memos_;
};

}  // namespace weft::step
