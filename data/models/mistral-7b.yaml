# Shape: config.json of mistralai/Mistral-7B-v0.1 on the Hugging Face Hub.
description: Mistral 7B v0.1
family: mistral
layers: 32
hidden: 4096
heads: 32
kv_heads: 8
ffn: 14336
gated_mlp: true
vocab: 32000
window: {tokens: 4096}
seq: 8192
