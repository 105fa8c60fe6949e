#pragma once

#include <string>
#include <string_view>

#include "bench/options.h"
#include "cli/command.h"
#include "cli/console.h"
#include "core/error.h"

namespace weft::cli {

/// Standard output, for a job that may also be saving its results. Such a job goes on when nothing can be printed.
class JobOutput {
 public:
  explicit JobOutput(const bench::BenchOptions& options)
      : is_only_copy_(options.out.empty() && options.nccl_tests_file.empty()) {}

  void write(std::string_view text) {
    try {
      if (!has_failed_) print(text);
    } catch (const InputError& error) {
      has_failed_ = true;
      if (is_only_copy_) throw;
      print_error(std::string(error.what()) + "; the job goes on, and saves its results");
    }
  }

  /// The command's status, from the job's.
  [[nodiscard]] ExitStatus exit_status(int status) const {
    return status == 0 && has_failed_ ? ExitStatus::BadInput : static_cast<ExitStatus>(status);
  }

 private:
  bool is_only_copy_;
  bool has_failed_ = false;
};

}  // namespace weft::cli
