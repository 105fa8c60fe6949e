#include "step/coverage.h"

#include <fmt/core.h>

#include "cluster/gpu_file.h"
#include "parallel/domains.h"

namespace weft::step {
namespace {
using namespace parallel;
using TraitKind = RunTrait::Kind;

class TraitList {
 public:
  explicit TraitList(const Job& job) : framework_(job.framework.preset), architecture_(job.gpu().architecture->name) {}

  void add(TraitKind kind, std::string key, std::string words) {
    traits_.push_back({kind, std::move(key), std::move(words)});
  }
  /// Each framework has its own code for it.
  void add_of_framework(TraitKind kind, bool is_present, std::string_view key, std::string_view words) {
    if (is_present) add(kind, fmt::format("{}_with_{}", framework_, key), fmt::format("{} in {}", words, framework_));
  }
  /// Each architecture has its own kernels for it.
  void add_of_architecture(TraitKind kind, bool is_present, std::string_view key, std::string_view words) {
    if (is_present)
      add(kind, fmt::format("{}_with_{}", architecture_, key), fmt::format("{} on {} GPUs", words, architecture_));
  }
  std::vector<RunTrait> finish() && { return std::move(traits_); }

 private:
  std::string framework_, architecture_;
  std::vector<RunTrait> traits_;
};

void add_settings(TraitList& list, const Job& job) {
  constexpr TraitKind kKind = TraitKind::Setting;
  if (const std::optional<layers::Scaling> scaling = job.scaling()) {
    const bool per_tensor = traits_of(*scaling).format == layers::GemmFormat::Fp8;
    const std::string_view name = per_tensor ? "fp8" : layers::kScalingNames.name(*scaling);
    list.add_of_architecture(kKind, true, name, name);
  }
  list.add_of_architecture(kKind, job.recipe.fp8_attention == true, "fp8_attention", "FP8 attention");
  list.add_of_framework(kKind, job.model.has_experts(), "experts", "experts");
  list.add_of_framework(kKind, job.lora().has_value(), "lora", "LoRA");
  list.add_of_framework(kKind, job.recipe.qlora == true, "qlora", "QLoRA");
  list.add_of_framework(kKind, job.recipe.optimizer == Optimizer::Muon, "muon", "Muon");
  list.add_of_framework(kKind, job.recipe.document_length.value_or(job.seq) < job.seq, "packing", "packed sequences");
  // The imbalance is an assumption even where runs have it.
  if (job.expert_load().imbalance > 1) list.add(kKind, "", "this router's imbalance");
}

/// Traffic whose cost depends on the links and the library that go with an architecture.
void add_traffic(TraitList& list, const Job& job, const Layout& layout) {
  constexpr TraitKind kKind = TraitKind::Setting;
  list.add_of_architecture(kKind, job.model.has_experts(), "experts", "experts");
  list.add_of_architecture(TraitKind::Mode, layout.tp > 1, "tp", "tensor parallelism");
  list.add_of_architecture(TraitKind::Mode, layout.pp > 1, "pp", "a pipeline");
  // DeepEP and HybridEP drive the NICs from the GPU, which each kind of NIC supports in its own way, if at all.
  if (layout.dispatcher != layers::DispatcherKind::AllToAll && expert_domains(job, layout) > 1) {
    const std::string_view nic = job.cluster.nic_kind ? cluster::kNicNames.name(*job.cluster.nic_kind) : "such NICs";
    list.add(TraitKind::Mode, fmt::format("two_level_dispatch_on_{}", nic),
             fmt::format("DeepEP or HybridEP over {}", nic));
  }
  list.add_of_architecture(kKind, job.gpus > job.cluster.gpus_per_node, "nodes", "several nodes");
}

void add_modes(TraitList& list, const Job& job, const Layout& layout) {
  const auto add = [&](bool is_present, std::string_view key, std::string_view words) {
    list.add_of_framework(TraitKind::Mode, is_present, key, words);
  };
  // How well sharding hides its traffic depends on the links, which go with the architecture.
  const std::string& architecture = job.gpu().architecture->name;
  add(layout.zero >= 2 && layout.replicas() > 1, "sharding_on_" + architecture,
      fmt::format("ZeRO 2 or 3 on {} GPUs", architecture));
  add(layout.tp > 1, "tp", "tensor parallelism");
  add(layout.cp > 1, "cp", "context parallelism");
  const std::string_view schedule = kScheduleNames.name(layout.schedule);
  add(layout.pp > 1, schedule, fmt::format("the {} schedule", schedule));
  const std::string_view dispatcher = layers::kDispatcherNames.name(layout.dispatcher);
  const bool in_racks = job.cluster.domain_size() > job.cluster.gpus_per_node;
  add(layout.ep > 1, fmt::format("{}{}", dispatcher, in_racks ? "_in_racks" : ""),
      fmt::format("the {} dispatcher{}", dispatcher, in_racks ? " on NVLink between nodes" : ""));
  add(job.model.has_experts() && layout.expert_tensor_ranks() > 1, "expert_tp", "experts that TP splits");
  add(layout.ep_overlap, "ep_overlap", "an overlapped exchange");
  add(layout.fused_experts, "fused_experts", "fused experts");
  add(layout.cuda_graphs != CudaGraphs::None, "cuda_graphs", "CUDA graphs");
  list.add_of_architecture(TraitKind::Mode, layout.offload_layers > 0 || layout.module_offload, "offload",
                           "offloaded activations");
  add(layout.optimizer_offload, "optimizer_offload", "an offloaded optimizer");
}

}  // namespace

std::vector<RunTrait> run_traits(const Job& job, const Layout& layout) {
  TraitList list(job);
  const std::string &framework = job.framework.preset, &architecture = job.gpu().architecture->name;
  const cluster::Gpu* preset = cluster::preset_with_data_sheet(job.gpu());
  list.add(TraitKind::Gpu, preset == nullptr ? "" : preset->name, "this GPU");
  list.add(TraitKind::Architecture, architecture, "its architecture");
  list.add(TraitKind::Framework, framework, framework);
  list.add(TraitKind::Pairing, fmt::format("{}_on_{}", framework, architecture),
           fmt::format("{} on {} GPUs", framework, architecture));
  add_settings(list, job);
  add_traffic(list, job, layout);
  add_modes(list, job, layout);
  for (std::string& words : job.model.unmeasured_parts()) list.add(TraitKind::Layer, "", std::move(words));
  return std::move(list).finish();
}

}  // namespace weft::step
