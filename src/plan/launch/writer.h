#pragma once

// What each target of --emit provides, and the parts that they share.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "parallel/job.h"
#include "parallel/layout.h"
#include "parallel/stages.h"

namespace weft::plan {

using Remarks = std::vector<std::string>;

struct LaunchWriter {
  std::string version, format;
  std::vector<std::string> frameworks;  ///< The presets whose layouts it can express, the usual one first.
  /// The keys of the recipe's fields and of the layout's tunings that `require` or `write` deals with. Any other that
  /// a job sets gets a remark, and any other that a layout sets is refused, so a new field is never dropped in silence.
  std::vector<std::string_view> keys;
  /// Throws InputError for a job whose run would be another kind of training than the one that was simulated.
  void (*require)(const parallel::Job& job) = nullptr;
  /// Returns the file. It adds its own remarks, and writes them all into the file.
  std::string (*write)(const parallel::Job& job, const parallel::Layout& layout, Remarks& remarks) = nullptr;
};

const LaunchWriter& megatron_writer();
const LaunchWriter& torchtitan_toml_writer();
const LaunchWriter& torchtitan_main_writer();
const LaunchWriter& deepspeed_writer();

/// Throws "VERSION has no setting for WHAT; INSTEAD" if the job wants it.
void refuse_setting(bool is_wanted, const LaunchWriter& writer, std::string_view what, std::string_view instead);

/// For a target that has only 1F1B and its interleaved form.
void require_default_schedule(const LaunchWriter& writer, const parallel::Layout& layout);

/// Says which load the experts were simulated with. `forcing` is the target's switch for balanced routing.
void remark_on_routing(const parallel::Job& job, std::string_view forcing, Remarks& remarks);

/// Says so if DeepEP's own release cannot serve the layout's expert groups.
void remark_on_deep_ep(const parallel::Job& job, const parallel::Layout& layout, Remarks& remarks);

/// "For VERSION. llama-3.1-8b on 16 GPUs: 2 nodes of 8"
std::string launch_heading(const LaunchWriter& writer, const parallel::Job& job, const parallel::Layout& layout);

/// A line that starts with "# Note: " for each.
std::string as_comments(const Remarks& remarks);

std::vector<parallel::Chunk> all_chunks(const parallel::Job& job, const parallel::Layout& layout);
bool have_equal_layers(std::span<const parallel::Chunk> chunks);

/// Whether TP's collectives are split into the GEMMs beside them.
bool splits_tensor_collectives(const parallel::Job& job, const parallel::Layout& layout);

}  // namespace weft::plan
