#include "tasks/nlu/nlu_config.h"

#include "formats/hub.h"
#include "formats/model_config.h"
#include "tasks/limits.h"

namespace headroom::tasks {
namespace {

constexpr const char* model_type = "headroom-diet";

Labels read_labels(const nlohmann::json& json) {
  std::set<data::EntityKind> kinds;
  for (const nlohmann::json& kind : json.at("entities"))
    kinds.insert({kind.at("entity"), kind.at("role"), kind.at("group")});
  return {json.at("intents").get<std::set<std::string>>(), kinds};
}

}  // namespace

NluConfig NluConfig::read(const fs::path& folder) {
  return formats::ModelConfig::read(folder / "config.json", "DIET", [&](const formats::ModelConfig& file) {
    const nlohmann::json& json = file.json;
    if (json.value("model_type", "") != model_type)
      throw BadInput("{} is not a model that nlu-train made", folder.string());
    const auto size = [&](const char* key, int64_t most) { return file.size(key, json.at(key), most); };
    const EncoderSizes sizes{size("width", max_width), size("layers", max_layers), size("heads", max_heads)};
    const AnswerSettings answer{json.at("fallback_threshold"), json.at("ambiguity_threshold"),
                                json.at("ranking_length")};
    const Labels labels = read_labels(json);
    return read_json(folder / "features.json", [&](const nlohmann::json& features) {
      const data::FeatureNames names{features.at("singles"), features.at("pairs")};
      if (names.singles.empty() || labels.intents.empty())
        throw BadInput("the model in {} lists no features or no intents", folder.string());
      return NluConfig{sizes,
                       answer,
                       labels,
                       {{features.at("regexes"), features.at("lookups")}, names},
                       features.at("synonyms")};
    });
  });
}

void NluConfig::write(const fs::path& folder) const {
  Json kinds = Json::array();
  for (const auto& [type, role, group] : labels.kinds)
    kinds.push_back({{"entity", type}, {"role", role}, {"group", group}});
  const Json config{{"model_type", model_type},
                    {"width", sizes.width},
                    {"layers", sizes.layers},
                    {"heads", sizes.heads},
                    {"fallback_threshold", answer.fallback_threshold},
                    {"ambiguity_threshold", answer.ambiguity_threshold},
                    {"ranking_length", answer.ranking_length},
                    {"intents", labels.intents},
                    {"entities", kinds}};
  write_json(folder / "config.json", config);
  const nlohmann::json features{{"singles", featurizer.names().singles},
                                {"pairs", featurizer.names().pairs},
                                {"regexes", featurizer.hints().regexes},
                                {"lookups", featurizer.hints().lookups},
                                {"synonyms", synonyms}};
  write_json(folder / "features.json", features, /*indent=*/-1);
}

fs::path find_nlu_model(const std::string& name) {
  if (name.ends_with(".tar.gz"))
    throw BadInput(
        "{} looks like Rasa's own model, which Headroom cannot load; train on its data with nlu-train", name);
  return formats::find_local_model(name);
}

}  // namespace headroom::tasks
