#pragma once

#include "runtime/files.h"

namespace headroom::data {

// Draws small pictures of five shapes, a folder for each and the same on every call, for a first run without
// data.
void write_example_images(const fs::path& folder);

}  // namespace headroom::data
