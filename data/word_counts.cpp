#include "data/word_counts.h"

#include <algorithm>

#include "data/text_reader.h"
#include "data/vocabulary.h"

namespace headroom::data {

void WordCounts::add_file(const fs::path& path, const std::string& encoding) {
  TextReader reader(path, encoding, LoneReturn::is_text);
  bool any = false;
  for (std::string line; reader.next_line(line);) {
    for_each_word(line, [&](std::string_view word) {
      any = true;
      if (const int32_t place = places_.find(word); place >= 0) {
        ++words_[place].count;
      } else {
        places_.set(word, static_cast<int32_t>(words_.size()));
        words_.push_back({std::string(word), 1});
      }
    });
  }
  if (!any) throw BadInput("{} is empty", path.string());
}

std::vector<std::string> WordCounts::commonest(int64_t times) const {
  std::vector<const Word*> order;
  for (const Word& word : words_) {
    if (word.count >= times) order.push_back(&word);
  }
  std::ranges::stable_sort(order, std::greater{}, &Word::count);
  std::vector<std::string> texts;
  texts.reserve(order.size());
  for (const Word* word : order) texts.push_back(word->text);
  return texts;
}

}  // namespace headroom::data
