#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "network/fabric/topology.h"

namespace weft::network {

/// Routes flows, and adds up what they put on each link. A share is in bytes per byte of payload.
class Tally {
 public:
  struct Options {
    /// Whether each flow goes on the uplink that ECMP hashes it to. Otherwise uplinks stay in bundles that count flows.
    bool hashed = false;
    bool leaves = true, pods = true;  ///< A tier that can never be the limit need not be counted.
    std::uint64_t salt = 0;           ///< Tells the connections of this group from those of others on the same NICs.
  };
  struct Entry {
    LinkId link = 0;
    double share = 0;
    double squares = 0;  ///< The sum of each flow's share squared, from which comes the number of flows.
    LinkId origin = 0;   ///< If all the flows of a downward bundle came by one upward bundle, that one; else 0.
  };

  Tally(const Topology& topology, Options options) : topology_(&topology), options_(options) {}

  [[nodiscard]] const Topology& topology() const { return *topology_; }
  [[nodiscard]] const Options& options() const { return options_; }
  /// The entries come in the order in which their links were first loaded.
  [[nodiscard]] std::span<const Entry> entries() const { return entries_; }

  void add(Link link, double share);
  void add_nic(int port, double out, double in);
  /// Loads the links between two ports, without their NICs.
  void add_fabric(int from, int to, double share);
  /// Spreads many equal flows over the uplinks of one leaf or pod. `origin` is as in `Entry`: the flows of
  /// a downward bundle keep the paths that they took there.
  void add_spray(Link bundle, double share, double flows, LinkId origin = 0);

 private:
  /// A node's links of one kind are loaded together, so eight neighbours share one slot of the hash table.
  struct Slot {
    LinkId first = 0;
    bool used = false;
    std::array<std::uint32_t, 8> entries{};  ///< Indices into `entries_`, plus one.
  };

  Slot& slot(LinkId first);
  std::uint32_t& hashed_place(Link link);
  std::uint32_t& listed_place(Link link);
  Entry& entry(Link link);
  void add_bundles(Link up, Link down, double share, std::uint64_t hash);
  void add_global(int from_pod, int to_pod, double share);
  [[nodiscard]] int path_of(Link bundle, std::uint64_t hash) const;

  const Topology* topology_;
  Options options_;
  std::uint64_t connections_ = 0;
  std::vector<Entry> entries_;
  std::vector<Slot> slots_;
  std::size_t used_slots_ = 0;
  /// A large tally finds scale-up links and NICs by their number instead, in a list for each of the four kinds.
  bool is_large_ = false;
  std::array<std::vector<std::uint32_t>, 4> listed_;
};

// These route on a torus; torus.cpp says how.
void route_on_torus(Tally& tally, int from_node, int to_node, double share);
/// Node a sends `ranks[a] * ranks[b] * share` to node b, for all a and b. Takes time in proportion to the nodes.
void route_all_pairs_on_torus(Tally& tally, std::span<const double> ranks, double share);

}  // namespace weft::network
