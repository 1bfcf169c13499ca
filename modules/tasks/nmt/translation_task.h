#pragma once

#include "data/pair_batches.h"
#include "tasks/nmt/nmt_settings.h"
#include "tasks/nmt/translator.h"
#include "train/task.h"

namespace headroom::tasks {

struct TranslationData {
  const data::ParallelCorpus& corpus;
  const data::PairBatches& batches;
  std::vector<data::ValidationPair> validation;
};

// Predicts each target token from the source and the tokens before it. A slot's example is a training pair's
// number, or the complement of a validation pair's; its tokens are those of its longer side.
class TranslationTask final : public train::Task {
 public:
  // `weights` is a model's folder, or empty for random ones.
  TranslationTask(TranslationModel& model, TranslationData data, const NmtSettings& settings,
                  fs::path weights);

  ops::Parameters& parameters() override { return model_.parameters; }
  [[nodiscard]] train::MemoryNeed memory_need(at::ScalarType type) const override;
  void load_weights() override;
  void export_model(const fs::path& folder) const override { model_.save(folder, true); }
  void save_model(const fs::path& folder) const override { model_.save(folder, false); }

  [[nodiscard]] std::string data_fingerprint() const override { return data_.corpus.fingerprint(); }
  [[nodiscard]] std::string validation_fingerprint() const override;
  [[nodiscard]] std::string_view item_name() const override { return "target tokens"; }
  [[nodiscard]] double updates_per_epoch() const override { return data_.batches.updates_per_epoch(); }
  [[nodiscard]] std::vector<train::Slot> training_slots(int64_t update) const override;
  [[nodiscard]] std::vector<train::Slot> validation_slots() const override;
  [[nodiscard]] train::Batch load(std::span<const train::Slot> slots) const override;

  [[nodiscard]] ops::Tensor loss(const ops::Context& context, const train::Batch& batch) const override;
  [[nodiscard]] train::Statistics evaluate(const ops::Context& context, std::span<const train::Slot> slots,
                                           const train::Batch& batch) const override;
  [[nodiscard]] std::map<std::string, double> scores(const train::Statistics& totals) const override;
  [[nodiscard]] std::string deciding_score() const override {
    return settings_.best_by == "bleu" ? "bleu" : "";
  }
  [[nodiscard]] bool has_baseline() const override { return !weights_.empty(); }
  [[nodiscard]] std::string_view size_options() const override {
    return "--max-src-length and --max-tgt-length";
  }
  [[nodiscard]] bool offers_lora() const override {
    return fs::is_directory(settings_.model) && !settings_.train.from_scratch;
  }
  [[nodiscard]] std::string quicker_way() const override;
  [[nodiscard]] std::string sample(const ops::Context& context) const override;

 private:
  [[nodiscard]] train::Slot slot_of(int64_t example, data::PairLengths lengths) const;
  [[nodiscard]] data::TokenPair pair_of(const train::Slot& slot) const;
  [[nodiscard]] std::vector<std::vector<Translation>> translate(const ops::Context& context,
                                                                std::span<const train::Slot> slots) const;

  TranslationModel& model_;
  TranslationData data_;
  const NmtSettings& settings_;
  fs::path weights_;
};

}  // namespace headroom::tasks
