#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/pair_reader.h"
#include "data/vocabulary.h"

namespace headroom::data {

class Subwords;

// One language's text to ids and back. A line is cut at white space, or by a sentencepiece model, and the
// pieces are looked up in a vocabulary. Copies share their tables; every method is thread-safe.
class SentenceTokenizer {
 public:
  // Either path may be empty: without a model the tokens are words, and without a vocabulary the model's
  // pieces are all used.
  SentenceTokenizer(const fs::path& vocabulary, const fs::path& sentencepiece_model);
  SentenceTokenizer(Vocabulary vocabulary, std::shared_ptr<const Subwords> subwords);

  // With no start or end token. A blank line has no ids.
  [[nodiscard]] std::vector<int32_t> encode(std::string_view line) const;
  // One line of text. Blank, start and end ids are passed over.
  [[nodiscard]] std::string decode(std::span<const int32_t> ids) const;

  // The rows of an embedding table: the unknown token is the last.
  [[nodiscard]] int32_t size() const { return vocabulary_->size(); }
  [[nodiscard]] const Vocabulary& vocabulary() const { return *vocabulary_; }
  [[nodiscard]] const Subwords* subwords() const { return subwords_.get(); }  // null for words

  // Equal for tokenizers that give equal ids.
  [[nodiscard]] std::string fingerprint() const;

 private:
  std::shared_ptr<const Vocabulary> vocabulary_;
  std::shared_ptr<const Subwords> subwords_;
};

struct PairTokenizer {
  // Learns one subword model for both languages, of `size` ids where the sample allows.
  static PairTokenizer learn(const std::vector<TextPair>& sample, int32_t size);

  // {source,target}.vocab, and for subwords {source,target}.spm.
  static PairTokenizer load(const fs::path& folder);
  void save(const fs::path& folder) const;

  // Whether one embedding table can serve both.
  [[nodiscard]] bool joint() const { return source.vocabulary().tokens() == target.vocabulary().tokens(); }

  SentenceTokenizer source;
  SentenceTokenizer target;
};

}  // namespace headroom::data
