#pragma once

// The cells and sentences on a whole run, its failures and its price, which `simulate`, `plan` and `explore` share.

#include <optional>
#include <string>

#include "api/training/explore.h"
#include "render/table.h"

namespace weft::render {

/// Below this goodput, a run is said never to end, and its totals are not printed.
inline constexpr double kHopelessGoodput = 1e-4;

/// The cells under "tok/s/GPU" and "TFLOP/s".
std::string tokens_per_gpu_cell(const parallel::Job& job, const step::StepResult& step);
std::string teraflops_per_gpu_cell(const parallel::Job& job, const step::StepResult& step);
/// "875 tokens/s/GPU, 396 TFLOP/s/GPU"
std::string rates_per_gpu(const parallel::Job& job, const step::StepResult& step);
/// "13.1 s to 15.9 s"
std::string range_words(Seconds time, const step::StepError& error);
/// "87 to 115%"
std::string range_percentages(const step::StepError& error);

/// Whether the cluster file or a flag says anything on failures.
bool states_reliability(const parallel::Job& job);

/// The run's time, energy and cost, with failures and without.
std::string whole_run_remark(const parallel::Job& job, const plan::RunTotals& run);
/// The checkpoint interval, where the lost time goes, and what was assumed. Without `tokens`, the run is endless.
std::string goodput_remark(const parallel::Job& job, const step::StepResult& step, std::optional<double> tokens);
/// Empty unless parts of the network have prices.
std::string network_price_remark(const cluster::Cluster& cluster);
/// Names the variations that change the hardware's worth but not its price. Empty if no cost is shown, or none does.
std::string unpriced_changes_remark(const api::ExploreRecord& record);
/// Which offer is fastest and which is cheapest, and whether the model can tell. Empty for one cluster.
std::string offers_remark(const api::PlanRecord& record);

}  // namespace weft::render
