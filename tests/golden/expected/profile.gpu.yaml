# Written by 'weft profile'. The kernel model is 7.3% off on average over 13 timed GEMMs.
# In a cluster file, give this file's path as 'gpu'.
version: 1
description: NVIDIA H100 SXM 80 GB
architecture: hopper
multiprocessors: 132
bf16_rate: 989TFLOPS
fp8_rate: 1979TFLOPS
memory: 79.1787GiB
memory_rate: 3350GB/s
nvlink_rate: 450GB/s
host_rate: 55GB/s
power_cap: 700W
profiled_on: "NVIDIA H100 80GB HBM3, driver 580.178.04, cuBLAS 13.1.0"
kernels:
  bf16_burst: 0.932
  bf16_sustained: 0.802
  fp8_burst: 0.902
  fp8_sustained: 0.774
  ramp_depth: 334
  memory: 0.917
  shortest: 1.64us
  launch: 3.88us
  expert_gap: 1.96us
  blockwise: 0.89
  blockwise_gradient: 0.72
power:
  idle: 130W
  memory: 538W
  products: 697W
