#pragma once

// What a job has in common with the measured runs. The fit counts its trusted runs by these traits, and a prediction's
// range widens for each trait that no such run has.

#include <string>
#include <vector>

#include "parallel/job.h"

namespace weft::step {

struct RunTrait {
  enum class Kind {
    Gpu,
    Architecture,
    Framework,
    Pairing,  ///< The framework on this architecture.
    Setting,  ///< Part of the job, such as LoRA.
    Mode,     ///< Part of the layout, so that a search could do without it.
    Layer,
  };

  Kind kind = Kind::Mode;
  std::string key;    ///< Empty if no run can have it.
  std::string words;  ///< They follow "has".
};

std::vector<RunTrait> run_traits(const parallel::Job& job, const parallel::Layout& layout);

/// The runs that a job's error is judged by.
enum class RunClass { Dense, Experts, Lora };
inline constexpr EnumNames<RunClass, 3> kRunClassNames{"class of runs", {"dense", "experts", "lora"}};

inline RunClass run_class(const parallel::Job& job) {
  return job.lora() ? RunClass::Lora : job.model.has_experts() ? RunClass::Experts : RunClass::Dense;
}

}  // namespace weft::step
