# A made-up GPU, slowed about as much as the test bed's links are, so that compute and traffic both matter.
base: a100-40gb
bf16_rate: 10TFLOPS
kernels: {bf16_burst: 0.08, bf16_sustained: 0.08}
