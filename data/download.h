#pragma once

#include <string>

#include "runtime/files.h"

namespace headroom::data {

// Fetches `url` with curl. `destination` appears only if the contents have the SHA-256 given, in hexadecimal;
// otherwise this throws Failure and leaves nothing.
void download(const std::string& url, const std::string& sha256, const fs::path& destination);

}  // namespace headroom::data
