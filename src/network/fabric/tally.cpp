#include "network/fabric/tally.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

namespace weft::network {
namespace {

/// With more flows than this on each uplink, their number there is drawn from a normal distribution.
constexpr double kFlowsHashedSingly = 16;

/// From this many links on, a hash table would miss the cache at every step.
constexpr std::size_t kLargeTally = 1024;

/// Box and Muller's method, on the two halves of a hash.
double standard_normal(std::uint64_t hash) {
  const auto unit = [](std::uint64_t bits) { return (static_cast<double>(bits & 0xFFFFFFFF) + 0.5) / 0x1p32; };
  return std::sqrt(-2 * std::log(unit(hash))) * std::cos(2 * std::numbers::pi * unit(hash >> 32));
}

}  // namespace

Tally::Slot& Tally::slot(LinkId first) {
  std::size_t at = scramble(first) & (slots_.size() - 1);
  while (slots_[at].used && slots_[at].first != first) at = (at + 1) & (slots_.size() - 1);
  return slots_[at];
}

std::uint32_t& Tally::listed_place(Link link) {
  const std::size_t items =
      link.is_nic() ? topology_->wiring().ports() : topology_->scale_up().description().links.size();
  const std::size_t at = link.index * items + link.item;
  std::vector<std::uint32_t>& places = listed_.at(static_cast<std::size_t>(link.kind));
  if (at >= places.size()) places.resize(std::max(at + 1, 2 * places.size()));
  return places[at];
}

std::uint32_t& Tally::hashed_place(Link link) {
  if (2 * used_slots_ >= slots_.size()) {
    const std::vector<Slot> old =
        std::exchange(slots_, std::vector<Slot>(std::max<std::size_t>(16, 2 * slots_.size())));
    for (const Slot& each : old) {
      if (each.used) slot(each.first) = each;
    }
  }
  Link first = link;
  int& counter = link.is_scale_up() ? first.index : first.item;
  const int lane = counter % 8;
  counter -= lane;
  Slot& found = slot(first.id());
  used_slots_ += found.used ? 0 : 1;
  found.used = true;
  found.first = first.id();
  return found.entries[lane];
}

Tally::Entry& Tally::entry(Link link) {
  const auto is_of_gpu = [](Link each) { return each.is_scale_up() || each.is_nic(); };
  if (!is_large_ && entries_.size() >= kLargeTally) {
    is_large_ = true;
    for (std::uint32_t i = 0; i < entries_.size(); ++i) {
      if (const Link known = Link::from(entries_[i].link); is_of_gpu(known)) listed_place(known) = i + 1;
    }
  }
  std::uint32_t& place = is_large_ && is_of_gpu(link) ? listed_place(link) : hashed_place(link);
  if (place == 0) {
    entries_.push_back({link.id()});
    place = static_cast<std::uint32_t>(entries_.size());
  }
  return entries_[place - 1];
}

void Tally::add(Link link, double share) {
  if (share > 0) entry(link).share += share;
}

void Tally::add_nic(int port, double out, double in) {
  const int ports = topology_->wiring().ports();
  add({LinkKind::NicOut, port / ports, port % ports}, out);
  add({LinkKind::NicIn, port / ports, port % ports}, in);
}

void Tally::add_fabric(int from, int to, double share) {
  const cluster::Wiring& wiring = topology_->wiring();
  const int source = from / wiring.ports(), target = to / wiring.ports();
  if (topology_->kind() == cluster::FabricKind::Torus) return route_on_torus(*this, source, target, share);
  if (!wiring.has_leaves() || !(options_.leaves || options_.pods)) return;

  const std::uint64_t hash = options_.hashed ? scramble(scramble(topology_->seed(), options_.salt), ++connections_) : 0;
  const Link up{LinkKind::LeafUp, wiring.leaves().of(source), from % wiring.rails()};
  const Link down{LinkKind::LeafDown, wiring.leaves().of(target), to % wiring.rails()};
  if (options_.leaves && (up.index != down.index || up.item != down.item)) add_bundles(up, down, share, hash);

  const int from_pod = wiring.pods().of(source), to_pod = wiring.pods().of(target);
  if (!options_.pods || from_pod == to_pod) return;
  if (topology_->kind() == cluster::FabricKind::Dragonfly) return add_global(from_pod, to_pod, share);
  add_bundles({LinkKind::PodUp, from_pod}, {LinkKind::PodDown, to_pod}, share, ~hash);
}

/// Minimal routing keeps to the links between the two groups. Adaptive routing uses all of a group's global links, and
/// the flow crosses a second one unless it took the direct way.
void Tally::add_global(int from_pod, int to_pod, double share) {
  if (topology_->ecmp()) return add({LinkKind::Global, from_pod, to_pod}, share);
  add({LinkKind::PodUp, from_pod}, share);
  add({LinkKind::PodDown, to_pod}, share);
  add({LinkKind::AllGlobal}, share * (2 - 1.0 / std::max(1, topology_->wiring().pod_count() - 1)));
}

/// A flow comes down from the spine that it went up to, so one hash chooses both links.
void Tally::add_bundles(Link up, Link down, double share, std::uint64_t hash) {
  const int flows = topology_->flows_per_port();
  for (Link bundle : {up, down}) {
    if (options_.hashed) {
      for (int flow = 0; flow < flows; ++flow) {
        add({bundle.kind, bundle.index, bundle.item, path_of(bundle, scramble(hash, flow))}, share / flows);
      }
      continue;
    }
    Entry& counted = entry(bundle);
    if (bundle.kind == down.kind) counted.origin = counted.share == 0 || counted.origin == up.id() ? up.id() : 0;
    counted.share += share;
    counted.squares += share * share / flows;
  }
}

int Tally::path_of(Link bundle, std::uint64_t hash) const {
  const int up = topology_->paths_up(bundle);
  if (up == 0) return Link::kAllPaths;
  int path = static_cast<int>(hash % up);
  for (const auto& [other, health] : topology_->faulty_paths(bundle)) path += health == 0 && other <= path ? 1 : 0;
  return path;
}

void Tally::add_spray(Link bundle, double share, double flows, LinkId origin) {
  if (share <= 0) return;
  if (!options_.hashed) {
    Entry& counted = entry(bundle);
    if (counted.share > 0 && counted.origin != origin) origin = 0;
    counted = {bundle.id(), counted.share + share, counted.squares + share * share / flows, origin};
    return;
  }
  const std::uint64_t hash = scramble(scramble(topology_->seed(), options_.salt), origin != 0 ? origin : bundle.id());
  const auto load = [&](std::uint64_t choice, double part) {
    add({bundle.kind, bundle.index, bundle.item, path_of(bundle, choice)}, share * part);
  };
  if (flows <= kFlowsHashedSingly * topology_->paths(bundle)) {
    const int count = std::max(1, static_cast<int>(std::lround(flows)));
    for (int flow = 0; flow < count; ++flow) load(scramble(hash, flow), 1.0 / count);
    return;
  }
  std::vector<double> counts(std::max(1, topology_->paths_up(bundle)));
  const double mean = flows / static_cast<double>(counts.size());
  double total = 0;
  for (std::size_t path = 0; path < counts.size(); ++path) {
    counts[path] = std::max(1.0, mean + std::sqrt(mean) * standard_normal(scramble(hash, path)));
    total += counts[path];
  }
  for (std::size_t path = 0; path < counts.size(); ++path) load(path, counts[path] / total);
}

}  // namespace weft::network
