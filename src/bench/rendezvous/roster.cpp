#include "bench/rendezvous/roster.h"

#include <fmt/core.h>

#include <map>
#include <set>

#include "core/host_list.h"
#include "core/text.h"

namespace weft::bench {
namespace {

std::vector<int> number_by_first_use(const std::vector<std::string>& names, std::vector<std::string>& distinct) {
  std::map<std::string_view, int> numbers;
  std::vector<int> result;
  for (const std::string& name : names) {
    const auto [entry, is_new] = numbers.emplace(name, static_cast<int>(numbers.size()));
    if (is_new) distinct.push_back(name);
    result.push_back(entry->second);
  }
  return result;
}

}  // namespace

Roster Roster::of(const std::vector<std::string>& rank_hosts, const std::vector<std::string>& rank_machines) {
  Roster roster;
  std::vector<std::string> machines;
  roster.node_of = number_by_first_use(rank_hosts, roster.hosts);
  roster.machine_of = number_by_first_use(rank_machines, machines);
  return roster;
}

std::vector<std::vector<int>> Roster::ranks_by_node() const {
  std::vector<std::vector<int>> nodes(hosts.size());
  for (int rank = 0; rank < ranks(); ++rank) nodes[node_of[rank]].push_back(rank);
  return nodes;
}

std::vector<std::string> Roster::hosts_of(const std::vector<int>& some) const {
  std::set<int> seen;
  std::vector<std::string> names;
  for (const int rank : some) {
    if (seen.insert(node_of.at(rank)).second) names.push_back(host_of(rank));
  }
  return names;
}

std::string Roster::describe(const std::vector<int>& some) const {
  return fmt::format("{} on {}", rank_list_text(some), host_list_text(hosts_of(some)));
}

std::string host_list_text(const std::vector<std::string>& hosts) {
  return hosts.size() <= 4 ? join_words(hosts, "and") : compress_host_list(hosts);
}

}  // namespace weft::bench
