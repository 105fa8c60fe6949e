// The real NCCL, with four ranks on one GPU.

#include "../bench/bench_runs.h"
#include "results/tuning.h"
#include "tune_runs.h"

namespace weft::test {
namespace {

class RealNcclTune : public TuneCommand {
 protected:
  void SetUp() override { SKIP_WITHOUT_BACKEND("nccl"); }
};

TEST_F(RealNcclTune, RunsWhatItForcesWithTheRightData) {
  const Json report = tuned("--np 4 -b 1M -e 1M -n 2 --channels 1 --ops all_reduce,all_gather --timeout 60s");
  EXPECT_EQ(report["tuning"].size(), 2);
  std::vector<std::string> forced;
  for (const results::Run& run : saved()) {
    const results::Row& row = run.rows.at(0);
    EXPECT_EQ(row.out_of_place.wrong, 0);
    if (!run.tune->forced) continue;
    forced.push_back(variant_name(*run.tune->forced));
    EXPECT_EQ(row.algorithm, run.algorithm);
    EXPECT_EQ(row.protocol, run.protocol);
    EXPECT_TRUE(!run.channels || row.channels == run.channels);
  }
  EXPECT_THAT(forced, testing::IsSupersetOf({"ring LL", "ring Simple", "ring Simple 1ch", "tree LL", "tree Simple"}));
}

TEST_F(RealNcclTune, KeepsToTheProtocolsThatTheUserAllows) {
  const Json report = tuned("--np 2 -b 1K -e 1K -n 2 --timeout 60s", "NCCL_PROTO=Simple");
  EXPECT_EQ(report["tuning"][0]["sizes"][0]["winner"]["protocol"], "Simple");
  for (const results::Run& run : saved()) EXPECT_EQ(run.rows.at(0).protocol, "Simple");
  EXPECT_THAT(rules(""), testing::Each(testing::HasSubstr(",simple,")));
}

}  // namespace
}  // namespace weft::test
