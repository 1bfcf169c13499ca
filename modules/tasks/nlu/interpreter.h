#pragma once

#include "tasks/nlu/nlu_config.h"
#include "tasks/nlu/reading.h"
#include "tasks/nlu/utterance_packer.h"

namespace headroom::tasks {

// A model with its features and labels.
class Interpreter {
 public:
  explicit Interpreter(NluConfig settings, double dropout = 0);

  void load_weights(const fs::path& folder);
  // Takes what another model has learnt of the features and labels that both have.
  void adopt_weights(const fs::path& folder);
  void save(const fs::path& folder) const;

  // From a batch on the model's device.
  [[nodiscard]] std::vector<Reading> read(const ops::Context& context, const train::Batch& batch) const;
  [[nodiscard]] std::vector<Reading> read(const ops::Context& context,
                                          std::span<const data::Utterance> utterances) const;

  NluConfig config;
  ops::Parameters parameters;
  models::Diet network;

 private:
  [[nodiscard]] FoundEntity entity_at(const models::DietOutput& output, int64_t first, int64_t end) const;
  // What each row of a parameter stands for; empty if its rows are not for features or labels.
  [[nodiscard]] std::vector<std::string> row_names(const std::string& parameter) const;
};

}  // namespace headroom::tasks
