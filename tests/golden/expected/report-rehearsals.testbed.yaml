# Written by 'weft calibrate', starting from testbed.yaml.
# Fitted to 2 runs, with a median error of 0.5% over all sizes. The cluster file keeps what is left as
# corrections.
version: 1
gpu: a100-40gb
gpus_per_node: 1
nodes: 8
nics_per_node: 1
nic_rate: 400Mbps
fabric:
  kind: fat-tree
  nodes_per_leaf: 4
  oversubscription: 8
  routing: adaptive
nccl:
  tuner: nccl
power:
  host: 160W
  per_nic: 60W
  facility_pue: 1.2
calibration:
  sources: [rehearsed/even.json]
  operations: [reduce_scatter, all_gather]
  most_nodes: 4
  largest_size: 6MiB
  median_error: 0.005
achieved:
  nic_efficiency: 0.965               # fitted: share of the NICs' line rate
  # nvlink_efficiency: 0.78           # not determined, starting value: share of NVLink's rate
  # tree_efficiency: 0.92             # not determined, starting value: a tree against a ring, on the same links
  # alltoall_efficiency: 0.97         # not determined, starting value: all-to-all against a ring, on NICs
  # peer_rate: 25GB/s                 # not determined, starting value: the most from one GPU to one remote peer
  # relay_efficiency: 0.61            # not determined, starting value: share of peer_rate through another GPU (PXN)
  # fabric_efficiency: 0.965          # not determined, starting value: share of the rate of links between switches
  # nic_latency: 5us                  # not determined, starting value: one hop between nodes, small messages
  # launch_latency: 6.6us             # not determined, starting value: once for each operation
  # message_overhead: 2us             # not determined, starting value: host time per small message of a ring
  # bulk_message_overhead: 4.5us      # not determined, starting value: the same for large messages
  # peer_overhead: 4.5us              # not determined, starting value: per remote peer of an all-to-all
  # nic_bulk_latency: 12us            # not determined, starting value: one hop between nodes, large messages
  # nvlink_latency: 0.6us             # not determined, starting value: one hop inside a node, small messages
  # nvlink_bulk_latency: 3.4us        # not determined, starting value: one hop inside a node, large messages
# Measured time over the model's, by operation, nodes x ranks on each, and algorithm. A size has the
# factor that holds at other scales too, then any that holds only at this one. A '+' means 'and
# above'.
corrections:
  on_gpus: true
  nic_load: 0.963
  all_gather:
    4x1:
      ring: [6MiB+ 1.005]
  reduce_scatter:
    4x1:
      ring: [4117KiB+ 0.995]

# Error in time (the median before the fit, then the median, the worst and the last after it):
#   run        operation       nodes  before  median  worst  largest size
#   even.json  reduce_scatter      4    4.3%    0.5%   0.5%         +0.5%
#   even.json  all_gather          4    3.2%    0.5%   0.5%         -0.5%
