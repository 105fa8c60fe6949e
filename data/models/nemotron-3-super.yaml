# Shape: config.json of nvidia/NVIDIA-Nemotron-3-Super-120B-A12B-FP8 on the Hugging Face Hub.
description: Nemotron 3 Super 120B-A12B
family: nemotron_h
left_out: the multi-token prediction module
layers: 88
hidden: 4096
heads: 32
kv_heads: 2
head_dim: 128
vocab: 131072
rotary: false
pattern: [mamba2, moe, mamba2, moe, mamba2, moe, mamba2, attention, moe, mamba2, moe, mamba2, moe, mamba2, moe,
          mamba2, attention, moe, mamba2, moe, mamba2, moe, mamba2, moe, mamba2, attention, moe, mamba2, moe, mamba2,
          moe, mamba2, moe, mamba2, moe, mamba2, attention, moe, mamba2, moe, mamba2, moe, mamba2, moe, mamba2, moe,
          mamba2, attention, moe, mamba2, moe, mamba2, moe, mamba2, moe, mamba2, moe, mamba2, attention, moe, mamba2,
          moe, mamba2, moe, mamba2, moe, mamba2, moe, mamba2, attention, moe, mamba2, moe, mamba2, moe, mamba2, moe,
          mamba2, attention, moe, mamba2, moe, mamba2, moe, mamba2, moe, mamba2, moe]
mamba2: {heads: 128, head_dim: 64, groups: 8, state: 128}
experts: {count: 512, top_k: 22, ffn: 2688, shared_ffn: 5376, latent: 1024}
seq: 4096
