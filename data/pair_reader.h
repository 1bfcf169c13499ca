#pragma once

#include <string>
#include <vector>

#include "data/text_reader.h"

namespace headroom::data {

// Two files in which line n of `target` translates line n of `source`.
struct PairFiles {
  fs::path source;
  fs::path target;
};

// Pairs up two lists of names. Lists of different lengths are a BadInput that names the two options.
std::vector<PairFiles> pair_files(const std::vector<std::string>& sources,
                                  const std::vector<std::string>& targets, std::string_view option_names);

struct TextPair {
  std::string source;
  std::string target;
};

// Streams aligned lines, split at LF only. An empty file, or files of different lengths, are a BadInput.
class PairReader {
 public:
  PairReader(const PairFiles& files, const std::string& encoding);

  // Returns false at the end.
  bool next(TextPair& pair);

  // Of the lines given so far.
  [[nodiscard]] uint64_t hash() const { return hash_; }

 private:
  TextReader source_;
  TextReader target_;
  uint64_t hash_ = 0;
};

std::vector<TextPair> read_pairs(const std::vector<PairFiles>& files, const std::string& encoding);

}  // namespace headroom::data
