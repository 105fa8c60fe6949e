#include "plan/objective.h"

#include <bit>
#include <cmath>

#include "cluster/prices.h"
#include "plan/tunings.h"
#include "step/energy.h"

namespace weft::plan {
namespace {

RunBill bill_for(const parallel::Job& job, Seconds time, Joules energy) {
  RunBill bill{time, energy, job.gpus * (time / Seconds(3600))};
  if (const auto price = cluster::total_price_per_gpu_hour(job.cluster)) {
    bill.cost = *price > 0 ? *price * bill.gpu_hours : 0;  // The hours may be infinite.
  }
  return bill;
}

RunTotals totals_of_steps(const parallel::Job& job, const step::StepResult& step, double tokens, double steps) {
  const ExpectedRun run = best_expected_run(failure_model(job.cluster.reliability, job.gpus), step.time, steps);
  // Redone work draws what any step does. In a checkpoint or a restart the GPUs idle, but are paid for.
  const Joules energy = step.energy.total() * (steps + run.redone / step.time) +
                        step::standing_power(job) * (run.checkpointing + run.restarting);
  return {tokens, steps, bill_for(job, run.useful, step.energy.total() * steps), bill_for(job, run.time(), energy),
          run};
}

}  // namespace

std::optional<double> step_cost(const parallel::Job& job, const step::StepResult& step) {
  return bill_for(job, step.time, step.energy.total()).cost;
}

double token_score(Objective objective, const parallel::Job& job, const step::StepResult& step) {
  const double per_step =
      objective == Objective::Cost ? step_cost(job, step).value() : layout_score(objective, time_and_energy(step));
  return per_step / job.tokens_per_step();
}

double score_with_failures(Objective objective, const parallel::Job& job, const step::StepResult& step) {
  const double tokens = kEndlessSteps * job.tokens_per_step();
  const RunBill bill = totals_of_steps(job, step, tokens, kEndlessSteps).with_failures;
  return (objective == Objective::Cost ? bill.cost.value() : layout_score(objective, {bill.time, bill.energy})) /
         tokens;
}

double long_run_goodput(const parallel::Job& job, const step::StepResult& step) {
  return best_expected_run(failure_model(job.cluster.reliability, job.gpus), step.time).goodput();
}

RunTotals run_totals(const parallel::Job& job, const step::StepResult& step, double tokens) {
  return totals_of_steps(job, step, tokens, std::ceil(tokens / job.tokens_per_step()));
}

int complexity(const parallel::Layout& layout) {
  int count = std::popcount(extras_of(layout).bits);
  for (const bool present :
       {layout.tp > 1, layout.pp > 1, layout.cp > 1, layout.ep > 1, layout.vpp > 1, layout.expert_tp.has_value(),
        layout.zero > 1, layout.shard_size.has_value(), schedule_of(layout.schedule).traits.splits_backward,
        layout.first_stage_layers || layout.last_stage_layers, layout.rank_order != parallel::RankOrder::TpCpDpPp}) {
    count += present ? 1 : 0;
  }
  return count;
}

}  // namespace weft::plan
