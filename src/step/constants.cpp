#include "step/constants.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "cluster/gpu_file.h"
#include "cluster/settings.h"
#include "core/io/embedded.h"
#include "core/unit_text.h"

namespace weft::step {

std::span<const EmbeddedFile> fitted_files();

namespace {

using enum Constant;
constexpr ConstantOwner kOfGpu = ConstantOwner::Architecture;
constexpr ConstantOwner kOfDevice = ConstantOwner::Device;
constexpr ConstantOwner kOfFramework = ConstantOwner::Framework;

constexpr std::array<ConstantSpec, kConstants> kConstantSpecs{{
    {GemmSpeed, kOfGpu, "product_speed", 1, 0.08, 1.3, "GEMMs in training, over the GPU file's rates"},
    {Fp16Speed, kOfGpu, "fp16_speed", 0.97, 0.04, 1.1, "FP16 GEMMs over BF16 ones: a wider mantissa draws more power"},
    {Fp8Speed, kOfGpu, "fp8_speed", 1, 0.03, 1.1, "FP8 GEMMs in training, beyond product_speed"},
    {BlockScaledSpeed, kOfGpu, "block_scaled_speed", 1, 0.04, 1.1,
     "FP8 GEMMs with scales by row or block, over those with one"},
    {Fp4Speed, kOfGpu, "fp4_speed", 0.8, 0.2, 1.3,
     "The share of their peak that FP4 GEMMs reach, over the share that FP8 ones do"},
    {VendorAttention, kOfGpu, "vendor_attention", 0.63, 0.1, 0.95,
     "Share of the BF16 rate in cuDNN-class attention, on long sequences and heads of 128"},
    {PortableAttention, kOfGpu, "portable_attention", 0.34, 0.06, 0.95, "The same in FlashAttention-2-class kernels"},
    {Fp8Attention, kOfGpu, "fp8_attention", 1.6, 0.15, 2, "Attention's own GEMMs in FP8 over BF16"},
    {MemorySpeed, kOfGpu, "memory_speed", 1, 0.15, 1.35, "Memory-bound kernels, over an unprofiled GPU's estimate"},
    {RampDepth, kOfGpu, "ramp", 1, 0.6, 5, "The start and end of a GEMM's tile, over an unprofiled GPU's estimate"},
    {ClockPowerExponent, kOfGpu, "power_exponent", 2.5, 0.3, 4,
     "An unprofiled GPU's power above idle grows as the clock to this power"},
    {SpeedSpread, kOfGpu, "speed_spread", 0.008, 0.5, 0.05, "Deviation in speed among GPUs; the slowest sets the pace"},
    {DeviceSpeed, kOfDevice, "speed", 1, 0.06, 1.5, "Its GEMMs and attention, over its file's estimates"},
    {DeviceAttention, kOfDevice, "attention_speed", 1, 0.15, 2, "Its attention, beyond that"},
    {HostTime, kOfGpu, "host_time", 1, 0.2, 10, "Time that the usual hosts of its generation take to launch work"},
    {KernelTime, kOfFramework, "kernel_time", 1, 0.03, 10, "Time of every kernel, over the kernel model's"},
    {AttentionTime, kOfFramework, "attention_time", 1, 0.15, 10,
     "Time of its fused attention, over the best of that class"},
    {GroupedGemmTime, kOfFramework, "grouped_gemm_time", 1, 0.1, 10, "Time of a grouped GEMM, over the kernel model's"},
    {ElementwiseTraffic, kOfFramework, "elementwise_traffic", 1.3, 0.3, 20,
     "Memory traffic of norms, activations, softmax and the loss, over the least that they need"},
    {QuantizeTraffic, kOfFramework, "quantize_traffic", 1, 0.4, 20,
     "The same for casts to FP8 and FP4, some of which are fused"},
    {RoutingTraffic, kOfFramework, "routing_traffic", 1.5, 0.4, 50, "The same for sorting tokens to experts and back"},
    {OptimizerTraffic, kOfFramework, "optimizer_traffic", 1.3, 0.5, 20, "The same for the update"},
    {HostOperator, kOfFramework, "host_operator_us", 40, 0.6, 1e4, "Host time to dispatch one operator"},
    {HostExpert, kOfFramework, "host_expert_us", 20, 0.8, 1e4, "More of that for each expert of a grouped GEMM"},
    {HostMicroBatch, kOfFramework, "host_micro_batch_us", 2000, 0.8, 1e6, "Host time to start one micro-batch"},
    {HostCollective, kOfFramework, "host_collective_us", 80, 0.6, 1e4, "Host time to start one collective"},
    {HostPipeline, kOfFramework, "host_pipeline_us", 2, 0.8, 1e4,
     "More of that in a pipeline over several nodes, for each tensor-parallel rank"},
    {HostRecompute, kOfFramework, "host_recompute_us", 800, 0.8, 1e5, "Host time to checkpoint and replay one layer"},
    {HostOverlap, kOfFramework, "host_overlap", 1.3, 0.2, 5,
     "Host time where two micro-batches run side by side, over the plain"},
    {HostSync, kOfFramework, "host_sync_us", 300, 0.8, 1e5,
     "Idle time when the host waits to learn how many tokens each expert has"},
    {StepOverhead, kOfFramework, "step_overhead_us", 10'000, 1, 1e8, "Idle time in each step: data, logging, syncs"},
    {PipelineHandoff, kOfFramework, "pipeline_handoff_us", 150, 1, 1e6, "Idle time around each receive from a stage"},
    {CollectiveWait, kOfFramework, "collective_wait_us", 20, 0.8, 1e5,
     "Wait for the last rank at an exposed collective"},
    {GraphResidue, kOfFramework, "graph_residue", 0.3, 0.6, 1,
     "The share of the three before that remains in a full CUDA graph"},
    {TensorSlack, kOfFramework, "tensor_slack", 0.15, 0.7, 20,
     "Time that a tensor-parallel collective takes in training beyond a benchmark's, as a share of that"},
    {TensorNetworkSlack, kOfFramework, "tensor_network_slack", 0.5, 0.7, 20,
     "The same where it leaves the NVLink domain"},
    {OverlapCost, kOfFramework, "overlap_cost", 0.3, 0.5, 1,
     "Compute time lost per second of a layer's own traffic beside it"},
    {BackgroundCost, kOfFramework, "background_cost", 0.15, 0.6, 1, "The same for data-parallel traffic"},
    {DataDelay, kOfFramework, "data_delay", 0.1, 1, 20,
     "Copies and waits around exposed data-parallel traffic, over the traffic's own time"},
    {AllToAllSlack, kOfFramework, "all_to_all_slack", 0.2, 0.8, 20,
     "Time that uneven shares add to the experts' all-to-all, over its own"},
    {TwoLevelSlack, kOfFramework, "two_level_slack", 0.2, 0.8, 20, "The same for DeepEP and HybridEP"},
    {ExchangeOverlapCost, kOfFramework, "exchange_overlap_cost", 0.15, 0.6, 0.7,
     "Compute time lost per second of an exchange beside it, beyond the multiprocessors that it takes"},
    {OffloadCost, kOfFramework, "offload_cost", 0.1, 0.6, 1, "The same for copies to the host and back"},
}};

/// Estimates that differ for one framework. Those of an architecture are in its file.
struct OwnPrior {
  std::string_view owner;
  Constant id;
  double value;
};
constexpr std::array<OwnPrior, 5> kOwnPriors{
    {{"fsdp", AttentionTime, 1.4},     // LLM Foundry's Triton kernel follows the first FlashAttention.
     {"nanotron", HostPipeline, 150},  // Below this the host is never late, and the fit has no slope to follow.
     // These shard with PyTorch's FSDP too, whose copies in and out of its buffers cost this much in the fit of fsdp.
     {"torchtitan", BackgroundCost, 0.38},
     {"automodel", BackgroundCost, 0.38},
     {"transformers", BackgroundCost, 0.38}}};

ConstantTable read_fitted_constants() {
  ConstantTable table;
  for (const EmbeddedFile& file : fitted_files()) {
    for (const cluster::Setting& setting : cluster::parse_settings(file.text, file.name)) {
      const std::size_t dot = setting.key.find('.');
      if (dot == std::string::npos) continue;
      table[setting.key.substr(0, dot)][setting.key.substr(dot + 1)] = parse_number(setting.value);
    }
  }
  return table;
}

void apply_cluster_constant(StepConstants& constants, const parallel::Job& job, const std::string& name, double value) {
  const auto refuse = [&](const std::string& problem) {
    throw InputError(fmt::format("cluster '{}', frameworks.{}: {}", printable(job.cluster.name),
                                 printable(job.framework.name), problem));
  };
  if (name == "allocator_retry") return;  // Calibrations of weft 0.1.0 have it, and nothing reads it.
  std::vector<std::string> names;
  for (const ConstantSpec& spec : kConstantSpecs) {
    if (spec.owner != kOfFramework) continue;
    names.emplace_back(spec.name);
    if (spec.name != name) continue;
    if (!(value > 0 && value <= spec.most)) refuse(fmt::format("{} must be above 0 and at most {}", name, spec.most));
    constants[spec.id] = value;
    return;
  }
  refuse(unknown_name_message("constant", name, names));
}

}  // namespace

std::span<const ConstantSpec> constant_specs() { return kConstantSpecs; }

const ConstantTable& fitted_constants() {
  static const ConstantTable table = read_fitted_constants();
  return table;
}

std::string constant_owner(const parallel::Job& job, const ConstantSpec& spec) {
  if (spec.owner == kOfFramework) return job.framework.preset;
  const bool corrects_estimate =
      spec.id == DeviceSpeed || spec.id == MemorySpeed || spec.id == RampDepth || spec.id == ClockPowerExponent;
  // Every GPU of the reference architecture has the chip that was profiled.
  const bool has_measured_chip = job.gpu().architecture->is_reference;
  if (corrects_estimate && (job.gpu().profiled_on || has_measured_chip)) return "";
  if (spec.id == DeviceAttention && has_measured_chip) return "";
  if (spec.owner == kOfDevice) {
    const cluster::Gpu* preset = cluster::preset_with_data_sheet(job.gpu());
    return preset == nullptr ? "" : preset->name;
  }
  // The reference architecture's GEMM factors are the gap between a profile and training, so they suit any profiled
  // GPU. The other architectures' factors also make up for estimated rates, which a profile replaces.
  const bool follows_profile = job.gpu().profiled_on && (spec.id == GemmSpeed || spec.id == Fp8Speed);
  return follows_profile ? cluster::reference_architecture().name : job.gpu().architecture->name;
}

double prior_value(const ConstantSpec& spec, std::string_view owner) {
  if (const cluster::Architecture* architecture = cluster::find_architecture(owner)) {
    const auto prior = architecture->priors.find(spec.name);
    return prior == architecture->priors.end() ? spec.prior : prior->second;
  }
  const auto* const own =
      std::ranges::find_if(kOwnPriors, [&](const OwnPrior& each) { return each.id == spec.id && each.owner == owner; });
  return own == kOwnPriors.end() ? spec.prior : own->value;
}

StepConstants step_constants(const parallel::Job& job, const ConstantTable& table) {
  StepConstants constants;
  for (const ConstantSpec& spec : kConstantSpecs) {
    const std::string owner = constant_owner(job, spec);
    constants[spec.id] = prior_value(spec, owner);
    const auto values = table.find(owner);
    if (values == table.end()) continue;
    const auto value = values->second.find(std::string(spec.name));
    if (value != values->second.end()) constants[spec.id] = value->second;
  }
  const auto own = job.cluster.framework_constants.find(job.framework.name);
  if (own != job.cluster.framework_constants.end()) {
    for (const auto& [name, value] : own->second) apply_cluster_constant(constants, job, name, value);
  }
  return constants;
}

}  // namespace weft::step
