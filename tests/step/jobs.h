#pragma once

#include <random>
#include <string>
#include <utility>
#include <vector>

#include "cluster/cluster_file.h"
#include "model/model_file.h"
#include "parallel/layout_fields.h"
#include "parallel/layout_rules.h"
#include "step/step_model.h"

namespace weft::test {

using ClusterChanges = std::vector<std::pair<std::string, std::string>>;

inline parallel::Job make_job(const std::string& model, int gpus, int global_batch,
                              const std::string& framework = "megatron-core", const ClusterChanges& changes = {}) {
  std::vector<cluster::Setting> settings;
  for (const auto& [key, value] : changes) settings.push_back({key, value, {value}, "the test"});
  Notes notes;
  return {model::load_model(model),
          with_nodes(cluster_preset("dgx-h100", settings), (gpus + 7) / 8, notes),
          parallel::load_framework(framework),
          gpus,
          4096,
          global_batch};
}

/// Tries a random value of each tuning field, and keeps those that are legal.
inline parallel::Layout randomly_tuned(const parallel::Job& job, parallel::Layout layout, std::mt19937& random) {
  const auto try_one = [&](auto member, auto value) {
    parallel::Layout changed = layout;
    changed.*member = value;
    if (is_legal(job, changed)) layout = changed;
  };
  using L = parallel::Layout;
  try_one(&L::dispatcher, static_cast<layers::DispatcherKind>(random() % 3));
  try_one(&L::ep_overlap, random() % 2 == 0);
  try_one(&L::cuda_graphs, static_cast<parallel::CudaGraphs>(random() % 3));
  try_one(&L::recompute_modules, layers::Modules::of(static_cast<layers::Module>(random() % 9)));
  try_one(&L::offload_layers, static_cast<int>(random() % 2) * 5);
  try_one(&L::module_offload, random() % 3 == 0);
  try_one(&L::optimizer_offload, random() % 4 == 0);
  return layout;
}

/// A legal layout of a job whose GPUs are a power of two.
inline parallel::Layout random_layout(const parallel::Job& job, std::mt19937& random) {
  const auto below = [&](unsigned count) { return static_cast<int>(random() % count); };
  while (true) {
    parallel::Layout layout{.tp = 1 << below(4), .pp = 1 << below(4), .cp = 1 << below(3)};
    layout.dp = job.gpus / (layout.tp * layout.pp * layout.cp);
    layout.schedule = static_cast<parallel::Schedule>(below(parallel::kSchedules.size()));
    layout.vpp = schedule_of(layout.schedule).traits.vpp.value_or(2);
    layout.ep = job.model.has_experts() ? 1 << below(4) : 1;
    layout.sp = below(2) == 0;
    layout.micro_batch = 1 + below(2);
    layout.zero = below(4);
    layout.recompute = static_cast<parallel::Recompute>(below(3));
    layout.rank_order = static_cast<parallel::RankOrder>(below(2));
    layout.overlap = below(2) == 0;
    if (below(4) == 0) layout.shard_size = 2;
    if (layout.dp > 0 && is_legal(job, layout)) return randomly_tuned(job, layout, random);
  }
}

inline std::string describe(const parallel::Job& job, const parallel::Layout& layout) {
  return job.model.name() + " " + job.framework.name + " " + layout_as_flags(layout);
}

}  // namespace weft::test
