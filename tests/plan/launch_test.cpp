// What --emit prints. Whether the frameworks accept it is for benchmarks/check_launch to say.

#include <gmock/gmock.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "core/io/json.h"
#include "core/text.h"
#include "support/paths.h"
#include "support/process.h"

namespace weft {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string kLaunchedJob = " --model llama-3.1-8b --cluster dgx-h100 --gpus 16 --seq 4096 --global-batch 64 ";
const std::string kDenseStep = "simulate --model llama-3.1-8b --cluster dgx-b200 --gpus 16 --global-batch 64 ";
const std::string kExpertStep =
    "simulate --model deepseek-v3 --cluster gb200-nvl72 --gpus 64 --global-batch 64 --ep 16 ";

test::Outcome run_words(const std::string& words) { return test::run_shell(test::weft_command({}) + " " + words); }

std::string output_of(const std::string& words) {
  const test::Outcome outcome = run_words(words);
  EXPECT_EQ(outcome.status, 0) << words << "\n" << outcome.err;
  return outcome.out;
}

std::string refusal_of(const std::string& words) {
  const test::Outcome outcome = run_words(words);
  EXPECT_EQ(outcome.status, 2) << words;
  EXPECT_EQ(outcome.out, "");
  return outcome.err;
}

/// Each pair is some flags, and a part of what the command must say with them.
using FlagsAndTexts = std::vector<std::pair<std::string, std::string>>;

/// Each part must also be absent without its flags.
void expect_settings(const std::string& command, const FlagsAndTexts& cases) {
  const std::string plain = output_of(command);
  for (const auto& [flags, text] : cases) {
    EXPECT_THAT(output_of(command + " " + flags), HasSubstr(text)) << flags;
    EXPECT_THAT(plain, Not(HasSubstr(text))) << flags;
  }
}

void expect_refusals(const std::string& command, const FlagsAndTexts& cases) {
  for (const auto& [flags, text] : cases) EXPECT_THAT(refusal_of(command + " " + flags), HasSubstr(text)) << flags;
}

TEST(Emit, MegatronSettingsAreABashArray) {
  const test::TempDir folder;
  const std::string settings =
      run_words(
          "plan --model llama-3.1-405b --cluster dgx-h100 --gpus 1024 --seq 8192 --global-batch 512 --tp 8 "
          "--pp 16 --vpp 4 --cp 1 --micro-batch 1 --zero 1 --first-stage-layers 7 --last-stage-layers 7 "
          "--emit megatron")
          .out;
  const std::string script =
      folder.write("launch.sh", settings + R"(echo "$CUDA_DEVICE_MAX_CONNECTIONS ${LAYOUT_ARGS[*]}")");
  const std::string words = test::run_shell("bash -eu " + shell_word(script)).out;
  EXPECT_THAT(words, testing::StartsWith("1 --tensor-model-parallel-size 8 "));
  EXPECT_THAT(words, HasSubstr(" --pipeline-model-parallel-layout Et|(tt|)*62tL "));
  EXPECT_THAT(words, HasSubstr(" --use-distributed-optimizer "));
}

TEST(Emit, TorchtitanShardsOverContextRanksToo) {
  const std::string toml =
      run_words("plan" + kLaunchedJob + "--tp 1 --pp 2 --vpp 1 --cp 2 --shard-size 4 --micro-batch 2 --emit torchtitan")
          .out;
  for (const char* line : {"local_batch_size = 16\n", "data_parallel_replicate_degree = 2\n",
                           "data_parallel_shard_degree = 2\n", "pipeline_parallel_microbatch_size = 2\n",
                           "  [\"tok_embeddings\", \"layers.0\", ", "\"layers.31\", \"norm\", \"output\"],\n"}) {
    EXPECT_THAT(toml, HasSubstr(line));
  }
}

TEST(Emit, AsksForWhatTheMemoryWasCountedWithAndWarnsWhenItIsTight) {
  const std::string job =
      "plan --model llama-3.1-70b --cluster dgx-h100 --gpus 128 --seq 8192 --global-batch 512 --tp 4 ";
  EXPECT_THAT(run_words(job + "--pp 4 --zero 1 --precision fp8 --emit megatron").out, HasSubstr("--fp8-param-gather"));
  EXPECT_THAT(run_words(job + "--pp 4 --cp 1 --vpp 1 --recompute none --module-offload off --emit megatron").err,
              HasSubstr("leaves only"));
  EXPECT_THAT(run_words(job + "--pp 4 --cp 2 --emit megatron").err, Not(HasSubstr("leaves only")));
}

TEST(Emit, ZeroBubbleIsPlannedOnRequestAndNotCompiled) {
  const std::string job = "plan" + kLaunchedJob + "--pp 4 --emit torchtitan";
  EXPECT_THAT(run_words(job).out, Not(HasSubstr("ZeroBubble")));
  EXPECT_THAT(run_words(job + " --schedule zero-bubble").out,
              AllOf(HasSubstr("ZeroBubble"), HasSubstr("[compile]\nenable = false")));
}

TEST(Emit, RefusesAScheduleThatTheSettingsCannotName) {
  const test::TempDir folder;
  const std::string framework = folder.write("own.yaml", "base: megatron-core\nruns: {schedules: [1f1b, gpipe]}\n");
  EXPECT_THAT(
      refusal_of("plan" + kLaunchedJob + "--pp 2 --tp 4 --schedule gpipe --emit megatron --framework " + framework),
      HasSubstr("no setting for the gpipe schedule"));
}

TEST(Emit, DeepSpeedSettingsAreJsonWhoseBatchAddsUp) {
  const Json json = parse_json(run_words("plan" + kLaunchedJob + "--tp 2 --emit deepspeed").out, "the output");
  EXPECT_EQ(
      json.at("train_micro_batch_size_per_gpu").get<int>() * json.at("gradient_accumulation_steps").get<int>() * 8, 64);
  EXPECT_EQ(json.at("tensor_parallel").at("autotp_size"), 2);
}

TEST(Emit, SimulateGivesThePlansSettings) {
  for (const std::string target : {"megatron", "torchtitan", "torchtitan-main", "deepspeed"}) {
    const std::string flags = kLaunchedJob + "--tp 2 --pp 1 --cp 1 --emit " + target;
    const Json planned = parse_json(output_of("plan" + flags + " --json"), "the plan");
    std::string layout;
    for (const auto& [key, value] : planned.at("plans").at(0).at("layout").items()) {
      if (value.is_null()) continue;
      std::string name = key;
      std::ranges::replace(name, '_', '-');
      if (value.is_boolean()) {
        layout += (value.get<bool>() ? " --" : " --no-") + name;
      } else {
        layout += " --" + name + " " + (value.is_string() ? value.get<std::string>() : value.dump());
      }
    }
    const std::string simulate = "simulate" + kLaunchedJob + "--emit " + target + layout;
    EXPECT_EQ(output_of(simulate), planned.at("launch").at("text").get<std::string>());
    EXPECT_EQ(parse_json(output_of(simulate + " --json"), "the step").at("launch"), planned.at("launch"));
  }
}

TEST(Emit, WarnsOfALayoutThatDoesNotFit) {
  EXPECT_THAT(run_words("simulate" + kLaunchedJob + "--zero 0 --emit megatron").err, HasSubstr("does not fit"));
  EXPECT_THAT(run_words("simulate" + kLaunchedJob + "--tp 8 --emit megatron").err, Not(HasSubstr("does not fit")));
}

TEST(Emit, MegatronGetsTheRecipe) {
  expect_settings(kDenseStep + "--emit megatron",
                  {{"--precision fp8", "--fp8-format hybrid --fp8-recipe delayed\n  --fp8-param-gather\n"},
                   {"--precision fp8 --fp8-recipe blockwise", "--fp8-format e4m3 --fp8-recipe blockwise"},
                   {"--precision mxfp8", "--reuse-grad-buf-for-mxfp8-param-ag"},
                   {"--precision mxfp8 --fp8-output-layer", "--fp8-output-proj"},
                   {"--precision nvfp4", "--fp4-format e2m1 --fp4-recipe nvfp4"},
                   {"--grad-dtype bf16", "--grad-reduce-in-bf16"},
                   {"--zero 2", "--init-model-with-meta-device"},
                   {"--zero 3", "--megatron-fsdp-main-grads-dtype fp32"},
                   {"--bf16-adam-moments", "--use-precision-aware-optimizer\n  --exp-avg-dtype bf16"},
                   {"--optimizer muon", "--optimizer muon"},
                   {"--optimizer-offload on", "--optimizer-cpu-offload"},
                   {"--offload-layers 8", "--cpu-offloading-num-layers 8"},
                   {"--cuda-graphs partial", "--cuda-graph-modules attn mlp\n"},
                   {"--pipeline-layout 'Et*15|t*17L'", "--pipeline-model-parallel-layout 'Et*15|t*17L'"}});
  for (const char* flags : {"--precision fp8 --no-fp8-param-gather", "--precision fp8 --zero 0", "--precision nvfp4"}) {
    EXPECT_THAT(output_of(kDenseStep + "--emit megatron " + flags), Not(HasSubstr("--fp8-param-gather"))) << flags;
  }
}

TEST(Emit, MegatronGetsTheExpertStack) {
  const std::string command = kExpertStep + "--pp 4 --vpp 4 --emit megatron";
  const std::string fused = "--precision mxfp8 --dispatcher hybridep --fused-experts on ";
  EXPECT_THAT(output_of(command), AllOf(HasSubstr("--moe-permute-fusion --moe-router-fusion"),
                                        HasSubstr("--moe-router-num-groups 8 --moe-router-group-topk 4"),
                                        Not(HasSubstr("  --moe-router-force-load-balancing"))));
  expect_settings(command,
                  {{"--dispatcher deepep", "backend deepep\n  --moe-flex-dispatcher-num-sms 20"},
                   {"--dispatcher hybridep", "export NUM_OF_HYBRID_EP_RANKS_PER_NVLINK_DOMAIN=16"},
                   {"--ep-overlap on", "--overlap-moe-expert-parallel-comm\n  --delay-wgrad-compute"},
                   {"--ep-overlap on --cuda-graphs partial", "--cuda-graph-modules attn moe_router moe_preprocess"},
                   {fused + "--cuda-graphs full", "--moe-expert-rank-capacity-factor 1.2 --moe-paged-stash"},
                   {fused + "--module-offload on", "--offload-modules core_attn fused_group_mlp"},
                   {"--capacity-factor 1.5", "--moe-expert-capacity-factor 1.5 --moe-pad-expert-input-to-capacity"},
                   {"--recompute-modules mla_up_proj+moe_act", "--recompute-modules moe_act mla_up_proj"},
                   {"--mtp-layers 1", "mL'\n  --mtp-num-layers 1"}});
}

TEST(Emit, TorchtitanGetsTheRecipe) {
  expect_settings(kDenseStep + "--emit torchtitan",
                  {{"--recompute selective", "mode = \"selective\"\nselective_ac_option = \"op\""},
                   {"--recompute-modules every_nth_layer", "selective_ac_option = \"2\""},
                   {"--precision fp8 --fp8-param-gather", "enable_fsdp_float8_all_gather = true"},
                   {"--precision fp8 --fp8-recipe rowwise", "recipe_name = \"rowwise\""},
                   {"--precision mxfp8", "converters = [\"quantize.linear.mx\"]"},
                   {"--pp 2 --drain-every 4", "local_batch_size = 4\n"}});
  expect_settings(kExpertStep + "--emit torchtitan",
                  {{"--dispatcher deepep", "expert_parallel_comm_backend = \"deepep\""},
                   {"--precision fp8 --fp8-experts-only", "converters = [\"quantize.grouped_mm.float8\"]"}});
  expect_settings(kExpertStep + "--emit torchtitan-main",
                  {{"--dispatcher hybridep", "moe_comm_backend=\"hybridep\""},
                   {"--precision mxfp8", "MXFP8GroupedExpertsConverter"},
                   {"--micro-batch 2 --global-batch 128", "num_tokens_per_microbatch_per_dp_rank = 2 * 4096"},
                   {"--pp 2", "\"layers.60\", \"norm\", \"lm_head\"]"},
                   {"--bf16-adam-moments", "fused_opt_states_bf16"},
                   {"--recompute selective", "SelectiveAC.Config()"}});
}

TEST(Emit, DeepSpeedGetsTheRecipe) {
  expect_settings(kDenseStep + "--emit deepspeed", {{"--optimizer-offload on", "\"offload_optimizer\""},
                                                    {"--grad-dtype fp32", "\"communication_data_type\": \"fp32\""}});
}

TEST(Emit, NamesWhatItCannotSet) {
  expect_refusals(kDenseStep, {{"--emit megatron --lora-rank 8", "no setting for LoRA"},
                               {"--emit megatron --precision fp8 --fp8-output-layer", "--fp8-output-layer"},
                               {"--emit torchtitan --grad-dtype bf16", "--grad-dtype bf16"},
                               {"--emit torchtitan --bf16-adam-moments", "--bf16-adam-moments"},
                               {"--emit torchtitan-main --precision fp8 --fp8-param-gather", "--fp8-param-gather"},
                               {"--emit torchtitan --framework torchtitan-main", "not for torchtitan-main"}});
  expect_settings(kDenseStep + "--emit megatron",
                  {{"--precision fp8 --fp8-attention", "fp8_dot_product_attention"},
                   {"--pp 2 --drain-every 4", "--drain-every 4, which nothing here sets"}});
  expect_settings(kDenseStep + "--emit deepspeed",
                  {{"--lora-rank 8 --qlora", "--lora-rank 8 and --qlora, which nothing"}});
  const test::TempDir folder;
  const std::string fork = folder.write("fork.yaml", "base: torchtitan\nruns: {cuda_graphs: true}\n");
  expect_refusals(kDenseStep + "--emit torchtitan --framework " + fork,
                  {{"--cuda-graphs full", "no setting for --cuda-graphs"}});
}

TEST(LaunchRules, RefuseWhatMegatronRefuses) {
  expect_refusals(kExpertStep,
                  {{"--precision fp8 --recompute-modules layernorm", "delayed FP8 scaling"},
                   {"--no-grouped-gemm --recompute-modules moe_act", "grouped GEMMs"},
                   {"--recompute-modules moe --cuda-graphs partial", "the module moe"},
                   {"--recompute-modules moe --module-offload on", "recomputing moe"},
                   {"--zero 3 --ep-overlap on --cuda-graphs partial", "excludes partial CUDA graphs"},
                   {"--precision mxfp8 --dispatcher hybridep --fused-experts on --cuda-graphs full --module-offload on",
                    "paged stash"},
                   {"--precision mxfp8 --optimizer-offload on", "--no-fp8-param-gather"},
                   {"--ep-overlap on --offload-layers 8", "cannot offload whole layers"},
                   {"--optimizer muon --zero 3", "Muon"},
                   {"--pp 2 --pipeline-layout 'Et*30|t*31m||L'", "last pp (2) stages"}});
}

TEST(LaunchRules, RefuseWhatTorchtitanRefuses) {
  expect_refusals(kExpertStep + "--framework torchtitan", {{"--cp 2", "context parallelism for DeepSeek"},
                                                           {"--pp 2 --precision fp8", "FP8 experts"},
                                                           {"--tp 2 --precision mxfp8", "compiled MXFP8"},
                                                           {"--zero 0", "ranks that shard"},
                                                           {"--tp 2 --dispatcher deepep", "--expert-tp 1"}});
  expect_refusals(kExpertStep + "--framework torchtitan-main",
                  {{"--tp 2", "--expert-tp 1"},
                   {"--precision nvfp4", "NVFP4 for experts"},
                   {"--precision fp8 --dispatcher deepep", "quantized experts"}});
  const std::string mixtral = " --model mixtral-8x7b --cluster dgx-h100 --gpus 32 --global-batch 32 --framework ";
  for (const std::string command : {"simulate", "plan"}) {
    EXPECT_THAT(refusal_of(command + mixtral + "torchtitan --emit torchtitan"), HasSubstr("no code for mixtral-8x7b"));
    EXPECT_THAT(output_of(command + mixtral + "torchtitan 2>&1"), HasSubstr("warning: torchtitan has no code"));
  }
  const test::TempDir folder;
  const std::string fork = folder.write("fork.yaml", "base: torchtitan\nruns: {models: any}\n");
  EXPECT_THAT(output_of("simulate" + mixtral + fork + " --emit torchtitan"), HasSubstr("[parallelism]"));
  const std::string typo = folder.write("typo.yaml", "base: torchtitan\nruns: {models: [lama]}\n");
  EXPECT_THAT(refusal_of("simulate" + mixtral + typo), HasSubstr("lama"));
}

double simulated_time(const std::string& words) {
  return parse_json(output_of(words + " --json"), "the step").at("step_time_s").get<double>();
}

TEST(LaunchRules, WindowsAndSinksAreSimulatedWithTheExchangeThatIsEmitted) {
  const test::TempDir folder;
  const auto expect_exchange = [&](const std::string& model, const std::string& kind, const std::string& flag) {
    const std::string step = "simulate --cluster dgx-h100 --gpus 8 --seq 8192 --global-batch 8 --cp 4 --model " + model;
    const std::string file =
        folder.write(model + ".yaml", "base: megatron-core\nsends: {context_exchange: " + kind + "}\n");
    EXPECT_THAT(output_of(step + " --emit megatron"), HasSubstr("--cp-comm-type " + flag + "\n"));
    EXPECT_EQ(simulated_time(step), simulated_time(step + " --framework " + file)) << model;
  };
  expect_exchange("llama-3.1-8b", "ring", "p2p");
  expect_exchange("mistral-7b", "all-gather", "all_gather");
  expect_exchange("gpt-oss-20b", "all-to-all", "a2a");
  EXPECT_THAT(refusal_of("simulate --model gpt-oss-20b --cluster dgx-h100 --gpus 16 --cp 16"), HasSubstr("all-to-all"));
}

TEST(LaunchRules, DeepEpIsNotChosenWhereItsReleaseCannotRun) {
  const std::string job = " --model qwen3-30b-a3b --gpus 16 --global-batch 64 --tp 1 --pp 1 --cp 1 --ep 16 --cluster ";
  const std::string search = "plan --variants --top 100 --json --cuda-graphs none --recompute none --zero 1" + job;
  EXPECT_THAT(output_of(search + "dgx-b200"), HasSubstr("\"deepep\""));
  EXPECT_THAT(output_of(search + "gb200-nvl72"), Not(HasSubstr("\"deepep\"")));
  const std::string step = "simulate --dispatcher deepep --emit megatron" + job;
  EXPECT_THAT(output_of(step + "gb200-nvl72"), HasSubstr("needs nodes of 8 GPUs"));
  EXPECT_THAT(output_of(step + "dgx-b200"), Not(HasSubstr("DeepEP 1.2.1")));
  EXPECT_THAT(refusal_of(step + "dgx-b200 --precision fp16"), HasSubstr("no FP16 kernels"));
}

TEST(LaunchRules, TpOverlapsOnlyWithinAnNvlinkDomain) {
  const std::string step = "simulate --model llama-3.1-70b --gpus 16 --global-batch 4 --tp 16 --cluster ";
  EXPECT_THAT(output_of(step + "gb200-nvl72 --emit megatron"), HasSubstr("--tp-comm-overlap"));
  EXPECT_NE(simulated_time(step + "gb200-nvl72"), simulated_time(step + "gb200-nvl72 --no-tp-overlap"));
  for (const std::string apart : {"dgx-h100", "gb200-nvl72 --gpus-per-domain 8"}) {
    EXPECT_THAT(output_of(step + apart + " --emit megatron"), Not(HasSubstr("--tp-comm-overlap")));
    EXPECT_EQ(simulated_time(step + apart), simulated_time(step + apart + " --no-tp-overlap"));
  }
}

}  // namespace
}  // namespace weft
