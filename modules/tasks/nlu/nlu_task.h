#pragma once

#include "tasks/nlu/interpreter.h"
#include "tasks/nlu/nlu_data.h"

namespace headroom::tasks {

struct NluTaskSpec {
  int64_t batch_size;
  uint64_t seed;
  bool noisy;        // whether training hides features and swaps entities
  fs::path weights;  // a model's folder; empty: random
  bool adopts;       // whether that model has other features and labels
};

// Learns intents and entities. A slot's example is a training example's place; validation example i is ~i.
class NluTask final : public train::Task {
 public:
  NluTask(Interpreter& model, const NluData& data, NluTaskSpec spec);

  ops::Parameters& parameters() override { return model_.parameters; }
  [[nodiscard]] train::MemoryNeed memory_need(at::ScalarType type) const override;
  void load_weights() override;
  void export_model(const fs::path& folder) const override { model_.save(folder); }

  [[nodiscard]] std::string data_fingerprint() const override { return data_.fingerprint; }
  [[nodiscard]] std::string_view item_name() const override { return "utterances"; }
  [[nodiscard]] double updates_per_epoch() const override;
  [[nodiscard]] std::vector<train::Slot> training_slots(int64_t update) const override;
  [[nodiscard]] std::vector<train::Slot> validation_slots() const override;
  [[nodiscard]] train::Batch load(std::span<const train::Slot> slots) const override;

  [[nodiscard]] ops::Tensor loss(const ops::Context& context, const train::Batch& batch) const override;
  [[nodiscard]] train::Statistics evaluate(const ops::Context& context, std::span<const train::Slot> slots,
                                           const train::Batch& batch) const override;
  [[nodiscard]] std::map<std::string, double> scores(const train::Statistics& totals) const override;
  [[nodiscard]] std::string deciding_score() const override { return "score"; }
  [[nodiscard]] bool has_baseline() const override { return spec_.adopts; }
  [[nodiscard]] std::string sample(const ops::Context& context) const override;

 private:
  using Features = std::vector<data::TokenFeatures>;

  [[nodiscard]] const data::Utterance& example(int64_t i) const {
    return i < 0 ? data_.validation[~i] : data_.train[i];
  }
  [[nodiscard]] train::Slot slot(int64_t i) const { return {i, std::ssize(example(i).tokens), 1}; }
  [[nodiscard]] Features with_other_values(const train::Slot& slot) const;

  Interpreter& model_;
  const NluData& data_;
  NluTaskSpec spec_;
  std::vector<Features> features_;  // of the training examples
  // The training entities that can stand for each other, by intent, type and length: their first tokens.
  std::map<std::tuple<std::string_view, std::string_view, size_t>, std::vector<const data::TokenFeatures*>>
      values_;
};

}  // namespace headroom::tasks
