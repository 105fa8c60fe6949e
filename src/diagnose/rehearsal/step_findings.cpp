// Why a rehearsed step is slow. A group that is slow by itself has a slow link; one that is slow only in the step meets
// congestion; and a rank whose compute is slow has a slow GPU or a busy host.

#include <algorithm>
#include <cmath>
#include <map>

#include "core/statistics.h"
#include "core/unit_text.h"
#include "diagnose/commands.h"
#include "diagnose/rehearsal/rehearsals.h"
#include "diagnose/rehearsal/step_time.h"
#include "diagnose/rehearsal/thresholds.h"

namespace weft::diagnose {
namespace {
using namespace results;

/// A group that took clearly longer in the step than was predicted.
struct LateGroup {
  const RehearsedTraffic* traffic = nullptr;
  const RehearsedGroup* group = nullptr;

  [[nodiscard]] Seconds lost() const { return group->measured - traffic->predicted; }
};

class StepCauses {
 public:
  StepCauses(const Run& run, double tolerance, const std::set<std::string>& explained, FindingList& findings)
      : run_(run),
        rehearsal_(*run.rehearsal),
        step_(*measured_step(rehearsal_)),
        allowed_(1 + step_allowance(rehearsal_, tolerance)),
        least_loss_(rehearsal_.steps.back().predicted * kLeastTrafficShare),
        explained_(explained),
        findings_(findings) {}

  void check(bool has_link_fault) {
    if (!rehearsal_.mismatch.empty()) return;
    const std::vector<LateGroup> late = late_groups();
    const bool has_straggler = check_stragglers(late);
    bool has_slow_group = false;
    for (const LateGroup& each : late) has_slow_group |= check_against_peers(each);
    const bool is_explained =
        std::ranges::any_of(run_.hosts, [&](const auto& host) { return explained_.contains(host); });
    if (step_.low > rehearsal_.predicted * allowed_ && !has_straggler && !has_slow_group && !is_explained &&
        !has_link_fault)
      explain_step(late);
  }

 private:
  [[nodiscard]] bool is_explained(std::span<const int> ranks) const {
    return std::ranges::any_of(ranks, [&](int rank) { return explained_.contains(run_.rank_info[rank].host); });
  }

  [[nodiscard]] bool is_slow_alone(const RehearsedGroup& group) const {
    return group.solo && group.solo->measured > group.solo->predicted * allowed_;
  }

  [[nodiscard]] std::string step_evidence() const {
    return fmt::format("{}: the step took {}, and {} was predicted", rehearsal_.layout, format_duration(step_.time),
                       format_duration(rehearsal_.predicted));
  }

  /// Those that lost most come first.
  [[nodiscard]] std::vector<LateGroup> late_groups() const {
    std::vector<LateGroup> late;
    for (const RehearsedTraffic& traffic : rehearsal_.traffic) {
      for (const RehearsedGroup& group : traffic.groups) {
        const LateGroup each{&traffic, &group};
        if (each.lost() > least_loss_ && group.measured > traffic.predicted * (1 + kSlowerStep)) late.push_back(each);
      }
    }
    std::ranges::stable_sort(late, std::greater(), &LateGroup::lost);
    return late;
  }

  /// How many times its predicted time a stage's ranks usually compute. They do the same work beside the same traffic.
  /// A stage of one rank goes by the whole job.
  [[nodiscard]] std::map<int, double> usual_compute() const {
    std::map<int, std::vector<double>> by_stage;
    std::vector<double> all;
    for (const auto& [stage, predicted, measured] : rehearsal_.compute) {
      all.push_back(predicted > Seconds() ? measured / predicted : 1);
      by_stage[stage].push_back(all.back());
    }
    std::map<int, double> usual;
    for (const auto& [stage, shares] : by_stage)
      usual[stage] = std::max(1.0, percentile(shares.size() > 1 ? shares : all, 0.5));
    return usual;
  }

  /// A GPU that is slow by itself has a finding already.
  bool check_stragglers(const std::vector<LateGroup>& late) {
    // NCCL's kernels hold SMs for as long as their transfers last, so slow traffic slows the GEMMs of healthy GPUs.
    std::set<int> crowded;
    for (const LateGroup& each : late) {
      if (run_.on_gpus) crowded.insert(each.group->ranks.begin(), each.group->ranks.end());
    }
    const std::map<int, double> shares = usual_compute();
    const Seconds least_lag = rehearsal_.steps.back().predicted * kSlowerStep / 2;
    bool found = false;
    for (int rank = 0; rank < std::ssize(rehearsal_.compute); ++rank) {
      const auto& [stage, predicted, measured] = rehearsal_.compute[rank];
      const Seconds usual = predicted * shares.at(stage);
      const bool lags = measured > usual * (1 + kSlowerStep) && measured - usual > least_lag;
      if (!lags || crowded.contains(rank) || is_explained({&rank, 1})) continue;
      const std::string& host = run_.rank_info[rank].host;
      findings_.add("straggler", Severity::Warning, host)
          .blames({host})
          .says(
              "{} computes more slowly than the other ranks, which wait for it. {}", host,
              run_.on_gpus
                  ? "Its GPU was as fast as theirs before the steps, so it may slow down as it heats up, or be shared."
                  : "Compute is a timed wait here, so its CPUs are busy or throttled.")
          .evidence("rank {} computed for {} in a step, where others would take {}", rank, format_duration(measured),
                    format_duration(usual))
          .next_step(run_.on_gpus ? "Run it again, and meanwhile `srun -w {host} --overlap nvidia-smi dmon -s pucv`."
                                  : "See what else runs there with `srun -w {host} top -bn1`.");
      found = true;
    }
    return found;
  }

  /// Returns whether the group is slow by itself, where two others like it are not.
  bool check_against_peers(const LateGroup& late) {
    if (!is_slow_alone(*late.group) || is_explained(late.group->ranks)) return false;
    const SoloTransfer& own = *late.group->solo;
    std::vector<Seconds> peers;
    for (const RehearsedTraffic& traffic : rehearsal_.traffic) {
      for (const RehearsedGroup& group : traffic.groups) {
        const bool is_alike = traffic.name == late.traffic->name && group.solo &&
                              std::abs(group.solo->predicted / own.predicted - 1) <= kSameSoloTolerance;
        if (is_alike && group.solo->measured < own.measured * (1 - kLeastProbeDeficit) && !is_slow_alone(group))
          peers.push_back(group.solo->measured);
      }
    }
    if (peers.empty()) return false;
    const std::vector<std::string> hosts = hosts_of_ranks(run_, late.group->ranks);
    const bool is_one_host = hosts.size() == 1 && std::ssize(peers) >= kLeastProbePartners && run_.nodes > 1;
    auto finding = findings_.add(is_one_host ? FindingCode("slow_node") : FindingCode("slow_group"),
                                 is_one_host ? Severity::Error : Severity::Warning, join(hosts, " "));
    finding.blames(hosts)
        .evidence(group_evidence(run_, *late.traffic, *late.group))
        .evidence("{} like it took {} at most", counted(std::ssize(peers), "group"),
                  format_duration(std::ranges::max(peers)));
    if (is_one_host) {
      finding.says("{} is slow between its own GPUs, while nothing else runs.", hosts[0])
          .next_step("Look for inactive links with `srun -w {host} weft check`, then drain it.");
    } else {
      finding
          .says(
              "The {} of {} is slower than that of other groups, while nothing else runs. No one host is shown to be "
              "at fault: it may be a link between switches, or flows that ECMP puts on one link.",
              late.traffic->name, group_text(run_, *late.group))
          .next_step("Run " + bench_command(run_, hosts.size() > 1 ? "--pattern pairs" : "--pattern nodes") + ".");
    }
    return true;
  }

  /// For a slow step in which no host and no group stands out.
  void explain_step(const std::vector<LateGroup>& late) {
    const std::string slower =
        fmt::format("The step takes {} longer than predicted", format_percent(step_.time / rehearsal_.predicted - 1));
    const auto measured =
        std::ranges::find_if(late, [](const LateGroup& each) { return each.group->solo.has_value(); });
    Seconds compute_lost;
    for (const RehearsedCompute& each : rehearsal_.compute)
      compute_lost = std::max(compute_lost, each.measured - each.predicted);
    if (measured == late.end() || compute_lost > measured->lost()) return explain_by_compute(slower, compute_lost);
    const std::string evidence = group_evidence(run_, *measured->traffic, *measured->group);
    // What the transfer loses by itself may be all that it loses in the step.
    const SoloTransfer& solo = *measured->group->solo;
    const double in_step = measured->group->measured / measured->traffic->predicted,
                 alone = solo.measured / solo.predicted;
    if (is_slow_alone(*measured->group) || alone - 1 > (in_step - 1) / 2) {
      findings_.add("below_expected", Severity::Warning, "rehearsed traffic")
          .involves(run_.hosts)
          .says(
              "{}, since {} is slow even by itself. No host stands out, so either the whole fabric is slow or {} "
              "promises too much.",
              slower, measured->traffic->name, rehearsal_.cluster)
          .evidence(evidence)
          .evidence(step_evidence())
          .next_step("Run " + bench_command(run_, "--ops all --out run.json") +
                     " and `weft report run.json`. If that is healthy, calibrate the cluster file from it.");
      return;
    }
    findings_.add("congestion", Severity::Warning)
        .involves(run_.hosts)
        .says("{}, because of congestion: {} keeps its rate by itself, and loses it beside the step's other {}.",
              slower, measured->traffic->name, run_.on_gpus ? "traffic and its GEMMs" : "traffic")
        .evidence(evidence)
        .evidence(step_evidence())
        .next_step("Check the cluster file's oversubscription and routing, and the order of the hosts. " +
                   bench_command(run_, "--pattern pairs") + " finds the links that hosts share.");
  }

  void explain_by_compute(const std::string& slower, Seconds compute_lost) {
    const Seconds lost = std::ranges::min(rehearsal_.steps.back().times) - rehearsal_.steps.back().predicted;
    const bool is_compute = compute_lost > least_loss_ && compute_lost > lost / 2;
    const char* cause =
        !is_compute
            ? "and no part of it explains that: the time is lost between the tasks, as when the hosts' CPUs are busy"
        : run_.on_gpus ? "since the GEMMs lose more to NCCL's kernels and to the power cap than the model expects"
                       : "since the hosts' CPUs are too busy to keep time";
    findings_.add("below_expected", Severity::Warning, "rehearsed compute")
        .involves(run_.hosts)
        .says("{}, {}.", slower, cause)
        .evidence(step_evidence())
        .evidence(is_compute ? fmt::format("compute took up to {} longer than predicted", format_duration(compute_lost))
                             : "")
        .next_step("Run it again with `--trace step.json`, and look at where the time goes at ui.perfetto.dev.");
  }

  const Run& run_;
  const Rehearsal& rehearsal_;
  MeasuredStep step_;
  double allowed_;
  Seconds least_loss_;
  const std::set<std::string>& explained_;
  FindingList& findings_;
};

}  // namespace

void check_rehearsed_step(const Run& run, double tolerance, const std::set<std::string>& explained, bool has_link_fault,
                          FindingList& findings) {
  StepCauses(run, tolerance, explained, findings).check(has_link_fault);
}

}  // namespace weft::diagnose
