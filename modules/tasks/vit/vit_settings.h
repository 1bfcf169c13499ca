#pragma once

// vit-train's options, and the model and recipe that follow from them and the data.

#include "tasks/tuning/tuning.h"
#include "tasks/vit/image_task.h"
#include "train/train_settings.h"

namespace headroom::tasks {

constexpr const char* mini_vit = "mini";

struct VitSettings {
  std::string folder;
  std::optional<double> val_fraction;
  std::string model;
  std::optional<int64_t> image_size, patch, layers, width, heads;
  TuningSettings tuning;
  std::string augment = "auto";
  bool no_flip = false;
  bool no_balance = false;
  std::optional<double> mix, drop_path, layer_decay;
  double label_smoothing = 0.1;
  train::TrainSettings train{.weight_decay = 0.05, .beta2 = 0.99, .patience = 0, .sample_every = 0};
};

void declare(settings::Options& options, VitSettings& s);

// `source` is the folder of the model to start from, or to take sizes from; empty for a preset from scratch.
ClassifierConfig choose_config(const VitSettings& s, const data::ImageSet& images, const fs::path& source,
                               bool random_weights);

// Fills in what was left out, so that the run records it.
void fill_defaults(VitSettings& s, const models::VitConfig& config, int64_t images, const Machine& machine);

ImageRecipe recipe_of(const VitSettings& s);

// Each parameter's share of the learning rate.
void set_rates(const VitSettings& s, Classifier& model);

}  // namespace headroom::tasks
