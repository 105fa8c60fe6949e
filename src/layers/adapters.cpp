// LoRA's adapters: two thin GEMMs beside a frozen one, with the element-wise kernels that scale and add their result.

#include "layers/layer.h"
#include "layers/operators.h"

namespace weft::layers {

bool OperatorList::has_adapter(const Linear& linear) const {
  // Routers and the output projection, which stay in 16 bits, get none.
  if (!context.lora || owner == nullptr || !linear.low_precision) return false;
  return context.lora->targets == LoraTargets::All || owner->traits.role == Sublayer::Role::Mixer;
}

void OperatorList::add_adapter(const Linear& linear, double saved_rows) {
  if (!has_adapter(linear)) return;
  const bool peft = context.kernels.peft_adapters;
  const double count = peft ? linear.parts : 1, batch = std::max(1.0, linear.experts);
  const double rank = context.lora.value_or(Lora{}).rank, rows = linear.tokens, in = linear.in;
  const double out = linear.out / count, inputs = rows * in * batch, outputs = rows * out * batch;
  const auto gemm = [&](double m, double n, double k) { return costs.gemm({m, n, k, batch}); };

  KernelCost in_forward = gemm(rows, rank, in) + gemm(rows, out, rank) + costs.stream(Bytes(10 * outputs), 2);
  KernelCost in_backward = gemm(rows, rank, out) + gemm(out, rank, rows) + gemm(rows, in, rank) + gemm(rank, in, rows) +
                           costs.stream(Bytes(4 * outputs + 6 * inputs), 4);
  if (peft) {
    // PEFT casts the input to its adapters' FP32, and autocast casts it and both matrices back.
    in_forward += costs.elementwise(Bytes(12 * inputs), 4);
    in_backward += costs.elementwise(Bytes(12 * inputs), 4);
  }
  forward(in_forward * count);
  backward(in_backward * count);
  Operator& op = last();
  (linear.experts > 0 ? op.adapters.experts : op.adapters.split) = count * batch * rank * (in + out);
  op.adapter_saved = Bytes(2 * count * batch * (saved_rows * in + rows * rank));
}

}  // namespace weft::layers
