#include "rehearse/rank_engine.h"

#include <fmt/core.h>

#include "core/statistics.h"
#include "node/gpu/gpu_probe.h"

namespace weft::rehearse {
using namespace bench;

RankEngine::RankEngine(Session& job_session, std::size_t bytes)
    : session(job_session),
      buffer_bytes(bytes),
      type(session.backend->supports(DataType::Bfloat16, Reduction::Sum) ? DataType::Bfloat16 : DataType::Float) {
  session.link.set_activity("connecting", Session::kGraceToSetUp);
  runner_ = session.backend->open_runner(session.world);
  if (!runner_) {
    throw InputError(
        fmt::format("the {} back end cannot rehearse a step; use --backend nccl, or --backend mpi under "
                    "mpirun or srun --mpi=pmix",
                    session.options.backend));
  }
  whole_job_ = session.backend->connect(session.world, {.buffer_bytes = bytes});
  session.link.fail_on_error([&] {
    run({}, {}, "connecting", Session::kGraceToSetUp);
    agree_on_gemms();
  });
}

void RankEngine::agree_on_gemms() {
  session.link.set_activity("timing GEMMs", Session::kGraceToSetUp);
  const std::vector<std::string> parts = session.world.gather(pack(runner_->time_gemms()));
  std::vector<std::vector<double>> by_size;
  for (results::RankInfo& rank : session.rank_info) {
    const auto times = Unpacker(parts[rank.rank]).next<std::vector<Seconds>>();
    by_size.resize(times.size());
    for (std::size_t size = 0; size < times.size(); ++size) by_size[size].push_back(times[size].value());
    // Ranks that take turns on one GPU would each look throttled.
    if (!times.empty() && !session.shares_gpus()) rank.gemm_rate = node::kLargeGemm.flops() / times.front();
  }
  std::vector<Seconds> typical;
  typical.reserve(by_size.size());
  for (const std::vector<double>& times : by_size) typical.emplace_back(percentile(times, 0.5));
  runner_->set_gemm_times(session.world.broadcast(typical));
}

std::vector<TaskTime> RankEngine::run(const Program& program, std::span<Communicator* const> groups,
                                      const std::string& activity, Seconds expected) {
  std::vector<Communicator*> all{whole_job_.get()};
  all.insert(all.end(), groups.begin(), groups.end());
  // The others may still be waiting for rank 0 to save, and no time-out runs in the hub's barrier.
  session.world.barrier();
  session.link.set_activity(activity, expected);
  return runner_->run(program, all);
}

std::vector<Seconds> RankEngine::time(const Program& program, std::span<Communicator* const> groups,
                                      const std::string& activity) {
  const std::vector<TaskTime> times = run(program, groups, activity, Session::kGraceToSetUp);
  std::vector<Seconds> ends;
  for (const std::string& part : session.world.gather(pack(times.empty() ? Seconds() : times.back().end))) {
    if (session.world.leads()) ends.push_back(Unpacker(part).next<Seconds>());
  }
  return ends;
}

std::unique_ptr<Communicator> RankEngine::connect(Group& group) {
  session.link.set_activity("connecting", Session::kGraceToSetUp);
  return session.backend->connect(group, {.buffer_bytes = buffer_bytes, .shares_buffers_of = whole_job_.get()});
}

}  // namespace weft::rehearse
