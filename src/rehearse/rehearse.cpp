#include "rehearse/rehearse.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "core/unit_text.h"
#include "diagnose/rehearsal/links.h"
#include "diagnose/rehearsal/step_time.h"
#include "diagnose/rehearsal/thresholds.h"
#include "diagnose/report.h"
#include "parallel/job_text.h"
#include "rehearse/link_survey.h"
#include "rehearse/placement.h"

namespace weft::rehearse {
namespace {
using namespace bench;
using namespace results;

/// A probe of a link sends its bytes in messages of at most this size.
constexpr std::size_t kLargestProbeMessage = std::size_t{64} << 20;
/// No time-out should end a search or a simulation, which wait for no other rank.
constexpr Seconds kGraceToPlan{3600};
/// Perfetto is of no use with many more.
constexpr std::size_t kMostTimelineRanks = 64;

/// The size of each of the two buffers that all of a rank's transfers share. Throws InputError if they do not fit.
std::size_t needed_buffer(const Session& session, const std::vector<ScriptedStep>& steps) {
  std::size_t needed = std::min(kLargestProbeMessage, session.largest_buffer());
  for (const ScriptedStep& step : steps) {
    const StepScript& script = step.scripts.back();
    const std::size_t bytes = call_bytes(Op::AllToAll, script.largest_size(), session.world.size(), DataType::Float);
    needed = std::max(needed, bytes);
    if (bytes <= session.largest_buffer()) continue;
    throw InputError(fmt::format(
        "the buffers do not fit: the largest transfer of '{}' is {}, and free {} memory allows {} a rank. Free some "
        "memory, or split the model further, with more --tp or --pp or a smaller --micro-batch",
        parallel::layout_summary(script.layout()), format_size(script.largest_size()),
        session.info.free_device_memory ? "GPU" : "host", format_size(Bytes(session.largest_buffer()))));
  }
  return needed;
}

/// All ranks. Each has worked out the steps from its own files, and ranks that disagree would hang.
void require_same_steps(Session& session, const std::vector<ScriptedStep>& steps) {
  std::string tasks;
  for (const ScriptedStep& step : steps) {
    for (const StepScript& script : step.scripts) {
      tasks += pack(script.order());
      for (const TrafficKind& kind : script.traffic()) tasks += pack(kind.bytes);
    }
  }
  const std::vector<std::string> parts = session.world.gather(pack(fingerprint(tasks)));
  const auto other = std::ranges::find_if(parts, [&](const std::string& part) { return part != parts.front(); });
  if (!session.world.leads() || other == parts.end()) return;
  throw InputError(
      fmt::format("{} works out another step than rank 0; see that all hosts have the same model and cluster files",
                  session.link.roster().describe({static_cast<int>(other - parts.begin())})));
}

/// The ranks that reach each other without a NIC.
std::vector<std::vector<int>> islands_of(const Session& session, const parallel::Job& job, const StepScript& script,
                                         bool is_described) {
  const int size = script.layout().gpus_per_domain.value_or(job.cluster.domain_size());
  if (!is_described || size >= job.gpus) return session.link.roster().ranks_by_node();
  std::vector<std::vector<int>> islands((job.gpus + size - 1) / size);
  for (int rank = 0; rank < job.gpus; ++rank) islands[rank / size].push_back(rank);
  return islands;
}

/// All ranks.
std::vector<LinkProbe> probe_links(RankEngine& engine, const parallel::Job& job, const StepScript& script,
                                   bool is_described) {
  struct Probe {
    ProbeHop hop;
    Bytes bytes;
  };
  const int rank = engine.session.world.rank();
  const auto obey = [&](const std::vector<Probe>& probes) {
    Program program;
    for (const auto& [hop, bytes] : probes) {
      if (hop.from != rank && hop.to != rank) continue;
      const double messages =
          std::ceil(bytes.value() / static_cast<double>(std::min(kLargestProbeMessage, engine.buffer_bytes)));
      const auto size = static_cast<std::size_t>(bytes.value() / messages);
      program = repeated_transfer(program_message(hop.from + hop.to - rank, hop.from == rank, size),
                                  static_cast<int>(messages));
    }
    const std::vector<Seconds> ends = engine.time(program, {}, "timing the links between hosts");
    std::vector<Seconds> times;
    for (std::size_t i = 0; !ends.empty() && i < probes.size(); ++i) times.push_back(ends[probes[i].hop.to]);
    return times;
  };
  std::vector<LinkProbe> links;
  engine.follow_rank_zero<Probe>(obey, [&](const auto& give) {
    const auto measure = [&](const std::vector<ProbeHop>& hops, Bytes bytes) {
      std::vector<Probe> probes;
      probes.reserve(hops.size());
      for (const ProbeHop hop : hops) probes.push_back({hop, bytes});
      return give(probes);
    };
    const auto expect = [&](ProbeHop hop, Bytes bytes) -> std::optional<BytesPerSecond> {
      if (!is_described) return std::nullopt;
      return script.network().send(hop.from, hop.to, bytes).uncontended_rate();
    };
    if (engine.session.shares_gpus()) return;
    const bool by_default =
        engine.session.info.free_device_memory && !job.cluster.achieved.contains(cluster::FittedParameter::PeerRate);
    links = survey_links({islands_of(engine.session, job, script, is_described), measure, expect, by_default});
  });
  return links;
}

/// All the ranks of a small job. Of a large one, the first of each stage, and then those of the slowest groups.
std::vector<int> timeline_ranks(const Rehearsal& record) {
  std::set<int> ranks, stages;
  const auto add = [&](int rank) {
    if (ranks.size() < kMostTimelineRanks) ranks.insert(rank);
  };
  for (int rank = 0; rank < std::ssize(record.compute); ++rank) {
    if (stages.insert(record.compute[rank].stage).second || record.compute.size() <= kMostTimelineRanks) add(rank);
  }
  std::vector<const RehearsedTraffic*> kinds;
  for (const RehearsedTraffic& traffic : record.traffic) kinds.push_back(&traffic);
  std::ranges::stable_sort(kinds, {}, [](const RehearsedTraffic* traffic) {
    return traffic->predicted - diagnose::slowest_group(*traffic).measured;
  });
  for (const RehearsedTraffic* traffic : kinds) std::ranges::for_each(diagnose::slowest_group(*traffic).ranks, add);
  return {ranks.begin(), ranks.end()};
}

Rehearsal unmeasured_record(const parallel::Job& job, const ScriptedStep& step, const std::string& mismatch) {
  Rehearsal record{parallel::job_summary(job), parallel::layout_as_flags(step.scripts.back().layout()),
                   job.cluster.name,           !job.cluster.calibrated_from.empty(),
                   job.cluster.line_rate(),    mismatch,
                   step.micro_batches,         step.predicted};
  record.layout_summary = parallel::layout_summary(step.scripts.back().layout());
  for (const StepScript& script : step.scripts) record.steps.push_back({script.micro_batches(), script.predicted()});
  return record;
}

Run empty_rehearsal(const Session& session) {
  Run run = session.empty_run(Op::SendRecv, session.world.members());
  run.op.reset();
  run.test = kRehearsalTest;
  return run;
}

void announce_layout(Session& session, const ScriptedStep& step, int steps, std::string_view place) {
  Seconds time;
  for (const StepScript& script : step.scripts) time += script.predicted() * steps;
  session.notes.show(
      {Note::Kind::Notice, fmt::format("rehearsing {}{}; its steps should take {}", place,
                                       parallel::layout_summary(step.scripts.back().layout()), format_duration(time))});
}

/// All ranks. `survey` is called before the steps and after them, and may set the record's links.
void rehearse_layout(RankEngine& engine, const RehearsalOptions& options, const ScriptedStep& step, Rehearsal record,
                     const std::function<void(Rehearsal&)>& survey) {
  Session& session = engine.session;
  std::vector<NicTraffic> counters;
  const auto save = [&] {
    if (session.recorder == nullptr) return;
    session.recorder->amend_and_save([&](Run& run) {
      session.describe(run);
      run.traffic = counters;
      run.rehearsal = std::make_shared<Rehearsal>(record);
    });
  };
  save();
  survey(record);
  save();
  LayoutRun run(engine, step);
  session.link.fail_on_error([&] {
    run.check_data(record);
    session.learn_transport({});
    save();
    counters = run.run_steps(options.steps, record, save);
    save();
    run.run_solos(record);
    save();
    survey(record);
    save();
    if (!options.on_timeline) return;
    std::vector<RankTimeline> timelines = run.gather_timelines(timeline_ranks(record));
    if (session.world.leads()) options.on_timeline(std::move(timelines));
  });
  session.link.set_activity("disconnecting", Session::kGraceToSetUp);
}

}  // namespace

void require_ranks(const parallel::Job& job, int ranks) {
  if (ranks == job.gpus) return;
  throw InputError(
      fmt::format("the job has {}, and {} {} started; start one rank for each GPU, or give --gpus {} and a "
                  "layout for that many",
                  counted(job.gpus, "GPU"), counted(ranks, "rank"), ranks == 1 ? "was" : "were", ranks));
}

void rehearse_layouts(Session& session, const RehearsalOptions& options) {
  require_ranks(options.job, session.world.size());
  const Roster& roster = session.link.roster();
  const parallel::Job job = placed_job(options.job, roster);
  session.link.set_activity("planning", kGraceToPlan);
  const auto layouts =
      session.world.broadcast(session.world.leads() ? options.choose_layouts(job) : std::vector<parallel::Layout>());
  std::vector<ScriptedStep> steps;
  steps.reserve(layouts.size());
  for (const parallel::Layout& layout : layouts) steps.push_back(script_step(job, layout, options.may_shorten));
  require_same_steps(session, steps);
  const std::size_t buffer_bytes = needed_buffer(session, steps);

  const std::string mismatch = cluster_mismatch(
      job, roster, {session.info.free_device_memory.has_value(), session.shares_gpus(), session.info.device});
  if (session.world.leads() && !mismatch.empty())
    session.notes.warning("the predictions do not apply to this job, since " + printable(mismatch));
  if (session.recorder != nullptr) session.recorder->amend([&](Run& run) { run = empty_rehearsal(session); });
  RankEngine engine(session, buffer_bytes);
  session.link.fail_on_error([&] {
    bool is_first = true, has_link_fault = false;
    // A link may slow down at any time, so a slow step that no link explains has them timed again.
    const auto survey = [&](Rehearsal& record) {
      const bool is_unexplained =
          !has_link_fault && mismatch.empty() && diagnose::has_slow_moment(record, diagnose::kDefaultTolerance);
      if (!session.world.broadcast(std::exchange(is_first, false) || is_unexplained)) return;
      record.links = probe_links(engine, job, steps.front().scripts.back(), mismatch.empty());
      record.lone_host_rate = session.world.leads() ? lone_host_rate(job.cluster, roster) : std::nullopt;
      has_link_fault = diagnose::judge_links(record.links, diagnose::kLeastProbeDeficit).has_fault();
    };
    for (std::size_t index = 0; index < steps.size(); ++index) {
      if (session.recorder != nullptr) {
        announce_layout(session, steps[index], options.steps,
                        steps.size() > 1 ? fmt::format("plan {} of {}: ", index + 1, steps.size()) : "");
        session.recorder->begin(empty_rehearsal(session));
      }
      rehearse_layout(engine, options, steps[index], unmeasured_record(job, steps[index], mismatch), survey);
      if (session.recorder != nullptr) session.recorder->end();
    }
  });
  session.link.set_activity("disconnecting", Session::kGraceToSetUp);
}

}  // namespace weft::rehearse
