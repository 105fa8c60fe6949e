# Shape: config.json of nvidia/NVIDIA-Nemotron-3-Nano-30B-A3B-BF16 on the Hugging Face Hub.
description: Nemotron 3 Nano 30B-A3B
family: nemotron_h
layers: 52
hidden: 2688
heads: 32
kv_heads: 2
head_dim: 128
vocab: 131072
rotary: false
pattern: [mamba2, moe, mamba2, moe, mamba2, attention, moe, mamba2, moe, mamba2, moe, mamba2, attention, moe, mamba2,
          moe, mamba2, moe, mamba2, attention, moe, mamba2, moe, mamba2, moe, mamba2, attention, moe, mamba2, moe,
          mamba2, moe, mamba2, attention, moe, mamba2, moe, mamba2, moe, mamba2, moe, mamba2, attention, moe, mamba2,
          moe, mamba2, moe, mamba2, moe, mamba2, moe]
mamba2: {heads: 64, head_dim: 64, groups: 8, state: 128}
experts: {count: 128, top_k: 6, ffn: 1856, shared_ffn: 3712}
seq: 4096
