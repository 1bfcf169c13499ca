#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <vector>

#include "data/parallel_corpus.h"

namespace headroom::data {

struct BatchSpec {
  int64_t size;                 // target tokens an update, end tokens included
  bool counts_pairs = false;    // `size` is a number of pairs instead
  std::vector<double> weights;  // each corpus's share of the pairs drawn; empty: as large as it is
  uint64_t seed = 1;
};

// Which pairs each update learns from. A corpus is an endless stream, shuffled anew for each pass, and an
// update takes the pairs that start in its stretch of each stream. So it has `size` tokens on average, and is
// off by less than a sentence for each corpus. Pairs are packed, so their lengths need not match.
class PairBatches {
 public:
  // Weights that are negative, all zero or not one for each corpus are a BadInput.
  PairBatches(const ParallelCorpus& corpus, BatchSpec spec);

  // Pure, thread-safe and never empty. `update` counts from 0.
  [[nodiscard]] std::vector<int64_t> pairs(int64_t update) const;
  [[nodiscard]] double updates_per_epoch() const;

 private:
  struct Source {
    ParallelCorpus::Part part;
    int64_t length;  // of one pass, in the unit of BatchSpec::size
    double rate;     // how much of it an update takes
  };
  struct Cursor;

  [[nodiscard]] int64_t pair_at(size_t source, int64_t position) const;
  [[nodiscard]] int64_t length_of(int64_t pair) const;
  [[nodiscard]] Cursor seek(size_t source, int64_t offset) const;

  const ParallelCorpus& corpus_;
  BatchSpec spec_;
  std::vector<Source> sources_;
  mutable std::mutex mutex_;
  // By source and pass: where every 64th pair starts. They are found when needed, and old passes are dropped.
  mutable std::vector<std::map<int64_t, std::vector<int64_t>>> marks_;
};

}  // namespace headroom::data
