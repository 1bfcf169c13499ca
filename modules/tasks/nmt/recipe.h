#pragma once

// The defaults that depend on the corpus. For some 30,000 pairs they are the published Multi30k recipe: a
// 2.6M-parameter model, 10,000 joint subwords, 4,096 tokens an update, dropout 0.3, and a rate of 5e-3 after
// 2,000 updates.

#include "runtime/machine.h"
#include "tasks/nmt/nmt_settings.h"

namespace headroom::tasks {

std::string suitable_preset(int64_t pairs);
int64_t suitable_vocabulary_size(int64_t pairs);

// For Situation::speed: that of the smallest preset on a CPU, and otherwise infinity.
double usual_speed(const Machine& machine, int64_t ranks);

struct Situation {
  int64_t pairs;
  int64_t target_tokens;
  bool example;     // the built-in one
  bool fine_tunes;  // an earlier model
  bool validates;
  bool resumes;  // so each setting already has the run's value
  double speed;  // target tokens a second, roughly
};

// These fill in what was not given. The first comes before the model and the batches are made.
void choose_batch_and_dropout(NmtSettings& s, const settings::Options& options, const Situation& situation);
void choose_schedule(NmtSettings& s, const settings::Options& options, const Situation& situation,
                     int64_t width, double updates_per_epoch);

// A command that trains on the same text in hours.
std::string quicker_command(const NmtSettings& s, int64_t pairs);

}  // namespace headroom::tasks
