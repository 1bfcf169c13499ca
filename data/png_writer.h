#pragma once

#include "data/image.h"
#include "runtime/files.h"

namespace headroom::data {

void write_png(const fs::path& path, const Image& image);

}  // namespace headroom::data
