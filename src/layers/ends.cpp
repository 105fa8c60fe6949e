#include "layers/ends.h"

#include "layers/hyper_connections.h"

namespace weft::layers {
namespace {

double own_vocab(const OperatorList& ops) { return static_cast<double>(ops.context.vocab) / ops.split.tp; }

}  // namespace

void describe_embedding(OperatorList& ops) {
  const double hidden = ops.model.hidden;
  const double table = own_vocab(ops) * hidden;
  ops.elementwise(ops.tokens * hidden, 8, 8, 4).parameters = {table, ops.model.learned_positions * hidden};
  // The backward pass fills a dense gradient of the whole table, which is then added to the step's.
  if (!ops.context.lora) ops.backward(ops.costs.stream(Bytes(table * (4 + 2 * ops.context.gradient_bytes)), 2));
  if (ops.split.sp) {
    ops.collective(ops.tensor_collective(Op::ReduceScatter, hidden), Op::AllGather);
  } else if (ops.split.tp > 1) {
    ops.forward({}, ops.tensor_collective(Op::AllReduce, hidden));
  }
}

void describe_head(OperatorList& ops) {
  const double hidden = ops.model.hidden;
  const Linear output{ops.tokens, hidden, own_vocab(ops), false, ops.context.quantization.output_layer};
  merge_residual_streams(ops);
  ops.norm(ops.own_tokens, hidden);
  ops.column_linear(output);
  // Each further token has a projection of two normalised vectors, and a pass through the same output matrix. Its
  // whole layer is a block of its own.
  for (int token = 0; token < ops.model.mtp_layers; ++token) {
    for (int norm = 0; norm < 3; ++norm) ops.norm(ops.own_tokens, hidden);
    ops.local_linear({ops.own_tokens, 2 * hidden, hidden}).mixing_flops = Flops(4 * ops.own_tokens * hidden * hidden);
    Operator& again = ops.column_linear(output);
    again.parameters = {};
    again.mixing_flops = Flops(2 * ops.tokens * hidden * output.out);
  }
}

void describe_loss(OperatorList& ops) {
  const double logits = ops.tokens * own_vocab(ops);
  for (int token = 0; token <= ops.model.mtp_layers; ++token) {
    switch (ops.context.kernels.loss) {
      case LossKernel::Compiled: ops.elementwise(logits, 4, 4, 2); break;
      // These work in FP32: convert, maximum, subtract, exponential, sum and divide; then scale and convert back.
      case LossKernel::InPlace:
      case LossKernel::OutOfPlace: ops.elementwise(logits, 38, 14, 10); break;
      case LossKernel::Eager: ops.elementwise(logits, 14, 22, 4); break;
    }
    // TP ranks agree on each token's largest logit, its target's logit and its sum of exponentials.
    for (int sum = 0; sum < 3 && ops.split.tp > 1; ++sum) {
      ops.forward({}, Collective{Peers::Tensor, Op::AllReduce, Bytes(4 * ops.tokens)});
    }
  }
}

LogitBytes logit_bytes(LossKernel loss, int micro_batches) {
  switch (loss) {
    case LossKernel::Compiled: return {2, 2, 2};  // The gradient overwrites the 16-bit logits.
    case LossKernel::InPlace:
      return {4, 6, 2};  // The 16-bit logits and the FP32 softmax are live together.
    // The FP32 logits from before their maximum is subtracted are live too. Nanotron's runs with several micro-batches
    // show one more 16-bit copy than those with one.
    case LossKernel::OutOfPlace: return {4, micro_batches > 1 ? 10.0 : 8.0, 2};
    case LossKernel::Eager: break;
  }
  return {4, 12, 2};  // The FP32 log-softmax, its gradient and that of the logits are live together.
}

}  // namespace weft::layers
