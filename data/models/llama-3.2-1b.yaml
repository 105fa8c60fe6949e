# Shape: config.json of meta-llama/Llama-3.2-1B on the Hugging Face Hub.
description: Llama 3.2 1B
family: llama
layers: 16
hidden: 2048
heads: 32
kv_heads: 8
ffn: 8192
gated_mlp: true
vocab: 128256
tied_embeddings: true
seq: 8192
