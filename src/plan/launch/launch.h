#pragma once

// A layout as the settings of a training framework. benchmarks/check_launch gives them to the frameworks' own parsers.

#include <optional>
#include <string>
#include <vector>

#include "core/enum_names.h"
#include "parallel/job.h"
#include "parallel/layout.h"

namespace weft::plan {

enum class EmitTarget { Megatron, Torchtitan, TorchtitanMain, DeepSpeed };
inline constexpr EnumNames<EmitTarget, 4> kEmitTargetNames{"framework to emit for",
                                                           {"megatron", "torchtitan", "torchtitan-main", "deepspeed"}};

struct LaunchSettings {
  std::string version;  ///< "torchtitan v0.2.2"
  std::string format;   ///< "shell", "toml", "python" or "json"
  std::string text;     ///< A whole file.
  /// What the prediction assumes and the settings do not bring about. `text` has each as a comment.
  std::vector<std::string> remarks;
};

/// The framework preset of a job that names none.
std::string implied_framework(std::optional<EmitTarget> target);

/// Throws InputError, with the setting's name, if no layout of the job could be written for the target.
void require_emittable(EmitTarget target, const parallel::Job& job);

/// The job must be emittable, and the layout legal for it.
LaunchSettings launch_settings(EmitTarget target, const parallel::Job& job, const parallel::Layout& layout);

}  // namespace weft::plan
