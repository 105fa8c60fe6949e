# The H100 of torchtitan's benchmarks, with HBM2e and a lower power cap: pytorch/torchtitan (b5bcd76c66),
# benchmarks/llama3_h100_202412_torchtitan.md. The arithmetic and NVLink rates are assumed to be the H100 SXM's.
description: NVIDIA H100 96 GB HBM2e at 500 W
architecture: hopper
device: {chip: H100, names: ["H100*96GB"], excluded: [PCIe, PCIE, NVL]}
multiprocessors: 132
bf16_rate: 989TFLOPS
fp8_rate: 1979TFLOPS
memory: 95GiB             # An estimate: that of the GH200 96 GB.
memory_rate: 2400GB/s
nvlink_rate: 450GB/s
host_rate: 55GB/s         # Measured on an H200, which has the same PCIe 5 x16 link.
power_cap: 500W
# Estimates: the H100 SXM's measured figures, since it is the same chip. They describe it at 700 W, and the step model
# lowers the clock further to keep within the cap.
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
  memory: 440W
  products: 695W
