#pragma once

#include <fmt/format.h>

#include "data/image_set.h"
#include "runtime/random.h"
#include "tasks/vit/classifier.h"

namespace headroom::tasks {

struct ImageRecipe {
  bool crop = false;
  bool flip = false;
  bool rand_augment = false;
  bool balance = false;
  double mix = 0;        // the share of images that are mixed with another
  double drop_path = 0;  // of the last block; the first has none
  double smoothing = 0;
};

struct ImageTaskSpec {
  ImageRecipe recipe;
  int64_t batch_size;
  uint64_t seed;
  std::string weights;  // a model's name or folder; empty: random
  std::string base;     // the pretrained model that the run began with; empty if none
};

// Classifies pictures. A training slot's example counts the draws so far; validation image i is -1 - i.
class ImageTask final : public train::Task {
 public:
  ImageTask(Classifier& model, const data::ImageSet& images, ImageTaskSpec spec);

  ops::Parameters& parameters() override { return model_.parameters; }
  [[nodiscard]] train::MemoryNeed memory_need(at::ScalarType type) const override;
  void load_weights() override;
  void export_model(const fs::path& folder) const override;
  void save_model(const fs::path& folder) const override;

  [[nodiscard]] std::string data_fingerprint() const override { return images_.fingerprint; }
  [[nodiscard]] std::string_view item_name() const override { return "images"; }
  [[nodiscard]] double updates_per_epoch() const override;
  [[nodiscard]] std::vector<train::Slot> training_slots(int64_t update) const override;
  [[nodiscard]] std::vector<train::Slot> validation_slots() const override;
  [[nodiscard]] train::Batch load(std::span<const train::Slot> slots) const override;

  [[nodiscard]] ops::Tensor loss(const ops::Context& context, const train::Batch& batch) const override;
  [[nodiscard]] train::Statistics evaluate(const ops::Context& context, std::span<const train::Slot> slots,
                                           const train::Batch& batch) const override;
  [[nodiscard]] double mean_loss(const train::Statistics& totals) const override;
  [[nodiscard]] std::map<std::string, double> scores(const train::Statistics& totals) const override;
  [[nodiscard]] std::string deciding_score() const override { return "macro_f1"; }
  [[nodiscard]] bool has_baseline() const override { return kept_head_; }
  [[nodiscard]] std::string_view size_options() const override { return "--image-size"; }
  [[nodiscard]] bool offers_lora() const override { return !spec_.base.empty(); }
  [[nodiscard]] std::string faster_loading() const override {
    return fmt::format("keep a copy of the images that is at most {} pixels on a side, on a local SSD",
                       2 * model_.framing().side);
  }
  [[nodiscard]] std::string sample(const ops::Context& context) const override;

  [[nodiscard]] bool repeats_rare_classes() const { return order_.repeats(); }

 private:
  struct Picture {
    data::Image image;
    int32_t label;
  };
  [[nodiscard]] Picture augmented(int64_t draw, Dice& dice) const;
  // These fill in `target`, which starts as zeros.
  [[nodiscard]] data::Image training_picture(int64_t draw, std::span<float> target) const;
  [[nodiscard]] std::optional<data::Image> validation_picture(int64_t index, std::span<float> target) const;
  [[nodiscard]] ops::Tensor branch_scales(std::span<const uint64_t> keys) const;

  Classifier& model_;
  const data::ImageSet& images_;
  ImageTaskSpec spec_;
  data::ImageOrder order_;
  bool kept_head_ = false;
};

}  // namespace headroom::tasks
