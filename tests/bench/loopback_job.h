#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "bench/wire/sockets.h"
#include "bench_runs.h"

namespace weft::test {

inline constexpr std::string_view kEndlessSweep = "--backend relay -b 1K -e 64M -i 1K -n 3 --timeout 2s";

/// A job of separate processes on loopback, each a host of its own (h0, h1, ...).
class LoopbackJob : public testing::Test {
 protected:
  /// The shell command of one rank.
  [[nodiscard]] std::string rank(int number, int ranks, std::string_view flags, std::string_view variables = "") const {
    return fmt::format("env RANK={0} WORLD_SIZE={1} MASTER_ADDR=127.0.0.1 MASTER_PORT={2} WEFT_HOST=h{0} {3} {4}",
                       number, ranks, port, variables, test::bench(std::string(flags) + out_flag(folder)));
  }

  /// Starts the first `started` ranks, runs `fault` once there is a result (rank N's process is $pN), and returns the
  /// statuses of the ranks other than `victim`, which must end within the time-out plus 10 s.
  std::vector<int> run(int ranks, std::string_view flags, std::string_view fault, int victim, int started = 0,
                       std::string_view variables = "") {
    std::string script = fmt::format("cd {}\n", shell_word(folder.path()));
    started = started > 0 ? started : ranks;
    for (int i = 0; i < started; ++i)
      script += fmt::format("{0} >/dev/null 2>err{1} & p{1}=$!\n", rank(i, ranks, flags, variables), i);
    if (!fault.empty())
      script += fmt::format("while [ ! -s out.json ] && kill -0 $p0; do sleep 0.02; done\n{}\n", fault);
    script += "start=$(date +%s)\n";
    for (int i = 0; i < started; ++i) script += i == victim ? "" : fmt::format("wait $p{}; echo $?\n", i);
    script += "echo $(($(date +%s) - start))\n";
    if (victim >= 0) script += fmt::format("kill -KILL $p{}\n", victim);
    const std::string lines = run_shell(script).out;
    std::vector<int> statuses;
    for (const std::string_view line : split(trim(lines), '\n')) statuses.push_back(std::stoi(std::string(line)));
    EXPECT_LE(statuses.back(), 2 + 10);
    statuses.pop_back();
    return statuses;
  }

  [[nodiscard]] std::string bad_nodes() const {
    return run_weft({"report", "--bad-nodes", folder.path("out.json")}).out;
  }

  void expect_kept_and_blamed(const std::vector<std::string>& hosts) const {
    const results::Run run = saved_runs(folder).back();
    EXPECT_FALSE(run.complete);
    EXPECT_FALSE(run.rows.empty());
    EXPECT_EQ(run.silent_hosts, hosts);
  }

  TempDir folder;
  int port = weft::bench::port_of(weft::bench::listen_on(0, true));
};

}  // namespace weft::test
