#pragma once

#include <map>
#include <string>
#include <string_view>

#include "runtime/files.h"

namespace headroom::fuzz {

// Writes `input` into the empty `folder`, reads it as the commands would, and checks what comes out. Only a
// BadInput may be thrown.
using Parser = void (*)(std::string_view input, const fs::path& folder);

// By the name of their folder in inputs/.
const std::map<std::string, Parser>& parsers();

}  // namespace headroom::fuzz
