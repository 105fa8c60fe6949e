#pragma once

// For tests that run `weft tune`.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "core/io/json.h"
#include "core/text.h"
#include "results/result_file.h"
#include "support/paths.h"
#include "support/process.h"

namespace weft::test {

class TuneCommand : public testing::Test {
 protected:
  /// A shell command that saves out.json and tuner.conf. `variables` and `flags` are shell words.
  static std::string command(const std::string& flags, const std::string& variables = "") {
    return fmt::format("env WEFT_MODULE_PATH={} {} {} --out out.json --tuner-config tuner.conf {}",
                       shell_word(build_path("tests/modules")), variables, weft_command({"tune"}), flags);
  }

  [[nodiscard]] Outcome in_folder(const std::string& script) const {
    return run_shell("cd " + shell_word(folder.path()) + "\n" + script);
  }

  /// The JSON of a job that must succeed.
  [[nodiscard]] Json tuned(const std::string& flags, const std::string& variables = "") const {
    const Outcome outcome = in_folder(command(flags + " --json", variables));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return parse_json(outcome.out, "the output");
  }

  [[nodiscard]] std::vector<results::Run> saved() const {
    return results::parse_result_file(folder.read("out.json"), "out.json");
  }

  /// The lines of tuner.conf that start with `start`.
  [[nodiscard]] std::vector<std::string> rules(std::string_view start) const {
    const std::string text = folder.read("tuner.conf");
    std::vector<std::string> lines;
    for (const std::string_view line : split(trim(text), '\n')) {
      if (line.starts_with(start) && !line.starts_with('#')) lines.emplace_back(line);
    }
    return lines;
  }

  TempDir folder;
};

}  // namespace weft::test
