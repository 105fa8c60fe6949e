# Shape: config.json of meta-llama/Llama-4-Maverick-17B-128E-Instruct on the Hugging Face Hub.
description: Llama 4 Maverick
family: llama4_text
left_out: the vision tower
layers: 48
hidden: 5120
heads: 40
kv_heads: 8
head_dim: 128
ffn: 16384
gated_mlp: true
vocab: 202048
pattern: [attention+mlp, attention+moe]
window: {tokens: 8192, chunked: true, full_every: 4}
experts: {count: 128, top_k: 1, ffn: 8192, shared_ffn: 8192}
seq: 4096
