# Shape: config.json of XiaomiMiMo/MiMo-V2-Flash on the Hugging Face Hub.
description: MiMo-V2-Flash
family: mimo_v2_flash
layers: 48
hidden: 4096
heads: 64
kv_heads: 4
head_dim: 192
value_dim: 128
ffn: 16384
gated_mlp: true
vocab: 152576
window: {tokens: 128, first_layer: 1, full_every: 6, kv_heads: 8}
experts: {count: 256, top_k: 8, ffn: 2048, dense_layers: 1}
seq: 4096
