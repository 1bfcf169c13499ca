#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "data/pair_survey.h"
#include "data/sentence_tokenizer.h"

namespace headroom::data {

class TokenFile;

// Ids, with no start or end token.
struct TokenPair {
  std::vector<int32_t> source;
  std::vector<int32_t> target;
};

// Of a TokenPair's two sides.
struct PairLengths {
  int64_t source;
  int64_t target;
};

inline constexpr int64_t max_sentence_tokens = 4095;

struct CorpusSpec {
  PairLengths longest{250, 250};   // a pair with a longer side is dropped; at most max_sentence_tokens
  std::vector<TextPair> held_out;  // any pair with one of these sources is dropped
  int threads = 1;
};

// The training pairs of several corpora, tokenized once into the cache and memory-mapped. Pairs are numbered
// from 0 across the corpora. Every method is thread-safe.
class ParallelCorpus {
 public:
  // Logs what it drops. A corpus with no pair left, or a flood of unknown tokens, is a BadInput.
  ParallelCorpus(const ParallelText& text, const PairSurvey& survey, const PairTokenizer& tokenizer,
                 const CorpusSpec& spec);

  // One corpus's pairs.
  struct Part {
    int64_t first;
    int64_t pairs;
    int64_t target_tokens;  // with an end token for each pair
  };

  [[nodiscard]] const std::vector<Part>& parts() const { return parts_; }
  [[nodiscard]] int64_t size() const { return std::ssize(index_); }
  [[nodiscard]] int64_t target_tokens() const;  // with an end token for each pair
  [[nodiscard]] PairLengths longest() const { return longest_; }

  [[nodiscard]] PairLengths lengths(int64_t pair) const { return {index_[pair].source, index_[pair].target}; }
  [[nodiscard]] TokenPair pair(int64_t pair) const;

  // Of the ids alone, before any pair is dropped.
  [[nodiscard]] std::string fingerprint() const;

 private:
  struct Entry {
    uint64_t offset : 40;
    uint32_t source : 12;
    uint32_t target : 12;
  };
  void add_part(const PairFiles& names, const PairTokenizer& tokenizer, const CorpusSpec& spec);

  std::vector<std::shared_ptr<const TokenFile>> files_;
  std::vector<Part> parts_;
  std::deque<Entry> index_;
  PairLengths longest_{0, 0};
  mutable std::atomic<int64_t> reads_ = 0;
};

struct ValidationPair {
  TokenPair ids;
  std::string reference;  // the target as it was written
};

// Pairs with an empty side, or a side longer than `longest`, are left out and logged. If `pairs` has some
// and none is left, that is a BadInput.
std::vector<ValidationPair> validation_pairs(const std::vector<TextPair>& pairs,
                                             const PairTokenizer& tokenizer, PairLengths longest);

}  // namespace headroom::data
