#pragma once

#include "data/featurizer.h"
#include "models/diet.h"
#include "train/task.h"

namespace headroom::tasks {

// The shares of an utterance's features that training hides.
struct FeatureDropout {
  double words = 0;     // whole tokens, which keep only their traits
  double features = 0;  // single features of the other tokens
  double bag = 0;       // single features of the utterance's bag
};

// Turns utterances' features into the model's input.
class UtterancePacker {
 public:
  static constexpr size_t tensor_count = 2 * ops::BagList::tensor_count;

  void add(std::span<const data::TokenFeatures> tokens, const FeatureDropout& dropout = {}, uint64_t key = 0);

  [[nodiscard]] train::Batch packed() const;
  // It refers to the batch, which may have more tensors after its own.
  static models::DietInput input(const train::Batch& batch);

 private:
  std::vector<ops::Packing::Sequence> sequences_;
  ops::BagList tokens_, utterances_;
};

}  // namespace headroom::tasks
