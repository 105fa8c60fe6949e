# Written by scripts/refit. docs/accuracy.md says what each constant means.
version: 1
ampere:
  product_speed: 0.95852              # from 1
  fp16_speed: 0.96425                 # from 0.97
  fp8_speed: 0.99429                  # from 1
  vendor_attention: 0.65095           # from 0.68
  portable_attention: 0.65369         # from 0.66
  memory_speed: 0.98562               # from 1
  ramp: 1.2407                        # from 1
  power_exponent: 2.0239              # from 2.5
  speed_spread: 0.0095984             # from 0.008
blackwell:
  product_speed: 0.94252              # from 1
  fp8_speed: 1.0008                   # from 1
  block_scaled_speed: 1.0224          # from 0.96
  fp4_speed: 1.0428                   # from 0.8
  vendor_attention: 0.65897           # from 0.6
  fp8_attention: 1.7332               # from 1.6
  memory_speed: 0.96956               # from 1
  ramp: 0.67993                       # from 1
  power_exponent: 2.3802              # from 2.5
  speed_spread: 0.0065258             # from 0.008
cdna4:
  product_speed: 0.97776              # from 0.93
  fp8_speed: 1.0063                   # from 1
  vendor_attention: 0.41075           # from 0.4
  memory_speed: 1.0635                # from 1
  ramp: 0.93476                       # from 1
  power_exponent: 2.3335              # from 2.5
  speed_spread: 0.0075824             # from 0.008
hopper:
  product_speed: 0.96331              # from 1
  fp8_speed: 0.99971                  # from 1
  block_scaled_speed: 0.95405         # from 0.96
  vendor_attention: 0.60568           # from 0.63
  portable_attention: 0.33205         # from 0.34
  memory_speed: 0.8776                # from 1
  ramp: 1.2967                        # from 1
  power_exponent: 1.9084              # from 2.5
  speed_spread: 0.0074324             # from 0.008
a100-40gb:
  speed: 0.96599                      # from 1
  attention_speed: 0.94843            # from 1
  host_time: 0.98774                  # from 1
a100-80gb:
  speed: 0.98482                      # from 1
  attention_speed: 0.90002            # from 1
b200:
  speed: 0.9022                       # from 1
  attention_speed: 0.85876            # from 1
  host_time: 0.94698                  # from 1
b300:
  speed: 1.0534                       # from 1
  attention_speed: 1.1102             # from 1
  host_time: 1.1734                   # from 1
gb200:
  speed: 0.93438                      # from 1
  attention_speed: 1.2061             # from 1
  host_time: 0.966                    # from 1
gb300:
  speed: 1.1337                       # from 1
  attention_speed: 1.0739             # from 1
  host_time: 0.99162                  # from 1
h100-96gb:
  speed: 0.97906                      # from 1
  attention_speed: 0.85136            # from 1
h100-sxm:
  attention_speed: 1.0658             # from 1
  host_time: 1.201                    # from 1
h200:
  speed: 0.93636                      # from 1
  attention_speed: 0.87002            # from 1
mi350x:
  speed: 1.0048                       # from 1
  attention_speed: 0.99932            # from 1
mi355x:
  speed: 1.0337                       # from 1
  attention_speed: 1.0622             # from 1
automodel:
  kernel_time: 0.95606                # from 1
  attention_time: 0.86025             # from 1
  grouped_gemm_time: 0.84719          # from 1
  elementwise_traffic: 0.73237        # from 1.3
  quantize_traffic: 0.67565           # from 1
  routing_traffic: 0.82773            # from 1.5
  optimizer_traffic: 1.1114           # from 1.3
  host_operator_us: 40.22             # from 40
  host_sync_us: 254.84                # from 300
  step_overhead_us: 8729              # from 10000
  pipeline_handoff_us: 147.66         # from 150
  collective_wait_us: 18.747          # from 20
  background_cost: 0.60143            # from 0.38
  two_level_slack: 0.06735            # from 0.2
fsdp:
  kernel_time: 1.0202                 # from 1
  attention_time: 1.522               # from 1.4
  elementwise_traffic: 1.6685         # from 1.3
  quantize_traffic: 1.0734            # from 1
  optimizer_traffic: 1.4851           # from 1.3
  step_overhead_us: 12362             # from 10000
  background_cost: 0.40244            # from 0.15
megatron-core:
  kernel_time: 0.98339                # from 1
  attention_time: 0.86361             # from 1
  grouped_gemm_time: 1.0626           # from 1
  elementwise_traffic: 2.2691         # from 1.3
  quantize_traffic: 0.50975           # from 1
  routing_traffic: 1.7507             # from 1.5
  optimizer_traffic: 1.2369           # from 1.3
  host_operator_us: 42.084            # from 40
  host_expert_us: 34.458              # from 20
  host_micro_batch_us: 2140.2         # from 2000
  host_collective_us: 108.57          # from 80
  host_pipeline_us: 1.9593            # from 2
  host_recompute_us: 1588.6           # from 800
  host_overlap: 1.1714                # from 1.3
  host_sync_us: 318.35                # from 300
  step_overhead_us: 18207             # from 10000
  pipeline_handoff_us: 98.991         # from 150
  collective_wait_us: 42.271          # from 20
  graph_residue: 0.62495              # from 0.3
  tensor_slack: 0.45672               # from 0.15
  overlap_cost: 0.28793               # from 0.3
  background_cost: 0.1577             # from 0.15
  data_delay: 0.097643                # from 0.1
  all_to_all_slack: 0.076769          # from 0.2
  two_level_slack: 0.073989           # from 0.2
  exchange_overlap_cost: 0.1051       # from 0.15
  offload_cost: 0.06398               # from 0.1
megatron-deepspeed:
  kernel_time: 0.98802                # from 1
  elementwise_traffic: 1.0783         # from 1.3
  optimizer_traffic: 2.1057           # from 1.3
  host_operator_us: 48.309            # from 40
  host_micro_batch_us: 1781.5         # from 2000
  host_collective_us: 57.509          # from 80
  host_recompute_us: 822.33           # from 800
  step_overhead_us: 8541.9            # from 10000
  collective_wait_us: 17.204          # from 20
  tensor_slack: 0.078839              # from 0.15
  tensor_network_slack: 0.12535       # from 0.5
  data_delay: 0.12285                 # from 0.1
megatron-lm:
  kernel_time: 1.0032                 # from 1
  elementwise_traffic: 1.2847         # from 1.3
  optimizer_traffic: 0.8421           # from 1.3
  step_overhead_us: 8146.1            # from 10000
  pipeline_handoff_us: 156.33         # from 150
  collective_wait_us: 18.84           # from 20
  tensor_slack: 0.12996               # from 0.15
  overlap_cost: 0.27282               # from 0.3
  data_delay: 0.12134                 # from 0.1
nanotron:
  kernel_time: 1.0401                 # from 1
  attention_time: 1.1401              # from 1
  elementwise_traffic: 1.052          # from 1.3
  optimizer_traffic: 1.943            # from 1.3
  host_operator_us: 62.118            # from 40
  host_micro_batch_us: 1476.1         # from 2000
  host_collective_us: 101.99          # from 80
  host_pipeline_us: 142.11            # from 150
  step_overhead_us: 60351             # from 10000
  pipeline_handoff_us: 128.22         # from 150
  collective_wait_us: 26.757          # from 20
  tensor_slack: 0.14154               # from 0.15
  tensor_network_slack: 0.48058       # from 0.5
  overlap_cost: 0.46872               # from 0.3
  background_cost: 0.16259            # from 0.15
  data_delay: 0.33007                 # from 0.1
pytorch:
  kernel_time: 1.0167                 # from 1
  attention_time: 0.94271             # from 1
  elementwise_traffic: 1.4954         # from 1.3
  optimizer_traffic: 0.98436          # from 1.3
  host_operator_us: 34.182            # from 40
  host_micro_batch_us: 5219.6         # from 2000
  host_recompute_us: 1937.2           # from 800
  step_overhead_us: 4060.3            # from 10000
torchtitan:
  kernel_time: 1.0126                 # from 1
  attention_time: 1.3694              # from 1
  elementwise_traffic: 1.2778         # from 1.3
  quantize_traffic: 1.4556            # from 1
  optimizer_traffic: 1.2466           # from 1.3
  step_overhead_us: 16957             # from 10000
  pipeline_handoff_us: 152.65         # from 150
  collective_wait_us: 20.451          # from 20
  tensor_slack: 0.65094               # from 0.15
  overlap_cost: 0.45457               # from 0.3
  background_cost: 0.37356            # from 0.38
transformers:
  kernel_time: 1.0045                 # from 1
  attention_time: 0.94022             # from 1
  elementwise_traffic: 1.4756         # from 1.3
  host_operator_us: 24.009            # from 40
  host_micro_batch_us: 2259.7         # from 2000
  step_overhead_us: 12804             # from 10000
errors:
  dense: 0.067
  experts: 0.074
  lora: 0.049
reach_faster:
  dense: 0.124
  experts: 0.174
  lora: 0.1
  new_framework: 0.185
  new_gpu: 0.187
reach_slower:
  dense: 0.169
  experts: 0.166
  lora: 0.18
  new_framework: 0.281
  new_gpu: 0.193
trusted_runs:
  a100-40gb: 44
  a100-80gb: 124
  ampere: 168
  automodel: 10
  automodel_on_blackwell: 5
  automodel_on_hopper: 5
  automodel_with_cp: 1
  automodel_with_deepep: 4
  automodel_with_experts: 9
  automodel_with_hybridep: 5
  automodel_with_interleaved: 1
  automodel_with_sharding_on_blackwell: 5
  automodel_with_sharding_on_hopper: 5
  b200: 50
  b300: 20
  blackwell: 205
  blackwell_with_fp8: 37
  blackwell_with_fp8_attention: 42
  blackwell_with_mxfp8: 99
  blackwell_with_nvfp4: 27
  blackwell_with_offload: 5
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
  hopper_with_fp8: 44
  megatron-core: 267
  megatron-core_on_blackwell: 200
  megatron-core_on_cdna4: 5
  megatron-core_on_hopper: 62
  megatron-core_with_1f1b: 22
  megatron-core_with_alltoall: 28
  megatron-core_with_cp: 73
  megatron-core_with_cuda_graphs: 114
  megatron-core_with_deepep: 13
  megatron-core_with_ep_overlap: 48
  megatron-core_with_experts: 128
  megatron-core_with_fused_experts: 34
  megatron-core_with_hybridep: 87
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
usual_gpus:
  dense: 512
  experts: 256
  lora: 1
