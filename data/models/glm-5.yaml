# Shape: config.json of zai-org/GLM-5 on the Hugging Face Hub.
description: GLM-5
family: glm_moe_dsa
left_out: the multi-token prediction module
layers: 78
hidden: 6144
heads: 64
ffn: 12288
gated_mlp: true
vocab: 154880
latent: {query_rank: 2048, kv_rank: 512, nope_dim: 192, rope_dim: 64, value_dim: 256}
indexer: {heads: 32, head_dim: 128, top_k: 2048}
experts: {count: 256, top_k: 8, ffn: 2048, shared_ffn: 2048, dense_layers: 3}
seq: 4096
