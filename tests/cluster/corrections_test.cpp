#include "cluster/corrections.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <string>

#include "cluster/cluster_file.h"
#include "loading.h"
#include "support/errors.h"
#include "support/paths.h"

namespace weft::test {
namespace {
using namespace cluster;
using ::testing::AllOf;
using ::testing::HasSubstr;

constexpr const char* kCorrectedCluster = R"(base: dgx-h100
corrections:
  nic_load: 0.7
  all_reduce:
    slower: [0.1, 0.8, 0]
    by_whole_size: yes
    4x8:
      tree/LL: [8 1.2, 1KiB 1.1 2.5]
      nvls-tree: [1073736000 0.9, 1GiB+ 0.95]
)";

TEST(Corrections, AreReadAndWrittenBack) {
  const TempDir folder;
  const std::string written =
      format_settings(cluster_file_lines(load_quietly(folder.write("a.yaml", kCorrectedCluster))));
  EXPECT_THAT(written, AllOf(HasSubstr("tree/LL: [8 1.2, 1KiB 1.1 2.5]"), HasSubstr("[1073736000 0.9, 1GiB+ 0.95]")));
  const Cluster again = load_quietly(folder.write("b.yaml", written));
  EXPECT_EQ(format_settings(cluster_file_lines(again)), written);
  const Corrections* corrections = usable_corrections(again);
  ASSERT_NE(corrections, nullptr);
  EXPECT_EQ(corrections->misses.at(Op::AllReduce).slower[1], 0.8);
  EXPECT_TRUE(corrections->by_whole_size.contains(Op::AllReduce));
  ASSERT_EQ(corrections->curves.size(), 2U);
  EXPECT_EQ(corrections->curves[0].protocol, Protocol::Ll);
  EXPECT_EQ(corrections->curves[0].points[1].as_chosen, 2.5);
  EXPECT_TRUE(corrections->curves[1].holds_above);
}

TEST(Corrections, OfTheBaseCanBeDroppedAndNeverCrossLibraries) {
  const TempDir folder;
  folder.write("base.yaml", kCorrectedCluster);
  EXPECT_EQ(usable_corrections(load_quietly(folder.write("a.yaml", "base: base.yaml\ncorrections: none"))), nullptr);
  EXPECT_EQ(usable_corrections(load_quietly(folder.write("b.yaml", "base: base.yaml\ncorrections: {on_gpus: no}"))),
            nullptr);
}

TEST(Corrections, ThatMakeNoSenseAreRefused) {
  const std::map<std::string, std::string> causes{{"some", "'none'"},
                                                  {"{all_reduce: {4x8: {ring: [1KiB]}}}", "one or two factors"},
                                                  {"{all_reduce: {4x8: {ring: [1KiB 0]}}}", "out of range"},
                                                  {"{all_reduce: {4x8: {ring: [2KiB 1, 1KiB 1]}}}", "out of order"},
                                                  {"{all_reduce: {4x8: {ring: [0 1]}}}", "above zero"},
                                                  {"{all_reduce: {4x8: {ring: [1KiB+ 1, 2KiB 1]}}}", "only the last"},
                                                  {"{all_reduce: {4x8: {ring: []}}}", "from 1 to"},
                                                  {"{all_reduce: {32: {ring: [1KiB 1]}}}", "8x4"},
                                                  {"{all_reduce: {999999x999: {ring: [1KiB 1]}}}", "limit"},
                                                  {"{all_reduce: {4x8: {ring/LL64: [1KiB 1]}}}", "protocol"},
                                                  {"{all_reduce: {slower: [1, 2]}}", "3 values"},
                                                  {"{all_reduce: 2}", "the keys here"}};
  const TempDir folder;
  for (const auto& [text, cause] : causes) {
    const std::string path = folder.write("bad.yaml", "base: dgx-h100\ncorrections: " + text);
    EXPECT_THAT(refusal([&] { return load_quietly(path); }), AllOf(HasSubstr("bad.yaml:2"), HasSubstr(cause))) << text;
  }
}

}  // namespace
}  // namespace weft::test
