// Fits the parameters in two stages. The smallest sizes show the latencies and the largest the bandwidths, whatever
// happens between them. The middle sizes are noisy, and often run another algorithm than weft expects, so they decide
// only what the ends cannot show, and only within bounds.

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>
#include <utility>

#include "calibrate/least_squares.h"
#include "calibrate/network_fit.h"
#include "network/collectives/group.h"

namespace weft::calibrate {
namespace {

using namespace cluster;
using Unit = ParameterInfo::Unit;
using Point = LeastSquares::Vector;

// Errors in the logarithm of a time that count as noise: large sizes repeat far better than small ones.
constexpr double kBulkNoise = 0.015, kSmallNoise = 0.1, kMiddleNoise = 0.15;
/// Predictions go on from the largest scale, so the others count for less. Small sizes inside one node count least,
/// since the host's rate of launches often bounds them, which is hidden as soon as the network takes longer.
constexpr double kSmallerScaleWeight = 0.7, kLocalLatencyWeight = 0.25;
/// The middle sizes may move a latency by this factor, beyond any by which the small sizes moved its counterpart.
constexpr double kMiddleLeeway = 2.5;
/// How far the logarithm of a parameter is expected to stray from its start.
constexpr double kUsualSpread = 0.7;
/// The scale-up network is the same in every machine of a type. Runs between nodes may move its rates by this much and
/// its latencies not at all; any more is put down to the network.
constexpr double kScaleUpLeeway = 0.12;
// A parameter is determined if its standard error is below this, or if the fit is clearly worse without it.
constexpr double kBandwidthError = 0.04, kLatencyError = 0.25, kClearLoss = 4;

bool is_of_scale_up(FittedParameter parameter) {
  return parameter == FittedParameter::ScaleUpEfficiency || parameter == FittedParameter::NvlsEfficiency ||
         parameter == FittedParameter::ScaleUpLatency || parameter == FittedParameter::ScaleUpBulkLatency;
}

/// A sweep of large sizes also has a constant term, but it comes from filling pipelines and says nothing of these
/// latencies.
bool needs_small_sizes(FittedParameter parameter) {
  return parameter == FittedParameter::LaunchLatency || parameter == FittedParameter::NicLatency ||
         parameter == FittedParameter::ScaleUpLatency;
}

/// The latencies of small messages that tell whether this one is likely to be far from its default.
std::vector<FittedParameter> counterparts_of(FittedParameter parameter) {
  if (is_of_scale_up(parameter)) return {FittedParameter::ScaleUpLatency};
  if (parameter == FittedParameter::NicBulkLatency) return {FittedParameter::NicLatency};
  return {FittedParameter::NicLatency, FittedParameter::MessageOverhead};
}

bool is_latency(std::size_t unknown) { return all_fitted_parameters()[unknown].unit == Unit::Duration; }

/// The unknowns are the logarithms of the parameters.
class ParameterProblem {
 public:
  ParameterProblem(const Cluster& start, std::span<const Sample> samples)
      : trial_(start), given_(start.achieved), samples_(samples) {
    set_unknowns(start);
    set_weights();
    solver_.residuals = [this](const Point& point) { return residuals(point); };
    point_ = start_;
    // A limit that does not bind could be lowered until it did, and would fit as well. So it is left alone unless the
    // largest sizes need an explanation.
    const auto is_explained = [&](const Sample& sample) {
      return sample.is_limited_by_protocol() || std::abs(std::log(sample.slowdown(start))) < kScaleUpLeeway;
    };
    if (std::ranges::all_of(samples, is_explained)) {
      std::vector<std::size_t> kept = free_;  // `binds` reads `free_`.
      std::erase_if(kept, [&](std::size_t i) { return !is_latency(i) && !binds(i, bulk_rows_, -1); });
      free_ = kept;
    }
    // The fabric follows the NICs unless the data tell the two apart, which is tried once the rest is settled.
    can_fit_fabric_ = std::erase(free_, index_of(FittedParameter::FabricEfficiency)) > 0;
  }
  ParameterProblem(const ParameterProblem&) = delete;
  ParameterProblem& operator=(const ParameterProblem&) = delete;

  /// Returns the loss, in which no size is put down to another method than the expected one.
  double solve() {
    std::vector<std::size_t> latencies = free_;
    std::erase_if(latencies, [](std::size_t i) { return !is_latency(i); });
    fit_ends();
    fit_middle(latencies);
    middle_ = Middle::AsExpected;
    return solver_.objective(point_, residuals(point_));
  }

  [[nodiscard]] ParameterFit result() {
    ParameterFit fit{at(point_)};
    std::erase_if(fit.cluster.achieved,
                  [&](const auto& given) { return !parameter_applies(given.first, fit.cluster); });
    std::vector<std::size_t> fitted = free_;
    fitted.insert(fitted.end(), settled_.begin(), settled_.end());
    std::ranges::sort(fitted);
    for (const std::size_t i : fitted) {
      const FittedParameter parameter = all_fitted_parameters()[i].parameter;
      // Three digits are more than any fit supports.
      const double value = fit.cluster.achieved.at(parameter), unit = std::pow(10, std::floor(std::log10(value)) - 2);
      fit.cluster.achieved[parameter] = std::round(value / unit) * unit;
      fit.fitted.push_back(parameter);
    }
    return fit;
  }

 private:
  /// How the middle sizes count.
  enum class Middle { Ignored, ByLikeliestMethod, AsExpected };

  static std::size_t index_of(FittedParameter parameter) { return static_cast<std::size_t>(parameter); }

  void set_unknowns(const Cluster& start) {
    const FittedParameters initial(start);
    const bool has_local_run =
        std::ranges::any_of(samples_, [](const Sample& sample) { return sample.model.profile().islands == 1; });
    // On GPUs, sends and all-to-all lose much that rings do not, so by themselves they say little of the NICs.
    const bool shows_nics = !start.gpu || std::ranges::any_of(samples_, [](const Sample& sample) {
      const network::Prediction prediction = sample.model.predict(mebibytes(1));
      return prediction.wire_bytes > Bytes() && prediction.algorithm != Algorithm::Direct;
    });
    for (const ParameterInfo& info : all_fitted_parameters()) {
      const double value = std::log(std::max(initial[info.parameter], 1e-8));
      const double reach = std::log(info.unit == Unit::Duration ? 300 : 1000);
      const bool is_held = is_of_scale_up(info.parameter) && !has_local_run;
      const bool is_shown = shows_nics || info.parameter != FittedParameter::NicEfficiency;
      if (parameter_applies(info.parameter, start) && is_shown && !(is_held && info.unit == Unit::Duration)) {
        free_.push_back(start_.size());
      }
      start_.push_back(value);
      solver_.lower.push_back(std::max(value - reach, std::log(info.unit == Unit::Share ? 1e-5 : 1e-8)));
      solver_.upper.push_back(info.unit == Unit::Share ? 0 : value + std::log(info.unit == Unit::Rate ? 50 : 1000));
      if (info.unit == Unit::Duration) solver_.upper.back() = std::min(solver_.upper.back(), std::log(10.0));
      if (info.parameter == FittedParameter::ScaleUpBulkLatency) solver_.upper.back() = value + std::log(4);
      // Without a run inside one node, a slow network would pass for a slow launch, and so slow every node's own runs.
      if (info.parameter == FittedParameter::LaunchLatency && start.gpu && !has_local_run)
        solver_.upper.back() = value + std::log(kMiddleLeeway);
      if (!is_held) continue;
      solver_.lower.back() = value - kScaleUpLeeway;
      solver_.upper.back() = std::min(solver_.upper.back(), value + kScaleUpLeeway);
    }
  }

  void set_weights() {
    int most_islands = 1;
    for (const Sample& sample : samples_) most_islands = std::max(most_islands, sample.model.profile().islands);
    for (const Sample& sample : samples_) {
      const int islands = sample.model.profile().islands;
      for (const MeasuredSize& size : sample.sizes) {
        const double if_smaller = islands == 1 && !size.is_bulk ? kLocalLatencyWeight : kSmallerScaleWeight;
        all_rows_.push_back(islands == most_islands ? 1 : if_smaller);
        bulk_rows_.push_back(size.is_bulk ? all_rows_.back() : 0);
        small_rows_.push_back(size.is_small ? all_rows_.back() : 0);
      }
    }
    solver_.weights = all_rows_;
    // The last rows are the pull towards the starting values.
    solver_.weights.resize(all_rows_.size() + kFittedParameterCount, 1);
    for (Point* rows : {&all_rows_, &bulk_rows_, &small_rows_}) rows->resize(solver_.weights.size());
  }

  /// Fits the bandwidths, and settles the latencies that the small sizes show.
  void fit_ends() {
    std::vector<std::size_t> shown = free_;
    std::erase_if(shown, [&](std::size_t i) {
      if (!is_latency(i)) return false;
      // These have no other chance, so any sign of them will do.
      return !lengthens_small_sizes(i, needs_small_sizes(all_fitted_parameters()[i].parameter) ? 1.001 : 1.2);
    });
    free_ = shown;
    for (int round = 0; round < 3; ++round) {
      solver_.scan(point_, free_);
      solver_.descend(point_, free_);
      if (round != 1 || !can_fit_fabric_) continue;
      const std::size_t fabric = index_of(FittedParameter::FabricEfficiency);
      point_[fabric] = start_[fabric] = std::log(FittedParameters(at(point_))[FittedParameter::FabricEfficiency]);
      free_.push_back(fabric);
    }
    // A bandwidth that no large size shows may have stood in for a latency so far.
    release_undetermined(false);
    solver_.scan(point_, free_);
    solver_.descend(point_, free_);
    release_undetermined(true);
    std::ranges::copy_if(free_, std::back_inserter(settled_), is_latency);
    std::erase_if(free_, is_latency);
  }

  /// Fits those of `latencies` that are not yet settled, and the bandwidths again.
  void fit_middle(std::span<const std::size_t> latencies) {
    middle_ = Middle::ByLikeliestMethod;
    std::vector<std::size_t> added;
    for (const std::size_t i : latencies) {
      const FittedParameter parameter = all_fitted_parameters()[i].parameter;
      if (std::ranges::count(settled_, i) > 0 || needs_small_sizes(parameter)) continue;
      double fallen = 0, risen = 0;
      for (const FittedParameter counterpart : counterparts_of(parameter)) {
        const double change = point_[index_of(counterpart)] - start_[index_of(counterpart)];
        fallen = std::min(fallen, change);
        risen = std::max(risen, change);
      }
      solver_.lower[i] = std::max(solver_.lower[i], start_[i] + fallen - std::log(kMiddleLeeway));
      solver_.upper[i] = std::min(solver_.upper[i], start_[i] + risen + std::log(kMiddleLeeway));
      added.push_back(i);
    }
    free_.insert(free_.end(), added.begin(), added.end());
    for (int round = 0; round < 2; ++round) {
      solver_.scan(point_, added);
      solver_.descend(point_, free_);
    }
    release_undetermined(true);
    release_undetermined(false);
    solver_.descend(point_, free_);
  }

  /// Whether tripling the latency would lengthen some small size by this factor.
  bool lengthens_small_sizes(std::size_t unknown, double factor) {
    Point moved = point_;
    moved[unknown] += std::log(3);
    return moves_rows(moved, small_rows_, std::log(factor) / kSmallNoise);
  }

  const Cluster& at(const Point& point) {
    trial_.achieved = given_;
    for (const auto* unknowns : {&free_, &settled_}) {
      for (const std::size_t i : *unknowns) trial_.achieved[all_fitted_parameters()[i].parameter] = std::exp(point[i]);
    }
    return trial_;
  }

  [[nodiscard]] double residual(const network::BenchmarkModel& model, const MeasuredSize& size) const {
    const bool is_end = size.is_bulk || size.is_small;
    if (!is_end && middle_ == Middle::Ignored) return 0;
    const Seconds expected = model.predict(size.size).time;
    double error = std::log(expected / size.time);
    if (is_end) return error / (size.is_bulk ? kBulkNoise : kSmallNoise);
    if (middle_ == Middle::ByLikeliestMethod) {
      if (const auto other = likelier_method(model, size, expected))
        error = std::copysign(std::hypot(other->miss, kOtherMethodPenalty), error);
    }
    // The further off a middle size is, the less it pulls.
    return std::asinh(error / kMiddleNoise);
  }

  std::vector<double> residuals(const Point& point) {
    const Cluster& cluster = at(point);
    std::vector<double> result;
    result.reserve(all_rows_.size());
    for (const Sample& sample : samples_) {
      const network::BenchmarkModel model = sample.model.retuned(cluster);
      for (const MeasuredSize& size : sample.sizes) result.push_back(residual(model, size));
    }
    for (std::size_t i = 0; i < kFittedParameterCount; ++i) result.push_back((point[i] - start_[i]) / kUsualSpread);
    return result;
  }

  /// Goes through the free latencies, or else the free bandwidths, from the last to the first.
  void release_undetermined(bool latencies) {
    std::vector<std::size_t> order(kFittedParameterCount);
    std::iota(order.rbegin(), order.rend(), 0);
    // Runs of NVLS alone must not change what rings achieve.
    std::iter_swap(std::ranges::find(order, index_of(FittedParameter::ScaleUpEfficiency)),
                   std::ranges::find(order, index_of(FittedParameter::NvlsEfficiency)));
    for (const std::size_t i : order) {
      if (is_latency(i) == latencies && std::ranges::count(free_, i) > 0) release_if_undetermined(i);
    }
  }

  /// A bandwidth must show in the large sizes: in small ones it would only stand in for some latency.
  void release_if_undetermined(std::size_t unknown) {
    LeastSquares judge = solver_;
    judge.weights = is_latency(unknown) ? all_rows_ : bulk_rows_;
    std::vector<std::size_t> rivals = free_;
    if (!is_latency(unknown)) std::erase_if(rivals, is_latency);
    const Point current = residuals(point_);
    const double error =
        judge.standard_errors(point_, rivals, current)[std::ranges::find(rivals, unknown) - rivals.begin()];
    const bool is_precise = error < (is_latency(unknown) ? kLatencyError : kBandwidthError);
    if (is_precise && binds(unknown, judge.weights, -1) && binds(unknown, judge.weights, 1)) return;

    const std::vector<std::size_t> before = free_;
    std::erase(free_, unknown);
    Point without = point_;
    without[unknown] = start_[unknown];
    if (judge.objective(without, solver_.descend(without, free_)) > judge.objective(point_, current) + kClearLoss) {
      free_ = before;
    } else {
      point_ = without;
    }
  }

  /// Whether a small step of the parameter in this direction moves any of the rows.
  bool binds(std::size_t unknown, const Point& rows, int direction) {
    Point moved = point_;
    moved[unknown] += 0.02 * direction;
    return moves_rows(moved, rows, 0.02);
  }

  /// Whether any of the rows differs by more than `least` between the current point and `moved`.
  bool moves_rows(const Point& moved, const Point& rows, double least) {
    const std::vector<double> here = residuals(point_), there = residuals(moved);
    for (std::size_t row = 0; row < rows.size(); ++row) {
      if (rows[row] > 0 && std::abs(there[row] - here[row]) > least) return true;
    }
    return false;
  }

  Cluster trial_;
  std::map<FittedParameter, double> given_;
  std::span<const Sample> samples_;
  LeastSquares solver_{.loss = Loss::SoftL1, .least_gain = 1e-4};
  Point start_, point_;
  std::vector<std::size_t> free_, settled_;
  Point all_rows_, bulk_rows_,
      small_rows_;  // The weights of the measured rows: of all, or of one kind with 0 for others.
  Middle middle_ = Middle::Ignored;
  bool can_fit_fabric_ = false;
};

/// Set-ups without what NCCL rules out on some machines, which a log does not show: LL128 where the NIC is far from the
/// GPU, both fast protocols under some plugins, NVLS where it is switched off, PAT before version 2.23, and all but
/// rings under NCCL_ALGO.
std::vector<NcclSetup> other_setups(const NcclSetup& given, bool protocols) {
  if (protocols ? !given.protocols.empty() : !given.algorithms.empty()) return {};
  std::vector<NcclSetup> setups(2, given);
  using enum Algorithm;
  if (protocols) {
    setups[0].protocols = {Protocol::Ll, Protocol::Simple};
    setups[1].protocols = {Protocol::Simple};
  } else {
    setups[0].algorithms = {Ring, Tree, Nvls, NvlsTree, CollNet};
    setups[1].algorithms = {Ring, Tree, CollNet, Pat};
    setups.push_back(given);
    setups.back().algorithms = {Ring};
  }
  return setups;
}

bool changes_a_choice(const Cluster& cluster, const NcclSetup& setup, std::span<const Sample> samples) {
  Cluster other = cluster;
  other.nccl = setup;
  return std::ranges::any_of(samples, [&](const Sample& sample) {
    const network::BenchmarkModel before = sample.model.retuned(cluster), after = sample.model.retuned(other);
    return std::ranges::any_of(sample.sizes, [&](const MeasuredSize& each) {
      return before.predict(each.size).time != after.predict(each.size).time;
    });
  });
}

}  // namespace

ParameterFit fit_parameters(const Cluster& start, std::span<const Sample> samples) {
  ParameterProblem plain(start, samples);
  double least = plain.solve();
  ParameterFit best = plain.result();
  if (!start.gpu) return best;
  Cluster cluster = start;
  double sizes = 0;
  for (const Sample& sample : samples) sizes += static_cast<double>(sample.sizes.size());
  for (const bool protocols : {true, false}) {
    // Another set-up of NCCL must gain more than noise could, of which the loss for each size is the measure.
    // Machines without LL128 are common, so protocols need less proof than algorithms.
    double to_beat = least - (protocols ? 1 : 2) * kClearLoss * std::max(1.0, least / sizes);
    for (const NcclSetup& setup : other_setups(best.cluster.nccl, protocols)) {
      cluster.nccl = setup;
      if (!changes_a_choice(best.cluster, setup, samples)) continue;
      ParameterProblem problem(cluster, samples);
      if (const double loss = problem.solve(); loss < to_beat) {
        least = to_beat = loss;
        best = problem.result();
      }
    }
  }
  return best;
}

}  // namespace weft::calibrate
