libraries: [cublas, nccl]
device_names: [A100, A800, A10G]
overlap_needs_one_connection: true  # Megatron-LM requires CUDA_DEVICE_MAX_CONNECTIONS=1 before Blackwell.
fp8_needs_transposes: true
two_level_dispatch: false
scale_up:
  link_rate: 25GB/s                 # NVLink 3: an A100's 300 GB/s over 12 links.
  efficiency: 0.78                  # A rounded fit to public nccl-tests logs (docs/calibrate.md).
# NCCL 2.30, src/graph/tuning.cc and src/graph/search.cc. The limit of LL between nodes and the cost of posting depend
# on the host's CPU, which is taken to be AMD's.
tuner:
  local_paths: 12
  fastest_path: 24.1GB/s
  posting: 2us
  ring_ll128: 20GB/s
  # For one island, two, and more.
  ll: [87.7GB/s, 22.5GB/s, 19GB/s]
  tree: [24GB/s, 23.6GB/s, 17.8GB/s]
  tree_ll128: [20GB/s, 20GB/s, 20GB/s]
# Estimates. FlashAttention-2 was written for Ampere, and there reaches what only cuDNN does on later GPUs.
priors:
  vendor_attention: 0.68
  portable_attention: 0.66
