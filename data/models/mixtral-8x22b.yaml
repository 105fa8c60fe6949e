# Shape: Liu et al. 2025, MoE Parallel Folding (arXiv 2504.14960).
description: Mixtral 8x22B
family: mixtral
layers: 56
hidden: 6144
heads: 48
kv_heads: 8
gated_mlp: true
vocab: 32000
experts: {count: 8, top_k: 2, ffn: 16384}
seq: 4096
