# A made-up model, so small that its step crosses links of 400 Mbit/s in seconds.
layers: 4
hidden: 256
heads: 8
vocab: 2048
gated_mlp: true
experts: {count: 8, top_k: 1, ffn: 256}
