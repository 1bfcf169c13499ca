#pragma once

// From a task and its settings to the ranks and the plan that it runs with.

#include "train/memory_plan.h"
#include "train/train_settings.h"

namespace headroom::train {

// `process` is as Workload takes it.
Planner make_planner(Task& task, const TrainSettings& settings, const Machine& machine, int64_t process,
                     int ranks);

// Gives the state a plan. A saved one is kept while it fits, since another would round differently.
void plan(State& state, const Planner& planner, const TrainSettings& settings);

// The GPU of each rank on this computer, counted from the machine's own. CPU ranks are numbered alike.
std::vector<int> choose_cards(Task& task, const TrainSettings& settings, const Machine& machine);

// How many GPUs to use for an update that takes `seconds[n - 1]` to compute on n of them
// (infinity: it does not fit), and has `bytes` of gradients.
int worthwhile_ranks(std::span<const double> seconds, int64_t bytes);

// For --dry-run: a sentence.
std::string expected_time(const Workload& workload, const ops::Kernels& kernels, const State& state,
                          const TrainSettings& settings);

}  // namespace headroom::train
