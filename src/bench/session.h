#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "bench/log_digest.h"
#include "bench/options.h"
#include "bench/recorder.h"
#include "bench/rendezvous/rendezvous.h"
#include "bench/sweep/call_plan.h"
#include "bench/team.h"
#include "node/nic_counters.h"

namespace weft::bench {

/// One rank's state after the rendezvous, which the patterns work with. A function marked "All ranks" is collective:
/// every rank of the job calls it, and its result is valid on rank 0.
class Session {
 public:
  /// Added to the time-out while a rank starts CUDA or connects, so that a short --timeout still allows for that.
  static constexpr Seconds kGraceToSetUp{5};

  static constexpr int kUnknownNics = -1;  ///< Of a rank that is lost.

  /// All ranks. Opens the back end, and agrees on what there is to measure with. `recorder` is null except on rank 0.
  Session(const BenchOptions& bench_options, const Rendezvous& rendezvous, HubLink& hub_link, Recorder* results,
          JobNotes& job_notes, const BackendModule& module, const BackendOptions& backend_options);

  const BenchOptions& options;
  HubLink& link;
  JobNotes& notes;
  Team world;
  Recorder* const recorder;
  std::unique_ptr<Backend> backend;
  BackendInfo info;
  std::vector<results::RankInfo> rank_info;  ///< On rank 0.
  std::vector<int> nics_by_rank;             ///< How many NICs the back end can choose among on each rank's host.
  const bool fault_tolerant;                 ///< The job goes on when a group fails.
  /// On rank 0: what went wrong without ending the job. It then exits with status 3.
  std::vector<std::string> errors;
  std::shared_ptr<const results::NcclFacts> nccl;  ///< On rank 0: what NCCL has logged so far, if anything.
  HostDigests logs;                                ///< On rank 0: the same, by host.
  bool saw_wrong_data = false;                     ///< On this rank.

  /// The chosen operations, or else the first of these lists that the back end has. Throws InputError.
  [[nodiscard]] std::vector<Operation> operations(const std::vector<std::vector<Operation>>& defaults) const;
  /// Each data type, reduction and root that was asked for, in groups of at least that many ranks. Throws InputError.
  [[nodiscard]] std::vector<Workload> workloads(Operation operation, int group_ranks) const;
  /// Drops the sizes that do not fit in free memory. Throws InputError if even -b does not.
  [[nodiscard]] std::vector<std::size_t> fit_in_memory(std::vector<std::size_t> sizes);

  /// The most that each of a rank's two buffers may hold.
  [[nodiscard]] std::size_t largest_buffer() const { return memory_limit_; }
  /// Whether any two ranks take turns on one GPU.
  [[nodiscard]] bool shares_gpus() const { return shares_gpus_; }

  /// On rank 0: a run without results.
  [[nodiscard]] results::Run empty_run(Operation operation, const std::vector<int>& members) const;
  /// On rank 0, records the run that stands for a whole pattern if the job fails during it. Elsewhere does nothing.
  void begin_pattern(Operation operation, std::optional<int> rail_alone = {}) const;
  /// On rank 0: adds versions, settings, the environment and what NCCL has logged.
  void describe(results::Run& run) const;

  /// All ranks. Gathers what the back end says of its connections, and announces a fallback to sockets. Returns
  /// what each host has logged since the last call.
  HostDigests learn_transport(const std::map<std::string, std::string>& description);
  /// After `learn_transport`: gives a notice if the provider emulates this test's RDMA in software.
  void announce_emulation(Operation operation);
  /// The meter has no NICs except on the first rank of each machine, in a job of several machines.
  [[nodiscard]] node::TrafficMeter start_meter() const;
  /// All ranks.
  std::vector<results::NicTraffic> gather_traffic(const node::TrafficMeter& meter);

  /// The first of 2^32 unused team ids. Every rank must call it equally often, so that all get the same ids.
  std::uint64_t next_team_id() { return ++teams_ << 32; }

 private:
  void start_backend(const BackendModule& module, const BackendOptions& backend_options);
  bool first_mention_of(const std::string& topic) { return mentioned_.insert(topic).second; }

  bool runs_on_gpus_;
  bool shares_gpus_ = false;
  std::size_t memory_limit_ = 0;
  std::set<std::string> mentioned_;
  std::map<std::string, std::string> description_;
  std::uint64_t teams_ = 0;
};

}  // namespace weft::bench
