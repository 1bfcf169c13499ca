#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/placement.h"

namespace headroom::ranks {

// The other ranks of a run on one computer: this process's own command, again. They end with it.
class Children {
 public:
  // `cards` has an entry for each rank. It makes `place` that of their rank 0.
  Children(Placement& place, std::span<const int> cards);
  Children(const Children&) = delete;
  Children& operator=(const Children&) = delete;
  ~Children();

  // How the first one that has ended did so, with its name.
  [[nodiscard]] std::optional<std::string> find_ended() const;

 private:
  std::vector<int> processes_;  // from rank 1 on
};

// An argument of this command that is a pipe, which another process could not read again.
std::optional<std::string> find_piped_argument();

}  // namespace headroom::ranks
