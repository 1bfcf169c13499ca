#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "runtime/json.h"

namespace headroom::tasks {

// Three counts for each class, which add up over batches: its items, the guesses of it, and the right ones.
class ClassCounts {
 public:
  explicit ClassCounts(size_t classes) : numbers(3 * classes) {}
  explicit ClassCounts(std::span<const double> sums) : numbers(sums.begin(), sums.end()) {}

  void add(int64_t label, int64_t guess);

  struct OfClass {
    double items, precision, recall, f1;
  };
  [[nodiscard]] OfClass of(size_t label) const;
  [[nodiscard]] double items() const;
  // Accuracy, and the mean F1 of the classes that occur or are guessed.
  [[nodiscard]] std::map<std::string, double> scores() const;

  std::vector<double> numbers;
};

// The scores of one set of items, with its confusion matrix. `item_name` has six letters at most.
class ClassReport {
 public:
  ClassReport(const std::vector<std::string>& classes, std::string item_name)
      : classes_(classes),
        item_name_(std::move(item_name)),
        counts_(classes.size()),
        guesses_(classes.size()) {}

  void add(int64_t label, int64_t guess);

  [[nodiscard]] Json json() const;
  // For a terminal. Of many classes it has only the worst, and no matrix.
  [[nodiscard]] std::string table(std::string_view title) const;

 private:
  const std::vector<std::string>& classes_;
  std::string item_name_;
  ClassCounts counts_;
  std::vector<std::map<int64_t, int64_t>> guesses_;  // by label: how often each class was guessed
};

}  // namespace headroom::tasks
