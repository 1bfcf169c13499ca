#include "tasks/nmt/presets.h"

#include <algorithm>

namespace headroom::tasks {
namespace {

constexpr models::Seq2SeqConfig sized(int64_t layers, int64_t width, int64_t heads, int64_t hidden) {
  return {
      .encoder_layers = layers, .decoder_layers = layers, .width = width, .heads = heads, .hidden = hidden};
}

constexpr models::Seq2SeqConfig shared(models::Seq2SeqConfig config) {
  config.shared_embeddings = true;
  return config;
}

constexpr auto base = sized(6, 512, 8, 2048);
constexpr auto big = sized(6, 1024, 16, 4096);

constexpr auto presets = std::to_array<Preset>({{"transformer-mini", sized(4, 128, 4, 256)},
                                                {"transformer-small", sized(4, 256, 4, 1024)},
                                                {"transformer", base},
                                                {"transformer-big", big},
                                                {"Transformer", base},
                                                {"TransformerBase", base},
                                                {"TransformerBaseSharedEmbeddings", shared(base)},
                                                {"TransformerBig", big},
                                                {"TransformerBigSharedEmbeddings", shared(big)},
                                                {"TransformerTiny", sized(2, 64, 2, 64)}});

}  // namespace

const Preset* find_preset(std::string_view name) {
  const auto* found = std::ranges::find(presets, name, &Preset::name);
  return found == presets.end() ? nullptr : found;
}

std::vector<std::string> preset_names() {
  std::vector<std::string> names;
  names.reserve(presets.size());
  for (const Preset& preset : presets) names.emplace_back(preset.name);
  return names;
}

}  // namespace headroom::tasks
