#pragma once

#include "tasks/nlu/labels.h"

namespace headroom::tasks {

struct FoundEntity : data::Entity {
  double confidence;
  std::array<double, attributes.size()> attribute_confidences;
};

// What a model makes of an utterance.
struct Reading {
  int32_t intent = -1;             // the likeliest; -1 for a blank utterance
  std::vector<float> confidences;  // of each intent
  std::vector<FoundEntity> entities;
};

}  // namespace headroom::tasks
