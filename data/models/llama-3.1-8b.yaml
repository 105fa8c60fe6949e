# Shape: config.json of meta-llama/Llama-3.1-8B on the Hugging Face Hub.
description: Llama 3.1 8B
family: llama
layers: 32
hidden: 4096
heads: 32
kv_heads: 8
ffn: 14336
gated_mlp: true
vocab: 128256
seq: 8192
