#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bench/backend/backend.h"
#include "bench/sweep/uneven_traffic.h"
#include "results/record.h"

namespace weft::bench {

/// As nccl-tests spells them.
inline constexpr EnumNames<DataType, 12> kDataTypeNames{
    "data type",
    {"int8", "uint8", "int32", "uint32", "int64", "uint64", "half", "float", "double", "bfloat16", "f8e4m3", "f8e5m2"}};
inline constexpr EnumNames<Reduction, 6> kReductionNames{"reduction", {"sum", "prod", "max", "min", "avg", "mulsum"}};

/// How the ranks' times are reduced to one; in the order of nccl-tests' -a.
enum class Average { RankZero, Mean, Min, Max };
inline constexpr EnumNames<Average, 4> kAverageNames{"average", {"rank0", "mean", "min", "max"}};

/// What follows each timed iteration; in the order of nccl-tests' -z.
enum class Blocking { Nothing, WaitAndBarrier, Wait, WaitAndUntimedBarrier };

std::string_view operation_name(Operation operation);
std::vector<std::string> operation_names();
/// Throws InputError with the nearest valid name.
Operation parse_operation(std::string_view name);

/// NCCL_TESTS_SPLIT: ranks of one colour form a group, and all groups run at once.
struct RankSplit {
  enum class Rule { And, Or, Mod, Div };
  Rule rule = Rule::And;
  int value = 0;

  [[nodiscard]] int colour(int rank) const;
};

/// From the values of NCCL_TESTS_SPLIT and NCCL_TESTS_SPLIT_MASK, either of which may be empty. Throws InputError.
std::optional<RankSplit> parse_rank_split(std::string_view split, std::string_view mask);

struct SizeRange {
  std::optional<std::size_t> least, most;  ///< Empty for the default of the pattern or test.
  int factor = 2;                          ///< 1 to go by `step`.
  std::size_t step = std::size_t{1} << 20;

  /// Throws InputError if there are none, or too many.
  [[nodiscard]] std::vector<std::size_t> sizes(std::size_t default_least, std::size_t default_most) const;
};

inline constexpr int kUsualIterations = 20;  ///< nccl-tests' default.

/// How one size is timed.
struct LoopOptions {
  std::optional<int> iterations;  ///< By default 20; fewer of slow operations, and more of quick ones on the host.
  int batch = 1;                  ///< Operations fused into each iteration.
  int warmups = 1;
  int checks = 1;
  int graph_launches = 0;
  Blocking blocking = Blocking::Nothing;
  std::optional<Average> average;  ///< By default the mean, and for a link test the maximum.
  bool in_place = true;            ///< Measure in place as well, where the operation has such a form.
  bool always_twice = false;       ///< Where it has none, measure out of place again, as nccl-tests' columns need.
  bool percentiles = true;
  /// Without `iterations`, time as many as fill this long, in place of nccl-tests' number.
  std::optional<Seconds> window;
};

inline constexpr int kEveryRoot = -1;

/// The mean over the rows and their placements, as in nccl-tests' summary.
BytesPerSecond average_bus_bandwidth(const results::Run& run);
/// nccl-tests accepts an average that is up to 10% below NCCL_TESTS_MIN_BW.
bool reaches_bus_bandwidth(const results::Run& run, BytesPerSecond least);

struct BenchOptions {
  std::string backend = "auto";
  BackendOptions backend_options;
  std::vector<Operation> operations;  ///< Empty for the pattern's default.
  bool all_operations = false;        ///< All that the back end has.
  results::Pattern pattern = results::Pattern::All;
  bool quick = false;
  SizeRange range;
  LoopOptions loop;
  std::vector<DataType> types{DataType::Float};
  std::vector<Reduction> reductions{Reduction::Sum};
  int root = 0;
  int registration = 0;
  int ranks_per_process = 1;
  int cycles = 1;                                     ///< How often the sweep runs; 0 is for ever.
  UnevenTraffic uneven;                               ///< For `AllToAllV`.
  std::optional<BytesPerSecond> least_bus_bandwidth;  ///< NCCL_TESTS_MIN_BW
  std::optional<RankSplit> split;
  Seconds timeout{300};
  std::string out;
  std::string nccl_tests_file;  ///< -J, which the front end writes.
  // These are only copied into the results.
  std::string command, started;
  std::map<std::string, std::string> environment;

  /// A hash of the options that decide which calls a rank makes. All ranks must have the same.
  [[nodiscard]] std::uint64_t fingerprint() const;
};

}  // namespace weft::bench
