#pragma once

#include <optional>
#include <string>

#include "runtime/machine_settings.h"
#include "settings/options.h"

namespace headroom::train {

// What every trainer takes. A task fills in the optional ones that the user left out, to suit its data.
struct TrainSettings {
  std::string out;
  bool from_scratch = false;
  std::optional<int64_t> steps;
  std::optional<double> epochs;
  std::optional<double> max_time;  // seconds
  std::optional<int64_t> batch_size;
  std::optional<double> lr;
  std::optional<int64_t> warmup;
  std::string schedule = "hold";
  std::string optimizer;  // empty until the task or the trainer chooses
  double weight_decay = 0.01;
  double beta1 = 0.9;
  double beta2 = 0.95;
  double adam_epsilon = 1e-8;
  double clip = 1;
  double dropout = 0;
  int64_t seed = 1;
  std::optional<int64_t> eval_every;
  int64_t patience = 3;
  double min_improvement = 0;
  double eval_interval = 0;  // seconds
  int64_t average = 1;
  std::optional<int64_t> average_every;
  std::optional<int64_t> sample_every;
  int64_t save_every = 0;
  double save_interval = 300;  // seconds
  int64_t keep_checkpoints = 2;
  int64_t print_every = 0;
  std::optional<int64_t> micro_batch;
  std::string recompute = "auto";
  std::string moments = "auto";
  std::optional<int64_t> ranks;
  double rank_timeout = 40;  // seconds
  bool gentle = false;
  bool dry_run = false;
  bool eval_only = false;
  MachineSettings machine;
};

void declare(settings::Options& options, TrainSettings& train);

// Chooses Muon, unless the run has an optimizer or the command sets one of AdamW's own options.
void prefer_muon(const settings::Options& options, TrainSettings& train);

}  // namespace headroom::train
