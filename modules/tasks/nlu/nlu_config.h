#pragma once

#include "data/featurizer.h"
#include "tasks/nlu/answer_settings.h"
#include "tasks/nlu/labels.h"

namespace headroom::tasks {

struct EncoderSizes {
  int64_t width, layers, heads;
};

// All of a model but its weights: config.json and features.json.
struct NluConfig {
  static NluConfig read(const fs::path& folder);
  void write(const fs::path& folder) const;

  EncoderSizes sizes;
  AnswerSettings answer;
  Labels labels;
  data::Featurizer featurizer;
  std::map<std::string, std::string> synonyms;  // from folded text to its value
};

// The folder of the model that a run, a checkpoint or a model's folder holds.
fs::path find_nlu_model(const std::string& name);

}  // namespace headroom::tasks
