#pragma once

#include <cuda_runtime_api.h>

#include "bench/backend/program.h"

namespace weft::nccl {

/// What every communicator of this back end is: one whose calls can also go on a stream that is not its own.
class StreamCommunicator : public bench::Communicator {
 public:
  virtual void enqueue_on(const bench::Call& call, cudaStream_t stream) = 0;
  /// Throws RunError if the network has failed. That leaves the kernel running, so a stream's owner must ask.
  virtual void check_network() = 0;
};

/// For the thread's current GPU, whose index is `device`.
std::unique_ptr<bench::ProgramRunner> make_program_runner(bench::Group& world, int device);

}  // namespace weft::nccl
