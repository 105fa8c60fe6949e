#include "api/training/rehearse.h"

#include <fmt/core.h>

#include <mutex>

#include "api/training/job_flags.h"
#include "api/training/offers.h"
#include "api/training/own_job.h"
#include "api/training/plan.h"
#include "bench/job.h"
#include "core/unit_text.h"
#include "core/workers.h"
#include "parallel/job_text.h"
#include "plan/advice.h"
#include "plan/recommend.h"
#include "rehearse/rehearse.h"

namespace weft::api {
namespace {

constexpr int kMostRehearsedPlans = 100, kMostRehearsedSteps = 10'000;

std::vector<Flag> flags_named(std::vector<Flag> flags, std::initializer_list<std::string_view> names) {
  std::erase_if(flags, [&](const Flag& flag) { return std::ranges::count(names, flag.names) == 0; });
  return flags;
}

void notice_lack_of_memory(const parallel::Job& job, const parallel::Layout& layout, Notes& notes) {
  const step::StepResult step = step::StepModel(job).simulate(layout, {.breakdown = false});
  if (step.fits) return;
  notes.warning(fmt::format("this layout can be rehearsed, but not trained: it needs {} of a GPU's {}",
                            format_size(step.memory.needed()), format_size(job.gpu().memory)));
}

std::vector<parallel::Layout> best_layouts(const RehearseRequest& request, const parallel::Job& job,
                                           bench::JobNotes& notes) {
  const plan::SearchOptions options{
      .choices = request.choices, .top = request.top, .threads = usable_cores(), .headroom = plan::kSafeHeadroom};
  const plan::PlannedJob planned = plan::plan_job(step::StepModel(job), options);
  if (planned.best() == nullptr) refuse_unplannable(job, request.choices);
  std::vector<parallel::Layout> layouts;
  for (const step::StepResult& plan : planned.result.plans) layouts.push_back(plan.layout);
  if (std::ssize(layouts) < request.top) notes.notice("the search found only " + counted(std::ssize(layouts), "plan"));
  return layouts;
}

}  // namespace

std::vector<Flag> rehearse_flags() {
  const std::vector<Flag> own{
      {"--top", "N", "Rehearse the N best plans, and rank them again. The layout flags then pin or list values"},
      {"--steps", "N", "Timed steps of each layout (default 3)"},
      {"--whole-step", "", "Run all micro-batches, where a step of over 5 s is shortened by default"},
      {"--trace", "FILE", "Write the measured timeline, for ui.perfetto.dev; with --top, that of the fastest plan"},
      {"--backend", "NAME", "auto (the default), nccl or mpi", "Options", {"nccl", "mpi", "auto"}}};
  return concat_flags({job_flags(), flags_named(own_job_flags(), {"--from", "--env", "--vocab"}), layout_flags(), own,
                       flags_named(bench_flags(), {"--np", "-T,--timeout", "--out"})});
}

RehearseRequest read_rehearse_request(const Arguments& given, Notes& notes) {
  if (offer_names(given).size() > 1) {
    throw InputError(fmt::format("--cluster: there is no file {}; give the one cluster that the ranks run on",
                                 in_quotes(given.all("--cluster").back())));
  }
  const std::optional<int> top = given.integer("--top", 1, kMostRehearsedPlans);
  const Arguments declared = given.declaring(simulate_flags());
  const std::optional<JobFile> file = read_job_file(declared, top.has_value(), notes);
  const Arguments arguments = !file ? declared : top ? file->for_search() : file->for_layout();
  RehearseRequest request{read_bench_request(given), read_job(arguments, notes)};
  if (top) {
    request.top = *top;
    request.choices = read_layout_choices(arguments);
  } else {
    request.layout = file ? file->read_layout_of(request.job) : read_layout(arguments, request.job);
  }
  request.steps = given.integer("--steps", 1, kMostRehearsedSteps).value_or(request.steps);
  request.may_shorten = !given.has("--whole-step");
  request.timeline = given.has("--trace");
  if (request.timeline) protect_profiler_trace(*given.text("--trace"));
  if (request.timeline && given.text("--trace") == given.text("--out"))
    throw InputError("--trace and --out name one file; give two");
  if (request.launch.local_processes) rehearse::require_ranks(request.job, *request.launch.local_processes);
  notice_job_defaults(arguments, request.job, notes);
  if (request.layout) notice_lack_of_memory(request.job, *request.layout, notes);
  return request;
}

RehearseRecord run_rehearse(const RehearseRequest& request, const bench::JobHooks& hooks,
                            const std::function<void(const RehearseRecord&)>& finished) {
  bench::JobNotes notes(hooks);
  RehearseRecord record{request.job};
  std::mutex mutex;  // A job that fails ends from another thread.
  rehearse::RehearsalOptions options{request.job, {}, request.steps, request.may_shorten};
  options.choose_layouts = [&](const parallel::Job& job) {
    const std::vector<parallel::Layout> layouts =
        request.layout ? std::vector{*request.layout} : best_layouts(request, job, notes);
    const std::lock_guard lock(mutex);
    return record.layouts = layouts;
  };
  if (request.timeline) {
    options.on_timeline = [&](std::vector<rehearse::RankTimeline> timeline) {
      const std::lock_guard lock(mutex);
      record.timelines.push_back(std::move(timeline));
    };
  }
  const auto job_ended = [&](std::vector<results::Run> runs) {
    const std::lock_guard lock(mutex);
    record.runs = std::move(runs);
    record.report = diagnose::diagnose(record.runs);
    record.notes = notes.all();
    finished(record);
  };
  const bench::Measurement measurement{
      .measure = [&](bench::Session& session) { rehearse_layouts(session, options); },
      .fingerprint = fmt::format("rehearse {} {} {} {} {} {}", parallel::job_summary(request.job),
                                 request.layout ? parallel::layout_as_flags(*request.layout) : "", request.top,
                                 request.steps, request.may_shorten, request.timeline)};
  record.status = run_job(request.launch.options, measurement, {}, job_ended, notes);
  record.notes = notes.all();
  return record;
}

}  // namespace weft::api
