#pragma once

#include <deque>
#include <future>
#include <string>
#include <string_view>

#include "data/byte_bpe.h"
#include "runtime/stopwatch.h"

namespace headroom::data {

// Encodes a stream of text on several threads into a TokenFile, with the ids that one call of encode would
// give.
class TokenWriter {
 public:
  TokenWriter(const ByteBpe& bpe, int threads, File& out);

  // `text` is whole characters. `origin` is for messages.
  void append(std::string_view text, const fs::path& origin);
  void finish();

 private:
  void submit(size_t bytes);
  void write_oldest();

  const ByteBpe& bpe_;
  size_t threads_;
  File& out_;
  std::string pending_;
  size_t searched_ = 0;  // how much of pending_ is known to have no cut
  int64_t submitted_ = 0;
  Stopwatch stopwatch_;
  std::deque<std::future<std::string>> jobs_;
};

}  // namespace headroom::data
