#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "data/spelling_index.h"

namespace headroom::data {

class WordCounts {
 public:
  struct Word {
    std::string text;
    int64_t count;
  };

  void add_line(std::string_view line);

  // The commonest first, and equals in the order that they first came.
  [[nodiscard]] std::vector<Word> ranked() &&;

 private:
  std::vector<Word> words_;
  SpellingIndex places_;
};

}  // namespace headroom::data
