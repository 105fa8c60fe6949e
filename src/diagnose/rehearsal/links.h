#pragma once

// Which hosts and paths a rehearsal's link probes show to be slow. The survey uses it too, to choose its next probes.

#include <span>
#include <vector>

#include "results/rehearsal.h"

namespace weft::diagnose {

struct JudgedProbe {
  const results::LinkProbe* probe = nullptr;
  BytesPerSecond typical;  ///< Of healthy probes on the same kind of path; zero if there are none.
  bool is_slow = false;
  bool is_below_model = false;
};

/// A rank that is slow in one direction with every partner, though the partners are fast with others.
struct SlowEnd {
  int rank = 0;
  bool sends = false;
  BytesPerSecond rate, typical;
  int partners = 0;
};

struct LinkJudgement {
  std::vector<JudgedProbe> probes;  ///< In the order of the input.
  std::vector<SlowEnd> ends;
  std::vector<JudgedProbe> paths;        ///< Slow by themselves, between two ranks that are not.
  std::vector<JudgedProbe> below_model;  ///< As fast as their peers, and far slower than expected even by themselves.
  std::size_t unsettled = 0;             ///< Slow beside other probes, and never run alone.

  [[nodiscard]] bool has_fault() const { return !ends.empty() || !paths.empty() || !below_model.empty(); }
  [[nodiscard]] bool explains(const results::LinkProbe& probe) const;
};

/// A probe under this rate is far slower than the model expects. Zero if it expects nothing.
BytesPerSecond least_expected_rate(const results::LinkProbe& probe);

/// A probe is slow if it loses more than `deficit` against its peers.
LinkJudgement judge_links(std::span<const results::LinkProbe> probes, double deficit);

}  // namespace weft::diagnose
