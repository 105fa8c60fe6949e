# Written by 'weft calibrate', starting from dgx-h100.
# Fitted to 5 runs, with a median error of 4.7% over all sizes. The cluster file keeps what is left as
# corrections. With the runs on 4 nodes left out, it predicted them with a median error of 21%, and
# 1.9% at large sizes.
version: 1
gpu: h100-sxm
description: NVIDIA DGX H100 SuperPOD
gpus_per_node: 8
nodes: 32
nics_per_node: 8
nic_rate: 400Gbps
nic_kind: infiniband
fabric:
  kind: rail
  nodes_per_leaf: 32
  oversubscription: 1
  routing: adaptive
nccl:
  protocols: [Simple]
  tuner: nccl
power:
  host: 2200W
  per_nic: 60W
  facility_pue: 1.2
calibration:
  sources: [healthy/all_gather-4.log, healthy/all_reduce-1.log, healthy/all_reduce-2.log, healthy/all_reduce-4.log, healthy/alltoall-2.log]
  operations: [all_gather, all_reduce, alltoall]
  most_nodes: 4
  largest_size: 4GiB
  median_error: 0.047
achieved:
  nic_efficiency: 0.874               # fitted: share of the NICs' line rate
  # nvlink_efficiency: 0.815          # not determined, starting value: share of NVLink's rate
  nvls_efficiency: 0.825              # fitted: NVLS against a ring, on NVLink
  # tree_efficiency: 0.92             # not determined, starting value: a tree against a ring, on the same links
  alltoall_efficiency: 0.95           # fitted: all-to-all against a ring, on NICs
  # peer_rate: 25GB/s                 # not determined, starting value: the most from one GPU to one remote peer
  # relay_efficiency: 0.61            # not determined, starting value: share of peer_rate through another GPU (PXN)
  # fabric_efficiency: 0.874          # not determined, starting value: share of the rate of links between switches
  # nic_latency: 5us                  # not determined, starting value: one hop between nodes, small messages
  # launch_latency: 6.6us             # not determined, starting value: once for each operation
  # message_overhead: 2us             # not determined, starting value: host time per small message of a ring
  bulk_message_overhead: 0.671us      # fitted: the same for large messages
  peer_overhead: 4.31us               # fitted: per remote peer of an all-to-all
  nic_bulk_latency: 8.07us            # fitted: one hop between nodes, large messages
  # nvlink_latency: 0.6us             # not determined, starting value: one hop inside a node, small messages
  nvlink_bulk_latency: 2.33us         # fitted: one hop inside a node, large messages
# Measured time over the model's, by operation, nodes x ranks on each, and algorithm. A size has the
# factor that holds at other scales too, then any that holds only at this one. A '+' means 'and
# above'.
corrections:
  on_gpus: true
  nic_load: 0.867
  all_reduce:
    faster: [0, 0.46, 0.12]
    slower: [0.25, 0, 0]
    1x8:
      nvls: [1KiB 0.974, 4KiB 0.972, 16KiB 0.965, 64KiB 0.951, 256KiB 0.927, 1MiB 0.891, 4MiB 0.875 0.861, 16MiB 0.875, 64MiB 0.919, 256MiB 0.956, 1GiB 0.978, 4GiB+ 0.989]
    2x8:
      nvls-tree: [1KiB 0.956, 4KiB 0.955, 16KiB 0.948, 64KiB 0.932, 256KiB 0.887, 1MiB 0.777, 4MiB 0.59, 16MiB 0.59, 64MiB 0.802, 256MiB 0.949, 1GiB 1.013, 4GiB+ 1.036]
    4x8:
      ring: [1GiB 1.001, 4GiB+ 1.005]
      nvls-tree: [1KiB 1.027, 4KiB 1.023, 16KiB 1.009 1.023, 64KiB 0.996, 256KiB 0.915, 1MiB 0.849 0.72, 4MiB 0.72 0.451, 16MiB 0.451 0.427, 64MiB 1 0.658, 256MiB 0.451 0.849]
  all_gather:
    4x8:
      ring: [1KiB 1.06, 4KiB 1.06, 16KiB 1.058, 64KiB 1.047, 256KiB 0.95, 1MiB 0.95, 4MiB 0.959, 16MiB 0.993, 64MiB 1.041, 256MiB 1.041 1.064, 1GiB 1.002, 4GiB+ 0.993]
  alltoall:
    2x8:
      direct: [1KiB 0.977, 4KiB 0.978, 16KiB 0.981, 64KiB 0.994, 256KiB 1.042, 1MiB 1.083, 4MiB 1.114 1.229, 16MiB 1.114, 64MiB 1.032, 256MiB 1.007, 1GiB 1, 4GiB+ 0.999]

# Error in time (the median before the fit, then the median, the worst and the last after it):
#   run               operation   nodes  before  median  worst  largest size
#   all_gather-4.log  all_gather      4     36%    4.9%   6.0%         +0.7%
#   all_reduce-1.log  all_reduce      1     22%    4.9%    16%         +1.1%
#   all_reduce-2.log  all_reduce      2     32%    6.4%    70%         -3.5%
#   all_reduce-4.log  all_reduce      4     36%    6.4%   134%         -0.5%
#   alltoall-2.log    alltoall        2    6.8%    2.3%    19%         +0.1%
#
# Note: the runs fit best if NCCL uses only Simple here.
