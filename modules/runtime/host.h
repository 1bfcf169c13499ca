#pragma once

// What Linux says about this computer.

#include <cstdint>
#include <string>

#include "runtime/files.h"

namespace headroom {

std::string cpu_name();

// The most that this process can hold without swapping or passing its cgroup's limit.
int64_t host_memory_available(const fs::path& root = "/");
// How much more it can take.
int64_t host_memory_left(const fs::path& root = "/");
int64_t host_memory_resident();
int64_t host_memory_peak();

std::string host_name();
// It changes when the computer starts.
std::string boot_id();
// How many processes Linux has killed for want of memory since then.
int64_t out_of_memory_kills();

// Whether the hardware is there, whatever the state of its driver.
bool has_nvidia_card(const fs::path& root = "/");

}  // namespace headroom
