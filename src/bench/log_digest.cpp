#include "bench/log_digest.h"

#include <algorithm>

#include "bench/wire/packing.h"
#include "core/io/json.h"
#include "results/readers/scan.h"
#include "results/tuning.h"

namespace weft::bench {
namespace {
using namespace results;

/// `NET/IB : Using [0]mlx5_0:1/IB [1]mlx5_1:1/IB`, and for any network `GPU Direct RDMA Enabled for HCA 0 'mlx5_0'`.
void read_device_names(std::string_view text, std::map<int, std::string>& names) {
  if (const auto device = scan::after(text, " for HCA ")) {
    const auto number = scan::leading_integer(*device);
    if (const auto name = scan::after(*device, "'"); name && number) names[*number] = scan::until(*name, "'");
  } else if (text.starts_with("NET/IB : Using [")) {
    for (const std::string_view word : scan::words(scan::until(text, ";"))) {
      const auto number = word.starts_with('[') ? scan::leading_integer(word.substr(1)) : std::nullopt;
      if (number) names[*number] = scan::until(scan::after(word, "]").value_or(""), ":");
    }
  }
}

void add_joined_nics(std::string_view device, std::vector<std::string>& nics) {
  for (const std::string_view nic : split(device, '+')) {
    if (std::ranges::find(nics, nic) == nics.end()) nics.emplace_back(nic);
  }
}

}  // namespace

std::vector<std::string> LogDigest::used_nics() const {
  std::vector<std::string> nics;
  for (const auto& [name, host] : facts.hosts) {
    for (const int device : host.devices_used) {
      add_joined_nics(device_names.contains(device) ? device_names.at(device) : std::to_string(device), nics);
    }
  }
  return nics;
}

std::vector<std::string> LogDigest::unused_nics() const {
  std::vector<std::string> nics = used_nics();
  const auto used = std::ssize(nics);
  for (const auto& [number, name] : device_names) add_joined_nics(name, nics);
  return {nics.begin() + used, nics.end()};
}

void LogDigest::merge(const LogDigest& other) {
  merge_nccl_facts(facts, other.facts);
  device_names.insert(other.device_names.begin(), other.device_names.end());
}

LogDigest digest_log(std::string_view log, const std::string& host) {
  LogDigest digest;
  for (const std::string_view line : split(log, '\n')) {
    read_nccl_line(line, digest.facts);
    if (const auto parts = split_nccl_line(line)) read_device_names(parts->text, digest.device_names);
  }
  auto& hosts = digest.facts.hosts;
  if (hosts.size() == 1) hosts = {{host, NcclHostFacts(hosts.begin()->second)}};
  return digest;
}

std::string pack_digest(const LogDigest& digest) {
  if (digest.facts.empty()) return "";
  std::string bytes = pack(dump_json(nccl_facts_json(digest.facts), -1));
  for (const auto& [number, name] : digest.device_names) bytes += pack(number, name);
  return bytes;
}

LogDigest unpack_digest(std::string_view bytes) {
  if (bytes.empty()) return {};
  Unpacker message(bytes);
  LogDigest digest{.facts = nccl_facts_from_json(parse_json(message.next<std::string>(), "a rank's log"))};
  while (!message.empty()) message >> digest.device_names[message.next<int>()];
  return digest;
}

void read_logged_choice(std::string_view line, Row& row) {
  // Before NCCL 2.24, a protocol is given by its place in this list.
  constexpr auto kProtocols = kNcclProtocolNames.names;
  NcclFacts facts;
  read_nccl_line(line, facts);
  if (facts.chosen.empty()) return;
  row.algorithm = facts.chosen.begin()->second;
  const std::string protocol = lower(scan::word_after(line, " proto "));
  for (std::size_t i = 0; i < kProtocols.size(); ++i) {
    if (protocol == lower(kProtocols[i]) || protocol == std::to_string(i)) row.protocol = kProtocols[i];
  }
  const std::string_view channels = scan::after(line, "channel{Lo..Hi}={").value_or("");
  const auto first = scan::leading_integer(channels), last = scan::integer_after(channels, "..");
  if (first && last && *first >= 0 && *last >= *first && *last < kMostNcclChannels) row.channels = *last - *first + 1;
}

void read_logged_nvlink(const NcclFacts& facts, Run& run) {
  if (run.nodes < 2 || !facts.nodes || facts.ranks < 2) return;
  // NCCL also logs "MNNVL 1" for hosts of different racks. Only those that NVLink joins does it count as one node.
  if (!facts.nvlink_spans_hosts) {
    run.nvlink_between_hosts = false;
  } else if (run.groups.value_or(1) == 1) {
    run.nvlink_between_hosts = *facts.nodes < run.nodes;
  }
}

}  // namespace weft::bench
