#pragma once

// Judges the runs of `weft rehearse`, and compares them between two results.

#include <set>

#include "diagnose/comparison.h"
#include "diagnose/finding_list.h"
#include "diagnose/report.h"
#include "results/rehearsal.h"

namespace weft::diagnose {

/// Names slow hosts, paths and groups, and says why a step is slower than predicted. Marks the runs that it could
/// judge. It comes after the check of the GPUs, whose findings explain a slow step too.
void check_rehearsals(Report& report, FindingList& findings);

/// The verdict's line for judged rehearsals without a problem. Empty if the report has none.
std::string rehearsals_summary(const Report& report);

/// Fills `Comparison::steps`. Returns the titles of the steps that only the base has.
std::vector<std::string> compare_rehearsals(std::span<const results::Run> base, std::span<const results::Run> next,
                                            Comparison& comparison, FindingList& findings);
void report_missing_steps(std::span<const std::string> titles, Severity severity, Comparison& comparison,
                          FindingList& findings);

/// "ranks 0, 2, 4 on gpu[01-03]"
std::string group_text(const results::Run& run, const results::RehearsedGroup& group);
/// Each once, in the order of the ranks.
std::vector<std::string> hosts_of_ranks(const results::Run& run, std::span<const int> ranks);

// The parts of `check_rehearsals`.

/// What a launch's link probes mean for its steps.
struct LinkOutcome {
  bool has_fault = false;     ///< A finding names it, and it explains a slow step.
  bool is_unsettled = false;  ///< Some are slow, and were never run alone.
};

/// Judges the run's link probes, and adds to `outcome`.
void check_probed_links(const results::Run& run, Report& report, LinkOutcome& outcome, FindingList& findings);
/// Names the groups that are slower than their peers, and the cause of a step that is slower than predicted.
/// `explained` are the hosts that other findings name as slow, or as the ends of a slow path.
void check_rehearsed_step(const results::Run& run, double tolerance, const std::set<std::string>& explained,
                          bool has_link_fault, FindingList& findings);
/// "dp all-reduce of ranks 0-3 on gpu[01-04] took 2.1 s in a step, and 0.5 s was predicted"
std::string group_evidence(const results::Run& run, const results::RehearsedTraffic& traffic,
                           const results::RehearsedGroup& group);

}  // namespace weft::diagnose
