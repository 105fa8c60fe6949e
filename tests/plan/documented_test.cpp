// The worked examples of docs/plan.md, run as they are written there.

#include <gtest/gtest.h>

#include <algorithm>

#include "core/io/files.h"
#include "core/io/json.h"
#include "core/text.h"
#include "support/paths.h"
#include "support/process.h"

namespace weft {
namespace {

/// Runs the block of commands under a heading, and returns the JSON of each run of weft. The nth gets the nth of
/// `more`.
std::vector<Json> run_documented(const std::string& heading, const std::vector<std::string>& more = {}) {
  const std::string page = read_text_file(test::source_path("docs/plan.md"), mebibytes(1));
  const std::string opening = "```sh\n";
  const std::size_t start = page.find(opening, page.find("### " + heading)) + opening.size();
  const std::string block = page.substr(start, page.find("\n```", start) - start);
  const test::TempDir folder;
  std::vector<Json> results;
  for (const std::string_view line : split(block, '\n')) {
    const bool is_weft = line.starts_with("weft ");
    const std::string command = is_weft ? test::weft_command({}) + std::string(line.substr(4)) + " --json " +
                                              (more.empty() ? "" : more.at(results.size()))
                                        : std::string(line);
    const test::Outcome outcome = test::run_shell("cd " + shell_word(folder.path()) + " && " + command);
    EXPECT_EQ(outcome.status, 0) << line << "\n" << outcome.err;
    if (is_weft) results.push_back(parse_json(outcome.out, line));
  }
  return results;
}

TEST(Documented, IgnoringCongestionPicksASlowerLayout) {
  const std::vector<Json> results = run_documented("Ignoring congestion");
  const Json& blind = results.at(0);
  const Json& aware = results.at(1).at("plans").at(0);
  EXPECT_GT(aware.at("layout").at("pp"), blind.at("plans").at(0).at("layout").at("pp"));
  EXPECT_GT(blind.at("advice").at("step_time_with_congestion_s"), 1.1 * aware.at("step_time_s").get<double>());
}

TEST(Documented, MoreGpusStopPaying) {
  const Json result = run_documented("For a researcher").at(0);
  const auto cost = [&](int point) {
    return result.at("scaling").at(point).at("best").at("run").at("cost").get<double>();
  };
  EXPECT_EQ(result.at("pays_up_to_gpus"), 1024);
  EXPECT_LT(cost(2), 1.4 * cost(0));
  EXPECT_GT(cost(3), 1.6 * cost(0));
}

TEST(Documented, SlowNicsCostLittleOnceTheLayoutMoves) {
  const Json points = run_documented("For a hardware engineer").at(0).at("points");
  EXPECT_GT(points.at(0).at("gain"), -0.35);
  EXPECT_GT(points.at(0).at("loss_without_replanning"), 0.05);
  EXPECT_GT(points.at(1).at("gain"), -0.1);
  EXPECT_LT(points.at(2).at("gain"), 0.05);
}

TEST(Documented, PublishedLayouts) {
  const std::vector<Json> results = run_documented("Published layouts");
  const Json& plans = results.at(0).at("plans");
  const auto published = std::find_if(plans.begin(), plans.end(), [](const Json& plan) {
    const Json& layout = plan.at("layout");
    return layout.at("tp") == 8 && layout.at("pp") == 8 && layout.at("micro_batch") == 1;
  });
  ASSERT_LT(published - plans.begin(), 5);
  EXPECT_LT(published->at("step_time_s"), 1.07 * plans.at(0).at("step_time_s").get<double>());
  EXPECT_EQ(results.at(1).at("fits"), false);
}

TEST(Documented, NvidiasDegreesForExpertsAreNearTheRecommendedPlan) {
  const std::vector<Json> free = run_documented("NVIDIA's layouts");
  const std::vector<Json> pinned =
      run_documented("NVIDIA's layouts", {"--tp 1 --pp 4 --ep 64", "--tp 2 --pp 8 --ep 64", "--tp 1 --pp 8 --ep 32",
                                          "--tp 2 --pp 8 --ep 32", "--tp 1 --pp 1 --ep 8", "--tp 1 --pp 1 --ep 16"});
  ASSERT_EQ(free.size(), 6);
  constexpr std::size_t kExplainedJob = 2;
  for (std::size_t job = 0; job < free.size(); ++job) {
    const Json &best = free[job].at("plans").at(0), &published = pinned[job].at("plans").at(0);
    EXPECT_GT(best.at("layout").at("ep"), 1) << job;
    EXPECT_LT(published.at("step_time_s"), (job == kExplainedJob ? 1.15 : 1.1) * best.at("step_time_s").get<double>())
        << job;
  }
}

}  // namespace
}  // namespace weft
