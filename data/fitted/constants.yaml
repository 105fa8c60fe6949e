# Written by scripts/refit. docs/accuracy.md says what each constant means.
version: 1
ampere:
  product_speed: 0.95833              # from 1
  fp16_speed: 0.9642                  # from 0.97
  fp8_speed: 0.99434                  # from 1
  vendor_attention: 0.65108           # from 0.68
  portable_attention: 0.65368         # from 0.66
  memory_speed: 0.98525               # from 1
  ramp: 1.2329                        # from 1
  power_exponent: 2.0013              # from 2.5
  speed_spread: 0.0095988             # from 0.008
blackwell:
  product_speed: 0.94324              # from 1
  fp8_speed: 0.99897                  # from 1
  block_scaled_speed: 1.0487          # from 1
  fp4_speed: 1.0524                   # from 0.8
  vendor_attention: 0.66002           # from 0.6
  fp8_attention: 1.734                # from 1.6
  memory_speed: 0.96232               # from 1
  ramp: 0.69201                       # from 1
  power_exponent: 2.4379              # from 2.5
  speed_spread: 0.0065768             # from 0.008
cdna4:
  product_speed: 0.97773              # from 0.93
  fp8_speed: 1.0063                   # from 1
  vendor_attention: 0.41078           # from 0.4
  memory_speed: 1.0642                # from 1
  ramp: 0.93431                       # from 1
  power_exponent: 2.3334              # from 2.5
  speed_spread: 0.0075792             # from 0.008
hopper:
  product_speed: 0.96274              # from 1
  fp8_speed: 0.99962                  # from 1
  block_scaled_speed: 0.99444         # from 1
  vendor_attention: 0.60518           # from 0.63
  portable_attention: 0.33207         # from 0.34
  memory_speed: 0.87675               # from 1
  ramp: 1.2806                        # from 1
  power_exponent: 1.8814              # from 2.5
  speed_spread: 0.0073906             # from 0.008
a100-40gb:
  speed: 0.96598                      # from 1
  attention_speed: 0.94863            # from 1
  host_time: 0.98776                  # from 1
a100-80gb:
  speed: 0.98479                      # from 1
  attention_speed: 0.90018            # from 1
b200:
  speed: 0.90393                      # from 1
  attention_speed: 0.85673            # from 1
  host_time: 0.93963                  # from 1
b300:
  speed: 1.0531                       # from 1
  attention_speed: 1.1133             # from 1
  host_time: 1.1687                   # from 1
gb200:
  speed: 0.93477                      # from 1
  attention_speed: 1.2049             # from 1
  host_time: 0.98332                  # from 1
gb300:
  speed: 1.1322                       # from 1
  attention_speed: 1.0783             # from 1
  host_time: 0.99164                  # from 1
h100-96gb:
  speed: 0.98041                      # from 1
  attention_speed: 0.85201            # from 1
h100-sxm:
  attention_speed: 1.0648             # from 1
  host_time: 1.1954                   # from 1
h200:
  speed: 0.93579                      # from 1
  attention_speed: 0.86886            # from 1
mi350x:
  speed: 1.0048                       # from 1
  attention_speed: 0.99943            # from 1
mi355x:
  speed: 1.0337                       # from 1
  attention_speed: 1.0623             # from 1
automodel:
  kernel_time: 0.95605                # from 1
  attention_time: 0.86075             # from 1
  grouped_gemm_time: 0.84829          # from 1
  elementwise_traffic: 0.73008        # from 1.3
  quantize_traffic: 0.67372           # from 1
  routing_traffic: 0.82297            # from 1.5
  optimizer_traffic: 1.105            # from 1.3
  host_operator_us: 40.226            # from 40
  host_sync_us: 254.75                # from 300
  step_overhead_us: 8710.5            # from 10000
  pipeline_handoff_us: 147.62         # from 150
  collective_wait_us: 18.764          # from 20
  background_cost: 0.60137            # from 0.38
  two_level_slack: 0.067932           # from 0.2
fsdp:
  kernel_time: 1.0202                 # from 1
  attention_time: 1.5223              # from 1.4
  elementwise_traffic: 1.6691         # from 1.3
  quantize_traffic: 1.0736            # from 1
  optimizer_traffic: 1.485            # from 1.3
  step_overhead_us: 12366             # from 10000
  background_cost: 0.40258            # from 0.15
megatron-core:
  kernel_time: 0.9833                 # from 1
  attention_time: 0.86363             # from 1
  grouped_gemm_time: 1.0624           # from 1
  elementwise_traffic: 2.2816         # from 1.3
  quantize_traffic: 0.51203           # from 1
  routing_traffic: 1.7546             # from 1.5
  optimizer_traffic: 1.2025           # from 1.3
  host_operator_us: 42.262            # from 40
  host_expert_us: 34.916              # from 20
  host_micro_batch_us: 2118.5         # from 2000
  host_collective_us: 103.94          # from 80
  host_pipeline_us: 1.9625            # from 2
  host_recompute_us: 1633.1           # from 800
  host_overlap: 1.1678                # from 1.3
  host_sync_us: 316.17                # from 300
  step_overhead_us: 17870             # from 10000
  pipeline_handoff_us: 106.31         # from 150
  collective_wait_us: 43.063          # from 20
  graph_residue: 0.62167              # from 0.3
  tensor_slack: 0.45973               # from 0.15
  overlap_cost: 0.28512               # from 0.3
  background_cost: 0.15711            # from 0.15
  data_delay: 0.097719                # from 0.1
  all_to_all_slack: 0.074368          # from 0.2
  two_level_slack: 0.075025           # from 0.2
  exchange_overlap_cost: 0.10786      # from 0.15
  offload_cost: 0.064132              # from 0.1
megatron-deepspeed:
  kernel_time: 0.98801                # from 1
  elementwise_traffic: 1.0784         # from 1.3
  optimizer_traffic: 2.1085           # from 1.3
  host_operator_us: 48.32             # from 40
  host_micro_batch_us: 1781.9         # from 2000
  host_collective_us: 57.516          # from 80
  host_recompute_us: 822.31           # from 800
  step_overhead_us: 8540.8            # from 10000
  collective_wait_us: 17.202          # from 20
  tensor_slack: 0.078862              # from 0.15
  tensor_network_slack: 0.12532       # from 0.5
  data_delay: 0.12286                 # from 0.1
megatron-lm:
  kernel_time: 1.0032                 # from 1
  elementwise_traffic: 1.2851         # from 1.3
  optimizer_traffic: 0.84189          # from 1.3
  step_overhead_us: 8148.2            # from 10000
  pipeline_handoff_us: 156.35         # from 150
  collective_wait_us: 18.844          # from 20
  tensor_slack: 0.12992               # from 0.15
  overlap_cost: 0.2728                # from 0.3
  data_delay: 0.12127                 # from 0.1
nanotron:
  kernel_time: 1.0402                 # from 1
  attention_time: 1.139               # from 1
  elementwise_traffic: 1.0522         # from 1.3
  optimizer_traffic: 1.9415           # from 1.3
  host_operator_us: 62.455            # from 40
  host_micro_batch_us: 1495.1         # from 2000
  host_collective_us: 102.08          # from 80
  host_pipeline_us: 142.74            # from 150
  step_overhead_us: 60452             # from 10000
  pipeline_handoff_us: 128.18         # from 150
  collective_wait_us: 26.828          # from 20
  tensor_slack: 0.14157               # from 0.15
  tensor_network_slack: 0.47989       # from 0.5
  overlap_cost: 0.47211               # from 0.3
  background_cost: 0.16254            # from 0.15
  data_delay: 0.33266                 # from 0.1
pytorch:
  kernel_time: 1.0168                 # from 1
  attention_time: 0.94218             # from 1
  elementwise_traffic: 1.4976         # from 1.3
  optimizer_traffic: 0.9845           # from 1.3
  host_operator_us: 34.338            # from 40
  host_micro_batch_us: 5243.7         # from 2000
  host_recompute_us: 1946.3           # from 800
  step_overhead_us: 4060.4            # from 10000
torchtitan:
  kernel_time: 1.0123                 # from 1
  attention_time: 1.3682              # from 1
  elementwise_traffic: 1.2781         # from 1.3
  quantize_traffic: 1.4602            # from 1
  optimizer_traffic: 1.2466           # from 1.3
  step_overhead_us: 16850             # from 10000
  pipeline_handoff_us: 152.65         # from 150
  collective_wait_us: 20.446          # from 20
  tensor_slack: 0.64926               # from 0.15
  overlap_cost: 0.45478               # from 0.3
  background_cost: 0.37333            # from 0.38
transformers:
  kernel_time: 1.0042                 # from 1
  attention_time: 0.94053             # from 1
  elementwise_traffic: 1.4746         # from 1.3
  host_operator_us: 24.124            # from 40
  host_micro_batch_us: 2259.5         # from 2000
  step_overhead_us: 12841             # from 10000
errors:
  dense: 0.067
  experts: 0.072
  lora: 0.049
reach_faster:
  dense: 0.16
  experts: 0.146
  lora: 0.1
  new_framework: 0.185
  new_gpu: 0.22
reach_slower:
  dense: 0.169
  experts: 0.249
  lora: 0.179
  new_framework: 0.356
  new_gpu: 0.199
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
