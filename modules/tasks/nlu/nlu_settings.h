#pragma once

// nlu-train's options, and the recipe that follows from them and the data.

#include "tasks/nlu/answer_settings.h"
#include "train/train_settings.h"

namespace headroom::tasks {

struct NluSettings {
  std::vector<std::string> files;
  std::string valid;
  std::optional<double> val_fraction;
  std::string encoding = "utf-8";
  std::string rasa_config;
  std::string model;
  std::string report;
  std::optional<int64_t> width, layers, heads;
  bool no_entities = false;
  AnswerSettings answer;
  train::TrainSettings train{
      .weight_decay = 0.1, .beta2 = 0.99, .dropout = 0.2, .patience = 5, .sample_every = 0};
};

settings::Options nlu_options(NluSettings& s);

// Fills in what was left out, so that the run records it.
void fill_defaults(NluSettings& s, int64_t examples);

// A parameter's share of the learning rate.
double rate_share(const std::string& parameter);

}  // namespace headroom::tasks
