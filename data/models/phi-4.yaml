# Shape: config.json of microsoft/phi-4 on the Hugging Face Hub.
description: Phi-4
family: phi3
layers: 40
hidden: 5120
heads: 40
kv_heads: 10
ffn: 17920
gated_mlp: true
vocab: 100352
seq: 4096
