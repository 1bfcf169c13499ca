#include "data/word_counts.h"

#include <algorithm>

#include "data/vocabulary.h"

namespace headroom::data {

void WordCounts::add_line(std::string_view line) {
  for_each_word(line, [&](std::string_view word) {
    if (const int32_t place = places_.find(word); place >= 0) {
      ++words_[place].count;
    } else {
      places_.set(word, static_cast<int32_t>(words_.size()));
      words_.push_back({std::string(word), 1});
    }
  });
}

std::vector<WordCounts::Word> WordCounts::ranked() && {
  std::ranges::stable_sort(words_, std::greater{}, &Word::count);
  return std::move(words_);
}

}  // namespace headroom::data
