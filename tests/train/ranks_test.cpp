#include "runtime/random.h"
#include "tests/support.h"
#include "train/idle_time.h"
#include "train/passes.h"
#include "train/planning.h"

namespace headroom::train {
namespace {

TEST(Shares, HaveEachSlotOnceAndMuchTheSameTokens) {
  Dice dice(1);
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<Slot> slots(1 + dice.below(30));
    for (int64_t i = 0; i < std::ssize(slots); ++i) slots[i] = {i, 1 + dice.below(20)};
    const auto ranks = static_cast<int>(1 + dice.below(9));
    int64_t next = 0;
    for (int rank = 0; rank < ranks; ++rank) {
      const std::vector<Slot> own = Share{rank, ranks}.of(slots);
      for (const Slot& slot : own) EXPECT_EQ(slot.example, next++);
      EXPECT_LE(sum_of(own, &Slot::tokens), sum_of(slots, &Slot::tokens) / ranks + 20);
    }
    EXPECT_EQ(next, std::ssize(slots));
  }
  const std::vector<Slot> even(8, {0, 1024});
  for (int rank = 0; rank < 4; ++rank) EXPECT_EQ((Share{rank, 4}.of(even).size()), 2);
}

TEST(Parts, AreWholeTrainedParameters) {
  ops::Parameters parameters;
  parameters.add({.name = "frozen", .shape = {640}});
  for (const int64_t size : {1280, 128, 128, 128, 128}) parameters.add({.shape = {size}});
  parameters.set_rates([](const std::string& name) { return name.empty() ? 1 : 0; });
  EXPECT_EQ(parameters.split(1), (std::vector<int64_t>{0, 1792}));
  EXPECT_EQ(parameters.split(3), (std::vector<int64_t>{0, 1280, 1536, 1792}));
  EXPECT_EQ(parameters.split(7), (std::vector<int64_t>{0, 1280, 1408, 1536, 1664, 1792, 1792, 1792}));
}

TEST(WorthwhileRanks, WeighComputingAgainstExchanging) {
  constexpr int64_t gpt2 = 500'000'000;
  EXPECT_EQ(worthwhile_ranks(std::array{0.4, 0.2}, gpt2), 2);
  EXPECT_EQ(worthwhile_ranks(std::array{0.1, 0.05}, gpt2), 1);
  EXPECT_EQ(worthwhile_ranks(std::array{2.0, 1.0, 0.75, 0.5}, gpt2), 4);
  EXPECT_EQ(worthwhile_ranks(std::array{0.4, 0.2, 0.2, 0.2}, gpt2), 2);  // two sequences an update
  EXPECT_EQ(worthwhile_ranks(std::array<double, 2>{INFINITY, 0.01}, gpt2), 2);
}

std::vector<std::string> explanations(int ranks, const Timing& timing) {
  IdleTime idle(ranks, "use an SSD");
  std::vector<std::string> said;
  for (int update = 0; update < 100; ++update) {
    if (const auto text = idle.add(update == 0 ? Timing{50, 0, 50} : timing, update == 0 ? 50 : 1))
      said.push_back(*text);
  }
  return said;
}

TEST(IdleTime, IsExplainedOnceWithItsCure) {
  EXPECT_TRUE(explanations(2, {0.9, 0.8, 0.1}).empty());
  EXPECT_TRUE(explanations(1, {0.3, 0.3, 0}).empty());
  EXPECT_EQ(
      explanations(1, {0.9, 0.9, 0.4}),
      std::vector<std::string>{"The device waits for data 40% of the time. To feed it faster, use an SSD"});
  EXPECT_TRUE(explanations(2, {0.9, 0.4, 0}).at(0).starts_with("The fastest rank waits for the slowest 50%"));
  EXPECT_TRUE(explanations(2, {0.4, 0.4, 0}).at(0).starts_with("The ranks spend 60% of the time exchanging"));
}

TEST(Gentle, RestsLongestAtFirstAndNeverStops) {
  ranks::Pulse pulse;
  Pace pace(pulse, false);
  pace.set_gentle(true);
  const Stopwatch watch;
  pace.compute([] { std::this_thread::sleep_for(std::chrono::milliseconds(20)); });
  EXPECT_GE(watch.seconds(), 0.08);
  EXPECT_DOUBLE_EQ(Pace::duty(1e6), 0.7);
}

void watch_for_a_while(ranks::Pulse::Activity activity, bool spins) {
  const Placement place{.size = 2};
  const ranks::Pulse pulse{activity};
  const ranks::Watch watch(place, nullptr, pulse, 0.5);
  for (const Stopwatch clock; clock.seconds() < 2;) {
    if (!spins) std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  std::_Exit(0);
}

TEST(WatchDeathTest, TellsAHungPassFromALongOne) {
  using enum ranks::Pulse::Activity;
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(watch_for_a_while(on_cpu, false), testing::ExitedWithCode(1), "rank 0 hangs: its loading");
  EXPECT_EXIT(watch_for_a_while(on_gpu, true), testing::ExitedWithCode(1), "rank 0 hangs: its GPU");
  EXPECT_EXIT(watch_for_a_while(on_cpu, true), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(watch_for_a_while(other, false), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace headroom::train
