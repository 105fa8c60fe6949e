# Rates, memory and power: stas00/ml-engineering (744d01e), compute/accelerator/README.md and network/README.md.
description: NVIDIA L40S 48 GB
architecture: ada
device: {chip: L40S, names: [L40S]}
multiprocessors: 142      # NVIDIA's figure, not checked against its data sheet.
bf16_rate: 362TFLOPS
fp8_rate: 733TFLOPS
memory: 44.4GiB           # An estimate of what is left with ECC on.
memory_rate: 864GB/s
nvlink_rate: 31.5GB/s     # PCIe 4 x16.
host_rate: 25GB/s           # What PCIe 4.0 x16 carries.
power_cap: 350W
# Estimates with no measurement behind them. The power cap is taken to hold GEMMs far under the data sheet's rate.
kernels:
  bf16_burst: 0.7
  bf16_sustained: 0.58
  fp8_burst: 0.62
  fp8_sustained: 0.52
  ramp_depth: 200
  memory: 0.8
power:
  idle: 80W
  memory: 260W
  products: 350W
