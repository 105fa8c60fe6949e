# Shape: Narayanan et al. 2021 (arXiv 2104.04473), table 1.
description: Megatron-Turing NLG 530B
family: gpt2
layers: 105
hidden: 20480
heads: 128
ffn: 81920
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
