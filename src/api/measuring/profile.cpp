#include "api/measuring/profile.h"

#include <fmt/core.h>

#include "cluster/gpu_file.h"
#include "node/profile/gpu_profile.h"

namespace weft::api {
namespace {
using namespace cluster;

std::optional<Gpu> profile_data_sheet(const ProfileRequest& request, const node::GpuDevice& device, Notes& notes) {
  if (request.data_sheet) return request.data_sheet;
  if (const auto preset = calibrate::matching_gpu_preset(device)) return load_gpu(*preset);
  const std::string problem =
      fmt::format("no preset has the data sheet of {}; give --base with the nearest one ({}) or a GPU file of your own",
                  in_quotes(device.name), join(gpu_preset_names(), ", "));
  if (request.needs_fit) throw InputError(problem);
  notes.notice("nothing is fitted: " + problem);
  return std::nullopt;
}

node::GpuProfile profile_with_progress(node::GpuProbe& probe, const Notes::Listener& listener) {
  Notes progress(listener);
  progress.notice(fmt::format("profiling {} for about two minutes; keep other work off it", probe.device().name));
  int quarters = 0;
  return profile_gpu(probe, [&](double done) {
    if (quarters < 3 && done * 4 >= quarters + 1) progress.notice(fmt::format("{}% done", 25 * ++quarters));
  });
}

}  // namespace

std::vector<Flag> profile_flags() {
  return {{"--out", "FILE", "Write a GPU file, for a cluster file's 'gpu' key"},
          {"--device", "N", "The GPU, as CUDA numbers them (default 0)"},
          {"--base", "GPU", "The preset or GPU file with the data sheet (default: by the device's name)", "Options",
           gpu_preset_names()},
          {"--from", "FILE", "Fit the saved output of --json, and measure nothing"}};
}

ProfileRequest read_profile_request(const Arguments& arguments) {
  if (arguments.has("--from") && arguments.has("--device"))
    throw InputError("--from reads saved measurements, so it takes no --device");
  const auto base = arguments.text("--base");
  return {arguments.integer("--device", 0).value_or(0), arguments.text("--from"),
          base ? std::optional(load_gpu(*base)) : std::nullopt, arguments.has("--out")};
}

ProfileRecord run_profile(const ProfileRequest& request, const Notes::Listener& listener) {
  Notes notes(listener);
  ProfileRecord record;
  const std::unique_ptr<node::GpuProbe> probe = request.from ? nullptr : node::open_gpu_probe(request.device);
  if (!probe) record.profile = node::read_profile(*request.from);
  // The data sheet is found first, so that its lack does not show only after minutes of measuring.
  const std::optional<Gpu> data_sheet =
      profile_data_sheet(request, probe ? probe->device() : record.profile.device, notes);
  if (probe) record.profile = profile_with_progress(*probe, listener);
  if (!record.profile.throttle_reasons.empty()) {
    notes.warning(fmt::format("the GPU was throttled by {}, so these figures are not those of a healthy one",
                              join_words(record.profile.throttle_reasons, "and")));
  }
  try {
    if (data_sheet) record.fit = calibrate::fit_gpu(*data_sheet, record.profile);
  } catch (const InputError& error) {
    if (!probe) throw;
    record.fit_error = error.what();
  }
  record.notes = notes.all();
  return record;
}

}  // namespace weft::api
