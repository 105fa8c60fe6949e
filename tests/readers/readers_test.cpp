#include <gmock/gmock.h>
#include <zlib.h>

#include <random>

#include "core/wire_bytes.h"
#include "readers/made_up_log.h"
#include "results/environment.h"
#include "results/nccl_facts.h"
#include "results/readers/read_paths.h"
#include "results/readers/text_input.h"
#include "results/result_file.h"
#include "support/errors.h"
#include "support/paths.h"

namespace weft {
namespace {

using namespace results;
using test::MadeUpLog;
using test::refusal;
using test::replaced;
using test::with_prefix;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Run only_run(const std::string& text, const RunHints& hints = {}) {
  Readings read = read_content(text, "log", hints);
  EXPECT_EQ(read.runs.size(), 1U);
  EXPECT_THAT(read.warnings, IsEmpty());
  return read.runs.at(0);
}

/// All that a reader should get from a log, as text that is easy to compare.
std::string digest(const std::string& log) {
  const Readings read = read_content(log, "log");
  std::string text = join(read.warnings, "\n");
  for (const Run& run : read.runs) {
    text += fmt::format("{} {} {} {} {}\n", run.op ? kOpNames.name(*run.op) : "?", run.ranks.value_or(0),
                        run.nodes.value_or(0), join(run.hosts, ","), run.complete);
    for (const Row& row : run.rows) {
      text += fmt::format("{} {} {} {}\n", row.size.value(), row.out_of_place.time.value(),
                          row.out_of_place.busbw->value(), row.in_place ? row.in_place->time.value() : -1);
    }
  }
  return text;
}

std::string as_utf16(const std::string& ascii, bool big_endian) {
  std::string bytes = big_endian ? "\xFE\xFF" : "\xFF\xFE";
  for (const char c : ascii) bytes += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return bytes;
}

TEST(WireBytes, FollowTheWorkedExamples) {
  const auto use = [](Algorithm algorithm, Spread spread, double busbw, double line_rate) {
    return wire_utilization(Op::AllReduce, algorithm, spread,
                            gigabytes_per_second(busbw / bus_factor(Op::AllReduce, spread.ranks)),
                            gigabytes_per_second(line_rate));
  };
  EXPECT_NEAR(use(Algorithm::Ring, {16, 2}, 55, 50), 1.10, 0.005);
  EXPECT_NEAR(use(Algorithm::Tree, {16, 2}, 55, 50), 0.59, 0.005);
  EXPECT_NEAR(use(Algorithm::Ring, {16, 2}, 43.8, 50), 0.88, 0.005);
  EXPECT_NEAR(use(Algorithm::Tree, {16, 2}, 78.3, 50), 0.84, 0.005);
  EXPECT_NEAR(use(Algorithm::NvlsTree, {16, 2}, 487, 400), 0.65, 0.005);
  EXPECT_NEAR(use(Algorithm::Tree, {32, 4}, 29.6, 50), 0.61, 0.005);
  EXPECT_DOUBLE_EQ(wire_share(Op::AllToAll, Algorithm::Direct, {16, 2}), 4);
  EXPECT_DOUBLE_EQ(wire_share(Op::AllGather, Algorithm::Ring, {8, 1}), 0);
}

TEST(NcclTestsLog, GivesRowsRanksAndHosts) {
  const results::Run run = only_run(MadeUpLog().text());
  EXPECT_EQ(run.op, Op::AllReduce);
  EXPECT_EQ(run.ranks, 16);
  EXPECT_EQ(run.nodes, 2);
  EXPECT_THAT(run.hosts, ElementsAre("alpha", "beta"));
  EXPECT_TRUE(run.complete);
  ASSERT_EQ(run.rows.size(), 21U);
  EXPECT_EQ(run.rows.back().size, gibibytes(1));
  EXPECT_NEAR(run.rows.back().out_of_place.time.value(), 6760.9e-6, 1e-12);
  EXPECT_NEAR(run.rows.back().out_of_place.busbw->value(), 297.78e9, 1);
  EXPECT_EQ(run.rows.back().out_of_place.wrong, 0);
  EXPECT_EQ(run.settings.at("iterations"), "20");
}

TEST(NcclTestsLog, IsTheSameHoweverItWasSavedOrPrefixed) {
  const std::string log = MadeUpLog().text();
  const std::string wanted = digest(log);
  for (const char* prefix :
       {"0: ", " 0:", "[1,0]<stdout>:", "[prterun-a-17@1,0]<stdout>: ", "Thu Jul 18 15:41:05 2024<stdout>:",
        "[pod/launcher/main] ", "2025-05-16T16:39:55.210Z stdout F ", "1716412345.123 ", "> ", "      ", "alpha: "}) {
    EXPECT_EQ(digest(with_prefix(log, prefix)), wanted) << prefix;
  }
  EXPECT_EQ(digest(replaced(log, "\n", "\r\n")), wanted);
  EXPECT_EQ(digest(replaced(log, "\n", "\r")), wanted);
  EXPECT_EQ(digest("\xEF\xBB\xBF" + log), wanted);
  EXPECT_EQ(digest("{\n \"job\": 1\n}\n" + log), wanted);
  EXPECT_EQ(digest(as_utf16(replaced(log, "\n", "\r\n"), false)), wanted);
  EXPECT_EQ(digest(as_utf16(log, true)), wanted);
  EXPECT_EQ(digest(replaced(with_prefix(log, "\x1B[1;32m"), "float", "\x1B[0mfloat\x1B[K")), wanted);
  EXPECT_EQ(digest(replaced(log, "  ", " \xC2\xA0")), wanted);
  EXPECT_EQ(digest(replaced(with_prefix(log, R"({"log":")"), "\n", "\\n\",\"stream\":\"stdout\"}\n")), wanted);
}

TEST(NcclTestsLog, RepairsRowsThatOtherOutputBrokeInto) {
  const MadeUpLog log;
  const std::string wanted = digest(log.text());
  const std::string info = "beta:7:9 [3] NCCL INFO Channel 00/0 : 8[0] -> 0[0] [send] via NET/IB/0/GDRDMA\n";
  for (const std::string& between : {std::string("[1,0]<stdout>:"), std::string("Thu Jul 18 15:41:05 2024<stdout>:"),
                                     info, "\n" + info + info, "[1,3]<stdout>:" + info + "[1,0]<stdout>:"}) {
    EXPECT_EQ(digest(log.text(between)), wanted) << between;
  }
  EXPECT_EQ(digest(with_prefix(log.text(info), "2025-05-16T16:39:55Z ")), wanted);
  EXPECT_EQ(digest(with_prefix(log.text("0: "), "0: ")), wanted);
  EXPECT_EQ(only_run(log.text(info)).nccl->hosts.begin()->first, "beta");
}

TEST(NcclTestsLog, InfersOnlyWhatTheFiguresDetermine) {
  std::mt19937 random(7);
  int settled = 0;
  for (int trial = 0; trial < 300; ++trial) {
    MadeUpLog log{.op = kAllOps[random() % 9],
                  .hosts = std::vector<std::string>(1 + random() % 40, "h"),
                  .ranks_per_node = 2 << random() % 3,
                  .least_bytes = 1 << 16,
                  .most_bytes = static_cast<double>(1LL << (16 + random() % 17)),
                  .busbw = 1.0 + random() % 400,
                  .has_banner = false};
    const results::Run run = only_run(log.text());
    SCOPED_TRACE(log.text());
    EXPECT_EQ(run.op.value_or(log.op), log.op);
    EXPECT_EQ(run.op.has_value(), log.op != Op::Gather && log.op != Op::Scatter);
    EXPECT_EQ(run.ranks.value_or(log.ranks()), log.ranks());
    EXPECT_FALSE(run.nodes);
    settled += run.ranks ? 1 : 0;
  }
  EXPECT_GT(settled, 150);
}

TEST(NcclTestsLog, TakesHintsOnlyWhereTheLogIsSilent) {
  const std::string gather = MadeUpLog{.op = Op::Gather, .has_banner = false}.text();
  EXPECT_THAT(only_run(gather).log->possible_ops, ElementsAre(Op::Gather, Op::Scatter));
  const results::Run hinted = only_run(gather, {.op = Op::Scatter, .nodes = 4});
  EXPECT_EQ(hinted.op, Op::Scatter);
  EXPECT_EQ(hinted.nodes, 4);
  const Readings contradicted = read_content(MadeUpLog().text(), "log", {.op = Op::AllToAll});
  EXPECT_EQ(contradicted.runs[0].op, Op::AllReduce);
  EXPECT_THAT(contradicted.warnings, ElementsAre(HasSubstr("--op is ignored")));
}

TEST(NcclTestsLog, ReadsTheOldColumnsAndTheNew) {
  const results::Run old = only_run(
      "#  size  count  type  redop  time  algbw  busbw  error  time  algbw  busbw  error\n"
      " 1048576 262144 float sum 100.0 10.49 18.35 2e-07 100.0 10.49 18.35 2e-07\n# Out of bounds values : 0 OK\n");
  EXPECT_EQ(old.op, Op::AllReduce);
  EXPECT_EQ(old.ranks, 8);
  EXPECT_EQ(old.rows[0].out_of_place.wrong, 0);
  const results::Run timed = only_run(
      "# size count type redop root time algbw busbw #wrong i_min i_max i_p99 i_cv% time algbw busbw #wrong i_min "
      "i_max i_p99 i_cv% timestamp\n"
      " 20000000000 5000000000 float sum -1 2.0e+07 1.00 1.00 3 1 2 2 9.1 1.0e+07 2.00 2.00 N/A 1 2 2 7.0 2026-01-02 "
      "06:01:07\n");
  EXPECT_EQ(timed.op, Op::SendRecv);
  EXPECT_EQ(timed.rows[0].out_of_place.wrong, 3);
  EXPECT_EQ(timed.rows[0].in_place->time, Seconds(10));
}

TEST(NcclTestsLog, WarnsOfARowWhoseColumnsHaveSlipped) {
  const Readings read = read_content(
      MadeUpLog().text() + " 1048576 262144 float sum -1 10.49 18.35 100.0 0 10.49 18.35 100.0 0\n", "log");
  EXPECT_THAT(read.warnings, ElementsAre(HasSubstr("do not fit together")));
}

TEST(NcclTestsLog, KeepsRunsApartAndKnowsWhichDied) {
  const MadeUpLog log;
  const std::string crash =
      log.banner() +
      "beta: Test NCCL failure common.cu:401 'remote process exited'\n .. beta pid 1: Test failure common.cu:5\n";
  const std::string hang = log.text().substr(0, log.text().find("    67108864"));
  const auto runs = read_content(crash + log.banner() + hang + "\n" + log.text(), "log").runs;
  ASSERT_EQ(runs.size(), 4U);
  EXPECT_THAT(runs[0].failure, HasSubstr("beta: Test NCCL failure"));
  EXPECT_THAT(runs[1].failure, HasSubstr("ends before"));
  EXPECT_FALSE(runs[2].complete);
  EXPECT_EQ(runs[2].rows.size(), 16U);
  EXPECT_TRUE(runs[3].complete);
  for (const results::Run& run : runs) EXPECT_EQ(run.log->standalone, Standalone::No);
  EXPECT_TRUE(only_run(MadeUpLog{.has_footer = false}.text()).complete);
}

TEST(NcclTestsLog, SeesProcessesThatRanAlone) {
  const std::string one = MadeUpLog{.hosts = {"alpha"}, .ranks_per_node = 1}.text();
  const std::string other = replaced(one, "alpha", "beta");
  const auto mine = split(one, '\n'), theirs = split(other, '\n');
  std::string labelled, bare;
  for (std::size_t i = 0; i < mine.size(); ++i) {
    labelled += fmt::format("0: {}\n1: {}\n", mine[i], theirs[i]);
    bare += fmt::format("{}\n{}\n", mine[i], theirs[i]);
  }
  const auto runs = read_content(labelled, "log").runs;
  ASSERT_EQ(runs.size(), 2U);
  EXPECT_EQ(runs[1].rows.size(), 21U);
  EXPECT_EQ(runs[1].log->standalone, Standalone::Yes);
  EXPECT_EQ(only_run(bare).log->standalone, Standalone::Yes);
  EXPECT_EQ(read_content(one + other, "log").runs[0].log->standalone, Standalone::Yes);
  const std::string whole_nodes = MadeUpLog{.hosts = {"alpha"}}.text() + MadeUpLog{.hosts = {"beta"}}.text();
  EXPECT_EQ(read_content(whole_nodes, "log").runs[0].log->standalone, Standalone::Possibly);
  EXPECT_EQ(only_run(with_prefix(MadeUpLog().text(), "4711: ")).log->standalone, Standalone::No);
}

TEST(NcclTestsLog, CountsTheRanksOfOneGroupWhenSplit) {
  std::string log = MadeUpLog{.ranks_per_node = 1}.text();
  log.insert(
      log.find("#\n#     "),
      "#  Rank 2 Group 1 Pid 1 on alpha device 1 [0x01] GPU\n#  Rank 3 Group 1 Pid 2 on beta device 1 [0x01] GPU\n");
  const results::Run run = only_run(log);
  EXPECT_EQ(run.groups, 2);
  EXPECT_EQ(run.ranks, 2);
  EXPECT_EQ(run.nodes, 2);
}

TEST(NcclTestsLog, TakesVariablesThatWereSetAndNoOthers) {
  const results::Run run = only_run(
      "+ export NCCL_ALGO=Ring\n# export NCCL_IB_DISABLE=1\nHF_TOKEN=secret\nNCCL_API_TOKEN=secret\n"
      "hint: try NCCL_P2P_DISABLE=1\nmpirun -x FI_PROVIDER=\"efa\" ./all_reduce_perf\n" +
      MadeUpLog().text());
  EXPECT_EQ(run.environment, (std::map<std::string, std::string>{{"FI_PROVIDER", "efa"}, {"NCCL_ALGO", "Ring"}}));
  EXPECT_EQ(run.algorithm, Algorithm::Ring);
}

TEST(NcclTestsLog, ForgetsAVariableThatWasUnset) {
  const Readings read = read_content(
      "+ export NCCL_ALGO=Tree\n" + MadeUpLog().text() + "+ unset NCCL_ALGO\n" + MadeUpLog().text(), "log");
  EXPECT_EQ(read.runs.at(0).algorithm, Algorithm::Tree);
  EXPECT_EQ(read.runs.at(1).algorithm, std::nullopt);
}

TEST(NcclTestsLog, DoesNotCountARankListThatTrailsOff) {
  const auto cut = [](Op op) {
    const std::string text = MadeUpLog{.op = op}.text();
    return only_run(text.substr(0, text.find("#  Rank  8")) + "...\n" + text.substr(text.find("#\n#      ")));
  };
  EXPECT_EQ(cut(Op::SendRecv).ranks, std::nullopt);
  EXPECT_EQ(cut(Op::SendRecv).nodes, std::nullopt);
  EXPECT_EQ(cut(Op::AllGather).ranks, 16);
  EXPECT_EQ(cut(Op::AllReduce).ranks, 16);
}

constexpr std::string_view kJsonLog =
    R"({"version":3,"start_time":"x","args":["./all_gather_perf"],"env":["HF_TOKEN=secret","NCCL_PROTO=LL"],"nccl_version":22803,)"
    R"("config":{"nthreads":1,"ngpus":4,"devices":[{"rank":0,"hostname":"a"},{"rank":1,"hostname":"b"}]},"results":[)"
    R"({"size":1024,"count":32,"type":"float","redop":"none","root":"  -1","out_of_place":{"time":10.24,"alg_bw":0.1,"bus_bw":0.0875,"nwrong":null}},)"
    R"({"size":2048,"count":64,"type":"float","redop":"none","root":"  -1","out_of_place":{"time":10.24,"alg_bw":0.2,"bus_bw":0.175,"nwrong":2.0}})"
    R"(],"out_of_bounds":{"count":1,"okay":"false"},"errors":[""]})";

TEST(JsonLogs, NcclTestsFileIsReadWithoutItsSecrets) {
  const results::Run run = only_run(std::string(kJsonLog));
  EXPECT_EQ(run.op, Op::AllGather);
  EXPECT_EQ(run.ranks, 8);
  EXPECT_EQ(run.nodes, 2);
  EXPECT_EQ(run.versions.at("nccl"), "2.28.3");
  EXPECT_EQ(run.environment.size(), 1U);
  EXPECT_FALSE(run.rows[0].out_of_place.wrong);
  EXPECT_EQ(run.rows[1].out_of_place.wrong, 2);
  const results::Run cut = read_content(kJsonLog.substr(0, kJsonLog.find("0.175")), "log").runs.at(0);
  EXPECT_FALSE(cut.complete);
  EXPECT_EQ(cut.rows.size(), 1U);
}

TEST(JsonLogs, RcclRecordsPairTheirPlacements) {
  const std::string record =
      R"({"#wrong":"0","algBw":1.0,"busBw":1.5,"gpus":4,"inPlace":0,"name":"AllReduce","size":2000,"time":2.0})";
  const std::string twin = replaced(record, "\"inPlace\":0", "\"inPlace\":1");
  const std::string csv =
      "numCycle, collective, gpus, size, inplace, time, algbw, busbw, #wrong\n0, \"AllReduce\", 4, 2000, 0, 2.0, 1.0, "
      "1.5, 0\n"
      "0, \"AllReduce\", 4, 2000, 1, 2.0, 1.0, 1.5, 0\n";
  for (const std::string& log : {record + "\n" + twin + "\n", "[\n" + record + ",\n" + twin + "\n]", csv}) {
    EXPECT_EQ(digest(log), "all_reduce 4 1  true\n2000 2e-06 1500000000 2e-06\n");
  }
}

TEST(JsonLogs, RcclTablesSurviveASpreadsheet) {
  for (const char* csv : {"Size;Collective;GPUs;InPlace;Time;AlgBw;BusBw\n2000;AllReduce;4;0;2.0;1.0;1.5\n2000;"
                          "ALLREDUCE;4;1;2.0;1.0;1.5\n",
                          "A "
                          "title\n\"collective\"\t\"gpus\"\tsize\tinplace\ttime\talgbw\tbusbw\nAllReduce\t\"4\"\t2000\t"
                          "0\t2\t1\t1.5\nAllReduce\t4\t2000\t1\t2\t1\t1.5\n"}) {
    EXPECT_EQ(digest(csv), "all_reduce 4 1  true\n2000 2e-06 1500000000 2e-06\n");
  }
  EXPECT_EQ(only_run("numCycle,gpus,size,time\n0,4,2000,2.0\n").ranks, 4);
  EXPECT_THAT(refusal([] { return read_content("collective,gpus,size,time\nAllReduce,4,\"2,000\",2.0\n", "log"); }),
              HasSubstr("log:2: the size '2,000' is ambiguous"));
}

TEST(JsonLogs, NameTheTextAroundAResultFile) {
  EXPECT_THAT(refusal([] { return read_content("```json\n" + result_file_text({}) + "```\n", "log"); }),
              HasSubstr("remove the text around it"));
}

TEST(NcclTable, KeepsItsColumnsWhenTextFollowsTheHeader) {
  const std::string header = "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong";
  const std::string row = "\n2000 500 float sum -1 2.0 1.00 1.50 0 4.0 0.50 0.75 0\n";
  EXPECT_EQ(only_run(header + " pasted from the ticket" + row).rows.at(0).in_place.value().time, microseconds(4));
}

TEST(OtherTools, KeepTheirOwnUnits) {
  const results::Run osu =
      only_run("# OSU MPI-CUDA Bandwidth Test v7.5\n# Size  Bandwidth (MB/s)  Validation\n1000000  2000.00  Fail\n");
  EXPECT_EQ(osu.test, "osu_bw");
  EXPECT_EQ(osu.rows[0].out_of_place.time, microseconds(500));
  EXPECT_EQ(osu.rows[0].out_of_place.wrong, 1);
  const results::Run scaled =
      only_run("# OSU MPI All-to-All Personalized Exchange Latency Test v7.5\n# Size  Avg Latency(us)\n1000  8.00\n",
               {.ranks = 8});
  EXPECT_EQ(scaled.rows[0].size, Bytes(8000));
  const std::string table =
      " #bytes #iterations BW peak[MB/sec] BW average[MB/sec] MsgRate[Mpps]\n 65536 1000 9.00 8.00 0.000128\n";
  EXPECT_EQ(only_run("RDMA_Read BW Test\n" + table).rows[0].out_of_place.algbw, mebibytes(8) / Seconds(1));
  EXPECT_EQ(only_run("RDMA_Read BW Test\n" + replaced(table, "MB/", "Gb/")).rows[0].out_of_place.algbw,
            gigabytes_per_second(1));
  const results::Run latency = only_run(
      "Send Latency Test\n#bytes #iterations t_min[usec] t_max[usec] t_typical[usec] t_avg[usec]\n2 1000 1.0 9.0 1.5 "
      "2.0\n");
  EXPECT_EQ(latency.test, "send_lat");
  EXPECT_EQ(latency.rows[0].out_of_place.time, microseconds(2));
  const results::Run ring = only_run(
      "alpha:7:9 [0] NCCL INFO Using network IB\n"
      "--- NCCL Send/Recv Ring Test ---\nRanks : 16\nMessage size : 67108864 bytes (64 MB)\nIterations : 100\n"
      "Avg latency : 6.711 ms\nAlgo BW (1-dir) : 10.00 GB/s\nBidir throughput : 20.00 GB/s\n");
  EXPECT_EQ(ring.op, Op::Ring);
  EXPECT_EQ(ring.ranks, 16);
  ASSERT_NE(ring.nccl, nullptr);
  EXPECT_EQ(ring.nccl->transport(), "IB");
  EXPECT_EQ(ring.rows[0].out_of_place.busbw, gigabytes_per_second(10));
}

TEST(OtherTools, ShareAFileWithNcclsLinesAndEachOther) {
  const std::string osu = "# OSU NCCL Latency Test v7.5\n# Size  Latency (us)\n8  2.00\n";
  const std::string info = "alpha:7:9 [0] NCCL INFO Using network IB\n";
  const auto runs =
      read_content(osu + info + "[1,0]<stdout>:16  3.00\n" + MadeUpLog().text() + "32  4.00\n", "log").runs;
  ASSERT_EQ(runs.size(), 2U);
  EXPECT_EQ(runs[0].rows.size(), 2U);
  EXPECT_FALSE(runs[0].on_gpus);
  EXPECT_EQ(runs[1].rows.size(), 21U);
  EXPECT_TRUE(runs[1].on_gpus);
}

TEST(TextInput, DecodesUtf16AcrossBlocksAndPastDamage) {
  const std::string emoji("\x3D\xD8\x00\xDE", 4), lone_half("\x00\xDE", 2), filler(32766, 'x');
  const std::string bytes = as_utf16(filler, false) + emoji + lone_half + as_utf16("\nend\n", false).substr(2);
  TextInput input(bytes, "log");
  EXPECT_EQ(input.next_line(), filler + "\U0001F600\uFFFD");
  EXPECT_EQ(input.next_line(), "end");
}

TEST(TextInput, GivesABinaryFormatItsBytesUnchanged) {
  std::string bytes("\xFF\xFE\r\n\0\x80", 6), read;
  bytes.append(200'000, '\r');
  TextInput input(bytes, "dump");
  for (bool more = true; more; more = input.next_raw_block()) read += input.raw_block();
  EXPECT_EQ(read, bytes);
}

std::vector<Run> stored_runs(const std::string& entry) {
  return parse_result_file(result_file_from_entries({&entry, 1}), "a.json");
}

TEST(ResultFile, SaysThatARunWasOnGpusOnlyWhereItsBackendDoesNot) {
  EXPECT_TRUE(stored_runs(R"({"backend":"nccl"})")[0].on_gpus);
  EXPECT_FALSE(stored_runs(R"({"backend":"mpi"})")[0].on_gpus);
  for (const bool on_gpus : {false, true}) {
    const std::string entry = result_entries(std::vector{results::Run{.backend = "nccl", .on_gpus = on_gpus}});
    EXPECT_EQ(entry.find("on_gpus") == std::string::npos, on_gpus);
    EXPECT_EQ(stored_runs(entry)[0].on_gpus, on_gpus);
  }
  EXPECT_TRUE(stored_runs(result_entries(std::vector{results::Run{.backend = "other", .on_gpus = true}}))[0].on_gpus);
}

TEST(ResultFile, NamesAWrongValueButSkipsWrongFacts) {
  const auto refused = [](const char* entry) { return refusal([&] { return stored_runs(entry); }); };
  EXPECT_THAT(refused(R"({"ranks":0})"), HasSubstr("a.json: entry 1 of 'runs': 'ranks' must be a whole number from 1"));
  EXPECT_THAT(refused(R"({"rows":[{"size_bytes":8}]})"), HasSubstr("'time_s' is missing"));
  EXPECT_THAT(refused(R"({"hosts":["a",1]})"), HasSubstr("'hosts' must be text"));
  const results::Run run = stored_runs(R"({"algorithm":"new","nccl":{"ranks":"8","nodes":2,"connected":["new","ring"],)"
                                       R"("variables":{"HF_TOKEN":"secret"},"chosen":[[8,"tree"],3]}})")[0];
  EXPECT_EQ(run.algorithm, std::nullopt);
  EXPECT_EQ(run.nccl->ranks, std::nullopt);
  EXPECT_EQ(run.nccl->nodes, 2);
  EXPECT_THAT(run.nccl->connected, ElementsAre(Algorithm::Ring));
  EXPECT_THAT(run.nccl->variables, IsEmpty());
  EXPECT_EQ(run.nccl->chosen.at(8), Algorithm::Tree);
}

TEST(BadInput, IsNamedByFileAndLine) {
  EXPECT_THAT(refusal([] { return read_content("", "x.log"); }), HasSubstr("x.log:1: the file is empty"));
  EXPECT_THAT(refusal([] {
                return read_content(std::string("text\n\x7F"
                                                "ELF\0\0",
                                                11),
                                    "x.log");
              }),
              HasSubstr("x.log:2: binary"));
  EXPECT_THAT(refusal([] { return read_content("a\nb\n" + std::string(3 << 20, 'x'), "x.log"); }),
              HasSubstr("x.log:3: a line is longer than the limit of 1 MiB"));
  EXPECT_THAT(refusal([] { return read_content("a shopping list\n", "x.log"); }), HasSubstr("no benchmark output"));
  EXPECT_THAT(refusal([] { return read_content("{\"a\":" + std::string(5000, '['), "x.log"); }), HasSubstr("nested"));
}

TEST(Folders, HoldGzipAndSurviveBadFiles) {
  const test::TempDir folder;
  const std::string log = MadeUpLog().text();
  folder.write("a.log", std::string(100, '\0'));
  folder.write("c/d.txt", log);
  folder.write(".git/e.txt", log);
  gzFile packed = gzopen(folder.path("b").c_str(), "wb");
  gzwrite(packed, log.data(), static_cast<unsigned>(log.size()));
  gzclose(packed);
  const Readings read = read_paths(std::vector{folder.path()});
  ASSERT_EQ(read.runs.size(), 2U);
  EXPECT_EQ(read.runs[0].rows.size(), 21U);
  EXPECT_THAT(read.runs[1].source, HasSubstr("d.txt"));
  EXPECT_THAT(read.warnings, ElementsAre(HasSubstr("a.log:1: binary")));
  EXPECT_THAT(refusal([&] { return read_paths(std::vector{folder.path("none")}); }), HasSubstr("No such file"));
}

TEST(DamagedLogs, NeverGiveAFigureThatWasNotThere) {
  const std::string log = MadeUpLog().text();
  const std::vector<Row> whole = only_run(log).rows;
  std::mt19937 random(11);
  for (int trial = 0; trial < 400; ++trial) {
    const std::size_t cut = log.find("float") + random() % (log.size() - log.find("float"));
    const results::Run run = read_content(log.substr(0, cut), "log").runs.at(0);
    for (std::size_t i = 0; i < run.rows.size(); ++i) {
      EXPECT_EQ(run.rows[i].out_of_place.time, whole[i].out_of_place.time);
      EXPECT_EQ(run.rows[i].out_of_place.busbw, whole[i].out_of_place.busbw);
    }
    EXPECT_TRUE(!run.complete || run.rows.size() == whole.size());
  }
}

TEST(NcclLines, GiveTheTransportAndItsFaults) {
  NcclFacts facts;
  for (const char* line : {"2025-05-16T16:39:55.210-07:00gpu1:7:8 [0] NCCL INFO NET/OFI Selected provider is efa, "
                           "fabric is efa (found 4 nics)",
                           "gpu1:7:8 [0] NCCL INFO NET/OFI Setting NCCL_PROTO to \"simple\"",
                           "gpu1:7:8 [0] NCCL INFO NCCL_PROTO set by environment to simple",
                           "gpu1:7:8 [0] NCCL INFO NCCL_MAX_NCHANNELS set by environment to 2.",
                           "gpu1:7:8 [0] NCCL INFO Using network Libfabric",
                           "gpu1:7:8 [0] NCCL INFO GPU Direct RDMA Disabled for GPU 3 / HCA 0 (distance 7 > 4)",
                           "gpu1:7:8 [0] NCCL INFO Channel 01/0 : 9[1] -> 0[0] [send] via NET/Libfabric/3(2)/GDRDMA",
                           "gpu1:7:8 [0] NCCL INFO AllReduce: 4096 Bytes -> Algo TREE proto LL channel{Lo..Hi}={0..0}",
                           "[1,9]<stdout>:gpu2:7:8 [1] transport/net_ib.cc:99 NCCL WARN NET/IB: Got completion from "
                           "peer 10.0.0.1<1> with status=12"}) {
    EXPECT_TRUE(read_nccl_line(line, facts));
  }
  EXPECT_EQ(facts.transport(), "Libfabric (efa), GPUDirect RDMA");
  EXPECT_EQ(facts.hosts.at("gpu1").nics_found, 4);
  EXPECT_THAT(facts.hosts.at("gpu1").devices_used, ElementsAre(3));
  EXPECT_THAT(facts.hosts.at("gpu1").signs, ElementsAre(testing::Key(NcclSign::SimpleOnly)));
  EXPECT_THAT(facts.hosts_with(NcclSign::CompletionError), ElementsAre("gpu2"));
  EXPECT_EQ(facts.variables, (std::map<std::string, std::string>{{"NCCL_MAX_NCHANNELS", "2"}}));
  EXPECT_EQ(facts.chosen.at(4096), Algorithm::Tree);
}

TEST(Variables, AreHarmfulOnlyWhereTheyDoHarm) {
  const auto codes = [](const std::map<std::string, std::string>& variables, const VariableContext& context) {
    std::string found;
    for (const Finding& finding : judge_variables(variables, context)) found += finding.code->name;
    return found;
  };
  EXPECT_EQ(codes({{"NCCL_IB_DISABLE", "1"}}, {.verbs = true}), "harmful_setting");
  EXPECT_EQ(codes({{"NCCL_IB_DISABLE", "1"}}, {.efa = true}), "");
  EXPECT_EQ(codes({{"NCCL_IB_DISABLE", "0"}}, {.verbs = true}), "");
  EXPECT_EQ(codes({{"NCCL_IB_DISABLE", "1"}}, {.verbs = true, .one_node = true}), "");
  EXPECT_EQ(codes({{"NCCL_MAX_NCHANNELS", "2"}}, {.nics_per_node = 4}), "harmful_setting");
  EXPECT_EQ(
      codes({{"FI_PROVIDER", "efa"}, {"FI_EFA_USE_DEVICE_RDMA", "1"}, {"NCCL_BUFFSIZE", "8388608"}}, {.efa = true}),
      "");
  EXPECT_EQ(codes({{"FI_PROVIDER", "^efa"}}, {.efa = true}), "harmful_setting");
}

}  // namespace
}  // namespace weft
