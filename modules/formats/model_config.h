#pragma once

#include "ops/kernel_table.h"
#include "runtime/json.h"

namespace headroom::formats {

// A config.json of transformers. What Headroom cannot follow becomes a BadInput that names the file and key.
struct ModelConfig {
  // Returns make(the file). `family` is what messages call the model.
  template <class Make>
  static auto read(const fs::path& path, std::string_view family, Make make) {
    return read_json(path, [&](const nlohmann::json& json) { return make(ModelConfig{path, family, json}); });
  }

  // The key must be missing, or have this value.
  void expect(const char* key, const nlohmann::json& value) const;
  [[nodiscard]] int64_t size(const char* key, int64_t usual, int64_t most) const;
  [[nodiscard]] ops::Activation activation(const char* key, ops::Activation usual) const;

  const fs::path& path;
  std::string_view family;
  const nlohmann::json& json;
};

std::string_view activation_name(ops::Activation activation);

}  // namespace headroom::formats
