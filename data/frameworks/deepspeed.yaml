# deepspeedai/DeepSpeed edaa72212 (0.19.6): deepspeed/runtime/{engine.py,zero}, on an eager Hugging Face model.
description: DeepSpeed's ZeRO on a Hugging Face model, with automatic tensor parallelism
stage_split: heavy-front
runs:
  tensor_parallel: true # tensor_parallel.autotp_size
  zero: [0, 1, 2, 3]
  recompute: [none, full]
  rank_orders: [tp-cp-dp-pp]
  optimizer_offload: true # ZeRO-Offload
  lora: true
  qlora: true
kernels:
  fused_softmax: false
  fused_norm: false
  fused_rotary: false
  fused_activation: false
  fused_residual: false
  peft_adapters: true
  loss: eager
sends:
  can_overlap: [sharded-gradient-reduce, parameter-gather] # overlap_comm
  gradient_bytes: 2
  zero_all_reduces: true
  bucket_elements: 5e8
  scatters_pipeline_sends: true
stores:
  bf16: {weights: 2, gradients: 2, master_gradients: 4, optimizer: 12}
  fp16: {weights: 2, gradients: 2, master_gradients: 4, optimizer: 12}
  staging_buckets: 2
reserve: {context: 1GiB, per_communicator: 512MiB, idle_communicators: 1, fragmentation: 0.2}
