#pragma once

#include <functional>
#include <string>

#include "runtime/machine_settings.h"

namespace headroom::tasks {

struct Finding {
  enum class Status : uint8_t { ok, warning, problem };
  Status status;
  std::string subject;
  std::string text;  // with the cure, unless all is well
};

// Examines the computer, LibTorch, the driver, each card and the kernels, and reports each as it is done.
void examine(const MachineSettings& settings, const std::function<void(const Finding&)>& report);

}  // namespace headroom::tasks
