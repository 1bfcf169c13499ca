#pragma once

#include "runtime/files.h"

namespace headroom::report {

// A run's metrics as TensorBoard reads them. The same lines always give the same bytes, so after a restart
// the file is written again, and a TensorBoard that has it open goes on from where it was.
class Events {
 public:
  explicit Events(const fs::path& run);

  // A line of metrics.jsonl.
  void add(std::string_view line);

 private:
  void write_event(int64_t step, std::string_view contents);

  File file_;
  double time_;  // the run's start plus its training time
};

}  // namespace headroom::report
