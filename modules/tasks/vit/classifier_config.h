#pragma once

#include <array>

#include "data/image.h"
#include "models/vit.h"
#include "runtime/files.h"

namespace headroom::tasks {

constexpr int64_t max_image_size = 2048, max_patch = 64, max_classes = 1'000'000;

// What config.json and preprocessor_config.json say.
struct ClassifierConfig {
  models::VitConfig network;
  std::vector<std::string> labels;
  data::Filter filter = data::Filter::bilinear;
  // The model sees (byte / 255 - mean) / deviation.
  std::array<double, 3> mean{0.5, 0.5, 0.5}, deviation{0.5, 0.5, 0.5};

  static ClassifierConfig read(const fs::path& folder);
  void write(const fs::path& folder) const;
};

// The sizes of a name such as B/16, in either case; nothing for any other name.
std::optional<models::VitConfig> vit_preset(const std::string& name);

// The Hub name of a preset's weights. Any other name is returned as it is.
std::string pretrained_vit(const std::string& name);

}  // namespace headroom::tasks
