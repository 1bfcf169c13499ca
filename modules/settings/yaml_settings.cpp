#include "settings/yaml_settings.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "data/text_reader.h"
#include "data/yaml_file.h"
#include "settings/values.h"

namespace headroom::settings {
namespace {

constexpr size_t max_file_bytes = size_t{1} << 20;
// An alias can refer to itself, or make a short file stand for a huge one.
constexpr size_t max_nodes = 10'000;
constexpr size_t max_key_bytes = 200;

std::vector<std::string> words_of(const YAML::Node& node) {
  if (node.IsScalar()) return {node.Scalar()};
  std::vector<std::string> words;
  for (const auto& item : node) words.push_back(item.IsScalar() ? item.Scalar() : "...");
  return words;
}

// One spelling for each of YAML's ways to write a truth value or a number.
std::string canonical(const std::string& word) {
  const YAML::Node node(word);
  if (bool truth = false; YAML::convert<bool>::decode(node, truth)) return fmt::to_string(truth);
  if (double number = 0; YAML::convert<double>::decode(node, number)) return fmt::to_string(number);
  return word;
}

}  // namespace

void YamlSettings::read(const fs::path& path, const std::string& parent) {
  const YAML::Node root = data::YamlFile(path, data::always_utf8, max_file_bytes).root;
  if (!root.IsMap()) throw BadInput("{} holds no settings; they are written as `key: value`", path.string());
  size_t nodes = 0;
  const auto visit = [&](const auto& self, const YAML::Node& map, const std::string& above) -> void {
    for (const auto& pair : map) {
      const std::string key = (above.empty() ? "" : above + ".") + pair.first.Scalar();
      const std::string origin = fmt::format("{}:{}", path.string(), pair.first.Mark().line + 1);
      nodes += 1 + pair.second.size();
      if (nodes > max_nodes || key.size() > max_key_bytes)
        throw BadInput("{}: the settings are too many or nest too deeply", origin);
      if (pair.second.IsMap() && pair.second.size() > 0) {
        self(self, pair.second, key);
      } else {
        set(key, {words_of(pair.second), origin});
      }
    }
  };
  visit(visit, root, parent);
}

std::vector<std::string> YamlSettings::keys_under(const std::string& key) const {
  std::vector<std::string> keys;
  for (auto at = values_.lower_bound(key); at != values_.end() && at->first.starts_with(key); ++at) {
    if (at->first == key || at->first[key.size()] == '.') keys.push_back(at->first);
  }
  return keys;
}

void YamlSettings::set(const std::string& key, Value value) {
  // A heading with nothing under it clears no other file's keys.
  if (key.contains('.')) {
    for (const std::string& old : keys_under(key)) values_.erase(old);
  }
  for (size_t dot = key.find('.'); dot != std::string::npos; dot = key.find('.', dot + 1))
    values_.erase(key.substr(0, dot));
  values_[key] = std::move(value);
}

void YamlSettings::suggest(const std::string& key, const std::string& word, const std::string& origin) {
  if (!mentions(key)) set(key, {{word}, origin});
}

void YamlSettings::merge(const YamlSettings& later, const std::vector<std::string>& wholes) {
  for (const std::string& key : wholes) {
    if (later.mentions(key)) set(key, {});
  }
  for (const auto& [key, value] : later.values_) set(key, value);
}

bool YamlSettings::mentions(const std::string& key) const { return !keys_under(key).empty(); }

std::vector<std::string> YamlSettings::list(const std::string& key) {
  known_.insert(key);
  const auto found = values_.find(key);
  if (found == values_.end()) return {};
  found->second.asked = true;
  return found->second.words;
}

std::optional<std::string> YamlSettings::text(const std::string& key) {
  const std::vector<std::string> words = list(key);
  if (words.size() > 1) throw BadInput("{}: {} must be a single value", values_.at(key).origin, key);
  return words.empty() ? std::nullopt : std::optional(words.front());
}

template <class T>
std::optional<T> YamlSettings::parsed(const std::string& key, double min, double max) {
  std::optional<std::string> word = text(key);
  if (!word) return {};
  if (!std::is_same_v<T, bool>) std::erase(*word, '_');  // 25_000
  T value{};
  store({.option = {.min = min, .max = max}, .target = &value}, {canonical(*word)},
        fmt::format("{}: {}", values_.at(key).origin, key));
  return value;
}

std::optional<double> YamlSettings::number(const std::string& key, double min, double max) {
  return parsed<double>(key, min, max);
}

std::optional<int64_t> YamlSettings::integer(const std::string& key, double min, double max) {
  return parsed<int64_t>(key, min, max);
}

std::optional<bool> YamlSettings::truth(const std::string& key) { return parsed<bool>(key, 0, 0); }

void YamlSettings::ignore(const std::string& key) {
  known_.insert(key);
  for (const std::string& under : keys_under(key)) values_.at(under).asked = true;
}

void YamlSettings::refuse_unless(const std::string& key, const std::string& neutral,
                                 std::string_view advice) {
  for (const std::string& under : keys_under(key)) {
    const Value& value = values_.at(under);
    if (!value.asked && !value.words.empty() && canonical(value.words.front()) != neutral)
      refuse(under, advice);
  }
  ignore(key);
}

void YamlSettings::refuse(const std::string& key, std::string_view advice) const {
  const Value& value = values_.at(key);
  throw BadInput("{}: `{}: {}` is not supported; {}", value.origin, key,
                 value.words.empty() ? "null" : fmt::to_string(fmt::join(value.words, ", ")), advice);
}

void YamlSettings::refuse_unknown() const {
  for (const auto& [key, value] : values_) {
    const auto next = known_.lower_bound(key + ".");
    const bool empty_heading = value.words.empty() && next != known_.end() && next->starts_with(key + ".");
    if (value.asked || empty_heading) continue;
    // A key under the wrong heading is a wrong indent, which edit distance would not find.
    const auto last_part = [](const std::string& name) { return name.substr(name.rfind('.') + 1); };
    const auto namesake = std::ranges::find(known_, last_part(key), last_part);
    throw BadInput("{}: unknown key {}; did you mean {}?", value.origin, key,
                   namesake != known_.end() ? *namesake : nearest(key, {known_.begin(), known_.end()}));
  }
}

}  // namespace headroom::settings
