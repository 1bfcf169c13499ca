#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

namespace headroom::decode {

// The most tokens that a sentence may have, on either side and with its end token.
constexpr int64_t longest_sentence = 1024;

struct SearchSettings {
  int64_t beam = 4;
  int64_t n_best = 1;         // at most `beam`
  double length_penalty = 1;  // hypotheses rank by log-probability / ((5 + length) / 6)^this
  int64_t min_length = 1;     // tokens before the end token
  std::optional<int64_t> max_length;

  [[nodiscard]] int64_t limit(int64_t source_length) const {
    return max_length.value_or(std::min(2 * source_length + 10, longest_sentence));
  }
};

}  // namespace headroom::decode
