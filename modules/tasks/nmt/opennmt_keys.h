#pragma once

#include <fmt/format.h>

#include <map>
#include <string>
#include <vector>

#include "settings/yaml_settings.h"

namespace headroom::tasks {

// Headroom's flags by name, each with the values that it is given.
struct FlagValues : std::map<std::string, std::vector<std::string>> {
  void set(const std::string& name, const auto& value) { (*this)[name] = {fmt::to_string(value)}; }

  template <class T>
  void set(const std::string& name, const std::optional<T>& value) {
    if (value) set(name, *value);
  }
};

// What OpenNMT-tf's YAML keys come to.
struct OpenNmtKeys {
  FlagValues training;
  FlagValues validation;
  FlagValues search;  // of validation and of translation
  FlagValues translation;
};

// Fills in what --auto_config gives a Transformer of this width.
void add_auto_config(settings::YamlSettings& yaml, int64_t width);

// A data file is looked for in each of `folders`, and else taken as written. A key that is unknown, or that
// would change the result and is not supported, is a BadInput.
OpenNmtKeys translate_keys(settings::YamlSettings& yaml, const std::vector<fs::path>& folders);

}  // namespace headroom::tasks
