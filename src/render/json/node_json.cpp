#include "node/check/node_check.h"
#include "node/profile/gpu_profile.h"
#include "render/json/parts.h"

namespace weft::render {

Json json_view(const api::CheckRecord& record) {
  return {{"verdict", kVerdictNames.name(record.verdict)},
          {"summary", text_or_null(record.summary)},
          {"findings", record.findings},
          {"nodes", record.nodes}};
}

Json json_view(const api::ProfileRecord& record) {
  const std::optional<calibrate::GpuFit>& fit = record.fit;
  Json json = profile_json(record.profile);
  json["fit"] = nullptr;
  if (!fit) return json;
  const cluster::GpuKernels& kernels = fit->gpu.kernels;
  const auto if_fp8 = [&](double share) { return fit->gpu.fp8_rate ? Json(share) : Json(); };
  json["fit"] = {{"base", fit->gpu.name},
                 {"bf16_burst", kernels.bf16_burst},
                 {"bf16_sustained", kernels.bf16_sustained},
                 {"fp8_burst", if_fp8(kernels.fp8_burst)},
                 {"fp8_sustained", if_fp8(kernels.fp8_sustained)},
                 {"ramp_depth", kernels.ramp_depth},
                 {"memory", kernels.memory},
                 {"products", fit->gemms},
                 {"mean_error", fit->mean_error},
                 {"worst_error", fit->worst_error},
                 {"expert_gap_s", kernels.expert_gap},
                 {"blockwise", if_fp8(kernels.blockwise)},
                 {"blockwise_gradient", if_fp8(kernels.blockwise_gradient)},
                 {"variants", Json::array()}};
  for (const auto& [group, gemms, mean_error] : fit->variants) {
    json["fit"]["variants"].push_back({{"group", group}, {"products", gemms}, {"mean_error", mean_error}});
  }
  return json;
}

}  // namespace weft::render
