// The plugin reads 255 characters at a time, and would take the rest of a longer comment for a rule.

#include "render/text/parts.h"
#include "render/tune_views.h"

namespace weft::render {
namespace {
using namespace diagnose;
using namespace results;

std::string tuner_line(const TunerRule& rule, int nodes, int ranks) {
  std::string op(kOpNames.name(rule.op));
  std::erase(op, '_');
  return fmt::format("{},{},{},{},{},{},{},{}\n", op, rule.least_bytes, rule.most_bytes,
                     kNcclAlgorithmNames.name(rule.variant.algorithm),
                     lower(kNcclProtocolNames.name(rule.variant.protocol)), rule.variant.channels, nodes, ranks);
}

/// Says what was measured within a rule's range.
std::string gain_comment(const TunerRule& rule, std::span<const TuneSweep> sweeps) {
  std::vector<double> gains;
  for (const TuneSweep& sweep : sweeps) {
    for (const TunedSize& size : sweep.sizes) {
      const bool is_inside = size.row->size >= Bytes(rule.least_bytes) && size.row->size <= Bytes(rule.most_bytes);
      if (sweep.own->op == rule.op && is_inside) gains.push_back(size.gain.gain);
    }
  }
  const auto [least, most] = std::ranges::minmax(gains);
  return fmt::format("# Measured at {}: {}{} bandwidth.\n", counted(gains.size(), "size"), signed_percent(least),
                     gains.size() > 1 ? " to " + signed_percent(most) : "");
}

}  // namespace

std::string tuner_config(std::span<const TuneSweep> sweeps) {
  const Run& run = *sweeps.front().own;
  const int nodes = *run.tune->nccl_nodes, ranks = *run.ranks;
  std::string text = fmt::format(
      "# For NCCL's example tuner plugin, from weft tune with {} on {}{}.\n"
      "# A line that follows no measurement repeats NCCL's own choice. 0 channels leaves their number to NCCL;\n"
      "# with -1, or without a matching line, the plugin would use one.\n"
      "# collective,min_bytes,max_bytes,algorithm,protocol,channels,nodes,ranks\n",
      counted(ranks, "rank"), counted(nodes, "node"),
      run.versions.contains("nccl") ? " and NCCL " + run.versions.at("nccl") : "");
  for (const TunerRule& rule : tuner_rules(sweeps))
    text += (rule.is_gain ? gain_comment(rule, sweeps) : "") + tuner_line(rule, nodes, ranks);
  text +=
      "# Other communicators were not measured. These lines keep them from running on one channel, but force a ring.\n"
      "# Tune those too, and put their lines above these.\n";
  for (const TunerRule& rule : fallback_rules(sweeps.front())) text += tuner_line(rule, -1, -1);
  return text;
}

}  // namespace weft::render
