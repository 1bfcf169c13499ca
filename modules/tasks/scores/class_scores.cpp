#include "tasks/scores/class_scores.h"

#include <algorithm>
#include <numeric>

namespace headroom::tasks {
namespace {

double share(double part, double whole) { return whole > 0 ? part / whole : 0; }

}  // namespace

void ClassCounts::add(int64_t label, int64_t guess) {
  ++numbers[3 * label];
  ++numbers[3 * guess + 1];
  if (label == guess) ++numbers[3 * label + 2];
}

ClassCounts::OfClass ClassCounts::of(size_t label) const {
  const double items = numbers[3 * label], guessed = numbers[3 * label + 1], right = numbers[3 * label + 2];
  return {items, share(right, guessed), share(right, items), share(2 * right, items + guessed)};
}

double ClassCounts::items() const {
  double sum = 0;
  for (size_t at = 0; at < numbers.size(); at += 3) sum += numbers[at];
  return sum;
}

std::map<std::string, double> ClassCounts::scores() const {
  double right = 0, f1 = 0, met = 0;
  for (size_t label = 0; label < numbers.size() / 3; ++label) {
    right += numbers[3 * label + 2];
    f1 += of(label).f1;
    if (numbers[3 * label] + numbers[3 * label + 1] > 0) ++met;
  }
  return {{"accuracy", share(right, items())}, {"macro_f1", share(f1, met)}};
}

void ClassReport::add(int64_t label, int64_t guess) {
  counts_.add(label, guess);
  ++guesses_[label][guess];
}

Json ClassReport::json() const {
  Json report = counts_.scores();
  for (size_t label = 0; label < classes_.size(); ++label) {
    const auto [items, precision, recall, f1] = counts_.of(label);
    Json guessed = Json::object();
    for (const auto& [guess, count] : guesses_[label]) guessed[classes_[guess]] = count;
    report["classes"].push_back({{"name", classes_[label]},
                                 {item_name_, static_cast<int64_t>(items)},
                                 {"precision", precision},
                                 {"recall", recall},
                                 {"f1", f1},
                                 {"guessed", guessed}});
  }
  return report;
}

std::string ClassReport::table(std::string_view title) const {
  constexpr size_t most_rows = 20;
  const auto scores = counts_.scores();
  std::string text = fmt::format("{}: accuracy {:.4f}, macro-F1 {:.4f}\n", title, scores.at("accuracy"),
                                 scores.at("macro_f1"));
  std::vector<size_t> rows(classes_.size());
  std::iota(rows.begin(), rows.end(), 0);
  const size_t columns = rows.size() <= most_rows ? rows.size() : 0;
  if (columns == 0) {
    std::erase_if(rows, [&](size_t label) { return guesses_[label].empty(); });
    std::ranges::stable_sort(rows, {}, [&](size_t label) { return counts_.of(label).f1; });
    if (rows.size() > most_rows) rows.resize(most_rows);
  }
  const std::string_view heading = columns > 0 ? "class" : "worst classes";
  size_t width = heading.size();
  for (const size_t label : rows) width = std::max(width, classes_[label].size());

  text += fmt::format("{:5} {:{}}  {:>6}  precision  recall     F1{}", "", heading, width, item_name_,
                      columns > 0 ? "  guessed as" : "");
  for (size_t guess = 0; guess < columns; ++guess) text += fmt::format(" {:4}", guess);
  for (const size_t label : rows) {
    const auto [items, precision, recall, f1] = counts_.of(label);
    text += fmt::format("\n{:5} {:{}}  {:6}  {:9.3f}  {:6.3f}  {:5.3f}{:{}}", label, classes_[label], width,
                        items, precision, recall, f1, "", columns > 0 ? 12 : 0);
    for (size_t guess = 0; guess < columns; ++guess)
      text += fmt::format(" {:4}", guesses_[label].contains(guess) ? guesses_[label].at(guess) : 0);
  }
  return text + "\n\n";
}

}  // namespace headroom::tasks
