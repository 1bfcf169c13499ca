#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "runtime/json.h"

namespace headroom::tasks {

// Three counts for each class, which add up over batches: its images, the guesses of it, and the right ones.
class ClassCounts {
 public:
  explicit ClassCounts(size_t classes) : numbers(3 * classes) {}
  explicit ClassCounts(std::span<const double> sums) : numbers(sums.begin(), sums.end()) {}

  void add(int64_t label, int64_t guess);

  struct OfClass {
    double images, precision, recall, f1;
  };
  [[nodiscard]] OfClass of(size_t label) const;
  // Accuracy, and the mean F1 of the classes that occur or are guessed.
  [[nodiscard]] std::map<std::string, double> scores() const;

  std::vector<double> numbers;
};

// The scores of one set of images, with its confusion matrix.
class ClassReport {
 public:
  explicit ClassReport(const std::vector<std::string>& classes)
      : classes_(classes), counts_(classes.size()), guesses_(classes.size()) {}

  void add(int64_t label, int64_t guess);

  [[nodiscard]] Json json() const;
  // For a terminal. Of many classes it has only the worst, and no matrix.
  [[nodiscard]] std::string table(std::string_view title) const;

 private:
  const std::vector<std::string>& classes_;
  ClassCounts counts_;
  std::vector<std::map<int64_t, int64_t>> guesses_;  // by label: how often each class was guessed
};

}  // namespace headroom::tasks
