#pragma once

#include "data/rasa_data.h"
#include "tasks/nlu/labels.h"
#include "tasks/nlu/nlu_settings.h"

namespace headroom::tasks {

struct NluData {
  // `only_scores`: the examples are for scoring a model that has not met them, so none is kept for training.
  NluData(const NluSettings& s, bool only_scores);

  [[nodiscard]] std::string describe(const Labels& labels) const;
  // Names what validation asks for and the model cannot answer.
  void warn_of_strays(const Labels& labels) const;

  std::vector<data::Utterance> train, validation;
  std::map<std::string, std::string> synonyms;
  data::Hints hints;
  std::string fingerprint;

 private:
  void hold_out(double fraction, uint64_t seed);
};

}  // namespace headroom::tasks
