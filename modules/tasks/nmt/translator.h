#pragma once

#include "decode/search.h"
#include "tasks/nmt/translation_model.h"

namespace headroom::tasks {

struct Translation {
  std::string text;
  double score = 0;  // its log-probability
};

struct TranslatorSpec {
  decode::SearchSettings search;
  std::optional<decode::Sampling> sampling;  // draws `n_best` translations instead of searching
  uint64_t seed = 0;
  int64_t batch_size = 64;  // sentences
  int64_t memory = 0;       // what a batch may take, unless it is of one sentence
};

// Translates lines of any length, in batches of like lengths. It refers to the model and the context.
class Translator {
 public:
  Translator(const TranslationModel& model, const ops::Context& context, const TranslatorSpec& spec);

  // `n_best` translations of each line, best first. A line's draws depend on the seed and on its number.
  [[nodiscard]] std::vector<std::vector<Translation>> translate(
      const std::vector<std::vector<int32_t>>& lines, int64_t first_line = 0) const;

  // What translating one sentence takes.
  [[nodiscard]] int64_t bytes_for(int64_t source_tokens) const;

 private:
  // A line or a part of one, and for sampling one of its draws.
  struct Job {
    std::span<const int32_t> source;
    size_t line;
    int64_t draw;
    uint64_t seed;
    std::vector<decode::Hypothesis> found;
  };

  [[nodiscard]] std::vector<std::span<const int32_t>> parts_of(std::span<const int32_t> line) const;
  [[nodiscard]] int64_t bytes_for(const Job& job) const { return bytes_for(std::ssize(job.source)); }
  void run_in_batches(std::vector<Job>& jobs) const;
  void run(std::span<Job* const> batch) const;

  const TranslationModel& model_;
  const ops::Context& context_;
  TranslatorSpec spec_;
  decode::SearchSettings search_;  // of one job
};

}  // namespace headroom::tasks
