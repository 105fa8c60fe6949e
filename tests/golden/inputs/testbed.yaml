gpu: a100-40gb
gpus_per_node: 1
nodes: 8
nics_per_node: 1
nic_rate: 400Mbps
fabric: {kind: fat-tree, nodes_per_leaf: 4, oversubscription: 8}
