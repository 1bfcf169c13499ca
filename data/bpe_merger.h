#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "data/bpe_files.h"

namespace headroom::data {

// Turns one word into tokens: starting from its bytes, it joins the best-ranked pair until none is left.
class BpeMerger {
 public:
  struct Symbol {
    int32_t id;  // -1 once joined to its left neighbour
    int32_t previous;
    int32_t next;
  };

  // One thread's working memory, kept from word to word.
  struct Scratch {
    std::vector<Symbol> symbols;
    std::vector<uint64_t> queue;  // a heap of rank << 32 | position
  };

  explicit BpeMerger(const BpeFiles& files);

  // Takes n log n time in the word's length.
  void append(std::string_view word, Scratch& scratch, std::vector<int32_t>& ids) const;

 private:
  struct Slot {
    int32_t left = -1;
    int32_t right = -1;
    int32_t joined = -1;
    int32_t rank = -1;  // -1: an empty slot
  };

  // The slot that holds the pair, else the empty one where it belongs.
  [[nodiscard]] size_t find(int32_t left, int32_t right) const;

  std::vector<int32_t> byte_ids_;
  std::vector<Slot> slots_;  // open addressing; the size is a power of two
};

}  // namespace headroom::data
