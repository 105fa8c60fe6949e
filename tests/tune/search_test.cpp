// The search at one size, on made-up times.

#include <gmock/gmock.h>

#include <cmath>
#include <functional>
#include <random>

#include "bench/tune/size_search.h"
#include "core/statistics.h"
#include "results/tune_gain.h"

namespace weft {
namespace {
using namespace bench;
using namespace results;
using enum NcclAlgorithm;
using enum NcclProtocol;

/// NCCL's own choice is a ring with Simple, on 16 channels.
class MadeUpTimer : public VariantTimer {
 public:
  explicit MadeUpTimer(std::function<double(const TuneVariant&)> seconds) : seconds_(std::move(seconds)) {}

  Screening screen(const std::optional<TuneVariant>& variant) override {
    screened.push_back(variant.value_or(TuneVariant()));
    return {time_again(variant), variant && variant->channels > 0 ? variant->channels : 16};
  }
  Seconds time_again(const std::optional<TuneVariant>& variant) override {
    return Seconds(seconds_(variant.value_or(TuneVariant())));
  }

  std::vector<TuneVariant> screened;

 private:
  std::function<double(const TuneVariant&)> seconds_;
};

SearchSpace rings_and_trees() {
  return {.variants = {{Tree, LL}, {Tree, LL128}, {Tree, Simple}, {Ring, LL}, {Ring, LL128}, {Ring, Simple}},
          .most_channels = 32};
}

std::optional<TuneGain> counted_gain(MadeUpTimer timer) {
  const auto confirmation = search_size(timer, rings_and_trees());
  const auto gain = confirmation ? gain_of(*confirmation) : std::nullopt;
  return gain && gain->counts ? gain : std::nullopt;
}

TEST(SizeSearch, TheLuckiestOfManyEqualVariantsIsNoWinner) {
  std::mt19937 random(1);
  std::lognormal_distribution noise(0.0, 0.1);
  std::bernoulli_distribution hiccup(0.03);
  int winners = 0;
  for (int size = 0; size < 1000; ++size)
    winners +=
        counted_gain(MadeUpTimer([&](const TuneVariant&) { return noise(random) * (hiccup(random) ? 5 : 1); })) ? 1 : 0;
  EXPECT_LE(winners, 4) << "0.9 are expected";
}

TEST(SizeSearch, DriftMakesNoWinner) {
  for (const double step : {0.9, 0.97, 1.03}) {
    double time = 1;
    EXPECT_FALSE(counted_gain(MadeUpTimer([&](const TuneVariant&) { return time *= step; }))) << step;
  }
  int calls = 0;
  EXPECT_FALSE(counted_gain(MadeUpTimer([&](const TuneVariant&) { return ++calls == 1 ? 3.0 : 1.0; })))
      << "only the first measurement was slow";
}

TEST(SizeSearch, ARealGainIsFoundAndNotOverstated) {
  std::mt19937 random(2);
  std::lognormal_distribution noise(0.0, 0.03);
  std::vector<double> gains;
  for (int size = 0; size < 200; ++size) {
    const auto gain = counted_gain(MadeUpTimer(
        [&](const TuneVariant& variant) { return noise(random) / (variant.algorithm == Tree ? 1.15 : 1); }));
    if (gain) gains.push_back(gain->gain);
  }
  ASSERT_GE(gains.size(), 195);
  EXPECT_NEAR(mean(gains), 0.15, 0.005);
}

TEST(SizeSearch, ASteadyButTinyGainDoesNotCount) {
  EXPECT_FALSE(
      counted_gain(MadeUpTimer([](const TuneVariant& variant) { return variant.algorithm == Tree ? 0.99 : 1; })));
}

TEST(TuneGain, NeedsAllRoundsAndAllowsOneLoss) {
  Confirmation rounds{.own_times = std::vector(kConfirmationRounds, Seconds(1.5)),
                      .variant_times = std::vector(kConfirmationRounds, Seconds(1))};
  rounds.variant_times[0] = Seconds(3);
  rounds.variant_times[1] = Seconds(1.25);
  EXPECT_TRUE(gain_of(rounds)->counts);
  EXPECT_NEAR(gain_of(rounds)->gain, 0.5, 1e-9);
  EXPECT_NEAR(gain_of(rounds)->noise, 0.3, 1e-9);
  Confirmation cut_short = rounds;
  cut_short.own_times.pop_back();
  EXPECT_FALSE(is_settled(cut_short));
  EXPECT_FALSE(gain_of(cut_short)->counts);
  rounds.variant_times[1] = Seconds(1.5);
  EXPECT_FALSE(gain_of(rounds)->counts);
}

TEST(SizeSearch, WalksTheChannelCountsWhileTheyMayWin) {
  MadeUpTimer timer([](const TuneVariant& variant) {
    const double channels = variant.channels > 0 ? variant.channels : 16;
    return (variant.algorithm == Tree ? 9 : 1) * (1 + 0.3 * std::abs(std::log2(channels / 4)));
  });
  const auto confirmation = search_size(timer, {.variants = {{Tree, Simple}, {Ring, Simple}}, .most_channels = 24});
  EXPECT_EQ(confirmation.value().variant, (TuneVariant{Ring, Simple, 4}));
  std::vector<std::string> names;
  for (const TuneVariant& variant : timer.screened) names.push_back(variant_name(variant));
  EXPECT_THAT(names, testing::ElementsAre("ring Simple", "tree Simple", "ring Simple", "ring Simple 24ch",
                                          "ring Simple 8ch", "ring Simple 4ch", "ring Simple 2ch"));
}

TEST(SizeSearch, NeverAsksTheNetworkToReduceOnChannelsThatMayNotExist) {
  for (const std::vector<int>& given : {std::vector<int>(), std::vector{8, 32}}) {
    MadeUpTimer timer([](const TuneVariant&) { return 1; });
    search_size(timer, {.variants = {{CollNetChain, Simple}, {Nvls, Simple}}, .channels = given, .nodes = 2});
    EXPECT_EQ(std::ranges::max(timer.screened, {}, &TuneVariant::channels).channels, 8);
  }
}

}  // namespace
}  // namespace weft
