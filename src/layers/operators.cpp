#include "layers/operators.h"

#include <algorithm>
#include <utility>

namespace weft::layers {

OperatorList::OperatorList(const ModelSpec& spec, const LayerContext& how, const KernelCosts& prices)
    : model(spec),
      context(how),
      split(how.split),
      costs(prices),
      tokens(static_cast<double>(how.micro_batch) * how.seq / split.cp),
      own_tokens(split.sp ? tokens / split.tp : tokens) {
  constexpr std::size_t kUsualOperators = 48;
  operators_.reserve(kUsualOperators);
  forward_.reserve(2 * kUsualOperators);
  backward_.reserve(2 * kUsualOperators);
}

void OperatorList::clear() {
  operators_.clear();
  forward_.clear();
  backward_.clear();
}

const Operator* OperatorList::last_gemm() const {
  const auto found =
      std::find_if(operators_.rbegin(), operators_.rend(), [](const Operator& op) { return op.result > Bytes(); });
  return found == operators_.rend() ? nullptr : &*found;
}

Operator& OperatorList::add() {
  Operator& op = operators_.emplace_back();
  op.owner = owner;
  op.region = region;
  op.is_routed = is_routed;
  op.first_forward = op.end_forward = forward_.size();
  op.first_backward = op.end_backward = backward_.size();
  return op;
}

void OperatorList::forward(const KernelCost& kernels, std::optional<Collective> beside) {
  forward_.push_back({kernels, beside});
  ++last().end_forward;
}

void OperatorList::backward(const KernelCost& kernels, std::optional<Collective> beside) {
  backward_.push_back({kernels, beside});
  ++last().end_backward;
}

Operator& OperatorList::elementwise(double elements, double forward_bytes, double backward_bytes, double kernels) {
  add();
  forward(costs.elementwise(Bytes(elements * forward_bytes), kernels));
  backward(costs.elementwise(Bytes(elements * backward_bytes), kernels));
  return last();
}

Operator& OperatorList::collective(const Collective& in_forward, Op in_backward) {
  add();
  forward({}, in_forward);
  backward({}, Collective{in_forward.group, in_backward, in_forward.size});
  return last();
}

Operator& OperatorList::norm(double rows, double width) {
  // Backward, one kernel makes the input's gradient and another the scale's. Unfused, it is six passes in FP32.
  Operator& op = context.kernels.fused_norm ? elementwise(rows * width, 4, 10) : elementwise(rows * width, 30, 60, 6);
  op.parameters.replicated = model.norm == Norm::Layer ? 2 * width : width;
  op.saved = norm_input(rows * width);
  return op;
}

void OperatorList::save_output(std::optional<Module> part, double elements) {
  Operator& op = last();
  op.part = part;
  op.saved_output = gemm_input(elements);
  op.saved += op.saved_output;
}

Collective OperatorList::tensor_collective(Op op, double width, bool is_quantized) const {
  return {Peers::Tensor, op, Bytes(tokens * width * (is_quantized ? operand_bytes() : 2))};
}

OperatorList::LinearCost OperatorList::linear_cost(const Linear& linear) const {
  const double rows = linear.tokens, in = linear.in, out = linear.out;
  const bool grouped = linear.experts > 0 && context.kernels.grouped_experts;
  const double batch = grouped ? linear.experts : 1;
  const bool is_quantized = linear.low_precision && scaling();
  const ScalingTraits traits = traits_of(context.quantization.scaling.value_or(Scaling::Delayed));
  const GemmFormat format = is_quantized ? traits.format : GemmFormat::Bits16;
  const bool has_fused_casts = grouped && context.fused_experts;
  // Transformer Engine's grouped GEMM launches, and casts for, each expert in turn.
  const KernelCost launches =
      grouped && !context.fused_experts ? costs.launch_experts(batch * (is_quantized ? 2 : 1)) : KernelCost{};
  const auto gemm = [&](double m, double n, double k, double result_bytes, bool sums_tokens = false) {
    return costs.gemm({m, n, k, batch, format, result_bytes, batch > 1 && !context.fused_experts, sums_tokens}) +
           launches;
  };
  LinearCost cost{gemm(rows, out, in, 2), gemm(rows, in, out, 2)};
  if (!context.lora) {
    const bool fused = context.kernels.fused_gradient_accumulation;
    const double kept = context.gradient_bytes;
    cost.weight_gradient = gemm(out, in, rows, fused ? 2 * kept : 2, true);
    if (!fused) cost.weight_gradient += costs.stream(Bytes(in * out * batch * (2 + 2 * kept)), 1);
  } else if (context.lora->quantized_base && owner != nullptr) {
    const KernelCost dequantize = costs.stream(Bytes(in * out * batch * (kQloraWeightBytes + 2)), 2 * linear.parts);
    cost.forward += dequantize;
    cost.input_gradient += dequantize;
  }
  if (is_quantized && !has_fused_casts) {
    // Each operand is read, and written twice: once for each of the GEMMs that sum over its two axes.
    const double bytes = (traits.finds_amax ? 4 : 2) + 2 * traits.bytes, kernels = traits.finds_amax ? 2 : 1;
    cost.casts = costs.quantize(Bytes(bytes * rows * in * batch), kernels);
    cost.backward_casts = costs.quantize(Bytes(bytes * rows * out * batch), kernels);
  }
  return cost;
}

// A pipelined collective moves t - 1 of the t slices while the GEMM works on another, which leaves one slice of the
// GEMM outside it: after an all-gather, and before any other collective.
void OperatorList::add_around(AddPiece pass, const KernelCost& kernels, const Collective& collective, bool pipelined) {
  const double beside = pipelined ? 1 - 1.0 / split.tp : 0;
  if (collective.op != Op::AllGather) (this->*pass)(kernels * (1 - beside), {});
  (this->*pass)(kernels * beside, collective);
  if (collective.op == Op::AllGather) (this->*pass)(kernels * (1 - beside), {});
}

void OperatorList::add_weight_gradient(const KernelCost& kernels, std::optional<Collective> beside) {
  if (beside && (context.splits_backward || !context.overlaps_backward)) backward({}, std::exchange(beside, {}));
  if (context.splits_backward) {
    last().weight_gradient = kernels;
  } else {
    backward(kernels, beside);
  }
}

void OperatorList::add_whole_linear(const Linear& linear) {
  const LinearCost cost = linear_cost(linear);
  const double repeats = linear.experts > 0 && !context.kernels.grouped_experts ? linear.experts : 1;
  forward((cost.casts + cost.forward) * repeats);
  backward((cost.backward_casts + cost.input_gradient) * repeats);
  add_weight_gradient(cost.weight_gradient * repeats);
}

Operator& OperatorList::local_linear(const Linear& linear) {
  const double each = (linear.in + (linear.bias ? 1 : 0)) * linear.out;
  add().parameters = linear.experts > 0 ? Parameters{.experts = each * linear.experts} : Parameters{.replicated = each};
  last().result = Bytes(2 * linear.tokens * linear.out * std::max(1.0, linear.experts));
  add_whole_linear(linear);
  add_adapter(linear, linear.tokens);
  return last();
}

Operator& OperatorList::column_linear(const Linear& linear) {
  add().parameters.split = (linear.in + (linear.bias ? 1 : 0)) * linear.out;
  last().result = Bytes(2 * linear.tokens * linear.out);
  split.tp == 1 ? add_whole_linear(linear) : add_split_column(linear);
  add_adapter(linear, own_tokens);
  return last();
}

Operator& OperatorList::row_linear(const Linear& linear) {
  add().parameters = {.split = linear.in * linear.out, .replicated = linear.bias ? linear.out : 0};
  last().result = Bytes(2 * own_tokens * linear.out);
  split.tp == 1 ? add_whole_linear(linear) : add_split_row(linear);
  add_adapter(linear, linear.tokens);
  return last();
}

void OperatorList::add_split_column(const Linear& linear) {
  const LinearCost cost = linear_cost(linear);
  forward(cost.casts * (own_tokens / tokens));
  backward(cost.backward_casts);
  if (split.sp) {
    const Collective gather = tensor_collective(Op::AllGather, linear.in, linear.low_precision);
    add_around(&OperatorList::forward, cost.forward, gather, linear.low_precision && context.overlaps_gather);
    // Only a shard of the input was saved, and the weight gradient needs all of it again.
    if (context.lora) {
      backward(cost.input_gradient);
    } else if (context.overlaps_backward) {
      backward(cost.input_gradient, gather);
    } else {
      add_around(&OperatorList::backward, cost.input_gradient, gather, false);
    }
  } else {
    forward(cost.forward);
    backward(cost.input_gradient);
  }
  add_weight_gradient(cost.weight_gradient, tensor_collective(split.sp ? Op::ReduceScatter : Op::AllReduce, linear.in));
}

void OperatorList::add_split_row(const Linear& linear) {
  const LinearCost cost = linear_cost(linear);
  forward(cost.casts);
  backward(cost.backward_casts * (own_tokens / tokens));
  if (split.sp) {
    const bool pipelined = context.overlaps_scatter;
    add_around(&OperatorList::forward, cost.forward, tensor_collective(Op::ReduceScatter, linear.out), pipelined);
    add_around(&OperatorList::backward, cost.input_gradient, tensor_collective(Op::AllGather, linear.out, true),
               pipelined);
  } else {
    add_around(&OperatorList::forward, cost.forward, tensor_collective(Op::AllReduce, linear.out), false);
    backward(cost.input_gradient);
  }
  add_weight_gradient(cost.weight_gradient);
}

}  // namespace weft::layers
