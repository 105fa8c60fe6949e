#pragma once

// Compares two sets of the same benchmarks, to find what got slower by more than noise and what else changed.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/finding.h"
#include "results/readers/reader.h"
#include "results/record.h"

namespace weft::diagnose {

enum class Change { Same, Regression, Improvement };
inline constexpr EnumNames<Change, 3> kChangeNames{"change", {"same", "regression", "improvement"}};

struct ComparedRow {
  Bytes size;
  std::string kind;  ///< Data type and reduction, where a run has several; "in place" where only that changed.
  Seconds base_time, new_time;
  BytesPerSecond base_rate, new_rate;
  double change = 0;  ///< Of the bandwidth: -0.2 is a fifth less.
  double noise = 0;   ///< How large a change the measurements' own scatter could make.
  Change verdict = Change::Same;
};

/// Runs of one operation on one number of ranks. Several on a side are repeats, whose median counts.
struct ComparedRuns {
  std::string title;
  const results::Run* base = nullptr;
  const results::Run* next = nullptr;
  std::size_t base_repeats = 0, new_repeats = 0;
  std::vector<ComparedRow> rows;
  bool is_of_a_survey = false;  ///< The runs were matched by their hosts too.
};

/// The rehearsals of one job and layout.
struct ComparedStep {
  std::string title;
  Seconds base_time, new_time;
  double change = 0;  ///< Of the speed: -0.2 is a fifth less.
  double noise = 0;   ///< How far the steps of one side scatter.
  Change verdict = Change::Same;
};

struct Difference {
  std::string kind;  ///< "version", "setting", "environment" or "system".
  std::string name;
  std::optional<std::string> base, next;
};

struct Comparison {
  double tolerance = 0;
  std::vector<ComparedRuns> runs;
  std::vector<ComparedStep> steps;
  std::vector<std::string> only_in_base, only_in_new;
  std::vector<Difference> differences;
  std::vector<Finding> findings;

  /// Something got slower, a run that used to finish with the right data no longer does, or results have gone missing.
  [[nodiscard]] bool has_regression() const;
  /// Results have gone missing, and those that are there show no regression.
  [[nodiscard]] bool is_only_incomplete() const;
};

/// What the new side lacks, beside the operations that only the base has.
struct Gaps {
  std::span<const results::UnreadInput> unread;
  bool are_allowed = false;
};

/// The result refers to the runs. Throws InputError if the two sides have nothing in common.
Comparison compare_runs(std::span<const results::Run> base, std::span<const results::Run> next, double tolerance,
                        const Gaps& gaps = {});

}  // namespace weft::diagnose
