#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "api/measuring/profile.h"
#include "cluster/gpu_file.h"
#include "core/io/files.h"
#include "core/io/json.h"
#include "node/gpu/expert_gemms.h"
#include "node/profile/gpu_profile.h"
#include "step/costs/gemm.h"
#include "support/errors.h"
#include "support/paths.h"
#include "support/process.h"

namespace weft {
namespace {

using namespace api;
using namespace calibrate;
using namespace cluster;
using namespace node;
using test::refusal;
using testing::HasSubstr;

std::string shipped_profile() { return test::source_path("data/profiles/h100-sxm.json"); }
std::string first_format() { return test::source_path("tests/formats/profile-v1.json"); }

/// A GPU that obeys the kernel model, and slows down in a run of more than 50 ms. It keeps its own time.
class ModelledProbe : public GpuProbe {
 public:
  explicit ModelledProbe(Gpu gpu) : gpu_(std::move(gpu)) {}

  [[nodiscard]] GpuDevice device() const override {
    return {"Made-up GPU", "ffff:ff:ff.0", 90, gpu_.multiprocessors, gpu_.memory, mebibytes(50), "13.0", "13.1.0"};
  }

  std::optional<Seconds> time_gemm(const GemmProblem& gemm, int repeats) override {
    if (gemm.type != GemmPrecision::Bf16 && !gpu_.fp8_rate) return std::nullopt;
    const Seconds burst = step::burst_time(gpu_, modelled_gemm(gemm));
    const double slowdown = gpu_.kernels.bf16_burst / gpu_.kernels.bf16_sustained;
    return spend(burst * repeats > milliseconds(50) ? burst * slowdown : burst, repeats);
  }

  Seconds time_elementwise(Bytes traffic, int repeats) override {
    return spend(gpu_.kernels.shortest + traffic / (gpu_.memory_rate * gpu_.kernels.memory), repeats);
  }

  std::optional<Seconds> time_host_copy(Bytes size, CopyDirection direction, int repeats) override {
    return spend(size / gpu_.host_rate / (direction == CopyDirection::ToHost ? 1 : 1.2), repeats);
  }

  Seconds time_empty_kernel(int repeats, bool queued) override {
    return spend(queued ? gpu_.kernels.shortest : gpu_.kernels.launch, repeats);
  }

  void rest(Seconds duration) override { spent_ += duration; }
  [[nodiscard]] Seconds spent() const { return spent_; }

 private:
  Seconds spend(Seconds each, int repeats) {
    spent_ += each * repeats;
    return each;
  }

  Gpu gpu_;
  Seconds spent_;
};

TEST(Profile, RecoversTheConstantsOfAModelledGpuInAboutTwoMinutes) {
  for (const char* preset : {"a100-40gb", "b200"}) {
    Gpu truth = load_gpu(preset);
    truth.kernels = {0.7, 0.56, 0.6, 0.48, 300, 0.8, microseconds(3), microseconds(7), microseconds(4), 0.7, 0.5};
    truth.host_rate = gigabytes_per_second(21);
    ModelledProbe probe(truth);
    double done = 0;
    const GpuFit fit = fit_gpu(load_gpu(preset), profile_gpu(probe, [&](double share) { done = share; }));
    const GpuKernels& fitted = fit.gpu.kernels;
    EXPECT_NEAR(fitted.bf16_burst, 0.7, 0.005);
    EXPECT_NEAR(fitted.bf16_sustained, 0.56, 0.005);
    EXPECT_NEAR(fitted.fp8_sustained, truth.fp8_rate ? 0.48 : load_gpu(preset).kernels.fp8_sustained, 0.005);
    EXPECT_NEAR(fitted.ramp_depth, 300, 10);
    EXPECT_NEAR(fitted.memory, 0.8, 0.002);
    EXPECT_NEAR(fitted.launch / microseconds(7), 1, 0.01);
    EXPECT_LT(fit.mean_error, 0.005);
    EXPECT_NEAR(fitted.expert_gap / microseconds(4), 1, 0.02);
    EXPECT_NEAR(fitted.blockwise, truth.fp8_rate ? 0.7 : GpuKernels().blockwise, 0.011);
    EXPECT_NEAR(fitted.blockwise_gradient, truth.fp8_rate ? 0.5 : GpuKernels().blockwise_gradient, 0.011);
    EXPECT_EQ(fit.gpu.host_rate, truth.host_rate);
    EXPECT_EQ(fit.variants.size(), truth.fp8_rate ? 3 : 2);
    EXPECT_LT(probe.spent().value(), 150) << preset;
    EXPECT_NEAR(done, 1, 0.01);
  }
}

TEST(Profile, TheLoadTestGivesTheSustainedRate) {
  const Gpu gpu = load_gpu("h100-sxm");
  ModelledProbe probe(gpu);
  EXPECT_NEAR(measure_gpu_load(probe, Seconds(2)).bf16_rate / teraflops(684), 1, 0.05);
  EXPECT_NEAR(probe.spent().value(), 2, 0.3);
}

TEST(Profile, TheShippedH100IsTheFitOfItsMeasurements) {
  const GpuProfile profile = read_profile(shipped_profile());
  ASSERT_EQ(matching_gpu_preset(profile.device), "h100-sxm");
  const Gpu shipped = load_gpu("h100-sxm");
  const GpuFit fit = fit_gpu(shipped, profile);
  for (const Field<Gpu>& field : gpu_fields()) {
    if (field.key == "memory") continue;  // The preset's is rounded down.
    EXPECT_EQ(field.write(shipped), field.write(fit.gpu)) << field.key;
  }
  EXPECT_LT(fit.mean_error, 0.06);
}

TEST(Profile, ExpertsShareTheTokensUnevenly) {
  const auto experts = expert_gemms({.m = 100, .n = 64, .k = 32, .batch = 16, .grouped = true});
  ASSERT_EQ(experts.size(), 16);
  int tokens = 0;
  for (const GemmProblem& expert : experts) {
    EXPECT_EQ(expert, (GemmProblem{.m = expert.m, .n = 64, .k = 32}));
    tokens += expert.m;
  }
  EXPECT_EQ(tokens, 1600);
  EXPECT_GT(std::ranges::max(experts, {}, &GemmProblem::m).m, 105);

  const auto sparse = expert_gemms({GemmPrecision::Fp8, GemmPass::WeightGradient, 64, 32, 1, 128, true});
  EXPECT_THAT(sparse.size(), testing::AllOf(testing::Gt(64), testing::Lt(100)));
  EXPECT_THAT(sparse, testing::Each(GemmProblem{GemmPrecision::Fp8, GemmPass::WeightGradient, 64, 32, 16}));
}

TEST(Profile, ConstantsFittedWithoutAModelsExpertsPredictThem) {
  const Gpu data_sheet = load_gpu("h200");
  const GpuProfile whole = read_profile(test::source_path("data/profiles/h200.json"));
  // A model's experts are told by a width of theirs.
  for (const int width : {768, 1536, 2880, 7168, 14336}) {
    const auto is_held_out = [&](const GemmTiming& timing) {
      const auto [type, pass, m, n, k, batch, grouped] = timing.gemm;
      const auto has = [&](int side) { return side == width || side == 2 * width; };
      return grouped && (has(n) || has(timing.gemm.accumulates() ? m : k));
    };
    GpuProfile rest = whole;
    ASSERT_GE(std::erase_if(rest.variants, is_held_out), 50);
    const Gpu gpu = fit_gpu(data_sheet, rest).gpu;
    double grouped_error = 0, batched_error = 0;
    for (const GemmTiming& timing : whole.variants) {
      if (!is_held_out(timing)) continue;
      layers::Gemm gemm = modelled_gemm(timing.gemm);
      grouped_error += std::abs(step::burst_time(gpu, gemm) / timing.time - 1);
      gemm.grouped = false;
      batched_error += std::abs(step::burst_time(gpu, gemm) / timing.time - 1);
    }
    EXPECT_LT(grouped_error, batched_error) << width;
  }
}

TEST(Profile, AnOlderProfileLeavesTheNewerConstantsAlone) {
  Gpu data_sheet = load_gpu("h100-sxm");
  data_sheet.kernels.expert_gap = microseconds(9);
  data_sheet.host_rate = gigabytes_per_second(12);
  const GpuFit fit = fit_gpu(data_sheet, read_profile(first_format()));
  EXPECT_EQ(fit.gpu.kernels.expert_gap, microseconds(9));
  EXPECT_EQ(fit.gpu.host_rate, gigabytes_per_second(12));
  EXPECT_THAT(fit.variants, testing::IsEmpty());
}

TEST(Profile, APresetIsMatchedOnlyToItsOwnGpu) {
  const auto match = [](const char* name, int multiprocessors, double memory_gib) {
    return matching_gpu_preset({.name = name, .multiprocessors = multiprocessors, .memory = gibibytes(memory_gib)});
  };
  EXPECT_EQ(match("NVIDIA A100-SXM4-40GB", 108, 39.4), "a100-40gb");
  EXPECT_EQ(match("NVIDIA A100-SXM4-80GB", 108, 79.2), "a100-80gb");
  EXPECT_EQ(match("NVIDIA H200", 132, 139.8), "h200");
  EXPECT_EQ(match("NVIDIA GH200 120GB", 132, 94.5), "gh200");
  EXPECT_EQ(match("NVIDIA H100 PCIe", 114, 79.1), "h100-pcie");
  EXPECT_EQ(match("NVIDIA H200 NVL", 132, 139.8), std::nullopt);
  EXPECT_EQ(match("NVIDIA H100 80GB HBM3 MIG 3g.40gb", 60, 39.4), std::nullopt);
  EXPECT_EQ(match("NVIDIA L40S", 142, 44.4), "l40s");
  EXPECT_EQ(match("NVIDIA L40", 142, 44.4), std::nullopt);
}

TEST(Profile, AnotherGpusDataSheetIsRefused) {
  EXPECT_THAT(refusal([] { return fit_gpu(load_gpu("a100-80gb"), read_profile(first_format())); }),
              HasSubstr("--base"));
}

TEST(ProfileFile, TheFirstFormatOpensAndIsWrittenAgainWhole) {
  const Json stored = parse_json(read_text_file(first_format(), mebibytes(1)), "sample");
  EXPECT_EQ(profile_json(read_profile(first_format())), stored);
}

TEST(ProfileFile, VariantsAndHostCopiesAreWrittenAgainWhole) {
  const std::string path = test::source_path("data/profiles/h200.json");
  EXPECT_EQ(profile_json(read_profile(path)), parse_json(read_text_file(path, mebibytes(1)), "sample"));
}

TEST(ProfileFile, ABadValueIsNamed) {
  const Json good = profile_json(read_profile(first_format()));
  const auto with = [&](const char* pointer, const Json& value) {
    Json json = good;
    json[Json::json_pointer(pointer)] = value;
    return refusal([&] { return parse_profile(json.dump(), "p.json"); });
  };
  EXPECT_EQ(with("/bursts/2/time_s", 0), "p.json: bursts[2].time_s must be a number above 0");
  EXPECT_EQ(with("/bursts/0/precision", "fp4"),
            "p.json: bursts[0].precision must be bf16, fp8, fp8_rowwise or fp8_blockwise");
  EXPECT_THAT(with("/bursts/3/group", "layer."), HasSubstr("bursts[3].group must be layer, square"));
  EXPECT_THAT(with("/version", 2), HasSubstr("upgrade weft"));
  EXPECT_THAT(with("/format", "weft-result"), HasSubstr("not a GPU profile"));
}

TEST(ProfileFile, AnyValueGivesAMessageOrAGpuFileThatLoads) {
  const Json flat = profile_json(read_profile(first_format())).flatten();
  const std::vector<Json> values{nullptr, -1, 0, 1, 1e-9, 9'999'999, 1e15, 1e300, "x\n\"", true};
  const test::TempDir folder;
  std::mt19937 random(1);
  for (int trial = 0; trial < 60; ++trial) {
    Json damaged = flat;
    damaged["/throttle_reasons/0"] = "power brake";
    damaged.erase("/throttle_reasons");
    *std::next(damaged.begin(), static_cast<long>(random() % 50)) = values[random() % values.size()];
    std::string file;
    const std::string message = refusal([&] {
      return file = fitted_gpu_file(fit_gpu(load_gpu("h100-sxm"), parse_profile(damaged.unflatten().dump(), "p")));
    });
    if (file.empty()) continue;
    EXPECT_EQ(refusal([&] { return load_gpu(folder.write("gpu.yaml", file)); }), message) << file;
  }
}

TEST(ProfileCommand, ItsRecordHoldsItsOwnWarnings) {
  const test::TempDir folder;
  GpuProfile odd = read_profile(first_format());
  odd.device.name = "Made-up GPU";
  odd.throttle_reasons = {"power brake"};
  const std::string path = folder.write("odd.json", dump_json(profile_json(odd)));
  const ProfileRecord unfitted = run_profile({.from = path});
  EXPECT_FALSE(unfitted.fit);
  ASSERT_EQ(unfitted.notes.size(), 2);
  EXPECT_THAT(unfitted.notes[0].text, HasSubstr("nothing is fitted"));
  EXPECT_THAT(unfitted.notes[1].text, HasSubstr("throttled by power brake"));
  EXPECT_THAT(refusal([&] { return run_profile({.from = path, .needs_fit = true}); }), HasSubstr("give --base"));

  const ProfileRecord fitted = run_profile({.from = first_format()});
  EXPECT_TRUE(fitted.fit);
  EXPECT_THAT(fitted.notes, testing::IsEmpty());
}

TEST(ProfileCommand, ItsGpuFileChangesAClustersPredictions) {
  const test::TempDir folder;
  const auto step_time = [&](double slowdown) {
    Json profile = parse_json(read_text_file(first_format(), mebibytes(1)), "sample");
    for (const char* list : {"bursts", "sustained"}) {
      for (Json& row : profile[list]) row["time_s"] = row["time_s"].get<double>() * slowdown;
    }
    const test::Outcome fitted = test::run_weft(
        {"profile", "--from", folder.write("measured.json", profile.dump()), "--out", folder.path("mine.yaml")});
    EXPECT_EQ(fitted.status, 0) << fitted.err;
    const test::Outcome step = test::run_weft(
        {"simulate", "--cluster", folder.write("cluster.yaml", "base: dgx-h100\ngpu: mine.yaml\n"), "--model",
         "llama-3.1-8b", "--gpus", "8", "--tp", "2", "--seq", "8192", "--global-batch", "16", "--json"});
    EXPECT_EQ(step.status, 0) << step.err;
    return parse_json(step.out, "output").at("step_time_s").get<double>();
  };
  EXPECT_GT(step_time(1.5) / step_time(1), 1.2);
}

TEST(GpuFile, TheFirstVersionOpensWhole) {
  const std::string path = test::source_path("tests/formats/gpu-v1.yaml");
  const std::string written = format_settings(gpu_file_lines(load_gpu(path)));
  const std::vector<Setting> again = parse_settings(written, "written");
  for (const Setting& setting : parse_settings(read_text_file(path, kMaxSettingsFile), path)) {
    if (setting.key == "version") continue;
    const auto found = std::ranges::find(again, setting.key, &Setting::key);
    ASSERT_NE(found, again.end()) << setting.key;
    EXPECT_EQ(found->value, setting.value);
  }
}

}  // namespace
}  // namespace weft
