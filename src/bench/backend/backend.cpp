#include "bench/backend/backend.h"

#include <cstdlib>

namespace weft::bench {

const BackendModule& backend_module(std::string_view name) {
  const bool is_own = std::ranges::find(kBackendNames, name) != kBackendNames.end();
  try {
    // A third-party back end is loaded only when the user has set WEFT_MODULE_PATH.
    if (is_own || (std::getenv("WEFT_MODULE_PATH") != nullptr && name.find('/') == name.npos)) {
      return *WEFT_IMPORT(name, weft_backend_v3)();
    }
  } catch (const InputError&) {
    if (is_own) throw;
  }
  std::vector<std::string> names{"auto"};
  names.insert(names.end(), kBackendNames.begin(), kBackendNames.end());
  throw InputError("--backend: " + unknown_name_message("back end", name, names));
}

BackendStatus backend_status(std::string_view name) {
  try {
    return backend_module(name).status();
  } catch (const std::runtime_error& error) {
    return {.obstacle = error.what()};
  }
}

}  // namespace weft::bench
