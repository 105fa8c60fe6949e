#pragma once

// What a layer computes a second time in its backward pass, so that it need not keep the result.

#include <cstdint>
#include <string>
#include <string_view>

#include "core/enum_names.h"
#include "core/small_set.h"
#include "core/units.h"

namespace weft::layers {

struct Operator;

/// Megatron-Core's --recompute-modules, and then torchtitan's two selective modes, which span the whole layer.
enum class Module : std::uint8_t {
  CoreAttention,
  LayerNorm,
  MoeActivation,
  MlaUpProjection,
  Mlp,
  SharedExperts,
  Moe,
  PerOp,          ///< Keeps attention's output and that of every other GEMM.
  EveryNthLayer,  ///< Every second layer is recomputed whole.
};
inline constexpr EnumNames<Module, 9> kModuleNames{
    "module to recompute",
    {"core_attn", "layernorm", "moe_act", "mla_up_proj", "mlp", "shared_experts", "moe", "per_op", "every_nth_layer"}};
using Modules = SmallSet<Module>;

/// Names that are joined by commas, semicolons, plus signs or spaces; or "none". Throws InputError.
Modules parse_modules(std::string_view text);
/// "layernorm+moe_act", or "none".
std::string modules_text(Modules modules);

struct Recomputation {
  bool full = false;
  Modules modules;

  bool operator==(const Recomputation&) const = default;
  /// Whether the layer is replayed from its input before any of its backward pass starts.
  [[nodiscard]] bool spans_layer() const {
    return full || modules.contains(Module::PerOp) || modules.contains(Module::EveryNthLayer);
  }
};

/// What becomes of one operator, on average over the layers.
struct Replay {
  double kernels = 0;      ///< The share of its forward kernels that run again.
  double collectives = 0;  ///< The same for its traffic.
  Bytes kept;              ///< From the forward pass to the backward pass.
};

/// `is_last_gemm` marks the GEMM that ends the layer, whose result no gradient needs.
Replay replay_of(const Operator& op, const Recomputation& recomputation, bool is_last_gemm);

}  // namespace weft::layers
