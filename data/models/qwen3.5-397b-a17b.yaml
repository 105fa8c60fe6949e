# Shape: config.json of Qwen/Qwen3.5-397B-A17B on the Hugging Face Hub.
description: Qwen3.5 397B-A17B
family: qwen3_5_moe_text
left_out: the vision tower and the multi-token prediction module
layers: 60
hidden: 4096
heads: 32
kv_heads: 2
head_dim: 256
gated_mlp: true
vocab: 248320
qk_norm: true
attention_gate: true
pattern: [gated_delta+moe, gated_delta+moe, gated_delta+moe, attention+moe]
delta: {key_heads: 16, value_heads: 64, key_dim: 128, value_dim: 128, conv: 4}
experts: {count: 512, top_k: 10, ffn: 1024, shared_ffn: 1024}
seq: 4096
