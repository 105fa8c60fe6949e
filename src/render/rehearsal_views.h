#pragma once

// Views of rehearsals, for `rehearse` and for `report`.

#include <span>
#include <string>
#include <vector>

#include "api/training/rehearse.h"
#include "core/io/json_fwd.h"
#include "render/table.h"

namespace weft::render {

class HtmlPage;

std::string text_view(const api::RehearseRecord& record);
Json json_view(const api::RehearseRecord& record);
/// That of the fastest layout which has one. The record must have at least one.
std::string timeline_trace(const api::RehearseRecord& record);

// The parts of a report. Each is empty if it has no rehearsal.

/// With many layouts, only the fastest is shown in full, unless `all_rows`.
std::string rehearsals_text(const diagnose::Report& report, bool all_rows);
/// The fastest first.
Json rehearsals_json(const diagnose::Report& report);
void add_rehearsal_sections(HtmlPage& page, const diagnose::Report& report);

// What those are built from.

/// The rehearsals of one launch.
struct Ranking {
  struct Place {
    const results::Run* run = nullptr;
    std::size_t planned = 0;  ///< Its place in the launch, which is the planner's order.
  };
  std::vector<Place> places;  ///< The fastest first, and those without a step last.
};

std::vector<Ranking> rehearsal_rankings(const diagnose::Report& report);
Table ranking_table(const Ranking& ranking);
/// Which plan measured fastest, and which others cannot be told from it.
std::string ranking_remark(const Ranking& ranking);

Table rehearsal_facts_table(const results::Run& run);
/// For compute and for each kind of traffic, the rank or the group that took longest.
Table rehearsal_work_table(const results::Run& run);
/// Each process group, or of many those that lost most time, unless `all_rows`.
Table rehearsal_groups_table(const results::Run& run, bool all_rows);
/// What the times of those two tables are.
std::string rehearsal_work_caption(const results::Run& run);

/// A host's traffic during a step, from its NICs' counters.
struct HostTraffic {
  std::string host;
  BytesPerSecond sent, received;
  std::optional<double> utilization;  ///< The busier direction's share of the line rate.
};

std::vector<HostTraffic> rehearsal_host_traffic(const results::Run& run);

}  // namespace weft::render
