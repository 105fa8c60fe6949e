# Rates, memory and power: stas00/ml-engineering (744d01e), compute/accelerator/README.md and network/README.md.
description: NVIDIA H100 SXM 80 GB
architecture: hopper
device: {chip: H100, names: [H100 80GB HBM3, H100 SXM], excluded: [PCIe, PCIE, NVL]}
multiprocessors: 132
bf16_rate: 989TFLOPS
fp8_rate: 1979TFLOPS
memory: 79.1GiB
memory_rate: 3350GB/s
nvlink_rate: 450GB/s
host_rate: 55GB/s         # Measured on an H200, which has the same PCIe 5 x16 link.
power_cap: 700W
# The rest is measured: weft profile --from data/profiles/h100-sxm.json --out FILE
profiled_on: "NVIDIA H100 80GB HBM3, driver 580.178.04, cuBLAS 13.1.0"
kernels:
  bf16_burst: 0.875
  bf16_sustained: 0.749
  fp8_burst: 0.812
  fp8_sustained: 0.691
  ramp_depth: 174
  memory: 0.918
  shortest: 1.89us
  launch: 3.81us
power:
  idle: 129W
  memory: 556W
  products: 695W
