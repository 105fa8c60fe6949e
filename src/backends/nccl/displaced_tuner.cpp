#include "nccl/displaced_tuner.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>

#include <vector>

#include "core/text.h"
#include "results/tuning.h"

namespace weft::nccl {
namespace {

constexpr int kOldestTunerVersion = 2;

/// The network plugin that NCCL has loaded, which may hold a tuner as well.
void* loaded_network_plugin() {
  constexpr int kOldestVersion = 6, kNewestVersion = 20;
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* list) {
        static_cast<std::vector<std::string>*>(list)->emplace_back(library->dlpi_name);
        return 0;
      },
      &paths);
  for (const std::string& path : paths) {
    void* library = path.empty() ? nullptr : dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) continue;
    for (int version = kOldestVersion; version <= kNewestVersion; ++version) {
      if (dlsym(library, fmt::format("ncclNetPlugin_v{}", version).c_str()) != nullptr) return library;
    }
    dlclose(library);
  }
  return nullptr;
}

/// Looks where NCCL does (src/plugin/tuner.cc). The library stays loaded until the process ends.
void* open_tuner_library(const std::string& wanted) {
  if (lower(wanted) == "none") return nullptr;
  const std::vector<std::string> names =
      wanted.empty() ? std::vector<std::string>{"libnccl-tuner.so"}
                     : std::vector<std::string>{wanted, fmt::format("libnccl-tuner-{}.so", wanted)};
  for (const std::string& name : names) {
    if (void* library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
  }
  return loaded_network_plugin();
}

}  // namespace

DisplacedTuner::DisplacedTuner(const std::string& wanted, int newest_version) {
  void* library = open_tuner_library(wanted);
  for (int version = newest_version; library != nullptr && version >= kOldestTunerVersion; --version) {
    interface_ = dlsym(library, fmt::format("ncclTunerPlugin_v{}", version).c_str());
    if (interface_ == nullptr) continue;
    version_ = version;
    return;
  }
}

std::string DisplacedTuner::name() const { return version_ == 0 ? "" : as<const char*>(); }

int DisplacedTuner::init(const TunerStart& start) {
  switch (version_) {
    case 0: return 0;
    case 2: return as<TunerV2>().init(start.ranks, start.nodes, start.log, &context_);
    case 3: return as<TunerV3>().init(start.ranks, start.nodes, start.log, &context_);
    case 4: return as<TunerV4>().init(start.ranks, start.nodes, start.log, &context_);
    default:
      return as<TunerV5>().init(&context_, start.id, start.ranks, start.nodes, start.log, start.domains,
                                start.constants);
  }
}

int DisplacedTuner::choose(const TunerQuestion& question) const {
  const auto& [op, bytes, pipelined, costs, algorithms, protocols, registered, channels] = question;
  switch (version_) {
    case 0: return 0;
    case 2: return choose_by_version_2(question);
    case 3: return as<TunerV3>().choose(context_, op, bytes, pipelined, costs, algorithms, protocols, channels);
    default:
      return (version_ == 4 ? as<TunerV4>().choose : as<TunerV5>().choose)(context_, op, bytes, pipelined, costs,
                                                                           algorithms, protocols, registered, channels);
  }
}

/// Such a tuner names its choice, and sees no table.
int DisplacedTuner::choose_by_version_2(const TunerQuestion& question) const {
  using enum results::NcclAlgorithm;
  const auto has = [&](results::NcclAlgorithm algorithm) {
    return question.cost(algorithm, results::NcclProtocol::Simple) != kIgnoredCost;
  };
  int algorithm = -1, protocol = -1;
  const int status = as<TunerV2>().choose(context_, question.op, question.bytes, has(CollNetChain) ? 1 : 0,
                                          has(Nvls) || has(NvlsTree) ? 1 : 0, question.pipelined, &algorithm, &protocol,
                                          question.channels);
  const bool chose =
      algorithm >= 0 && algorithm < question.algorithms && protocol >= 0 && protocol < question.protocols;
  if (chose && question.cost(algorithm, protocol) != kIgnoredCost) question.cost(algorithm, protocol) = 0;
  return status;
}

int DisplacedTuner::chunk_size(int op, std::size_t bytes, int algorithm, int protocol, int channels,
                               std::size_t* chunk_bytes) const {
  if (version_ < 6 || as<TunerV6>().chunk_size == nullptr) return 0;
  return as<TunerV6>().chunk_size(context_, op, bytes, algorithm, protocol, channels, chunk_bytes);
}

int DisplacedTuner::finalize() const {
  switch (version_) {
    case 0: return 0;
    case 2: return as<TunerV2>().finalize(context_);
    case 3: return as<TunerV3>().finalize(context_);
    case 4: return as<TunerV4>().finalize(context_);
    default: return as<TunerV5>().finalize(context_);
  }
}

}  // namespace weft::nccl
