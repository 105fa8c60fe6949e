# pytorch/pytorch 017943b70f (torch/distributed/fsdp), on an eager model with flash attention and a fused loss.
description: PyTorch FSDP on an eager model, as in LLM Foundry
runs:
  zero: [0, 2, 3] # NO_SHARD, SHARD_GRAD_OP and FULL_SHARD
  hybrid_sharding: true
  recompute: [none, full]
  rank_orders: [tp-cp-dp-pp]
  fp8: true
  lora: true
  qlora: true
kernels:
  fused_softmax: false
  fused_rotary: false
  fused_activation: false
  fused_residual: false
  fused_optimizer: false
  peft_adapters: true
  loss: fused
sends:
  always_overlaps: [gradient-reduce, sharded-gradient-reduce, parameter-gather]
  gradient_bytes: 2
stores:
  bf16: {weights: 2, gradients: 4, optimizer: 12}
  fp16: {weights: 2, gradients: 4, optimizer: 12}
  gathers_from_master: true
reserve: {context: 1GiB, per_communicator: 512MiB, fragmentation: 0.05, unfused_loss: true}
