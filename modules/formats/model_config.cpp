#include "formats/model_config.h"

#include <algorithm>
#include <array>

namespace headroom::formats {
namespace {

using ops::Activation;
using NamedActivation = std::pair<std::string_view, Activation>;

// The first name of each is the one written.
constexpr std::array<NamedActivation, 5> activations{{{"gelu_new", Activation::gelu_tanh},
                                                      {"gelu_pytorch_tanh", Activation::gelu_tanh},
                                                      {"gelu_fast", Activation::gelu_tanh},
                                                      {"gelu", Activation::gelu_erf},
                                                      {"relu", Activation::relu}}};

}  // namespace

void ModelConfig::expect(const char* key, const nlohmann::json& value) const {
  if (json.value(key, value) == value) return;
  throw BadInput("{} has {} = {}, but Headroom's {} needs {}", path.string(), key, json[key].dump(), family,
                 value.dump());
}

int64_t ModelConfig::size(const char* key, int64_t usual, int64_t most) const {
  const int64_t value = json.contains(key) && !json[key].is_null() ? json[key].get<int64_t>() : usual;
  if (value < 1 || value > most)
    throw BadInput("{} has {} = {}, outside 1 to {}", path.string(), key, value, most);
  return value;
}

Activation ModelConfig::activation(const char* key, Activation usual) const {
  const std::string name = json.value(key, std::string(activation_name(usual)));
  const auto* found = std::ranges::find(activations, name, &NamedActivation::first);
  if (found == activations.end()) expect(key, activation_name(usual));
  return found->second;
}

std::string_view activation_name(Activation activation) {
  return std::ranges::find(activations, activation, &NamedActivation::second)->first;
}

}  // namespace headroom::formats
