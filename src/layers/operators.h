#pragma once

// A layer as the operators that one GPU runs for one micro-batch. Each operator carries its kernels, its collectives,
// the tensors that it saves and its parameters, so a layer's time, memory and FLOPs are sums over one description.

#include <optional>
#include <span>
#include <vector>

#include "layers/kernels.h"
#include "layers/numerics.h"
#include "layers/recompute.h"
#include "layers/spec.h"
#include "layers/split.h"

namespace weft::layers {

class Dispatcher;
class Sublayer;

/// How a layer is run. The defaults are one whole copy of it on one GPU.
struct LayerContext {
  LayerSplit split;
  int micro_batch = 1, seq = 1;
  int vocab = 0;  ///< With the framework's padding.
  FrameworkKernels kernels;
  ContextExchange context_exchange = ContextExchange::Ring;
  Quantization quantization;
  std::optional<Lora> lora;
  ExpertLoad load;
  std::optional<int> document;  ///< The tokens of each document in a packed sequence.
  double gradient_bytes = 4;    ///< Per element of the buffer that weight gradients are added to.
  /// Which TP collectives run beside GEMMs: SP's forward all-gather and reduce-scatter, and the backward ones.
  bool overlaps_gather = false, overlaps_scatter = false, overlaps_backward = false;
  bool splits_backward = false;            ///< The schedule runs weight gradients apart from input gradients.
  const Dispatcher* dispatcher = nullptr;  ///< Null for the plain all-to-all.
  int expert_domains = 1;                  ///< The NVLink domains that an expert group spans.
  /// The experts' GEMMs read their sizes on the GPU, and the first also activates and quantizes its result.
  bool fused_experts = false;
};

/// Kernels, and a collective that starts with them.
struct Piece {
  KernelCost kernels;
  std::optional<Collective> collective;
};

/// Counts on one GPU, by the way in which they are spread over GPUs.
struct Parameters {
  double split = 0;       ///< Each TP rank has a different slice.
  double replicated = 0;  ///< Each TP rank has them all: norms, routers, and biases after a row-parallel GEMM.
  double experts = 0;     ///< Of routed experts, which are split over EP and expert TP.
};

struct Operator {
  const Sublayer* owner = nullptr;  ///< Null for the norms and residual sums around the mixer and the MLP.
  Parameters parameters;
  Parameters adapters;      ///< LoRA's, beside which `parameters` are frozen.
  double active_share = 1;  ///< The share of its expert parameters that one token uses.
  Flops mixing_flops;       ///< The forward arithmetic that involves no weights, such as attention's scores.
  Bytes saved;              ///< Kept from the forward pass to the backward pass.
  Bytes saved_output;       ///< The part of that which it has computed itself.
  Bytes adapter_saved;      ///< Kept by its adapter, on top of `saved`.
  Bytes result;             ///< What a GEMM or attention's core leaves on this rank, whether or not that is saved.
  Bytes gradients;          ///< Live during its owner's backward pass.
  Bytes buffers;            ///< For communication, and shared by all layers.
  /// The modules that it belongs to. Recomputing its `part` drops `saved_output`, and its `region` all that it saves.
  std::optional<Module> part, region;
  bool offloads = false;  ///< Offloading by module sends what it keeps to the host.
  /// Its shapes depend on the routing, so only a full CUDA graph captures it.
  bool is_routed = false;
  bool awaits_counts = false;  ///< Forward, the host waits here for the number of each expert's tokens.
  KernelCost weight_gradient;  ///< Set only if the schedule splits the backward pass.
  /// Where its pieces lie in the list's two passes.
  std::size_t first_forward = 0, end_forward = 0, first_backward = 0, end_backward = 0;
};

/// A weight matrix of `in` by `out` on one GPU, applied to `tokens` rows.
struct Linear {
  double tokens = 0, in = 0, out = 0;
  bool bias = false;
  bool low_precision = true;  ///< Whether FP8 and FP4 training quantize it.
  double experts = 0;         ///< For routed experts, how many such matrices this GPU has. Each gets `tokens` rows.
  int parts = 1;              ///< The projections that it joins, such as Q, K and V.
};

/// A list of operators in the order of the forward pass, with the usual ones ready-made. It refers to its arguments.
/// The reference that an adding method returns lasts until the next operator is added.
class OperatorList {
 public:
  OperatorList(const ModelSpec& spec, const LayerContext& how, const KernelCosts& prices);

  const ModelSpec& model;
  const LayerContext& context;
  const LayerSplit& split;
  const KernelCosts& costs;
  const double tokens;              ///< Of a micro-batch on this rank.
  const double own_tokens;          ///< The same outside the tensor-parallel regions, where SP splits them.
  const Sublayer* owner = nullptr;  ///< Of the operators that are added from now on.
  std::optional<Module> region;     ///< Likewise.
  bool is_routed = false;           ///< Likewise.

  /// Begins an operator with no work. `forward` and `backward` add work to the latest one.
  Operator& add();
  Operator& last() { return operators_.back(); }
  void forward(const KernelCost& kernels, std::optional<Collective> beside = {});
  void backward(const KernelCost& kernels, std::optional<Collective> beside = {});

  /// The bytes are those read and written for each element, with 16-bit activations.
  Operator& elementwise(double elements, double forward_bytes, double backward_bytes, double kernels = 1);
  Operator& collective(const Collective& in_forward, Op in_backward);
  /// It saves its input.
  Operator& norm(double rows, double width);
  /// Each TP rank has the whole matrix.
  Operator& local_linear(const Linear& linear);
  /// Megatron's column-parallel layer: the whole input, and a slice of the output (Shoeybi et al. 2019).
  Operator& column_linear(const Linear& linear);
  /// Megatron's row-parallel layer: a slice of the input, and partial sums of the whole output.
  Operator& row_linear(const Linear& linear);

  // What so many saved elements take. Linears do not save their input by themselves, since several may share one.
  /// Only a weight's gradient needs the input, so a frozen GEMM saves none.
  [[nodiscard]] Bytes gemm_input(double elements) const { return Bytes(context.lora ? 0 : elements * operand_bytes()); }
  /// An unfused norm saves an FP32 copy of its input and, for its scale's gradient, the normalised values.
  [[nodiscard]] Bytes norm_input(double elements) const {
    return Bytes(elements * (context.kernels.fused_norm ? 2 : context.lora ? 4 : 6));
  }
  /// The latest operator saves so many values of its output for the next GEMM, unless this part is recomputed.
  void save_output(std::optional<Module> part, double elements);
  /// That of the GEMMs that are added from now on; empty for 16 bits.
  [[nodiscard]] std::optional<Scaling> scaling() const {
    return is_routed || !context.quantization.experts_only ? context.quantization.scaling : std::nullopt;
  }
  [[nodiscard]] double operand_bytes() const {
    const std::optional<Scaling> recipe = scaling();
    return recipe ? traits_of(*recipe).bytes : 2;
  }
  [[nodiscard]] Collective tensor_collective(Op op, double width, bool is_quantized = false) const;

  [[nodiscard]] std::span<const Operator> operators() const { return operators_; }
  /// Null if there is none.
  [[nodiscard]] const Operator* last_gemm() const;
  [[nodiscard]] std::span<const Piece> forward_of(const Operator& op) const {
    return std::span(forward_).subspan(op.first_forward, op.end_forward - op.first_forward);
  }
  [[nodiscard]] std::span<const Piece> backward_of(const Operator& op) const {
    return std::span(backward_).subspan(op.first_backward, op.end_backward - op.first_backward);
  }
  void clear();

 private:
  struct LinearCost {
    KernelCost forward, input_gradient, weight_gradient, casts, backward_casts;
  };
  using AddPiece = void (OperatorList::*)(const KernelCost&, std::optional<Collective>);

  [[nodiscard]] LinearCost linear_cost(const Linear& linear) const;
  void add_whole_linear(const Linear& linear);
  [[nodiscard]] bool has_adapter(const Linear& linear) const;
  /// To the latest operator, if LoRA targets it. The adapter keeps `saved_rows` of each matrix's input.
  void add_adapter(const Linear& linear, double saved_rows);
  void add_split_column(const Linear& linear);
  void add_split_row(const Linear& linear);
  void add_around(AddPiece pass, const KernelCost& kernels, const Collective& collective, bool pipelined);
  void add_weight_gradient(const KernelCost& kernels, std::optional<Collective> beside = {});

  std::vector<Operator> operators_;
  std::vector<Piece> forward_, backward_;
};

}  // namespace weft::layers
