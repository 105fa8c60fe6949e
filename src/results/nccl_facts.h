#pragma once

// What NCCL's INFO and WARN lines say about a run. The facts grow with the number of hosts, not of lines.

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/collective.h"
#include "core/io/json_fwd.h"

namespace weft::results {

/// A kind of line that points to a cause.
enum class NcclSign {
  SocketNetwork,    ///< NCCL chose TCP.
  PluginMissing,    ///< No network plugin was found, which is normal on InfiniBand.
  PluginFailed,     ///< A plugin was loaded and could not start.
  NoVerbsDevice,    ///< No InfiniBand or RoCE device, which is normal on EFA.
  GdrDisabled,      ///< A NIC or the plugin says that GPUDirect RDMA is off.
  GdrEnabled,       ///< A NIC says that it is on.
  StagedInHost,     ///< A connection through a NIC, without GPUDirect RDMA.
  SharedMemory,     ///< A connection between two GPUs through host memory.
  NvlsFailed,       ///< The NVSwitch could not be set up for reductions.
  CompletionError,  ///< A transfer failed in the NIC.
  DuplicateGpu,     ///< Two ranks on one GPU.
  Warning,          ///< Any other WARN line.
  SimpleOnly,       ///< The network plugin says that LL and LL128 are unsafe here.
};
inline constexpr EnumNames<NcclSign, 13> kNcclSignNames{
    "sign",
    {"socket_network", "plugin_missing", "plugin_failed", "no_verbs_device", "gdr_disabled", "gdr_enabled",
     "staged_in_host", "shared_memory", "nvls_failed", "completion_error", "duplicate_gpu", "warning", "simple_only"}};

/// A WARN line, or an error that an exception quotes. What it means is looked up when a report is made, so that a
/// stored result gains from a later catalogue.
struct NcclWarning {
  std::string text;
  std::string source;   ///< NCCL's file and line: "transport/nvls.cc:254".
  std::string advice;   ///< What NCCL suggests in the lines that follow.
  bool raised = false;  ///< The call went on to return an error, as a backtrace or an exception shows.
  // These serve only while lines are read, and are not stored.
  std::string thread, peer;
  int kind = -1;  ///< Its place in the catalogue.
};

struct NcclHostFacts {
  std::string network;            ///< "IB", "AWS Libfabric", "Socket".
  std::optional<int> nics_found;  ///< RDMA devices.
  std::set<int> devices_used;     ///< NCCL's network devices that carry a connection. One may join several NICs.
  bool gdr_used = false;          ///< Some connection uses GPUDirect RDMA.
  int inits_started = 0, inits_completed = 0;
  std::map<NcclSign, std::string> signs;  ///< The first line of each kind, from "INFO" or "WARN" on.
  std::set<int> devices_direct;           ///< Those of `devices_used` with a connection that uses GPUDirect RDMA.
  std::set<int> nics_with_gdr, nics_without_gdr;  ///< As each NIC says of itself.
  std::set<std::string> addresses;                ///< Those by which other hosts' errors name it.
  std::vector<NcclWarning> warnings;              ///< The first few of each kind, in their order.

  [[nodiscard]] bool has(NcclSign sign) const { return signs.contains(sign); }
};

struct NcclFacts {
  std::map<std::string, std::string> versions;  ///< "nccl", "cuda", "cuda_driver", "aws-ofi-nccl", "libfabric".
  std::string instance_type;                    ///< As the AWS plugin names it: "p5.48xlarge".
  std::string provider;                         ///< libfabric's: "efa", "cxi", "tcp".
  std::string link_layer;                       ///< "IB" or "RoCE": that of most ports.
  std::optional<int> ranks, nodes;              ///< Of the largest communicator.
  std::optional<int> channels;                  ///< For collectives.
  std::optional<int> nic_groups;                ///< Devices that the plugin made by joining NICs.
  bool nvlink_spans_hosts = false;
  std::set<Algorithm> connected;                 ///< From NCCL 2.22 on, those that were used.
  std::map<double, Algorithm> chosen;            ///< By bytes per call, where NCCL_DEBUG_SUBSYS has TUNING.
  std::map<std::string, std::string> variables;  ///< Those that NCCL says were set, other than by the plugin.
  std::set<std::string> set_by_plugin;
  std::map<std::string, NcclHostFacts, std::less<>> hosts;
  bool made_progress = false;  ///< The job logged a training step, so its ranks had reached each other.

  /// What the next lines need to know of the earlier ones. It is not stored.
  struct ReadState {
    std::map<int, int> kept_of_kind;
    std::string last_host;      ///< Of the last warning.
    std::string quote_prefix;   ///< The launcher's prefix before "Last error:".
    int exception_lines = 0;    ///< How many more lines may belong to an exception from NCCL.
    int quote_lines = 0;        ///< How many more may be the warning that it quotes.
    bool awaits_quote = false;  ///< The rank that printed "Last error:" has printed nothing since.
  } reading;

  /// Adds the host if it is new. Past a limit, new hosts share the entry that has no name.
  NcclHostFacts& host_named(std::string_view name);

  [[nodiscard]] bool empty() const { return hosts.empty() && versions.empty(); }
  [[nodiscard]] std::vector<std::string> hosts_where(const std::function<bool(const NcclHostFacts&)>& test) const;
  /// Whether any connection goes through a NIC.
  [[nodiscard]] bool uses_nics() const;
  [[nodiscard]] int most_nics_found() const;
  /// The hosts that logged this kind of line.
  [[nodiscard]] std::vector<std::string> hosts_with(NcclSign sign) const;
  /// One such line, with its host; empty if there is none.
  [[nodiscard]] std::string example(NcclSign sign) const;
  /// For people: "AWS Libfabric (efa), GPUDirect RDMA", "Socket (TCP)". Empty when no line named the network.
  [[nodiscard]] std::string transport() const;
};

/// The parts of `host:pid:tid [gpu] NCCL INFO text`.
struct NcclLine {
  std::string_view before;  ///< A launcher's prefix, or other output that the line broke into.
  std::string_view host;    ///< Empty if a paste left it out.
  std::string_view text;
  bool is_warning = false;
  std::string_view thread;  ///< "pid:tid".
  std::string_view source;  ///< What a WARN line has after the GPU: NCCL's file and line.
};

std::optional<NcclLine> split_nccl_line(std::string_view line);
void read_nccl_line(const NcclLine& line, NcclFacts& facts);
/// The line `NCCL version X+cudaY`, which NCCL also prints without INFO. False for any other.
bool read_nccl_version(std::string_view line, NcclFacts& facts);

/// Takes in one line of NCCL's output, with or without a launcher's prefix. False if it is not one of NCCL's.
bool read_nccl_line(std::string_view line, NcclFacts& facts);

/// Takes in a line of the application's, which may quote one of NCCL's errors, as PyTorch's exceptions do.
void read_application_line(std::string_view line, NcclFacts& facts);

/// Keeps the warning unless the host has enough like it.
void add_nccl_warning(NcclFacts& facts, std::string_view host, NcclWarning warning);

/// Adds what another rank logged.
void merge_nccl_facts(NcclFacts& facts, const NcclFacts& other);

// The result file's form, in which ranks also exchange facts. Reading skips unknown keys and values of the wrong type.
Json nccl_facts_json(const NcclFacts& facts);
NcclFacts nccl_facts_from_json(const Json& json);

}  // namespace weft::results
