#pragma once

#include <string>
#include <vector>

namespace headroom {

// Runs a program from the PATH, with no shell, and returns its exit status. What it prints goes to standard
// error. Throws Failure if it cannot be started.
int run_program(const std::vector<std::string>& command);

}  // namespace headroom
