#include "layers/recompute.h"

#include <algorithm>
#include <vector>

#include "layers/operators.h"

namespace weft::layers {

Modules parse_modules(std::string_view text) {
  std::string names(text);
  std::ranges::replace_if(names, [](char c) { return c == ';' || c == '+' || c == ' '; }, ',');
  Modules modules;
  if (lower(trim(text)) == "none") return modules;
  for (const std::string_view name : split(names, ',')) {
    if (!name.empty()) modules.insert(kModuleNames.parse(name));
  }
  return modules;
}

std::string modules_text(Modules modules) {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < kModuleNames.names.size(); ++i) {
    if (modules.contains(static_cast<Module>(i))) names.emplace_back(kModuleNames.names.at(i));
  }
  return names.empty() ? "none" : join(names, "+");
}

Replay replay_of(const Operator& op, const Recomputation& recomputation, bool is_last_gemm) {
  const Modules modules = recomputation.modules;
  const bool in_moe = op.region == Module::SharedExperts && modules.contains(Module::Moe);
  if (recomputation.full || in_moe || (op.region && modules.contains(*op.region))) return {1, 1, {}};
  if (op.part && modules.contains(*op.part)) return {1, 1, op.saved + op.adapter_saved - op.saved_output};
  if (modules.contains(Module::EveryNthLayer)) return {0.5, 0.5, (op.saved + op.adapter_saved) / 2};
  if (!modules.contains(Module::PerOp)) return {0, 0, op.saved + op.adapter_saved};
  // Reductions and exchanges are kept. The backward pass gathers its input again in any case.
  if (op.part == Module::CoreAttention || is_last_gemm) return {0, 0, op.result};
  return op.result > Bytes() ? Replay{0.5, 0, op.result / 2} : Replay{1, 0, {}};
}

}  // namespace weft::layers
