# Rates, memory and power: stas00/ml-engineering (744d01e), compute/accelerator/README.md and network/README.md.
description: NVIDIA GB300 288 GB
architecture: blackwell
device: {chip: GB300, names: [GB300], excluded: [PCIe, PCIE, NVL]}
multiprocessors: 152      # The same repository, training/performance/README.md.
bf16_rate: 2500TFLOPS
fp8_rate: 5000TFLOPS
fp4_rate: 15000TFLOPS
memory: 276.6GiB          # What CUDA reports where nvidia-smi shows 284,208 MiB.
memory_rate: 8000GB/s
nvlink_rate: 900GB/s
host_rate: 190GB/s          # An estimate: two GPUs share the 384 GB/s of one Grace CPU's memory.
power_cap: 1400W
# Estimates: the GB200's shares, with the sustained rates 5% higher for a power cap that is a sixth higher.
kernels:
  bf16_burst: 0.76
  bf16_sustained: 0.63
  fp8_burst: 0.71
  fp8_sustained: 0.62
  ramp_depth: 200
  memory: 0.7
power:
  idle: 240W
  memory: 820W
  products: 1400W
