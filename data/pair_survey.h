#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "data/pair_reader.h"

namespace headroom::data {

struct ParallelText {
  std::vector<PairFiles> corpora;
  std::string encoding = "utf-8";
};

// What one pass over the training text finds, in memory that does not grow with the text.
struct PairSurvey {
  // Checks every line. Files that are not aligned, or have no pair with text on both sides, are a BadInput.
  explicit PairSurvey(const ParallelText& text);

  // Takes pairs for validation out of the sample. By default a twentieth of it, at most 1,000, and none if
  // they would be too few to judge by.
  std::vector<TextPair> hold_out(std::optional<int64_t> count = {});

  int64_t pairs = 0;  // with text on both sides
  int64_t bytes = 0;  // of those
  // Up to 100,000 pairs with different sources, chosen and ordered by a hash of the source.
  std::vector<TextPair> sample;
  std::vector<uint64_t> hashes;  // of each corpus's lines: names, encodings and line ends do not count
};

}  // namespace headroom::data
