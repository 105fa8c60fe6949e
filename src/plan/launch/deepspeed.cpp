// DeepSpeed's JSON file. It has no comments, so what it has no key for goes into "_comment".

#include <fmt/core.h>

#include <cstdint>

#include "core/io/json.h"
#include "plan/launch/writer.h"

namespace weft::plan {
namespace {
using namespace parallel;

std::string deepspeed_model_note(const Job& job, const Layout& layout) {
  std::string note = fmt::format("Set in the model's code: sequences of {} tokens; activation checkpointing {}",
                                 job.seq, layout.recompute == Recompute::None ? "off" : "of every layer");
  if (!job.framework.runs.pipeline_parallel) return note + ".";
  note += fmt::format("; --tensor-model-parallel-size {} --pipeline-model-parallel-size {}", layout.tp, layout.pp);
  if (const std::vector<Chunk> chunks = all_chunks(job, layout); !have_equal_layers(chunks)) {
    note += "; layers on each stage:";
    for (const Chunk& chunk : chunks) note += fmt::format(" {}", chunk.layers);
  }
  return note + ".";
}

void require_deepspeed_settings(const Job& job) {
  refuse_setting(job.scaling().has_value(), deepspeed_writer(), "FP8 or FP4", "use --precision bf16");
}

std::string write_deepspeed_json(const Job& job, const Layout& layout, Remarks& remarks) {
  require_default_schedule(deepspeed_writer(), layout);
  std::string comment = launch_heading(deepspeed_writer(), job, layout) + ". " + deepspeed_model_note(job, layout);
  for (const std::string& remark : remarks) comment += " " + remark;
  Json json;
  json["_comment"] = comment;
  json["train_batch_size"] = job.global_batch;
  json["train_micro_batch_size_per_gpu"] = layout.micro_batch;
  json["gradient_accumulation_steps"] = job.micro_batches(layout);
  json[job.precision == Precision::Fp16 ? "fp16" : "bf16"]["enabled"] = true;
  if (job.sent_gradient_bytes() == 4) {
    json["data_types"]["grad_accum_dtype"] = "fp32";
    json["communication_data_type"] = "fp32";
  }
  Json zero = {{"stage", layout.zero}};
  if (layout.zero > 0) {
    zero["overlap_comm"] = job.framework.overlaps(Overlap::ShardedGradientReduce, layout);
    zero["reduce_bucket_size"] = static_cast<std::int64_t>(job.framework.sends.bucket_elements);
  }
  if (layout.optimizer_offload) zero["offload_optimizer"] = {{"device", "cpu"}, {"pin_memory", true}};
  json["zero_optimization"] = zero;
  if (layout.tp > 1 && !job.framework.runs.pipeline_parallel) json["tensor_parallel"]["autotp_size"] = layout.tp;
  return dump_json(json);
}

}  // namespace

const LaunchWriter& deepspeed_writer() {
  static const LaunchWriter writer{"DeepSpeed 0.19.6",
                                   "json",
                                   {"deepspeed", "megatron-deepspeed"},
                                   {"grad_dtype", "pipeline_layout", "optimizer_offload"},
                                   require_deepspeed_settings,
                                   write_deepspeed_json};
  return writer;
}

}  // namespace weft::plan
