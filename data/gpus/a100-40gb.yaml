# Rates, memory and power: stas00/ml-engineering (744d01e), compute/accelerator/README.md and network/README.md.
description: NVIDIA A100 SXM 40 GB
architecture: ampere
device: {chip: A100-SXM, names: ["A100-SXM*40GB"], excluded: [PCIe, PCIE, NVL]}
multiprocessors: 108
bf16_rate: 312TFLOPS
memory: 39.5GiB
memory_rate: 1555GB/s
nvlink_rate: 300GB/s
host_rate: 25GB/s           # What PCIe 4.0 x16 carries.
power_cap: 400W
# Estimates: the burst rate from the best GEMM in the same source (271 TFLOP/s), the rest scaled from the H100's.
kernels:
  bf16_burst: 0.93
  bf16_sustained: 0.88
  ramp_depth: 200
  memory: 0.88
power:
  idle: 85W
  memory: 270W
  products: 400W
