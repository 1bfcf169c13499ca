#pragma once

#include <string>

#include "runtime/files.h"

namespace headroom::data {

// Downloads Tiny Shakespeare (1.1 MB) from karpathy/char-rnn. Throws Failure and leaves no file if it cannot.
void fetch_shakespeare(const fs::path& destination);

// A lighthouse keeper's log of about 150 kB, the same on every call, for a first run without data.
std::string example_text();

}  // namespace headroom::data
