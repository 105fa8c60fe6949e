#include <fcntl.h>

#include <cerrno>
#include <ctime>

#include "cli/job_hooks.h"
#include "cli/job_output.h"
#include "cli/output.h"
#include "core/io/files.h"
#include "core/io/json.h"

namespace weft::cli {
namespace {
using namespace render;

enum class BenchFormat { Table, NcclTests };
constexpr EnumNames<BenchFormat, 2> kBenchFormatNames{"format", {"table", "nccl-tests"}};

bench::SweepListener bench_row_printer(const api::BenchRequest& request, BenchFormat format, JobOutput& output) {
  const bool table = format == BenchFormat::Table;
  return {[&, table](const results::Run& run) {
            output.write(table ? bench_heading(run) : nccl_tests_heading(run, request));
          },
          [&, table](const results::Run& run, const results::Row& row) {
            output.write(table ? bench_row(run, row) : nccl_tests_row(run, row));
          },
          [&, table](const results::Run& run) {
            output.write(table ? bench_footer(run) : nccl_tests_footer(run, request));
          }};
}

/// A file for each operation. As in nccl-tests, one that exists is kept, and `.0`, `.1` and so on are tried instead.
void write_nccl_tests_files(const api::BenchRecord& record, const api::BenchRequest& request) {
  const std::string& given = request.options.nccl_tests_file;
  for (const results::Run& run : record.runs) {
    std::string path = given;
    for (int number = 0; !Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)); ++number) {
      if (errno != EEXIST) break;
      path = given + "." + std::to_string(number);
    }
    write_file(path, dump_json(nccl_tests_json(run, request, std::time(nullptr)), -1));
    if (path != given) notice("-J: " + in_quotes(given) + " exists, so the results are in " + in_quotes(path));
  }
}

ExitStatus run_bench_command(const api::Arguments& arguments) {
  api::BenchRequest request = read_bench_request(arguments);
  const bool json = arguments.has("--json");
  const BenchFormat format = arguments.choice("--format", kBenchFormatNames).value_or(BenchFormat::Table);
  if (format == BenchFormat::NcclTests) {
    if (json) throw InputError("--json and --format both choose the output; give one");
    match_nccl_tests(request);
  }
  if (request.local_processes) return run_local_ranks(request, arguments.words());
  JobOutput output(request.options);
  const auto print_record = [&](const api::BenchRecord& record) {
    if (!request.options.nccl_tests_file.empty()) write_nccl_tests_files(record, request);
    if (json) write_report_json(record.report, {}, [&](std::string_view text) { output.write(text); });
    if (!json && request.options.pattern != results::Pattern::All) output.write(text_view(record));
  };
  const bench::SweepListener rows = json ? bench::SweepListener() : bench_row_printer(request, format, output);
  return output.exit_status(run_bench(request, terminal_job_hooks(), rows, print_record).status);
}

}  // namespace

Command bench_command() {
  const api::Flag format{"--format", "NAME", "table (the default) or nccl-tests", "Options", kBenchFormatNames.all()};
  return {.name = "bench",
          .summary = "Measure collectives, pairs of nodes, rails or RDMA links",
          .flags = api::concat_flags({api::bench_flags(), {format}}),
          .examples = {"weft bench --np 2 --ops all -e 64M", "srun -N2 --ntasks-per-node 8 weft bench --out run.json",
                       "srun -N64 --ntasks-per-node 8 --no-kill weft bench --pattern pairs --out pairs.json",
                       "mpirun -n 2 weft bench --backend ofi --ops write_bw,write_lat"},
          .run = run_bench_command};
}

}  // namespace weft::cli
