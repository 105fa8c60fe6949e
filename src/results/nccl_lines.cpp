// Patterns are those of NCCL 2.4 to 2.30 (src/init.cc, src/transport/, src/plugin/) and of aws-ofi-nccl.

#include <algorithm>

#include "results/environment.h"
#include "results/nccl_facts.h"
#include "results/nccl_warnings.h"
#include "results/readers/scan.h"

namespace weft::results {
namespace {

using scan::after;
using scan::has;

// Bounds on what one run's facts can grow to, far above any real job's.
constexpr std::size_t kMostFactEntries = 1000, kMostAddresses = 64, kLongestHostName = 240;

/// How much of `word` is the end of a timestamp that a log service glued to it, as in `-07:00host` or `:55.210Zhost`.
std::size_t glued_time_length(std::string_view before, std::string_view word) {
  const std::size_t n = before.size();
  const bool after_time = n >= 4 && before[n - 1] == ':' && scan::is_digit(before[n - 2]) &&
                          scan::is_digit(before[n - 3]) && has(":+-", before.substr(n - 4, 1));
  if (!after_time || word.size() < 3 || !scan::is_digit(word[0]) || !scan::is_digit(word[1])) return 0;
  std::size_t length = 2;
  if (before[n - 4] != ':') return length;
  if (word[length] == '.') length = std::min(word.find_first_not_of("0123456789", length + 1), word.size());
  return length + (word.substr(length).starts_with('Z') ? 1 : 0);
}

/// Finds `host:pid:tid [` at the end of `head`, where a WARN line has its source position as well.
void find_host(std::string_view head, NcclLine& line) {
  line.before = head;
  if (line.is_warning) line.source = scan::tail(trim(head), [](char c) { return !scan::is_blank(c); });
  const std::size_t bracket = head.rfind('[');
  if (bracket == std::string_view::npos || bracket == 0 || head[bracket - 1] != ' ') return;
  const std::string_view after_gpu = head.substr(bracket), ids = head.substr(0, bracket - 1);
  head = ids;
  for (int id = 0; id < 2; ++id) {
    const std::size_t digits = scan::tail(head, scan::is_digit).size();
    if (digits == 0 || digits == head.size() || head[head.size() - digits - 1] != ':') return;
    head.remove_suffix(digits + 1);
  }
  const auto is_host_char = [](unsigned char c) { return c > 0x7F || scan::is_name_char(c) || c == '-' || c == '.'; };
  std::size_t start = head.size() - scan::tail(head, is_host_char).size();
  start += glued_time_length(head.substr(0, start), head.substr(start));
  line.before = head.substr(0, start);
  line.host = head.substr(start, kLongestHostName);
  line.thread = ids.substr(head.size() + 1);
  if (line.is_warning) line.source = trim(after(after_gpu, "]").value_or(""));
}

/// Adds what one line says to the facts.
class LineReader {
 public:
  LineReader(const NcclLine& line, NcclFacts& facts) : line_(line), text_(line.text), facts_(facts) {}

  // Most of a long log is connections. Left alone, GCC stops inlining string comparisons in a file of this size.
  [[gnu::flatten]] void read() {
    if (line_.is_warning) return read_warning();
    if (scan::starts_with_any(text_, {"Channel ", "Ring ", "CollNet "})) return read_connection();
    if (text_.starts_with("NET/OFI ")) return read_plugin_line();
    if (text_.starts_with("NET/")) return read_network_line();
    if (text_.starts_with("NCCL_") || text_.starts_with("RCCL_")) return read_variable();
    if (text_.starts_with("[Rank ")) text_ = after(text_, "] ").value_or("");
    if (text_.starts_with("comm ") || text_.starts_with("ncclComm")) return read_communicator();
    if (text_.starts_with("Connected ")) return read_connected();
    read_other();
  }

 private:
  NcclHostFacts& host() { return facts_.host_named(line_.host); }

  [[gnu::noinline]] void sign(NcclSign kind) {
    auto& signs = host().signs;
    if (!signs.contains(kind)) signs[kind] = (line_.is_warning ? "WARN " : "INFO ") + scan::kept(text_);
  }

  void version(const char* name, std::string_view value) {
    if (!value.empty()) facts_.versions.try_emplace(name, scan::kept(value));
  }

  void read_connection() {
    const auto route = after(text_, " via ");
    if (!route) return;
    if (route->starts_with("SHM") || route->starts_with("direct shared memory")) return sign(NcclSign::SharedMemory);
    if (!route->starts_with("NET/")) return;
    const std::size_t slash = std::min(route->find('/', 4), route->size() - 1);
    const std::string_view network = route->substr(4, slash - 4), path = route->substr(slash + 1);
    NcclHostFacts& mine = host();
    const auto device = scan::leading_integer(path);
    if (device && mine.devices_used.size() < kMostFactEntries) mine.devices_used.insert(*device);
    if (mine.network.empty()) mine.network = scan::kept(network);
    if (network == "Socket") return sign(NcclSign::SocketNetwork);
    if (!has(path, "GDRDMA")) return sign(NcclSign::StagedInHost);
    mine.gdr_used = true;
    if (device && mine.devices_direct.size() < kMostFactEntries) mine.devices_direct.insert(*device);
  }

  /// A list of interfaces, each as `eth0:192.0.2.11<0>`.
  [[gnu::noinline]] void read_addresses(std::string_view list) {
    for (const std::string_view word : scan::words(list)) {
      if (!has(word, "<") || !has(word, ":") || host().addresses.size() >= kMostAddresses) continue;
      host().addresses.insert(plain_address(after(scan::until(word, "<"), ":").value_or("")));
    }
  }

  void note_nic(std::set<int>& nics) {
    const auto nic = scan::integer_after(text_, "for HCA ");
    if (nic && nics.size() < kMostFactEntries) nics.insert(*nic);
  }

  [[gnu::noinline]] void read_plugin_line() {
    const std::string_view text = text_.substr(8);
    if (text.starts_with("NIC group ")) {
      const int group = std::clamp(scan::integer_after(text, "group ").value_or(0), 0, 1000);
      facts_.nic_groups = std::max(facts_.nic_groups.value_or(0), group + 1);
    } else if (text.starts_with("Selected ")) {
      facts_.provider = scan::kept(scan::until(scan::until(scan::word_after(text, " is "), ","), ";"));
      if (const auto found = scan::integer_after(text, "(found ")) host().nics_found = found;
    } else if (text.starts_with("Initializing aws-ofi-nccl ") || text.starts_with("Using aws-ofi-nccl ")) {
      version("aws-ofi-nccl", scan::word_after(text, "aws-ofi-nccl "));
    } else if (text.starts_with("Using Libfabric version ")) {
      version("libfabric", scan::word_after(text, "version "));
    } else if (text.starts_with("Running on ")) {
      facts_.instance_type = lower(scan::kept(scan::word_after(text, "Running on ")));
    } else if (text.starts_with("No eligible providers") || has(text, "initialization failed")) {
      sign(NcclSign::PluginFailed);
    } else if (scan::starts_with_any(text, {"Need to force simple protocol", "Setting NCCL_PROTO to \"simple\"",
                                            "Adding NCCL_PROTO=simple "})) {
      sign(NcclSign::SimpleOnly);
    }
    // Since 1.16 the plugin logs "Adding NAME=value to environment".
    const std::string_view name =
        scan::until(scan::word_after(text, text.starts_with("Adding ") ? "Adding " : "Setting "), "=");
    if (!name.empty() && is_recorded_variable(name) && facts_.set_by_plugin.size() < kMostFactEntries) {
      facts_.variables.erase(*facts_.set_by_plugin.insert(scan::kept(name)).first);
    }
  }

  [[gnu::noinline]] void read_network_line() {
    if (text_.starts_with("NET/Plugin")) {
      if (has(text_, "Could not find") || has(text_, "No plugin found")) sign(NcclSign::PluginMissing);
    } else if (!text_.starts_with("NET/Socket") && has(text_, "GPU Direct RDMA Disabled for HCA")) {
      // "Disabled for GPU ... (distance ...)" is another line, which healthy nodes print for their far NICs.
      sign(NcclSign::GdrDisabled);
      note_nic(host().nics_without_gdr);
    } else if (has(text_, "GPU Direct RDMA Enabled for HCA")) {
      sign(NcclSign::GdrEnabled);
      note_nic(host().nics_with_gdr);
    } else if (text_.starts_with("NET/Socket") && has(text_, "Using [")) {
      read_addresses(text_);
    } else if (text_.starts_with("NET/IB") && has(text_, "No device found")) {
      sign(NcclSign::NoVerbsDevice);
    } else if (text_.starts_with("NET/IB") && has(text_, "Using [")) {
      const auto listed = scan::words(scan::until(text_, ";"));
      host().nics_found = static_cast<int>(std::ranges::count_if(
          listed, [](std::string_view word) { return word.size() > 1 && word[0] == '[' && scan::is_digit(word[1]); }));
      // Nodes on InfiniBand often have Ethernet ports for storage as well, and the other way round.
      const auto ports = [&](std::string_view kind) {
        return std::ranges::count_if(listed, [&](std::string_view word) { return has(word, kind); });
      };
      facts_.link_layer = ports("/RoCE") > ports("/IB") ? "RoCE" : "IB";
      read_addresses(after(text_, "OOB ").value_or(""));
    }
  }

  [[gnu::noinline]] void read_variable() {
    const std::string_view name = scan::first_word(text_);
    const std::string_view rest = text_.substr(name.size());
    if (!rest.starts_with(" set ") || facts_.variables.size() >= kMostFactEntries) return;
    const std::string key = scan::kept(name);
    if (facts_.variables.contains(key) || facts_.set_by_plugin.contains(key) || !is_recorded_variable(name)) return;
    std::string_view value = trim(scan::until(after(rest, " to ").value_or(""), " | "));
    if (value.ends_with('.')) value.remove_suffix(1);
    facts_.variables[key] = scan::kept(value);
  }

  [[gnu::noinline]] void read_communicator() {
    const auto ranks = scan::integer_after(text_, has(text_, " nRanks ") ? " nRanks " : " nranks ");
    if (ranks > 0 && ranks >= facts_.ranks && !scan::has_any(text_, {" - Destroy", " - Abort"})) {
      if (ranks > facts_.ranks) facts_.nodes.reset();
      facts_.ranks = ranks;
      const auto nodes = scan::integer_after(text_, " nNodes ");
      if (nodes > 0 && nodes <= ranks) facts_.nodes = nodes;
    }
    if (has(text_, " MNNVL 1")) facts_.nvlink_spans_hosts = true;
    if (has(text_, "- Init START")) ++host().inits_started;
    if (has(text_, "- Init COMPLETE")) ++host().inits_completed;
  }

  [[gnu::noinline]] void read_connected() {
    if (has(text_, "all rings")) facts_.connected.insert(Algorithm::Ring);
    if (has(text_, "all trees")) facts_.connected.insert(Algorithm::Tree);
    if (has(text_, "NVLS tree")) facts_.connected.insert(Algorithm::NvlsTree);
    if (has(text_, "binomial trees")) facts_.connected.insert(Algorithm::Pat);
    if (has(text_, "collnet") || has(text_, "CollNet")) facts_.connected.insert(Algorithm::CollNet);
  }

  /// `AllReduce: 1048576 Bytes -> Algo RING proto LL`. Before NCCL 2.24 the algorithm is a number.
  void read_choice() {
    constexpr std::array kByNumber{Algorithm::Tree, Algorithm::Ring,     Algorithm::CollNet, Algorithm::CollNet,
                                   Algorithm::Nvls, Algorithm::NvlsTree, Algorithm::Pat};
    const auto bytes = scan::number<double>(scan::tail(scan::until(text_, " Bytes -> Algo "), scan::is_digit));
    const std::string_view name = scan::word_after(text_, "-> Algo ");
    if (!bytes || facts_.chosen.contains(*bytes) || facts_.chosen.size() >= kMostFactEntries) return;
    std::optional<Algorithm> algorithm = name.starts_with("COLLNET") ? Algorithm::CollNet : kAlgorithmNames.find(name);
    if (const auto i = scan::number<unsigned>(name); i && *i < kByNumber.size()) algorithm = kByNumber[*i];
    if (algorithm) facts_.chosen[*bytes] = *algorithm;
  }

  [[gnu::noinline]] void read_other() {
    if (text_.starts_with("Using network ")) {
      host().network = scan::kept(scan::until(text_.substr(14), " | "));
      if (host().network == "Socket") sign(NcclSign::SocketNetwork);
    } else if (text_.starts_with("NCCL version ")) {
      read_nccl_version(text_, facts_);
    } else if (text_.starts_with("cudaDriverVersion ")) {
      version("cuda_driver", scan::word_after(text_, "Version "));
    } else if (text_.starts_with("Failed to initialize NET plugin ")) {
      // NCCL tries its own InfiniBand transport on every machine, and says the same when there is no such NIC.
      sign(scan::word_after(text_, "plugin ") == "IB" ? NcclSign::NoVerbsDevice : NcclSign::PluginFailed);
    } else if (!text_.empty() && scan::is_digit(text_[0]) && has(text_, " coll channels")) {
      facts_.channels = scan::leading_integer(text_);
    } else if (has(text_, " Bytes -> Algo ")) {
      read_choice();
    } else if (text_.starts_with("Bootstrap") && has(text_, ": Using")) {
      read_addresses(text_);
    } else if (text_.starts_with("Failed to bind NVLink SHARP")) {
      keep_warning();  // NCCL 2.28 goes on without NVLS, and says so only here.
    } else if (!facts_.reading.kept_of_kind.empty()) {
      read_warning_sequel(line_, facts_);
    }
  }

  void keep_warning() {
    add_nccl_warning(
        facts_, line_.host,
        {.text = kept_message(text_), .source = scan::kept(line_.source), .thread = scan::kept(line_.thread)});
  }

  [[gnu::noinline]] void read_warning() {
    keep_warning();
    if (has(text_, "GDR disabled on GDR-supported")) {
      sign(NcclSign::GdrDisabled);
      facts_.instance_type = lower(scan::kept(scan::word_after(text_, "instance type ")));
    } else if (text_.starts_with("NET/OFI") &&
               scan::has_any(text_, {"initialization failed", "No eligible", "Couldn't find any optimal provider",
                                     "Only EFA provider is supported"})) {
      sign(NcclSign::PluginFailed);
    } else if (text_.starts_with("NET/OFI") && has(text_, "NCCL_PROTO was set to")) {
      sign(NcclSign::SimpleOnly);
      sign(NcclSign::Warning);
    } else if (has(text_, "Got completion ") || has(text_, "Request completed with error")) {
      sign(NcclSign::CompletionError);
    } else if (has(text_, "Duplicate GPU detected") || has(text_, "Multiple Ranks are using the same GPU")) {
      sign(NcclSign::DuplicateGpu);
    } else if (has(text_, "Failed to bind NVLink SHARP")) {
      sign(NcclSign::NvlsFailed);
    } else {
      sign(NcclSign::Warning);
    }
  }

  const NcclLine& line_;
  std::string_view text_;
  NcclFacts& facts_;
};

}  // namespace

[[gnu::flatten]] std::optional<NcclLine> split_nccl_line(std::string_view line) {
  for (std::size_t at = line.find("NCCL "); at != std::string_view::npos; at = line.find("NCCL ", at + 5)) {
    const std::string_view level = line.substr(at + 5, 5);
    if (level != "INFO " && level != "WARN ") continue;
    NcclLine parts{.text = line.substr(at + 10), .is_warning = level == "WARN "};
    find_host(line.substr(0, at), parts);
    return parts;
  }
  return std::nullopt;
}

void read_nccl_line(const NcclLine& line, NcclFacts& facts) { LineReader(line, facts).read(); }

bool read_nccl_version(std::string_view line, NcclFacts& facts) {
  const bool is_rccl = has(line, "RCCL version ");
  std::string_view rest = after(line, is_rccl ? "RCCL version " : "NCCL version ").value_or("");
  if (rest.starts_with(": ")) rest.remove_prefix(2);
  const std::string_view version = scan::first_word(rest);
  if (version.empty() || !scan::is_digit(version[0])) return false;
  facts.versions.try_emplace(is_rccl ? "rccl" : "nccl", scan::kept(scan::until(version, "+")));
  const std::string_view cuda = after(version, "+cuda").value_or("");
  if (!cuda.empty() && scan::is_digit(cuda[0])) facts.versions.try_emplace("cuda", scan::kept(cuda));
  return true;
}

bool read_nccl_line(std::string_view line, NcclFacts& facts) {
  const auto parts = split_nccl_line(line);
  if (!parts) {
    read_application_line(line, facts);
    return read_nccl_version(line, facts);
  }
  read_nccl_line(*parts, facts);
  return true;
}

}  // namespace weft::results
