#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "data/spelling_index.h"
#include "runtime/files.h"

namespace headroom::data {

class WordCounts {
 public:
  // A file without a word is a BadInput.
  void add_file(const fs::path& path, const std::string& encoding);

  // Those seen at least `times` times, the commonest first, and equals in the order that they first came.
  [[nodiscard]] std::vector<std::string> commonest(int64_t times) const;

 private:
  struct Word {
    std::string text;
    int64_t count;
  };

  std::vector<Word> words_;
  SpellingIndex places_;
};

}  // namespace headroom::data
