#pragma once

#include <string>
#include <vector>

namespace headroom {

// As exec takes them, with a null at the end. They point into `words`.
std::vector<char*> c_strings(std::vector<std::string>& words);

// Runs a program from the PATH, with no shell, and returns its exit status. What it prints goes to standard
// error. Throws Failure if it cannot be started.
int run_program(const std::vector<std::string>& command);

}  // namespace headroom
