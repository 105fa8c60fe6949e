#pragma once

// For tests that run `weft rehearse`.

#include "bench/bench_runs.h"
#include "core/io/json.h"

namespace weft::test {

/// The flags of a made-up model with experts, on hosts of one made-up GPU each. `cluster` has further lines of the
/// file.
inline std::string tiny_job(const TempDir& folder, int gpus, const std::string& nic_rate,
                            const std::string& cluster = "") {
  const std::string file = folder.write(
      "cluster.yaml", fmt::format("gpu: {}\ngpus_per_node: 1\nnodes: {}\nnics_per_node: 1\nnic_rate: {}\n{}",
                                  source_path("benchmarks/rehearsal/gpu.yaml"), gpus, nic_rate, cluster));
  return fmt::format("--model {} --cluster {} --gpus {}", shell_word(source_path("benchmarks/rehearsal/tiny-moe.yaml")),
                     shell_word(file), gpus);
}

/// A shell command. `flags` are shell words.
inline std::string rehearse(const std::string& flags) { return weft_command({"rehearse"}) + " " + flags; }

inline Json json_of(const Outcome& outcome) {
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return parse_json(outcome.out, "the output");
}

/// A script that starts `command` with its results in the folder, kills one of its ranks once a step has been saved,
/// and prints the command's status and the seconds that it took to end. `rank_variable` is how the rank is known.
inline std::string kill_a_rank(const std::string& command, const TempDir& folder, const std::string& rank_variable) {
  return fmt::format(R"(cd {}
{} --out out.json >/dev/null 2>err & job=$!
until grep -qs times_s out.json || ! kill -0 $job; do sleep 0.05; done
for pid in $(grep -o '"pid":[0-9]*' out.json | cut -d: -f2); do
  if grep -qsz '^{}$' /proc/$pid/environ; then kill -KILL $pid; fi
done
start=$(date +%s); wait $job; echo $? $(($(date +%s) - start)))",
                     shell_word(folder.path()), command, rank_variable);
}

/// Of `kill_a_rank`: the job failed within the time-out of 5 s and 10 s more, and kept its steps.
inline void expect_ended_in_time(const Outcome& outcome, const TempDir& folder) {
  const std::vector<std::string_view> words = split(trim(outcome.out), ' ');
  ASSERT_EQ(words.size(), 2) << outcome.err;
  EXPECT_EQ(words[0], "3") << folder.read("err");
  EXPECT_LE(std::stoi(std::string(words[1])), 15);
  const Json report = json_of(run_weft({"report", "--json", folder.path("out.json")}));
  EXPECT_EQ(report["verdict"], "failed");
  EXPECT_EQ(report["rehearsals"].at(0)["complete"], false);
  EXPECT_GT(report["rehearsals"].at(0)["measured_step_time_s"], 0);
}

}  // namespace weft::test
