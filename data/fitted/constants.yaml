# Written by scripts/refit. docs/accuracy.md says what each constant means.
version: 1
ampere:
  product_speed: 0.93502              # from 1
  fp16_speed: 0.97199                 # from 0.97
  vendor_attention: 0.69479           # from 0.68
  portable_attention: 0.65339         # from 0.66
  speed_spread: 0.010426              # from 0.008
blackwell:
  product_speed: 0.91895              # from 1
  fp8_speed: 0.98736                  # from 1
  block_scaled_speed: 0.99898         # from 0.9
  fp4_speed: 0.96286                  # from 0.8
  vendor_attention: 0.64172           # from 0.6
  fp8_attention: 1.4597               # from 1.25
  speed_spread: 0.0062604             # from 0.008
cdna4:
  product_speed: 0.94419              # from 0.93
  fp8_speed: 1.0475                   # from 1
  vendor_attention: 0.40357           # from 0.4
  speed_spread: 0.0078697             # from 0.008
hopper:
  product_speed: 0.92354              # from 1
  fp8_speed: 0.95506                  # from 1
  block_scaled_speed: 0.8876          # from 0.9
  vendor_attention: 0.61579           # from 0.63
  portable_attention: 0.32785         # from 0.34
  speed_spread: 0.0094907             # from 0.008
a100-40gb:
  speed: 0.98843                      # from 1
  attention_speed: 0.97999            # from 1
  host_time: 0.95825                  # from 1
a100-80gb:
  speed: 0.97167                      # from 1
  attention_speed: 1.0058             # from 1
b200:
  speed: 0.90168                      # from 1
  attention_speed: 0.89133            # from 1
  host_time: 1.055                    # from 1
b300:
  speed: 1.0402                       # from 1
  attention_speed: 1.0559             # from 1
  host_time: 1.0392                   # from 1
gb200:
  speed: 0.92908                      # from 1
  attention_speed: 1.2172             # from 1
  host_time: 0.98047                  # from 1
gb300:
  speed: 1.1212                       # from 1
  attention_speed: 1.0155             # from 1
  host_time: 1.0185                   # from 1
h100-96gb:
  speed: 0.94292                      # from 1
  attention_speed: 0.78894            # from 1
h100-sxm:
  attention_speed: 1.0952             # from 1
  host_time: 1.3173                   # from 1
h200:
  speed: 0.9367                       # from 1
  attention_speed: 0.8759             # from 1
mi350x:
  speed: 0.98423                      # from 1
  attention_speed: 0.96884            # from 1
mi355x:
  speed: 1.0281                       # from 1
  attention_speed: 1.053              # from 1
automodel:
  kernel_time: 0.97705                # from 1
  attention_time: 0.84196             # from 1
  grouped_gemm_time: 0.98711          # from 1.1
  elementwise_traffic: 0.93307        # from 1.3
  quantize_traffic: 0.99447           # from 1
  routing_traffic: 0.88016            # from 1.5
  optimizer_traffic: 1.1407           # from 1.3
  host_sync_us: 210.61                # from 300
  step_overhead_us: 9423.6            # from 10000
  pipeline_handoff_us: 142.77         # from 150
  collective_wait_us: 19.502          # from 20
  background_cost: 0.39794            # from 0.15
  two_level_slack: 0.065667           # from 0.2
fsdp:
  kernel_time: 1.0156                 # from 1
  attention_time: 1.6265              # from 1.4
  elementwise_traffic: 1.716          # from 1.3
  quantize_traffic: 1.0526            # from 1
  optimizer_traffic: 1.5325           # from 1.3
  step_overhead_us: 14847             # from 10000
  background_cost: 0.37995            # from 0.15
megatron-core:
  kernel_time: 0.98325                # from 1
  attention_time: 0.87256             # from 1
  grouped_gemm_time: 1.0607           # from 1.1
  elementwise_traffic: 1.418          # from 1.3
  quantize_traffic: 0.7155            # from 1
  routing_traffic: 2.7671             # from 1.5
  optimizer_traffic: 1.3044           # from 1.3
  host_operator_us: 32.993            # from 40
  host_expert_us: 28.688              # from 8
  host_micro_batch_us: 7965.8         # from 2000
  host_collective_us: 276.39          # from 80
  host_pipeline_us: 1.8848            # from 2
  host_recompute_us: 1467.5           # from 800
  host_sync_us: 216.36                # from 300
  step_overhead_us: 19236             # from 10000
  pipeline_handoff_us: 72.72          # from 150
  collective_wait_us: 44.063          # from 20
  graph_residue: 0.73387              # from 0.3
  overlap_cost: 0.35956               # from 0.3
  background_cost: 0.13648            # from 0.15
  data_delay: 0.11323                 # from 0.1
  all_to_all_slack: 0.090743          # from 0.2
  two_level_slack: 0.078783           # from 0.2
  exchange_overlap_cost: 0.078208     # from 0.15
  offload_cost: 0.064123              # from 0.1
megatron-deepspeed:
  kernel_time: 1.0236                 # from 1
  elementwise_traffic: 0.94415        # from 1.3
  optimizer_traffic: 1.2277           # from 1.3
  host_operator_us: 41.83             # from 40
  host_micro_batch_us: 1752.6         # from 2000
  host_collective_us: 54.895          # from 80
  host_recompute_us: 774.87           # from 800
  step_overhead_us: 5658.3            # from 10000
  pipeline_handoff_us: 138.37         # from 150
  collective_wait_us: 21.119          # from 20
  data_delay: 0.23467                 # from 0.1
megatron-lm:
  kernel_time: 0.99225                # from 1
  elementwise_traffic: 1.3455         # from 1.3
  optimizer_traffic: 0.93412          # from 1.3
  step_overhead_us: 8558.3            # from 10000
  pipeline_handoff_us: 146.26         # from 150
  collective_wait_us: 19.286          # from 20
  overlap_cost: 0.28905               # from 0.3
  data_delay: 0.12771                 # from 0.1
nanotron:
  kernel_time: 1.031                  # from 1
  attention_time: 1.09                # from 1
  elementwise_traffic: 1.0124         # from 1.3
  optimizer_traffic: 1.8999           # from 1.3
  host_operator_us: 55.057            # from 40
  host_micro_batch_us: 1393           # from 2000
  host_collective_us: 97.698          # from 80
  host_pipeline_us: 131.96            # from 150
  step_overhead_us: 57411             # from 10000
  pipeline_handoff_us: 126.1          # from 150
  collective_wait_us: 25.241          # from 20
  overlap_cost: 0.62126               # from 0.3
  background_cost: 0.16244            # from 0.15
  data_delay: 0.31074                 # from 0.1
pytorch:
  kernel_time: 0.99384                # from 1
  attention_time: 0.9743              # from 1
  elementwise_traffic: 1.2835         # from 1.3
  optimizer_traffic: 0.96498          # from 1.3
  host_operator_us: 31.172            # from 40
  host_micro_batch_us: 4804           # from 2000
  host_recompute_us: 1765.8           # from 800
  step_overhead_us: 4165.7            # from 10000
torchtitan:
  kernel_time: 1.0212                 # from 1
  attention_time: 1.3369              # from 1
  elementwise_traffic: 1.2539         # from 1.3
  quantize_traffic: 1.0243            # from 1
  optimizer_traffic: 1.1465           # from 1.3
  step_overhead_us: 14013             # from 10000
  pipeline_handoff_us: 152.35         # from 150
  collective_wait_us: 22.329          # from 20
  overlap_cost: 0.99713               # from 0.3
  background_cost: 0.19807            # from 0.15
transformers:
  kernel_time: 1.0013                 # from 1
  attention_time: 0.92845             # from 1
  elementwise_traffic: 1.4004         # from 1.3
  host_operator_us: 21.753            # from 40
  host_micro_batch_us: 2249.1         # from 2000
  step_overhead_us: 14604             # from 10000
errors:
  dense: 0.063
  experts: 0.104
  lora: 0.038
reach:
  dense: 0.15
  experts: 0.331
  lora: 0.138
  new_framework: 0.267
  new_gpu: 0.262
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
