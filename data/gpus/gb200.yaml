# Rates, memory and power: stas00/ml-engineering (744d01e), compute/accelerator/README.md and network/README.md.
description: NVIDIA GB200 186 GB
architecture: blackwell
device: {chip: GB200, names: [GB200], excluded: [PCIe, PCIE, NVL]}
multiprocessors: 152
bf16_rate: 2500TFLOPS
fp8_rate: 5000TFLOPS
fp4_rate: 10000TFLOPS
memory: 184.3GiB
memory_rate: 8000GB/s
nvlink_rate: 900GB/s
host_rate: 190GB/s          # An estimate: two GPUs share the 384 GB/s of one Grace CPU's memory.
power_cap: 1200W
# Estimates: the burst rate from the best GEMM in the same source (1,822 TFLOP/s);
# sustained and memory rates from the B200 kernel tables in MooreThreads/SimuMax (4dcaae5, configs/system), whose
# GEMMs reach 49 to 66% of the peak; the rest scaled from the H100's.
kernels:
  bf16_burst: 0.76
  bf16_sustained: 0.6
  fp8_burst: 0.71
  fp8_sustained: 0.59
  ramp_depth: 200
  memory: 0.7
power:
  idle: 230W
  memory: 780W
  products: 1200W
