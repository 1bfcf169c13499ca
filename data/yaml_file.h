#pragma once

#include <yaml-cpp/yaml.h>

#include <string>

#include "runtime/error.h"
#include "runtime/files.h"

namespace headroom::data {

// The first document of a YAML file. Bad syntax, or a file of over `most_bytes`, is a BadInput.
struct YamlFile {
  YamlFile(fs::path file, const std::string& encoding, size_t most_bytes);

  // "data/nlu.yml, line 3"
  [[nodiscard]] std::string place(const YAML::Node& node, int64_t lines_below = 0) const;

  template <class... Args>
  [[noreturn]] void fail(const YAML::Node& node, fmt::format_string<Args...> message, Args&&... args) const {
    throw BadInput("{}: {}", place(node), fmt::format(message, std::forward<Args>(args)...));
  }

  fs::path path;
  std::string text;
  YAML::Node root;
};

bool has_yaml_extension(const fs::path& path);

}  // namespace headroom::data
