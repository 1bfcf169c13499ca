#include "tasks/nmt/translation_model.h"

#include "decode/search_settings.h"
#include "formats/model_config.h"
#include "formats/safetensors.h"
#include "runtime/json.h"
#include "tasks/limits.h"
#include "tasks/nmt/ctranslate2_export.h"

namespace headroom::tasks {
namespace {

static_assert(decode::longest_sentence <= nn::SinusoidEmbedding::places);

constexpr const char* model_type = "headroom-seq2seq";

struct Size {
  const char* key;
  int64_t models::Seq2SeqConfig::* member;
  int64_t most;
};

constexpr auto sizes =
    std::to_array<Size>({{"encoder_layers", &models::Seq2SeqConfig::encoder_layers, max_layers},
                         {"decoder_layers", &models::Seq2SeqConfig::decoder_layers, max_layers},
                         {"width", &models::Seq2SeqConfig::width, max_width},
                         {"heads", &models::Seq2SeqConfig::heads, max_heads},
                         {"ffn", &models::Seq2SeqConfig::hidden, max_hidden}});

TranslationConfig checked(TranslationConfig config, const data::PairTokenizer& tokenizer) {
  models::Seq2SeqConfig& network = config.network;
  if (network.width % 2 != 0)
    throw BadInput("the width must be even, for its sines and cosines, and {} is not", network.width);
  if (network.shared_embeddings && !tokenizer.joint())
    throw BadInput("shared embeddings need one vocabulary for both languages, but the two differ");
  network.source_vocabulary = tokenizer.source.size();
  network.target_vocabulary = tokenizer.target.size();
  return config;
}

}  // namespace

TranslationConfig read_translation_config(const fs::path& folder) {
  return formats::ModelConfig::read(
      folder / "config.json", "translator", [&](const formats::ModelConfig& file) {
        const nlohmann::json& json = file.json;
        if (json.value("model_type", "") != model_type)
          throw BadInput("{} is not a model that nmt-train made", folder.string());
        const auto size = [&](const char* key, int64_t most) { return file.size(key, json.at(key), most); };
        TranslationConfig config{.network = {.shared_embeddings = json.at("shared_embeddings"),
                                             .epsilon = json.at("layer_norm_epsilon")},
                                 .source_end = json.at("add_source_eos"),
                                 .longest_source = size("longest_source", decode::longest_sentence - 1)};
        for (const auto& [key, member, most] : sizes) config.network.*member = size(key, most);
        return config;
      });
}

TranslationModel::TranslationModel(const TranslationConfig& settings, data::PairTokenizer pair_tokenizer)
    : tokenizer(std::move(pair_tokenizer)),
      config(checked(settings, tokenizer)),
      network(parameters, config.network) {}

void TranslationModel::load_weights(const fs::path& folder) {
  const auto files = formats::TensorFiles::of_model(folder);
  files.refuse_extra_layer(fmt::format("encoder.{}.ln_1.weight", config.network.encoder_layers));
  files.refuse_extra_layer(fmt::format("decoder.{}.ln_1.weight", config.network.decoder_layers));
  for (const auto& [name, value] : parameters.values()) files.read(name, value);
  parameters.refresh_copies();
}

void TranslationModel::save(const fs::path& folder, bool with_ctranslate2) const {
  // CTranslate2 reads the same config.json, and passes over the keys that are not its own.
  Json json = with_ctranslate2 ? export_ctranslate2(folder, config.network, parameters, tokenizer) : Json();
  json["model_type"] = model_type;
  for (const Size& size : sizes) json[size.key] = config.network.*size.member;
  json["shared_embeddings"] = config.network.shared_embeddings;
  json["layer_norm_epsilon"] = config.network.epsilon;
  json["add_source_eos"] = config.source_end;
  json["longest_source"] = config.longest_source;
  write_json(folder / "config.json", json);
  tokenizer.save(folder);
  formats::write_tensors(folder / "model.safetensors", parameters.values(), parameters.merger());
}

void SentencePacker::add(std::span<const int32_t> ids, bool with_start, bool with_end, uint64_t key) {
  const int64_t before = std::ssize(ids_);
  if (with_start) ids_.push_back(data::start_id);
  ids_.insert(ids_.end(), ids.begin(), ids.end());
  if (with_end) ids_.push_back(data::end_id);
  sequences_.push_back({.length = std::ssize(ids_) - before, .key = key});
}

}  // namespace headroom::tasks
