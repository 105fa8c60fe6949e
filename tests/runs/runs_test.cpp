#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cctype>
#include <random>

#include "calibrate/runs/score.h"
#include "cluster/cluster_file.h"
#include "core/io/files.h"
#include "model/totals.h"
#include "step/memory.h"
#include "support/errors.h"
#include "support/paths.h"

namespace weft {
namespace {

using namespace calibrate;
using namespace cluster;
using namespace step;
using test::refusal;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

/// Its measurements are made up.
std::string sample_runs() { return read_text_file(test::source_path("tests/formats/runs-v1.csv"), mebibytes(1)); }

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

std::vector<MeasuredRun> parsed_runs(const std::string& text, const std::string& source,
                                     const std::optional<Cluster>& cluster = {}) {
  Notes notes;
  return parse_runs(text, source, notes, cluster);
}

/// All that the reader took from the text.
std::string runs_digest(const std::string& text) {
  std::string digest;
  for (const MeasuredRun& run : parsed_runs(text, "runs.csv")) {
    digest += lower(run.id) + ' ' + run.problem + ' ' + std::to_string(run.step_time.value_or(Seconds()).value());
    if (!run.job) continue;
    digest += ' ' + std::to_string(peak_memory(*run.job, run.layout).needed().value()) + ' ' +
              std::to_string(run.job->global_batch) + ' ' + std::to_string(run.job->cluster.line_rate().value()) + '\n';
  }
  return digest;
}

TEST(RunsFile, MakesAJobAndALayoutOfEachRow) {
  const std::vector<MeasuredRun> runs = parsed_runs(sample_runs(), "runs.csv");
  ASSERT_EQ(runs.size(), 4U);
  ASSERT_TRUE(runs[0].job && runs[1].job && runs[2].job && runs[3].job);
  EXPECT_EQ(count_parameters(runs[0].job->model).total, 8'030'261'248);
  EXPECT_EQ(runs[0].layout, (parallel::Layout{.dp = 8, .tp = 2, .sp = true, .zero = 1}));
  EXPECT_EQ(runs[0].step_time, Seconds(52.125));
  EXPECT_EQ(runs[0].job->cluster.nodes, 2);

  EXPECT_EQ(runs[1].job->framework.name, "megatron-core");
  EXPECT_EQ(runs[1].job->cluster.nic_kind, NicKind::Efa);
  EXPECT_EQ(runs[1].layout.expert_tp, 1);
  EXPECT_EQ(runs[1].layout.schedule, parallel::Schedule::Interleaved);
  EXPECT_THAT(runs[1].notes, Contains("recompute none"));

  EXPECT_EQ(runs[2].job->cluster.nics_per_node, 4);
  EXPECT_EQ(runs[2].job->cluster.line_rate(), gigabits_per_second(400));
  EXPECT_EQ(runs[2].layout.first_stage_layers, 11);
  EXPECT_EQ(runs[3].ran, false);
  EXPECT_FALSE(fits(*runs[3].job, peak_memory(*runs[3].job, runs[3].layout)));
}

TEST(RunsFile, TakesAnUnrecordedSettingAsTuned) {
  const MeasuredRun run = parsed_runs(replaced(sample_runs(), ",256,1,8,2,4,2,", ",64,1,8,2,4,,"), "runs.csv").at(1);
  EXPECT_GT(run.layout.vpp, 1);  // Eight micro-batches leave a bubble of 3/8 without interleaving.
  EXPECT_THAT(run.notes, Contains("vpp " + std::to_string(run.layout.vpp)));
}

TEST(RunsFile, BelievesARowOverItsFramework) {
  const std::string csv =
      "framework,comm_overlap,zero,tp,sequence_parallel,experts,top_k,expert_ffn,gpu,gpus,layers,hidden,heads,ffn,"
      "gated_mlp,"
      "vocab,seq,global_batch\n"
      "fsdp,0,3,1,,,,,a100-80gb,16,8,4096,32,11008,1,32000,2048,16\n"
      "fsdp,1,3,1,,,,,a100-80gb,16,8,4096,32,11008,1,32000,2048,16\n"
      "megatron-lm,0,0,1,,,,,a100-80gb,16,8,4096,32,11008,1,32000,2048,16\n"
      "megatron-lm,1,0,1,,,,,a100-80gb,16,8,4096,32,11008,1,32000,2048,16\n"
      "megatron-deepspeed,,1,2,0,8,2,4096,a100-80gb,16,8,4096,32,11008,1,32000,2048,16\n";
  const auto predicted = predict_runs(parsed_runs(csv, "runs.csv"));
  EXPECT_GT(predicted.at(0).step_time, predicted.at(1).step_time);
  EXPECT_GT(predicted.at(2).step_time, predicted.at(3).step_time);
  EXPECT_TRUE(predicted.at(4).step_time);
}

TEST(RunsFile, ReadsWhatSpreadsheetsSave) {
  const std::string plain = sample_runs();
  const std::string expected = runs_digest(plain);
  std::string german = replaced(plain, "fabric;zero", "\"fabric|zero\"");
  german = replaced(german, "embeddings_take_a_layer_slot;uneven_stages", "\"embeddings_take_a_layer_slot|uneven\"");
  german = replaced(replaced(replaced(german, ",", ";"), ".", ","), "|", ";");
  std::string shouted = plain;
  std::ranges::transform(shouted, shouted.begin(), [](unsigned char c) { return std::toupper(c); });
  for (const std::string& variant :
       {german, "sep=;\nRuns of May;;;\n;;;\n" + german + ";;;\n", shouted, replaced(plain, ",", "\t"),
        replaced(plain, ",", " , "), replaced(plain, "\n", ",,,\n\n"), replaced(german, "128256", "128.256"),
        replaced(german, ";3200;", ";3\u202f200;"), replaced(plain, "128256", "\"128,256\""),
        replaced(plain, ",32,", ",32.0,"), replaced(plain, "step_time_s", "Step time (s)"),
        replaced(plain, "14336,1,", "14336,TRUE,"), replaced(plain, "52.125", "5.2125E+01"),
        replaced(plain, "3.25,,", "3.25,N/A,"), '"' + replaced(replaced(plain, ",", "\",\""), "\n", "\"\n\"") + '"'}) {
    EXPECT_EQ(runs_digest(variant), expected) << variant;
  }
}

TEST(RunsFile, DoesNotGuessAtAnAmbiguousNumber) {
  const std::string header =
      "gpu\tgpus\tlayers\thidden\theads\tffn\tgated_mlp\tvocab\tseq\tglobal_batch\tstep_time_s\n";
  const MeasuredRun run = parsed_runs(header + "h200\t1\t2\t64\t4\t64\t1\t99\t8\t1\t1,234\n", "runs.tsv").front();
  EXPECT_TRUE(run.job);
  EXPECT_FALSE(run.step_time);
  EXPECT_THAT(run.notes, Contains(HasSubstr("step_time_s: '1,234' could be a decimal or a thousand")));
}

TEST(RunsFile, GivesABadRowItsReasonAndReadsTheRest) {
  const auto problem = [](const std::string& from, const std::string& to) {
    const std::vector<MeasuredRun> runs = parsed_runs(replaced(sample_runs(), from, to), "runs.csv");
    EXPECT_TRUE(runs.back().job);
    return runs.front().job ? "(it was accepted)" : runs.front().problem;
  };
  EXPECT_THAT(problem("h100-sxm,16", "h100-sxn,16"), HasSubstr("did you mean 'h100-sxm'"));
  EXPECT_THAT(problem("h100-sxm,16", "h100-sxm,24"), HasSubstr("must equal the number of GPUs"));
  EXPECT_THAT(problem("megatron-core", "jax"), HasSubstr("'jax'"));
  EXPECT_THAT(problem("llama-8b,32", "llama-8b,"), HasSubstr("layers is empty"));
  EXPECT_THAT(problem("llama-8b,32", "llama-8b,32.5"), HasSubstr("layers: '32.5' must be a whole number"));
  EXPECT_THAT(problem("fabric;zero,", "fabric,zero,,x"), HasSubstr("the row has 48 cells and the header 46"));
}

TEST(RunsFile, NamesWhatIsWrongWithTheWholeFile) {
  const auto refused = [](const std::string& text) { return refusal([&] { return parsed_runs(text, "runs.csv"); }); };
  EXPECT_THAT(refused(""), HasSubstr("runs.csv: found no header row"));
  EXPECT_THAT(refused(replaced(sample_runs(), ",hidden,", ",width,")), HasSubstr("no column hidden"));
  EXPECT_THAT(refused(replaced(sample_runs(), ",assumed,", ",TP,")), HasSubstr("the column 'tp' twice"));
  EXPECT_THAT(refused(replaced(sample_runs(), "sparse", "\"sparse")),
              AllOf(HasSubstr("runs.csv:3"), HasSubstr("quote")));
  EXPECT_THAT(refused(sample_runs().substr(0, sample_runs().find('\n'))), HasSubstr("no rows"));
}

TEST(RunsFile, UsesAGivenClusterOnlyForItsOwnGpu) {
  const std::vector<MeasuredRun> runs = parsed_runs(sample_runs(), "runs.csv", cluster_preset("p5.48xlarge"));
  ASSERT_TRUE(runs[0].job);
  EXPECT_EQ(runs[0].job->cluster.nic_kind, NicKind::Efa);
  EXPECT_THAT(runs[2].problem, HasSubstr("it ran on a100-80gb"));
}

TEST(RunsFile, SurvivesDamage) {
  const std::string sample = sample_runs();
  const std::string_view letters = "\",;\n0.9-e \t";
  std::mt19937 random(3);
  int modelled = 0;
  for (int round = 0; round < 60; ++round) {
    std::string text = sample;
    for (int i = 0; i < 4; ++i) text[random() % text.size()] = letters[random() % letters.size()];
    refusal([&] {
      for (const MeasuredRun& run : parsed_runs(text, "runs.csv")) {
        EXPECT_EQ(run.job == nullptr, !run.problem.empty());
        modelled += run.job && peak_memory(*run.job, run.layout).allocated() > Bytes() ? 1 : 0;
      }
    });
  }
  EXPECT_GT(modelled, 30);
}

TEST(Score, WeighsSourcesAlikeAndFindsTheRegret) {
  const MeasuredRun pattern = parsed_runs(sample_runs(), "runs.csv").front();
  std::vector<MeasuredRun> runs;
  std::vector<RunPrediction> predictions;
  const auto add = [&](const char* source, RunUse use, double measured, double predicted) {
    MeasuredRun& run = runs.emplace_back(pattern);
    run.source = run.sweep = source;
    run.use = use;
    run.layout.micro_batch = static_cast<int>(runs.size());
    run.step_time = Seconds(measured);
    predictions.push_back({.step_time = Seconds(predicted), .peak_memory = gibibytes(47.5 * 1.02), .fits = true});
  };
  add("a", RunUse::Time, 10, 11);
  add("a", RunUse::Time, 10, 7);
  add("b", RunUse::Time, 2, 2.2);
  add("c", RunUse::Reference, 1, 5);
  for (const auto& [measured, predicted] : {std::pair{4, 6}, {5, 5}, {6, 7}, {7, 8}, {8, 9}}) {
    add("d", RunUse::Ranking, measured, predicted);
  }
  runs[1].ran = false;
  predictions[2].fits = false;

  const Score score = score_runs(runs, predictions);
  EXPECT_NEAR(score.mean_time_error.value_or(0), (0.2 + 0.1) / 2, 1e-12);
  EXPECT_NEAR(score.time.front().time.bias, -0.1, 1e-12);
  EXPECT_EQ(score.worst_runs.front(), 1U);
  EXPECT_EQ(score.dense_reference.mean, 4);
  ASSERT_EQ(score.sweeps.size(), 1U);
  EXPECT_EQ(score.sweeps.front().regret, 0.25);
  EXPECT_NEAR(score.memory.mean, 0.02, 1e-12);
  EXPECT_THAT(score.fit.wrongly_accepted, ElementsAre(1));
  EXPECT_THAT(score.fit.wrongly_refused, ElementsAre(2));
}

TEST(MeasuredRuns, MemoryIsAsAccurateAsDocumented) {
  ErrorSummary errors;
  std::vector<std::string> wrongly_refused;
  std::vector<std::string> wrongly_accepted;
  Notes notes;
  for (const MeasuredRun& run : read_runs(test::source_path("data/runs/runs.csv"), notes)) {
    ASSERT_TRUE(run.job) << run.id << ": " << run.problem;
    const MemoryUse use = peak_memory(*run.job, run.layout);
    if (run.memory_is_allocated && run.peak_memory) errors.add(use.allocated() / *run.peak_memory - 1, 0);
    if (run.ran != fits(*run.job, use)) (run.ran == true ? wrongly_refused : wrongly_accepted).push_back(run.id);
  }
  EXPECT_EQ(errors.rows, 29);
  EXPECT_LT(errors.mean, 0.005);
  EXPECT_LT(std::abs(errors.worst), 0.02);
  EXPECT_THAT(wrongly_refused, ElementsAre("dgxc-0001", "dgxc-0026", "dgxc-0027", "dgxc-0032"));
  EXPECT_THAT(wrongly_accepted, ElementsAre("bloom-0103"));
}

}  // namespace
}  // namespace weft
