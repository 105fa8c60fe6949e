#pragma once

// `predict`: what benchmarks should measure on a cluster.

#include "api/arguments.h"
#include "core/notes.h"
#include "network/forecast.h"

namespace weft::api {

struct PredictRequest {
  cluster::Cluster cluster;
  std::vector<network::Benchmark> benchmarks;
  std::vector<Bytes> sizes;
  std::vector<std::string> list_remarks;  ///< How lists that could be one number were read.
};

struct PredictedRow : network::Prediction {
  std::optional<BytesPerSecond> algbw, busbw;  ///< Empty for one rank, which takes no time.
  std::optional<double> wire_utilization;      ///< Empty when nothing leaves a node.
  network::TimeRange range;                    ///< Meant to hold nine in ten measurements.
};

struct PredictedRun {
  network::Benchmark benchmark;
  std::vector<std::string> hosts;
  std::vector<PredictedRow> rows;
};

struct PredictRecord {
  cluster::Cluster cluster;
  std::vector<PredictedRun> runs;         ///< One for each benchmark.
  std::vector<Finding> findings;          ///< The reasons to doubt the predictions, each given once.
  std::vector<std::string> list_remarks;  ///< Those of the request.
  std::vector<Note> notes;
};

std::vector<Flag> predict_flags();
PredictRequest read_predict_request(const Arguments& arguments, Notes& notes);
PredictRecord run_predict(const PredictRequest& request, const Notes::Listener& on_note = {});

}  // namespace weft::api
