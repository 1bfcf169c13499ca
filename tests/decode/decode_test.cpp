#include <gtest/gtest.h>

#include <cmath>

#include "decode/sampling.h"
#include "decode/stop_filter.h"

namespace headroom::decode {
namespace {

// The share of [0, 1) that picks each of four tokens with probabilities 0.1, 0.4, 0.2 and 0.3.
void expect_shares(const Sampling& sampling, const std::vector<double>& weights,
                   const std::vector<int32_t>& earlier = {}) {
  constexpr int draws = 2000;
  std::vector<double> shares(4);
  for (int i = 0; i < draws; ++i) {
    std::vector<float> logits{std::log(0.1F), std::log(0.4F), std::log(0.2F), std::log(0.3F)};
    shares[sample(logits, earlier, sampling, (i + 0.5) / draws)] += 1.0 / draws;
  }
  const double total = weights[0] + weights[1] + weights[2] + weights[3];
  for (int token = 0; token < 4; ++token) EXPECT_NEAR(shares[token], weights[token] / total, 1e-3) << token;
}

TEST(Sampling, FollowsTheDistribution) { expect_shares({.temperature = 1}, {1, 4, 2, 3}); }
TEST(Sampling, HalfTheTemperatureSquaresIt) { expect_shares({.temperature = 0.5}, {1, 16, 4, 9}); }
TEST(Sampling, ZeroIsGreedy) { expect_shares({.temperature = 0}, {0, 1, 0, 0}); }
TEST(Sampling, TopK) { expect_shares({.temperature = 1, .top_k = 3}, {0, 4, 2, 3}); }

TEST(Sampling, TopPKeepsTheTokenThatCrossesIt) {
  expect_shares({.temperature = 1, .top_p = 0.5}, {0, 4, 0, 3});
  expect_shares({.temperature = 1, .top_p = 1e-9}, {0, 1, 0, 0});
}

TEST(Sampling, ARepeatedTokenIsPenalisedOnce) {
  expect_shares({.temperature = 1, .repetition_penalty = 2}, {1, 1.6, 2, 3}, {1, 1, 1});
}

TEST(StopFilter, FindsAStopHoweverTheTextIsCut) {
  const std::string text = "one EN two ENEND three";
  for (size_t step = 1; step <= text.size(); ++step) {
    StopFilter filter({"END", "three"});
    std::string passed;
    for (size_t i = 0; i < text.size(); i += step) passed += filter.push(text.substr(i, step));
    EXPECT_EQ(passed + filter.finish(), "one EN two EN");
  }
}

TEST(StopFilter, HoldsBackOnlyWhatMayStartAStop) {
  StopFilter filter({"END"});
  EXPECT_EQ(filter.push("the EN"), "the ");
  EXPECT_EQ(filter.finish(), "EN");
}

}  // namespace
}  // namespace headroom::decode
