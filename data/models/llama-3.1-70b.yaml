# Shape: config.json of meta-llama/Llama-3.1-70B on the Hugging Face Hub.
description: Llama 3.1 70B
family: llama
layers: 80
hidden: 8192
heads: 64
kv_heads: 8
ffn: 28672
gated_mlp: true
vocab: 128256
seq: 8192
