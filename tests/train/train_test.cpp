#include "tests/support.h"
#include "train/memory_plan.h"

namespace headroom::train {
namespace {

TEST(Schedule, WarmsUpHoldsAndDecaysOverTheLastFifth) {
  const Schedule schedule = Schedule::of(100);
  EXPECT_DOUBLE_EQ(schedule.factor(1, 4), 0.2);
  EXPECT_DOUBLE_EQ(schedule.factor(5, 4), 1);
  EXPECT_DOUBLE_EQ(schedule.factor(80, 4), 1);
  EXPECT_DOUBLE_EQ(schedule.factor(81, 4), 20.0 / 21);
  EXPECT_DOUBLE_EQ(schedule.factor(100, 4), 1.0 / 21);
}

TEST(Schedule, ATimeLimitFixesTheDecayOnce) {
  Schedule schedule = Schedule::of(Schedule::endless);
  schedule.fit_to_time(700, 70, 100);
  EXPECT_EQ(schedule.last_step, Schedule::endless);
  schedule.fit_to_time(800, 80, 100);
  schedule.fit_to_time(810, 95, 100);
  EXPECT_EQ(schedule.last_held, 800);
  EXPECT_EQ(schedule.last_step, 1000);
}

TEST(Schedule, NoamDecayWarmsUpForAQuarterOfTheTime) {
  Schedule schedule = Schedule::of(Schedule::endless);
  for (int64_t step = 1; step <= 801; ++step)
    schedule.fit_to_time(step, static_cast<double>(step) / 8, 125.01);
  EXPECT_DOUBLE_EQ(schedule.factor(125, 2000, "noam-decay"), 0.5);
  EXPECT_DOUBLE_EQ(schedule.factor(250, 2000, "noam-decay"), 1);
  EXPECT_DOUBLE_EQ(schedule.factor(1000, 2000, "noam-decay"), 0.5 / 200);
  EXPECT_DOUBLE_EQ(schedule.factor(1000, 2000, "noam"), 0.5);
  EXPECT_DOUBLE_EQ(schedule.factor(1000, 10, "constant"), 1);
}

TEST(Planner, GivesUpSpeedBeforeItRefuses) {
  ops::Parameters parameters;
  parameters.add({.shape = {1024, 1024}});
  const MemoryNeed need{.per_token = 100'000, .classes = 50'000, .longest_slot = 256};
  int64_t last = 0;
  for (int64_t mebibytes = 56; mebibytes < 400; mebibytes += 7) {
    const Machine machine{.memory = mebibytes << 20};
    const Planner planner(parameters, need, machine, true);
    const Plan plan = planner.choose(2048);
    EXPECT_LE((16 << 20) + plan.micro_batch * need.per_token + plan.loss_rows * need.classes * 4,
              machine.memory);
    EXPECT_GE(plan.micro_batch, std::exchange(last, plan.micro_batch));
  }
  EXPECT_EQ(last, 2048);
  const Machine small{.memory = 50 << 20};
  EXPECT_TRUE(
      refuses<OutOfMemory>([&] { (void)Planner(parameters, need, small, true).choose(2048); }, "has 50 MiB"));
}

TEST(Cut, KeepsOrderAndGivesALongSlotItsOwnBatch) {
  const std::vector<Slot> slots{{0, 3}, {1, 4}, {2, 20}, {3, 8}, {4, 1}};
  std::vector<size_t> sizes;
  for (const auto part : cut(slots, 8)) sizes.push_back(part.size());
  EXPECT_EQ(sizes, (std::vector<size_t>{2, 1, 1, 1}));
}

}  // namespace
}  // namespace headroom::train
