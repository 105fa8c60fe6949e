// The columns and flags that give a row's recipe and tuning.

#include <gmock/gmock.h>

#include "calibrate/runs/score.h"
#include "parallel/layout_fields.h"
#include "parallel/recipe_fields.h"

namespace weft {
namespace {
using namespace calibrate;
using testing::HasSubstr;

/// DeepSeek-V3, cut to 8 layers, with some more columns.
MeasuredRun run_with(const std::string& columns, const std::string& cells) {
  Notes notes;
  return parse_runs("gpu,gpus,ep,layers,hidden,heads,ffn,gated_mlp,vocab,seq,global_batch,recompute,model_preset," +
                        columns + "\ngb200,16,8,8,7168,128,18432,1,129280,4096,64,none,deepseek-v3," + cells + "\n",
                    "runs.csv", notes)
      .at(0);
}

std::string settings_of(const MeasuredRun& run) {
  if (!run.job) return run.problem;
  return layout_as_flags(run.layout) + " " + join(recipe_as_flags(run.job->recipe), " ");
}

TEST(RunSettings, AFlagSaysWhatItsColumnWould) {
  const std::string flagged = settings_of(run_with(
      "precision,flags", "mxfp8,muon; FP8_attention;fused_grouped_mlp;token_drop_capacity_1.5;tp_overlap_off"));
  EXPECT_EQ(flagged, settings_of(run_with("precision,optimizer,fp8_attention,fused_experts,capacity_factor,tp_overlap",
                                          "mxfp8,Muon,TRUE,1,1.5,0")));
  EXPECT_THAT(flagged,
              HasSubstr("--fused-experts on --fp8-attention --optimizer muon --capacity-factor 1.5 --no-tp-overlap"));
}

TEST(RunSettings, ThePresetGivesWhatTheColumnsLeaveOut) {
  const MeasuredRun run = run_with("dense_layers,experts,top_k,expert_ffn", "1,256,4,2048");
  ASSERT_TRUE(run.job) << run.problem;
  const layers::ModelSpec& model = run.job->model.spec();
  const layers::Experts experts = model.experts.value_or(layers::Experts{});
  EXPECT_TRUE(model.latent);
  EXPECT_EQ(experts.top_groups, 4);
  EXPECT_EQ(experts.top_k, 4);
  EXPECT_EQ(experts.dense_layers, 1);
}

TEST(RunSettings, TheRecipeDecidesThePrecisionAndTheHardwareColumnsTheCluster) {
  const MeasuredRun run = run_with("precision,fp8_recipe,nvlink_domain,flags", "fp8,nvfp4,8,power_capped_900w");
  ASSERT_TRUE(run.job) << run.problem;
  EXPECT_EQ(run.job->precision, parallel::Precision::Nvfp4);
  EXPECT_EQ(run.job->cluster.domain_size(), 8);
  EXPECT_EQ(run.job->gpu().power_cap, Watts(900));
}

TEST(RunSettings, FreeTextAndSettingsWithoutEffectChangeNothing) {
  EXPECT_EQ(settings_of(run_with("software,origin,flags", "muon,fp8_attention,fp8_param_gather;muonic")),
            settings_of(run_with("flags", "")));
}

TEST(RunSettings, ThePipelineLayoutGivesTheChunksAndAPlaceholderNothing) {
  const MeasuredRun run = run_with("pp,vpp,pipeline_layout,capacity_factor", "1,,Et*8L,none");
  ASSERT_TRUE(run.job) << run.problem;
  EXPECT_EQ(run.job->recipe.capacity_factor, std::nullopt);
  EXPECT_EQ(run_with("pp,pipeline_layout", "2,Ett|tt|tt|ttL").layout.vpp, 2);
}

TEST(RunSettings, ABadCellNamesItsCause) {
  EXPECT_THAT(run_with("routing,balanced_routing", "balanced,0").problem, HasSubstr("contradicts"));
  EXPECT_THAT(run_with("grad_dtype", "fp64").problem, HasSubstr("grad_dtype"));
  EXPECT_THAT(run_with("recompute_modules", "mlp;moe_atc").problem, HasSubstr("moe_act"));
  EXPECT_THAT(run_with("pp,pipeline_layout", "2,Et*4|t*5L").problem, HasSubstr("has 9 layers"));
}

}  // namespace
}  // namespace weft
