# Rates, memory and power: stas00/ml-engineering (744d01e), compute/accelerator/README.md and network/README.md.
description: NVIDIA H200 SXM 141 GB
architecture: hopper
device: {chip: H200, names: [H200], excluded: [PCIe, PCIE, NVL]}
multiprocessors: 132
bf16_rate: 989TFLOPS
fp8_rate: 1979TFLOPS
memory: 139.8GiB
memory_rate: 4800GB/s
nvlink_rate: 450GB/s
host_rate: 55GB/s         # Measured: data/profiles/h200.json.
power_cap: 700W
# The H100's measured figures: it is the same chip.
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
