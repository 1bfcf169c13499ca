#pragma once

#include <map>
#include <optional>
#include <string>

#include "ops/recompute.h"
#include "train/schedule.h"

namespace headroom::train {

// How a run is made to fit. All but `packed_moments` change only rounding.
struct Plan {
  int64_t micro_batch = 0;  // tokens
  int64_t loss_rows = 0;
  ops::Recompute recompute = ops::Recompute::none;
  bool copies = true;           // 16-bit weights are kept, and not made at each use
  bool packed_moments = false;  // in 8 bits
};

// A validation's result.
struct Score {
  int64_t step = 0;
  double loss = 0;
  std::map<std::string, double> others;  // the task's own
  std::string validation;                // its fingerprint; empty if that was not recorded

  // `deciding` is as Task::deciding_score gives it. The loss breaks a tie. A score from an earlier kind of
  // validation cannot be compared, and gives way.
  [[nodiscard]] bool beats(const Score& other, const std::string& deciding, double margin = 0) const {
    if (!other.validation.empty() && validation != other.validation) return true;
    if (deciding.empty() || others.at(deciding) == other.others.at(deciding) + margin)
      return loss < other.loss - margin;
    return others.at(deciding) > other.others.at(deciding) + margin;
  }
};

// With the weights and moments, all that resuming needs.
struct State {
  int64_t step = 0;
  int64_t applied = 0;  // fewer than `step` where fp16 has skipped updates
  double seconds = 0;   // of training, across restarts
  double loss_scale = 16384;
  int64_t since_overflow = 0;
  Schedule schedule;
  std::string length;  // the settings that the schedule was made from
  Plan plan;
  std::string planned_for;  // the settings that the plan was made from
  std::optional<Score> baseline, latest,
      best;           // validations: before training, the last, and the best since
  int64_t stale = 0;  // validations since the best
  int64_t metrics_bytes = 0;
};

}  // namespace headroom::train
