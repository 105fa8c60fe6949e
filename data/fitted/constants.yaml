# Written by scripts/refit. docs/accuracy.md says what each constant means.
version: 1
ampere:
  product_speed: 0.94874              # from 1
  fp16_speed: 0.96724                 # from 0.97
  vendor_attention: 0.69087           # from 0.68
  portable_attention: 0.65519         # from 0.66
  memory_speed: 1.023                 # from 1
  ramp: 1.0802                        # from 1
  power_exponent: 3.0294              # from 2.5
  speed_spread: 0.0097814             # from 0.008
  host_time: 0.96916                  # from 1
blackwell:
  product_speed: 0.9389               # from 1
  fp8_speed: 0.9935                   # from 1
  block_scaled_speed: 1.0388          # from 1
  fp4_speed: 1.0244                   # from 0.8
  vendor_attention: 0.6507            # from 0.6
  fp8_attention: 1.7297               # from 1.6
  memory_speed: 0.97446               # from 1
  ramp: 0.75453                       # from 1
  power_exponent: 2.2768              # from 2.5
  speed_spread: 0.006786              # from 0.008
  host_time: 0.98701                  # from 1
cdna4:
  product_speed: 0.96436              # from 0.93
  vendor_attention: 0.4092            # from 0.4
  memory_speed: 1.0476                # from 1
  ramp: 0.94534                       # from 1
  power_exponent: 2.3787              # from 2.5
  speed_spread: 0.0076909             # from 0.008
hopper:
  product_speed: 0.95896              # from 1
  fp8_speed: 1.0017                   # from 1
  vendor_attention: 0.59959           # from 0.63
  portable_attention: 0.32974         # from 0.34
  memory_speed: 0.91295               # from 1
  ramp: 1.3204                        # from 1
  power_exponent: 2.5533              # from 2.5
  speed_spread: 0.0078965             # from 0.008
  host_time: 1.2666                   # from 1
a100-40gb:
  speed: 0.98499                      # from 1
  attention_speed: 0.99376            # from 1
a100-80gb:
  speed: 0.98368                      # from 1
  attention_speed: 0.99625            # from 1
b200:
  speed: 0.89761                      # from 1
  attention_speed: 0.84897            # from 1
b300:
  speed: 1.0438                       # from 1
  attention_speed: 1.0999             # from 1
gb200:
  speed: 0.93052                      # from 1
  attention_speed: 1.1864             # from 1
gb300:
  speed: 1.1399                       # from 1
  attention_speed: 1.0834             # from 1
h100-96gb:
  speed: 0.96441                      # from 1
  attention_speed: 0.78109            # from 1
h100-sxm:
  attention_speed: 1.0861             # from 1
h200:
  speed: 0.93643                      # from 1
  attention_speed: 0.87081            # from 1
mi350x:
  speed: 0.99767                      # from 1
  attention_speed: 0.99563            # from 1
mi355x:
  speed: 1.0316                       # from 1
  attention_speed: 1.0571             # from 1
automodel:
  kernel_time: 0.95372                # from 1
  attention_time: 0.84403             # from 1
  grouped_gemm_time: 0.83877          # from 1
  elementwise_traffic: 0.74218        # from 1.3
  quantize_traffic: 0.68112           # from 1
  routing_traffic: 0.84669            # from 1.5
  optimizer_traffic: 1.119            # from 1.3
  host_operator_us: 40.233            # from 40
  host_sync_us: 244.5                 # from 300
  step_overhead_us: 8738.3            # from 10000
  pipeline_handoff_us: 148.14         # from 150
  collective_wait_us: 18.478          # from 20
  background_cost: 0.57825            # from 0.38
  two_level_slack: 0.058552           # from 0.2
fsdp:
  kernel_time: 1.0266                 # from 1
  attention_time: 1.6247              # from 1.4
  elementwise_traffic: 1.7479         # from 1.3
  quantize_traffic: 1.0441            # from 1
  optimizer_traffic: 1.4586           # from 1.3
  step_overhead_us: 13181             # from 10000
  background_cost: 0.39136            # from 0.15
megatron-core:
  kernel_time: 0.97825                # from 1
  attention_time: 0.84588             # from 1
  grouped_gemm_time: 1.0448           # from 1
  elementwise_traffic: 2.0794         # from 1.3
  quantize_traffic: 0.58211           # from 1
  routing_traffic: 2.1019             # from 1.5
  optimizer_traffic: 1.2462           # from 1.3
  host_operator_us: 38.373            # from 40
  host_expert_us: 33.234              # from 20
  host_micro_batch_us: 2187           # from 2000
  host_collective_us: 132.04          # from 80
  host_pipeline_us: 1.9546            # from 2
  host_recompute_us: 1408.9           # from 800
  host_overlap: 1.1665                # from 1.3
  host_sync_us: 295.78                # from 300
  step_overhead_us: 19980             # from 10000
  pipeline_handoff_us: 100.83         # from 150
  collective_wait_us: 50.716          # from 20
  graph_residue: 0.61253              # from 0.3
  tensor_slack: 0.35693               # from 0.15
  overlap_cost: 0.3167                # from 0.3
  background_cost: 0.16236            # from 0.15
  data_delay: 0.093731                # from 0.1
  all_to_all_slack: 0.072846          # from 0.2
  two_level_slack: 0.065086           # from 0.2
  exchange_overlap_cost: 0.10814      # from 0.15
  offload_cost: 0.064014              # from 0.1
megatron-deepspeed:
  kernel_time: 1.0143                 # from 1
  elementwise_traffic: 0.97104        # from 1.3
  optimizer_traffic: 1.6746           # from 1.3
  host_operator_us: 39.063            # from 40
  host_micro_batch_us: 1851.6         # from 2000
  host_collective_us: 64.165          # from 80
  host_recompute_us: 772.22           # from 800
  step_overhead_us: 6529.3            # from 10000
  pipeline_handoff_us: 140.14         # from 150
  collective_wait_us: 17.309          # from 20
  tensor_slack: 0.079915              # from 0.15
  tensor_network_slack: 0.12163       # from 0.5
  data_delay: 0.15724                 # from 0.1
megatron-lm:
  kernel_time: 0.99448                # from 1
  elementwise_traffic: 1.3977         # from 1.3
  optimizer_traffic: 0.89006          # from 1.3
  step_overhead_us: 8369.6            # from 10000
  pipeline_handoff_us: 148.51         # from 150
  collective_wait_us: 18.99           # from 20
  tensor_slack: 0.12868               # from 0.15
  overlap_cost: 0.27139               # from 0.3
  data_delay: 0.1219                  # from 0.1
nanotron:
  kernel_time: 1.0365                 # from 1
  attention_time: 1.1163              # from 1
  elementwise_traffic: 1.0457         # from 1.3
  optimizer_traffic: 1.9204           # from 1.3
  host_operator_us: 58.006            # from 40
  host_micro_batch_us: 1472.1         # from 2000
  host_collective_us: 99.172          # from 80
  host_pipeline_us: 136.28            # from 150
  step_overhead_us: 59180             # from 10000
  pipeline_handoff_us: 127.61         # from 150
  collective_wait_us: 25.706          # from 20
  tensor_slack: 0.14111               # from 0.15
  tensor_network_slack: 0.48216       # from 0.5
  overlap_cost: 0.44659               # from 0.3
  background_cost: 0.16253            # from 0.15
  data_delay: 0.31008                 # from 0.1
pytorch:
  kernel_time: 1.01                   # from 1
  attention_time: 0.93996             # from 1
  elementwise_traffic: 1.4103         # from 1.3
  optimizer_traffic: 0.98547          # from 1.3
  host_operator_us: 32.425            # from 40
  host_micro_batch_us: 4963.9         # from 2000
  host_recompute_us: 1836.7           # from 800
  step_overhead_us: 3985.7            # from 10000
torchtitan:
  kernel_time: 1.0108                 # from 1
  attention_time: 1.3329              # from 1
  elementwise_traffic: 1.2586         # from 1.3
  quantize_traffic: 1.1592            # from 1
  optimizer_traffic: 1.2021           # from 1.3
  step_overhead_us: 11857             # from 10000
  collective_wait_us: 20.402          # from 20
  tensor_slack: 0.5375                # from 0.15
  overlap_cost: 0.4853                # from 0.3
  background_cost: 0.47177            # from 0.38
transformers:
  kernel_time: 1.0041                 # from 1
  attention_time: 0.92525             # from 1
  elementwise_traffic: 1.4489         # from 1.3
  host_operator_us: 22.686            # from 40
  host_micro_batch_us: 2250           # from 2000
  step_overhead_us: 13922             # from 10000
errors:
  dense: 0.067
  experts: 0.066
  lora: 0.043
reach_faster:
  dense: 0.163
  experts: 0.13
  lora: 0.1
  new_framework: 0.227
  new_gpu: 0.22
reach_slower:
  dense: 0.172
  experts: 0.261
  lora: 0.148
  new_framework: 0.323
  new_gpu: 0.232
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
  automodel_with_hybridep_in_racks: 5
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
usual_gpus:
  dense: 2048
  experts: 256
  lora: 1
