#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "runtime/files.h"

namespace headroom::data {

struct Merge {
  int32_t left;
  int32_t right;
  int32_t joined;
};

// A string that is one token wherever it stands. The flags are those of Hugging Face's AddedToken.
struct AddedToken {
  std::string text;
  int32_t id;
  bool strips_left;
  bool strips_right;
  bool normalized;  // looked for only between the tokens that are not
};

// What a Hugging Face model folder says about its byte-level BPE.
struct BpeFiles {
  std::vector<std::string> tokens;  // their bytes, by id
  std::vector<int32_t> byte_ids;    // by byte; -1 for one that the vocabulary lacks
  std::vector<Merge> merges;        // best first
  std::vector<AddedToken> added;    // longest first
  int32_t end_of_text = 0;
  std::map<std::string, std::string> contents;  // by file name; together they load in transformers
};

BpeFiles read_bpe_files(const fs::path& folder);

}  // namespace headroom::data
