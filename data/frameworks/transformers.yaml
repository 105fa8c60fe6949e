# huggingface/transformers 5.17.0 (modeling_llama.py, loss/loss_utils.py, training_args.py) with huggingface/peft 5d602fdbf
# (tuners/lora/layer.py): an eager model with PyTorch's fused attention, under BF16 autocast. On several GPUs, Trainer
# wraps it in DDP or FSDP.
description: An eager Hugging Face model, with PEFT's adapters for LoRA
runs:
  zero: [0, 2, 3]
  hybrid_sharding: true
  recompute: [none, full]
  rank_orders: [tp-cp-dp-pp]
  lora: true
  qlora: true
kernels:
  vendor_attention: true
  fused_softmax: false
  fused_norm: false
  fused_rotary: false
  fused_activation: false
  fused_residual: false
  peft_adapters: true
  loss: eager
sends:
  always_overlaps: [gradient-reduce, sharded-gradient-reduce, parameter-gather]
  gradient_bytes: 4
  fp16_gradient_bytes: 4
  bucket_elements: 6553600 # 25 MiB
stores:
  bf16: {weights: 2, gradients: 4, optimizer: 12}
  fp16: {weights: 2, gradients: 4, optimizer: 12}
  gathers_from_master: true
  ddp_bucket_bytes: 4
reserve: {context: 768MiB, per_communicator: 512MiB, fragmentation: 0.1}
