#pragma once

#include <string_view>

#include "runtime/files.h"

namespace headroom {

// Returns the JSON or TOML text of `path`, unless it nests so deeply that the libraries would overflow the
// stack.
std::string_view unless_too_deep(std::string_view text, const fs::path& path);

}  // namespace headroom
