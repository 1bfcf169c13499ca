#pragma once

#include "runtime/machine.h"
#include "train/run_folder.h"
#include "train/task.h"

namespace headroom::train {

// With this rank's share of the computer. It says what it has chosen.
Machine open_machine(const TrainSettings& settings);

// What the length settings come to, in updates; Schedule::endless if only time limits the run.
int64_t planned_steps(const TrainSettings& settings, double updates_per_epoch);

// Plans memory, then trains, or does --dry-run or --eval-only. The task has filled in the batch size, the
// rate and a length; the other optional settings are filled in here. A rank other than 0 does not return from
// training.
void run_trainer(Task& task, TrainSettings& settings, const Machine& machine, RunFolder& run);

}  // namespace headroom::train
