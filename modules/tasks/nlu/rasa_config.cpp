#include "tasks/nlu/rasa_config.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "data/text_reader.h"
#include "data/yaml_file.h"
#include "runtime/log.h"
#include "tasks/nlu/nlu_settings.h"

namespace headroom::tasks {
namespace {

using Flags = std::map<std::string, std::string>;

struct Key {
  std::string_view component, name;
  const char* flag;
};

constexpr std::string_view diet = "DIETClassifier", fallback = "FallbackClassifier";

constexpr auto keys = std::to_array<Key>({{diet, "epochs", "epochs"},
                                          {diet, "batch_size", "batch-size"},
                                          {diet, "learning_rate", "lr"},
                                          {diet, "drop_rate", "dropout"},
                                          {diet, "random_seed", "seed"},
                                          {diet, "transformer_size", "width"},
                                          {diet, "number_of_transformer_layers", "layers"},
                                          {diet, "number_of_attention_heads", "heads"},
                                          {diet, "entity_recognition", "no-entities"},
                                          {diet, "ranking_length", "ranking-length"},
                                          {fallback, "threshold", "fallback-threshold"},
                                          {fallback, "ambiguity_threshold", "ambiguity-threshold"}});

constexpr auto components =
    std::to_array<std::string_view>({"WhitespaceTokenizer", "RegexFeaturizer", "LexicalSyntacticFeaturizer",
                                     "CountVectorsFeaturizer", diet, "EntitySynonymMapper", fallback});

Flags default_fallback() { return {{"fallback-threshold", "0.3"}, {"ambiguity-threshold", "0.1"}}; }

// Checks the value as its flag would, so that an error can name the line.
std::string flag_value(const data::YamlFile& file, const Key& key, const YAML::Node& value) {
  // Rasa's batches grow from the first size of a list to the second.
  std::string word =
      (key.name == "batch_size" && value.IsSequence() && value.size() > 0 ? value[0] : value).Scalar();
  if (bool truth = false; key.name == "entity_recognition" && YAML::convert<bool>::decode(value, truth))
    word = fmt::to_string(!truth);
  if (key.name == "entity_recognition" && word != "true" && word != "false")
    file.fail(value, "{} must be true or false", key.name);
  try {
    NluSettings unused;
    const std::string flag = fmt::format("--{}={}", key.flag, word);
    nlu_options(unused).parse(2, std::array{"", flag.c_str()}.data());
  } catch (const BadInput& error) {
    file.fail(value, "{} stands for a flag, and {}", key.name, error.what());
  }
  return word;
}

void read_component(const data::YamlFile& file, const YAML::Node& component, Flags& flags) {
  if (!component.IsMap() || !component["name"]) file.fail(component, "a component starts with `- name:`");
  const std::string name = component["name"].Scalar();
  if (!std::ranges::contains(components, name)) {
    return log("warning: {}: {} is not supported, and is left out{}", file.place(component), name,
               name == "ResponseSelector" ? "; intents such as faq/hours are learnt without it" : "");
  }
  if (name == fallback) flags.merge(default_fallback());
  std::vector<std::string> unused;
  for (const auto& pair : component) {
    const std::string& word = pair.first.Scalar();
    if (word == "name" || pair.second.IsNull()) continue;
    const auto* key =
        std::ranges::find_if(keys, [&](const Key& k) { return k.component == name && k.name == word; });
    if (key == keys.end()) {
      unused.push_back(word);
    } else {
      flags[key->flag] = flag_value(file, *key, pair.second);
    }
  }
  if (!unused.empty())
    log("{}: of {}, these have no effect here: {}", file.place(component), name, fmt::join(unused, ", "));
}

}  // namespace

Flags read_rasa_config(const fs::path& path, bool named) {
  const data::YamlFile file(path, data::always_utf8, size_t{1} << 20);
  const YAML::Node& root = file.root;
  if (!root.IsMap() || !(root["pipeline"] || root["recipe"] || root["language"] || root["policies"])) {
    if (!named) return {};
    throw BadInput("{} is not Rasa's configuration, which has a `pipeline`", path.string());
  }
  const YAML::Node pipeline = root["pipeline"];
  if (!pipeline || pipeline.IsNull()) return default_fallback();  // as Rasa's default pipeline has
  if (!pipeline.IsSequence()) file.fail(pipeline, "the pipeline must be a list of components");
  Flags flags;
  for (const YAML::Node& component : pipeline) read_component(file, component, flags);
  return flags;
}

}  // namespace headroom::tasks
