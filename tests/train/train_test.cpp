#include "tests/support.h"
#include "train/memory_plan.h"
#include "train/passes.h"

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

class Plans : public testing::Test {
 protected:
  Plans() {
    parameters.add({.shape = {need.classes, 256}});
    for (int i = 0; i < 40; ++i) parameters.add({.shape = {1024, 256}, .linear = true});
  }

  Planner planner(int64_t mebibytes, const PlanLimits& limits = {.most_tokens = 2048}) {
    machine.memory = mebibytes << 20;
    return {{parameters, need, {.tokens = 4096, .slot = 256}, machine, 100 << 20, true}, limits};
  }

  ops::Parameters parameters;
  Machine machine{.type = at::kBFloat16};
  const MemoryNeed need{
      .per_token = 220'000, .classes = 20'000, .longest_slot = 256, .kept = [](ops::Recompute level) {
        return 200'000 - 45'000 * static_cast<int>(level);
      }};
};

TEST_F(Plans, GiveUpSpeedThenPrecisionBeforeTheyRefuse) {
  double last_seconds = 0;
  Plan plan = planner(2000).choose();
  EXPECT_EQ(std::tuple(plan.micro_batch, plan.recompute, plan.copies),
            std::tuple(2048, ops::Recompute::none, true));
  int64_t mebibytes = 2000;
  for (; !plan.packed_moments; plan = planner(--mebibytes).choose()) {
    // The same sum, by hand and without the small parts.
    const int64_t least = (100 << 20) + parameters.count() * (plan.copies ? 18 : 16) +
                          plan.micro_batch * need.kept(plan.recompute) + plan.loss_rows * need.classes * 6;
    EXPECT_LE(least, mebibytes << 20);
    const double seconds = Speed::usual(machine).seconds(planner(mebibytes).workload().work(plan));
    EXPECT_GE(seconds, std::exchange(last_seconds, seconds));
  }
  const PlanLimits exact{.most_tokens = 2048, .packed_moments = false, .offers_lora = true};
  for (const char* words : {"give --moments int8", "give --lora 8"})
    EXPECT_TRUE(refuses<OutOfMemory>([&] { (void)planner(mebibytes, exact).choose(); }, words));
  EXPECT_TRUE(refuses<OutOfMemory>([&] { (void)planner(200).choose(); }, "has 200 MiB"));
}

TEST_F(Plans, StepDownToTheSmallestInAFewSteps) {
  const Planner roomy = planner(2000);
  Plan plan = roomy.choose();
  int steps = 0;
  while (const std::optional<Plan> smaller = roomy.below(plan)) {
    EXPECT_LT(roomy.peak(*smaller), roomy.peak(plan));
    plan = *smaller;
    ++steps;
  }
  EXPECT_LT(steps, 12);
  EXPECT_EQ(std::tuple(plan.micro_batch, plan.recompute, plan.copies, plan.packed_moments),
            std::tuple(256, ops::Recompute::all, false, false));
}

TEST(Cut, KeepsOrderAndGivesALongSlotItsOwnBatch) {
  const std::vector<Slot> slots{{0, 3}, {1, 4}, {2, 20}, {3, 8}, {4, 1}};
  std::vector<size_t> sizes;
  for (const auto part : cut(slots, 8)) sizes.push_back(part.size());
  EXPECT_EQ(sizes, (std::vector<size_t>{2, 1, 1, 1}));
}

}  // namespace
}  // namespace headroom::train
