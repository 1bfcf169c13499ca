#pragma once

#include <cstdlib>
#include <sstream>
#include <string>

// A number from the environment. "75 86" gives one for each card, and the last serves any further cards.
inline long long setting(const char* name, long long otherwise, int card = 0) {
  const char* text = std::getenv((std::string("STAND_IN_") + name).c_str());
  std::istringstream numbers(text == nullptr ? "" : text);
  for (long long number = 0; card >= 0 && numbers >> number; --card) otherwise = number;
  return otherwise;
}
