#pragma once

#include <string>

namespace headroom {

// This process's place among those that share a run. Rank 0 leads: it alone decides, writes and reports.
struct Placement {
  int rank = 0, size = 1;
  int local_size = 1;  // the ranks on this computer
  int card = 0;        // counted from --device
  bool by_torchrun = false;
  int parent = 0, store = -1;  // of a rank that rank 0 started: its process, and the file where they meet

  // The environment's line that gives a new process this place.
  [[nodiscard]] std::string variable() const;
};

// As torchrun or rank 0 has set it in the environment. A command that a user started is rank 0 of 1.
const Placement& placement();

}  // namespace headroom
