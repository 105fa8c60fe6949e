# Shape: config.json of meta-llama/Llama-2-7b-hf on the Hugging Face Hub.
description: Llama 2 7B
family: llama
layers: 32
hidden: 4096
heads: 32
kv_heads: 32
ffn: 11008
gated_mlp: true
vocab: 32000
seq: 4096
