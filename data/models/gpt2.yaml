# Shape: config.json of openai-community/gpt2 on the Hugging Face Hub.
description: GPT-2 small
family: gpt2
layers: 12
hidden: 768
heads: 12
ffn: 3072
vocab: 50257
tied_embeddings: true
norm: layer
qkv_bias: true
output_bias: true
mlp_bias: true
rotary: false
learned_positions: 1024
dropout: true
attention_dropout: true
seq: 1024
