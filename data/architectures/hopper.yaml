reference: true                     # data/profiles/h100-sxm.json was measured on it.
libraries: [cublas, nccl]
device_names: [H100, H200, H800]
arm_names: [GH200]
overlap_needs_one_connection: true  # Megatron-LM requires CUDA_DEVICE_MAX_CONNECTIONS=1 before Blackwell.
fp8_needs_transposes: true
two_level_dispatch: true            # DeepEP and HybridEP need compute capability 9.0.
scale_up:
  link_rate: 25GB/s                 # NVLink 4: an H100's 450 GB/s over 18 links.
  efficiency: 0.815                 # A rounded fit to public nccl-tests logs (docs/calibrate.md).
# NCCL 2.30, src/graph/tuning.cc and src/graph/search.cc.
tuner:
  local_paths: 12
  fastest_path: 48.1GB/s
  posting: 1us
  ring_ll128: 36.7GB/s
  # For one island, two, and more.
  ll: [141GB/s, 39GB/s, 20.4GB/s]
  tree: [38.7GB/s, 41.4GB/s, 36GB/s]
  tree_ll128: [36.7GB/s, 36.7GB/s, 29GB/s]
  nvls_efficiency: 0.85
  nvls_tree: [57.7GB/s, 45.5GB/s]   # For two islands, and more.
