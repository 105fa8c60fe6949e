# Shape: config.json of Qwen/Qwen2.5-7B on the Hugging Face Hub.
description: Qwen2.5 7B
family: qwen2
layers: 28
hidden: 3584
heads: 28
kv_heads: 4
ffn: 18944
gated_mlp: true
vocab: 152064
qkv_bias: true
seq: 4096
