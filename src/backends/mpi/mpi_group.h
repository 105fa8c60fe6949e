#pragma once

#include <fmt/core.h>
#include <mpi.h>

#include <array>

#include "bench/backend/host_memory.h"
#include "bench/backend/program.h"
#include "core/error.h"

namespace weft::mpi {

/// Throws RunError with MPI's error message.
inline void require_mpi(int code, const char* call) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  throw RunError(fmt::format("{} failed: {}", call, text.data()));
}

/// What every communicator of this back end is.
class MpiGroup : public bench::HostCommunicator {
 public:
  using HostCommunicator::at;
  using HostCommunicator::buffer_size;
  using HostCommunicator::HostCommunicator;

  [[nodiscard]] virtual MPI_Comm handle() const = 0;
};

std::unique_ptr<bench::ProgramRunner> make_program_runner(bench::Group& world);

}  // namespace weft::mpi
