#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "data/byte_bpe.h"
#include "data/text_source.h"

namespace headroom::data {

class TokenFile;

// The source's documents, joined by the end-of-text token, as one memory-mapped sequence of ids.
class TokenCorpus {
 public:
  // Tokenizes the source unless it is in the cache. A source without text is a BadInput, so size() > 0.
  TokenCorpus(const TextSource& source, const ByteBpe& bpe, int threads);

  [[nodiscard]] int64_t size() const;

  // Fills `out` with the ids from `start` on, which must all exist. Thread-safe.
  void copy(int64_t start, std::span<int32_t> out) const;

  // Of the ids alone: a file's name, encoding and line ends do not count.
  [[nodiscard]] std::string fingerprint() const;

 private:
  std::shared_ptr<const TokenFile> tokens_;
};

}  // namespace headroom::data
