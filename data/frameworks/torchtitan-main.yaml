# pytorch/torchtitan b5bcd76c6 (main, August 2026): torchtitan/{config/configs.py,trainer.py,distributed,models,
# components/quantization}. Only what it can run was read anew. Its kernels, traffic, memory and fitted constants are
# taken to be those of v0.2.2.
base: torchtitan
description: torchtitan's main branch, with FSDP2 and torch.compile
runs:
  models: [llama, qwen3, qwen3_moe, qwen3_5_text, qwen3_5_moe_text, deepseek_v2, deepseek_v3, kimi_k2, gpt_oss]
  sequence_parallel: optional
  zero: [2, 3] # It has no DDP: --shard-size 1 replicates through FSDP.
  zero_with_pipeline: [2, 3]
  recompute_modules: [per_op]
  restrictions: [micro-batches-fill-pipeline, zero-bubble-is-uncompiled, async-tp-needs-compile,
                 tp-overlap-needs-one-domain, expert-parallel-keeps-experts-whole, no-pipeline-for-tied-embeddings,
                 no-deepep-for-quantized-experts, no-nvfp4-for-experts]
  fp8_recipe: rowwise
  fp8_recipes: [mxfp8, nvfp4]
  dispatchers: [deepep, hybridep]
