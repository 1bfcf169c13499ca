#pragma once

#include <map>

#include "runtime/json.h"
#include "tasks/nlu/reading.h"

namespace headroom::tasks {

// Counts that add up over batches.
class NluCounts {
 public:
  NluCounts();
  explicit NluCounts(std::span<const double> sums) : numbers(sums.begin(), sums.end()) {}

  void add(const data::Utterance& example, const Reading& reading, const Labels& labels);

  // `accuracy` of intents; where there are entities, `entity_f1` of tokens' types and `span_f1` of whole
  // entities with their roles and groups; and `score`, the mean of the first two.
  [[nodiscard]] std::map<std::string, double> scores() const;

  std::vector<double> numbers;
};

struct NluReport {
  // `readings` has one for each example.
  NluReport(std::span<const data::Utterance> examples, std::span<const Reading> readings,
            const Labels& labels);

  Json json;         // the scores, those by intent and by entity type with their confusions, and the errors
  std::string text;  // less of it, for a terminal
};

}  // namespace headroom::tasks
