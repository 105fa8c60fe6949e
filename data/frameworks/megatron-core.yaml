# NVIDIA/Megatron-LM d98e8a64dd (megatron/core, megatron/training/arguments.py) with NVIDIA/TransformerEngine d0067d0da.
description: Megatron-Core with Transformer Engine, as in Megatron-LM, NeMo and Megatron-Bridge
stage_split: light-ends # --account-for-embedding-in-pipeline-split and its kin, or --pipeline-model-parallel-layout
runs:
  tensor_parallel: true
  sequence_parallel: optional
  tp_above_kv_heads: true
  pipeline_parallel: true
  context_parallel: true
  expert_parallel: true
  separate_expert_tp: true
  zero: [0, 1, 2, 3] # 1 is the distributed optimizer; 2 and 3 are Megatron-FSDP
  zero_with_pipeline: [0, 1]
  hybrid_sharding: true # --num-distributed-optimizer-instances
  schedules: [1f1b, interleaved]
  chosen_end_stages: true
  recompute: [none, selective, full]
  rank_orders: [tp-cp-dp-pp, tp-cp-pp-dp] # the second is --use-tp-pp-dp-mapping
  restrictions: [experts-need-sequence-parallel, biased-experts-stay-whole, inner-pipeline-needs-plain-data,
                 tp-overlap-needs-one-domain]
  fp8: true
  fp8_recipes: [tensorwise, blockwise, mxfp8, nvfp4] # beside delayed
  recompute_modules: [core_attn, layernorm, moe_act, mla_up_proj, mlp, shared_experts, moe]
  dispatchers: [deepep, hybridep]
  ep_overlap: true
  fused_experts: true
  cuda_graphs: true
  activation_offload: true
  optimizer_offload: true
  lora: true # through Megatron-Bridge
  mtp: true
  muon: true
kernels:
  vendor_attention: true
  fused_clamp: false # fusions/fused_bias_geglu.py
  fused_gradient_accumulation: true
  grouped_experts: true
  loss: fused # Transformer Engine's, as in the measured runs. The reserve has room for Megatron's own.
sends:
  always_overlaps: [tensor-backward, interleaved-pipeline]
  # --tp-comm-overlap, --overlap-grad-reduce and --overlap-param-gather
  can_overlap: [tensor-forward-gather, tensor-forward-scatter, gradient-reduce, sharded-gradient-reduce, parameter-gather]
  gradient_bytes: 4
  fp16_gradient_bytes: 2
  bucket_elements: 4e7
  context_exchange: ring
stores:
  bf16: {weights: 2, gradients: 4, optimizer: 12}
  fp16: {weights: 2, gradients: 2, master_gradients: 4, optimizer: 12}
  vocab_multiple: 128
  keeps_stage_outputs: false
reserve: {context: 1GiB, per_communicator: 512MiB, idle_communicators: 1, fragmentation: 0.05, unfused_loss: true}
