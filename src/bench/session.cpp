#include "bench/session.h"

#include <fmt/core.h>
#include <unistd.h>

#include <bit>
#include <utility>

#include "bench/backend/host_memory.h"
#include "core/unit_text.h"
#include "core/version.h"
#include "node/sysfs.h"
#include "results/nccl_facts.h"
#include "results/result_file.h"

namespace weft::bench {
namespace {
using namespace results;

/// Memory that several ranks may share: a GPU's, or a machine's.
struct MemoryPool {
  int ranks = 0;
  double free_bytes = 0;
  bool on_device = false;

  /// A GPU keeps 2 GiB a rank for NCCL. A host keeps half for everything else, and MPI copies a buffer to reduce it.
  [[nodiscard]] double largest_buffer() const {
    const double share = free_bytes / ranks;
    return on_device ? std::max(share - gibibytes(2).value(), share / 4) / 2 : share / 2 / 3;
  }
};

std::string pack_rank_info(const BackendInfo& info, int machine) {
  const bool on_device = info.free_device_memory.has_value();
  // The boot id is the same for all processes of a machine, whatever their containers call the host.
  const std::string pool = on_device ? fmt::format("{} {}", machine, info.bus_id)
                                     : node::read_attribute("/proc/sys/kernel/random/boot_id").value_or("");
  const Bytes free = on_device ? *info.free_device_memory : available_host_memory().value_or(gibibytes(8));
  return pack(info.device, info.device_index, info.bus_id, static_cast<int>(getpid()),
              static_cast<int>(info.nics.size()), pool, free.value(), on_device);
}

}  // namespace

Session::Session(const BenchOptions& bench_options, const Rendezvous& rendezvous, HubLink& hub_link, Recorder* results,
                 JobNotes& job_notes, const BackendModule& module, const BackendOptions& backend_options)
    : options(bench_options),
      link(hub_link),
      notes(job_notes),
      world(hub_link, options.ranks_per_process == 1 ? rendezvous.mpi() : nullptr),
      recorder(results),
      fault_tolerant(rendezvous.fault_tolerant()),
      runs_on_gpus_(module.runs_on_gpus) {
  link.set_activity(fmt::format("starting the {} back end", options.backend), kGraceToSetUp);
  start_backend(module, backend_options);
  info = backend->info();
  for (const auto& [name, value] : info.own_variables) description_[name] = value;
  if (options.loop.graph_launches > 0 && !info.has_graphs) throw InputError("-G needs the nccl back end");
  if (options.registration > 0 && !info.has_registration) throw InputError("-R needs the nccl back end");
  const std::vector<std::string> parts = world.gather(pack_rank_info(info, link.roster().machine_of[world.rank()]));
  std::map<std::string, MemoryPool> pools;
  nics_by_rank.resize(static_cast<std::size_t>(world.size()), kUnknownNics);
  for (int rank = 0; world.leads() && rank < world.size(); ++rank) {
    RankInfo& entry = rank_info.emplace_back(RankInfo{.rank = rank, .host = world.host_of(rank)});
    if (parts[rank].empty()) continue;
    Unpacker message(parts[rank]);
    message >> entry.device >> entry.device_index >> entry.bus_id >> entry.pid.emplace() >> nics_by_rank[rank];
    MemoryPool& pool = pools[message.next<std::string>()];
    const auto free = message.next<double>();
    pool = {pool.ranks + 1, pool.ranks == 0 ? free : std::min(free, pool.free_bytes), message.next<bool>()};
    if (pool.on_device && pool.ranks > 1) description_["shared_gpu"] = "true";
  }
  double limit = 1e18;
  for (const auto& [name, pool] : pools) limit = std::min(limit, pool.largest_buffer());
  memory_limit_ = world.broadcast(static_cast<std::size_t>(limit));
  nics_by_rank = world.broadcast(nics_by_rank);
  shares_gpus_ = world.broadcast(description_.contains("shared_gpu"));
}

/// A back end that starts on no host is bad input. One that starts on some hosts shows a fault of the others.
void Session::start_backend(const BackendModule& module, const BackendOptions& backend_options) {
  std::exception_ptr failure;
  std::string problem;
  try {
    backend = module.open(backend_options);
  } catch (const std::exception& error) {
    failure = std::current_exception();
    problem = error.what();
  }
  const std::vector<std::string> parts = world.gather(failure ? "failed" : "");
  const auto is_healthy = [&](const std::vector<int>& ranks) {
    return std::ranges::all_of(ranks, [&](int rank) { return parts[rank].empty(); });
  };
  const bool starts_elsewhere =
      world.broadcast(world.leads() && std::ranges::any_of(link.roster().ranks_by_node(), is_healthy));
  if (failure && starts_elsewhere) link.fail(FailureKind::HostFault, problem);
  if (failure) std::rethrow_exception(failure);
}

std::vector<Operation> Session::operations(const std::vector<std::vector<Operation>>& defaults) const {
  const auto is_supported = [&](Operation operation) {
    return backend->supports(operation == Operation(Op::Ring) ? Op::SendRecv : operation);
  };
  std::vector<Operation> all(kAllOps.begin(), kAllOps.end());
  for (std::size_t i = 0; i < kLinkTestNames.names.size(); ++i) all.emplace_back(static_cast<LinkTest>(i));
  all.emplace_back(AllToAllV());
  std::erase_if(all, [&](Operation operation) { return !is_supported(operation); });
  for (const Operation operation : options.operations) {
    if (is_supported(operation)) continue;
    std::vector<std::string> names;
    for (const Operation other : all) names.emplace_back(operation_name(other));
    throw InputError(fmt::format("--ops: the {} back end has no {}; choose from {}, or use another --backend",
                                 options.backend, operation_name(operation), join_words(names, "or")));
  }
  std::erase(all, Operation(AllToAllV()));  // It has settings of its own, so it runs only when it is named.
  if (world.size() % 2 == 1) std::erase_if(all, is_link_test);
  if (options.all_operations) return all;
  if (!options.operations.empty()) return options.operations;
  for (const std::vector<Operation>& choice : defaults) {
    if (std::ranges::find(all, choice.front()) != all.end()) return choice;
  }
  return {Op::SendRecv};
}

std::vector<Workload> Session::workloads(Operation operation, int group_ranks) const {
  const Workload kind{operation};
  if (kind.is_rooted() && options.root >= group_ranks) {
    throw InputError(fmt::format("-r {} is no rank of a group of {}", options.root, group_ranks));
  }
  const UnevenTraffic& uneven = options.uneven;
  if (operation == Operation(AllToAllV()) && !uneven.matrix.empty()) {
    if (std::cmp_greater(group_ranks, uneven.matrix.size())) {
      throw InputError(fmt::format("NCCL_TESTS_ALLTOALLV_MATRIX_FILE has {} rows, and there are {} ranks",
                                   uneven.matrix.size(), group_ranks));
    }
    const std::size_t needed = uneven.most_bytes(group_ranks, 0);
    if (options.range.least != options.range.most ||
        options.range.most.value_or(0) < std::max<std::size_t>(needed, 1)) {
      throw InputError(fmt::format(
          "with NCCL_TESTS_ALLTOALLV_MATRIX_FILE, -b and -e must be one size that holds a rank's data: -b {0} -e {0}",
          needed));
    }
  }
  const bool every_root = kind.is_rooted() && options.root == kEveryRoot;
  const int first_root = kind.is_rooted() ? std::max(0, options.root) : 0;
  std::vector<Workload> result;
  for (const DataType type : options.types) {
    for (const Reduction reduction : kind.reduces() ? options.reductions : std::vector{Reduction::Sum}) {
      if (kind.reduces() && !backend->supports(type, reduction)) continue;
      for (int root = first_root; root < (every_root ? group_ranks : first_root + 1); ++root) {
        result.push_back({operation, type, reduction, root, &uneven});
      }
    }
  }
  if (!result.empty()) return result;
  throw InputError(fmt::format("the {} back end cannot reduce {} with {} here; choose another -d or -o",
                               options.backend,
                               options.types.size() > 1 ? "any type" : kDataTypeNames.name(options.types[0]),
                               options.reductions.size() > 1 ? "any -o" : kReductionNames.name(options.reductions[0])));
}

std::vector<std::size_t> Session::fit_in_memory(std::vector<std::size_t> sizes) {
  const std::size_t wanted = sizes.back(), least = sizes.front();
  std::erase_if(sizes, [&](std::size_t size) { return size > memory_limit_; });
  const std::string room = fmt::format("free {} memory allows {} a rank", info.free_device_memory ? "GPU" : "host",
                                       format_size(Bytes(memory_limit_)));
  if (sizes.empty() && options.range.least) {
    throw InputError(fmt::format("-b {} does not fit: {}; lower it", format_size(Bytes(least)), room));
  }
  if (sizes.empty()) sizes = {std::bit_floor(memory_limit_)};
  if (sizes.back() < wanted && world.leads() && first_mention_of("memory")) {
    notes.notice(fmt::format("the sweep ends at {} instead of {}: {}", format_size(Bytes(sizes.back())),
                             format_size(Bytes(wanted)), room));
  }
  return sizes;
}

Run Session::empty_run(Operation operation, const std::vector<int>& members) const {
  Run run{.tool = "weft", .backend = options.backend, .on_gpus = runs_on_gpus_};
  if (const Op* op = std::get_if<Op>(&operation)) {
    run.op = *op;
  } else {
    run.test = operation_name(operation);
  }
  run.pattern = options.pattern;
  run.ranks = static_cast<int>(members.size());
  run.hosts = link.roster().hosts_of(members);
  run.nodes = static_cast<int>(run.hosts.size());
  if (info.avoids_nvlink_between_hosts && run.nodes > 1) run.nvlink_between_hosts = false;
  for (const int member : members) run.rank_info.push_back(rank_info[member]);
  return run;
}

void Session::begin_pattern(Operation operation, std::optional<int> rail_alone) const {
  if (recorder == nullptr) return;
  Run run = empty_run(operation, world.members());
  run.rank_info = {};
  run.rail = rail_alone;
  run.alone = rail_alone.has_value();
  recorder->begin(std::move(run));
}

void Session::describe(Run& run) const {
  const LoopOptions& loop = options.loop;
  run.versions = info.versions;
  run.versions["weft"] = weft_version();
  for (const auto& [key, value] : description_) run.settings[key] = value;
  run.settings["command"] = options.command;
  run.settings["average"] =
      kAverageNames.name(loop.average.value_or(kLinkTestNames.find(run.test) ? Average::Max : Average::Mean));
  run.settings["started"] = options.started;
  if (!info.device.empty()) run.settings["device"] = info.device;
  if (loop.iterations) run.settings["iterations"] = std::to_string(*loop.iterations);
  run.environment = options.environment;
  run.nccl = nccl;
  if (nccl && run.pattern == Pattern::All) read_logged_nvlink(*nccl, run);
}

HostDigests Session::learn_transport(const std::map<std::string, std::string>& description) {
  LogDigest own = digest_log(backend->take_log(), world.host_of(world.rank()));
  for (const auto& [name, value] : info.own_variables) own.facts.variables.erase(name);
  const std::vector<std::string> parts = world.gather(pack_digest(own));
  HostDigests latest;
  if (!world.leads()) return latest;
  for (const auto& [key, value] : description) description_[key] = value;
  for (const int rank : world.members()) {
    if (!parts[rank].empty()) latest[world.host_of(rank)].merge(unpack_digest(parts[rank]));
  }
  if (latest.empty()) return latest;
  NcclFacts facts = nccl ? *nccl : NcclFacts();
  for (auto& [host, digest] : latest) {
    merge_nccl_facts(facts, digest.facts);
    logs[host].merge(digest);
    digest.device_names = logs[host].device_names;  // NCCL names some devices only when it first finds them.
  }
  nccl = std::make_shared<const NcclFacts>(facts);
  if (link.roster().hosts.size() == 1) return latest;
  if (!facts.transport().empty()) description_["transport"] = facts.transport();
  const std::vector<std::string> on_sockets = facts.hosts_with(NcclSign::SocketNetwork);
  if (!on_sockets.empty() && first_mention_of("sockets")) {
    notes.warning(
        fmt::format("NCCL uses TCP sockets on {}, not RDMA. On InfiniBand, RoCE or EFA that is a fault, and many "
                    "times slower; 'weft check' finds the cause",
                    host_list_text(on_sockets)));
  }
  return latest;
}

void Session::announce_emulation(Operation operation) {
  const std::string kind(operation_name(operation).substr(0, operation_name(operation).find('_')));
  const auto rdma = description_.find("rdma");
  if (rdma == description_.end() || (rdma->second != "emulated" && rdma->second != kind + " emulated")) return;
  if ((kind == "write" || kind == "read") && first_mention_of(kind)) {
    notes.notice(fmt::format("RDMA {} is emulated here: the provider does it in software, not in the NIC", kind));
  }
}

node::TrafficMeter Session::start_meter() const {
  const Roster& roster = link.roster();
  const int machine = roster.machine_of[link.rank()];
  const bool is_first = std::ranges::find(roster.machine_of, machine) - roster.machine_of.begin() == link.rank();
  const bool counts = is_first && std::ranges::max(roster.machine_of) > 0;
  return {roster.host_of(link.rank()), counts ? node::read_nics() : std::vector<node::Nic>()};
}

std::vector<NicTraffic> Session::gather_traffic(const node::TrafficMeter& meter) {
  const Run own{.traffic = meter.read()};
  std::vector<NicTraffic> all;
  for (const std::string& part : world.gather(own.traffic.empty() ? "" : result_file_text({&own, 1}))) {
    if (part.empty()) continue;
    const std::vector<Run> theirs = parse_result_file(part, "a rank's counters");
    all.insert(all.end(), theirs.at(0).traffic.begin(), theirs.at(0).traffic.end());
  }
  return all;
}

}  // namespace weft::bench
