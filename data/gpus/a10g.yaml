# Memory's rate: Baseten, "NVIDIA A10 vs A10G for ML model inference". The multiprocessors and the memory are what CUDA
# reports. The BF16 rate and the power cap are NVIDIA's figures, and were not checked against its data sheet.
description: NVIDIA A10G 24 GB
architecture: ampere
device: {chip: A10G, names: [A10G]}
multiprocessors: 80
bf16_rate: 70TFLOPS
memory: 22GiB
memory_rate: 600GB/s
scale_up: pcie
nvlink_rate: 31.5GB/s     # PCIe 4 x16.
host_rate: 25GB/s           # What PCIe 4.0 x16 carries.
power_cap: 300W
# Estimates, scaled from the A100's.
kernels:
  bf16_burst: 0.93
  bf16_sustained: 0.88
  ramp_depth: 200
  memory: 0.8
power:
  idle: 60W
  memory: 200W
  products: 280W
