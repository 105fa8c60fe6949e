#pragma once

#include <functional>
#include <memory>

#include "bench/backend/tuner.h"

namespace weft::nccl {

/// Call it before the process's first communicator, with a GPU current. Throws InputError if NCCL is too old.
void prepare_to_tune();

/// The tuner of the communicator that `enqueue` posts to, which must be a blocking one.
std::unique_ptr<bench::Tuner> make_nccl_tuner(std::function<void(const bench::Call&)> enqueue);

}  // namespace weft::nccl
