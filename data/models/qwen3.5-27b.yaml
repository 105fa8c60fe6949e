# Shape: config.json of Qwen/Qwen3.5-27B on the Hugging Face Hub.
description: Qwen3.5 27B
family: qwen3_5_text
left_out: the vision tower and the multi-token prediction module
layers: 64
hidden: 5120
heads: 24
kv_heads: 4
head_dim: 256
gated_mlp: true
vocab: 248320
qk_norm: true
attention_gate: true
pattern: [gated_delta+mlp, gated_delta+mlp, gated_delta+mlp, attention+mlp]
delta: {key_heads: 16, value_heads: 48, key_dim: 128, value_dim: 128, conv: 4}
ffn: 17408
seq: 4096
