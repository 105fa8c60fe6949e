// The shipped constants against the measured runs, and the fits that make constants. The limits are a little above the
// figures in docs/accuracy.md, so that a change which makes the predictions worse fails here.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "calibrate/step/step_calibration.h"
#include "cluster/gpu_file.h"
#include "step/jobs.h"
#include "support/errors.h"
#include "support/notes.h"
#include "support/paths.h"

namespace weft::test {
namespace {

using namespace calibrate;
using ::testing::HasSubstr;

std::vector<MeasuredRun> shipped_runs(const std::string& file = "runs.csv") {
  Notes notes;
  return read_runs(source_path("data/runs/" + file), notes);
}

TEST(StepAccuracy, IsNoWorseThanPublished) {
  const std::vector<MeasuredRun> runs = shipped_runs();
  const Score score = score_runs(runs, predict_runs(runs));
  const std::map<std::string, double> limits{{"dgxc", 0.025},       {"h100-steps", 0.035},   {"korthikanti", 0.04},
                                             {"mosaic", 0.05},      {"megatron2021", 0.035}, {"simumax", 0.03},
                                             {"vtrain-multi", 0.09}};
  ASSERT_EQ(score.time.size(), limits.size());
  for (const SourceScore& source : score.time) EXPECT_LE(source.time.mean, limits.at(source.source)) << source.source;
  EXPECT_EQ(score.unmodelled, 0);
  EXPECT_LE(score.mean_time_error.value_or(1), 0.04);
  // The one sweep that docs/accuracy.md names has a run that nothing explains.
  EXPECT_LE(std::ranges::count_if(score.sweeps, [](const SweepScore& sweep) { return sweep.regret > 0.1; }), 1);
  EXPECT_LE(score.power.mean, 0.035);
  EXPECT_LE(score.expert_reference.mean, 0.21);
  for (const SourceScore& source : score.ranking) EXPECT_LE(source.time.mean, 0.17) << source.source;
}

TEST(StepAccuracy, IsNoWorseThanPublishedOnRecentRuns) {
  const std::vector<MeasuredRun> runs = shipped_runs("runs-2026.csv");
  const Score score = score_runs(runs, predict_runs(runs));
  EXPECT_EQ(score.unmodelled, 0);
  EXPECT_LE(static_cast<double>(score.fit.wrongly_refused.size()), 0.03 * score.fit.ran);
  ASSERT_EQ(score.classes.size(), 3);
  for (const ClassScore& each : score.classes) {
    SCOPED_TRACE(step::kRunClassNames.name(each.kind));
    EXPECT_LE(each.mean_error, 0.05);
    EXPECT_LE(std::abs(each.time.worst), 0.4);
    EXPECT_LE(each.memory.mean, 0.015);
    EXPECT_GE(each.in_range, 0.9 * each.time.rows);
    EXPECT_LE(each.range_ratio, 1.5);
  }
}

TEST(StepAccuracy, HoldsOnModelsLeftOutOfAFreshFit) {
  std::vector<MeasuredRun> runs = shipped_runs();
  std::erase_if(runs, [](const MeasuredRun& run) { return run.use != RunUse::Time; });  // The rest only take time.
  const Refit refit = refit_constants(runs);
  const double fitted = score_runs(runs, refit.predictions).mean_time_error.value_or(1);
  const double held_out = score_runs(runs, refit.held_out).mean_time_error.value_or(1);
  EXPECT_LE(fitted, 0.04);
  EXPECT_GT(held_out, fitted);
  EXPECT_LE(held_out, 0.07);
}

/// Steps of Llama 3.1 8B on a site whose software has these constants.
std::string steps_of_site(const std::map<std::string, double>& constants) {
  std::string csv =
      "gpus,layers,hidden,heads,kv_heads,head_dim,ffn,gated_mlp,vocab,tied_embeddings,seq,global_batch,micro_batch,dp,"
      "tp,pp,step_time_s\n";
  cluster::Cluster site = cluster::load_cluster("dgx-h100", ignored_notes());
  site.framework_constants["megatron-core"] = constants;
  const std::string header = csv;
  for (const char* layout : {"16,1,8,2,1", "64,1,8,2,1", "256,2,4,4,1", "32,1,2,4,2", "128,1,4,2,2", "64,4,2,8,1"}) {
    const std::string row = fmt::format("16,32,4096,32,8,128,14336,1,128256,0,4096,{},", layout);
    Notes notes;
    const std::vector<MeasuredRun> runs = parse_runs(header + row + "\n", "site", notes, site);
    csv += fmt::format("{}{}\n", row, predict_runs(runs).at(0).step_time.value_or(Seconds()).value());
  }
  return csv;
}

StepFit fit_to(const std::string& csv) {
  const TempDir folder;
  const std::vector<std::string> paths{folder.write("steps.csv", csv)};
  return fit_steps(cluster::load_cluster("dgx-h100", ignored_notes()), paths, ignored_notes());
}

TEST(StepCalibration, FindsSlowKernelsAndAFixedOverhead) {
  for (const auto& [name, value] : {std::pair{"kernel_time", 1.35}, {"kernel_time", 2.0}, {"step_overhead_us", 6e5}}) {
    const StepFit fit = fit_to(steps_of_site({{name, value}}));
    ASSERT_EQ(fit.frameworks.size(), 1);
    EXPECT_GT(fit.frameworks[0].error_before, 0.15) << name;
    EXPECT_LT(fit.frameworks[0].held_out_error.value_or(1), 0.03) << name;
    EXPECT_NEAR(fit.cluster.framework_constants.at("megatron-core").at(name) / value, 1, 0.1) << name;
  }
}

TEST(StepCalibration, LeavesAloneWhatAlreadyAgrees) {
  const StepFit fit = fit_to(steps_of_site({}));
  for (const FittedConstant& constant : fit.frameworks.at(0).constants) {
    EXPECT_NEAR(constant.value / constant.start, 1, 0.01) << constant.spec.name;
  }
}

TEST(StepCalibration, DoesNotValidateAStepOnItsOwnRepeats) {
  const std::string csv = steps_of_site({{"kernel_time", 1.35}});
  const std::vector<std::string_view> lines = split(csv, '\n');
  const StepFit fit = fit_to(fmt::format("{0}\n{1}\n{1}\n{1}\n", lines[0], lines[1]));
  EXPECT_EQ(fit.frameworks.at(0).held_out_error, std::nullopt);
}

TEST(StepError, IsWiderForShardingThatNoTrustedRunCovers) {
  const step::StepModel model(make_job("llama-3.1-8b", 16, 64));
  EXPECT_TRUE(model.error({.dp = 16, .zero = 1}).measured);
  EXPECT_FALSE(model.error({.dp = 16, .zero = 2}).measured);
}

step::StepError error_on(const ClusterChanges& changes) {
  return step::StepModel(make_job("llama-3.1-8b", 16, 64, "megatron-core", changes)).error({.dp = 16, .zero = 1});
}

TEST(StepError, SaysUnmeasuredOfJustThoseGpusThatNoTrustedRunHas) {
  std::set<std::string> measured;
  for (const char* file : {"runs.csv", "runs-2026.csv"}) {
    for (const MeasuredRun& run : shipped_runs(file)) {
      if (run.job && run.use == RunUse::Time) measured.insert(run.job->gpu().name);
    }
  }
  ASSERT_FALSE(measured.empty());
  for (const std::string& gpu : cluster::gpu_preset_names()) {
    const step::StepError error = error_on({{"gpu", gpu}});
    EXPECT_EQ(error.basis.find("is unmeasured") == std::string::npos, measured.contains(gpu)) << gpu;
    if (measured.contains(gpu)) continue;
    EXPECT_FALSE(error.measured) << gpu;
    EXPECT_GT(error.high, error_on({}).high) << gpu;
    EXPECT_LT(error.low, error_on({}).low) << gpu;
  }
}

TEST(StepAccuracy, NeverFitsABetterGpuAsTheSlower) {
  const auto time = [](const char* gpu) {
    const parallel::Job job = make_job("llama-3.1-8b", 8, 64, "megatron-core", {{"gpu", gpu}});
    return step::StepModel(job).simulate({.dp = 8, .micro_batch = 2, .zero = 1}).time;
  };
  for (const auto& [worse, better] : {std::pair{"a100-40gb", "a100-80gb"},
                                      {"h100-96gb", "h100-sxm"},
                                      {"h100-sxm", "h200"},
                                      {"h100-sxm", "gh200"},
                                      {"b200", "b300"},
                                      {"b200", "gb200"},
                                      {"gb200", "gb300"},
                                      {"b300", "gb300"},
                                      {"mi300x", "mi325x"},
                                      {"mi350x", "mi355x"}}) {
    EXPECT_LE(time(better), time(worse)) << better;
  }
}

TEST(StepError, WidensForEachThingThatIsNew) {
  parallel::Job job = make_job("llama-3.1-8b", 16, 64);
  parallel::Layout layout{.dp = 16, .zero = 1};
  double width = 1;
  const auto expect_wider = [&](const char* change) {
    const step::StepError error = step::StepModel(job).error(layout);
    EXPECT_GT(error.high / error.low, width * 1.01) << change;
    EXPECT_THAT(error.basis, HasSubstr(change));
    width = error.high / error.low;
  };
  expect_wider("nine in ten");
  layout.optimizer_offload = true;
  expect_wider("an offloaded optimizer");
  job.model = model::load_model("qwen3.5-27b");
  expect_wider("layers");
  job.gpus = layout.dp = 16'384;
  expect_wider("few measured runs");
  job.framework = parallel::load_framework("deepspeed");
  expect_wider("deepspeed");
  job.cluster.gpu = cluster::load_gpu("mi300x");
  expect_wider("is unmeasured");
}

TEST(StepError, TrustsAGpuOnlyInTheWaysThatItWasMeasured) {
  parallel::Job job = make_job("llama-3.1-8b", 8, 64, "megatron-core", {{"gpu", "mi355x"}});
  job.precision = parallel::Precision::Fp8;
  const step::StepModel model(job);
  EXPECT_TRUE(model.error({.dp = 8, .zero = 1}).measured);
  EXPECT_THAT(model.error({.tp = 8}).basis, HasSubstr("tensor parallelism on cdna4"));
}

TEST(StepError, KnowsAGpuByItsDataSheetAndNotByItsName) {
  EXPECT_TRUE(error_on({{"gpu.name", "ours"}, {"gpu.kernels.memory", "0.9"}}).measured);
  EXPECT_FALSE(error_on({{"gpu.bf16_rate", "1307TFLOPS"}}).measured);
  EXPECT_FALSE(error_on({{"gpu.scale_up", "pcie"}}).measured);
}

TEST(StepCalibration, RefusesStepsInTheWrongUnit) {
  const std::string csv =
      "gpus,layers,hidden,heads,ffn,gated_mlp,vocab,seq,global_batch,micro_batch,dp,tp,pp,step_time_s\n"
      "16,32,4096,32,14336,1,128256,4096,64,1,8,2,1,1900\n";
  EXPECT_THAT(refusal([&] { return fit_to(csv); }), HasSubstr("no row has a step time that can be fitted"));
}

}  // namespace
}  // namespace weft::test
