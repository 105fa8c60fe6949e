#pragma once

// Every code that a finding can have. Scripts match on these names, so they are never renamed or removed.
// To add one, give it a line here, a test that provokes it, and a row in docs/.

#include <array>
#include <string_view>

#include "core/error.h"
#include "core/text.h"

namespace weft {

struct FindingKind {
  std::string_view name, meaning;
  /// As a warning or an error, it makes a report's verdict `failed` rather than `degraded`.
  bool fails_run = false;
  /// A report lists the finding's hosts among those that jobs should avoid.
  bool excludes_host = false;
  /// It slows a run in a way that a calibration would mistake for the speed of the hardware.
  bool taints_calibration = false;
  /// Even as a note, it makes a verdict that would be `healthy` into `unknown`.
  bool lacks_evidence = false;
};

inline constexpr auto kFindingKinds = std::to_array<FindingKind>({
    // How a run ended.
    {.name = "incomplete_run", .meaning = "A run died or hung", .fails_run = true, .excludes_host = true},
    {.name = "wrong_results", .meaning = "Wrong data arrived", .fails_run = true, .excludes_host = true},
    {.name = "standalone_ranks", .meaning = "Each process ran a benchmark of its own", .fails_run = true},
    // Causes that NCCL's lines, the environment or NIC counters show.
    {"socket_fallback", "NCCL sends over TCP rather than RDMA"},
    {"plugin_failed", "NCCL's network plugin did not start"},
    {.name = "gdr_disabled", .meaning = "GPUDirect RDMA is off", .taints_calibration = true},
    {.name = "missing_nics", .meaning = "Some NICs are absent or idle", .taints_calibration = true},
    {.name = "p2p_disabled", .meaning = "A node's GPUs talk through host memory", .taints_calibration = true},
    {.name = "harmful_setting", .meaning = "A variable costs speed or breaks runs", .taints_calibration = true},
    {"restrictive_setting", "A variable narrows NCCL's choices"},
    {"nic_errors", "A NIC's error counters are rising or high"},
    // Why NCCL failed. The entries of data/failures name these.
    {.name = "nvls_failed", .meaning = "The NVSwitch could not be set up for reductions", .fails_run = true},
    {.name = "transfer_errors", .meaning = "Transfers failed in the NIC", .fails_run = true},
    {.name = "duplicate_gpu", .meaning = "Two ranks were given the same GPU", .fails_run = true},
    {.name = "host_setup", .meaning = "A host's limits, drivers or services stop NCCL", .fails_run = true},
    {.name = "network_setup", .meaning = "Hosts cannot connect as they are configured", .fails_run = true},
    {.name = "application_error", .meaning = "The job uses NCCL or CUDA wrongly", .fails_run = true},
    {.name = "out_of_memory", .meaning = "A GPU or a host ran out of memory", .fails_run = true},
    {.name = "nccl_error", .meaning = "NCCL failed, and its lines do not settle why", .fails_run = true},
    {.name = "gpu_fault", .meaning = "A GPU or its NVLink failed", .fails_run = true, .excludes_host = true},
    {.name = "nic_fault", .meaning = "A network adapter failed", .fails_run = true, .excludes_host = true},
    {.name = "peer_unreachable", .meaning = "One host stopped answering", .fails_run = true, .excludes_host = true},
    {.name = "link_down", .meaning = "A NIC's port went down during a run", .excludes_host = true},
    {"nccl_warning", "NCCL warned of something that need not stop it, or that weft does not know"},
    // Why a training job ended, and what its hosts logged.
    {.name = "rank_stalled", .meaning = "A rank stopped, and the others waited for it", .fails_run = true},
    {.name = "rank_crashed", .meaning = "A rank's process ended by an error or a signal", .fails_run = true},
    {.name = "collective_mismatch", .meaning = "Ranks called different collectives", .fails_run = true},
    {.name = "job_hung", .meaning = "A job hung, and its files do not settle why", .fails_run = true},
    {.name = "job_crashed", .meaning = "A job crashed, and its files do not settle why", .fails_run = true},
    {.name = "time_limit", .meaning = "The scheduler ended a job at its time limit", .fails_run = true},
    {.name = "job_cancelled", .meaning = "A job was cancelled or preempted", .fails_run = true},
    {.name = "node_failed", .meaning = "The scheduler lost a node", .fails_run = true, .excludes_host = true},
    {"rank_lagging", "Some ranks were behind the others, or slow to answer, when asked once"},
    {"dcgm_warning", "A test of DCGM's passed with a warning"},
    {"gpu_xid", "The GPU driver logged an event that need not be a fault of the hardware"},
    // Speed, compared with the model.
    {.name = "below_expected", .meaning = "A run is slower than its cluster should be", .excludes_host = true},
    {"headroom", "A run is in the healthy range, but could be faster"},
    {"above_expected", "A run is much faster than its cluster should be"},
    {"above_line_rate", "A run is faster than the cluster's NICs allow"},
    {.name = "slow_for_hardware", .meaning = "A run has the rate of TCP, on RDMA hardware", .lacks_evidence = true},
    // Speed, compared with peers or with the run's other sizes.
    {.name = "slow_node", .meaning = "A host is slower than its peers", .excludes_host = true},
    {.name = "throttled_gpu", .meaning = "A GPU is throttled, or slower than its peers", .excludes_host = true},
    {"faster_peer", "One part is so much faster than all others that they may be slow"},
    {"slow_link", "Two hosts are slow only with each other"},
    {"slow_rail", "A rail is slower than the others"},
    {"rails_interfere", "Rails slow each other down"},
    {"node_groups", "The hosts fall into groups with a bottleneck between them"},
    {"uneven_pairs", "Many pairs are slow, in no pattern"},
    {"bandwidth_collapse", "Some sizes are far slower than the run's other sizes"},
    {"scaling_break", "Bandwidth drops as the job grows"},
    // A rehearsed step.
    {"slow_group", "A process group is slower than the others like it, even by itself"},
    {"congestion", "Transfers slow each other more than the model predicts"},
    // A training job's profiler traces.
    {"straggler", "The other ranks of a job wait for a slow one"},
    // What keeps a verdict from being healthy, though it is no fault.
    {.name = "input_unread", .meaning = "Part of the input could not be read", .lacks_evidence = true},
    {.name = "hosts_unmeasured", .meaning = "Some of the expected hosts were not measured", .lacks_evidence = true},
    {.name = "nics_untested", .meaning = "NVLink carried the traffic between hosts", .lacks_evidence = true},
    {.name = "beyond_model", .meaning = "A run is slow where the model cannot be trusted", .lacks_evidence = true},
    // weft compare
    {"regression", "An operation got slower"},
    {"runs_missing", "The new results lack an operation or hosts that the base has"},
    {"sizes_not_compared", "The new results lack the base's largest sizes"},
    // weft predict
    {"not_calibrated", "The prediction rests on data sheets"},
    {"beyond_calibration", "The job is larger than any run of the calibration"},
    {"not_measured", "The prediction depends on something that the calibration did not measure"},
    {"nodes_down", "The placement skips nodes that are listed as down"},
    {"mpi_algorithm", "An MPI library may choose another algorithm"},
    // weft check
    {"missing_gpus", "The node has fewer GPUs than its description"},
    {"extra_gpus", "The node has more GPUs than its description"},
    {"wrong_gpu", "A GPU is of another model or memory size"},
    {"hidden_gpus", "The job cannot open every GPU"},
    {"gpu_driver", "The GPU driver is missing or does not answer"},
    {"gpu_lost", "A GPU does not answer"},
    {"gpu_memory_errors", "A GPU has uncorrected memory errors, or a pending or failed row remap"},
    {"gpu_partitioned", "MIG is on"},
    {"gpu_power_limit", "A GPU's power limit is below its default"},
    {"nvlink_down", "A GPU has too few active NVLinks"},
    {"fabric_manager", "A GPU has not joined the NVSwitch fabric"},
    {"pcie_narrow", "A PCIe link is below its full width"},
    {"pcie_slow", "A PCIe link is below its full speed"},
    {"nic_down", "A NIC's port is down"},
    {"slow_nic", "A NIC's port is below its rate"},
    {"nic_driver", "A NIC has no driver"},
    {"nic_access", "The job cannot open the RDMA devices"},
    {"missing_provider", "libfabric lacks the provider for the NICs"},
    {"missing_plugin", "NCCL's network plugin is missing or does not load"},
    {"locked_memory", "The locked-memory limit is too low for RDMA"},
    {"nodes_differ", "The nodes differ in hardware, versions or settings"},
    // The pages of weft plan and weft explore.
    {"interrupted", "The search was stopped early"},
});

/// A row of `kFindingKinds`. A literal is looked up by the compiler, so a misspelt code does not build.
class FindingCode {
 public:
  consteval FindingCode(const char* name) : FindingCode(parse(name)) {}  // NOLINT(google-explicit-constructor)

  /// For a name that is only known at run time. Throws InputError.
  static constexpr FindingCode parse(std::string_view name) {
    for (const FindingKind& kind : kFindingKinds) {
      if (kind.name == name) return FindingCode(kind);
    }
    throw InputError("unknown finding code " + in_quotes(name));
  }

  constexpr const FindingKind* operator->() const { return kind_; }
  friend constexpr bool operator==(FindingCode a, FindingCode b) { return a->name == b->name; }

 private:
  constexpr explicit FindingCode(const FindingKind& kind) : kind_(&kind) {}

  const FindingKind* kind_;
};

}  // namespace weft
