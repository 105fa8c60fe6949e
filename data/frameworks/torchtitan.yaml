# pytorch/torchtitan 73a0e6979 (v0.2.2): torchtitan/{config/job_config.py,distributed,models,components/quantization},
# docs/fsdp.md; and PyTorch's torch/distributed/pipelining/{stage,schedules}.py.
description: torchtitan with FSDP2 and torch.compile
stage_split: light-ends
runs:
  models: [llama, llama4_text, qwen3, qwen3_moe, deepseek_v2, deepseek_v3, kimi_k2, gpt_oss]
  tensor_parallel: true
  sequence_parallel: always
  pipeline_parallel: true
  context_parallel: true
  expert_parallel: true
  separate_expert_tp: true
  zero: [0, 2, 3] # replicated; sharded and kept gathered after forward; sharded again after forward
  zero_with_pipeline: [0, 2, 3]
  hybrid_sharding: true
  schedules: [1f1b, interleaved, gpipe, zero-bubble, dualpipev]
  chosen_end_stages: true
  recompute: [none, selective, full]
  selective: per_op
  recompute_modules: [per_op, every_nth_layer]
  rank_orders: [tp-cp-dp-pp]
  shards_on_device_mesh: true
  restrictions: [half-precision-needs-replicas, micro-batches-fill-pipeline, no-pipeline-for-qwen3,
                 no-pipeline-or-context-for-gpt-oss, zero-bubble-is-uncompiled, async-tp-needs-compile,
                 tp-overlap-needs-one-domain, no-context-for-deepseek-or-llama4, deepep-for-deepseek-and-llama4-only,
                 no-compiled-tp-for-mxfp8, no-pipeline-or-context-for-fp8-experts]
  fp16: false
  fp8: true
  fp8_recipe: tensorwise
  fp8_recipes: [rowwise, mxfp8]
  dispatchers: [deepep]
kernels:
  vendor_attention: true
  compiled: true
  grouped_experts: true
  loss: fused
sends:
  always_overlaps: [gradient-reduce, sharded-gradient-reduce, parameter-gather, pipeline]
  can_overlap: [tensor-forward-gather, tensor-forward-scatter, tensor-backward] # enable_async_tensor_parallel
  gradient_bytes: 4
  fp16_gradient_bytes: 4
  context_exchange: all-gather
stores:
  bf16: {weights: 2, gradients: 4, optimizer: 12}
  fp16: {weights: 2, gradients: 4, optimizer: 12}
  pipeline_keeps_gathered: true
  keeps_receive_buffers: true
  gathers_from_master: true
  ddp_bucket_bytes: 4
reserve: {context: 1GiB, per_communicator: 512MiB, idle_communicators: 1, fragmentation: 0.1}
