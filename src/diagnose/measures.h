#pragma once

// Small questions about a run that several analyses ask.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "results/record.h"

namespace weft::diagnose {

/// The bus bandwidth, or size over time for a test that has none. Of the printed numbers, the most precise is used.
BytesPerSecond rate_of(const results::Run& run, Bytes size, const results::Timing& timing);
inline BytesPerSecond rate_of(const results::Run& run, const results::Row& row) {
  return rate_of(run, row.size, row.out_of_place);
}
/// The time, from the bandwidth where that was printed with more digits.
Seconds exact_time(Bytes size, const results::Timing& timing);

/// The shorter time of the row's two placements. One can be slow by accident, as the first row of a run often is.
Seconds better_time(const results::Row& row);

/// A run's rows, cut wherever the sizes start over: for the next cycle, data type or reduction.
std::vector<std::span<const results::Row>> sweeps_of(const results::Run& run);

/// The first row of the largest size. Null if no row has a size and a time.
const results::Row* largest_row(const results::Run& run);
/// The row of that size, give or take the rounding to a multiple of the rank count.
const results::Row* row_near(const results::Run& run, Bytes size);

/// The most wrong elements in either placement.
std::int64_t wrong_elements(const results::Row& row);

/// "all_reduce", "osu_bw".
std::string test_name(const results::Run& run);
/// "all_reduce on 16 ranks, 2 nodes".
std::string run_title(const results::Run& run, std::optional<int> nodes = std::nullopt);
/// "job.log:12", for evidence.
std::string run_place(const results::Run& run);

/// How many nodes the run's ranks fill, unless that does not come out even or the log contradicts it.
std::optional<int> nodes_if_full(const results::Run& run, int ranks_per_node);

/// Whether `weft tune` forced its algorithm and protocol. Its speed then says nothing of the cluster's health.
bool is_forced(const results::Run& run);

/// Whether it is one of the runs between two hosts of which surveys are made.
inline bool is_pair_run(const results::Run& run) {
  return run.hosts.size() == 2 && run.nodes.value_or(2) == 2 && !run.rail && !run.groups && !is_forced(run) &&
         !run.rehearsal;
}

/// Whether a ring of sends leaves a node more than once. The model assumes that it visits the ranks node by node.
bool sends_in_other_order(const results::Run& run, int nodes);

/// Logs often have a domain that Slurm's names lack, and the other way round. An address is kept whole.
std::string_view short_host_name(std::string_view host);

/// The name of the run's GPUs; empty if it has none or does not say.
std::string device_name(const results::Run& run);
/// Ranks that take turns on one GPU say nothing about hardware.
bool shares_gpus(const results::Run& run);

}  // namespace weft::diagnose
