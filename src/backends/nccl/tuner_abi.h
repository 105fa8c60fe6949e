#pragma once

// The layout of NCCL's tuner interface (src/include/plugin/tuner/tuner_v*.h), whose headers NCCL does not install.
// Version 3 came with NCCL 2.22, 4 with 2.24, 5 with 2.28 and 6 with 2.30. Every function returns 0 for success.

#include <cstddef>
#include <cstdint>

namespace weft::nccl {

/// Although NCCL declares its table of costs as `float**`, it passes a flat array, with a row for each algorithm.
using CostTable = float*;

/// The cost of an algorithm and protocol that must not run.
inline constexpr float kIgnoredCost = -1;

using TunerLogger = void (*)(int level, unsigned long flags, const char* file, int line, const char* format, ...);

struct TunerV2 {
  const char* name;
  int (*init)(std::size_t ranks, std::size_t nodes, TunerLogger log, void** context);
  int (*choose)(void* context, int op, std::size_t bytes, int has_collnet, int has_nvls, int pipelined, int* algorithm,
                int* protocol, int* channels);
  int (*finalize)(void* context);
};

struct TunerV3 {
  const char* name;
  int (*init)(std::size_t ranks, std::size_t nodes, TunerLogger log, void** context);
  int (*choose)(void* context, int op, std::size_t bytes, int pipelined, CostTable costs, int algorithms, int protocols,
                int* channels);
  int (*finalize)(void* context);
};

struct TunerV4 {
  const char* name;
  int (*init)(std::size_t ranks, std::size_t nodes, TunerLogger log, void** context);
  int (*choose)(void* context, int op, std::size_t bytes, int pipelined, CostTable costs, int algorithms, int protocols,
                int registered, int* channels);
  int (*finalize)(void* context);
};

struct TunerV5 {
  const char* name;
  int (*init)(void** context, std::uint64_t id, std::size_t ranks, std::size_t nodes, TunerLogger log, void* domains,
              void* constants);
  decltype(TunerV4::choose) choose;
  int (*finalize)(void* context);
};

struct TunerV6 {
  TunerV5 base;
  int (*chunk_size)(void* context, int op, std::size_t bytes, int algorithm, int protocol, int channels,
                    std::size_t* chunk_bytes);
};

}  // namespace weft::nccl
