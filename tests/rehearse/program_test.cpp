// The ranks' programs, for random layouts: they match, cannot deadlock, and move the bytes that the simulator counts.

#include <gtest/gtest.h>

#include <map>
#include <numeric>
#include <set>

#include "network/fabric/link.h"
#include "rehearse/legs.h"
#include "rehearse/rank_program.h"
#include "step/jobs.h"

namespace weft::rehearse {
namespace {

using bench::Leg;
using bench::ProgramTask;
using bench::ProgramTransfer;

/// Every rank's program for one layout.
struct WholeJob {
  WholeJob(const parallel::Job& job, const parallel::Layout& layout) : model(job), script(model, layout) {
    for (int rank = 0; rank < job.gpus; ++rank) nodes.push_back(rank / job.cluster.gpus_per_node);
    for (int rank = 0; rank < job.gpus; ++rank) {
      groups.push_back(process_groups(script, rank));
      programs.push_back(rank_program(script, {rank, nodes}).program);
    }
  }

  [[nodiscard]] const ProcessGroup& group_of(int rank, const ProgramTask& task) const {
    return groups[rank][transfer_of(rank, task).communicator - 1];
  }
  [[nodiscard]] const ProgramTransfer& transfer_of(int rank, const ProgramTask& task) const {
    return programs[rank].transfers[*task.transfer];
  }

  step::StepModel model;
  StepScript script;
  std::vector<int> nodes;
  std::vector<std::vector<ProcessGroup>> groups;
  std::vector<bench::Program> programs;
};

void for_random_jobs(unsigned seed, int count, const auto& check) {
  std::mt19937 random(seed);
  for (int i = 0; i < count; ++i) {
    const int per_node = 1 << (random() % 4), gpus = 8 << (random() % 2);
    parallel::Job job =
        test::make_job(i % 2 == 0 ? "mixtral-8x7b" : "llama-3.1-8b", gpus, 16,
                       std::array{"megatron-core", "torchtitan", "deepspeed"}[i % 3 == 2 && i % 2 == 0 ? 0 : i % 3],
                       {{"gpus_per_node", std::to_string(per_node)}, {"nics_per_node", std::to_string(per_node)}});
    job.cluster.nodes = gpus / per_node;
    layers::ModelSpec spec = job.model.spec();
    spec.layers = 8;
    spec.tied_embeddings = i % 4 == 1;
    job.model = model::build_model(spec, "the test");
    const parallel::Layout layout = test::random_layout(job, random);
    SCOPED_TRACE(test::describe(job, layout) + " on nodes of " + std::to_string(per_node));
    check(WholeJob(job, layout));
  }
}

bool is_same_call(const bench::Call& a, const bench::Call& b) {
  return a.operation == b.operation && a.count == b.count && a.type == b.type;
}

/// Each rank runs one task at a time, and a transfer ends only once all its ranks have reached it. No library is
/// stricter. Returns the tasks that never ran.
std::size_t tasks_left_by_blocking_ranks(const WholeJob& job) {
  std::vector<std::size_t> next(job.programs.size());
  const auto task_at = [&](int rank) {
    return next[rank] < job.programs[rank].tasks.size() ? &job.programs[rank].tasks[next[rank]] : nullptr;
  };
  for (bool has_moved = true; std::exchange(has_moved, false);) {
    for (int rank = 0; rank < std::ssize(next); ++rank) {
      for (; task_at(rank) != nullptr && !task_at(rank)->transfer; ++next[rank]) has_moved = true;
      if (task_at(rank) == nullptr) continue;
      const ProcessGroup& group = job.group_of(rank, *task_at(rank));
      const auto has_joined = [&](int member) {
        const ProgramTask* task = task_at(member);
        return task != nullptr && task->transfer && job.group_of(member, *task).peers == group.peers &&
               job.group_of(member, *task).ranks == group.ranks;
      };
      if (!std::ranges::all_of(group.ranks, has_joined)) continue;
      const bench::Call& call = job.transfer_of(rank, *task_at(rank)).call;
      for (int member = 0; member < std::ssize(group.ranks); ++member) {
        const bench::Call& other = job.transfer_of(group.ranks[member], *task_at(group.ranks[member])).call;
        EXPECT_TRUE(is_same_call(call, other));
        if (other.to == bench::kNoRank) continue;
        EXPECT_EQ(job.transfer_of(group.ranks[other.to], *task_at(group.ranks[other.to])).call.from, member);
      }
      for (const int member : group.ranks) ++next[member];
      has_moved = true;
    }
  }
  std::size_t left = 0;
  for (std::size_t rank = 0; rank < next.size(); ++rank) left += job.programs[rank].tasks.size() - next[rank];
  return left;
}

void expect_ordered_streams(const bench::Program& program) {
  std::map<std::size_t, std::uint32_t> last_of_stream, last_of_communicator;
  for (std::uint32_t index = 0; index < program.tasks.size(); ++index) {
    const ProgramTask& task = program.tasks[index];
    const auto expect_after = [&](auto& last, std::size_t key) {
      const auto [entry, is_first] = last.try_emplace(key, index);
      ASSERT_TRUE(is_first || std::ranges::count(task.after, std::exchange(entry->second, index)) == 1) << index;
    };
    ASSERT_TRUE(task.after.empty() || std::ranges::max(task.after) < index);
    expect_after(last_of_stream, task.stream);
    if (task.transfer) expect_after(last_of_communicator, program.transfers[*task.transfer].communicator);
  }
}

/// The ranks connect their groups one after another, and each blocks until all its members have come to it.
bool can_connect(const WholeJob& job) {
  std::vector<std::size_t> next(job.groups.size());
  for (bool has_moved = true; std::exchange(has_moved, false);) {
    for (std::size_t rank = 0; rank < next.size(); ++rank) {
      if (next[rank] == job.groups[rank].size()) continue;
      const ProcessGroup& group = job.groups[rank][next[rank]];
      const auto has_come = [&](int member) {
        return next[member] < job.groups[member].size() && job.groups[member][next[member]].peers == group.peers;
      };
      if (!std::ranges::all_of(group.ranks, has_come)) continue;
      for (const int member : group.ranks) ++next[member];
      has_moved = true;
    }
  }
  return std::ranges::equal(next, job.groups, {}, {}, &std::vector<ProcessGroup>::size);
}

TEST(RankPrograms, MatchAndCannotDeadlock) {
  std::set<parallel::Schedule> schedules;
  for_random_jobs(15, 48, [&](const WholeJob& job) {
    schedules.insert(job.script.layout().schedule);
    EXPECT_TRUE(can_connect(job));
    EXPECT_EQ(tasks_left_by_blocking_ranks(job), 0);
    for (const bench::Program& program : job.programs) expect_ordered_streams(program);
  });
  EXPECT_EQ(schedules.size(), parallel::kSchedules.size());
}

TEST(RankPrograms, ASwappedCallIsADeadlock) {
  WholeJob job(test::make_job("llama-3.1-8b", 8, 4), {.dp = 2, .tp = 2, .pp = 2});
  std::vector<ProgramTask>& tasks = job.programs[0].tasks;
  const auto first = std::ranges::find_if(tasks, [](const ProgramTask& task) { return task.transfer.has_value(); });
  const auto other = std::find_if(tasks.rbegin(), tasks.rend(), [&](const ProgramTask& task) {
    return task.transfer && job.group_of(0, task).peers != job.group_of(0, *first).peers;
  });
  std::iter_swap(first, other);
  EXPECT_GT(tasks_left_by_blocking_ranks(job), 0);
}

/// What each rank computes and calls, and what each node's NICs carry.
struct Totals {
  std::map<int, double> compute;
  std::map<std::pair<int, std::string>, double> called;
  std::map<std::pair<int, bool>, double> on_nics;
};

std::string call_name(std::optional<Op> op, bool sends) {
  return op ? std::string(kOpNames.name(*op)) : sends ? "send" : "receive";
}

/// From the unfolded graph, which the programs are not made from.
Totals simulated_totals(const WholeJob& job) {
  const auto trace =
      job.model
          .simulate(job.script.layout(), {.congestion = false, .fold = false, .breakdown = false, .keep_trace = true})
          .trace;
  Totals totals;
  for (const sim::TaskGraph::Task& task : trace->graph.tasks()) {
    totals.compute[trace->graph.streams()[task.stream].rank] += task.duration.value();
    if (task.transfer == sim::kNoTransfer || trace->graph.messages()[task.transfer].ranks.size() < 2) continue;
    const sim::Message& message = trace->graph.messages()[task.transfer];
    for (const int rank : message.ranks)
      totals.called[{rank, call_name(message.op, rank == message.ranks[0])}] += message.size.value();
    const network::Transfer& transfer = trace->graph.transfers()[task.transfer];
    for (const network::LinkLoad& load : transfer.loads) {
      const network::Link link = network::Link::from(load.link);
      if (link.is_nic())
        totals.on_nics[{link.index, link.kind == network::LinkKind::NicOut}] += load.share * message.size.value();
    }
  }
  return totals;
}

Totals programmed_totals(const WholeJob& job) {
  Totals totals;
  for (int rank = 0; rank < std::ssize(job.programs); ++rank) {
    for (const ProgramTask& task : job.programs[rank].tasks) {
      totals.compute[rank] += task.duration.value();
      if (!task.transfer) continue;
      const ProcessGroup& group = job.group_of(rank, task);
      const ProgramTransfer& transfer = job.transfer_of(rank, task);
      const Op op = std::get<Op>(transfer.call.operation);
      totals.called[{
          rank, call_name(group.peers.group ? std::optional(op) : std::nullopt, transfer.call.to != bench::kNoRank)}] +=
          static_cast<double>(transfer.call.bytes() * (is_split_over_ranks(op) ? group.ranks.size() : 1));
      for (const Leg& leg : transfer.legs) {
        if (job.nodes[group.ranks[leg.peer]] != job.nodes[rank])
          totals.on_nics[{job.nodes[rank], leg.sends}] += static_cast<double>(leg.bytes);
      }
    }
  }
  return totals;
}

void expect_same_totals(const auto& programmed, const auto& simulated, double rounding) {
  ASSERT_EQ(programmed.size(), simulated.size());
  for (const auto& [key, total] : simulated)
    EXPECT_NEAR(programmed.at(key), total, 1e-4 * total + rounding) << testing::PrintToString(key);
}

TEST(RankPrograms, MoveTheBytesThatTheSimulatorCounts) {
  for_random_jobs(16, 36, [](const WholeJob& job) {
    const Totals simulated = simulated_totals(job), programmed = programmed_totals(job);
    expect_same_totals(programmed.compute, simulated.compute, 0);
    expect_same_totals(programmed.called, simulated.called, 64);
    expect_same_totals(programmed.on_nics, simulated.on_nics, 1024);
  });
}

/// Passes pieces as a library without buffers would: one moves only once its sender has it. Returns the bytes left.
std::size_t bytes_left_by_legs(const std::vector<std::vector<Leg>>& all) {
  std::vector<std::vector<std::size_t>> done;
  done.reserve(all.size());
  for (const std::vector<Leg>& legs : all) done.emplace_back(legs.size());
  for (bool has_moved = true; std::exchange(has_moved, false);) {
    for (int rank = 0; rank < std::ssize(all); ++rank) {
      for (std::size_t index = 0; index < all[rank].size(); ++index) {
        const Leg& leg = all[rank][index];
        const std::size_t end = std::min(done[rank][index] + leg.piece, leg.bytes);
        const auto lacks_it = [&](std::size_t feed) { return done[rank][feed] + leg.head_start < end; };
        if (!leg.sends || done[rank][index] == leg.bytes || std::ranges::any_of(leg.feeds, lacks_it)) continue;
        const auto is_other_end = [&](const Leg& other) {
          return !other.sends && other.peer == rank && other.tag == leg.tag;
        };
        const auto other = std::ranges::find_if(all[leg.peer], is_other_end);
        if (std::ranges::count_if(all[leg.peer], is_other_end) != 1 || other->piece != leg.piece ||
            other->bytes != leg.bytes)
          continue;
        done[rank][index] = done[leg.peer][other - all[leg.peer].begin()] = end;
        has_moved = true;
      }
    }
  }
  std::size_t left = 0;
  for (std::size_t rank = 0; rank < all.size(); ++rank) {
    for (std::size_t index = 0; index < all[rank].size(); ++index) left += all[rank][index].bytes - done[rank][index];
  }
  return left;
}

constexpr std::array<std::pair<Op, Algorithm>, 8> kMethods{{{Op::AllReduce, Algorithm::Ring},
                                                            {Op::AllReduce, Algorithm::Tree},
                                                            {Op::AllGather, Algorithm::Ring},
                                                            {Op::ReduceScatter, Algorithm::Ring},
                                                            {Op::AllGather, Algorithm::Pat},
                                                            {Op::ReduceScatter, Algorithm::Pat},
                                                            {Op::AllToAll, Algorithm::Direct},
                                                            {Op::SendRecv, Algorithm::Direct}}};

TEST(Legs, MeetAndEndForAnyGroup) {
  std::mt19937 random(17);
  for (int i = 0; i < 200; ++i) {
    const auto [op, algorithm] = kMethods[i % kMethods.size()];
    std::vector<int> nodes(2 + random() % 11);
    for (int& node : nodes) node = static_cast<int>(random() % (1 + i % 5));
    const std::size_t bytes = 1 + random() % (std::size_t{4} << random() % 20);
    std::vector<std::vector<Leg>> all;
    for (int own = 0; own < std::ssize(nodes); ++own) all.push_back(collective_legs(op, algorithm, bytes, nodes, own));
    EXPECT_FALSE(all[0].empty());
    EXPECT_EQ(bytes_left_by_legs(all), 0)
        << kOpNames.name(op) << " of " << bytes << " on " << testing::PrintToString(nodes);
  }
}

TEST(Legs, LoadEachNicAsTheModelDoes) {
  constexpr std::size_t kBytes = 5040 << 12;
  for (const int per_node : {1, 4}) {
    const std::string count = std::to_string(per_node);
    cluster::Cluster cluster =
        test::make_job("llama-3.1-8b", 64, 64, "megatron-core", {{"gpus_per_node", count}, {"nics_per_node", count}})
            .cluster;
    const network::Network network(cluster);
    for (const int node_count : {2, 5, 8}) {
      std::vector<int> ranks(static_cast<std::size_t>(node_count) * per_node), nodes;
      std::iota(ranks.begin(), ranks.end(), 0);
      nodes.reserve(ranks.size());
      for (const int rank : ranks) nodes.push_back(rank / per_node);
      for (const auto& [op, algorithm] : kMethods) {
        if (per_node > 1 && (algorithm == Algorithm::Pat || op == Op::SendRecv)) continue;
        std::map<std::pair<int, bool>, double> modelled, sent;
        for (const network::LinkLoad& load : network.collective(op, ranks, Bytes(kBytes), algorithm).loads) {
          const network::Link link = network::Link::from(load.link);
          if (link.is_nic())
            modelled[{link.index * per_node + link.item, link.kind == network::LinkKind::NicOut}] = load.share * kBytes;
        }
        for (const int rank : ranks) {
          for (const Leg& leg : collective_legs(op, algorithm, kBytes, nodes, rank)) {
            if (nodes[leg.peer] != nodes[rank]) sent[{rank, leg.sends}] += static_cast<double>(leg.bytes);
          }
        }
        SCOPED_TRACE(std::string(kOpNames.name(op)) + " " + std::string(kAlgorithmNames.name(algorithm)) + " on " +
                     std::to_string(node_count) + " x " + count);
        expect_same_totals(sent, modelled, 0);
      }
    }
  }
}

TEST(ScriptedSteps, ALongStepIsRunAtTwoLegalLengths) {
  const parallel::Job job = test::make_job("llama-3.1-70b", 32, 512);
  const parallel::Layout layout{.dp = 1, .tp = 8, .pp = 4, .vpp = 2, .schedule = parallel::Schedule::Interleaved};
  const ScriptedStep step = script_step(job, layout, true);
  EXPECT_EQ(step.micro_batches, 512);
  EXPECT_EQ(step.predicted, step::StepModel(job).simulate(layout).time);
  ASSERT_EQ(step.scripts.size(), 2);
  EXPECT_EQ(step.scripts[0].micro_batches(), 4);
  EXPECT_EQ(step.scripts[1].micro_batches(), 8);
  EXPECT_EQ(script_step(test::make_job("llama-3.1-70b", 32, 16), layout, true).scripts.size(), 1);
}

}  // namespace
}  // namespace weft::rehearse
