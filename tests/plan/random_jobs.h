#pragma once

#include <fmt/core.h>

#include <random>
#include <string>
#include <vector>

#include "cluster/cluster_file.h"
#include "model/model_file.h"
#include "parallel/job_text.h"
#include "parallel/layout_fields.h"
#include "plan/search.h"
#include "plan/space.h"

namespace weft::test {
using namespace parallel;
using namespace plan;
using namespace step;

/// Small jobs of every kind of model, framework and fabric, with memory that often runs out.
class RandomJobs {
 public:
  explicit RandomJobs(unsigned seed) : random_(seed) {}

  template <typename Value>
  Value pick(const std::vector<Value>& values) {
    return values[random_() % values.size()];
  }

  Schedule schedule() { return static_cast<Schedule>(random_() % kSchedules.size()); }

  Job job(const std::vector<int>& gpu_counts, const std::vector<int>& layer_counts = {4, 6, 7, 8, 12}) {
    Job job;
    layers::ModelSpec spec =
        model::load_model(pick<std::string>({"gpt2", "llama-3.2-1b", "gemma-2-9b", "mixtral-8x7b", "deepseek-v3"}))
            .spec();
    spec.layers = pick(layer_counts);
    if (spec.experts) {
      spec.experts->count = 8;
      spec.experts->groups = spec.experts->top_groups = 0;
    }
    if (!spec.latent && random_() % 4 == 0) {
      spec.mamba2 = layers::StateSpace{.heads = 32};
      spec.pattern.assign(spec.layers, "attention");
      spec.pattern[0] = "mamba2";
      spec.pattern[1] = spec.experts ? "moe" : "mlp";
      for (int layer = 3; layer < spec.layers; ++layer) spec.pattern[layer] = spec.pattern[random_() % 3];
    }
    job.model = model::Model(spec);
    job.framework = load_framework(pick<std::string>({"megatron-core", "megatron-core", "torchtitan", "torchtitan",
                                                      pick(framework_names()), pick(framework_names())}));
    job.framework.runs.restrictions.erase(Restriction::ZeroBubbleIsUncompiled);
    job.gpus = pick(gpu_counts);
    job.seq = pick<int>({1024, 2048, 8192});
    job.global_batch = job.gpus * pick<int>({1, 2, 4});
    std::vector<cluster::Setting> hardware;
    const auto set = [&](const char* key, const std::vector<std::string>& values) {
      const std::string value = pick(values);
      hardware.push_back({key, value, {value}, "test"});
    };
    set("gpus_per_node", {"2", "4"});
    set("nics_per_node", {"1", "2"});
    set("nodes", {"32"});
    set("nic_rate", {"25Gbps", "100Gbps", "400Gbps"});
    set("fabric.kind", {"fat-tree", "rail"});
    set("fabric.nodes_per_leaf", {"1", "2", "4"});
    set("fabric.oversubscription", {"1", "4"});
    set("fabric.routing", {"adaptive", "ecmp"});
    set("gpu.memory", {"24GiB", "80GiB"});
    job.cluster = cluster_preset("dgx-h100", hardware);
    return job;
  }

  /// A job with a recipe, on a GPU that is a little too small for it. Half are on racks of a few nodes.
  Job tuned_job(const std::vector<int>& gpu_counts) {
    while (true) {
      Job tuned = job(gpu_counts, {4, 6, 8});
      tuned.framework =
          load_framework(pick<std::string>({"megatron-core", "megatron-core", "megatron-core", "torchtitan"}));
      if (random_() % 2 == 0) {
        tuned.cluster = cluster::cluster_preset("gb200-nvl72", {{{"nvlink_domain", "8", {"8"}, "test"}}});
        tuned.precision = pick<Precision>({Precision::Bf16, Precision::Mxfp8});
      }
      pick_recipe(tuned);
      try {
        apply_recipe(tuned);
        require_runnable(tuned);
      } catch (const InputError&) {
        continue;
      }
      const LayoutSpace space(tuned, {.micro_batch = {1}, .zero = {1, 2}});
      if (space.classes().empty()) continue;
      const Layout& example = space.classes()[random_() % space.classes().size()].example;
      tuned.cluster.gpu->memory = peak_memory(tuned, example).needed() * pick<double>({0.6, 0.8, 0.9, 0.97});
      return tuned;
    }
  }

 private:
  void pick_recipe(Job& job) {
    Recipe& recipe = job.recipe;
    if (random_() % 4 == 0) recipe.lora_rank = 16;
    if (random_() % 4 == 0 && job.model.has_experts()) recipe.capacity_factor = 1;
    if (random_() % 3 == 0) recipe.mtp_layers = 1;
    if (random_() % 4 != 0) return;
    recipe.pipeline_layout =
        parse_stage_string(fmt::format("Et|t*{}|t|t{}L", job.model.layers() - 3, recipe.mtp_layers ? "m" : ""));
  }

  std::mt19937 random_;
};

inline std::string describe(const Job& job, const Layout& layout = {}) {
  return fmt::format("{} layers of {}: {}", job.model.layers(), job_summary(job), layout_as_flags(layout));
}

inline std::vector<Layout> layouts_of(const std::vector<StepResult>& steps) {
  std::vector<Layout> layouts;
  for (const StepResult& step : steps) layouts.push_back(step.layout);
  return layouts;
}

inline Job preset_job(const std::string& model, int gpus, int seq, int global_batch) {
  Notes notes;
  return {model::load_model(model),
          with_nodes(cluster::cluster_preset("dgx-h100"), (gpus + 7) / 8, notes),
          load_framework(kDefaultFramework),
          gpus,
          seq,
          global_batch};
}

}  // namespace weft::test
