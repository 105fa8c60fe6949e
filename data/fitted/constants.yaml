# Written by scripts/refit. docs/accuracy.md says what each constant means.
version: 1
ampere:
  product_speed: 0.95853              # from 1
  fp16_speed: 0.96828                 # from 0.97
  vendor_attention: 0.69755           # from 0.68
  portable_attention: 0.64663         # from 0.66
  memory_speed: 1.0121                # from 1
  ramp: 1.3126                        # from 1
  power_exponent: 2.8193              # from 2.5
  speed_spread: 0.010151              # from 0.008
  host_time: 0.9688                   # from 1
blackwell:
  product_speed: 0.93749              # from 1
  fp8_speed: 0.98545                  # from 1
  block_scaled_speed: 1.0443          # from 1
  fp4_speed: 0.9854                   # from 0.8
  vendor_attention: 0.62678           # from 0.6
  fp8_attention: 1.7488               # from 1.6
  memory_speed: 0.99949               # from 1
  ramp: 0.70142                       # from 1
  power_exponent: 2.5316              # from 2.5
  speed_spread: 0.0063988             # from 0.008
  host_time: 1.0393                   # from 1
cdna4:
  product_speed: 0.95458              # from 0.93
  vendor_attention: 0.40597           # from 0.4
  memory_speed: 1.0354                # from 1
  ramp: 0.95947                       # from 1
  power_exponent: 2.41                # from 2.5
  speed_spread: 0.0077769             # from 0.008
hopper:
  product_speed: 0.94727              # from 1
  fp8_speed: 0.99787                  # from 1
  vendor_attention: 0.61209           # from 0.63
  portable_attention: 0.33766         # from 0.34
  speed_spread: 0.0079652             # from 0.008
  host_time: 1.2677                   # from 1
a100-40gb:
  speed: 0.97995                      # from 1
  attention_speed: 0.97245            # from 1
a100-80gb:
  speed: 0.98458                      # from 1
  attention_speed: 0.95831            # from 1
b200:
  speed: 0.88525                      # from 1
  attention_speed: 0.83223            # from 1
b300:
  speed: 1.0419                       # from 1
  attention_speed: 1.0949             # from 1
gb200:
  speed: 0.92915                      # from 1
  attention_speed: 1.1535             # from 1
gb300:
  speed: 1.1423                       # from 1
  attention_speed: 1.0496             # from 1
mi350x:
  speed: 0.99056                      # from 1
  attention_speed: 0.98307            # from 1
mi355x:
  speed: 1.03                         # from 1
  attention_speed: 1.0517             # from 1
automodel:
  kernel_time: 0.94844                # from 1
  attention_time: 0.82421             # from 1
  grouped_gemm_time: 0.82716          # from 1
  elementwise_traffic: 0.70445        # from 1.3
  quantize_traffic: 0.64364           # from 1
  routing_traffic: 0.8024             # from 1.5
  optimizer_traffic: 1.1008           # from 1.3
  host_operator_us: 40.503            # from 40
  host_sync_us: 245.45                # from 300
  step_overhead_us: 8501.3            # from 10000
  pipeline_handoff_us: 146.66         # from 150
  collective_wait_us: 18.576          # from 20
  background_cost: 0.57177            # from 0.38
  two_level_slack: 0.057535           # from 0.2
fsdp:
  kernel_time: 1.0255                 # from 1
  attention_time: 1.5669              # from 1.4
  elementwise_traffic: 1.6772         # from 1.3
  quantize_traffic: 1.0311            # from 1
  optimizer_traffic: 1.4524           # from 1.3
  step_overhead_us: 12606             # from 10000
  background_cost: 0.41871            # from 0.15
megatron-core:
  kernel_time: 0.97338                # from 1
  attention_time: 0.79009             # from 1
  grouped_gemm_time: 1.0598           # from 1
  elementwise_traffic: 2.0431         # from 1.3
  quantize_traffic: 0.59289           # from 1
  routing_traffic: 2.4044             # from 1.5
  optimizer_traffic: 1.1061           # from 1.3
  host_operator_us: 35.131            # from 40
  host_expert_us: 29.312              # from 20
  host_micro_batch_us: 7581.9         # from 2000
  host_collective_us: 272.27          # from 80
  host_pipeline_us: 1.8352            # from 2
  host_recompute_us: 611.78           # from 800
  host_overlap: 1.1874                # from 1.3
  host_sync_us: 241.61                # from 300
  step_overhead_us: 18614             # from 10000
  pipeline_handoff_us: 106.56         # from 150
  collective_wait_us: 32.021          # from 20
  graph_residue: 0.75939              # from 0.3
  tensor_slack: 0.19845               # from 0.15
  overlap_cost: 0.38197               # from 0.3
  background_cost: 0.14478            # from 0.15
  data_delay: 0.11198                 # from 0.1
  all_to_all_slack: 0.058865          # from 0.2
  two_level_slack: 0.066362           # from 0.2
  exchange_overlap_cost: 0.10334      # from 0.15
  offload_cost: 0.058944              # from 0.1
megatron-deepspeed:
  kernel_time: 1.0077                 # from 1
  elementwise_traffic: 0.92968        # from 1.3
  optimizer_traffic: 2.1632           # from 1.3
  host_operator_us: 37.679            # from 40
  host_micro_batch_us: 1866.5         # from 2000
  host_collective_us: 67.725          # from 80
  host_recompute_us: 762.42           # from 800
  step_overhead_us: 6587.1            # from 10000
  pipeline_handoff_us: 139.68         # from 150
  collective_wait_us: 16.648          # from 20
  tensor_slack: 0.071708              # from 0.15
  tensor_network_slack: 0.11452       # from 0.5
  data_delay: 0.14799                 # from 0.1
megatron-lm:
  kernel_time: 0.99613                # from 1
  elementwise_traffic: 1.345          # from 1.3
  optimizer_traffic: 0.83603          # from 1.3
  step_overhead_us: 8082.3            # from 10000
  collective_wait_us: 18.737          # from 20
  tensor_slack: 0.12597               # from 0.15
  overlap_cost: 0.26924               # from 0.3
  data_delay: 0.13007                 # from 0.1
nanotron:
  kernel_time: 1.0373                 # from 1
  attention_time: 1.075               # from 1
  elementwise_traffic: 1.0114         # from 1.3
  optimizer_traffic: 2.1318           # from 1.3
  host_operator_us: 58.065            # from 40
  host_micro_batch_us: 1400.4         # from 2000
  host_collective_us: 99.74           # from 80
  host_pipeline_us: 135.12            # from 150
  step_overhead_us: 56876             # from 10000
  pipeline_handoff_us: 125.51         # from 150
  collective_wait_us: 25.37           # from 20
  tensor_slack: 0.13015               # from 0.15
  tensor_network_slack: 0.49158       # from 0.5
  overlap_cost: 0.43199               # from 0.3
  background_cost: 0.16636            # from 0.15
  data_delay: 0.36388                 # from 0.1
pytorch:
  kernel_time: 1.0041                 # from 1
  attention_time: 0.88798             # from 1
  elementwise_traffic: 1.3731         # from 1.3
  optimizer_traffic: 0.9947           # from 1.3
  host_operator_us: 32.253            # from 40
  host_micro_batch_us: 5065.1         # from 2000
  host_recompute_us: 1839             # from 800
  step_overhead_us: 3657.5            # from 10000
torchtitan:
  kernel_time: 1.0328                 # from 1
  attention_time: 1.7087              # from 1
  elementwise_traffic: 1.404          # from 1.3
  quantize_traffic: 1.2917            # from 1
  optimizer_traffic: 1.2666           # from 1.3
  step_overhead_us: 13984             # from 10000
  collective_wait_us: 20.316          # from 20
  tensor_slack: 0.50975               # from 0.15
  overlap_cost: 0.51088               # from 0.3
  background_cost: 0.49437            # from 0.38
transformers:
  kernel_time: 1.0029                 # from 1
  attention_time: 0.87848             # from 1
  elementwise_traffic: 1.4224         # from 1.3
  host_operator_us: 22.483            # from 40
  host_micro_batch_us: 2395.8         # from 2000
  step_overhead_us: 17279             # from 10000
errors:
  dense: 0.065
  experts: 0.064
  lora: 0.042
reach_faster:
  dense: 0.19
  experts: 0.12
  lora: 0.1
  new_framework: 0.22
  new_gpu: 0.228
reach_slower:
  dense: 0.153
  experts: 0.255
  lora: 0.156
  new_framework: 0.383
  new_gpu: 0.248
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
