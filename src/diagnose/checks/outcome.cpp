#include <algorithm>

#include "diagnose/checks/checks.h"
#include "diagnose/checks/first_errors.h"
#include "results/nccl_facts.h"
#include "results/readers/scan.h"
#include "results/rehearsal.h"

namespace weft::diagnose {
namespace {

constexpr const char* kRunWithLogging =
    "Run it again with NCCL's logging, as in `NCCL_DEBUG=INFO srun -w {hosts} weft bench`: the first WARN line names "
    "the "
    "cause.";

/// Words that a failure's message may hold, and what to do about it. The first match counts.
constexpr std::pair<std::string_view, const char*> kStepsAfterFailure[] = {
    {"output has been blocked",
     "No host is at fault. Send the output to a local file, as in `srun -w {hosts} weft bench > /tmp/bench.txt`."},
    {"out of memory", "Run `srun -w {hosts} nvidia-smi` to see what holds the GPUs' memory, or lower -e."},
    {"TIME LIMIT",
     "If it was slow and not stuck, raise the time limit. If not, run `NCCL_DEBUG=INFO srun -w {hosts} weft bench`."},
    {"CUDA failure", "Run `srun -w {hosts} weft check`, and `srun -w {hosts} dmesg -T` for Xid lines."},
    {"ends before",
     "If the log is whole, the run hung or was killed. Run `NCCL_DEBUG=INFO srun -w {hosts} weft bench --timeout 60s`, "
     "which names a host that stops answering."},
    {"remote process",
     "The host that reports this is often the victim. Run `srun -w {hosts} weft check`, then `NCCL_DEBUG=INFO srun -w "
     "{hosts} weft bench`."}};

std::string step_after_failure(const results::Run& run) {
  if (!run.silent_hosts.empty())
    return "Run `srun -w {hosts} weft check` and `srun -w {hosts} dmesg -T`, then drain it until it is repaired.";
  for (const auto& [words, step] : kStepsAfterFailure) {
    if (results::scan::has(run.failure, words)) return step;
  }
  return run.log ? kRunWithLogging : "Run `srun -w {hosts} weft check`, then measure again.";
}

/// Whether the run stopped without a word before its first result, on one host whose GPUs are joined only by PCIe.
bool hung_on_pcie(const results::Run& run) {
  const bool is_silent =
      results::scan::has_any(run.failure, {"ends before", "TIME LIMIT", "CANCELLED", "Test timeout"});
  return is_silent && run.rows.empty() && !run.rehearsal && run.nodes == 1 && run.ranks > 1 && !shares_gpus(run) &&
         is_pcie_card(device_name(run));
}

/// Names the hosts of a pair, since a report may hold thousands of pairs.
std::string title_with_hosts(const results::Run& run) {
  return run.hosts.size() == 2 ? test_name(run) + " between " + join_words(run.hosts, "and") : run_title(run);
}

std::string rehearsal_progress(const results::Rehearsal& rehearsal) {
  const auto steps = std::ssize(rehearsal.steps.back().times);
  return steps == 0 ? "before its first step had ended" : "after " + counted(steps, "step");
}

void check_completion(const results::Run& run, FindingList& findings) {
  if (run.complete || (run.log && run.log->is_excerpt)) return;
  const std::string progress = run.rehearsal      ? rehearsal_progress(*run.rehearsal)
                               : run.rows.empty() ? "before its first result"
                                                  : "after " + format_size(run.rows.back().size);
  const results::Run* const alone = &run;
  const JobErrors errors = errors_of_job({&alone, 1});
  // A host that stopped for its configuration, or for the job's mistake, is no worse than the others.
  const bool is_excused = std::ranges::any_of(errors.first, [](const LoggedError& error) {
    return error.role == results::FailureRole::Cause && !error.kind->code->excludes_host;
  });
  const std::vector<std::string> silent = is_excused ? std::vector<std::string>() : run.silent_hosts;
  std::vector<std::string> stuck;
  if (run.nccl)
    stuck = run.nccl->hosts_where([](const auto& host) { return host.inits_started > host.inits_completed; });

  std::string subject = join(silent, " "), message = "A run{ on hosts} did not finish.", step = step_after_failure(run);
  if (!silent.empty()) {
    message = fmt::format("A run did not finish, because {} failed or stopped answering.", hosts_text(silent));
  } else if (errors.is_explained()) {
    subject = "with a cause";
    step = "Fix the error that NCCL reports, then run `srun -w {hosts} weft bench`.";
  } else if (hung_on_pcie(run)) {
    subject = "on PCIe";
    message =
        "A run hung before its first result, most likely because peer-to-peer access between its PCIe GPUs is blocked "
        "by the IOMMU, ACS or the driver.";
    step =
        "Run `NCCL_P2P_DISABLE=1 srun -w {hosts} weft bench`. If that passes, turn ACS off, boot with iommu=pt or turn "
        "the IOMMU off, and update the driver.";
  } else if (!stuck.empty() && errors.first.empty()) {
    subject = "in initialization";
    message = "A run did not finish, because NCCL's initialization began and never ended on " + hosts_text(stuck) + ".";
    step =
        "Run `srun -w {hosts} ip -br address`, and set NCCL_SOCKET_IFNAME to an interface on which the hosts reach "
        "each "
        "other. See that every rank was started, and that no firewall is in the way.";
  }
  auto finding = findings.add("incomplete_run", Severity::Error, subject);
  finding.blames(silent)
      .involves(silent.empty() ? run.hosts : silent)
      .says(message)
      .evidence("{} stopped {}: {} ({})", run.rail ? run_title(run) : title_with_hosts(run), progress,
                errors.is_explained() ? without_debug_advice(run.failure) : run.failure, run_place(run))
      .next_step(step);
  if (!stuck.empty()) finding.evidence("NCCL's set-up began and never ended on {}", hosts_text(stuck));
}

std::string wrong_rehearsed_data(const results::Rehearsal& rehearsal) {
  if (rehearsal.wrong.empty()) return "";
  const auto& [name, rank, elements] = rehearsal.wrong.front();
  const auto others = std::ssize(rehearsal.wrong) - 1;
  return fmt::format("{} of {} on rank {}{}", counted(elements, "wrong element"), name, rank,
                     others > 0 ? ", and more in " + counted(others, "other check") : "");
}

void check_data(const results::Run& run, FindingList& findings) {
  std::size_t sizes = 0;
  std::string first = run.rehearsal ? wrong_rehearsed_data(*run.rehearsal) : "";
  for (const results::Row& row : run.rows) {
    const auto wrong = wrong_elements(row);
    if (wrong > 0 && sizes++ == 0)
      first = fmt::format("{} at {}", counted(wrong, "wrong element"), format_size(row.size));
  }
  if (sizes > 1) first += fmt::format(", and more at {}", counted(sizes - 1, "other size"));
  if (sizes == 0 && run.log && run.log->failed_checks > 0) first = counted(run.log->failed_checks, "failed check");
  if (first.empty()) return;
  // Wrong data does not say which of several hosts made it.
  findings.add("wrong_results", Severity::Error)
      .blames(run.nodes == 1 ? run.hosts : std::vector<std::string>())
      .involves(run.hosts)
      .says("Wrong data arrived{ on hosts}. Training here would be corrupted without any error.")
      .evidence("{}: {} ({})", title_with_hosts(run), first, run_place(run))
      .next_step(
          "Find the host with `srun -w {hosts} weft bench --pattern nodes`, then `--pattern pairs`, and look for ECC "
          "and Xid errors on it. If NCCL_PROTO forces LL128, unset it.");
}

void check_standalone(const results::Run& run, FindingList& findings) {
  if (!run.log || run.log->standalone == results::Standalone::No) return;
  const bool certain = run.log->standalone == results::Standalone::Yes;
  const std::string sign =
      run.log->copies > 1
          ? fmt::format("{} processes print a banner, which under MPI only rank 0 does", run.log->copies)
          : "one of several runs that each start at rank 0, on " + hosts_text(run.hosts);
  findings.add("standalone_ranks", certain ? Severity::Error : Severity::Info)
      .involves(run.hosts)
      .says(certain ? "Each process ran a benchmark of its own, so nothing between them was measured."
                    : "The same benchmark ran on each host by itself. If that was one job, its ranks never met.")
      .evidence("{} ({})", sign, run_place(run))
      .next_step(
          "Build nccl-tests with MPI=1, and start it with the launcher of that MPI: `srun -w {hosts} --mpi=pmix "
          "all_reduce_perf`.");
}

}  // namespace

void check_outcome(const results::Run& run, FindingList& findings) {
  check_standalone(run, findings);
  check_completion(run, findings);
  check_data(run, findings);
}

}  // namespace weft::diagnose
