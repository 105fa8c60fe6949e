# Shape: config.json of google/gemma-4-26B-A4B on the Hugging Face Hub.
description: Gemma 4 26B-A4B
family: gemma4_text
left_out: the vision tower
layers: 30
hidden: 2816
heads: 16
kv_heads: 2
head_dim: 512
keys_are_values: true
gated_mlp: true
vocab: 262144
tied_embeddings: true
norms_per_layer: 8
qk_norm: true
window: {tokens: 1024, full_every: 6, kv_heads: 8, head_dim: 256}
experts: {count: 128, top_k: 8, ffn: 704, shared_ffn: 2112}
seq: 4096
