# Written by scripts/refit. docs/accuracy.md says what each constant means.
version: 1
ampere:
  product_speed: 0.95406              # from 1
  fp16_speed: 0.9691                  # from 0.97
  vendor_attention: 0.68908           # from 0.68
  portable_attention: 0.65559         # from 0.66
  memory_speed: 0.9988                # from 1
  ramp: 1.2148                        # from 1
  power_exponent: 2.9333              # from 2.5
  speed_spread: 0.010166              # from 0.008
  host_time: 0.96859                  # from 1
blackwell:
  product_speed: 0.93752              # from 1
  fp8_speed: 0.98537                  # from 1
  block_scaled_speed: 1.0434          # from 1
  fp4_speed: 0.98198                  # from 0.8
  vendor_attention: 0.65029           # from 0.6
  fp8_attention: 1.7617               # from 1.6
  memory_speed: 1.0061                # from 1
  ramp: 0.68192                       # from 1
  power_exponent: 2.4473              # from 2.5
  speed_spread: 0.0062693             # from 0.008
  host_time: 1.0528                   # from 1
cdna4:
  product_speed: 0.9655               # from 0.93
  vendor_attention: 0.40947           # from 0.4
  memory_speed: 1.0491                # from 1
  ramp: 0.94379                       # from 1
  power_exponent: 2.3739              # from 2.5
  speed_spread: 0.0076815             # from 0.008
hopper:
  product_speed: 0.95314              # from 1
  fp8_speed: 0.99751                  # from 1
  vendor_attention: 0.60413           # from 0.63
  portable_attention: 0.32952         # from 0.34
  memory_speed: 0.91555               # from 1
  ramp: 1.3665                        # from 1
  power_exponent: 2.5431              # from 2.5
  speed_spread: 0.008015              # from 0.008
  host_time: 1.2839                   # from 1
a100-40gb:
  speed: 0.9845                       # from 1
  attention_speed: 0.99986            # from 1
a100-80gb:
  speed: 0.98676                      # from 1
  attention_speed: 0.98816            # from 1
b200:
  speed: 0.88551                      # from 1
  attention_speed: 0.86299            # from 1
b300:
  speed: 1.0466                       # from 1
  attention_speed: 1.1046             # from 1
gb200:
  speed: 0.93151                      # from 1
  attention_speed: 1.189              # from 1
gb300:
  speed: 1.1487                       # from 1
  attention_speed: 1.0575             # from 1
h100-96gb:
  speed: 0.96068                      # from 1
  attention_speed: 0.78318            # from 1
h100-sxm:
  attention_speed: 1.1032             # from 1
h200:
  speed: 0.93251                      # from 1
  attention_speed: 0.86602            # from 1
mi350x:
  speed: 0.99628                      # from 1
  attention_speed: 0.993              # from 1
mi355x:
  speed: 1.034                        # from 1
  attention_speed: 1.0615             # from 1
automodel:
  kernel_time: 0.95065                # from 1
  attention_time: 0.83524             # from 1
  grouped_gemm_time: 0.82661          # from 1
  elementwise_traffic: 0.70622        # from 1.3
  quantize_traffic: 0.6499            # from 1
  routing_traffic: 0.8081             # from 1.5
  optimizer_traffic: 1.108            # from 1.3
  host_operator_us: 41.297            # from 40
  host_expert_us: 20.406              # from 20
  host_recompute_us: 804.96           # from 800
  host_sync_us: 337.38                # from 300
  step_overhead_us: 8526.9            # from 10000
  pipeline_handoff_us: 147.47         # from 150
  collective_wait_us: 18.508          # from 20
  background_cost: 0.58882            # from 0.38
  two_level_slack: 0.059705           # from 0.2
fsdp:
  kernel_time: 1.0259                 # from 1
  attention_time: 1.6412              # from 1.4
  elementwise_traffic: 1.6695         # from 1.3
  quantize_traffic: 1.0394            # from 1
  optimizer_traffic: 1.447            # from 1.3
  step_overhead_us: 12879             # from 10000
  background_cost: 0.41844            # from 0.15
megatron-core:
  kernel_time: 0.97715                # from 1
  attention_time: 0.84982             # from 1
  grouped_gemm_time: 1.0648           # from 1
  elementwise_traffic: 2.0555         # from 1.3
  quantize_traffic: 0.58743           # from 1
  routing_traffic: 2.3792             # from 1.5
  optimizer_traffic: 1.1282           # from 1.3
  host_operator_us: 34.808            # from 40
  host_expert_us: 28.92               # from 20
  host_micro_batch_us: 8416.6         # from 2000
  host_collective_us: 263.06          # from 80
  host_pipeline_us: 1.8471            # from 2
  host_recompute_us: 633.54           # from 800
  host_overlap: 1.1876                # from 1.3
  host_sync_us: 235.08                # from 300
  step_overhead_us: 18318             # from 10000
  pipeline_handoff_us: 107.71         # from 150
  collective_wait_us: 31.826          # from 20
  graph_residue: 0.76534              # from 0.3
  tensor_slack: 0.18302               # from 0.15
  overlap_cost: 0.3972                # from 0.3
  background_cost: 0.14708            # from 0.15
  data_delay: 0.11198                 # from 0.1
  all_to_all_slack: 0.06063           # from 0.2
  two_level_slack: 0.068906           # from 0.2
  exchange_overlap_cost: 0.10265      # from 0.15
  offload_cost: 0.05876               # from 0.1
megatron-deepspeed:
  kernel_time: 1.0076                 # from 1
  elementwise_traffic: 0.92931        # from 1.3
  optimizer_traffic: 2.1925           # from 1.3
  host_operator_us: 37.603            # from 40
  host_micro_batch_us: 1865.8         # from 2000
  host_collective_us: 67.803          # from 80
  host_recompute_us: 761.52           # from 800
  step_overhead_us: 6582.2            # from 10000
  pipeline_handoff_us: 139.65         # from 150
  collective_wait_us: 16.727          # from 20
  tensor_slack: 0.072734              # from 0.15
  tensor_network_slack: 0.11004       # from 0.5
  data_delay: 0.14993                 # from 0.1
megatron-lm:
  kernel_time: 0.99594                # from 1
  elementwise_traffic: 1.3478         # from 1.3
  optimizer_traffic: 0.83654          # from 1.3
  step_overhead_us: 8099.5            # from 10000
  collective_wait_us: 18.925          # from 20
  tensor_slack: 0.12631               # from 0.15
  overlap_cost: 0.27036               # from 0.3
  data_delay: 0.12918                 # from 0.1
nanotron:
  kernel_time: 1.0415                 # from 1
  attention_time: 1.1111              # from 1
  elementwise_traffic: 1.0186         # from 1.3
  optimizer_traffic: 2.1133           # from 1.3
  host_operator_us: 56.9              # from 40
  host_micro_batch_us: 1388.6         # from 2000
  host_collective_us: 99.554          # from 80
  host_pipeline_us: 133.54            # from 150
  step_overhead_us: 59672             # from 10000
  pipeline_handoff_us: 125.01         # from 150
  collective_wait_us: 25.866          # from 20
  tensor_slack: 0.132                 # from 0.15
  tensor_network_slack: 0.48802       # from 0.5
  overlap_cost: 0.4493                # from 0.3
  background_cost: 0.16532            # from 0.15
  data_delay: 0.3586                  # from 0.1
pytorch:
  kernel_time: 1.0088                 # from 1
  attention_time: 0.95383             # from 1
  elementwise_traffic: 1.3993         # from 1.3
  optimizer_traffic: 0.99026          # from 1.3
  host_operator_us: 31.825            # from 40
  host_micro_batch_us: 5008.9         # from 2000
  host_recompute_us: 1816.6           # from 800
  step_overhead_us: 3716              # from 10000
torchtitan:
  kernel_time: 1.0114                 # from 1
  attention_time: 1.3172              # from 1
  elementwise_traffic: 1.2512         # from 1.3
  quantize_traffic: 1.114             # from 1
  optimizer_traffic: 1.1741           # from 1.3
  step_overhead_us: 11442             # from 10000
  collective_wait_us: 20.338          # from 20
  tensor_slack: 0.46715               # from 0.15
  overlap_cost: 0.52452               # from 0.3
  background_cost: 0.4631             # from 0.38
transformers:
  kernel_time: 1.0059                 # from 1
  attention_time: 0.91581             # from 1
  elementwise_traffic: 1.4366         # from 1.3
  host_operator_us: 22.234            # from 40
  host_micro_batch_us: 2404.1         # from 2000
  step_overhead_us: 16021             # from 10000
errors:
  dense: 0.067
  experts: 0.066
  lora: 0.043
reach_faster:
  dense: 0.178
  experts: 0.114
  lora: 0.1
  new_framework: 0.234
  new_gpu: 0.195
reach_slower:
  dense: 0.154
  experts: 0.266
  lora: 0.165
  new_framework: 0.317
  new_gpu: 0.249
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
