#pragma once

#include <map>

#include "ops/parameters.h"
#include "runtime/files.h"

namespace headroom::train {

// The trained weights at a run's last few stops, kept on disk beside its checkpoints to be averaged.
class Snapshots {
 public:
  // `count` is how many sets the mean is of, the final weights included.
  Snapshots(const fs::path& run, ops::Parameters& parameters, int64_t count);

  void take(int64_t step) const;
  // Replaces the weights by their mean with the snapshots before `step`, and returns how many sets that was.
  [[nodiscard]] int64_t average(int64_t step) const;

 private:
  // By step, newest first.
  [[nodiscard]] std::map<int64_t, fs::path, std::greater<>> list() const;

  fs::path folder_;
  ops::Parameters& parameters_;
  int64_t count_;
};

}  // namespace headroom::train
