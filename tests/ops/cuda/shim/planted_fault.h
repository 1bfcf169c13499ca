#pragma once

// Included first in the mutated copy of the kernels. See faults.cmake.

#include <cstdlib>
#include <string>

// 1 for the fault that HEADROOM_PLANTED_FAULT numbers, else 0.
inline int planted(int fault) {
  static const char* const text = std::getenv("HEADROOM_PLANTED_FAULT");
  static const int chosen = text != nullptr ? std::stoi(text) : 0;
  return fault == chosen ? 1 : 0;
}
