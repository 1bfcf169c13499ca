#include "tasks/tuning/tuning.h"

#include <charconv>

#include "ops/parameters.h"
#include "runtime/error.h"
#include "runtime/log.h"

namespace headroom::tasks {

void declare(settings::Options& options, TuningSettings& tuning) {
  using enum settings::Scope;
  options.add(
      tuning.freeze,
      {"freeze", "How many layers, from the first, are not trained, nor the embeddings; or all", fixed});
  options.add(tuning.lora, {"lora", "Train only low-rank adapters of this rank, such as 8", fixed, 1, 1024});
  options.add(tuning.lora_alpha,
              {"lora-alpha", "Adapters are scaled by this over the rank (default: twice the rank)", fixed,
               1e-3, 1e4});
}

int64_t TuningSettings::frozen_layers(int64_t layers, bool pretrained) const {
  int64_t count = freeze == "all" ? layers : -1;
  const char* end = freeze.data() + freeze.size();
  if (freeze != "all" &&
      (std::from_chars(freeze.data(), end, count).ptr != end || count < 0 || count > layers))
    throw BadInput("--freeze cannot be '{}'; it takes all, or a count of layers from 0 to {}", freeze,
                   layers);
  if (lora_alpha && !lora) throw BadInput("--lora-alpha needs --lora, which gives the adapters' rank");
  if ((count > 0 || lora) && !pretrained) {
    throw BadInput("--{} needs a pretrained model: frozen random weights would learn nothing",
                   lora ? "lora" : "freeze");
  }
  if (lora && count == layers) throw BadInput("--freeze {} leaves no layer for --lora to adapt", freeze);
  return count;
}

void TuningSettings::apply(ops::Parameters& parameters, const std::optional<std::string>& head) const {
  if (lora) {
    const auto rank = static_cast<double>(*lora);
    parameters.add_adapters(*lora, lora_alpha.value_or(2 * rank) / rank,
                            [&](const std::string& name) { return head && name.starts_with(*head); });
  }
  if (lora || parameters.trained_count() < parameters.count()) {
    log("Training {} parameters{}", format_count(parameters.trained_count()),
        lora ? fmt::format(", with adapters of rank {}", *lora) : "; the rest are frozen");
  }
}

}  // namespace headroom::tasks
