#pragma once

#include <string>

namespace headroom {

// Of the wheel that this process has loaded, such as 2.16.0+cu132.
std::string libtorch_version();

// Throws Failure unless that is the release that Headroom was compiled against.
void check_libtorch();

}  // namespace headroom
