#pragma once

#include <string>

#include "report/events.h"
#include "train/state.h"

namespace headroom::train {

struct UpdateRecord {
  int64_t step;
  double loss;
  double lr;
  double gradient_norm;
  int64_t items;
  double seconds;
  int64_t memory;  // the peak so far
};

// A run's metrics.jsonl and TensorBoard events, and the progress line.
class Metrics {
 public:
  // Drops what was written after the checkpoint that had `kept_bytes`.
  Metrics(const fs::path& run, int64_t kept_bytes, std::string_view item_name, int64_t print_every = 0);

  // `last_step` and `time_left` are limits, and may be far off.
  void add(const UpdateRecord& update, int64_t last_step, double time_left);
  void add(const Score& validation) { write(line_of(validation)); }
  // Returns the bytes written so far.
  int64_t sync();

  static std::string line_of(const Score& validation);

 private:
  void write(std::string_view line);

  File file_;
  report::Events events_;
  std::string item_name_;
  int64_t print_every_;
  int64_t seen_ = 0;
  double loss_ = 0, seconds_ = 0, items_ = 0;  // running means
};

}  // namespace headroom::train
