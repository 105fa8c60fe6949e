// `weft rehearse` on rate-limited hosts.

#include "rehearse/rehearsals.h"
#include "support/testbed.h"

namespace weft::test {
namespace {

TEST(TimedRehearsal, NamesAHostSlowedToAQuarterAndNoneOfAnEvenCluster) {
  SKIP_WITHOUT_TESTBED();
  SKIP_WITHOUT_BACKEND("mpi");
  const Testbed bed(4, 200);
  const TempDir folder;
  const std::string command =
      bed.under_mpirun("1,2,3,4", rehearse("--backend mpi --seq 512 --global-batch 4 --pp 2 --ep 2 --steps 1 --json " +
                                           tiny_job(folder, 4, "200Mbps")));
  const Json even = json_of(run_shell(command));
  EXPECT_EQ(even["findings"], Json::array());
  EXPECT_EQ(even["verdict"], "healthy") << even["summary"];
  EXPECT_EQ(even["plans"].at(0)["nics"].size(), 4);

  bed.set_rate(3, 50);
  const Json slowed = json_of(run_shell(command));
  ASSERT_EQ(slowed["findings"].size(), 1) << slowed["findings"];
  EXPECT_EQ(slowed["findings"][0]["code"], "slow_node");
  EXPECT_EQ(slowed["findings"][0]["nodes"], Json::array({bed.host(3)}));
}

}  // namespace
}  // namespace weft::test
