#pragma once

#include "data/pair_reader.h"

namespace headroom::data {

// Writes 20,000 generated English sentences and their German translations into `folder`, the same on every
// call, for a first run without data.
PairFiles write_example_pairs(const fs::path& folder);

}  // namespace headroom::data
