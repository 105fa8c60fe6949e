#pragma once

// One rank's means of running programs: the back end's runner, and a communicator that spans the job and owns the
// buffers that all others share.

#include <functional>
#include <memory>
#include <vector>

#include "bench/backend/program.h"
#include "bench/session.h"

namespace weft::rehearse {

class RankEngine {
 public:
  /// All ranks.
  RankEngine(bench::Session& job_session, std::size_t bytes);

  /// All ranks. `groups` are the program's communicators from the second on. The time-out is lengthened by `expected`.
  std::vector<bench::TaskTime> run(const bench::Program& program, std::span<bench::Communicator* const> groups,
                                   const std::string& activity, Seconds expected = {});
  /// All ranks. Runs the program, and gives rank 0 the time at which each rank's ended.
  std::vector<Seconds> time(const bench::Program& program, std::span<bench::Communicator* const> groups,
                            const std::string& activity);
  /// All members.
  std::unique_ptr<bench::Communicator> connect(bench::Group& group);

  /// All ranks. Rank 0 calls `lead(give)`, and each `give(orders)` has all ranks call `obey(orders)`. So rank 0 alone
  /// decides what to measure next. There must be at least one order each time.
  template <typename Order>
  void follow_rank_zero(const auto& obey, const auto& lead) {
    bench::Team& world = session.world;
    if (world.leads()) lead([&](const std::vector<Order>& orders) { return obey(world.broadcast(orders)); });
    for (std::vector<Order> orders; !(orders = world.broadcast(std::vector<Order>())).empty();) obey(orders);
  }

  bench::Session& session;
  const std::size_t buffer_bytes;
  const bench::DataType type;  ///< Of the elements that are reduced.

 private:
  /// All ranks. Times the GEMMs, and has all ranks go by the times of a typical GPU.
  void agree_on_gemms();

  std::unique_ptr<bench::Communicator> whole_job_;
  std::shared_ptr<bench::ProgramRunner> runner_;
};

}  // namespace weft::rehearse
