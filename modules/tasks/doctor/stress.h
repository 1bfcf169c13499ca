#pragma once

#include "tasks/doctor/checks.h"

namespace headroom::tasks {

// What an earlier stress test left, if it never ended. It is reported once.
std::optional<Finding> recall_stress();

// Runs ViT-B's MLP, forward and backward, at growing sizes, each for `seconds`. Each size is on the disk
// before it starts.
void stress(const MachineSettings& settings, double seconds,
            const std::function<void(const Finding&)>& report);

}  // namespace headroom::tasks
