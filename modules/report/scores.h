#pragma once

#include "runtime/files.h"

namespace headroom::report {

// The run's scores.json as HTML: each confusion matrix, and the worst mistakes. Nothing if there is none.
std::string scores_section(const fs::path& run);

}  // namespace headroom::report
