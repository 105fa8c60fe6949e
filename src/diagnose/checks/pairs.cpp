// Finds the surveys among the runs between two hosts, and says what each one shows.

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <tuple>

#include "cluster/architecture.h"
#include "cluster/wiring.h"
#include "core/statistics.h"
#include "diagnose/checks/checks.h"
#include "diagnose/commands.h"
#include "diagnose/survey/passes.h"
#include "diagnose/survey/shared_faults.h"

namespace weft::diagnose {
namespace {

using namespace results;
using Pair = PairSet::Pair;

std::string number_word(int number) {
  constexpr std::array kWords{"no", "one", "two", "three", "four", "five", "six", "seven", "eight"};
  return number < std::ssize(kWords) ? kWords.at(number) : std::to_string(number);
}

class SurveyJudge {
 public:
  SurveyJudge(Survey& survey, Report& report, FindingList& findings)
      : survey_(survey),
        set_(survey.set),
        report_(report),
        findings_(findings),
        first_(report.assessments[set_.runs[0]]),
        cluster_(known_cluster(first_)),
        hosts_(static_cast<int>(set_.hosts.size())),
        tolerance_(set_.size < kLeastBandwidthSize ? std::max(report.tolerance, kLeastLatencyDeficit)
                                                   : report.tolerance),
        groups_{.group_of = std::vector<int>(hosts_)} {}

  void judge() {
    set_.typical_run = set_.slowest_run = set_.runs[0];
    for (const Pass& pass : survey_.passes) passes_.push_back(explain_pass(hosts_, pass, tolerance_));
    if (passes_.empty()) return;
    const auto best = std::ranges::max_element(passes_, {}, [](const PassFindings& pass) {
      return std::pair(pass.compared >= kLeastPeers, pass.parts.typical);
    });
    if (best->compared == 0) return;
    reference_ = {best->parts.typical, best->parts.scatter};
    set_.least_deficit = best->parts.least_deficit;
    describe_set(survey_.passes[best - passes_.begin()]);
    for (std::size_t pass = 0; pass < passes_.size(); ++pass) compare_with_best_pass(pass);
    report_groups();
    report_slow_hosts();
    report_slow_links();
    report_leading_pair(survey_.passes[best - passes_.begin()]);
  }

  /// Renumbers the hosts by group, the largest first, and then by name.
  void order_hosts() {
    std::vector<int> sizes(groups_.count);
    for (const int group : groups_.group_of) ++sizes[group];
    std::vector<int> order(hosts_), place(hosts_);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int host) {
      const int group = groups_.group_of[host];
      return std::tuple(-sizes[group], group, set_.hosts[host].size(), std::string_view(set_.hosts[host]));
    });
    std::vector<std::string> names;
    for (const int host : order) {
      place[host] = static_cast<int>(names.size());
      names.push_back(set_.hosts[host]);
    }
    set_.hosts = std::move(names);
    for (Pair& pair : set_.pairs) {
      pair.first = place[pair.first];
      pair.second = place[pair.second];
    }
    std::ranges::sort(sizes, std::greater());
    if (groups_.count > 1) set_.group_sizes = sizes;
  }

 private:
  /// The worst that one host or link did, and in how many passes it was slow.
  template <typename Part>
  struct Sightings {
    Part worst;
    double typical = 0;
    std::size_t passes = 0;

    void add(const Part& part, double healthy) {
      if (passes++ == 0 || part.rate / healthy < worst.rate / typical)
        std::tie(worst, typical) = std::pair{part, healthy};
    }
  };

  [[nodiscard]] std::string typical_text(double typical) const {
    return fmt::format("healthy pairs reach {}, give or take {}", rate_text(typical), format_percent(set_.spread));
  }
  [[nodiscard]] std::string passes_text(std::size_t count) const {
    return passes_.size() == 1 ? "" : fmt::format(" in {} of {} passes", count, passes_.size());
  }
  [[nodiscard]] std::string command(std::string_view flags, const std::vector<std::string>& hosts) const {
    return bench_command(*first_.run, flags, hosts_argument(hosts));
  }
  void record(std::vector<std::string> hosts, double rate, double typical) {
    report_.slow_parts.push_back({set_.name, std::move(hosts), BytesPerSecond(rate), BytesPerSecond(typical)});
  }

  void describe_set(const Pass& best) {
    set_.typical = BytesPerSecond(reference_.typical);
    set_.spread = reference_.scatter.spread;
    const Pair typical =
        std::ranges::min(best, {}, [&](const Pair& pair) { return std::abs(pair.rate - reference_.typical); });
    healthy_host_ = set_.hosts[typical.first];
    set_.typical_run = typical.run;
    const Pair* slowest = &typical;
    for (const PassFindings& pass : passes_) {
      set_.recovered += pass.recovered;
      if (pass.slowest != nullptr && pass.slowest->rate < slowest->rate) slowest = pass.slowest;
    }
    set_.slowest_run = slowest->run;
  }

  /// A pass that has no fast pair of its own is either slow throughout, or a retest of the slow parts alone.
  void compare_with_best_pass(std::size_t index) {
    PassFindings& pass = passes_[index];
    const double deficit = std::max(tolerance_, chance_deficit(reference_.scatter, pass.compared + 1, passes_.size()));
    if (pass.compared == 0 || pass.parts.typical >= reference_.typical * (1 - deficit)) return;
    PassFindings again = explain_pass(hosts_, survey_.passes[index], tolerance_, &reference_);
    if (again.parts.links.size() < kLeastPeers || 2 * again.parts.links.size() <= again.compared) {
      pass = std::move(again);
      return;
    }
    findings_.add("uneven_pairs", Severity::Warning, set_.name + " pass")
        .says("One pass of {} is slow throughout, at {} of the best pass.", set_.name,
              format_percent(pass.parts.typical / reference_.typical))
        .evidence("at {}: {} in the pass of {}, and {} in that of {}", format_size(set_.size),
                  rate_text(pass.parts.typical), run_place(report_.runs[survey_.passes[index][0].run]),
                  rate_text(reference_.typical), run_place(report_.runs[set_.typical_run]))
        .next_step(
            "`weft compare` lists the settings that differ between two passes. If none do, suspect other jobs' "
            "traffic, and run " +
            command("--pattern pairs", set_.hosts) + " again.");
  }

  void report_groups() {
    const PassFindings& worst = *std::ranges::min_element(passes_, {}, [](const PassFindings& pass) {
      return pass.groups.count > 1 ? pass.groups.between / pass.groups.inside : 1;
    });
    if (worst.groups.count < 2) return;
    groups_ = worst.groups;
    std::vector<std::vector<std::string>> members(groups_.count);
    for (int host = 0; host < hosts_; ++host) members[groups_.group_of[host]].push_back(set_.hosts[host]);
    std::ranges::stable_sort(members, std::greater(), [](const auto& group) { return group.size(); });
    const std::vector<double>& alone = worst.crossing_alone;
    const double healthy = groups_.inside * (1 - tolerance_);
    const bool only_under_load = !alone.empty() && median(alone) >= healthy;
    const bool is_by_design =
        only_under_load && cluster_ != nullptr &&
        cluster_->fabric.oversubscription * groups_.between >= groups_.inside * kOversubscribedShare;
    const auto passes = std::ranges::count_if(passes_, [](const PassFindings& pass) { return pass.groups.count > 1; });
    auto finding = findings_.add("node_groups", is_by_design ? Severity::Info : Severity::Warning,
                                 set_.name + std::to_string(groups_.inside));
    finding
        .says("{} reaches {} of its usual rate between {}{}. No one host is to blame.", set_.name,
              format_percent(groups_.between / groups_.inside),
              members.size() == 2 ? hosts_text(members[1]) + " and the other " + counted(members[0].size(), "host")
                                  : fmt::format("{} groups of hosts", members.size()),
              passes_text(passes))
        .evidence("at {}: {} inside a group, and {} over {} across", format_size(set_.size), rate_text(groups_.inside),
                  rate_text(groups_.between), counted(groups_.pairs_between, "pair"))
        .next_step(
            "The groups are likely to be switches. Look for uplinks that are down, slow or unevenly used between them, "
            "and until then keep a job inside one group: `sbatch -w " +
            hosts_argument(members[0]) + "`.");
    if (!alone.empty()) {
      finding.evidence("a pair that crosses reaches {} alone{}", rate_text(median(alone)),
                       only_under_load ? ", so the uplinks are healthy and too few for all pairs at once" : "");
    }
    if (is_by_design) finding.evidence("the cluster's oversubscription accounts for this");
    constexpr std::size_t kMostGroupsShown = 8;
    for (std::size_t i = 0; i < std::min(members.size(), kMostGroupsShown); ++i) {
      finding.evidence("group {}: {}{}", i + 1, hosts_text(members[i]),
                       members[i].size() == 1 ? ", which is either alone under its switch or a slow host" : "");
    }
    record({}, groups_.between, groups_.inside);
  }

  void report_slow_hosts() {
    for (const PassFindings& pass : passes_) {
      for (const SlowParts::Host& host : pass.parts.hosts) slow_hosts_[host.host].add(host, pass.parts.typical);
    }
    if (passes_.size() > 1) {
      // A host that comes and goes within the passes is slow in none of them as a whole, but shows in each pair's
      // worst.
      const SlowParts worst = explain_pass(hosts_, set_.pairs, tolerance_).parts;
      for (const SlowParts::Host& host : worst.hosts) slow_hosts_.try_emplace(host.host, host, worst.typical, 0);
    }
    std::vector<std::size_t> measured(hosts_), fast(hosts_);
    for (const Pass& pass : survey_.passes) {
      for (const Pair& pair : pass) {
        for (const int host : {pair.first, pair.second}) {
          measured[host] += pair.rate > 0 ? 1 : 0;
          fast[host] += pair.rate >= reference_.typical * (1 - tolerance_ * kSlowLookingShare) ? 1 : 0;
        }
      }
    }
    const std::vector<int> leaves = leaves_of_hosts();
    for (const auto& [host, seen] : slow_hosts_) {
      if (fast[host] == 0 && may_be_its_uplink(host, leaves)) {
        report_lone_host(seen);
      } else if (may_be_latency_noise(seen)) {
        report_unproven_host(seen);
      } else {
        report_slow_host(seen, fast[host] >= kLeastPairsOfHost && seen.passes < passes_.size(), leaves);
      }
    }
    for (const PassFindings& pass : passes_) {
      for (const SlowParts::Host& host : pass.slow_under_load) {
        if (!slow_hosts_.contains(host.host)) report_slow_under_load(host, pass.parts.typical);
      }
    }
  }

  /// Each host's leaf, or nothing unless the cluster names them all.
  [[nodiscard]] std::vector<int> leaves_of_hosts() const {
    if (cluster_ == nullptr || cluster_->hosts.empty() || slow_hosts_.empty()) return {};
    const cluster::Wiring wiring(*cluster_);
    std::vector<int> leaves;
    for (const std::string& host : set_.hosts) {
      const std::optional<int> node = wiring.find_host(host);
      if (!node || !wiring.has_leaves()) return {};
      leaves.push_back(wiring.leaves().of(*node));
    }
    return leaves;
  }

  /// Whether all of the host's pairs cross uplinks, and no pair shows that crossing them can be fast.
  [[nodiscard]] bool may_be_its_uplink(int host, const std::vector<int>& leaves) const {
    return !leaves.empty() && std::ranges::none_of(set_.pairs, [&](const Pair& pair) {
      if (leaves[pair.first] == leaves[pair.second]) return pair.first == host || pair.second == host;
      return pair.rate >= reference_.typical * (1 - tolerance_);
    });
  }

  /// Whether the size shows only latency, and the host's slow measurements or the healthy ones are too few to go by.
  [[nodiscard]] bool may_be_latency_noise(const Sightings<SlowParts::Host>& seen) const {
    if (set_.size >= kLeastBandwidthSize) return false;
    // Among many passes some are slow by chance, so repeats count only if all of them agree.
    const std::size_t repeats = seen.passes == passes_.size() ? seen.passes : std::min<std::size_t>(seen.passes, 1);
    std::size_t healthy = 0;
    for (const Pass& pass : survey_.passes) {
      for (const Pair& pair : pass) {
        const bool has_host = pair.first == seen.worst.host || pair.second == seen.worst.host;
        healthy += !has_host && pair.rate >= seen.typical * (1 - tolerance_) ? 1 : 0;
      }
    }
    return std::min(repeats * seen.worst.slow_pairs, healthy) <
           (first_.run->on_gpus ? kLeastLatencySamples : kLeastHostLatencySamples);
  }

  /// ", as if it had lost one NIC of eight", if the share is that of a whole number of NICs.
  [[nodiscard]] std::string lost_nics_text(double share) const {
    const int nics = cluster_ != nullptr ? std::min(cluster_->ports(), first_.run->ranks.value_or(0) / 2)
                                         : first_.run->ranks.value_or(0) / 2;
    const auto lost = static_cast<int>(std::lround((1 - share) * nics));
    const bool fits = lost > 0 && 2 * lost <= nics && nics <= kMostCountableNics &&
                      std::abs((1 - share) - 1.0 * lost / nics) < kLostNicTolerance && set_.spread < kLostNicTolerance;
    if (!fits || !first_.run->on_gpus || first_.path == Path::Nvlink || set_.size < kLeastBandwidthSize) return "";
    return fmt::format(", as if it had lost {} NIC{} of {}", number_word(lost), lost == 1 ? "" : "s",
                       number_word(nics));
  }

  void report_slow_host(const Sightings<SlowParts::Host>& seen, bool is_intermittent, const std::vector<int>& leaves) {
    const SlowParts::Host& slow = seen.worst;
    const std::string& host = set_.hosts[slow.host];
    const double share = slow.rate / seen.typical;
    const std::string when = seen.passes > 0 ? passes_text(seen.passes) : " some of the time";
    auto finding = findings_.add("slow_node", Severity::Error, host);
    finding.blames({host})
        .says("{} is {}, at {} of the healthy rate{}.", host,
              is_intermittent ? "intermittent: it was slow with its partners" + when : "slow with its partners",
              format_percent(share), lost_nics_text(share))
        .evidence("{} at {}: slow in {} of {} with healthy hosts, at {}; {} ({})", set_.name, format_size(set_.size),
                  slow.slow_pairs, counted(slow.pairs, "pair"), rate_text(slow.rate), typical_text(seen.typical),
                  run_place(slowest_run_of(slow.host)))
        .next_step(first_.path == Path::Nvlink
                       ? "To find the faulty NVLink, run `srun -w {host} weft check`. Then drain it."
                       : "To find the faulty NIC, run `srun -w {host} weft check` and " +
                             command("--pattern rails", {host, healthy_host_}) + ". Then drain {host}.");
    std::size_t neighbours = 0, slow_neighbours = 0;
    for (int other = 0; other < std::ssize(leaves); ++other) {
      if (leaves[other] != leaves[slow.host]) continue;
      ++neighbours;
      slow_neighbours += slow_hosts_.count(other);
    }
    if (neighbours > 1 && slow_neighbours == neighbours)
      finding.evidence("every measured host under its leaf switch is slow, so look at that switch first");
    record({host}, slow.rate, seen.typical);
  }

  [[nodiscard]] const Run& slowest_run_of(int host) const {
    const auto rate = [&](const Pair& pair) {
      return (pair.first == host || pair.second == host) && pair.rate > 0 ? pair.rate : INFINITY;
    };
    return report_.runs[std::ranges::min(set_.pairs, {}, rate).run];
  }

  void report_lone_host(const Sightings<SlowParts::Host>& seen) {
    const std::string& host = set_.hosts[seen.worst.host];
    findings_.add("node_groups", Severity::Warning, host)
        .says("{} reaches {} of the healthy rate, but all of its pairs cross uplinks, which may be what is slow.", host,
              format_percent(seen.worst.rate / seen.typical))
        .evidence("{} at {}: {}; {}", set_.name, format_size(set_.size), rate_text(seen.worst.rate),
                  typical_text(seen.typical))
        .next_step("Measure it with a host under its own leaf switch: " +
                   bench_command(*first_.run, "--pattern pairs", hosts_argument({host}) + ",NEIGHBOUR") + ".");
  }

  void report_unproven_host(const Sightings<SlowParts::Host>& seen) {
    const std::string& host = set_.hosts[seen.worst.host];
    findings_.add("uneven_pairs", Severity::Warning, host)
        .says("{} reaches {} of the other pairs' rate at {}, but so few timings of latency may differ by chance.", host,
              format_percent(seen.worst.rate / seen.typical), format_size(set_.size))
        .evidence("{}: {} in {}, where the others reach {} ({})", set_.name, rate_text(seen.worst.rate),
                  counted(seen.worst.slow_pairs, "pair"), rate_text(seen.typical),
                  run_place(slowest_run_of(seen.worst.host)))
        .next_step("On idle hosts, measure every pair at a size that shows bandwidth: " +
                   command("--pattern pairs", set_.hosts) + ".");
  }

  void report_slow_under_load(const SlowParts::Host& slow, double typical) {
    const std::string& host = set_.hosts[slow.host];
    findings_.add("uneven_pairs", Severity::Warning, host)
        .says(
            "{} was slow with its partners while other pairs ran, but not when measured again alone. It is "
            "intermittent, or its uplink is congested.",
            host)
        .evidence("{} at {}: {} in {}; {}", set_.name, format_size(set_.size), rate_text(slow.rate),
                  counted(slow.slow_pairs, "pair"), typical_text(typical))
        .next_step("Run " + command("--pattern pairs", set_.hosts) + " again, and give both results to `weft report`.");
  }

  /// Where CPUs move the data, other work on a host can slow one measurement.
  [[nodiscard]] std::vector<PairRate> certain_links(std::size_t index) const {
    const PassFindings& pass = passes_[index];
    std::set<std::pair<int, int>> retested;
    for (const Pair& pair : survey_.passes[index]) {
      if (pair.was_alone) retested.emplace(pair.first, pair.second);
    }
    std::vector<PairRate> links = pass.parts.links;
    std::erase_if(links, [&](const PairRate& link) {
      const bool is_certain = first_.run->on_gpus || retested.contains({link.first, link.second}) ||
                              link.rate < pass.parts.typical * (1 - kLeastLoneDeficit);
      return !is_certain || slow_hosts_.contains(link.first) || slow_hosts_.contains(link.second);
    });
    return links;
  }

  void report_slow_links() {
    std::map<std::pair<int, int>, Sightings<PairRate>> seen;
    for (std::size_t index = 0; index < passes_.size(); ++index) {
      const PassFindings& pass = passes_[index];
      const std::vector<PairRate> links = certain_links(index);
      if (links.size() >= kLeastScatteredLinks && kOneLinkIn * links.size() > pass.compared) {
        report_scatter(links, pass);
        continue;
      }
      for (const PairRate& link : links) seen[{link.first, link.second}].add(link, pass.parts.typical);
      for (const PairRate& link : pass.slow_crossings) {
        if (!slow_hosts_.contains(link.first) && !slow_hosts_.contains(link.second))
          seen[{link.first, link.second}].add(link, pass.groups.between);
      }
    }
    std::vector<Sightings<PairRate>> links;
    for (const auto& [ends, link] : seen) links.push_back(link);
    std::ranges::stable_sort(links, {}, [](const auto& link) { return link.worst.rate / link.typical; });
    constexpr std::size_t kMostLinksShown = 20;
    for (std::size_t i = 0; i < std::min(links.size(), kMostLinksShown); ++i) {
      const PairRate& link = links[i].worst;
      const auto [a, b] = std::minmax(set_.hosts[link.first], set_.hosts[link.second]);
      auto finding = findings_.add("slow_link", Severity::Warning, a + ' ' + b);
      finding.blames({a, b})
          .says("{} and {} are slow with each other{}, at {} of the other pairs' rate.", a, b,
                passes_text(links[i].passes), format_percent(link.rate / links[i].typical))
          .evidence("{} at {}: {}; {}", set_.name, format_size(set_.size), rate_text(link.rate),
                    typical_text(links[i].typical))
          .next_step("Run " + command("--pattern pairs", {a, b, healthy_host_besides(link)}) +
                     ". If only this pair is slow again, check the switch ports on its route.");
      if (const std::size_t rest = links.size() - i - 1; i + 1 == kMostLinksShown && rest > 0)
        finding.evidence("{} slow too, though less so; --csv lists every pair", counted(rest, "more pair"));
      record({a, b}, link.rate, links[i].typical);
    }
  }

  /// A third host for a slow link's two to be measured with.
  [[nodiscard]] std::string healthy_host_besides(const PairRate& link) const {
    for (int host = 0; host < hosts_; ++host) {
      if (host != link.first && host != link.second && !slow_hosts_.contains(host)) return set_.hosts[host];
    }
    return healthy_host_;
  }

  /// One fast pair among many may share a switch that no others do, so it blames none of them. Nor are they healthy.
  void report_leading_pair(const Pass& pass) {
    const Pair best = std::ranges::max(pass, {}, [](const Pair& pair) { return pair.was_alone ? 0 : pair.rate; });
    const double deficit = std::max(tolerance_, chance_deficit(reference_.scatter, 1, pass.size()));
    if (!first_.run->on_gpus || best.was_alone || set_.size < kLeastBandwidthSize ||
        reference_.typical >= best.rate * (1 - deficit))
      return;
    findings_.add("faster_peer", Severity::Warning, set_.name)
        .says(
            "Most pairs reach {} of the rate between {} and {}. Either the other hosts are all slow, or only those two "
            "share a switch.",
            format_percent(reference_.typical / best.rate), set_.hosts[best.first], set_.hosts[best.second])
        .evidence("{} at {}: {}, where the usual pair reaches {}", set_.name, format_size(set_.size),
                  rate_text(best.rate), rate_text(reference_.typical))
        .next_step("Run `srun -w " + hosts_argument(set_.hosts) + " weft check`, and " +
                   command("--pattern pairs", set_.hosts) + " again.");
  }

  void report_scatter(const std::vector<PairRate>& links, const PassFindings& pass) {
    findings_.add("uneven_pairs", Severity::Warning, set_.name)
        .says("In {}, many pairs are slow, and they follow no host and no group.", set_.name)
        .evidence("{} of {} are slow, at a median of {}; {}", format_integer(links.size()),
                  counted(pass.compared, "pair"), rate_text(links[links.size() / 2].rate),
                  typical_text(pass.parts.typical))
        .next_step("On idle hosts, run " + command("--pattern pairs", set_.hosts) +
                   ". If other pairs are slow then, suspect other jobs' traffic or hashed routes that collide; if the "
                   "same ones are, their routes.");
  }

  Survey& survey_;
  PairSet& set_;
  Report& report_;
  FindingList& findings_;
  const Assessment& first_;
  const cluster::Cluster* cluster_ = nullptr;  ///< Null unless its network is known.
  int hosts_;
  double tolerance_;
  std::vector<PassFindings> passes_;
  SlowParts reference_;  ///< The healthy pairs of the best pass.
  std::string healthy_host_;
  HostGroups groups_;
  std::map<int, Sightings<SlowParts::Host>> slow_hosts_;
};

/// The two-host runs that should be alike, in the order of the input.
std::vector<std::vector<std::size_t>> like_pairs(const Report& report) {
  using Gpus = std::pair<const cluster::Architecture*, const cluster::Architecture*>;
  using Kind = std::tuple<std::optional<Op>, std::optional<int>, std::string_view, std::string_view,
                          std::optional<Algorithm>, bool, Gpus>;
  const auto gpus_of = [](const Run& run) -> Gpus {
    if (run.rank_info.empty()) return {};
    return std::minmax({cluster::architecture_of_device(run.rank_info.front().device),
                        cluster::architecture_of_device(run.rank_info.back().device)},
                       std::less());
  };
  std::map<Kind, std::size_t> numbers;
  std::vector<std::vector<std::size_t>> kinds;
  for (std::size_t i = 0; i < report.runs.size(); ++i) {
    const Run& run = report.runs[i];
    if (!is_pair_run(run)) continue;
    const Kind kind{run.op,      run.ranks,     run.test,
                    run.backend, run.algorithm, report.assessments[i].path == Path::Nvlink,
                    gpus_of(run)};
    const auto [entry, is_new] = numbers.try_emplace(kind, numbers.size());
    if (is_new) kinds.emplace_back();
    kinds[entry->second].push_back(i);
  }
  return kinds;
}

/// A run that is slow at other sizes must not stand for the healthy pairs.
void replace_typical_run(PairSet& set, const std::vector<std::size_t>& slow_runs) {
  if (!std::ranges::binary_search(slow_runs, set.typical_run)) return;
  set.typical_run = std::ranges::min(set.pairs, {}, [&](const Pair& pair) {
                      return std::pair(pair.rate == 0 || std::ranges::binary_search(slow_runs, pair.run),
                                       std::abs(pair.rate - set.typical.value()));
                    }).run;
}

}  // namespace

void check_pairs(Report& report, FindingList& findings) {
  constexpr int kMostSizesOfAKind = 8;
  for (std::vector<std::size_t>& members : like_pairs(report)) {
    const std::vector<std::size_t> all = members;
    const std::size_t first_set = report.pair_sets.size();
    for (int size = 0; size < kMostSizesOfAKind && !members.empty(); ++size) {
      Survey survey = collect_survey(report.runs, members);
      members = std::move(survey.other_sizes);
      PairSet& set = survey.set;
      if (set.hosts.size() < kLeastPeers) continue;
      // Two logs from four unrelated hosts are no survey of a cluster.
      if (report.runs[set.runs[0]].pattern != Pattern::Pairs && set.pairs.size() < kLeastPeers) continue;
      if (report.assessments[set.runs[0]].path == Path::Nvlink) set.name += " over NVLink";
      report_failed_pairs(report.runs, survey, findings);
      SurveyJudge judge(survey, report, findings);
      judge.judge();
      judge.order_hosts();
      for (const std::size_t run : set.runs) {
        Assessment& assessment = report.assessments[run];
        assessment.in_pair_set = true;
        assessment.is_judged |= set.pairs.size() - set.failed >= 2 && set.size >= kLeastBandwidthSize;
        if (!assessment.is_judged && set.size > Bytes(0) && set.size < kLeastBandwidthSize)
          assessment.why_not_judged = kTooSmallToJudge;
      }
      report.pair_sets.push_back(std::move(set));
    }
    if (report.pair_sets.size() == first_set) continue;
    report_corrupting_hosts(report.runs, all, findings);
    const std::vector<std::size_t> slow_runs = report_slow_sweeps(report.runs, all, report.tolerance, findings);
    for (PairSet& set : std::span(report.pair_sets).subspan(first_set)) {
      replace_typical_run(set, slow_runs);
      report.assessments[set.typical_run].is_typical_pair = true;
    }
  }
}

}  // namespace weft::diagnose
