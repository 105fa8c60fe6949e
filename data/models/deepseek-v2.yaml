# Widths: the DeepSeek-V2 runs in MooreThreads/SimuMax 4dcaae513b, docs/b200/b200_release_v1.2_summary.md. Latent ranks:
# the defaults of DeepseekV2Config in transformers. With 60 layers, it has the 236B parameters and 21B active ones of the
# model card, deepseek-ai/DeepSeek-V2 on the Hugging Face Hub.
description: DeepSeek-V2
family: deepseek_v2
layers: 60
hidden: 5120
heads: 128
ffn: 12288
gated_mlp: true
vocab: 102400
latent: {query_rank: 1536, kv_rank: 512, nope_dim: 128, rope_dim: 64, value_dim: 128}
experts: {count: 160, top_k: 6, ffn: 1536, shared_ffn: 3072, dense_layers: 1, groups: 8, top_groups: 3}
seq: 4096
