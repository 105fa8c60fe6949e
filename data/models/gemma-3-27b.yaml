# Shape: config.json of google/gemma-3-27b-pt on the Hugging Face Hub.
description: Gemma 3 27B
family: gemma3_text
left_out: the vision tower
layers: 62
hidden: 5376
heads: 32
kv_heads: 16
ffn: 21504
gated_mlp: true
vocab: 262208
head_dim: 128
tied_embeddings: true
norms_per_layer: 4
qk_norm: true
window: {tokens: 1024, full_every: 6}
seq: 8192
