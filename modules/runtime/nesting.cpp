#include "runtime/nesting.h"

#include <algorithm>

#include "runtime/error.h"

namespace headroom {

std::string_view unless_too_deep(std::string_view text, const fs::path& path) {
  constexpr int most_levels = 200;
  int brackets = 0, dots = 0;  // a dot in a TOML key is a level too
  char closer = 0;             // of the string or comment that is being passed over
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (closer != 0 && c != '\n') {
      if (c == '\\' && closer == '"') ++at;
      if (c == closer) closer = 0;
      continue;
    }
    closer = c == '#' ? '\n' : c == '"' || c == '\'' ? c : '\0';
    if (c == '[' || c == '{') ++brackets;
    if (c == ']' || c == '}') brackets = std::max(0, brackets - 1);
    dots = c == ',' || c == '\n' ? 0 : dots + (c == '.' ? 1 : 0);
    if (brackets + dots > most_levels)
      throw BadInput("{} nests more than {} levels deep, the limit", path.string(), most_levels);
  }
  return text;
}

}  // namespace headroom
