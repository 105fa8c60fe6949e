# Shape: config.json of MiniMaxAI/MiniMax-M2.5 on the Hugging Face Hub.
description: MiniMax-M2.5
family: minimax_m2
left_out: the multi-token prediction module
layers: 62
hidden: 3072
heads: 48
kv_heads: 8
head_dim: 128
gated_mlp: true
vocab: 200064
qk_norm: true
qk_norm_across_heads: true
experts: {count: 256, top_k: 8, ffn: 1536}
seq: 4096
