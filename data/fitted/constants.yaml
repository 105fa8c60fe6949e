# Written by scripts/refit. docs/accuracy.md says what each constant means.
version: 1
ampere:
  product_speed: 0.95701              # from 1
  fp16_speed: 0.96444                 # from 0.97
  fp8_speed: 0.84909                  # from 1
  block_scaled_speed: 0.88866         # from 0.9
  vendor_attention: 0.64905           # from 0.68
  portable_attention: 0.65664         # from 0.66
  memory_speed: 0.98406               # from 1
  ramp: 1.2593                        # from 1
  power_exponent: 2.013               # from 2.5
  speed_spread: 0.0095954             # from 0.008
blackwell:
  product_speed: 0.93644              # from 1
  fp8_speed: 0.973                    # from 1
  block_scaled_speed: 1.0556          # from 0.9
  fp4_speed: 0.97864                  # from 0.8
  vendor_attention: 0.65708           # from 0.6
  fp8_attention: 1.7082               # from 1.6
  memory_speed: 0.95563               # from 1
  ramp: 0.7802                        # from 1
  power_exponent: 2.3339              # from 2.5
  speed_spread: 0.0064032             # from 0.008
cdna4:
  product_speed: 0.95089              # from 0.93
  fp8_speed: 1.0751                   # from 1
  vendor_attention: 0.40287           # from 0.4
  memory_speed: 1.0211                # from 1
  ramp: 0.97362                       # from 1
  power_exponent: 2.4295              # from 2.5
  speed_spread: 0.0078311             # from 0.008
hopper:
  product_speed: 0.94324              # from 1
  fp8_speed: 0.97232                  # from 1
  block_scaled_speed: 0.87376         # from 0.9
  vendor_attention: 0.61408           # from 0.63
  portable_attention: 0.3325          # from 0.34
  memory_speed: 0.88993               # from 1
  ramp: 1.3887                        # from 1
  power_exponent: 2.3083              # from 2.5
  speed_spread: 0.0081161             # from 0.008
a100-40gb:
  speed: 0.96672                      # from 1
  attention_speed: 0.95952            # from 1
  host_time: 0.98741                  # from 1
a100-80gb:
  speed: 0.98662                      # from 1
  attention_speed: 0.909              # from 1
b200:
  speed: 0.9033                       # from 1
  attention_speed: 0.87034            # from 1
  host_time: 1.0063                   # from 1
b300:
  speed: 1.054                        # from 1
  attention_speed: 1.0986             # from 1
  host_time: 1.1573                   # from 1
gb200:
  speed: 0.93915                      # from 1
  attention_speed: 1.198              # from 1
  host_time: 0.96365                  # from 1
gb300:
  speed: 1.1223                       # from 1
  attention_speed: 1.071              # from 1
  host_time: 1.0209                   # from 1
h100-96gb:
  speed: 0.96094                      # from 1
  attention_speed: 0.84943            # from 1
h100-sxm:
  attention_speed: 1.0867             # from 1
  host_time: 1.1769                   # from 1
h200:
  speed: 0.94337                      # from 1
  attention_speed: 0.88965            # from 1
mi350x:
  speed: 0.99376                      # from 1
  attention_speed: 0.97553            # from 1
mi355x:
  speed: 1.0216                       # from 1
  attention_speed: 1.0417             # from 1
automodel:
  kernel_time: 0.95591                # from 1
  attention_time: 0.84625             # from 1
  grouped_gemm_time: 0.88221          # from 1.1
  elementwise_traffic: 0.71595        # from 1.3
  quantize_traffic: 0.6775            # from 1
  routing_traffic: 0.82024            # from 1.5
  optimizer_traffic: 1.111            # from 1.3
  host_sync_us: 220.94                # from 300
  step_overhead_us: 8709.4            # from 10000
  pipeline_handoff_us: 145.79         # from 150
  collective_wait_us: 18.24           # from 20
  background_cost: 0.4887             # from 0.15
  two_level_slack: 0.050274           # from 0.2
fsdp:
  kernel_time: 1.0205                 # from 1
  attention_time: 1.5496              # from 1.4
  elementwise_traffic: 1.6501         # from 1.3
  quantize_traffic: 1.0499            # from 1
  optimizer_traffic: 1.4897           # from 1.3
  step_overhead_us: 12591             # from 10000
  background_cost: 0.39512            # from 0.15
megatron-core:
  kernel_time: 1.0026                 # from 1
  attention_time: 0.8635              # from 1
  grouped_gemm_time: 1.0957           # from 1.1
  elementwise_traffic: 1.5946         # from 1.3
  quantize_traffic: 0.6097            # from 1
  routing_traffic: 2.3295             # from 1.5
  optimizer_traffic: 1.12             # from 1.3
  host_operator_us: 39.213            # from 40
  host_expert_us: 29.188              # from 20
  host_micro_batch_us: 7071.2         # from 2000
  host_collective_us: 281.36          # from 80
  host_pipeline_us: 1.832             # from 2
  host_recompute_us: 468.66           # from 800
  host_overlap: 1.2354                # from 1.3
  host_sync_us: 262.66                # from 300
  step_overhead_us: 20631             # from 10000
  pipeline_handoff_us: 104.33         # from 150
  collective_wait_us: 31.777          # from 20
  graph_residue: 0.67299              # from 0.3
  tensor_slack: 0.17878               # from 0.15
  overlap_cost: 0.29271               # from 0.3
  background_cost: 0.15111            # from 0.15
  data_delay: 0.10574                 # from 0.1
  all_to_all_slack: 0.10546           # from 0.2
  two_level_slack: 0.065823           # from 0.2
  exchange_overlap_cost: 0.097823     # from 0.15
  offload_cost: 0.063286              # from 0.1
megatron-deepspeed:
  kernel_time: 0.98794                # from 1
  elementwise_traffic: 1.0732         # from 1.3
  optimizer_traffic: 2.1036           # from 1.3
  host_operator_us: 48.388            # from 40
  host_micro_batch_us: 1781.8         # from 2000
  host_collective_us: 57.54           # from 80
  host_recompute_us: 822.89           # from 800
  step_overhead_us: 8546.4            # from 10000
  collective_wait_us: 17.345          # from 20
  tensor_slack: 0.079012              # from 0.15
  tensor_network_slack: 0.10763       # from 0.5
  data_delay: 0.12274                 # from 0.1
megatron-lm:
  kernel_time: 1.0031                 # from 1
  elementwise_traffic: 1.2792         # from 1.3
  optimizer_traffic: 0.83952          # from 1.3
  step_overhead_us: 8136.1            # from 10000
  pipeline_handoff_us: 156.11         # from 150
  collective_wait_us: 18.816          # from 20
  tensor_slack: 0.12993               # from 0.15
  overlap_cost: 0.27269               # from 0.3
  data_delay: 0.12151                 # from 0.1
nanotron:
  kernel_time: 1.037                  # from 1
  attention_time: 1.114               # from 1
  elementwise_traffic: 1.0279         # from 1.3
  optimizer_traffic: 1.9125           # from 1.3
  host_operator_us: 63.65             # from 40
  host_micro_batch_us: 1500.2         # from 2000
  host_collective_us: 102.86          # from 80
  host_pipeline_us: 143.98            # from 150
  step_overhead_us: 59747             # from 10000
  pipeline_handoff_us: 128.11         # from 150
  collective_wait_us: 25.795          # from 20
  tensor_slack: 0.14173               # from 0.15
  tensor_network_slack: 0.48263       # from 0.5
  overlap_cost: 0.44257               # from 0.3
  background_cost: 0.16216            # from 0.15
  data_delay: 0.30092                 # from 0.1
pytorch:
  kernel_time: 1.0047                 # from 1
  attention_time: 0.96483             # from 1
  elementwise_traffic: 1.3699         # from 1.3
  optimizer_traffic: 0.97984          # from 1.3
  host_operator_us: 34.954            # from 40
  host_micro_batch_us: 5317.8         # from 2000
  host_recompute_us: 1973.9           # from 800
  step_overhead_us: 4028.6            # from 10000
torchtitan:
  kernel_time: 1.0163                 # from 1
  attention_time: 1.3687              # from 1
  elementwise_traffic: 1.293          # from 1.3
  quantize_traffic: 1.4443            # from 1
  optimizer_traffic: 1.2255           # from 1.3
  step_overhead_us: 18872             # from 10000
  pipeline_handoff_us: 152.57         # from 150
  collective_wait_us: 20.467          # from 20
  tensor_slack: 0.66404               # from 0.15
  overlap_cost: 0.46641               # from 0.3
  background_cost: 0.15427            # from 0.15
transformers:
  kernel_time: 1.0044                 # from 1
  attention_time: 0.93456             # from 1
  elementwise_traffic: 1.4325         # from 1.3
  host_operator_us: 24.469            # from 40
  host_micro_batch_us: 2255.8         # from 2000
  step_overhead_us: 13998             # from 10000
errors:
  dense: 0.076
  experts: 0.07
  lora: 0.046
reach:
  dense: 0.187
  experts: 0.254
  lora: 0.171
  new_framework: 0.274
  new_gpu: 0.224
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
