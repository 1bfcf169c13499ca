#include "tasks/vit/vit_settings.h"

#include <cmath>

#include "runtime/error.h"
#include "tasks/limits.h"

namespace headroom::tasks {
namespace {

// Small enough to learn from few images, on a CPU.
models::VitConfig mini_config(const VitSettings& s, const data::ImageSet& images) {
  models::VitConfig config =
      images.train.size() < 20'000 ? models::VitConfig{128, 4, 4, 512} : models::VitConfig{192, 6, 3, 768};
  const int64_t side =
      s.image_size.value_or(images.typical_side > 48 ? 64 : std::max(16, images.typical_side));
  config.patch = 4;
  while (config.patch < 32 && side / config.patch >= 16) config.patch *= 2;
  config.image_size = side;
  return config;
}

void resize_from_scratch(const VitSettings& s, models::VitConfig& config) {
  config.patch = s.patch.value_or(config.patch);
  config.image_size = (config.image_size + config.patch - 1) / config.patch * config.patch;
  config.layers = s.layers.value_or(config.layers);
  if (s.width) {
    const int64_t head_size = config.width / config.heads;
    config.width = *s.width;
    config.hidden = 4 * config.width;
    if (config.width % head_size == 0) config.heads = config.width / head_size;
  }
  config.heads = s.heads.value_or(config.heads);
}

}  // namespace

void declare(settings::Options& options, VitSettings& s) {
  using enum settings::Scope;
  options.add(s.folder, {.name = "folder",
                         .help = "A folder for each class, alone or under train/, val/ and test/; or CIFAR's "
                                 "binary files (default: this folder, else a built-in example)",
                         .scope = run,
                         .positional = true});
  options.add(
      s.val_fraction,
      {"val-fraction", "The share held out where there is no val/ (default: 0.1, at most 5,000 images)",
       fixed, 0, 0.9});
  options.add(s.model, {"model",
                        "Ti/16, S/16, B/16, L/16, H/14, a Hub name, a folder or a run (default: B/16, or "
                        "from scratch the small preset mini)",
                        fixed});
  options.add(s.image_size, {"image-size", "The side of the square that the model sees (default: its own)",
                             fixed, 4, max_image_size});
  options.add(s.patch, {"patch", "From scratch: a patch's side", fixed, 4, 32});
  options.add(s.layers, {"layers", "From scratch: how many blocks", fixed, 1, max_layers});
  options.add(s.width, {"width", "From scratch: the model's width", fixed, 4, max_width});
  options.add(s.heads, {"heads", "From scratch: attention heads", fixed, 1, max_heads});
  declare(options, s.tuning);
  options.add(s.augment, {.name = "augment",
                          .help = "Light crops and flips, and strong adds RandAugment and mixing",
                          .scope = run,
                          .choices = {"auto", "none", "light", "strong"}});
  options.add(s.no_flip, {"no-flip", "Never mirror an image: for digits, text, or left and right", run});
  options.add(s.mix,
              {"mix", "The share of images given mixup or CutMix (default: 0.5 if strong)", run, 0, 1});
  options.add(s.drop_path,
              {"drop-path", "Stochastic depth, at the last block (default: 0.1 from scratch)", run, 0, 0.9});
  options.add(s.label_smoothing,
              {"label-smoothing", "The share of a target spread over all classes", run, 0, 0.9});
  options.add(
      s.layer_decay,
      {"layer-decay", "A block's rate over the next one's (default: 0.75, or 1 from scratch)", run, 0.1, 1});
  options.add(s.no_balance, {"no-balance", "Do not repeat the images of rare classes", run});
  train::declare(options, s.train);
}

ClassifierConfig choose_config(const VitSettings& s, const data::ImageSet& images, const fs::path& source,
                               bool random_weights) {
  if (!s.train.from_scratch && (s.patch || s.layers || s.width || s.heads)) {
    throw BadInput(
        "--patch, --layers, --width and --heads need --from-scratch: a pretrained model has its own sizes");
  }
  ClassifierConfig config = source.empty()
                                ? ClassifierConfig{vit_preset(s.model).value_or(mini_config(s, images))}
                                : ClassifierConfig::read(source);
  models::VitConfig& network = config.network;
  if (random_weights) resize_from_scratch(s, network);
  if (source.empty()) config.deviation.fill(0.25);  // near that of photographs
  if (s.image_size && *s.image_size != network.image_size && *s.image_size % network.patch != 0) {
    throw BadInput("--image-size {} is not a multiple of the patch, {}; try {}", *s.image_size, network.patch,
                   (*s.image_size / network.patch + 1) * network.patch);
  }
  network.image_size = s.image_size.value_or(network.image_size);
  config.labels = images.classes;
  network.classes = std::ssize(config.labels);
  network.dropout = s.train.dropout;
  network.frozen = s.tuning.frozen_layers(network.layers, !s.train.from_scratch);
  return config;
}

void fill_defaults(VitSettings& s, const models::VitConfig& config, int64_t images, const Machine& machine) {
  train::TrainSettings& train = s.train;
  const bool scratch = train.from_scratch, gpu = machine.device.is_cuda();
  if (!s.drop_path) s.drop_path = scratch ? 0.1 : 0;
  if (!s.layer_decay) s.layer_decay = scratch ? 1 : 0.75;
  // An epoch should still have many updates.
  if (!train.batch_size)
    train.batch_size = std::clamp<int64_t>(images / 256 * 8, 16, scratch || gpu ? 128 : 16);
  const double scratch_rate =
      (train.optimizer == "muon" ? 1.5 : 1) * std::min(2e-3, 0.3 / static_cast<double>(config.width));
  if (!train.lr) train.lr = scratch ? scratch_rate : 2e-4 * s.tuning.rate_factor();
  if (!train.steps && !train.epochs && !train.max_time) {
    const int64_t steps = (scratch ? (s.folder.empty() ? 20 : 64) : 4) * images / *train.batch_size;
    train.steps = std::clamp<int64_t>(steps, scratch ? 300 : 40, (scratch ? 10'000 : 1000) * (gpu ? 10 : 1));
  }
}

ImageRecipe recipe_of(const VitSettings& s) {
  const bool any = s.augment != "none";
  const bool strong = s.augment == "strong" || (s.augment == "auto" && s.train.from_scratch);
  return {.crop = any,
          .flip = any && !s.no_flip,
          .rand_augment = strong,
          .balance = !s.no_balance,
          .mix = s.mix.value_or(strong ? 0.5 : 0),
          .drop_path = *s.drop_path,
          .smoothing = s.label_smoothing};
}

void set_rates(const VitSettings& s, Classifier& model) {
  // It has everything to learn, and the blocks little.
  const double new_head_rate = 10 / s.tuning.rate_factor();
  const models::VitConfig& config = model.network.config();
  model.parameters.set_rates([&](const std::string& name) {
    const int64_t depth = model.network.depth_below_head(name);
    if (config.frozen > 0 && depth > config.layers - config.frozen) return 0.0;
    return name.starts_with("head.") && !s.train.from_scratch ? new_head_rate
                                                              : std::pow(*s.layer_decay, depth);
  });
}

}  // namespace headroom::tasks
