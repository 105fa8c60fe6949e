# Shape: config.json of google/gemma-2-9b on the Hugging Face Hub.
description: Gemma 2 9B
family: gemma2
layers: 42
hidden: 3584
heads: 16
kv_heads: 8
ffn: 14336
gated_mlp: true
vocab: 256000
head_dim: 256
tied_embeddings: true
norms_per_layer: 4
window: {tokens: 4096, full_every: 2}
seq: 8192
