#include "results/result_file.h"

#include <gmock/gmock.h>

#include <random>

#include "core/io/files.h"
#include "results/environment.h"
#include "results/tuning.h"
#include "support/errors.h"
#include "support/paths.h"

namespace weft {
namespace {

using namespace results;
using testing::ElementsAre;
using testing::HasSubstr;

std::string first_version() { return read_file(test::source_path("tests/formats/result-v1.json"), mebibytes(1)); }

std::string refusal_after_change(std::string_view from, std::string_view to) {
  std::string text = first_version();
  text.replace(text.find(from), from.size(), to);
  return test::refusal([&] { return parse_result_file(text, "run.json"); });
}

TEST(ResultFile, OpensVersionOneAndLosesNothingOfIt) {
  const std::vector<results::Run> runs = parse_result_file(first_version(), "run.json");
  ASSERT_EQ(runs.size(), 4);
  EXPECT_EQ(runs[0].rows.at(0).out_of_place.percentiles->p99.value(), 0.00013);
  EXPECT_THAT(runs[2].hosts, ElementsAre("c", "d"));
  EXPECT_EQ(runs[2].rows.at(0).out_of_place.busbw->value(), 4194304 / 0.25);
  EXPECT_THAT(runs[3].silent_hosts, ElementsAre("b"));
  EXPECT_EQ(result_file_text(runs), first_version());
}

TEST(ResultFile, EachPairOfARoundKeepsItsOwnPathAndAlgorithm) {
  std::vector<results::Run> pairs(5, parse_result_file(first_version(), "run.json").at(2));
  pairs[0].nvlink_between_hosts = pairs[1].nvlink_between_hosts = true;
  pairs[3].rows[0].algorithm = pairs[4].rows[0].algorithm = Algorithm::Tree;
  pairs[4].rows[0].protocol = "LL";
  const std::string text = result_file_text(pairs);
  EXPECT_THAT(text, HasSubstr("more_pairs"));
  const std::vector<results::Run> loaded = parse_result_file(text, "run.json");
  ASSERT_EQ(loaded.size(), pairs.size());
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    EXPECT_EQ(loaded[i].nvlink_between_hosts, pairs[i].nvlink_between_hosts) << i;
    EXPECT_EQ(loaded[i].rows.at(0).algorithm, pairs[i].rows[0].algorithm) << i;
    EXPECT_EQ(loaded[i].rows.at(0).protocol, pairs[i].rows[0].protocol) << i;
  }
}

TEST(ResultFile, KeepsWhatTuneForcedAndConfirmed) {
  const TuneVariant chain{NcclAlgorithm::CollNetChain, NcclProtocol::Simple, 4};
  results::Run run = parse_result_file(first_version(), "run.json").at(0);
  run.protocol = "Simple";
  run.channels = 4;
  run.rows.at(0).channels = 2;
  run.tune = std::make_shared<TuneDetails>(
      TuneDetails{.forced = chain, .confirmations = {{Bytes(8), chain, {Seconds(2)}, {Seconds(1)}}}});
  const results::Run loaded = parse_result_file(result_file_text({&run, 1}), "run.json").at(0);
  EXPECT_EQ(loaded.protocol, "Simple");
  EXPECT_EQ(loaded.channels, 4);
  EXPECT_EQ(loaded.rows.at(0).channels, 2);
  EXPECT_EQ(loaded.tune->forced, chain);
  EXPECT_THAT(loaded.tune->confirmations.at(0).own_times, ElementsAre(Seconds(2)));
}

TEST(ResultFile, SaysWhatIsWrongAndWhere) {
  EXPECT_THAT(refusal_after_change("\"version\":1", "\"version\":2"), HasSubstr("use a newer weft"));
  EXPECT_THAT(refusal_after_change("\"time_s\":0.125", "\"time_s\":\"fast\""),
              HasSubstr("run.json: entry 2 of 'runs': 'time_s' must be a number"));
  EXPECT_THAT(refusal_after_change("\"to_rank\":1", "\"to_rank\":2"), HasSubstr("a hop names a rank"));
  EXPECT_THAT(refusal_after_change("\"rows\":[]}", "\"rows\":["), HasSubstr("run.json:"));
  EXPECT_EQ(refusal_after_change("\"rail\":3", "\"rail\":3,\"of_a_later_weft\":[1]"), "(it was accepted)");
}

TEST(ResultFile, DamageIsRefusedOrReadButNeverCrashes) {
  std::mt19937 random(2);
  const std::string whole = first_version();
  constexpr std::string_view kSymbols = "0-9e.,:[]{}\" ";
  int refused = 0;
  for (int trial = 0; trial < 500; ++trial) {
    std::string text = whole;
    text[random() % text.size()] = kSymbols[random() % kSymbols.size()];
    refused += test::refusal([&] { return parse_result_file(text, "run.json"); }).starts_with("run.json");
  }
  EXPECT_GT(refused, 100);
}

TEST(ResultFile, KeepsOnlyVariablesThatAffectSpeed) {
  for (const char* name : {"NCCL_ALGO", "FI_PROVIDER", "CUDA_VISIBLE_DEVICES", "NCCL_IB_PKEY"}) {
    EXPECT_TRUE(is_recorded_variable(name)) << name;
  }
  for (const char* name : {"HF_TOKEN", "AWS_SECRET_ACCESS_KEY", "NCCL_API_TOKEN", "FI_AUTH_KEY", "PATH", "SLURM_JWT"}) {
    EXPECT_FALSE(is_recorded_variable(name)) << name;
  }
}

}  // namespace
}  // namespace weft
