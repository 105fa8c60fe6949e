#include "bench/tune/offers.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "results/nccl_facts.h"

namespace weft::bench {
namespace {
using namespace results;

/// NCCL's choice has long stopped changing at this size.
constexpr std::size_t kLargestAskedBytes = std::size_t{64} << 30;
/// The size at which NCCL's choice changes is found to one part in this many.
constexpr std::size_t kBoundaryParts = 64;

/// What NCCL implements for each collective (src/graph/tuning.cc).
std::vector<TuneVariant> implemented_variants(Op op) {
  using enum NcclAlgorithm;
  std::vector algorithms{Ring};
  if (op == Op::AllReduce) algorithms = {Tree, Ring, CollNetDirect, CollNetChain, Nvls, NvlsTree};
  if (is_split_over_ranks(op)) algorithms = {Ring, CollNetDirect, Nvls, Pat};
  std::vector<TuneVariant> variants;
  for (const NcclAlgorithm algorithm : algorithms) {
    for (const NcclProtocol protocol : {NcclProtocol::LL, NcclProtocol::LL128, NcclProtocol::Simple}) {
      if (protocol == NcclProtocol::Simple || algorithm == Ring || algorithm == Tree)
        variants.push_back({algorithm, protocol});
    }
  }
  return variants;
}

TunerOffer unpack_offer(std::string_view bytes) {
  TunerOffer offer;
  Unpacker(bytes) >> offer.own >> offer.allowed;
  return offer;
}

}  // namespace

TunerOffer Offers::ask(const Workload& workload, std::size_t bytes) {
  Team& group = groups_.own();
  group.progress();
  return tuner_.offer(plan_call(workload, bytes, {group.rank(), group.size()}).call);
}

TunerOffer Offers::agreed(const Workload& workload, std::size_t bytes) {
  Team& world = session_.world;
  world.barrier();
  tuner_.force(*workload.op(), std::nullopt);
  TunerOffer offer = ask(workload, bytes);
  const std::vector<std::string> offers = world.gather(pack(offer.own, offer.allowed));
  std::string problem;
  if (world.leads()) {
    problem = disagreement(offers);
    for (const std::string& packed : std::set(offers.begin(), offers.end())) {
      const TunerOffer other = unpack_offer(packed);
      if (problem.empty()) problem = unsafe_protocol(other);
      std::erase_if(offer.allowed,
                    [&](const TuneVariant& variant) { return std::ranges::count(other.allowed, variant) == 0; });
    }
  }
  if (problem = world.broadcast(problem); !problem.empty()) throw InputError(problem);
  return unpack_offer(world.broadcast(pack(offer.own, offer.allowed)));
}

/// Ranks that ran one collective in different ways would hang, or corrupt its data.
std::string Offers::disagreement(const std::vector<std::string>& offers) const {
  for (const auto& [colour, members] : groups_.all()) {
    const int first = members.front();
    std::vector<int> others = members;
    std::erase_if(others, [&](int rank) { return offers[rank] == offers[first]; });
    if (others.empty()) continue;
    const Roster& roster = session_.link.roster();
    return fmt::format(
        "NCCL allows or chooses other algorithms and protocols for {} than for {}; give all hosts the same "
        "NCCL_ALGO, NCCL_PROTO, nccl.conf and plugins",
        roster.describe(others), roster.describe({first}));
  }
  return "";
}

/// aws-ofi-nccl turns LL and LL128 off by setting NCCL_PROTO, and leaves a value that the user has set.
std::string Offers::unsafe_protocol(const TunerOffer& offer) const {
  const std::string line = session_.nccl ? session_.nccl->example(NcclSign::SimpleOnly) : "";
  const auto other = std::ranges::find_if(
      offer.allowed, [](const TuneVariant& variant) { return variant.protocol != NcclProtocol::Simple; });
  if (line.empty() || other == offer.allowed.end()) return "";
  return fmt::format(
      "the network plugin holds only the Simple protocol to be safe here, but NCCL allows {}, which can corrupt "
      "data; set NCCL_PROTO=Simple, here and in jobs ({})",
      kNcclProtocolNames.name(other->protocol), printable(line));
}

std::vector<OwnChoice> Offers::own_choices(const Workload& workload, const std::vector<std::size_t>& sizes) {
  const Op op = *workload.op();
  const int ranks = groups_.own().size();
  // Sizes are rounded down to a multiple of this.
  const std::size_t unit = is_split_over_ranks(op) ? std::size_t{16} * ranks : width_of(workload.type);
  agreed(workload, unit);
  std::map<std::size_t, TuneVariant> choices;
  const auto learn = [&](std::size_t bytes) {
    bytes = std::max(unit, bytes / unit * unit);
    choices[bytes] = ask(workload, bytes).own;
  };
  for (std::size_t bytes = unit; bytes <= kLargestAskedBytes; bytes *= 2) learn(bytes);
  for (const std::size_t bytes : sizes) learn(bytes);
  std::vector<OwnChoice> changes{{op, Bytes(0), choices.begin()->second}};
  for (auto low = choices.begin(), high = std::next(low); high != choices.end(); high = std::next(low)) {
    const std::size_t gap = high->first - low->first;
    if (low->second != high->second && gap > std::max(unit, low->first / kBoundaryParts)) {
      learn(low->first + gap / 2);
      continue;
    }
    if (low->second != high->second) changes.push_back({op, Bytes(high->first), high->second});
    low = high;
  }
  return changes;
}

std::string Offers::users_setting(const std::string& name) const {
  const auto& environment = session_.options.environment;
  if (environment.contains(name)) return environment.at(name);
  return session_.nccl && session_.nccl->variables.contains(name) ? session_.nccl->variables.at(name) : "";
}

std::string Offers::why_refused(const TuneVariant& variant, const TunerOffer& offer) const {
  const bool has_algorithm = std::ranges::count(offer.allowed, variant.algorithm, &TuneVariant::algorithm) > 0;
  const std::string name = has_algorithm ? "NCCL_PROTO" : "NCCL_ALGO";
  if (const std::string value = users_setting(name); !value.empty())
    return fmt::format("not offered by NCCL with {}={}", name, value);
  if (session_.nccl && session_.nccl->set_by_plugin.contains(name))
    return fmt::format("turned off by the network plugin, with {}", name);
  if (has_algorithm && variant.protocol == NcclProtocol::LL128)
    return "turned off by NCCL or its tuner, as LL128 is safe only over some paths";
  return "not offered by NCCL for this hardware, these ranks and this data type";
}

std::vector<SkippedVariant> Offers::refused(Op op, const TunerOffer& offer) const {
  std::vector<SkippedVariant> skipped;
  for (const TuneVariant& variant : implemented_variants(op)) {
    if (std::ranges::count(offer.allowed, variant) == 0) skipped.push_back({variant, why_refused(variant, offer)});
  }
  return skipped;
}

}  // namespace weft::bench
