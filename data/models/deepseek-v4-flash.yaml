# Shape: config.json of deepseek-ai/DeepSeek-V4-Flash on the Hugging Face Hub.
description: DeepSeek-V4-Flash
family: deepseek_v4
left_out: the multi-token prediction module
layers: 43
hidden: 4096
heads: 64
kv_heads: 1
head_dim: 512
gated_mlp: true
vocab: 129280
residual_streams: 4
pattern: [local_mqa+moe, local_mqa+moe, csa+moe, hca+moe, csa+moe, hca+moe, csa+moe, hca+moe, csa+moe, hca+moe,
          csa+moe, hca+moe, csa+moe, hca+moe, csa+moe, hca+moe, csa+moe, hca+moe, csa+moe, hca+moe, csa+moe, hca+moe,
          csa+moe, hca+moe, csa+moe, hca+moe, csa+moe, hca+moe, csa+moe, hca+moe, csa+moe, hca+moe, csa+moe, hca+moe,
          csa+moe, hca+moe, csa+moe, hca+moe, csa+moe, hca+moe, csa+moe, hca+moe, csa+moe]
compressed: {query_rank: 1024, output_groups: 8, output_rank: 1024, window: 128, sparse_ratio: 4, heavy_ratio: 128}
indexer: {heads: 64, head_dim: 128, top_k: 512}
experts: {count: 256, top_k: 6, ffn: 2048, shared_ffn: 2048}
seq: 4096
