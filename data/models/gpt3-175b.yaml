# Shape: Narayanan et al. 2021 (arXiv 2104.04473), with dense attention in every layer and Megatron-LM's dropout.
description: GPT-3 175B
family: gpt2
layers: 96
hidden: 12288
heads: 96
ffn: 49152
vocab: 50257
tied_embeddings: true
norm: layer
qkv_bias: true
output_bias: true
mlp_bias: true
rotary: false
learned_positions: 2048
dropout: true
attention_dropout: true
seq: 2048
