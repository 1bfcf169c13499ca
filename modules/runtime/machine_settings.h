#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace headroom {

struct MachineSettings {
  std::string device = "auto";
  std::string precision = "auto";
  std::string kernels = "auto";
  std::optional<int64_t> threads;
  std::optional<int64_t> memory;  // bytes
  int64_t ranks = 1;              // that will share this computer's cores and memory
};

}  // namespace headroom
