# Shape: config.json of deepseek-ai/DeepSeek-V3 on the Hugging Face Hub.
description: DeepSeek-V3
family: deepseek_v3
left_out: the multi-token prediction module
layers: 61
hidden: 7168
heads: 128
kv_heads: 128
ffn: 18432
gated_mlp: true
vocab: 129280
latent: {query_rank: 1536, kv_rank: 512, nope_dim: 128, rope_dim: 64, value_dim: 128}
experts: {count: 256, top_k: 8, ffn: 2048, shared_ffn: 2048, dense_layers: 3, groups: 8, top_groups: 4}
seq: 4096
