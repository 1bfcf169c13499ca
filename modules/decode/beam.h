#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "decode/search_settings.h"

namespace headroom::decode {

struct Continuation {
  float log_probability;
  int32_t token;
};

struct Hypothesis {
  std::vector<int32_t> tokens;  // from the start token on
  double score = 0;             // their log-probability
  bool finished = false;
  int64_t slot = 0;  // of the cache, while it is not finished
};

// Rows of the cache to copy, in pairs.
struct RowCopies {
  std::vector<int32_t> from, to;
};

// One sentence's hypotheses, best first. As in OpenNMT-tf, each step keeps the best continuations, and a
// finished hypothesis competes with them for its place.
//
// The beam owns `beam` slots of `limit` rows in a cache of keys and values. A hypothesis's first child stays
// in its slot. Another takes over a dropped hypothesis's, and copies only the rows from where the two differ.
class Beam {
 public:
  Beam(const SearchSettings& settings, int64_t source_length, int64_t first_row);

  // `candidates` holds equally many next tokens for each unfinished hypothesis, in order.
  void advance(std::span<const Continuation> candidates, RowCopies& copies);

  // How many are unfinished; none once the best `n_best` cannot be overtaken.
  [[nodiscard]] int64_t live() const { return live_; }
  [[nodiscard]] const std::vector<Hypothesis>& hypotheses() const { return hypotheses_; }
  [[nodiscard]] int32_t first_row(int64_t slot) const {
    return static_cast<int32_t>(first_row_ + slot * limit_);
  }
  [[nodiscard]] int64_t rows() const { return settings_.beam * limit_; }

 private:
  [[nodiscard]] double rank(double score, int64_t length) const;
  [[nodiscard]] bool decided() const;
  void assign_slots(RowCopies& copies);

  const SearchSettings& settings_;
  int64_t limit_;
  int64_t first_row_;
  int64_t live_ = 1;
  std::vector<Hypothesis> hypotheses_;
  std::vector<std::vector<int32_t>> held_;  // by slot: the tokens whose keys and values are in it
};

}  // namespace headroom::decode
