#pragma once

#include <string>
#include <string_view>

namespace headroom::report {

// For an element's text, or an attribute's value in quotes.
inline std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : text) {
    const bool special = std::string_view("&<>\"'").contains(c);
    result += special ? "&#" + std::to_string(c) + ";" : std::string(1, c);
  }
  return result;
}

}  // namespace headroom::report
