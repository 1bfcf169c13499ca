#pragma once

#include "data/token_corpus.h"
#include "tasks/gpt2/language_model.h"
#include "train/task.h"

namespace headroom::tasks {

struct SampleSpec {
  std::string prompt;
  int64_t length = 120, count = 1;
};

struct TextTaskSpec {
  int64_t context;
  int64_t batch_size;
  int64_t held_out;  // tokens at the corpus's end
  uint64_t seed;
  std::string weights;  // a model's name or folder; empty: random
  std::string base;     // the pretrained model that the run began with; empty if none
  SampleSpec samples;
};

// Predicts each next token in windows of a corpus. A slot's example is where its window starts.
class TextTask final : public train::Task {
 public:
  TextTask(LanguageModel& model, const data::TokenCorpus& corpus, TextTaskSpec spec);

  ops::Parameters& parameters() override { return model_.parameters; }
  [[nodiscard]] train::MemoryNeed memory_need(at::ScalarType type) const override;
  void load_weights() override;
  void export_model(const fs::path& folder) const override;
  void save_model(const fs::path& folder) const override { model_.save(folder); }

  [[nodiscard]] std::string data_fingerprint() const override { return corpus_.fingerprint(); }
  [[nodiscard]] std::string validation_fingerprint() const override {
    return std::to_string(spec_.held_out) + " tokens by " + std::to_string(spec_.context);
  }
  [[nodiscard]] std::string_view item_name() const override { return "tokens"; }
  [[nodiscard]] double updates_per_epoch() const override;
  [[nodiscard]] std::vector<train::Slot> training_slots(int64_t update) const override;
  [[nodiscard]] std::vector<train::Slot> validation_slots() const override;
  [[nodiscard]] train::Batch load(std::span<const train::Slot> slots) const override;

  [[nodiscard]] ops::Tensor loss(const ops::Context& context, const train::Batch& batch) const override;
  [[nodiscard]] std::string_view size_options() const override { return "--context"; }
  [[nodiscard]] bool offers_lora() const override { return !spec_.base.empty(); }
  [[nodiscard]] std::string sample(const ops::Context& context) const override;

 private:
  LanguageModel& model_;
  const data::TokenCorpus& corpus_;
  TextTaskSpec spec_;
  int64_t targets_;  // in the training part
  int64_t window_;
  int64_t windows_;  // in an epoch
};

}  // namespace headroom::tasks
