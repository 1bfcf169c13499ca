#pragma once

// Training only a part of a pretrained model: frozen layers, and LoRA.

#include <optional>
#include <string>

#include "settings/options.h"

namespace headroom::ops {
class Parameters;
}

namespace headroom::tasks {

struct TuningSettings {
  std::string freeze = "0";
  std::optional<int64_t> lora;  // the rank
  std::optional<double> lora_alpha;

  // Checks the options against the model, and returns how many of its layers are frozen.
  [[nodiscard]] int64_t frozen_layers(int64_t layers, bool pretrained) const;
  // Adapters start from nothing, so they take this many times the usual rate.
  [[nodiscard]] double rate_factor() const { return lora ? 5 : 1; }
  // Once the rates are set: adds the adapters, if any, and says what is trained. Parameters whose names start
  // with `head` are trained as they are.
  void apply(ops::Parameters& parameters, const std::optional<std::string>& head = {}) const;
};

void declare(settings::Options& options, TuningSettings& tuning);

}  // namespace headroom::tasks
