libraries: [cublas, nccl]
device_names: [B200, B300]
arm_names: [GB200, GB300]
overlap_needs_one_connection: false # Megatron-LM requires CUDA_DEVICE_MAX_CONNECTIONS=1 only before Blackwell.
fp8_needs_transposes: false         # Transformer Engine, is_non_tn_fp8_gemm_supported.
two_level_dispatch: true            # DeepEP and HybridEP need compute capability 9.0.
scale_up:
  link_rate: 50GB/s                 # NVLink 5: a B200's 900 GB/s over 18 links.
  efficiency: 0.78                  # A rounded fit to public nccl-tests logs (docs/calibrate.md).
# NCCL 2.30, src/graph/tuning.cc and src/graph/search.cc.
tuner:
  local_paths: 16
  fastest_path: 48.1GB/s
  posting: 1us
  ring_ll128: 40GB/s
  # For one island, two, and more.
  ll: [282GB/s, 39GB/s, 20.4GB/s]
  tree: [70GB/s, 42.8GB/s, 24GB/s]
  tree_ll128: [55.6GB/s, 31.67GB/s, 20GB/s]
  nvls_efficiency: 0.74
  nvls_tree: [96GB/s, 80GB/s]       # For two islands, and more.
  corrects_nvls_tree: true
# Estimates; only Hopper's were measured.
priors:
  vendor_attention: 0.6
  portable_attention: 0.18
