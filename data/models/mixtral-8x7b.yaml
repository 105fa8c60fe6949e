# Shape: config.json of mistralai/Mixtral-8x7B-v0.1 on the Hugging Face Hub.
description: Mixtral 8x7B
family: mixtral
layers: 32
hidden: 4096
heads: 32
kv_heads: 8
gated_mlp: true
vocab: 32000
experts: {count: 8, top_k: 2, ffn: 14336}
seq: 4096
