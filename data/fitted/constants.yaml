# Written by scripts/refit. docs/accuracy.md says what each constant means.
version: 1
ampere:
  product_speed: 0.95351              # from 1
  fp16_speed: 0.96894                 # from 0.97
  vendor_attention: 0.6891            # from 0.68
  portable_attention: 0.65565         # from 0.66
  memory_speed: 0.9967                # from 1
  ramp: 1.1891                        # from 1
  power_exponent: 2.9246              # from 2.5
  speed_spread: 0.010142              # from 0.008
  host_time: 0.96854                  # from 1
blackwell:
  product_speed: 0.93622              # from 1
  fp8_speed: 0.98466                  # from 1
  block_scaled_speed: 1.0436          # from 1
  fp4_speed: 0.97979                  # from 0.8
  vendor_attention: 0.64975           # from 0.6
  fp8_attention: 1.7603               # from 1.6
  memory_speed: 1.007                 # from 1
  ramp: 0.66474                       # from 1
  power_exponent: 2.4345              # from 2.5
  speed_spread: 0.0062801             # from 0.008
  host_time: 1.0435                   # from 1
cdna4:
  product_speed: 0.96539              # from 0.93
  vendor_attention: 0.40944           # from 0.4
  memory_speed: 1.049                 # from 1
  ramp: 0.94396                       # from 1
  power_exponent: 2.3742              # from 2.5
  speed_spread: 0.0076824             # from 0.008
hopper:
  product_speed: 0.95311              # from 1
  fp8_speed: 0.99743                  # from 1
  vendor_attention: 0.60407           # from 0.63
  portable_attention: 0.32956         # from 0.34
  memory_speed: 0.91533               # from 1
  ramp: 1.3668                        # from 1
  power_exponent: 2.5431              # from 2.5
  speed_spread: 0.0080269             # from 0.008
  host_time: 1.2723                   # from 1
a100-40gb:
  speed: 0.98434                      # from 1
  attention_speed: 1.0003             # from 1
a100-80gb:
  speed: 0.98665                      # from 1
  attention_speed: 0.9884             # from 1
b200:
  speed: 0.88518                      # from 1
  attention_speed: 0.86392            # from 1
b300:
  speed: 1.0462                       # from 1
  attention_speed: 1.1034             # from 1
gb200:
  speed: 0.93131                      # from 1
  attention_speed: 1.1893             # from 1
gb300:
  speed: 1.1485                       # from 1
  attention_speed: 1.0552             # from 1
h100-96gb:
  speed: 0.96062                      # from 1
  attention_speed: 0.78319            # from 1
h100-sxm:
  attention_speed: 1.1039             # from 1
h200:
  speed: 0.93249                      # from 1
  attention_speed: 0.866              # from 1
mi350x:
  speed: 0.99625                      # from 1
  attention_speed: 0.99294            # from 1
mi355x:
  speed: 1.0339                       # from 1
  attention_speed: 1.0614             # from 1
automodel:
  kernel_time: 0.95054                # from 1
  attention_time: 0.83497             # from 1
  grouped_gemm_time: 0.82571          # from 1
  elementwise_traffic: 0.70581        # from 1.3
  quantize_traffic: 0.6513            # from 1
  routing_traffic: 0.80925            # from 1.5
  optimizer_traffic: 1.1077           # from 1.3
  host_operator_us: 41.295            # from 40
  host_expert_us: 20.406              # from 20
  host_recompute_us: 805              # from 800
  host_sync_us: 338.25                # from 300
  step_overhead_us: 8519.7            # from 10000
  pipeline_handoff_us: 147.55         # from 150
  collective_wait_us: 18.487          # from 20
  background_cost: 0.5888             # from 0.38
  two_level_slack: 0.060074           # from 0.2
fsdp:
  kernel_time: 1.0259                 # from 1
  attention_time: 1.642               # from 1.4
  elementwise_traffic: 1.6686         # from 1.3
  quantize_traffic: 1.0395            # from 1
  optimizer_traffic: 1.4468           # from 1.3
  step_overhead_us: 12984             # from 10000
  background_cost: 0.41733            # from 0.15
megatron-core:
  kernel_time: 0.97706                # from 1
  attention_time: 0.85033             # from 1
  grouped_gemm_time: 1.0673           # from 1
  elementwise_traffic: 2.0524         # from 1.3
  quantize_traffic: 0.58591           # from 1
  routing_traffic: 2.371              # from 1.5
  optimizer_traffic: 1.1281           # from 1.3
  host_operator_us: 35.071            # from 40
  host_expert_us: 29.253              # from 20
  host_micro_batch_us: 8091.7         # from 2000
  host_collective_us: 267.94          # from 80
  host_pipeline_us: 1.8405            # from 2
  host_recompute_us: 590.33           # from 800
  host_overlap: 1.1871                # from 1.3
  host_sync_us: 227.68                # from 300
  step_overhead_us: 18319             # from 10000
  pipeline_handoff_us: 99.501         # from 150
  collective_wait_us: 31.318          # from 20
  graph_residue: 0.76541              # from 0.3
  tensor_slack: 0.18468               # from 0.15
  overlap_cost: 0.39783               # from 0.3
  background_cost: 0.14675            # from 0.15
  data_delay: 0.11206                 # from 0.1
  all_to_all_slack: 0.060817          # from 0.2
  two_level_slack: 0.070591           # from 0.2
  exchange_overlap_cost: 0.10321      # from 0.15
  offload_cost: 0.058403              # from 0.1
megatron-deepspeed:
  kernel_time: 1.0077                 # from 1
  elementwise_traffic: 0.92926        # from 1.3
  optimizer_traffic: 2.2023           # from 1.3
  host_operator_us: 37.583            # from 40
  host_micro_batch_us: 1865.7         # from 2000
  host_collective_us: 67.825          # from 80
  host_recompute_us: 761.29           # from 800
  step_overhead_us: 6583              # from 10000
  pipeline_handoff_us: 139.65         # from 150
  collective_wait_us: 16.705          # from 20
  tensor_slack: 0.073017              # from 0.15
  tensor_network_slack: 0.10919       # from 0.5
  data_delay: 0.15051                 # from 0.1
megatron-lm:
  kernel_time: 0.99601                # from 1
  elementwise_traffic: 1.3493         # from 1.3
  optimizer_traffic: 0.83679          # from 1.3
  step_overhead_us: 8105.3            # from 10000
  collective_wait_us: 18.956          # from 20
  tensor_slack: 0.12621               # from 0.15
  overlap_cost: 0.27042               # from 0.3
  data_delay: 0.12891                 # from 0.1
nanotron:
  kernel_time: 1.0416                 # from 1
  attention_time: 1.1115              # from 1
  elementwise_traffic: 1.0182         # from 1.3
  optimizer_traffic: 2.1091           # from 1.3
  host_operator_us: 57.532            # from 40
  host_micro_batch_us: 1383.5         # from 2000
  host_collective_us: 100.06          # from 80
  host_pipeline_us: 134.79            # from 150
  step_overhead_us: 59799             # from 10000
  pipeline_handoff_us: 125.15         # from 150
  collective_wait_us: 25.879          # from 20
  tensor_slack: 0.13212               # from 0.15
  tensor_network_slack: 0.48776       # from 0.5
  overlap_cost: 0.44982               # from 0.3
  background_cost: 0.16527            # from 0.15
  data_delay: 0.358                   # from 0.1
pytorch:
  kernel_time: 1.0089                 # from 1
  attention_time: 0.95423             # from 1
  elementwise_traffic: 1.3992         # from 1.3
  optimizer_traffic: 0.98867          # from 1.3
  host_operator_us: 32.112            # from 40
  host_micro_batch_us: 5053.6         # from 2000
  host_recompute_us: 1832.8           # from 800
  step_overhead_us: 3732.3            # from 10000
torchtitan:
  kernel_time: 1.0114                 # from 1
  attention_time: 1.317               # from 1
  elementwise_traffic: 1.2509         # from 1.3
  quantize_traffic: 1.1138            # from 1
  optimizer_traffic: 1.174            # from 1.3
  step_overhead_us: 11442             # from 10000
  collective_wait_us: 20.338          # from 20
  tensor_slack: 0.46718               # from 0.15
  overlap_cost: 0.52448               # from 0.3
  background_cost: 0.46258            # from 0.38
transformers:
  kernel_time: 1.006                  # from 1
  attention_time: 0.91605             # from 1
  elementwise_traffic: 1.4365         # from 1.3
  host_operator_us: 22.442            # from 40
  host_micro_batch_us: 2406           # from 2000
  step_overhead_us: 16040             # from 10000
errors:
  dense: 0.067
  experts: 0.067
  lora: 0.043
reach_faster:
  dense: 0.161
  experts: 0.114
  lora: 0.1
  new_framework: 0.228
  new_gpu: 0.195
reach_slower:
  dense: 0.172
  experts: 0.269
  lora: 0.166
  new_framework: 0.317
  new_gpu: 0.253
trusted_runs:
  a100-40gb: 44
  a100-80gb: 124
  ampere: 168
  ampere_with_nodes: 109
  ampere_with_pp: 62
  ampere_with_tp: 83
  automodel: 10
  automodel_on_blackwell: 5
  automodel_on_hopper: 5
  automodel_with_cp: 1
  automodel_with_deepep: 4
  automodel_with_experts: 9
  automodel_with_hybridep_in_racks: 5
  automodel_with_interleaved: 1
  automodel_with_sharding_on_blackwell: 5
  automodel_with_sharding_on_hopper: 5
  b200: 50
  b300: 20
  blackwell: 205
  blackwell_with_experts: 108
  blackwell_with_fp8: 37
  blackwell_with_fp8_attention: 42
  blackwell_with_mxfp8: 99
  blackwell_with_nodes: 163
  blackwell_with_nvfp4: 27
  blackwell_with_offload: 5
  blackwell_with_pp: 102
  blackwell_with_tp: 64
  cdna4: 5
  cdna4_with_fp8: 5
  fsdp: 77
  fsdp_on_ampere: 77
  fsdp_with_sharding_on_ampere: 77
  gb200: 82
  gb300: 53
  h100-96gb: 14
  h100-sxm: 87
  h200: 3
  hopper: 104
  hopper_with_experts: 29
  hopper_with_fp8: 44
  hopper_with_nodes: 72
  hopper_with_pp: 44
  hopper_with_tp: 45
  megatron-core: 267
  megatron-core_on_blackwell: 200
  megatron-core_on_cdna4: 5
  megatron-core_on_hopper: 62
  megatron-core_with_1f1b: 22
  megatron-core_with_alltoall: 21
  megatron-core_with_alltoall_in_racks: 7
  megatron-core_with_cp: 73
  megatron-core_with_cuda_graphs: 114
  megatron-core_with_deepep: 13
  megatron-core_with_ep_overlap: 48
  megatron-core_with_experts: 128
  megatron-core_with_fused_experts: 34
  megatron-core_with_hybridep: 25
  megatron-core_with_hybridep_in_racks: 62
  megatron-core_with_interleaved: 123
  megatron-core_with_sharding_on_blackwell: 4
  megatron-core_with_tp: 105
  megatron-deepspeed: 73
  megatron-deepspeed_on_ampere: 73
  megatron-deepspeed_with_1f1b: 50
  megatron-deepspeed_with_tp: 66
  megatron-lm: 18
  megatron-lm_on_ampere: 18
  megatron-lm_with_1f1b: 4
  megatron-lm_with_interleaved: 8
  megatron-lm_with_tp: 17
  mi350x: 1
  mi355x: 4
  pytorch: 13
  pytorch_on_hopper: 13
  torchtitan: 16
  torchtitan_on_hopper: 16
  torchtitan_with_cp: 3
  torchtitan_with_sharding_on_hopper: 16
  torchtitan_with_tp: 4
  transformers: 8
  transformers_on_hopper: 8
  transformers_with_lora: 8
  two_level_dispatch_on_infiniband: 11
usual_gpus:
  dense: 2048
  experts: 256
  lora: 1
