# RCCL's tuning tables and hipBLASLt's tiles are not modelled. NCCL's and cuBLAS's for Hopper stand in as estimates.
base: hopper
two_level_dispatch: false
device_names: [MI300X, MI308X, MI325X]
scale_up:
  kind: mesh
  link_rate: 64GB/s                 # stas00/ml-engineering (744d01e), network/README.md.
  efficiency: 0.71                  # A rounded fit to all-reduce on one and two MI300X nodes (docs/calibrate.md).
tuner:
  nvls_efficiency: 0
# Estimates. The fit has no run on this architecture.
priors:
  product_speed: 0.93
  vendor_attention: 0.33
  portable_attention: 0.25
