# Shape: config.json of meta-llama/Llama-3.1-405B on the Hugging Face Hub.
description: Llama 3.1 405B
family: llama
layers: 126
hidden: 16384
heads: 128
kv_heads: 8
ffn: 53248
gated_mlp: true
vocab: 128256
seq: 8192
