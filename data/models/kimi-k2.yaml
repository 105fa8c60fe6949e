# Shape: the language model, of type kimi_k2, in config.json of moonshotai/Kimi-K2.5 on the Hugging Face Hub.
description: Kimi K2
family: kimi_k2
layers: 61
hidden: 7168
heads: 64
ffn: 18432
gated_mlp: true
vocab: 163840
latent: {query_rank: 1536, kv_rank: 512, nope_dim: 128, rope_dim: 64, value_dim: 128}
experts: {count: 384, top_k: 8, ffn: 2048, shared_ffn: 2048, dense_layers: 1}
seq: 4096
