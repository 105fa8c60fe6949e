#include "plan/launch/writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/text.h"
#include "parallel/domains.h"
#include "parallel/tuning_rules.h"

namespace weft::plan {
using namespace parallel;

void refuse_setting(bool is_wanted, const LaunchWriter& writer, std::string_view what, std::string_view instead) {
  if (is_wanted) throw InputError(fmt::format("--emit: {} has no setting for {}; {}", writer.version, what, instead));
}

void require_default_schedule(const LaunchWriter& writer, const Layout& layout) {
  refuse_setting(layout.schedule != default_schedule(layout.vpp), writer,
                 fmt::format("the {} schedule", kScheduleNames.name(layout.schedule)), "use 1f1b or interleaved");
}

void remark_on_routing(const Job& job, std::string_view forcing, Remarks& remarks) {
  if (!job.model.has_experts() || job.recipe.capacity_factor) return;
  const double imbalance = job.expert_load().imbalance;
  remarks.push_back(
      imbalance > 1
          ? fmt::format("The prediction assumes that the busiest expert rank gets {:g} times the mean load.", imbalance)
          : fmt::format("The prediction assumes balanced routing. For a benchmark, and never to train, add {}.",
                        forcing));
}

void remark_on_deep_ep(const Job& job, const Layout& layout, Remarks& remarks) {
  if (layout.dispatcher != layers::DispatcherKind::DeepEp) return;
  constexpr std::array kConfiguredRanks{2, 4, 8, 16, 24, 32, 64, 128, 144, 160};  // From its buffer.py.
  const int ranks = layout.ep * layout.expert_tensor_ranks();
  if (std::ranges::count(kConfiguredRanks, ranks) == 0) {
    remarks.push_back(fmt::format("DeepEP 1.2.1 has no config for a group of {} ranks, and refuses it.", ranks));
  } else if (!deep_ep_suits_nodes(job) && ranks > job.cluster.gpus_per_node) {
    remarks.emplace_back("DeepEP 1.2.1 needs nodes of 8 GPUs. Use a build for these nodes, or another dispatcher.");
  }
}

std::string launch_heading(const LaunchWriter& writer, const Job& job, const Layout& layout) {
  const std::optional<int> segment = segment_nodes(job, layout);
  const int per_node = std::min(job.gpus, job.cluster.gpus_per_node);
  return printable(fmt::format("For {}. {} on {}: {} of {}{}", writer.version, job.model.name(),
                               counted(job.gpus, "GPU"), counted((job.gpus + per_node - 1) / per_node, "node"),
                               per_node, segment ? fmt::format(", with sbatch --segment={}", *segment) : ""));
}

std::string as_comments(const Remarks& remarks) {
  std::string text;
  for (const std::string& remark : remarks) text += "# Note: " + printable(remark) + "\n";
  return text;
}

std::vector<Chunk> all_chunks(const Job& job, const Layout& layout) {
  const Stages stages(job, layout);
  std::vector<Chunk> chunks;
  for (int index = 0; index < layout.chunks(); ++index) chunks.push_back(stages.chunk(index));
  return chunks;
}

bool have_equal_layers(std::span<const Chunk> chunks) {
  return std::ranges::all_of(chunks, [&](const Chunk& chunk) { return chunk.layers == chunks.front().layers; });
}

bool splits_tensor_collectives(const Job& job, const Layout& layout) {
  return layout.sp && job.framework.overlaps(Overlap::TensorForwardGather, overlaps_tensor_traffic(job, layout));
}

}  // namespace weft::plan
