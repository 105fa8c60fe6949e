# NVIDIA-NeMo/Automodel 36044ad3d (components/{distributed,moe,models/common,quantization}, examples/llm_benchmark):
# FSDP2 and PyTorch's pipelining around models that use Transformer Engine's attention, norms and GEMMs.
# Its benchmarks keep the weights, their gradients and Adam's moments all in BF16.
description: NeMo Automodel, with FSDP2 and expert parallelism
stage_split: light-ends
runs:
  tensor_parallel: true
  sequence_parallel: optional
  pipeline_parallel: true
  context_parallel: true
  expert_parallel: true
  separate_expert_tp: true
  zero: [2, 3] # kept gathered after forward; sharded again
  zero_with_pipeline: [2, 3]
  hybrid_sharding: true
  schedules: [1f1b, interleaved, gpipe]
  recompute: [none, selective, full]
  selective: per_op
  rank_orders: [tp-cp-dp-pp]
  restrictions: [micro-batches-fill-pipeline, expert-parallel-keeps-experts-whole]
  fp16: false
  fp8: true
  fp8_recipe: tensorwise
  fp8_recipes: [rowwise, blockwise, mxfp8]
  dispatchers: [deepep, hybridep]
  lora: true
  qlora: true
kernels:
  vendor_attention: true
  grouped_experts: true
  loss: eager
sends:
  always_overlaps: [gradient-reduce, sharded-gradient-reduce, parameter-gather, pipeline]
  gradient_bytes: 4
  fp16_gradient_bytes: 4
  context_exchange: all-gather
stores:
  bf16: {weights: 2, gradients: 2, optimizer: 6}
  fp16: {weights: 2, gradients: 2, optimizer: 6}
  pipeline_keeps_gathered: true
  keeps_receive_buffers: true
  gathers_from_master: true
reserve: {context: 1GiB, per_communicator: 512MiB, idle_communicators: 1, fragmentation: 0.08}
